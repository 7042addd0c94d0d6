"""The ranking of suspects, as plain data that the command line, the window and the PDF all show."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from enum import StrEnum
from typing import TYPE_CHECKING, NamedTuple

if TYPE_CHECKING:
    from bperf_gui.inference.findings.plots import Plot


class Variant(StrEnum):
    """What is fitted against the number of times that a request invokes an entity."""

    WEIGHTED = "weighted"
    RATE = "rate"
    ANOMALOUS = "anomalous"
    LABEL_FREE = "label-free"

    @property
    def description(self) -> str:
        return _DESCRIPTIONS[self]


_DESCRIPTIONS = {
    Variant.WEIGHTED: "the slowness of requests at each count, weighted by their number",
    Variant.RATE: "the share of slow requests at each count",
    Variant.ANOMALOUS: "the number of slow requests at each count",
    Variant.LABEL_FREE: "a rising curve through the number of requests at each count",
}
DEFAULT_VARIANT = Variant.WEIGHTED


class RequestPoint(NamedTuple):
    run: int
    """The `index` of a run; `Analysis.run` finds it."""
    request: int
    """Its id."""


@dataclass(slots=True)
class Suspect:
    kind: str
    """One of function, syscall, lock."""
    name: str
    score: float
    """Signal to noise by the ranking's variant. It may be infinite, either way."""
    scores: dict[Variant, float]
    """By every variant."""
    requests: int
    """How many invoke it."""
    most_calls: int
    """In one request."""
    order: int | None = None
    """Of the lowest polynomial that fits latency against count; None where the count hardly varies."""
    monotone: bool = False
    """Whether that polynomial rises throughout."""
    cost_ms: float | None = None
    """What one more call adds to a request at the same load, where that stands out from the noise."""
    symbol: str | None = None
    """A lock's name in the program."""
    stands_out: bool = False
    """Whether its trend is more than chance would give any of so many entities."""
    plot: "Plot | None" = None
    """Latency against count, with the fit. Those far down a long ranking have none."""
    points: list[list[RequestPoint]] = field(default_factory=list)
    """`points[s][i]` is the request behind point i of the plot's series s. A fit's list is empty."""

    @property
    def label(self) -> str:
        return f"{self.name} ({self.symbol})" if self.symbol else self.name


@dataclass(frozen=True)
class Ranking:
    suspects: Sequence[Suspect]
    """The most suspicious first."""
    variant: Variant
    slow_means: str
    """A sentence that says which requests count as slow."""
    requests: int
    slow_requests: int
    notes: list[str] = field(default_factory=list)
    """Sentences on what was not recorded or left out. Where there is no suspect, the first says why."""
    sampled: bool = False
    """Functions are counted by CPU samples, and not by calls."""
    culprit: Suspect | None = None
    """The first that stands out from chance."""
