"""Dormant References: the heap goes on growing with each request served.

A cache that fills and then stays level is no leak, so what counts is the growth late in the run.
"""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from bperf_gui.behaviour.projections import memory
from bperf_gui.inference.evidence import CannotTell, Evidence
from bperf_gui.inference.findings.finding import Example, Finding, all_met, at_least
from bperf_gui.inference.indicator import Indicator
from bperf_gui.inference.levels.level import Run
from bperf_gui.inference.levels.trends import Line, fit_line
from bperf_gui.inference.measures.observation import Observation, share
from bperf_gui.tables.arrays import sorted_times
from bperf_gui.tables.schema import MISSING

ID = "memory-leak"

_PARTS = 10
_LATE_PARTS = 3
_SIZES_NAMED = 5


@dataclass(frozen=True)
class Retention:
    served: list[float]
    """The number of requests that have ended, at the end of each part of the run."""
    kept_bytes: list[float]
    """The heap then, less the blocks that are freed soon after."""
    staying: list[tuple[int, int]]
    """(size, count) of the blocks from the run that are there at its end, the most bytes first."""
    unmatched_frees: int
    """Late in the run, of blocks from before the trace."""
    late_blocks: int
    example: Example | None


def measure(seen: Observation) -> Retention:
    ends, blocks = sorted_times(seen.requests["end"]), seen.trace.blocks
    if len(ends) < _PARTS or not len(blocks):
        return Retention([], [], [], 0, 0, None)
    blocks = blocks[seen.behaviour.members[blocks["thread"]]]
    # A process's exit frees its blocks, and the buffers of a request in flight are no growth.
    died = np.append(seen.trace.processes["died"][seen.trace.threads["process"]], [MISSING] * 2)[
        blocks["thread"]
    ]
    freed = np.where(
        blocks["end"] != MISSING, blocks["end"], np.where(died == MISSING, seen.trace.end_ns + 1, died)
    )
    owner_ends = np.append(seen.requests["end"], MISSING)[
        seen.behaviour.request_at(blocks["thread"], blocks["start"])
    ]
    outlives = (blocks["end"] == MISSING) | (freed > owner_ends + np.median(seen.latencies))
    blocks, freed = blocks[outlives], freed[outlives]
    counted_from = np.maximum(blocks["start"], owner_ends[outlives])
    served = np.linspace(0, len(ends), _PARTS + 1)[1:].round().astype(int)
    marks = ends[served - 1]
    kept = [float(blocks["size"][(counted_from <= mark) & (freed >= mark)].sum()) for mark in marks]

    start, late = int(seen.requests["start"][0]), marks[-_LATE_PARTS - 1]
    stays = (blocks["start"] >= start) & (counted_from <= marks[-1]) & (freed >= marks[-1])
    sizes, counts = np.unique(blocks["size"][stays], return_counts=True)
    largest = np.argsort(-sizes * counts)[:_SIZES_NAMED]
    events = memory.heap_events(seen.behaviour)
    return Retention(
        served.astype(float).tolist(),
        kept,
        list(zip(sizes[largest].tolist(), counts[largest].tolist(), strict=True)),
        int((~events["is_known"] & (events["time"] > late) & (events["time"] <= marks[-1])).sum()),
        int((stays & (counted_from > late)).sum()),
        Example(seen.run, None, start, int(marks[-1]), ("heap", "heap-calls", "requests")),
    )


class Leak(NamedTuple):
    run: Run
    retention: Retention
    fastest_bytes: float
    """Kept for each request, in the part of the run in which the heap grows most."""
    line: Line | None
    """Of kilobytes against requests, where it is detected."""


def judge(evidence: Evidence) -> Finding:
    evidence.require_heap_whole()
    limits, run = evidence.limits, evidence.longest_run(max(evidence.limits.series_requests, _PARTS))
    found: Retention = run.measures[ID]
    if not found.served:
        raise CannotTell("The trace has frees but no allocations. Enable all of `lttng_ust_libc:*`.")
    served, kept = np.array(found.served), np.array(found.kept_bytes)
    steps = np.diff(kept) / np.diff(served)
    early, late = float(np.median(steps[:-_LATE_PARTS])), float(np.median(steps[-_LATE_PARTS:]))
    checks = {
        "late": at_least(late, limits.leak_bytes),
        "persistence": at_least(share(late, max(early, 1)), limits.leak_persistence),
        "growing": at_least((steps > 0).mean(), 2 / 3),
    }
    detected = all_met(checks)
    if detected and 2 * found.unmatched_frees >= found.late_blocks:
        raise CannotTell(
            "New blocks stay while blocks from before the trace are freed, as in a full cache. "
            "Start the trace before the program, as `bperf record --malloc --server` does."
        )
    line = fit_line(served, kept / 1e3) if detected else None
    return evidence.finding(Leak(run, found, steps.max(), line), checks, example=found.example)


INDICATOR = Indicator(
    ID,
    6,
    ("heap",),
    measure,
    judge,
    in_every_tier=True,
)
