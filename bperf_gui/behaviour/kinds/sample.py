"""A fair sample of a run's requests: what each does, where its time goes, and who holds it up."""

from dataclasses import dataclass

import numpy as np

from bperf_gui.behaviour.kinds.traits import Traits, traits_of
from bperf_gui.behaviour.names.figures import endpoints_of
from bperf_gui.behaviour.names.table import names_of
from bperf_gui.behaviour.program import Behaviour
from bperf_gui.behaviour.waits.paths import lengths
from bperf_gui.behaviour.waits.resources import Resource
from bperf_gui.tables.arrays import record, rows_at
from bperf_gui.tables.schema import NULL

_SAMPLED, _WALKED, _RESOURCES_KEPT = 2000, 500, 16
_MEMBER = record(arrived="i8", answered="i8", id="i4", counted="?", walked="?", failed="?")
_HOLD_UP = record(ms="f8", waiter="i4", holder="i4")


@dataclass(frozen=True, eq=False)
class RequestSample:
    members: np.ndarray
    """Those that are `counted` are the sample. The others are here because they hold one of them up."""
    endpoints: np.ndarray
    """By member: its name."""
    traits: Traits
    time_ms: dict[Resource, np.ndarray]
    hold_ups: np.ndarray
    """How long each member that was `walked` queues behind each other member."""

    @property
    def latencies_ms(self) -> np.ndarray:
        return (self.members["answered"] - self.members["arrived"]) / 1e6


def sample_requests(behaviour: Behaviour) -> RequestSample:
    count = len(behaviour.requests)
    drawn = np.random.default_rng(0).choice(count, min(count, _SAMPLED), replace=False)
    walked, waiters, holders, times = _hold_ups(behaviour, drawn[:_WALKED])
    # Add the requests that hold others up: they may be rare. Cap them, so that the sample stays fair.
    held_ns = np.bincount(holders, times, count)
    held_ns[drawn] = 0
    extra = np.flatnonzero(held_ns)
    rows = np.union1d(drawn, extra[np.argsort(-held_ns[extra], kind="stable")[: 2 * _SAMPLED]])
    place = np.full(count, NULL)
    place[rows] = np.arange(len(rows))

    members = np.zeros(len(rows), _MEMBER)
    members["arrived"], members["answered"] = behaviour.arrivals[rows], behaviour.departures[rows]
    members["id"] = behaviour.requests["id"][rows]
    members["failed"] = names_of(behaviour.service).failed[behaviour.rows[rows]]
    members["counted"][place[drawn]] = members["walked"][place[walked]] = True
    known = place[holders] >= 0
    pairs, pair = np.unique(place[waiters[known]] * len(rows) + place[holders[known]], return_inverse=True)
    hold_ups = np.zeros(len(pairs), _HOLD_UP)
    hold_ups["ms"] = np.bincount(pair, times[known]) / 1e6
    hold_ups["waiter"], hold_ups["holder"] = np.divmod(pairs, len(rows))
    return RequestSample(
        members,
        endpoints_of(behaviour, rows),
        traits_of(behaviour, rows),
        _times(behaviour, place, len(rows)),
        hold_ups,
    )


def _hold_ups(behaviour: Behaviour, rows: np.ndarray) -> tuple[np.ndarray, ...]:
    """The requests whose paths were walked; and each queued segment's waiter, holder and length."""
    segments = behaviour.sample_paths(rows).segments
    walked = behaviour.front_rows(np.unique(segments["request"]))
    segments = rows_at(segments, np.flatnonzero((segments["behind"] != NULL) & (segments["thread"] >= 0)))
    waiters = behaviour.front_rows(segments["request"])
    holders = behaviour.front_rows(behaviour.service.request_at(segments["thread"], segments["start"]))
    known = (holders != NULL) & (holders != waiters)
    return walked, waiters[known], holders[known], lengths(segments)[known]


def _times(behaviour: Behaviour, place: np.ndarray, count: int) -> dict[Resource, np.ndarray]:
    parts = behaviour.account.parts
    parts = rows_at(parts, np.flatnonzero(place[parts["request"]] >= 0))
    totals = np.bincount(parts["resource"], parts["time"])
    return {
        behaviour.service.resources[number]: np.bincount(
            place[parts["request"]], parts["time"] * (parts["resource"] == number) / 1e6, count
        )
        for number in np.argsort(-totals, kind="stable")[:_RESOURCES_KEPT].tolist()
        if totals[number]
    }
