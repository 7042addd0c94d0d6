"""`bperf suspects` against `bperf analyze`, on traces with very many locks or functions.

python benchmarks/many_suspects.py [--entities 100000]
"""

import argparse
import resource
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from ctf_writer import Event, Phase, write_trace
from workloads import _FUTEX_WAIT, _PID, _call, _request, _switch, _waking

_MOST_IN_A_REQUEST = 8
_USES_OF_EACH = 3


def _lock(address) -> list[Event]:
    sleeping = _switch(_PID, 0), _waking(_PID), _switch(0, _PID)
    return _call("futex", 0, *sleeping, uaddr=address, op=_FUTEX_WAIT, val=2)


def _function(address) -> list[Event]:
    return [(f"lttng_ust_cyg_profile:func_{edge}", {"addr": address}) for edge in ("entry", "exit")]


def _write(folder: Path, use, entities: int) -> Path:
    """Requests use one to eight entities, and the more they use the longer they take."""
    sizes = range(1, _MOST_IN_A_REQUEST + 1)
    repeats, phases, used = _USES_OF_EACH * entities // sum(sizes), [], 0
    for size in sizes:
        addresses = [
            lambda n, first=used + at, size=size: 0x400000 + 64 * ((first + size * n) % entities)
            for at in range(size)
        ]
        phases.append(Phase(repeats, _request(_PID, [event for one in addresses for event in use(one)])))
        used += size * repeats
    return write_trace(folder, [phases])


def _seconds(*arguments: object) -> tuple[float, float]:
    """Wall and CPU time of the whole process, the least of three runs."""

    def once() -> tuple[float, float]:
        began, before = time.monotonic(), sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2])
        command = [sys.executable, "-m", "bperf_gui", *map(str, arguments), "--no-cache"]
        subprocess.run(command, check=True, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL)
        return time.monotonic() - began, sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2]) - before

    walls, cpus = zip(*(once() for _ in range(3)), strict=True)
    return min(walls), min(cpus)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--entities", type=int, default=100_000)
    entities = parser.parse_args().entities
    print(
        "| Trace | Command | Wall (s) | CPU (s) | CPU, over analyze's |\n| --- | --- | ---: | ---: | ---: |"
    )
    for name, use in ("locks", _lock), ("functions", _function):
        with tempfile.TemporaryDirectory() as folder:
            trace, usual = _write(Path(folder, "trace"), use, entities), 0.0
            for command in "analyze", "suspects", "suspects --json":
                wall, cpu = _seconds(*command.split(), trace)
                usual = usual or cpu
                print(f"| {entities:,} {name} | `{command}` | {wall:.2f} | {cpu:.2f} | {cpu / usual:.2f} |")


if __name__ == "__main__":
    main()
