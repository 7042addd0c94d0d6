"""The locks inside Go programs, from where goroutines block and who wakes them.

A mutex is always one. A channel or a condition is one where goroutines of one kind hand it on, as a pool
or a semaphore is. A goroutine that waits for a timer, or for another to do its work, waits for no lock.
"""

import re
from typing import NamedTuple

import numpy as np

from bperf_gui.behaviour.requests.goroutines import Goroutines, last_marked, marks
from bperf_gui.behaviour.waits.resources import Resource, ResourceKind, Resources
from bperf_gui.state.stacks.model import Stacks
from bperf_gui.state.trace import Trace
from bperf_gui.support.thresholds.fixed import SHARED_WAKE_UPS
from bperf_gui.tables.arrays import Grouped, column_at, group_rows, record
from bperf_gui.tables.goroutine_kinds import Primitive
from bperf_gui.tables.origin import Origin
from bperf_gui.tables.schema import MISSING, NULL

PARK = record(start="i8", end="i8", event="i4", resource="i4", lock="i4")
"""A wait of a request's goroutine. `resource` and `lock` may be NULL."""
GO_HOLD = record(start="i8", end="i8", thread="i4", request="i4", release="i8")
"""`request` may be NULL. `release` is the event at which the holder wakes the next."""

_MUTEX = re.compile(r"(internal/)?sync\.\(\*(RW)?Mutex\)\.")
_BENEATH_WAITS = "runtime.", "sync.", "internal/sync.", "golang.org/x/sync/"
_A_MUTEX = "mutex"


class GoLock(NamedTuple):
    program: str
    waits: np.ndarray
    """Rows of the goroutines' events."""
    holds: np.ndarray
    """In order of start."""
    resource: int
    """NULL unless all its waits were recorded."""


class GoWaits(NamedTuple):
    locks: list[GoLock]
    parks: Grouped
    """By request."""
    holds: Grouped
    """By lock: those of requests."""

    def lock(self, resource: int) -> GoLock | None:
        return next((lock for lock in self.locks if lock.resource == resource), None)


class _Blocking(NamedTuple):
    """What the stack of a wait says."""

    function: str
    """The innermost of the program, or else of a module. Empty if it has neither."""
    on: str
    """`_A_MUTEX`, or the function that blocks and the runtime's call for that."""
    line: int | None
    root: str
    """The function with which its goroutine was started."""


def _blocking(stacks: Stacks, call_site: int) -> _Blocking:
    frames = [frame for frame in stacks.stack(call_site) if frame.function]
    caller = next((frame for frame in frames if not frame.name.startswith(_BENEATH_WAITS)), None)
    named = (
        frame for origin in (Origin.PROGRAM, Origin.LIBRARY) for frame in frames if frame.origin == origin
    )
    if not caller or not (own := next(named, None)):
        return _Blocking("", "", None, "")
    root = next(frame.name for frame in reversed(frames) if not frame.name.startswith("runtime."))
    if any(_MUTEX.match(frame.name) for frame in frames[: frames.index(caller)]):
        return _Blocking(own.name, _A_MUTEX, None, root)
    is_own = caller.origin == Origin.PROGRAM
    return _Blocking(own.name, f"{'' if is_own else caller.name} {frames[0].name}", own.line, root)


def find_go_waits(
    trace: Trace, goroutines: Goroutines | None, resources: Resources, requests: int
) -> GoWaits:
    if not goroutines:
        none = np.zeros(0, np.int32)
        return GoWaits(
            [], group_rows(np.zeros(0, PARK), none, requests), group_rows(np.zeros(0, GO_HOLD), none, 0)
        )
    events = goroutines.events
    parks = np.zeros(len(events), PARK)
    parks["start"], parks["end"], parks["event"] = events["start"], events["end"], np.arange(len(events))
    sleeps = (events["primitive"] == Primitive.SLEEP) & events["is_whole"]
    parks["resource"] = np.where(sleeps, resources.plain(ResourceKind.TIMER, events["thread"]), NULL)
    parks["lock"], locks = NULL, list[GoLock]()
    programs = np.where(events["waker"] == NULL, NULL, resources.program_of[events["thread"]])
    for place in np.unique(programs[programs != NULL]).tolist():
        program = resources.programs[place]
        for blocking, waits in _locks(
            trace.stacks, goroutines, np.flatnonzero((programs == place) & ~sleeps)
        ):
            number = NULL
            if events["is_whole"][waits].all():
                # A function may wait for a mutex and for a pool.
                name = "" if blocking.on == _A_MUTEX else blocking.on.strip()
                number = resources.number(Resource(ResourceKind.LOCK, program, None, name, blocking.function))
                parks["resource"][waits], parks["lock"][waits] = number, len(locks)
            locks.append(GoLock(program, waits, _holds(goroutines, waits, blocking.on == _A_MUTEX), number))
    holds = np.concatenate([np.zeros(0, GO_HOLD), *(lock.holds for lock in locks)], dtype=GO_HOLD)
    of_lock = np.repeat(np.arange(len(locks)), [len(lock.holds) for lock in locks])
    return GoWaits(
        locks,
        group_rows(parks, np.where(events["end"] == MISSING, NULL, goroutines.request_of), requests),
        group_rows(holds, np.where(holds["request"] == NULL, NULL, of_lock), len(locks)),
    )


def _locks(stacks: Stacks, goroutines: Goroutines, rows: np.ndarray) -> list[tuple[_Blocking, np.ndarray]]:
    """Among one program's waits. Each goes by the place at which it is waited for longest."""
    events = goroutines.events
    sites = events["call_site"][np.stack([rows, events["waker"][rows]])]
    distinct, which = np.unique(sites, return_inverse=True)
    places: dict[_Blocking, int] = {}
    numbers = [places.setdefault(_blocking(stacks, site), len(places)) for site in distinct.tolist()]
    waiter, waker = np.array(numbers, np.int64)[which.reshape(sites.shape)]
    named = list(places)
    waited = np.bincount(waiter, events["end"][rows] - events["start"][rows], len(named))
    roots = np.array([place.root for place in named], object)
    by_peer = (goroutines.request_of[rows] != NULL) & (goroutines.request_of[events["waker"][rows]] != NULL)
    by_peer |= roots[waiter] == roots[waker]
    by_peer &= events["primitive"][rows] != Primitive.SEMAPHORE  # A wait group is no lock.
    is_handed_on = 2 * np.bincount(waiter, by_peer, len(named)) > np.bincount(waiter, minlength=len(named))
    locks = [
        place
        for place in np.argsort(-waited, kind="stable").tolist()
        if waited[place] and named[place].function and (named[place].on == _A_MUTEX or is_handed_on[place])
    ]
    # Two functions share a lock if a waiter in one is woken from the other.
    leader = np.arange(len(named))
    for place in locks:
        wakers = np.bincount(waker[waiter == place], minlength=len(named))
        often = np.flatnonzero(wakers >= SHARED_WAKE_UPS * wakers.sum()).tolist()
        functions = {named[place].function, *(named[other].function for other in often)}
        for other in locks:
            if named[other].function in functions and named[other].on == named[place].on:
                first, second = sorted((leader[place], leader[other]), key=locks.index)
                leader[leader == second] = first
    return [(named[place], rows[leader[waiter] == place]) for place in locks if leader[place] == place]


def _grants(goroutines: Goroutines, waits: np.ndarray, releases: np.ndarray) -> np.ndarray:
    """For each release: its goroutine's last wait for the same lock and request, or NULL."""
    events = goroutines.events
    granted = marks(events["end"][waits], waits, events["goroutine"][waits], goroutines.count)
    holders, times = events["goroutine"][releases], events["start"][releases]
    grants = last_marked(granted, holders, times)
    is_same = goroutines.last_request(holders, times) == goroutines.last_request(
        holders, events["end"][grants]
    )
    return np.where(is_same, grants, NULL)


def _holds(goroutines: Goroutines, waits: np.ndarray, is_mutex: bool) -> np.ndarray:
    """From the wake-up that grants the lock to the one with which that goroutine hands it on."""
    events = goroutines.events
    waits = waits[np.argsort(events["waker"][waits])]
    releases = events["waker"][waits]
    # One release may wake many.
    before = goroutines.earlier[releases]
    is_first = ~np.isin(before, releases) | (events["call_site"][before] != events["call_site"][releases])
    waits, releases = waits[is_first], releases[is_first]
    holds = np.zeros(len(releases), GO_HOLD)
    holds["end"], holds["thread"], holds["release"] = (
        events["start"][releases],
        events["thread"][releases],
        releases,
    )
    holds["request"] = goroutines.request_of[releases]
    grants = _grants(goroutines, waits, releases)
    is_seen = np.zeros(len(holds), bool)
    is_seen[np.unique(grants, return_index=True)[1]] = True
    is_seen &= grants != NULL
    granted = column_at(events["end"], grants)
    # A holder that got it without waiting has had it at least since the next one began to wait.
    assumed = np.maximum(events["start"][waits], np.append(0, holds["end"][:-1]))
    if is_seen.any() and not is_mutex:
        assumed = holds["end"] - int((holds["end"] - granted)[is_seen].mean())
    holds["start"] = np.where(is_seen, granted, np.maximum(assumed, goroutines.began(holds["request"])))
    return holds[np.argsort(holds["start"], kind="stable")]
