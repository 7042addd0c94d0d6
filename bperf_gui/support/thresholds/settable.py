"""The thresholds of verdicts, which users may change."""

import dataclasses
import difflib
import math
from collections.abc import Mapping
from typing import Any

from bperf_gui.support.errors import BperfError


def _limit(default: float, reason: str, most: float = math.inf) -> Any:
    return dataclasses.field(default=default, metadata={"reason": reason, "most": most})


@dataclasses.dataclass(frozen=True)
class Thresholds:
    """A field's metadata has its `reason`, and the `most` that makes sense. All are above zero."""

    min_levels: float = _limit(3, "Two points lie on any line; a third shows whether it is one.")
    min_requests: float = _limit(3, "A level's mean and median say nothing with fewer requests.")
    max_unknown_share: float = _limit(
        0.1, "A level with more of its time lost could hide a wait large enough to change a verdict.", 1
    )
    response_growth: float = _limit(
        1.5,
        "A queue at twice its capacity doubles the response time; cache and clock effects stay below this.",
    )
    falling_behind: float = _limit(
        0.8,
        "Throughput for each unit of load, against the lightest level. One client in five then adds nothing.",
        1,
    )
    blame_share: float = _limit(0.5, "The blamed resources must explain most of the added time.", 1)
    resource_share: float = _limit(0.15, "A resource with less of the added time is not worth naming.", 1)
    queued_share: float = _limit(
        0.1,
        "A request has queued if it waits this share of its time for the resource; less is chance.",
        1,
    )
    cpu_saturation: float = _limit(
        0.85, "Above this use, a random arrival waits several times as long as it is served.", 1
    )
    resource_saturation: float = _limit(
        0.75, "A lock or pool with this use or queue is full: a level's start and end keep it from 100%.", 1
    )
    queued_majority: float = _limit(
        0.45, "Most requests. In a wave of two at one lock, exactly half queue.", 1
    )
    least_wait_share: float = _limit(0.02, "Of the latency. A resource with less cannot be the limit.", 1)
    pool_symptom_share: float = _limit(
        0.1, "Of its workers' time. If they wait this long for something full, more of them gain nothing.", 1
    )
    lock_symptom_share: float = _limit(
        0.6, "Of a lock's hold. If its holders mostly wait for something full, that is the limit.", 1
    )
    pool_full_share: float = _limit(
        0.2, "Of the time, for which a pool must reach a size. Between two requests a worker has none.", 1
    )
    worker_share: float = _limit(0.25, "Of the busiest thread's requests. One with fewer is not a worker.", 1)
    interpreter_share: float = _limit(
        0.3, "Of a lock's waits that time out, and of its hold spent computing, as with CPython's GIL.", 1
    )
    cpu_time_jump: float = _limit(
        1.5, "CPU time for each request against lighter loads; caches explain less."
    )
    cpu_time_matters: float = _limit(0.2, "Of the unloaded latency. A smaller jump changes no verdict.", 1)
    delayed_ack_ms: float = _limit(
        20, "Linux delays an acknowledgement by 40 ms or more; a busy CPU by less."
    )
    delayed_share: float = _limit(
        0.25, "Of the requests. A connection's first few are acknowledged at once.", 1
    )
    churn_allocations: float = _limit(
        50, "Short-lived allocations in a request. Buffers, headers and a log line take a few dozen."
    )
    churn_reuse: float = _limit(
        0.5, "Most blocks land on an address that was just freed, so one could be kept.", 1
    )
    churn_turnover: float = _limit(
        5, "Bytes allocated against the heap's growth: work that leaves nothing behind."
    )
    pageblock_order: float = _limit(
        9, "The kernel calls a fallback below a pageblock fragmenting: order 9 with 4 kB pages.", 20
    )
    fragmenting_events: float = _limit(10, "In one level. A healthy machine steals a block now and then.")
    small_message_bytes: float = _limit(1024, "Such a send leaves much of a 1,448-byte TCP segment empty.")
    avoidable_sends: float = _limit(
        8, "Small sends in a request that could have joined the one before. Header and body make one or two."
    )
    network_time_share: float = _limit(
        0.1, "Of a request's time on or waiting for a CPU, lost to the network's interrupts and wake-ups.", 1
    )
    series_requests: float = _limit(20, "A trend within one level needs five parts of several requests each.")
    leak_bytes: float = _limit(16, "Kept for each request: the smallest block that malloc hands out.")
    leak_persistence: float = _limit(
        0.5, "The heap's late growth against its early growth. A cache that has filled falls to nothing.", 1
    )
    ramp_growth: float = _limit(
        1.5, "The last fifth of the requests against the first; drift stays below this."
    )
    pause_factor: float = _limit(
        2.5, "No request is answered for this many median latencies, though some are due."
    )
    pause_ms: float = _limit(
        20, "A busy CPU hands out slices of a few milliseconds; a shorter pause may be a wait for a CPU."
    )
    pause_count: float = _limit(3, "Two pauses may be chance; three give a period.")
    pause_share: float = _limit(0.05, "Of the time under load. Less does not reach the 95th percentile.", 1)
    polling_cycles: float = _limit(
        5, "Sleep-and-check rounds in one request. A retry with back-off takes fewer."
    )
    round_trips: float = _limit(8, "In one request. A handshake, a query and a commit take fewer.")
    waiting_share: float = _limit(0.2, "Of the latency, before polling or round trips are worth changing.", 1)
    failure_share: float = _limit(
        0.001, "Of any level's requests. Fewer are within the usual objective of 99.9%.", 1
    )
    set_up_share: float = _limit(
        0.25, "Of a request's own time. Keeping the connections then lets a service do a third more.", 1
    )
    model_error: float = _limit(
        0.2, "A model that misses a measured level by more, beyond chance, makes no prediction.", 1
    )
    unexplained_share: float = _limit(
        0.35,
        "Of the heaviest level's time. With more growth outside the queues, nothing can be predicted.",
        1,
    )
    least_gain: float = _limit(0.05, "Of the latency. Two runs of one load test can differ by less.", 1)

    def changes(self) -> dict[str, str]:
        """By name, for each that differs from its default: "min_levels = 2 in place of 3"."""
        return {
            field.name: f"{field.name} = {getattr(self, field.name):g} in place of {field.default:g}"
            for field in dataclasses.fields(self)
            if getattr(self, field.name) != field.default
        }

    def changed(self, values: Mapping[str, float], origin: str) -> "Thresholds":
        """With these values in place. `origin` names where they were typed."""
        fields = {field.name: field for field in dataclasses.fields(self)}
        for name, value in values.items():
            if name not in fields:
                near = difflib.get_close_matches(name, fields, 1) or list(fields)
                raise BperfError(f"{origin}: there is no threshold {name!r}; choose from {', '.join(near)}")
            most = fields[name].metadata["most"]
            if not (0 < value <= most and math.isfinite(value)):
                bound = "" if math.isinf(most) else f" and at most {most}"
                raise BperfError(f"{origin}: the threshold {name} must be above 0{bound}, not {value}")
        return dataclasses.replace(self, **values)
