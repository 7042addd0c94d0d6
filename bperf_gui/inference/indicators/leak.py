"""Dormant References: the heap goes on growing with each request served.

A cache that fills and then stays level is no leak, so what counts is the growth late in the run.
"""

from dataclasses import dataclass

import numpy as np

from bperf_gui.behaviour.projections import memory
from bperf_gui.inference.findings.finding import Check, Example, Finding, Table
from bperf_gui.inference.findings.plots import Plot, Series
from bperf_gui.inference.indicator import CannotTell, Evidence, Indicator
from bperf_gui.inference.levels.trends import fit_line
from bperf_gui.inference.measures.observation import Observation, share
from bperf_gui.support.units import number, percent, plural, size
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


def judge(evidence: Evidence) -> Finding:
    evidence.require_heap_whole()
    limits, run = evidence.limits, evidence.longest_run(max(evidence.limits.series_requests, _PARTS))
    found: Retention = run.measures[ID]
    if not found.served:
        raise CannotTell("The trace has frees but no allocations. Enable all of `lttng_ust_libc:*`.")
    served, kept = np.array(found.served), np.array(found.kept_bytes)
    steps = np.diff(kept) / np.diff(served)
    early, late = float(np.median(steps[:-_LATE_PARTS])), float(np.median(steps[-_LATE_PARTS:]))
    checks = [
        Check.at_least("Kept for each request, late in the run", late, limits.leak_bytes, size),
        Check.at_least(
            "Late growth against early growth", share(late, max(early, 1)), limits.leak_persistence, percent
        ),
        Check.at_least("Parts of the run in which the heap grows", (steps > 0).mean(), 2 / 3, percent),
    ]
    detected = all(check.met for check in checks)
    if detected and 2 * found.unmatched_frees >= found.late_blocks:
        raise CannotTell(
            "New blocks stay while blocks from before the trace are freed, as in a full cache. "
            "Start the trace before the program, as `bperf record --malloc --server` does."
        )
    plot = Plot(
        f"Heap that outlives its request, at load {run.load}",
        "Requests served",
        "kB",
        [Series("measured", found.served, (kept / 1e3).tolist())],
        by_load=False,
    )
    line = fit_line(served, kept / 1e3) if detected else None
    if detected:
        block, count = found.staying[0]
        summary = f"Each request leaves {size(late)} on the heap, and it does not level off."
        why = f"After {number(run.requests)} requests, {plural(count, 'block')} of {size(block)} remain."
    else:
        why = ""
        course = "grows at first and then levels off" if steps.max() >= limits.leak_bytes else "stays level"
        summary = f"The heap {course} over {number(run.requests)} requests."
    return INDICATOR.finding(
        detected,
        summary,
        f"Dormant References: each request keeps {size(late)}",
        why=why,
        cost=f"At this pace that is {size(late * run.throughput * 3600)} an hour.",
        fits=[f"The heap grows by {line.describe('kB a request')}."] if line else [],
        checks=checks,
        plots=[line.drawn_on(plot) if line else plot],
        table=Table(
            ["Size of the blocks that stay", "Blocks", "In all"],
            [[size(block), number(count), size(block * count)] for block, count in found.staying],
        )
        if found.staying
        else None,
        example=found.example,
        details={
            "bytes_per_request": late,
            "staying": [{"bytes": block, "blocks": count} for block, count in found.staying],
        },
    )


INDICATOR = Indicator(
    ID,
    6,
    "Memory leak",
    "Dormant References",
    "Find the allocation of that size (heaptrack or LeakSanitizer gives its stack), and free it when the "
    "request ends. If it is a cache, give it a limit.",
    ("heap",),
    measure,
    judge,
    in_every_tier=True,
)
