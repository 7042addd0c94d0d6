"""Where goroutines wait for a resource, and where its holders are meanwhile."""

import numpy as np

from bperf_gui.behaviour.flames.typical import Typical, own_frame, typical_stack
from bperf_gui.behaviour.flames.weights import weigh_intervals
from bperf_gui.behaviour.program import Behaviour
from bperf_gui.behaviour.requests.goroutines import Goroutines, marks
from bperf_gui.behaviour.waits.goroutine_locks import GoLock
from bperf_gui.behaviour.waits.paths import lengths
from bperf_gui.behaviour.waits.resources import Resource, ResourceKind
from bperf_gui.state.trace import Trace
from bperf_gui.tables.aliases import Instants, SegmentRows
from bperf_gui.tables.arrays import column_at
from bperf_gui.tables.interning import ranges
from bperf_gui.tables.schema import MISSING, NULL

_MOST_HOLDS, _MOST_EVENTS = 500, 2000
# Through these, net/http and grpc-go call the program's handlers.
_HANDLER_CALLS = ".ServeHTTP", ".processUnaryRPC", ".processStreamingRPC"


def goroutine_stacks(behaviour: Behaviour, resource: Resource) -> tuple[Typical, Typical] | None:
    """Of the waiters and of the holders. None where it is not goroutines that wait for it."""
    service, trace = behaviour.service, behaviour.trace
    if not (goroutines := service.goroutines):
        return None
    events, number = goroutines.events, service.resources.number(resource)
    if lock := service.go_waits.lock(number) or _unattributed(behaviour, resource, goroutines):
        waits = events[lock.waits]
        return typical_stack(trace, waits["call_site"], lengths(waits)), _holders(
            trace, goroutines, lock.holds
        )
    if resource.kind not in (ResourceKind.RUNTIME, ResourceKind.CONNECTIONS):
        return None
    paths = behaviour.sampled_paths
    segments = paths.segments[paths.segments["resource"] == number]
    parks = column_at(paths.links["park"], segments["link"])
    if 2 * lengths(segments)[parks != NULL].sum() <= lengths(segments).sum():
        handlers = _waiting_handlers(behaviour, resource.process, goroutines)
        return (handlers, Typical()) if handlers else None
    parks, ns = parks[parks != NULL], lengths(segments)[parks != NULL]
    waiting = typical_stack(trace, events["call_site"][parks], ns)
    # It is no lock, so whoever ends a wait has been working towards that.
    waits = events[np.unique(parks[events["waker"][parks] != NULL])]
    return waiting, _during(trace, goroutines, waits["waker"], waits["start"])


def waiting_goroutines(behaviour: Behaviour, segments: SegmentRows) -> Typical | None:
    """Where the nearest goroutine is parked during these segments of the sampled paths, if one mostly is."""
    if not behaviour.service.goroutines:
        return None
    parks, parents = (np.append(behaviour.sampled_paths.links[name], NULL) for name in ("park", "parent"))
    links = segments["link"]
    while (goes_up := (parks[links] == NULL) & (links != NULL)).any():
        links = np.where(goes_up, parents[links], links)
    sites, ns = column_at(behaviour.service.goroutines.events["call_site"], parks[links]), lengths(segments)
    return typical_stack(behaviour.trace, sites, ns) if 2 * ns[sites != NULL].sum() > ns.sum() else None


def why_unprobed(trace: Trace, program: str) -> tuple[str, ...]:
    """The recorder's notes each begin with a process's name, which the kernel may have cut short."""
    notes = (note for note in trace.stacks.go_notes if ": " not in note or note.partition(": ")[0] in program)
    return tuple(f"Goroutines' waits are missing: {note}." for note in notes)


def _unattributed(behaviour: Behaviour, resource: Resource, goroutines: Goroutines) -> GoLock | None:
    """The lock that explains most of the time in the runtime, though its waits are not tied to requests.

    Under HTTP/2 a request's goroutine does not touch the connection. And a probe may have been taken out.
    """
    if resource.kind != ResourceKind.RUNTIME:
        return None
    events, active = goroutines.events, behaviour.active

    def mean_waiters(lock: GoLock) -> float:
        if lock.resource != NULL:
            waits = events[lock.waits[goroutines.request_of[lock.waits] == NULL]]
            return active.overlaps(waits["start"], waits["end"]).sum() / max(active.duration, 1)
        waits = events[lock.waits]
        return lengths(waits).sum() / max(waits["end"].max() - waits["start"].min(), 1)

    locks = (lock for lock in behaviour.service.go_waits.locks if lock.program == resource.process)
    parked = behaviour.account.totals.get(resource, 0) / max(active.duration, 1)
    longest = max(locks, key=mean_waiters, default=None)
    return longest if longest and 2 * mean_waiters(longest) > parked else None


def _waiting_handlers(behaviour: Behaviour, program: str, goroutines: Goroutines) -> Typical | None:
    """Where the program's handlers are parked. Under HTTP/2 and gRPC, no request's path leads to them."""
    trace, resources, events = behaviour.trace, behaviour.service.resources, goroutines.events
    is_own = resources.program_of[events["thread"]] == resources.programs.index(program)
    waits = events[is_own & (events["end"] != MISSING) & (events["call_site"] != NULL)]
    in_handlers = [
        site
        for site in np.unique(waits["call_site"]).tolist()
        if any((frame.function or "").endswith(_HANDLER_CALLS) for frame in trace.stacks.stack(site))
    ]
    waits = waits[np.isin(waits["call_site"], in_handlers)]
    waited = behaviour.active.overlaps(waits["start"], waits["end"])
    # With less than one waiting on average, this is not where the queue is.
    return (
        typical_stack(trace, waits["call_site"], waited) if waited.sum() > behaviour.active.duration else None
    )


def _holders(trace: Trace, goroutines: Goroutines, holds: np.ndarray) -> Typical:
    """Where the holds are too short to be sampled, it is where they end."""
    meanwhile = _during(trace, goroutines, holds["release"], holds["start"])
    releasing = typical_stack(trace, goroutines.events["call_site"][holds["release"]], lengths(holds) + 1)
    return meanwhile if own_frame(meanwhile.places) else releasing


def _during(trace: Trace, goroutines: Goroutines, lasts: np.ndarray, starts: Instants) -> Typical:
    """Where the goroutines of these events were, from each start until its event."""
    events, runs, step = goroutines.events, goroutines.runs, len(lasts) // _MOST_HOLDS + 1
    own, starts, ends = events["goroutine"][lasts[::step]], starts[::step], events["start"][lasts[::step]]
    by_goroutine = marks(events["start"], np.arange(len(events)), events["goroutine"], goroutines.count)
    last = by_goroutine.latest(own, ends)
    first = np.maximum(by_goroutine.latest(own, starts), by_goroutine.offsets[own]).clip(last - _MOST_EVENTS)
    counts = (last - first + 1).clip(0)
    rows, starts = by_goroutine.rows["row"][ranges(first, counts)], np.repeat(starts, counts)
    waits, runs = events[rows], runs[rows]
    waited = np.where(waits["end"] == MISSING, 0, waits["end"].clip(starts) - waits["start"].clip(starts))
    ran = weigh_intervals(trace, runs["thread"], runs["start"].clip(starts), runs["end"].clip(starts))
    return typical_stack(trace, np.append(waits["call_site"], ran.call_site), np.append(waited, ran.ns))
