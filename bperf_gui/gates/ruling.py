"""What a gate has found."""

from enum import StrEnum
from typing import Any, NamedTuple


class Outcome(StrEnum):
    """The weightiest first."""

    FAILED = "failed"
    CANNOT_JUDGE = "cannot-judge"
    PASSED = "passed"


class GateCheck(NamedTuple):
    group: str
    """One of budget, indicator, regression and recording."""
    name: str
    """The same in every run, so that a CI server can follow it."""
    outcome: Outcome
    detail: str
    load: int | None = None
    value: float | None = None
    """Of a budget: the figure that decided it, in the unit of its limit."""
    limit: float | None = None


class Ruling(NamedTuple):
    subject: str
    checks: list[GateCheck]
    notes: tuple[str, ...]

    @property
    def outcome(self) -> Outcome:
        return next((outcome for outcome in Outcome if self.with_outcome(outcome)), Outcome.CANNOT_JUDGE)

    def with_outcome(self, outcome: Outcome) -> list[GateCheck]:
        return [check for check in self.checks if check.outcome == outcome]

    def as_json(self) -> dict[str, Any]:
        return {
            "outcome": self.outcome,
            "checks": [check._asdict() for check in self.checks],
            "notes": self.notes,
        }
