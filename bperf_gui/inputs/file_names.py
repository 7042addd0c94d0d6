"""What the names of files and folders say about the recording that they belong to."""

import re
from pathlib import Path

RESULTS, WORKLOAD_LOG = "results", "workload.log"
"""Where a study has what its load tester wrote."""

_LTTNG_DATE = r"\d{8}-\d{6}"
_CHUNK_TIME = r"\d{8}T\d{6}(?:[+-]\d{4}|Z)?"
_CHUNK = rf"{_CHUNK_TIME}(?:-{_CHUNK_TIME})?-\d+"
# A snapshot with a number in a name of the user's own (`load-4-DATE-0`) is a trace by itself.
_SNAPSHOT = rf"snapshot(?:-\d+)?(?:-{_LTTNG_DATE}(?:-\d+)?)?|[^/\d]+-{_LTTNG_DATE}-\d+"
_USER_SPACE = rf"ust(?:/uid(?:/\d+)?|/pid(?:/[^/]+)?|/[^/]+-\d+-{_LTTNG_DATE})?(?:/(?:32|64)-bit)?"
_INSIDE_SESSION = re.compile(
    rf"(?:/(?:archives/)?(?:{_CHUNK})|/(?:{_SNAPSHOT}))?"
    rf"(?:/kernel|/(?P<user_space>{_USER_SPACE}|(?:uid/\d+/)?(?:32|64)-bit))?\Z"
)
_SUFFIXES = re.compile(
    r"(?<=.)(?:\.(?:txt|text|log|out|data?|script|trace|pftrace|perfetto-trace|pb|ctf|zip|tar|t?gz|t?xz|t?bz2?|t?zstd?|lz4|old|bak|orig))+\Z",
    re.IGNORECASE,
)


def session_of(folder: Path) -> Path:
    """The session folder, of which LTTng would have made this absolute path a part. Else the path."""
    return Path(_INSIDE_SESSION.sub("", str(folder), count=1) or "/")


def is_user_space(folder: Path) -> bool:
    inside = _INSIDE_SESSION.search(str(folder))
    return bool(inside and inside["user_space"])


def stem_of(name: str) -> str:
    """Without the suffixes of traces and archives. Other dots belong to the name (`nginx-1.22`)."""
    return _SUFFIXES.sub("", name)


def file_beside(trace: Path, folder: str) -> Path:
    """Where `bperf record` keeps what it notes of a trace."""
    return trace.parent / folder / f"{stem_of(trace.name)}.json"


def natural_order(name: str) -> list[str | int]:
    """A sort key under which `load-2` precedes `load-16`, and `500` precedes `1k`."""
    pieces = re.split(r"(\d{1,30}(?:k(?![a-z]))?)", name.casefold())
    return [int(piece.replace("k", "000")) if index % 2 else piece for index, piece in enumerate(pieces)]


def some_of(names: list[str], most: int = 4) -> str:
    """For a message."""
    return ", ".join(names[:most]) + (f" and {len(names) - most} more" if len(names) > most else "")
