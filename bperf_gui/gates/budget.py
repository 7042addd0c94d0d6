"""A budget as people write it: `p95 <= 50 ms for GET /cart at 8`."""

import math
import re
from typing import NamedTuple

from bperf_gui.support.errors import BperfError
from bperf_gui.support.units import milliseconds, number

MEAN, THROUGHPUT, FAILURES = "mean", "throughput", "failures"

_NUMBER = r"(?:\d{1,15}(?:\.\d*)?|\.\d+)"
_BUDGET = re.compile(
    rf"(?P<figure>[\w.]+) ?(?P<sign>[<>]=?|=) ?(?P<value>{_NUMBER}) ?(?P<unit>\S*?)"
    r"(?: at (?:load )?(?P<early_load>\d{1,9}))?(?: for (?P<endpoint>.+?))?"
    r"(?(early_load)|(?: at (?:load )?(?P<load>\d{1,9}))?)",
    re.IGNORECASE,
)
_TIME_UNITS = {"us": 1e-3, "µs": 1e-3, "μs": 1e-3, "ms": 1.0, "s": 1e3}
_UNITS = {THROUGHPUT: {"": 1.0, "/s": 1.0, "rps": 1.0}, FAILURES: {"%": 0.01}}
_UNIT_ADVICE = {THROUGHPUT: "/s", FAILURES: "%"}
_EXAMPLES = {THROUGHPUT: "throughput >= 300/s at 8", FAILURES: "failures <= 0.1%"}
_EXAMPLE = "p95 <= 50 ms for GET /cart at 8"


class Budget(NamedTuple):
    text: str
    """As it was written."""
    figure: str
    """MEAN, THROUGHPUT, FAILURES, or a percentile such as "p99.9"."""
    limit: float
    """In milliseconds, in requests a second, or as a share."""
    is_strict: bool
    """The limit itself breaks it."""
    endpoint: str | None
    load: int | None

    @property
    def percentile(self) -> float | None:
        return float(self.figure[1:]) if self.figure.startswith("p") else None

    def is_broken_by(self, value: float) -> bool:
        if math.isclose(value, self.limit):
            return self.is_strict
        return value < self.limit if self.figure == THROUGHPUT else value > self.limit

    def shown(self, value: float) -> str:
        if self.figure == THROUGHPUT:
            return f"{number(value)}/s"
        return f"{number(100 * value)}%" if self.figure == FAILURES else milliseconds(value)


def parse_budget(text: str, origin: str) -> Budget:
    """`origin` names where it was typed."""
    text = " ".join(text.split())
    parts = _BUDGET.fullmatch(text.replace("≤", "<=").replace("≥", ">="))
    figure = parts["figure"].lower().replace("median", "p50") if parts else ""

    def mistake(cause: str) -> BperfError:
        example = _EXAMPLES.get(figure, _EXAMPLE)
        return BperfError(f"{origin}: the budget {text[:80]!r} {cause}; write it like {example!r}")

    if not parts:
        raise mistake("is not understood")
    is_percentile = re.fullmatch(r"p\d{1,2}(\.\d{1,3})?", figure) and float(figure[1:]) > 0
    if not is_percentile and figure not in (MEAN, THROUGHPUT, FAILURES):
        raise mistake("must be for a percentile below p100, or for mean, median, throughput or failures")
    if parts["sign"].startswith("<" if figure == THROUGHPUT else ">"):
        raise mistake("has its sign the wrong way round")
    value, unit, units = float(parts["value"]), parts["unit"].lower(), _UNITS.get(figure, _TIME_UNITS)
    if unit.startswith(","):
        raise mistake("has a comma in its number")
    if unit not in units and (value or unit):
        raise mistake(f"must end its number with {_UNIT_ADVICE.get(figure, 'us, ms or s')}")
    load = parts["early_load"] or parts["load"]
    return Budget(
        text,
        figure,
        value * units.get(unit, 1),
        parts["sign"] in ("<", ">"),
        parts["endpoint"] and parts["endpoint"].strip("'\""),
        int(load) if load else None,
    )


def parse_slowdown(value: object, origin: str) -> float:
    """As a share. It needs its % sign, since 1.2 could be a factor or a percentage."""
    if parts := re.fullmatch(rf"\+?({_NUMBER})\s*%", str(value).strip()):
        return float(parts[1]) / 100
    raise BperfError(f'{origin} takes a percentage with its sign, such as "10%", not {value!r:.60}')
