"""Fragmentation pressure: the kernel keeps taking pages from blocks that were meant for another kind.

A fallback is always to a block at least as large as was asked for. It fragments memory when that block is
smaller than a pageblock.
"""

from dataclasses import dataclass

from bperf_gui.behaviour.projections import memory
from bperf_gui.inference.evidence import Evidence
from bperf_gui.inference.findings.finding import Example, Finding, at_least
from bperf_gui.inference.indicator import Indicator
from bperf_gui.inference.measures.observation import Observation, median, share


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
    facts = evidence.by_level(Fallbacks)
    counts = [fallbacks.fragmenting for fallbacks in facts.measures]
    facts = facts._replace(at=counts.index(max(counts)))
    pressed = sum(count >= evidence.limits.fragmenting_events for count in counts)
    if pressed:
        evidence.require_levels(2, facts)
    checks = {"levels": at_least(pressed, max(2, (len(counts) + 1) // 2))}
    return evidence.finding(facts.fitted(counts), checks, example=facts.found.example)


INDICATOR = Indicator(
    "fragmentation-pressure",
    3,
    ("page-fallbacks",),
    measure,
    judge,
)
