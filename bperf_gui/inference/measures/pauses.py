"""Finds the stretches in which something holds up all requests, and what that is."""

from typing import NamedTuple

import numpy as np

from bperf_gui.behaviour.program import Behaviour
from bperf_gui.behaviour.waits.resources import Resource, ResourceKind
from bperf_gui.inference.measures.observation import MS, Observation, median
from bperf_gui.state.losses import Windows
from bperf_gui.support.thresholds.fixed import PAUSE_PROGRESS, PAUSE_WAIT_SHARE, SEVERAL_REQUESTS
from bperf_gui.tables.arrays import record, sorted_times

_OWN_WORK = ResourceKind.RUNNING, ResourceKind.TIMER, ResourceKind.CLIENT
# The trace does not show whether these are a request's own work, or a wait for another's.
_OPAQUE = (
    ResourceKind.NETWORK,
    ResourceKind.LINK,
    ResourceKind.BACKLOG,
    ResourceKind.RUNTIME,
    ResourceKind.DISK,
    ResourceKind.DELAYED_ACK,
    ResourceKind.OTHER,
    ResourceKind.UNKNOWN,
)
_STALL = record(pause="i8", row="i8", own="f8", opaque="f8", held="f8")
"""How one request spends one gap between answers, in shares of its length."""


class PauseCause(NamedTuple):
    resource: Resource | None
    """What the stalled requests mostly wait for."""
    thread: str | None
    """The one thread that their paths lead to, if there is one."""
    activity: Resource | None
    """What is done meanwhile where their paths lead."""
    is_one_request: bool
    """That is done for one of the requests."""
    is_from_outside: bool
    """No request is at work in the pauses, so they cannot be a slow kind of request."""


NO_CAUSE = PauseCause(None, None, None, False, False)


def find_pauses(seen: Observation) -> Windows:
    gaps = _gaps_between_answers(seen)
    if len(gaps.starts) < seen.limits.pause_count:
        return Windows(gaps.starts[:0], gaps.ends[:0])
    behaviour, count, lengths = seen.behaviour, len(gaps.starts), gaps.ends - gaps.starts
    stalls = _stalls(behaviour, gaps, np.flatnonzero(gaps.overlaps(behaviour.arrivals, behaviour.departures)))
    pause = stalls["pause"]

    def beyond_usual(column: str, kinds: tuple[ResourceKind, ...]) -> np.ndarray:
        resources = (resource for resource in behaviour.account.totals if resource.kind in kinds)
        return (stalls[column] - median(behaviour.account.by_request(*resources)) / lengths[pause]).clip(0)

    def total(shares: np.ndarray) -> np.ndarray:
        return np.bincount(pause, shares, count)

    # One request may be the cause. If a second gets on with its own work too, nothing holds them all.
    own, busiest = beyond_usual("own", _OWN_WORK), np.zeros(count)
    np.maximum.at(busiest, pause, own)
    others_stand = total(own) - busiest < PAUSE_PROGRESS
    are_held = (total(stalls["held"]) >= PAUSE_WAIT_SHARE) | (
        total(beyond_usual("opaque", _OPAQUE)) >= SEVERAL_REQUESTS
    )
    # A pause stops all requests at one moment. Requests that are only slow begin while others are answered.
    ages = gaps.starts[pause] - behaviour.arrivals[stalls["row"]]
    late = ages > median(seen.latencies) + PAUSE_PROGRESS * lengths[pause]
    at_once = 2 * total(late) < total(ages >= 0)
    kept = others_stand & are_held & at_once
    return Windows(gaps.starts[kept], gaps.ends[kept])


def _gaps_between_answers(seen: Observation) -> Windows:
    """The long ones. Each counts from when a request was there to be answered."""
    arrivals, answers = sorted_times(seen.behaviour.arrivals), sorted_times(seen.behaviour.departures)
    starts, ends = np.maximum(answers[:-1], arrivals[1:]), answers[1:]
    limits = seen.limits
    long = ends - starts >= max(limits.pause_factor * median(seen.latencies), limits.pause_ms * MS)
    starts, ends = starts[long], ends[long]
    whole = Windows.of_losses(seen.trace.losses).known_until(starts, ends) == ends
    return Windows(starts[whole], ends[whole])


def _stalls(behaviour: Behaviour, gaps: Windows, rows: np.ndarray) -> np.ndarray:
    """Of these requests, each of which meets a gap."""
    service = behaviour.service
    is_own, is_opaque = service.resources.are(*_OWN_WORK), service.resources.are(*_OPAQUE)
    found = [np.zeros(0, _STALL)]
    for batch in service.walk(behaviour.rows[rows], False):
        segments = batch.segments
        first = gaps.ends.searchsorted(segments["start"], "right")
        counts = (gaps.starts.searchsorted(segments["end"]) - first).clip(0)
        at = np.repeat(np.arange(len(segments)), counts)
        pause = first[at] + np.arange(len(at)) - (np.cumsum(counts) - counts)[at]
        starts, ends = gaps.starts[pause], gaps.ends[pause]
        shares = (segments["end"][at].clip(max=ends) - segments["start"][at].clip(starts)) / (ends - starts)
        keys = pause * len(behaviour.rows) + behaviour.rows.searchsorted(segments["request"][at])
        distinct, stall = np.unique(keys, return_inverse=True)
        stalls, resource = np.zeros(len(distinct), _STALL), segments["resource"][at]
        stalls["pause"], stalls["row"] = np.divmod(distinct, len(behaviour.rows))
        own, opaque = is_own[resource], is_opaque[resource]
        for column, chosen in ("own", own), ("opaque", opaque), ("held", ~own & ~opaque):
            stalls[column] = np.bincount(stall, shares * chosen, len(stalls))
        found.append(stalls)
    return np.concatenate(found, dtype=_STALL)


def find_cause(behaviour: Behaviour, pauses: Windows, stalled: np.ndarray) -> PauseCause:
    """`stalled` are the rows of the requests that meet a pause."""
    resources, segments = behaviour.service.resources, behaviour.sample_paths(stalled).segments
    times = pauses.overlaps(segments["start"], segments["end"])
    is_own = resources.are(*_OWN_WORK)[segments["resource"]]

    def most(column: str, chosen: np.ndarray) -> int | None:
        """The value that has most of these segments' time, if that is much of the stalled time."""
        totals = np.bincount(segments[column][chosen].clip(-1) + 1, times[chosen], 2)[1:]
        return int(totals.argmax()) if totals.max() >= PAUSE_WAIT_SHARE * max(times.sum(), 1) else None

    waited = most("resource", ~is_own)
    if waited is None:
        return NO_CAUSE
    behind = (segments["resource"] == waited) & (segments["behind"] >= 0)
    thread, doing = most("thread", behind), most("activity", behind)
    stalls = _stalls(behaviour, pauses, stalled)
    at_work = (stalls["own"] + stalls["opaque"]).sum() / len(pauses.starts)
    is_one_request = bool(1 / SEVERAL_REQUESTS <= at_work < SEVERAL_REQUESTS)
    return PauseCause(
        resources[waited],
        None if thread is None else behaviour.trace.thread_label(thread),
        None if doing is None else resources[doing],
        is_one_request and resources[waited].kind not in _OPAQUE,
        bool(at_work < 1 / SEVERAL_REQUESTS),
    )
