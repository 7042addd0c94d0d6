"""Finds the stream files that a copy of an LTTng recording lacks: it has one for each channel and CPU."""

import contextlib
from collections.abc import Container, Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

from bperf_gui.formats.ctf.packets import channel_by_name, cpu_by_name
from bperf_gui.formats.ctf.parts import CtfFolder, stream_files


class Missing(NamedTuple):
    file: Path
    cpu: int
    user_space: bool
    is_certain: bool
    """Otherwise the CPU may have been offline."""


def missing_streams(parts: Sequence[CtfFolder], with_packets: Container[Path]) -> Iterator[Missing]:
    for part in parts:
        if not part.trace.tracer.startswith("lttng"):
            continue
        files, indexed = stream_files(part.folder), _streams(_indexed_files(part.folder))
        present = _streams(files)
        channels = {channel for channel, _ in indexed | _streams([f for f in files if f in with_packets])}
        seen = {cpu for channel, cpu in present | indexed if channel in channels}
        # A snapshot has no index, and no file for a buffer that was empty.
        is_snapshot = not indexed and any("snapshot" in name for name in part.folder.parts[-6:])
        for channel in () if is_snapshot else sorted(channels):
            for cpu in range(max(seen) + 1):
                if (channel, cpu) not in present:
                    is_certain = cpu in seen or cpu == 0
                    yield Missing(part.folder / f"{channel}_{cpu}", cpu, part.trace.user_space, is_certain)


def _streams(files: Sequence[Path]) -> set[tuple[str, int]]:
    named = ((channel_by_name(file), cpu_by_name(file)) for file in files)
    return {(channel, cpu) for channel, cpu in named if channel and cpu >= 0}


def _indexed_files(folder: Path) -> list[Path]:
    with contextlib.suppress(OSError):
        return [folder / index.stem for index in (folder / "index").glob("*.idx") if index.name[0] != "."]
    return []
