"""What a run keeps for predictions: the steps of a few hundred requests, and when requests come and go."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from bperf_gui.behaviour.program import Behaviour
from bperf_gui.behaviour.waits.goroutine_locks import GoLock
from bperf_gui.behaviour.waits.paths import joined
from bperf_gui.behaviour.waits.resources import LOCKS, Resource
from bperf_gui.inference.measures.observation import MS
from bperf_gui.support.thresholds.fixed import OWN_THREAD_SHARE
from bperf_gui.tables.aliases import Instants, SegmentRows
from bperf_gui.tables.arrays import among, record, rows_at, sorted_times
from bperf_gui.tables.requests import QUEUE_STAGES, Stage
from bperf_gui.tables.schema import NULL
from bperf_gui.tables.state import Cause, Wait

_MOST_REQUESTS, _MOST_SEGMENTS, _MOST_ARRIVALS = 256, 20_000, 2048
_FIRST_REQUESTS = 8

STEP = record(start="f8", end="f8", request="i4", of="i4")
"""In milliseconds, with the sampled requests laid end to end. `of` is a resource's place, or a pool's."""
HAND_ON = record(time="f8", waited="f8", request="i4", of="i4")
"""A request wakes another, which has waited so long for that lock."""


class Pool(NamedTuple):
    """The threads of one program that serve requests."""

    process: str
    is_dispatcher: bool
    """They are event loops in front of the program's workers."""
    threads: int
    is_loop: bool
    by_connection: bool
    """Each connection has a thread of its own."""
    queued_ms: float
    """For each request: its wait for a thread that is serving another connection."""
    turnaround_ms: float
    """For each turn: the thread's time on no request's path, before it can take the next."""


@dataclass(frozen=True)
class Steps:
    resources: list[Resource]
    segments: np.ndarray
    """They tile the requests. A wait is not followed into its holder."""
    pools: list[Pool]
    turns: np.ndarray
    """When a request has a thread of a pool."""
    hand_ons: np.ndarray
    arrivals_ms: np.ndarray
    answers_ms: np.ndarray
    """The first of all the run's, each in order, from the start of the load."""
    segment_end_ms: np.ndarray
    """Counted from the start of the load."""
    machine_cpus: int

    def pauses_ms(self, clients: int) -> np.ndarray:
        """From a response to the next request. Some are below 0 if there are more clients than this."""
        questions = self.arrivals_ms[max(clients, 1) :]
        return questions - self.answers_ms[: len(questions)]

    @property
    def count(self) -> int:
        return int(self.segments["request"][-1]) + 1


class _Timeline:
    """Lays the sampled requests end to end."""

    def __init__(self, behaviour: Behaviour, segments: SegmentRows) -> None:
        service, requests = behaviour.service, segments["request"]
        rows = requests[np.flatnonzero(np.diff(requests, prepend=NULL))]
        self._place = np.full(len(service.requests) + 1, NULL, np.int32)
        self._place[rows] = np.arange(len(rows))
        self._roots = service.roots
        self._starts, self._ends = service.arrivals[rows], service.departures[rows]
        self._offsets = np.cumsum(self._ends - self._starts) - (self._ends - self._starts)
        self.count = len(rows)

    def place(self, requests: np.ndarray) -> np.ndarray:
        """For requests of any tier: the sampled one that each is made for, or NULL."""
        return np.where(requests == NULL, NULL, self._place[self._roots[requests]])

    def time(self, places: np.ndarray, times: np.ndarray) -> np.ndarray:
        starts = self._starts[places]
        return (times.clip(starts, self._ends[places]) - starts + self._offsets[places]) / MS

    def steps(self, requests: np.ndarray, starts: Instants, ends: Instants, of: np.ndarray) -> np.ndarray:
        steps, places = np.zeros(len(requests), STEP), self.place(requests)
        steps["start"], steps["end"] = self.time(places, starts), self.time(places, ends)
        steps["request"], steps["of"] = places, of
        return steps


def sample_steps(behaviour: Behaviour) -> Steps | None:
    segments = _sampled_segments(behaviour)
    if not len(segments):
        return None
    timeline = _Timeline(behaviour, segments)
    pools, turns = _turns(behaviour, timeline, segments)
    numbers, of = np.unique(segments["resource"], return_inverse=True)
    first = np.flatnonzero(
        (np.diff(of, prepend=NULL) != 0) | (np.diff(segments["request"], prepend=NULL) != 0)
    )
    ends = segments["end"][np.append(first[1:], len(segments)) - 1]
    active = behaviour.active

    def under_load(times: np.ndarray) -> np.ndarray:
        """The first of them, without the lulls between."""
        times = sorted_times(times)[:_MOST_ARRIVALS]
        return active.overlaps(np.full(len(times), active.starts[0]), times) / MS

    return Steps(
        [behaviour.service.resources[number] for number in numbers.tolist()],
        timeline.steps(segments["request"][first], segments["start"][first], ends, of[first]),
        pools,
        turns,
        _hand_ons(behaviour, timeline, numbers),
        under_load(behaviour.arrivals),
        under_load(behaviour.departures),
        (ends - active.starts[0]) / MS,
        len(behaviour.trace.cpus),
    )


def _sampled_segments(behaviour: Behaviour) -> np.ndarray:
    """Of requests that are evenly spaced by latency, so that a few slow ones count for their true share."""
    latencies = behaviour.latencies
    known = np.flatnonzero((latencies > 0) & (2 * behaviour.requests["unknown"] <= latencies))
    known = known[:: len(known) // (64 * _MOST_REQUESTS) + 1]
    by_latency = behaviour.rows[known[np.argsort(latencies[known])]]

    def walked(wanted: int) -> np.ndarray:
        count = min(wanted, len(by_latency))
        chosen = by_latency[((np.arange(count) + 0.5) * len(by_latency) / max(count, 1)).astype(int)]
        return joined(list(behaviour.service.walk(chosen, False))).segments

    few = walked(_FIRST_REQUESTS)
    room = min(_MOST_REQUESTS, _FIRST_REQUESTS * _MOST_SEGMENTS // max(len(few), 1))
    return walked(room) if min(room, len(by_latency)) > _FIRST_REQUESTS else few


def _turns(behaviour: Behaviour, timeline: _Timeline, segments: SegmentRows) -> tuple[list[Pool], np.ndarray]:
    service = behaviour.service
    on_path, of = np.unique(segments["tier_request"], return_inverse=True)
    enters, leaves = (
        np.full(len(on_path), segments["end"].max()),
        np.full(len(on_path), segments["start"].min()),
    )
    np.minimum.at(enters, of, segments["start"])
    np.maximum.at(leaves, of, segments["end"])
    requests = on_path[timeline.place(on_path) != NULL]
    firsts, counts = service.stages.offsets[requests], np.diff(service.stages.offsets)[requests]
    rows = np.repeat(firsts - (np.cumsum(counts) - counts), counts) + np.arange(counts.sum())
    stages = rows_at(service.stages.rows, rows)
    held = among(stages["kind"], (Stage.WAKE_UP, Stage.SERVED)) & (stages["thread"] >= 0)
    same_request = np.diff(stages["request"], prepend=NULL) == 0
    goes_on = held & np.roll(held, 1) & same_request & (np.diff(stages["thread"], prepend=NULL) == 0)
    first, last = np.flatnonzero(held & ~goes_on), np.flatnonzero(held & ~np.roll(goes_on, -1))
    request, thread, start = stages["request"][first], stages["thread"][first], stages["start"][first]
    end = np.minimum(stages["end"][last], service.departures[request])

    queued = same_request[first] & among(stages["kind"][first - 1], QUEUE_STAGES)
    since = np.where(queued, stages["start"][first - 1], start)
    earlier = service.assignments.latest(thread, start - 1)
    before = (
        rows_at(service.assignments.rows, earlier.clip(0)) if len(service.assignments.rows) else stages[first]
    )
    connections = service.requests["descriptor"]
    other = (earlier >= 0) & (before["request"] != request)
    other &= (connections[before["request"]] != connections[request]) | (connections[request] == NULL)
    freed = np.minimum(before["end"], service.departures[before["request"]])
    turnaround = start - freed.clip(since, start)

    # A back end may begin before its caller's thread is done, and end after that has gone on.
    at = on_path.searchsorted(request)
    begins, ends = (times.clip(enters[at], leaves[at]) for times in (start, end))
    off_path = (end - start).clip(0) - (ends - begins).clip(0)

    # By its thread: a task that goes through a broker is served in another program.
    program, is_loop = service.resources.program_of[thread], service.loops.runs_loop[thread]
    serving = np.flatnonzero(np.diff(service.assignments.offsets))
    pools, pool = list[Pool](), np.zeros(len(first), np.int32)
    for number in np.unique(program).tolist():
        ours, threads = program == number, serving[service.resources.program_of[serving] == number]
        in_both = np.intersect1d(request[ours & is_loop], request[ours & ~is_loop])
        groups = [(False, ours, threads)]
        if 2 * len(in_both) > len(np.unique(request[ours])):
            loops = service.loops.runs_loop[threads]
            groups = [(True, ours & is_loop, threads[loops]), (False, ours & ~is_loop, threads[~loops])]
        for is_dispatcher, chosen, members in groups:
            pool[chosen], waited = len(pools), chosen & queued & other
            pairs = np.unique(thread[chosen].astype(np.int64) << 32 | connections[request[chosen]] + 1)
            pools.append(
                Pool(
                    service.resources.programs[number],
                    is_dispatcher,
                    len(np.union1d(members, thread[chosen])),
                    bool(is_loop[chosen].mean() > 0.5),
                    len(np.unique(thread[chosen])) >= OWN_THREAD_SHARE * len(pairs),
                    float((start - since)[waited].sum() / MS / timeline.count),
                    (_usual(turnaround[waited]) + _usual(off_path[chosen])) / MS,
                )
            )
    turns = timeline.steps(request, begins, ends, pool)
    turns = turns[turns["end"] > turns["start"]]
    return pools, turns[np.argsort(turns["start"], kind="stable")]


def _usual(times: np.ndarray) -> float:
    """The mean, without a few stalls that would dominate it: the model has those waits elsewhere."""
    return float(min(times.mean(), 2 * np.median(times))) if len(times) else 0.0


def _hand_ons(behaviour: Behaviour, timeline: _Timeline, numbers: np.ndarray) -> np.ndarray:
    service, use = behaviour.service, behaviour.service.use
    place = np.full(len(service.resources) + 1, NULL, np.int32)
    place[numbers] = np.arange(len(numbers))
    place[~service.resources.are(*LOCKS)] = NULL
    if (place == NULL).all():
        return np.zeros(0, HAND_ON)
    rows = np.flatnonzero(use.is_queue)
    rows = rows[(place[use.resource[rows]] != NULL) & (use.holder[rows] >= 0)]
    waits = rows_at(behaviour.trace.spans.rows, rows)
    times = use.held_until[rows]
    # A thread that sleeps and retries gets no wake-up, so the holder's unlock stands for it.
    retried = (waits["wait"] == Wait.SLEEP) & (times < waits["end"])
    requests = timeline.place(service.request_at(use.holder[rows], times))
    kept = np.flatnonzero((requests != NULL) & ((waits["cause"] == Cause.THREAD) | retried))
    hand_ons = np.zeros(len(kept), HAND_ON)
    hand_ons["request"], hand_ons["of"] = requests[kept], place[use.resource[rows[kept]]]
    hand_ons["time"] = timeline.time(requests[kept], times[kept])
    hand_ons["waited"] = (waits["end"] - waits["start"])[kept] / MS
    among_goroutines = [
        _go_hand_ons(behaviour, timeline, lock, place[lock.resource])
        for lock in service.go_waits.locks
        if place[lock.resource] != NULL
    ]
    hand_ons = np.concatenate([hand_ons, *among_goroutines], dtype=HAND_ON)
    return hand_ons[np.argsort(hand_ons["time"], kind="stable")]


def _go_hand_ons(behaviour: Behaviour, timeline: _Timeline, lock: GoLock, of: int) -> np.ndarray:
    assert behaviour.service.goroutines
    waits = behaviour.service.goroutines.events[lock.waits]
    requests = timeline.place(behaviour.service.goroutines.request_of[waits["waker"]])
    waits, requests = waits[requests != NULL], requests[requests != NULL]
    hand_ons = np.zeros(len(waits), HAND_ON)
    hand_ons["request"], hand_ons["of"] = requests, of
    hand_ons["time"], hand_ons["waited"] = (
        timeline.time(requests, waits["end"]),
        (waits["end"] - waits["start"]) / MS,
    )
    return hand_ons
