"""Excessive Dynamic Allocation: many short-lived allocations for each request, on the same addresses.

Totals rise with the load in any program, so the figures are for each request.
"""

from dataclasses import dataclass

import numpy as np

from bperf_gui.behaviour.counters import Doubt
from bperf_gui.behaviour.flames.typical import NO_STACK, Typical
from bperf_gui.behaviour.projections import memory
from bperf_gui.inference.evidence import Evidence
from bperf_gui.inference.findings.finding import Example, Finding, all_met, at_least
from bperf_gui.inference.findings.plots import Plot, Series
from bperf_gui.inference.indicator import Indicator
from bperf_gui.inference.measures.code import stack_of_allocations
from bperf_gui.inference.measures.observation import MS, Observation, median, share
from bperf_gui.tables.arrays import rows_at
from bperf_gui.tables.schema import MISSING, NULL

_POINTS = 40


@dataclass(frozen=True)
class Churn:
    short_lived: float
    """Blocks that the median request both allocates and frees."""
    per_second: float
    reuse: float
    allocated_bytes: float
    heap_growth_bytes: float
    lifetime_ms: float
    common_size: int
    example: Example | None
    stack: Typical = NO_STACK
    calls: Plot | None = None


def measure(seen: Observation) -> Churn:
    blocks, rows = memory.request_blocks(seen.behaviour)
    brief = (blocks["end"] != MISSING) & (blocks["end"] <= seen.requests["end"][rows])
    counts = seen.behaviour.tally(rows[brief])
    logged = seen.requests["allocations"] != NULL
    sizes, frequency = np.unique(blocks["size"][brief], return_counts=True)
    return Churn(
        median(counts[logged]),
        seen.per_second(brief.sum()),
        share(blocks["reused"][brief].sum(), brief.sum()),
        float(blocks["size"][brief].sum()),
        float(blocks["size"][blocks["end"] == MISSING].sum()),
        median(memory.lifetimes(blocks[brief])) / MS,
        int(sizes[frequency.argmax()]) if len(sizes) else 0,
        seen.typical(logged & (counts > 0), counts, "heap-calls", "heap", "requests"),
        stack_of_allocations(seen.trace, blocks[brief]),
        _calls_plot(seen, blocks, rows, counts),
    )


def _calls_plot(seen: Observation, blocks: np.ndarray, rows: np.ndarray, counts: np.ndarray) -> Plot | None:
    """Of the median request among those that have short-lived allocations: its calls, as they add up."""
    affected = np.flatnonzero(counts)
    if not len(affected):
        return None
    row = affected[np.argsort(counts[affected], kind="stable")[len(affected) // 2]]
    own, request = rows_at(blocks, np.flatnonzero(rows == row)), seen.requests[row]
    mallocs = np.sort(own["start"]) - own["start"].min()
    frees = np.sort(own["end"][(own["end"] != MISSING) & (own["end"] <= request["end"])]) - own["start"].min()
    times = np.linspace(0, max(mallocs[-1], frees[-1]), _POINTS)
    x = (times / MS).tolist()
    made, freed = (calls.searchsorted(times, "right").astype(float) for calls in (mallocs, frees))
    series = [
        Series("malloc", x, made.tolist(), "points"),
        Series("free", x, freed.tolist(), "fit"),
        Series("blocks in use", x, (made - freed).tolist()),
    ]
    title = f"malloc and free in request {request['id']}"
    return Plot(title, "ms since its first allocation", "Calls so far", series, by_load=False)


def judge(evidence: Evidence) -> Finding:
    facts = evidence.by_level(Churn)
    evidence.require_heap_whole()
    top, limits = facts.found, evidence.limits
    checks = {
        "count": at_least(top.short_lived, limits.churn_allocations),
        "reuse": at_least(top.reuse, limits.churn_reuse),
        "turnover": at_least(top.allocated_bytes / max(top.heap_growth_bytes, 1), limits.churn_turnover),
    }
    if all_met(checks):
        evidence.require_levels(2, top)
    facts = facts.fitted([churn.per_second for churn in facts.measures])
    return evidence.finding(facts, checks, example=top.example, costs_cpu_time=True)


INDICATOR = Indicator(
    "allocation-churn",
    2,
    ("heap",),
    measure,
    judge,
    in_every_tier=True,
    clears_without=(Doubt.SHARED_CONNECTIONS,),
)
