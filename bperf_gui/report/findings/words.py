"""A finding as the fields from which every form of a report is made."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from bperf_gui.inference.analysis import Analysis
from bperf_gui.inference.findings.finding import Check, Finding
from bperf_gui.inference.findings.plots import AnyPlot
from bperf_gui.report.document import Table


class Condition(NamedTuple):
    what: str
    measured: str
    needed: str
    met: bool


@dataclass(frozen=True)
class Words:
    what: str
    """A sentence for anyone. With `cannot-tell`: what is missing, and how to record it."""
    headline: str = ""
    """A few words: "One-Lane Bridge on futex 0x404120, from load 2", or else the topic's title."""
    antipattern: str = ""
    remedy: str = ""
    """These two are by default the topic's."""
    why: str = ""
    """What brings it about. This and the next four are sentences too, or empty."""
    code: str = ""
    cost: str = ""
    whom: str = ""
    """The endpoints and queries that cause it, or suffer from it."""
    unseen: str = ""
    """What the traces do not show of it."""
    further: Sequence[str] = ()
    """More on the cost and the endpoints, which a report leaves until after the answer."""
    evidence: Sequence[str] = ()
    fits: Sequence[str] = ()
    """What the curves that were fitted say."""
    stacks: Sequence[str] = ()
    """The call stacks behind `code` in full, and what they lack."""
    conditions: Sequence[Condition] = ()
    table: Table | None = None
    plots: Sequence[AnyPlot] = ()
    details: dict[str, object] = field(default_factory=dict)
    """The indicator's own figures, as JSON values."""

    @property
    def summary(self) -> str:
        parts = self.what, self.why, self.cost, self.code, self.whom, *self.further, self.unseen
        return " ".join(filter(None, parts))


class Topic(NamedTuple):
    """What there is to say of one indicator."""

    title: str
    antipattern: str
    remedy: str
    tell: Callable[[Finding, Any, Analysis], Words]
    """It gets the finding and its facts. The headline, cause, code and cost count only if it is detected."""
    habit: Callable[[Any], str] | None = None
    """A clause on what was seen, where there are too few levels for a verdict."""


def condition(check: Check, what: str, show: Callable[[float], str]) -> Condition:
    measured, bound = show(check.value), show(check.bound)
    needs, side = ("at least", "under") if check.is_least else ("at most", "over")
    rounded_onto_it = measured == bound and not check.met
    return Condition(
        what, f"just {side} {bound}" if rounded_onto_it else measured, f"{needs} {bound}", check.met
    )


def conditions(
    checks: Mapping[str, Check], **labels: tuple[str, Callable[[float], str]] | Callable[[Check], Condition]
) -> list[Condition]:
    """Each label says what the check of its name measures and how to show that, or makes the whole row."""
    rows = ((labels[name], check) for name, check in checks.items())
    return [label(check) if callable(label) else condition(check, *label) for label, check in rows]
