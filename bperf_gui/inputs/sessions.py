"""Finds the parts of an LTTng session that were moved or renamed, by what their files say."""

import contextlib
import functools
import os
import re
import struct
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path

from bperf_gui.inputs.kinds import METADATA, read_head

_ENVIRONMENT_BYTES = 16 << 10
_ENTRY = re.compile(rb'\b(domain|hostname|trace_name|trace_creation_datetime)"?\s*[=:]\s*"([^"\n]*)"')
# LTTng gives its clock the id of the boot.
_BOOT = re.compile(rb'\bclock\s*\{[^}]*?\buuid\s*=\s*"([^"\n]*)"')
_BYTE_ORDERS = {b"\xc1\x1f\xfc\xc1": "<", b"\xc1\xfc\x1f\xc1": ">"}
_MOST_PACKETS = 100_000


class _Trace:
    def __init__(self, folders: Sequence[Path]) -> None:
        self._heads = {folder: _head(folder) for folder in folders}
        environments = [dict(_ENTRY.findall(head)) for head in self._heads.values()]
        self.domains = {environment.get(b"domain") for environment in environments}
        self.boots = {boot for head in self._heads.values() for boot in _BOOT.findall(head)}
        self.sessions = {
            (created, environment.get(b"hostname"), environment.get(b"trace_name"))
            for environment in environments
            if (created := environment.get(b"trace_creation_datetime"))
        }

    def is_beside(self, other: "_Trace") -> bool:
        """Before 2.11 LTTng names no session. Two parts of one then share a boot, and overlap in time."""
        if self.sessions and other.sessions:
            return bool(self.sessions & other.sessions)
        if not self.boots & other.boots:
            return False
        return max(self._span.start, other._span.start) < min(self._span.stop, other._span.stop)

    @functools.cached_property
    def _span(self) -> range:
        times: list[int] = []
        for folder, head in self._heads.items():
            with contextlib.suppress(OSError):
                for file in filter(Path.is_file, folder.iterdir()):
                    times += _packet_times(file, b"stream_instance_id" in head)
        return range(min(times), max(times) + 1) if times else range(0)


def kernel_traces_of(traces: Mapping[Path, Sequence[Path]]) -> dict[Path, Path]:
    """For each trace of user space alone, the one kernel trace of the same session, where there is one.

    `traces` gives the CTF folders of each.
    """
    known = {path: _Trace(folders) for path, folders in traces.items()} if len(traces) > 1 else {}
    others = {path: trace for path, trace in known.items() if trace.domains != {b"ust"}}
    homes: dict[Path, Path] = {}
    for path in sorted(known.keys() - others.keys()):
        beside = [home for home, other in others.items() if known[path].is_beside(other)]
        # Several kernel traces of one session are chunks or copies that the user keeps apart.
        if len(beside) == 1 and others[beside[0]].domains == {b"kernel"}:
            homes[path] = beside[0]
    return homes


def _head(folder: Path) -> bytes:
    try:
        return read_head(folder / METADATA, _ENVIRONMENT_BYTES)
    except OSError:
        return b""


def _packet_times(file: Path, has_instance: bool) -> Iterator[int]:
    """Each of LTTng's begins with magic, uuid, stream, from 2.8 on its instance, two times and two sizes."""
    with file.open("rb", buffering=0) as opened:
        at, size = 0, os.fstat(opened.fileno()).st_size
        for _ in range(_MOST_PACKETS):
            head = os.pread(opened.fileno(), 64, at) if at < size else b""
            if len(head) < 64 or not (order := _BYTE_ORDERS.get(head[:4])):
                return
            begin, end, _, bits = struct.unpack_from(f"{order}4Q", head, 32 if has_instance else 24)
            yield from (begin, max(begin, end))
            at += max(bits // 8, len(head))
