"""Fragmentation pressure: the kernel keeps taking pages from blocks that were meant for another kind.

A fallback is always to a block at least as large as was asked for. It fragments memory when that block is
smaller than a pageblock.
"""

from dataclasses import dataclass

from bperf_gui.behaviour.projections import memory
from bperf_gui.inference.findings.finding import Check, Example, Finding
from bperf_gui.inference.indicator import Evidence, Indicator, table_by_load, trend_by_load
from bperf_gui.inference.measures.observation import Observation, median, share
from bperf_gui.support.units import number, percent, plural


@dataclass(frozen=True)
class Fallbacks:
    count: float
    fragmenting: float
    own_share: float
    """Of the fragmenting ones, those in the program's threads."""
    asked_order: float
    fallback_order: float
    example: Example | None


def measure(seen: Observation) -> Fallbacks:
    events = memory.page_fallbacks(seen.behaviour)
    fragmenting = events[events["fallback_order"] < seen.limits.pageblock_order]
    counts = seen.behaviour.tally(seen.behaviour.request_at(fragmenting["thread"], fragmenting["time"]))
    example, lanes = None, ("fragmentation", "requests")
    if len(fragmenting):
        stretch = Example(
            seen.run, None, int(fragmenting["time"][0]), int(fragmenting["time"][-1]) + 1, lanes
        )
        example = seen.typical(counts > 0, counts, *lanes) or stretch
    return Fallbacks(
        float(len(events)),
        float(len(fragmenting)),
        share(seen.behaviour.members[fragmenting["thread"]].sum(), len(fragmenting)),
        median(fragmenting["asked_order"]),
        median(fragmenting["fallback_order"]),
        example,
    )


def judge(evidence: Evidence) -> Finding:
    evidence.require_levels(1)
    limits, levels, measures = evidence.limits, evidence.levels, evidence.measures(Fallbacks)
    pressed = [measure.fragmenting >= limits.fragmenting_events for measure in measures]
    worst: Fallbacks = max(measures, key=lambda measure: measure.fragmenting)
    total = sum(measure.fragmenting for measure in measures)
    if any(pressed):
        evidence.require_levels(2, f"The kernel made {plural(total, 'fragmenting allocation')}.")
    needed = max(2, (len(levels) + 1) // 2)
    what = f"Levels with {number(limits.fragmenting_events)} or more fragmenting allocations"
    check = Check.at_least(what, sum(pressed), needed)
    plot, line = trend_by_load(
        "Fragmenting page allocations", "Events", levels, "measured", [m.fragmenting for m in measures]
    )
    summary = (
        f"Free memory is scattered: at {sum(pressed)} of {len(levels)} load levels the kernel keeps breaking "
        f"up blocks meant for other kinds of page ({number(total)} times in all, {percent(worst.own_share)} "
        "of them for this program at the worst level)."
        if check.met
        else (
            f"The kernel made {plural(total, 'fragmenting page allocation')}; they do not persist across the "
            "levels."
        )
    )
    orders = (
        f"The median event asks for order {number(worst.asked_order)} and takes order "
        f"{number(worst.fallback_order)}."
    )
    return INDICATOR.finding(
        check.met,
        summary,
        f"Excessive Dynamic Allocation: the kernel's pages are fragmented at {sum(pressed)} of "
        f"{len(levels)} levels",
        evidence=[orders] if line else [],
        fits=[f"Each unit of load adds {line.describe('events')}."] if line else [],
        checks=[check],
        plots=[plot],
        table=table_by_load(
            levels,
            {
                "Fallbacks": [number(measure.count) for measure in measures],
                "Fragmenting": [number(measure.fragmenting) for measure in measures],
                "In this program": [percent(measure.own_share) for measure in measures],
            },
        ),
        example=worst.example,
        details={"fragmenting_events": total},
    )


INDICATOR = Indicator(
    "fragmentation-pressure",
    3,
    "Fragmentation pressure",
    "Excessive Dynamic Allocation",
    "Reuse what pins kernel pages (pipes, sockets, large buffers) rather than making it anew for each "
    "request. Leave more memory free (`vm.min_free_kbytes`), and keep proactive compaction on.",
    ("page-fallbacks",),
    measure,
    judge,
)
