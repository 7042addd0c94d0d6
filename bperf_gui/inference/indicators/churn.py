"""Excessive Dynamic Allocation: many short-lived allocations for each request, on the same addresses.

Totals rise with the load in any program, so the figures are for each request.
"""

from dataclasses import dataclass

import numpy as np

from bperf_gui.behaviour.counters import Doubt
from bperf_gui.behaviour.flames.typical import NO_STACK, Typical
from bperf_gui.behaviour.projections import memory
from bperf_gui.inference.explanations.code import site_details, site_sentence
from bperf_gui.inference.findings.finding import Check, Example, Finding
from bperf_gui.inference.findings.plots import Plot, Series
from bperf_gui.inference.indicator import Evidence, Indicator, plot_by_load, table_by_load, trend_by_load
from bperf_gui.inference.measures.code import stack_of_allocations
from bperf_gui.inference.measures.observation import MS, Observation, median, share
from bperf_gui.support.units import milliseconds, number, percent, plural, size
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
    evidence.require_levels(1)
    evidence.require_heap_whole()
    limits, levels, measures = evidence.limits, evidence.levels, evidence.measures(Churn)
    top: Churn = measures[-1]
    turnover = top.allocated_bytes / max(top.heap_growth_bytes, 1)
    checks = [
        Check.at_least("Short-lived allocations in a request", top.short_lived, limits.churn_allocations),
        Check.at_least("Of those, on a reused address", top.reuse, limits.churn_reuse, percent),
        Check(
            "Bytes allocated and freed, against what requests leave on the heap",
            f"{size(top.allocated_bytes)} against {size(top.heap_growth_bytes)}",
            f"at least {number(limits.churn_turnover)} times",
            turnover >= limits.churn_turnover,
        ),
    ]
    habit = f"A request makes {plural(top.short_lived, 'short-lived allocation')}"
    if detected := all(check.met for check in checks):
        evidence.require_levels(2, f"{habit}.")
    rates, line = trend_by_load(
        "Short-lived allocations", "Calls/s", levels, "measured", [m.per_second for m in measures]
    )
    each = {"median request": [measure.short_lived for measure in measures]}
    if detected:
        summary = f"{habit}, most often of {size(top.common_size)}."
    elif not checks[0].met:
        summary = f"{habit}, too few to matter."
    else:
        summary = f"{habit}, but they are not the same few blocks over and over."
    return INDICATOR.finding(
        detected,
        summary,
        f"Excessive Dynamic Allocation: {number(top.short_lived)} short-lived allocations a request",
        why=f"Of these allocations, {percent(top.reuse)} land on an address that was just freed. That is "
        f"{number(top.per_second)} a second at load {levels[-1].load}, none of which stays on the heap.",
        code=site_sentence(top.stack, "Most are made in"),
        evidence=[f"The median block lives for {milliseconds(top.lifetime_ms)}."] if top.short_lived else [],
        fits=[f"Each unit of load adds {line.describe('calls a second')}."] if line else [],
        checks=checks,
        plots=[
            rates,
            plot_by_load("For each request", "Allocations", levels, each, limits.churn_allocations),
            *filter(None, [top.calls]),
        ],
        table=table_by_load(
            levels,
            {
                "For each request": [number(measure.short_lived) for measure in measures],
                "Calls/s": [number(measure.per_second) for measure in measures],
                "Reused": [percent(measure.reuse) for measure in measures],
                "Allocated": [size(measure.allocated_bytes) for measure in measures],
                "Left on the heap": [size(measure.heap_growth_bytes) for measure in measures],
            },
        ),
        example=top.example,
        costs_cpu_time=True,
        details={
            "short_lived_per_request": top.short_lived,
            "address_reuse": top.reuse,
            "common_bytes": top.common_size,
        }
        | site_details(top.stack),
    )


INDICATOR = Indicator(
    "allocation-churn",
    2,
    "Allocation churn",
    "Excessive Dynamic Allocation",
    "Allocate once and reuse: keep a buffer or a pool of objects for each worker, put small objects on the "
    "stack, or give each request an arena that is freed in one go.",
    ("heap",),
    measure,
    judge,
    in_every_tier=True,
    clears_without=(Doubt.SHARED_CONNECTIONS,),
)
