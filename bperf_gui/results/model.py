"""What the clients of one run saw. It holds no URL, body or header: only masked names."""

import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import TYPE_CHECKING, NamedTuple

if TYPE_CHECKING:  # `bperf record` runs without it.
    import numpy as np

NO_ANSWER = "no answer"
FIRST_ERROR_STATUS = 400
OF_NO_USE = re.compile(r"(?i)(_stats_history\.csv|_exceptions\.csv|\.html?|\.png|\.svg|\.pdf|\.md)\Z")
"""Files that testers and people leave beside the results."""
OWN_TESTER = "the load tester"
"""Its name, where a file does not tell it."""


class Unreadable(Exception):
    """The message is the cause. It never quotes the file, which may hold secrets."""


class Failure(NamedTuple):
    endpoint: str
    """Empty where the tester names none."""
    status: str
    """`503`, `5xx`, `no answer`, or whatever the tester can tell. Empty where it tells nothing."""


@dataclass(frozen=True)
class Results:
    tester: str
    requests: int
    """With those that failed."""
    failures: dict[Failure, int]
    latency_ms: float | None
    """The mean."""
    seconds: float | None
    latency_has_failures: bool = False
    """A summary may give only one mean for all answers."""
    queued_ms: float | None = None
    """The part of the latency that the tester counts before it sends a request."""
    connect_ms: float | None = None
    """The part of it in which the tester connects."""
    corrects_latency: bool = False
    """It adds the waits of requests that it would have sent, had the answers come sooner."""
    connections: int | None = None
    tells_failures: bool = True
    """A table may have no column for that."""
    in_transactions: bool = False
    """What it counts may be several requests each."""
    endpoints: dict[str, int] = field(default_factory=dict)
    """The number of requests of each."""
    odd_lengths: int = 0
    """ab's answers of another length than the first. They may be dynamic pages or dropped connections."""
    rows: "np.ndarray | None" = field(default=None, repr=False, compare=False)
    """Of `rows.ROW`, in order of end. Their `name` is a place in `names`."""
    names: tuple[str, ...] = ()
    file: str = field(default="", compare=False)

    @property
    def failed(self) -> int:
        return sum(self.failures.values())

    @property
    def answered(self) -> int:
        return self.requests - sum(n for failure, n in self.failures.items() if failure.status == NO_ANSWER)


def pooled(runs: Sequence[Results]) -> Results:
    """Of the repeats of one load."""

    def mean(figure: str) -> float | None:
        known = [
            (value, run.requests if run.latency_has_failures else run.requests - run.failed)
            for run in runs
            if (value := getattr(run, figure)) is not None
        ]
        count = sum(weight for _, weight in known)
        return sum(value * weight for value, weight in known) / count if count else None

    return replace(
        runs[0],
        requests=sum(run.requests for run in runs),
        failures=dict(sum((Counter(run.failures) for run in runs), Counter[Failure]())),
        latency_ms=mean("latency_ms"),
        seconds=sum(run.seconds or 0 for run in runs) or None,
        latency_has_failures=any(run.latency_has_failures for run in runs),
        tells_failures=all(run.tells_failures for run in runs),
        queued_ms=mean("queued_ms"),
        connect_ms=mean("connect_ms"),
        endpoints=dict(sum((Counter(run.endpoints) for run in runs), Counter[str]())),
        odd_lengths=sum(run.odd_lengths for run in runs),
    )


def left_out(file: str, cause: object) -> str:
    return f"{file}: {cause}. The analysis goes on without it."


def status_label(status: int) -> str:
    """Of a request that failed."""
    if status <= 0:
        return NO_ANSWER
    return str(status) if status >= FIRST_ERROR_STATUS else f"{status} and a failed check"
