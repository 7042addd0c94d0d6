"""Reduces a method and a URL to an endpoint's name, such as `GET /orders/{id}`."""

import functools
import re
from collections import Counter, defaultdict
from collections.abc import Callable, Mapping

from bperf_gui.names.words import are_words
from bperf_gui.support.thresholds import names as limits

MASK = "{id}"
GRPC = "gRPC"
METHODS = frozenset(
    re.findall(
        r"\w+",
        "GET HEAD POST PUT DELETE PATCH OPTIONS TRACE CONNECT QUERY PURGE PROPFIND PROPPATCH MKCOL COPY MOVE "
        "LOCK UNLOCK REPORT SEARCH",
    )
)
# A password that was not escaped can hold a slash, so all up to the last `@` goes where a colon precedes it.
_ORIGIN = re.compile(r"(?:[A-Za-z][\w+.-]*:)?//(?:[^/@:]*:(?!\d+(?:[/?#]|$))[^@]*@)?[^/?#]*")
_EXTENSION = re.compile(
    r"\.(html?|php|aspx?|jsp|json|xml|txt|csv|pdf|js|css|png|jpe?g|gif|svg|webp|ico|woff2?)$"
)
_GRPC_PATH = re.compile(r"/[A-Za-z_][\w.]{0,120}/[A-Za-z_]\w{0,80}", re.ASCII)
# What follows one of these is a secret or a person, even where it reads like a word.
_BEFORE_A_VALUE = re.compile(
    r"(.*[-_])?((api|access|auth)?(token|key)|secret|pass(word|wd|code)?|session|sid|reset|invit(e|ation)|"
    r"verify|confirm|activate|unsubscribe|otp|code|magic|share|(web)?hook|user(name)?|u|account|customer|member|"
    r"profile|people|person|author|patient|employee|e?mail)s?",
    re.IGNORECASE,
)
_ACTIONS = re.compile(
    r"me|self|current|new|create|edit|update|delete|list|search|count|all|log-?(in|out)|sign[-_]?(in|out|up)|"
    r"register|reset|forgot|change|refresh|revoke|verify|validate|confirm|check|send|status|settings|profile|"
    r"password|token|orders|history|export|import|batch|bulk|info|cart|balance|transfer|start|end|summary|"
    r"details|address(es)?|photo|avatar|inbox|recent|top|stats|overview|preferences|notifications|messages|"
    r"posts|friends|follow(ers|ing)?|roles|permissions|billing|payments|invoices|transactions|introspect|rotate",
    re.IGNORECASE,
)


def endpoint_name(method: str, url: str) -> str:
    """The method, and the path with all but its plain words masked. Host and query string are dropped.

    `url` may be whole, a path, or a load tester's label such as "Home page". `method` may be empty.
    """
    method, url = method.strip().upper(), url.strip()
    first, _, rest = url.partition(" ")
    if first in METHODS and rest:
        method, url = first, rest.lstrip()
    route = MASK if method == "CONNECT" else _route(url)
    return f"{method} {route}" if method in METHODS else route


def grpc_name(path: str) -> str:
    """A gRPC path is made of the identifiers of a service and a method, so nothing in it varies."""
    return f"{GRPC} {path if _GRPC_PATH.fullmatch(path) else _route(path)}"


def _route(url: str) -> str:
    if origin := _ORIGIN.match(url):
        url = "/" + url[origin.end() :].removeprefix("/")
    path = re.split(r"[?#]", url, maxsplit=1)[0]
    if path in ("*", ""):
        return path or "/"
    if not path.startswith("/") and " " in path:
        return " ".join(_masked([word.partition(";")[0] for word in path.split()], _label_part))
    return "/".join(_masked([part.partition(";")[0] for part in path.split("/")], _part))


def _masked(parts: list[str], reduce: Callable[[str], str]) -> list[str]:
    kept = [
        MASK
        if part and _BEFORE_A_VALUE.fullmatch(before[:40]) and not _ACTIONS.fullmatch(part)
        else reduce(part)
        for before, part in zip(["", *parts], parts[: limits.MOST_PARTS_IN_A_PATH + 1], strict=False)
    ]
    return [*kept, "…"] if len(parts) > len(kept) else kept


def _label_part(word: str) -> str:
    return _route(word) if "/" in word else _part(word)


def _part(part: str) -> str:
    return _short_part(part) if len(part) <= limits.LONGEST_WORD * limits.MOST_WORDS_IN_A_PART else MASK


@functools.lru_cache(maxsize=4096)
def _short_part(part: str) -> str:
    if not part or are_words(part):
        return part
    extension = _EXTENSION.search(part)
    return MASK + (extension[0] if extension else "")


def generalised(uses: Mapping[str, int]) -> dict[str, str]:
    """For each name, the name with those words masked that vary like values: `/wiki/Oslo` among many others.

    One URL cannot show that. `uses` counts the requests of each result of `endpoint_name`.
    """
    paths = {name: name.split("/") for name in uses if not name.startswith(GRPC)}
    for depth in range(1, limits.MOST_PARTS_IN_A_PATH + 1):
        beneath: defaultdict[tuple[str, ...], Counter[str]] = defaultdict(Counter)
        deep = {name: parts for name, parts in paths.items() if len(parts) > depth and parts[depth]}
        for name, parts in deep.items():
            beneath[tuple(parts[:depth])][parts[depth]] += uses[name]
        values = {above: _values(words) for above, words in beneath.items()}
        for parts in deep.values():
            if parts[depth] in values[tuple(parts[:depth])]:
                parts[depth] = MASK
    return {name: "/".join(paths[name]) if name in paths else name for name in uses}


def _values(words: Counter[str]) -> set[str]:
    plain = {word for word in words if not word.startswith(MASK)}
    if len(plain) > limits.MOST_ROUTES_BENEATH_A_PATH:
        return plain
    rare = {word for word in plain if words[word] <= limits.MOST_USES_OF_A_RARE_WORD}
    # Among many tokens that are masked, a few happen to read like words.
    is_among_values = words[MASK] > len(rare) * limits.MOST_USES_OF_A_RARE_WORD
    return rare if is_among_values or len(rare) >= limits.FEWEST_VALUES_OF_A_VARIABLE else set()
