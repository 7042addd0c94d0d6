"""What a perf.data says about itself: its events, its machine, and where its records lie."""

import contextlib
from dataclasses import dataclass, field
from typing import Protocol

from bperf_gui.formats.perf import abi
from bperf_gui.formats.perf.cursor import Cursor, Overrun, text_of
from bperf_gui.support.errors import BperfError

# Sections that follow the records, or in pipe mode come first as records of their own.
TRACING_DATA, BUILD_IDS, HOST, KERNEL, ARCHITECTURE, COMMAND, EVENT_NAMES = 1, 2, 3, 4, 6, 11, 12
CPU_COUNTS, CLOCK_DATA, DIRECTORY, COMPRESSION = 7, 29, 24, 27

_PIPE_HEADER_BYTES = 16
_OLDEST_HEADER_BYTES = 72
_OLDEST_ATTR_BYTES = 64
_KNOWN_ATTR_BYTES = 96
_MOST_EVENTS = 1 << 15
_SAMPLE_ID_ALL, _FREQUENCY = 18, 10
_NAME_UPDATE = 2


class Sliceable(Protocol):
    """A file's bytes."""

    def __len__(self) -> int: ...

    def __getitem__(self, part: slice, /) -> bytes: ...


@dataclass
class Attr:
    """One event that perf was asked for."""

    source: int
    config: int
    period: int
    """0 where it varies."""
    sample_type: int
    read_format: int
    branch_format: int
    register_mask: int
    has_trailers: bool
    ids: list[int]
    name: str = ""


@dataclass
class Header:
    order: str
    start: int = 0
    end: int = 0
    attrs: list[Attr] = field(default_factory=list)
    sections: dict[int, bytes] = field(default_factory=dict)
    is_compressed: bool = False
    is_directory: bool = False
    damage: str | None = None
    lacks_records: bool = False
    """The recording went on after the last record that is here."""

    def cursor(self, section: int) -> Cursor:
        return Cursor(self.sections.get(section, b""), self.order)

    def text(self, section: int) -> str | None:
        with contextlib.suppress(Overrun):
            return self.cursor(section).sized_text() or None
        return None

    def cpus_online(self) -> int:
        """0 where it does not say."""
        with contextlib.suppress(Overrun):
            return self.cursor(CPU_COUNTS).numbers("II")[1]
        return 0

    def command(self) -> list[str]:
        cursor = self.cursor(COMMAND)
        with contextlib.suppress(Overrun):
            return [cursor.sized_text() for _ in range(cursor.number("I"))]
        return []


def read_header(file: Sliceable, shown_as: str) -> Header:
    if file[:8] == b"PERFFILE":
        raise BperfError(f"{shown_as}: is in perf's format of before 2012; print it with `perf script`")
    header = Header(">" if file[:8] == b"2ELIFREP" else "<")
    try:
        if Cursor(file[8:16], header.order).number("Q") == _PIPE_HEADER_BYTES:
            _read_pipe(file, header)
        else:
            _read_file(file, header)
    except Overrun:
        raise BperfError(
            f"{shown_as}: is cut short or damaged within its header; it ends at offset {len(file)}"
        ) from None
    if not header.attrs:
        raise BperfError(f"{shown_as}: is cut short or damaged: it describes no event")
    if len(header.attrs) > _MOST_EVENTS:
        raise BperfError(f"{shown_as}: has more than {_MOST_EVENTS:,} kinds of event")
    with contextlib.suppress(Overrun):
        _name_events(header)
    return header


def _part(file: Sliceable, header: Header, start: int, size: int) -> Cursor:
    if start + size > len(file):
        raise Overrun
    return Cursor(file[start : start + size], header.order)


def _attr(described: bytes, order: str, ids: list[int]) -> Attr:
    """Every release adds to the description's end, so its size does not matter."""
    if len(described) < _OLDEST_ATTR_BYTES:
        raise Overrun
    cursor = Cursor(described.ljust(_KNOWN_ATTR_BYTES, b"\0"), order)
    source, _, config, period, sample_type, read_format = cursor.numbers("IIQqqq")
    flags = cursor.take(8)
    branch_format, register_mask = cursor.numbers("24xqq")

    def flag(bit: int) -> bool:
        return bool(flags[bit // 8] >> (bit % 8 if order == "<" else 7 - bit % 8) & 1)

    period = 0 if flag(_FREQUENCY) else period
    has_trailers = flag(_SAMPLE_ID_ALL)
    return Attr(
        source, config, period, sample_type, read_format, branch_format, register_mask, has_trailers, ids
    )


def _read_file(file: Sliceable, header: Header) -> None:
    fixed = _part(file, header, 8, _OLDEST_HEADER_BYTES - 8)
    size, entry_bytes, attrs_start, attrs_bytes, header.start, data_bytes = fixed.numbers("6Q")
    if entry_bytes < _OLDEST_ATTR_BYTES + 16 or header.start > len(file):
        raise Overrun
    entries, id_bytes = _part(file, header, attrs_start, attrs_bytes), 0
    for _ in range(attrs_bytes // entry_bytes):
        described, (ids_start, ids_bytes) = entries.take(entry_bytes - 16), entries.numbers("QQ")
        if (id_bytes := id_bytes + ids_bytes) > len(file):
            raise Overrun
        ids = _part(file, header, ids_start, ids_bytes).words(ids_bytes // 8)
        header.attrs.append(_attr(described, header.order, ids))
    listed = _listed_sections(file, header) if size > _OLDEST_HEADER_BYTES else []
    header.is_compressed, header.is_directory = COMPRESSION in listed, DIRECTORY in listed
    header.end = min(header.start + data_bytes, len(file)) if data_bytes else len(file)
    header.lacks_records = not data_bytes or header.start + data_bytes > len(file)
    if not data_bytes:
        header.damage = "was never finished: perf record was killed, or is still running"
        return
    for index, section in enumerate(listed):
        try:
            start, length = _part(file, header, header.start + data_bytes + 16 * index, 16).numbers("QQ")
            if start + length > len(file):
                raise Overrun
            if section <= EVENT_NAMES or section == CLOCK_DATA:
                header.sections[section] = file[start : start + length]
        except Overrun:
            header.damage = f"is cut short at offset {len(file)}"
    if header.lacks_records:
        header.damage = f"is cut short at offset {len(file)}"


def _listed_sections(file: Sliceable, header: Header) -> list[int]:
    """The bitmap is of the writer's longs. perf always lists the host, which shows their size."""
    for bits, layout in (64, "4Q"), (32, "8I"):
        longs = _part(file, header, _OLDEST_HEADER_BYTES, 32).numbers(layout)
        listed = [bit for bit in range(256) if longs[bit // bits] >> bit % bits & 1]
        if HOST in listed or not any(bit >= 32 for bit in listed):
            break
    return listed


def _read_pipe(file: Sliceable, header: Header) -> None:
    """In pipe mode all that describes the recording comes before its first sample."""
    at = header.start = _PIPE_HEADER_BYTES
    header.end = len(file)
    with contextlib.suppress(Overrun):  # `survey.py` reports the truncation.
        while True:
            kind, _, size = _part(file, header, at, abi.HEAD_BYTES).numbers("IHH")
            if kind in (abi.SAMPLE, abi.COMPRESSED, abi.COMPRESSED2) or size < abi.HEAD_BYTES:
                header.is_compressed = kind in (abi.COMPRESSED, abi.COMPRESSED2)
                break
            body = _part(file, header, at + abi.HEAD_BYTES, size - abi.HEAD_BYTES)
            at += size
            if kind == abi.ATTR:
                stated = Cursor(body.data, header.order, 4).number("I") or _OLDEST_ATTR_BYTES
                described = body.take(stated)
                header.attrs.append(_attr(described, header.order, body.words((size - 8 - stated) // 8)))
            elif kind == abi.FEATURE:
                header.sections[body.number("Q")] = body.data[8:]
            elif kind == abi.TRACING_DATA:
                length = body.number("I")
                header.sections[TRACING_DATA] = _part(file, header, at, length).data
                at += length
            elif kind == abi.EVENT_UPDATE and body.number("Q") == _NAME_UPDATE:
                _name(header, body.number("q"), text_of(body.data[16:]))
    header.is_compressed |= COMPRESSION in header.sections


def _name(header: Header, an_id: int, name: str) -> None:
    for attr in header.attrs:
        if an_id in attr.ids:
            attr.name = name


def _name_events(header: Header) -> None:
    by_id = {attr.ids[0]: attr for attr in header.attrs if attr.ids}
    cursor = header.cursor(EVENT_NAMES)
    count, attr_bytes = cursor.numbers("II")
    for index in range(count):
        cursor.take(attr_bytes)
        id_count, name = cursor.number("I"), cursor.sized_text()
        ids = cursor.words(id_count)
        if ids and ids[0] in by_id:
            by_id[ids[0]].name = name
        elif count == len(header.attrs):
            header.attrs[index].name = name
