"""A machine whose perf is a fake with a ring, so that no test traces the real kernel."""

import lzma
import mmap
import os
import struct
from pathlib import Path

from bperf_gui.formats.perf import abi
from bperf_gui.formats.perf.header import read_header
from bperf_gui.formats.perf.rewriting import batches, write_with
from tests.formats.perf.writer import Recording
from tests.recording.fakes import PERF, FakeMachine, write

VACUUM = Path(__file__).parent.parent / "inference/data/incident-vacuum.data.xz"
FINISHED_ROUND = 68
RING_PERF = (
    PERF[: PERF.index('echo $$ >"$FAKE/perf-pid"')]
    + r"""
[ "$1" = record ] || exit
while [ "$1" != -- ]; do case $1 in --output=*) file=${1#--output=} ;; esac; shift; done
echo $$ >"$FAKE/$file-pid"
trap 'cp "$FAKE/ring" "$file"; mv "$file" "$file.2026"' USR2
exec 9<&0; "$2" <&9 &
until wait $!; do :; done
"""
)


class RingMachine(FakeMachine):
    def __init__(self, root, monkeypatch):
        path = os.environ["PATH"]
        super().__init__(root, monkeypatch)
        write(self.bin / "perf", f"#!/bin/sh\n{RING_PERF}")
        monkeypatch.setenv("PATH", f"{self.bin}:{path}")
        monkeypatch.setenv("TRACEFS_PATH", str(self.tracefs))
        for variable in "SUDO_UID", "SUDO_GID", "PKEXEC_UID":
            monkeypatch.delenv(variable, raising=False)
        (root / "ring").write_bytes(two_rings().as_file())

    def hold_the_vacuum(self):
        """A real trace of one CPU, as perf writes a ring: newest first, and then the living processes."""
        plain = self.root / "plain"
        plain.write_bytes(lzma.decompress(VACUUM.read_bytes()))
        with plain.open("rb") as stream, mmap.mmap(stream.fileno(), 0, prot=mmap.PROT_READ) as file:
            header = read_header(file, "plain")
            records = [
                data[start:end]
                for data, starts, _ in batches(file, header)
                for start, end in zip(starts, [*starts[1:], len(data)], strict=True)
            ]
            first = next(at for at, record in enumerate(records) if record[0] == abi.SAMPLE)
            ring = [record for record in reversed(records[first:]) if record[0] != FINISHED_ROUND]
            with (self.root / "ring").open("wb") as copy:
                write_with(
                    file, header, [*ring, struct.pack("IHH", FINISHED_ROUND, 0, 8), *records[:first]], copy
                )

    def leftovers(self):
        return super().leftovers() + [path.name for path in (self.root / "scratch").iterdir()]


def two_rings(busy_events=100):
    """CPU 0 has an event in each of 10 s. CPU 1 has its own in the last 2 s."""
    rings = Recording()
    for second in range(10, 0, -1):
        rings.probe(second * 10**9, 0)
    rings.side(abi.LOST, rings.pack("QQ", 1, 57), 10**9)
    for at in range(busy_events):
        rings.probe(10**10 - 1 - at * (2 * 10**9 // busy_events), 1, pid=11, tid=11)
    rings.records.append(rings.record(FINISHED_ROUND, b""))
    rings.comm(0, 10, b"server")
    return rings
