"""Every figure rests on an assumption. Each has a check, and a counter of how often that failed."""

from collections.abc import Mapping
from enum import StrEnum
from typing import NamedTuple

import numpy as np

from bperf_gui.support.thresholds.fixed import (
    CUT_SHARE,
    GIVEN_UP_SHARE,
    OUT_OF_TURN_SHARE,
    UNANSWERED_SHARE,
    UNEXPLAINED_SHARE,
)
from bperf_gui.tables.requests import COUNTER


class Severity(StrEnum):
    INFO = "info"  # something was set aside, as it should be
    WARNING = "warning"  # the figures hold, but may not be the whole story
    ERROR = "error"  # some figures are withheld


class Doubt(StrEnum):
    """The counters' names."""

    SHARED_CONNECTIONS = "shared-connections"
    INSEPARABLE_REQUESTS = "inseparable-requests"
    SHARED_CALLS = "shared-calls"
    UNSEEN_SERVER = "unseen-server"
    UNEXPLAINED_BYTES = "unexplained-bytes"
    UNEXPLAINED_CPU = "unexplained-cpu"
    MISSING_TIME = "missing-time"
    BUSY_GENERATOR = "busy-generator"
    CUT_REQUESTS = "cut-requests"
    UNANSWERED_REQUESTS = "unanswered-requests"
    UNSEEN_HOLDS = "unseen-holds"
    SEARCHES_GIVEN_UP = "searches-given-up"
    UNSEEN_REQUESTS = "unseen-requests"
    OTHER_REQUESTS = "other-requests"
    QUEUE_OUTSIDE = "queue-outside"
    CLIENTS_FASTER = "clients-faster"
    TIME_OUTSIDE = "time-outside"
    UNBOUNDED_REQUESTS = "unbounded-requests"
    GUESSED_CALLS = "guessed-calls"
    GREETINGS = "greetings"
    PROBES = "probes"
    STREAMS = "streams"
    LONG_POLLS = "long-polls"


class Meaning(NamedTuple):
    severity: Severity
    counts: str
    """Follows "3 of 40"."""
    advice: str = ""
    raised_at: float = 0.0
    """The share from which it withholds what depends on it."""


_GIVE_RESULTS = (
    "Have the load tester log each request, into the study's `results/` (`{results}` in `bperf record`), or "
    "give each client a connection of its own."
)

MEANINGS = {
    Doubt.SHARED_CONNECTIONS: Meaning(
        Severity.ERROR,
        "requests share their connection with others, as in HTTP/2 and gRPC, so the trace does not show when "
        "they arrived, nor their latency",
        _GIVE_RESULTS,
    ),
    Doubt.INSEPARABLE_REQUESTS: Meaning(
        Severity.ERROR,
        "exchanges are on fewer connections than there are clients, so they cannot be told to be requests: "
        "several share a connection, as in HTTP/2 and gRPC, or they queue for one in a pool in front",
        _GIVE_RESULTS,
    ),
    Doubt.SHARED_CALLS: Meaning(
        Severity.WARNING,
        "calls to back ends share their connection with other requests' calls, so the trace does not show "
        "which request awaits which",
        "Study the back end by itself, with `--process`.",
        OUT_OF_TURN_SHARE,
    ),
    Doubt.UNSEEN_SERVER: Meaning(
        Severity.ERROR,
        "connections lead to a server on this machine that is never seen to read, so this is only its client",
        "If the server uses io_uring, record `io_uring:*` too, as `bperf record` does. Registered files "
        "stay unseen.",
        0.5,
    ),
    Doubt.UNEXPLAINED_BYTES: Meaning(
        Severity.ERROR,
        "bytes that the program sends to its clients are part of no request",
        "Choose another rule with `--requests`.",
        UNEXPLAINED_SHARE,
    ),
    Doubt.UNEXPLAINED_CPU: Meaning(
        Severity.WARNING,
        "ms of the CPU time that the load adds is spent in programs that neither serve it nor send it",
        "See who uses the CPUs, and study that program with `--process`.",
        UNEXPLAINED_SHARE,
    ),
    Doubt.MISSING_TIME: Meaning(
        Severity.ERROR,
        "ms from one request of a client to its next are neither in the latency nor the pause that it makes "
        "at the lightest load",
        "Clients wait somewhere in front: in the load generator, a proxy, the network or a full listen "
        "backlog. Trace their machine too, or keep the load tester's log in the study's `results/`.",
        0.5,
    ),
    Doubt.BUSY_GENERATOR: Meaning(
        Severity.WARNING,
        "ms under load find the load generator's threads busy, while most of its clients have no request "
        "under way",
        "Give it more threads or a machine of its own, or use a lighter one.",
    ),
    Doubt.CUT_REQUESTS: Meaning(
        Severity.WARNING,
        "requests are cut by the trace's start or end, and left out. The slow ones are cut most often",
        "Record for at least ten times the latency.",
        CUT_SHARE,
    ),
    Doubt.UNANSWERED_REQUESTS: Meaning(
        Severity.WARNING,
        "requests are read and never answered, so the latency leaves them out",
        "Raise the clients' time-out, or look for errors in the program's log.",
        UNANSWERED_SHARE,
    ),
    Doubt.UNSEEN_HOLDS: Meaning(
        Severity.WARNING,
        "ms of waiting are for a lock whose holds are not seen, so it may have any number of lanes",
        "Record for longer, and with `--stacks`.",
        0.5,
    ),
    Doubt.SEARCHES_GIVEN_UP: Meaning(
        Severity.WARNING,
        "requests have a stage or a call for which the search gave up at its limit",
        "A lighter load gives shorter turns of the event loop.",
        GIVEN_UP_SHARE,
    ),
    Doubt.UNSEEN_REQUESTS: Meaning(Severity.WARNING, "answers that the load tester had are not in the trace"),
    Doubt.OTHER_REQUESTS: Meaning(Severity.WARNING, "requests in the trace are not the load tester's"),
    Doubt.QUEUE_OUTSIDE: Meaning(
        Severity.WARNING, "ms that the clients wait lie outside the trace, and that time grows with the load"
    ),
    Doubt.CLIENTS_FASTER: Meaning(
        Severity.WARNING, "ms of the requests' time are not in the clients' latency"
    ),
    Doubt.TIME_OUTSIDE: Meaning(
        Severity.INFO, "ms that the clients wait are spent in the network or in the load generator"
    ),
    Doubt.UNBOUNDED_REQUESTS: Meaning(
        Severity.INFO, "requests on shared connections have no row in the load tester's log, and are left out"
    ),
    Doubt.GUESSED_CALLS: Meaning(
        Severity.INFO, "calls to back ends are given to a request only by the order of an event loop's work"
    ),
    Doubt.GREETINGS: Meaning(
        Severity.INFO, "exchanges are handshakes or logins, and no requests of the load"
    ),
    Doubt.PROBES: Meaning(Severity.INFO, "exchanges are health checks, and no requests of the load"),
    Doubt.STREAMS: Meaning(Severity.INFO, "exchanges are streams, and no requests of the load"),
    Doubt.LONG_POLLS: Meaning(Severity.INFO, "exchanges are long polls, and no requests of the load"),
}


class Count(NamedTuple):
    failed: int
    total: int


Counts = Mapping[Doubt, Count]
"""Those that are not 0."""


def is_raised(doubt: Doubt, counts: Counts) -> bool:
    count, meaning = counts.get(doubt), MEANINGS[doubt]
    if count is None or meaning.severity == Severity.INFO:
        return False
    return count.failed > 0 and count.failed >= meaning.raised_at * count.total


def in_words(doubt: Doubt, count: Count) -> str:
    meaning = MEANINGS[doubt]
    return f"{count.failed:,} of {count.total:,} {meaning.counts}. {meaning.advice}".strip()


def counter_table(counts: Counts) -> np.ndarray:
    """It has every counter."""
    rows = [
        (
            *counts.get(doubt, (0, 0)),
            doubt.value,
            meaning.severity.value,
            meaning.counts,
            is_raised(doubt, counts),
        )
        for doubt, meaning in MEANINGS.items()
    ]
    return np.array(rows, COUNTER)
