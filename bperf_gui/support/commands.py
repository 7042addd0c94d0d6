"""A command line as it may be stored and shown. Any word of it can be a secret, so few are kept."""

import itertools
import re
from collections.abc import Sequence

LEFT_OUT = "…"

_PROGRAM = re.compile(r"(?:[\w./+-]*/)?([\w.+-]{1,40})")
# Options with which load testers set how many, how fast and how long. `-p`, `-a` and `-u` are often a login.
_LOAD_OPTION = (
    r"-[cdjmnqrtzRT]|--?(?:clients|concurrency|connections|duration|iterations|jobs|qps|rate|requests|rps"
    r"|run-time|spawn-rate|threads|time|users|vus|workers)"
)
_AMOUNT = r"(?:\d{1,7}(?:\.\d{1,3})?(?:ms|[smhkSMH]|/s)?|\{load\})"
_SAFE_WORD = re.compile(rf"(?:{_LOAD_OPTION})=?{_AMOUNT}|\{{load\}}|\{{results\}}")
_URL = re.compile(r"((?:https?|wss?)://(?:[\w.-]+|\[[0-9a-fA-F:]+\])(?::\d{1,5})?)(?:(/)|([/?#][^@]*))?")
_PERF_OPTIONS_WITH_VALUES = {*(f"-{letter}" for letter in "CDFGcejkmoprtu"), "--filter", "--call-graph"}


def without_secrets(words: Sequence[str]) -> list[str]:
    """The program's name, the options that set the load, and each URL's host. A run of other words is `…`."""
    if not words:
        return []
    program = _PROGRAM.fullmatch(words[0])
    kept = [program[1] if program else LEFT_OUT]
    for index, word in enumerate(words[1:], 1):
        if _SAFE_WORD.fullmatch(word) or _sets_load(words, index) or _sets_load(words, index - 1):
            kept.append(word)
        elif url := _URL.fullmatch(word):
            kept.append(url[1] + (f"/{LEFT_OUT}" if url[3] else url[2] or ""))
        elif kept[-1] != LEFT_OUT:
            kept.append(LEFT_OUT)
    return kept


def _sets_load(words: Sequence[str], index: int) -> bool:
    option, value = [*words[index : index + 2], ""][:2]
    return bool(re.fullmatch(_LOAD_OPTION, option) and re.fullmatch(_AMOUNT, value))


def perf_command(words: Sequence[str]) -> str | None:
    """What may be shown of the command line in perf's header: its workload's, as above."""
    if "record" not in words[:4]:
        return None
    # The workload begins at `--`, or at the first word that is neither an option nor an option's value.
    verb = words.index("record")
    pairs = enumerate(itertools.pairwise(words[verb:]), verb + 1)
    starts = (
        index
        for index, (before, word) in pairs
        if before == "--" or not (word.startswith("-") or before in _PERF_OPTIONS_WITH_VALUES)
    )
    start = next(starts, len(words))
    if list(words[start:]) == ["cat"]:  # `bperf record` runs the real workload beside perf.
        return None
    workload = ["--", *without_secrets(words[start:])] if words[start:] else []
    return " ".join(["perf", "record", LEFT_OUT, *workload])
