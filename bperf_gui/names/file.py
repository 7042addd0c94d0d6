"""The file that keeps a trace's names. `docs/names.md` describes it."""

import json
from array import array
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from enum import StrEnum
from pathlib import Path
from typing import Any, NamedTuple

from bperf_gui.support.errors import BperfError
from bperf_gui.support.plain_files import read_up_to

FOLDER, FORMAT = "names", 1
COLUMNS = {
    "asked": "q",
    "answered": "q",
    "name": "i",
    "status": "i",
    "client_address": "I",
    "client_port": "H",
    "server_address": "I",
    "server_port": "H",
    "stream": "I",
}
"""With their types, as `array` and NumPy spell them."""
UNKNOWN = -1
"""For an answer's time or status that was not seen."""
UNSEEN_PATH = "(a path that was sent before the recording)"
UNSEEN_STATEMENT = "(a statement that was prepared before the recording)"
LARGEST_FILE = 512 << 20


class Protocol(StrEnum):
    HTTP1 = "http/1"
    HTTP2 = "http/2"
    GRPC = "grpc"
    POSTGRES = "postgresql"
    MYSQL = "mysql"
    REDIS = "redis"


class Miss(StrEnum):
    """What is counted where a name or a status is lost."""

    SKIPPED_PACKETS = "skipped_packets"
    GAPS = "gaps"
    MALFORMED = "malformed"
    BEGAN_EARLIER = "began_earlier"
    OVER_LIMIT = "over_limit"
    CLOSED_NAMESPACES = "closed_namespaces"


class Name(NamedTuple):
    text: str
    protocol: str = ""

    @property
    def is_query(self) -> bool:
        return self.protocol in (Protocol.POSTGRES, Protocol.MYSQL, Protocol.REDIS)


class Status(NamedTuple):
    text: str
    failed: bool


@dataclass
class NamesFile:
    origin_ns: int
    """On the trace's clock. The columns' times count from it."""
    names: list[Name]
    statuses: list[Status]
    exchanges: Mapping[str, Sequence[int]]
    """By column."""
    counters: dict[str, int] = field(default_factory=dict)
    encrypted_ports: list[int] = field(default_factory=list)


def write_names(path: Path, content: NamesFile) -> None:
    """Each name has a line of its own, so that the file can be looked over before it is shared."""
    head = {
        "format": FORMAT,
        "origin_ns": content.origin_ns,
        "counters": content.counters,
        "encrypted_ports": content.encrypted_ports,
    }
    path.parent.mkdir(exist_ok=True)
    with path.open("w", encoding="utf-8") as file:
        file.write(json.dumps(head).removesuffix("}"))
        for key, rows in ("names", content.names), ("statuses", content.statuses):
            lines = ",\n".join(json.dumps(row._asdict(), ensure_ascii=False) for row in rows)
            file.write(f',\n"{key}": [\n{lines}\n]')
        for at, column in enumerate(COLUMNS):
            file.write(",\n" if at else ',\n"exchanges": {\n')
            file.write(f'"{column}": {json.dumps(list(content.exchanges[column]), separators=(",", ":"))}')
        file.write("\n}}\n")


def read_names(path: Path, shown_as: str) -> NamesFile:
    try:
        if path.stat().st_size > LARGEST_FILE:
            raise BperfError(f"{shown_as}: is larger than {LARGEST_FILE >> 20} MiB")
        document = json.loads(read_up_to(path, LARGEST_FILE))
        if document["format"] != FORMAT:
            raise BperfError(f"{shown_as}: is not in format {FORMAT}, so it needs a later B-Perf")
        return _checked(document)
    except OSError as error:
        raise BperfError(f"{shown_as}: cannot be read ({error.strerror})") from None
    except (ValueError, KeyError, TypeError, AttributeError, OverflowError, RecursionError):
        raise BperfError(f"{shown_as}: is cut short, or is not a file of names") from None


def _checked(document: dict[str, Any]) -> NamesFile:
    columns = {name: array(kind, document["exchanges"][name]) for name, kind in COLUMNS.items()}
    content = NamesFile(
        int(document["origin_ns"]),
        [Name(_printable(row["text"]), _printable(row["protocol"])) for row in document["names"]],
        [Status(_printable(row["text"]), bool(row["failed"])) for row in document["statuses"]],
        columns,
        {str(key): int(count) for key, count in document["counters"].items()},
        [int(port) for port in document["encrypted_ports"]],
    )
    ranges = {"name": range(len(content.names)), "status": range(UNKNOWN, len(content.statuses))}
    ranges |= dict.fromkeys(("asked", "answered"), range(UNKNOWN, 1 << 62))
    if len(set(map(len, columns.values()))) > 1 or not 0 <= content.origin_ns < 1 << 62:
        raise ValueError
    for column, allowed in ranges.items():
        if columns[column] and not (min(columns[column]) in allowed and max(columns[column]) in allowed):
            raise ValueError
    return content


def _printable(text: str) -> str:
    return text if text.isprintable() else "".join(filter(str.isprintable, text))
