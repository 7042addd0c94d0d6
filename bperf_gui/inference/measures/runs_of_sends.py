"""What one run shows of small sends that follow each other on a connection, with no reply awaited between."""

from dataclasses import dataclass

import numpy as np

from bperf_gui.behaviour.flames.typical import NO_STACK, Typical
from bperf_gui.behaviour.requests.subject import is_tracer
from bperf_gui.inference.findings.finding import Example
from bperf_gui.inference.measures.code import stack_of_calls
from bperf_gui.inference.measures.observation import MS, Observation, median, share
from bperf_gui.tables.arrays import rows_at
from bperf_gui.tables.schema import NULL

NO_SIZES = (
    "The sends' sizes are not in the trace: `sendmmsg` does not give them, and other calls need "
    "`lttng enable-event -k --syscall --all`."
)


@dataclass(frozen=True)
class SendRuns:
    unit: str
    """The request, or the connection where no requests were found."""
    avoidable: float
    """For each unit: the small sends that could have gone with the one before."""
    sends: float
    per_second: float
    small_ratio: float
    payload_bytes: float
    sending_ms: float
    """For each unit: the time in those avoidable calls."""
    elsewhere: str | None
    """Another program that does make such runs: a client that uploads to this one, say."""
    example: Example | None
    stack: Typical = NO_STACK


def avoidable_sends(seen: Observation) -> np.ndarray:
    """By message of the trace."""
    return seen.small_sends & seen.trace.messages["follows"]


def measure_send_runs(seen: Observation) -> SendRuns:
    messages, behaviour, avoidable = seen.trace.messages, seen.behaviour, avoidable_sends(seen)
    if len(seen.requests):
        logged = seen.requests["sends"] != NULL
        own = np.append(logged, False)[behaviour.message_requests] & messages["sent"]
        units, seconds = int(logged.sum()), behaviour.active.duration / 1e9
        counts = seen.count_messages(own & avoidable)
        example = seen.typical(counts > 0, counts, "messages", "path", "resources")
    else:
        own = behaviour.members[messages["thread"]] & messages["sent"]
        units, seconds = (
            len(np.unique(messages["descriptor"][own])),
            (seen.trace.end_ns - seen.trace.start_ns) / 1e9,
        )
        times = messages["start"][own & avoidable]
        example = (
            Example(seen.run, None, int(times[0]), int(times[-1]) + 1, ("messages",)) if len(times) else None
        )
    wasted = rows_at(messages, np.flatnonzero(own & avoidable))
    return SendRuns(
        "request" if len(seen.requests) else "connection",
        share(len(wasted), units),
        share(own.sum(), units),
        share(own.sum(), seconds),
        share((own & seen.small_sends).sum(), own.sum()),
        median(wasted["size"] if len(wasted) else messages["size"][own].clip(0)),
        share((wasted["end"] - wasted["start"]).sum(), units) / MS,
        _other_sender(seen, avoidable),
        example,
        stack_of_calls(seen.trace, wasted),
    )


def _other_sender(seen: Observation, avoidable: np.ndarray) -> str | None:
    senders = seen.trace.messages["thread"][avoidable]
    counts = np.bincount(
        seen.trace.threads["process"][senders[~seen.behaviour.members[senders]]], minlength=1
    )
    if counts.max() < seen.limits.avoidable_sends * max(len(seen.requests), 1):
        return None
    name = seen.trace.process_names[int(counts.argmax())]
    return None if is_tracer(name) else name
