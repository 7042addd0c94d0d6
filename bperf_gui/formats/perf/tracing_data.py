"""The formats of the tracepoints, which perf copies from tracefs into the recording."""

import contextlib
import re
from typing import NamedTuple

from bperf_gui.formats.perf.cursor import Cursor, Overrun
from bperf_gui.inputs.signatures import TRACE_DAT_MAGIC

_NAME = re.compile(r"name: *(\S+)\s+ID: *(\d{1,9})\b")
_FIELD = re.compile(
    r"^\s*field:([^;\n]{1,300});\s*offset:(\d{1,5});\s*size:(\d{1,5});(?:\s*signed:(\d);)?", re.MULTILINE
)
_DECLARATION = re.compile(r"(.*?)(\w+)\s*(?:\[([^\]]*)\])?\s*")
_BYTE = re.compile(r"\b(?:char|_*[us]8|u?int8_t)\b")
_BITS = re.compile(r"\b_*(?:[us]|[bl]e|u?int)(16|32|64)(?:_t)?\b")


class Member(NamedTuple):
    """One field of a tracepoint, as it lies in the sample's raw bytes."""

    name: str
    offset: int
    size: int
    signed: bool
    is_text: bool
    element_size: int
    """0 unless it is an array."""
    location: str
    """`__data_loc` or `__rel_loc` where these four bytes only say where the value is."""


class Tracepoint(NamedTuple):
    system: str
    name: str
    members: list[Member]
    printed_as: str
    long_size: int


def tracepoints_of(tracing_data: bytes) -> dict[int, Tracepoint]:
    """By id. Of damaged data, those before the damage."""
    found: dict[int, Tracepoint] = {}
    if not tracing_data.startswith(TRACE_DAT_MAGIC):
        return found
    cursor = Cursor(tracing_data, "<", len(TRACE_DAT_MAGIC))
    with contextlib.suppress(Overrun):
        cursor.text()
        is_big_endian, long_size, _ = cursor.numbers("BBI")
        cursor.order = ">" if is_big_endian else "<"
        for _ in "header_page", "header_event":
            cursor.text()
            cursor.sized_text("Q")
        _read_system(cursor, "ftrace", long_size, found)
        for _ in range(cursor.number("I")):
            _read_system(cursor, cursor.text(), long_size, found)
    return found


def _read_system(cursor: Cursor, system: str, long_size: int, found: dict[int, Tracepoint]) -> None:
    for _ in range(cursor.number("I")):
        described, _, printed_as = cursor.sized_text("Q").partition("\nprint fmt:")
        if named := _NAME.match(described):
            members = [member for line in _FIELD.findall(described) if (member := _member(*line))]
            # The size that perf states is its own, and a 32-bit perf may record a 64-bit kernel.
            longs = re.search(r"field:(?:unsigned )?long \w+;\s*offset:\d+;\s*size:([48]);", described)
            size = int(longs[1]) if longs else 4 if long_size == 4 else 8
            found[int(named[2])] = Tracepoint(system, named[1], members, printed_as.strip(), size)


def _member(declaration: str, offset: str, size: str, signed: str) -> Member | None:
    if not (declared := _DECLARATION.fullmatch(declaration)):
        return None
    kind, name, count = declared.groups()
    location = next((word for word in ("__data_loc", "__rel_loc") if word in kind), "")
    element_size = 0
    if count is not None or location or int(size) not in (1, 2, 4, 8):
        if count and count.isdecimal() and len(count) < 6 and int(count) and not location:
            element_size = int(size) // int(count)
        elif bits := _BITS.search(kind):
            element_size = int(bits[1]) // 8
        elif not _BYTE.search(kind):
            element_size = 8 if "long" in kind else 4 if "int" in kind else 1
        element_size = element_size if element_size in (2, 4, 8) else 1
    is_text = element_size == 1 and "char" in kind and "unsigned" not in kind
    return Member(name, int(offset), int(size), signed == "1", is_text, element_size, location)
