"""Reads each trace's load from its name, and declines to guess where the names do not say."""

import re
from collections.abc import Sequence
from decimal import Decimal
from pathlib import PurePath
from typing import NamedTuple

from bperf_gui.inputs.file_names import some_of, stem_of
from bperf_gui.support.errors import BperfError

MAX_LOAD = 10**9
SAY_LOADS = "give the loads with --loads or in study.toml"
SAY_HOSTS = "name the machines of one run under [hosts] in study.toml"

# Words that mark a number as the load. Where several such numbers vary (`t2-c16`), the lowest rank counts.
_LOAD, _CLIENTS, _WORKERS, _REPEAT, _NO_LOAD, _PLAIN = range(6)
_WORDS = {
    _LOAD: "load",
    _CLIENTS: "c conc concurrency concurrent client conn connection user u vu vuser session parallel "
    "rate rps qps tps",
    _WORKERS: "t thread worker j job proc process processes n request req level lvl l",
    _REPEAT: "run r rep repeat repetition try trial iter iteration take attempt round pass copy retry "
    "again rerun",
    _NO_LOAD: "snapshot uid pid bit arm aarch amd x linux ctf v version port seed bug ms sec second min",
}
_RANKS = {word: rank for rank, words in _WORDS.items() for word in words.split()}
_FOLLOWING = ("bit", "ms", "sec", "second", "min")
_NOISE = re.compile(
    r"""(?<!\d)(?:
        (?:19|20)\d\d([-_.]?)(?:0[1-9]|1[0-2])\1(?:0[1-9]|[12]\d|3[01])      # a date,
        (?:(?:[-_t\ ]|\ at\ )?(?:\d{6}|\d\d[-_:.h]\d\d[-_:.m]\d\d|\d\d[:h]\d\d)(?:z|\+\d{4})?
           |[-_t][0-2]\d[0-5]\d)?                                            # with its time
        | \d\d?[-_.]\d\d?[-_.]20[2-9]\d | \d\d?:\d\d(?::\d\d)? | \d{10,}
        | x86[-_]64 | \(\d\)$
    )(?!\d)
    | (?<![a-z\d])(?=(?:\d*[a-f]){2})(?=[a-f]*\d+[a-f]+\d)[\da-f]{7,40}(?![a-z\d])   # a commit
    """,
    re.VERBOSE,
)
_TOKEN = re.compile(r"(?P<number>\d+(?:\.\d+)?k(?![a-z])|\d{1,3}(?:,\d{3})+(?!\d)|\d+)|[^\W\d_]+|/")


class Ambiguous(Exception):
    """The names can be read in more than one way. The message says how, and what settles it."""


class _Number(NamedTuple):
    value: int
    word: str
    """The one that says what it counts, or else the one before it."""
    rank: int
    prefix: str
    """The words before it, but for those that count repeats."""
    rest: str
    """The name without it, and without whatever may count repeats."""


def loads_from_names(names: Sequence[str], above: PurePath, one_study: bool = False) -> list[int | None]:
    """The load in each of `names`, which are relative to `above`; None where there is none.

    `one_study` says that the user picked the traces one by one, so they belong together.
    """
    numbers = [_numbers(name) for name in names]
    chosen = _marked(names, numbers) or _shared(numbers, counted_only=True)
    if not chosen and one_study:  # The folders that picked traces lie in may be called anything.
        own = _plain(names, [_numbers(PurePath(name).name) for name in names], strict=False)
        chosen = own if own and len({number and number.value for number in own}) == len(own) else None
    chosen = chosen or _plain(names, numbers) or _shared(numbers) or _uneven_runs(numbers)
    if not chosen:
        return [_load_of_folder(above) or _bare_number(names)] * len(names)
    if not one_study:
        _refuse_several_studies(names, chosen)
    return [number and number.value for number in chosen]


def has_number(name: str) -> bool:
    return any(number.rank not in (_REPEAT, _NO_LOAD) for number in _numbers(name))


def are_numbered(names: Sequence[str], folder: str) -> bool:
    """Whether their numbers make these names in one folder levels or repeats, and so not machines."""
    numbers = [[number for number in _numbers(name) if number.rank != _NO_LOAD] for name in names]
    counts = {
        tuple(number.value for number in row if number.rank in (_LOAD, _CLIENTS, _REPEAT)) for row in numbers
    }
    # `load-4/web1` and `load-4/web2` may be machines; `study/app-1` and `study/app-2` are levels.
    plain = {tuple(number.value for number in row) for row in numbers if row}
    return len(counts) > 1 or (len(plain) > 1 and all(numbers) and not has_number(folder))


def pattern_of(name: str) -> str:
    """What the names of one study's levels have in common."""
    return re.sub(r"\d+", "0", name.casefold())


def _numbers(name: str) -> list[_Number]:
    pieces = (re.sub(r"(?<=[a-z])(?=[A-Z][a-z])", " ", stem_of(piece)) for piece in name.split("/"))
    text = "/".join(_NOISE.sub(" / ", piece.casefold()) for piece in pieces)
    tokens = list(_TOKEN.finditer(text))
    words = ["" if token["number"] or token[0] == "/" else _singular(token[0]) for token in tokens] + [""]
    counts, claimed = {}, -2
    for index, token in enumerate(tokens):
        if not token["number"]:
            continue
        before, after = "" if claimed == index - 1 else words[index - 1], words[index + 1]
        word, rank = before, _PLAIN if before in _FOLLOWING else _RANKS.get(before, _PLAIN)
        if after and _claims(after, tokens[index : index + 3], rank):
            word, rank, claimed = after, _RANKS[after], index + 1
        around = text[max(0, token.start() - 2) : token.start()], text[token.end() : token.end() + 2]
        in_version = re.fullmatch(r"\d\.", around[0]) or re.fullmatch(r"\.\d", around[1])
        value = int(Decimal(token[0][:40].rstrip("k").replace(",", "")) * (1000 if "k" in token[0] else 1))
        if value > MAX_LOAD or (in_version and rank == _PLAIN):
            rank = _NO_LOAD
        counts[index] = value, word, rank
    own_words = {at: word for at, word in enumerate(words) if word and _RANKS.get(word, _PLAIN) > _REPEAT}
    settings = {at: str(value) for at, (value, _, rank) in counts.items() if rank not in (_REPEAT, _PLAIN)}
    traits = sorted((settings | {at: word for at, word in own_words.items() if len(word) > 1}).items())
    return [
        _Number(
            *count,
            prefix=" ".join(word for at, word in own_words.items() if at < index),
            rest=" ".join(trait for at, trait in traits if at != index and (at != index + 1 or words[at])),
        )
        for index, count in counts.items()
    ]


def _singular(word: str) -> str:
    return word[:-1] if len(word) > 2 and word.endswith("s") and word[:-1] in _RANKS else word


def _claims(word: str, tokens: Sequence[re.Match[str]], rank_before: int) -> bool:
    """Whether `word` belongs to the number before it (`16 users`). `tokens` start at that number."""
    if word in _FOLLOWING:
        return rank_before > _WORKERS
    if _RANKS.get(word, _PLAIN) > _WORKERS or rank_before <= _WORKERS:
        return False
    if len(tokens) < 3 or not tokens[2]["number"]:
        return True
    gap_before, gap_after = tokens[1].start() - tokens[0].end(), tokens[2].start() - tokens[1].end()
    starts_name = tokens[0].start() == 0 and tokens[1][0] != word  # `4-threads-16-users`, not `01-load-16`
    return gap_before < gap_after or (gap_before == gap_after and starts_name)


_Choice = list[_Number | None]


def _varies(choice: _Choice) -> bool:
    return len({number.value for number in choice if number}) > 1


def _best_marked(numbers: list[_Number]) -> _Number | None:
    marked = [number for number in reversed(numbers) if number.rank <= _WORKERS]
    return min(marked, key=lambda number: number.rank, default=None)


def _marked(names: Sequence[str], numbers: list[list[_Number]]) -> _Choice | None:
    """The numbers that a word marks as the load, if they vary."""
    ranks = {number.word: number.rank for row in numbers for number in row if number.rank <= _WORKERS}
    columns = {
        word: [next((number for number in reversed(row) if number.word == word), None) for row in numbers]
        for word in ranks
    }
    varying = sorted((word for word in columns if _varies(columns[word])), key=ranks.__getitem__)
    constant = {word for word in columns if word not in varying and all(columns[word])}
    own = [_best_marked([number for number in row if number.word not in constant]) for row in numbers]
    if not varying:
        return own if _varies(own) else None
    best = columns[varying[0]]
    for rival in varying[1:]:
        for name, ours, theirs in zip(names, best, columns[rival], strict=True):
            if ours and theirs and ours.rank == theirs.rank and ours.value != theirs.value:
                raise Ambiguous(f"the load of {name} could be {ours.value} or {theirs.value}; {SAY_LOADS}")
    return [number or other for number, other in zip(best, own, strict=True)]


def _unshared(numbers: list[list[_Number]], rank: int) -> list[list[_Number]]:
    """The numbers of that rank, less those that every name has in the same place."""
    rows = [[number for number in row if number.rank == rank] for row in numbers]

    def keys(row: list[_Number]) -> list[tuple[str, int, int]]:
        return [
            (number.word, sum(o.word == number.word for o in row[:at]), number.value)
            for at, number in enumerate(row)
        ]

    numbered = [set(keys(row)) for row in rows if row]
    shared = set.intersection(*numbered) if numbered else set()
    return [[number for number, key in zip(row, keys(row), strict=True) if key not in shared] for row in rows]


def _counts_up(values: Sequence[int]) -> bool:
    """Whether they only number things: 1, 2, 3."""
    return min(values) <= 2 and len(set(values)) == max(values) - min(values) + 1


def _shared(numbers: list[list[_Number]], counted_only: bool = False) -> _Choice | None:
    """The one load of a single trace, or of repeats (`load-4-1`, `load-4-2`)."""
    chosen = [_best_marked(row) for row in numbers]
    weakest = _WORKERS if len(numbers) == 1 else _CLIENTS
    if not all(number and number.rank <= weakest for number in chosen) or _varies(chosen):
        return None
    others = [number.value for row in _unshared(numbers, _PLAIN) for number in row]
    return None if counted_only and others and not _counts_up(others) else chosen


def _plain(names: Sequence[str], numbers: list[list[_Number]], strict: bool = True) -> _Choice | None:
    """The one number that varies from name to name."""
    rows = _unshared(numbers, _PLAIN)
    if all(len(row) == 2 for row in rows):
        first, second = ([row[at].value for row in rows] for at in (0, 1))
        if _counts_up(first) != _counts_up(second):  # The one that counts 1, 2, 3 is no load.
            rows = [[row[_counts_up(first)]] for row in rows]
    for name, row in zip(names, rows, strict=True):
        if len(row) > 1:
            if strict:
                raise Ambiguous(f"the load of {name} could be {row[0].value} or {row[1].value}; {SAY_LOADS}")
            return None
    chosen = [row[0] if row else None for row in rows]
    values = [number.value for number in chosen if number]
    if not _varies(chosen) or (0 in values and _counts_up(values)):
        return None
    return chosen


def _uneven_runs(numbers: list[list[_Number]]) -> _Choice | None:
    """`run-1`, `run-4`, `run-16` are loads after all."""
    rows = _unshared(numbers, _REPEAT)
    if any(len(row) != 1 for row in rows):
        return None
    values = [row[0].value for row in rows]
    return [row[0] for row in rows] if len(values) > 2 and max(values) - min(values) > len(values) else None


def _load_of_folder(folder: PurePath) -> int | None:
    """`load-4/perf.data` and `load-4/run-1/perf.data` have the load of the folder that they are in."""
    numbers = [] if folder.parent.name in ("home", "Users") else _numbers(folder.name)
    if numbers and all(number.rank == _REPEAT for number in numbers):
        numbers = _numbers(folder.parent.name)
    number = _best_marked(numbers)
    return number.value if number and number.rank <= _CLIENTS else None


def _bare_number(names: Sequence[str]) -> int | None:
    """A single trace called `16` or `1k`."""
    if len(names) == 1 and re.fullmatch(r"\d{1,6}k?", stem_of(names[0]).casefold()):
        return _numbers(names[0])[0].value
    return None


def _refuse_several_studies(names: Sequence[str], chosen: _Choice) -> None:
    """`before/load-4` and `after/load-4` are no repeats: their mean would describe neither."""
    if not _varies(chosen):
        return
    numbered = [(name, number) for name, number in zip(names, chosen, strict=True) if number]
    loads_of: dict[str, set[int]] = {}
    for _, number in numbered:
        loads_of.setdefault(number.rest, set()).add(number.value)
    rivals: dict[tuple[int, str], dict[str, str]] = {}
    for name, number in numbered:
        rivals.setdefault((number.value, "prefix"), {}).setdefault(number.prefix, name)
        if len(loads_of[number.rest]) > 1:  # A lone `load-4-slow` is a repeat with a remark.
            rivals.setdefault((number.value, "rest"), {}).setdefault(number.rest, name)
    for clashing in rivals.values():
        if len(clashing) > 1:
            listed = some_of(list(clashing.values()))
            raise Ambiguous(
                f"{listed} seem to belong to different studies; open one of those, or {SAY_LOADS}"
                f" (or {SAY_HOSTS})"
            )


def parse_loads(text: str) -> tuple[int, ...]:
    try:
        return tuple(int(word) for word in text.replace(",", " ").split())
    except ValueError:
        raise BperfError(f"--loads takes whole numbers, such as 1,2,4,8, not {text!r}") from None
