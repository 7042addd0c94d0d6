"""The one walk that turns a request's stages into segments: what its progress depended on, at each moment.

It goes backwards. At a call to another tier it goes on in that tier's request. At a wait for a lock or a
thread it follows the holder back to the time at which the wait began, treating the holder's waits likewise.
"""

from typing import NamedTuple

import numpy as np

from bperf_gui.behaviour.waits.resources import KINDS, PLACE, ResourceKind
from bperf_gui.behaviour.waits.spans import SpanUse
from bperf_gui.support.compiled import Record, compiled
from bperf_gui.tables.aliases import Instants, ThreadNumbers
from bperf_gui.tables.arrays import Grouped, latest_row, record
from bperf_gui.tables.requests import QUEUE_STAGES, Evidence, PathState, Stage
from bperf_gui.tables.schema import MISSING, NULL
from bperf_gui.tables.state import Cause, State, Wait

_KIND_COUNT = len(KINDS)
_THREAD, _RUNTIME = PLACE[ResourceKind.THREAD], PLACE[ResourceKind.RUNTIME]
_CLIENT, _BACKLOG, _UNKNOWN = (PLACE[ResourceKind(name)] for name in ("client", "backlog", "unknown"))

FRAME = record(
    floor="i8", thread="i4", request="i4", tier_request="i4", resource="i4", behind="i4", link="i4", park="i4"
)
"""In a thread, or where `request` is set, in that request's stages, and perhaps in one `park` of those."""
CURSOR = record(time="i8", segments="i8", links="i8", depth="i8", request="i8", into_holders="?")


class WakeGraph(NamedTuple):
    """What the walk reads."""

    spans: Grouped
    interrupts: Grouped
    threads: np.ndarray
    program_of: np.ndarray
    use: SpanUse
    requests: np.ndarray
    on_the_way: np.ndarray
    """By request: the place among the kinds of what its written answer waits for."""
    assignments: Grouped
    stages: Grouped
    trips: Grouped
    call_waits: np.ndarray
    """By round trip."""
    parks: Grouped
    """By request: its goroutine's waits."""
    holds: Grouped
    """By lock in a Go program."""


class Walk(NamedTuple):
    stack: np.ndarray
    segments: np.ndarray
    """Filled from the end of each path, as far as there is room."""
    links: np.ndarray
    cursor: np.ndarray


@compiled
def _plain(graph: WakeGraph, thread: int, place: int) -> int:
    return graph.program_of[thread] * _KIND_COUNT + place


@compiled
def _step_back(walk: Walk, start: int, thread: int, state: int, span: int, activity: int) -> None:
    cursor = walk.cursor[0]
    frame = walk.stack[cursor.depth]
    start = max(start, frame.floor)
    if start >= cursor.time:
        return
    if cursor.segments < len(walk.segments):
        segment = walk.segments[cursor.segments]
        segment.start, segment.end, segment.thread, segment.state = start, cursor.time, thread, state
        segment.span, segment.link, segment.activity = span, frame.link, activity
        segment.request, segment.tier_request = cursor.request, frame.tier_request
        segment.resource = activity if frame.resource == NULL else frame.resource
        segment.behind = activity if frame.behind == NULL and activity != segment.resource else frame.behind
    cursor.segments += 1
    cursor.time = start


@compiled
def _enter(walk: Walk, floor: int, thread: int, request: int) -> Record:
    cursor = walk.cursor[0]
    outer, inner = walk.stack[cursor.depth], walk.stack[cursor.depth + 1]
    inner.floor, inner.thread, inner.request = max(floor, outer.floor), thread, request
    inner.resource, inner.behind, inner.link = outer.resource, outer.behind, outer.link
    inner.tier_request = request if request != NULL and outer.resource == NULL else outer.tier_request
    inner.park = NULL
    cursor.depth += 1
    return inner


@compiled
def _follow(walk: Walk, inner: Record, waiter: int, span: int, request: int, resource: int) -> None:
    """Notes the wait through which `inner` was entered."""
    cursor = walk.cursor[0]
    if cursor.links < len(walk.links):
        link = walk.links[cursor.links]
        link.parent, link.thread, link.span, link.request, link.resource = (
            inner.link,
            waiter,
            span,
            request,
            resource,
        )
        link.park = inner.park
    inner.link = cursor.links
    cursor.links += 1
    if inner.resource == NULL:
        inner.resource = resource
    elif inner.behind == NULL and resource != inner.resource:
        inner.behind = resource


@compiled
def _has_room(walk: Walk) -> bool:
    """A full stack means a cycle, which only corrupt or coarse timestamps can cause."""
    return walk.cursor[0].depth + 2 < len(walk.stack)


@compiled
def _awaited_trip(graph: WakeGraph, request: int, time: int) -> int:
    """The request's round trip that is under way just before that time, or NULL."""
    index = latest_row(graph.trips.rows, graph.trips.offsets, request, time - 1)
    if index < 0 or graph.call_waits[index].reach < time:
        return NULL
    while graph.trips.rows[index].end < time:
        index -= 1
    return index


@compiled
def _call(graph: WakeGraph, walk: Walk, index: int, floor: int, thread: int, span: int) -> bool:
    """Takes one step within a round trip. False if the trace shows nothing of its back end."""
    trip, time = graph.trips.rows[index], walk.cursor[0].time
    if trip.callee == NULL or not _has_room(walk):
        return False
    first, last = graph.stages.offsets[trip.callee], graph.stages.offsets[trip.callee + 1] - 1
    callee, floor = graph.requests[trip.callee], max(floor, trip.start)
    begins = graph.stages.rows[first].start if first <= last else callee.start
    ends = callee.end if callee.answered == MISSING else callee.answered
    if begins < time <= ends:
        _follow(walk, _enter(walk, max(floor, begins), NULL, trip.callee), thread, span, trip.request, NULL)
    elif ends < time <= trip.closed:
        inner = _enter(walk, max(floor, ends), callee.thread, NULL)
        inner.tier_request = trip.callee if inner.resource == NULL else inner.tier_request
        _follow(walk, inner, thread, span, trip.request, NULL)
    elif time <= begins and callee.evidence == Evidence.WAY_BACK:
        # Its question came on a shared connection, and waited inside the back end.
        _step_back(walk, floor, thread, PathState.BLOCKED, span, _plain(graph, callee.thread, _RUNTIME))
    else:
        start = max(floor, ends, trip.closed) if time > ends else floor
        _step_back(walk, start, thread, PathState.NETWORK, span, graph.call_waits[index].link)
    return True


@compiled
def _await_reply(graph: WakeGraph, walk: Walk, index: int, floor: int, thread: int, span: int) -> None:
    if not _call(graph, walk, index, floor, thread, span):
        start = max(floor, graph.trips.rows[index].start)
        _step_back(walk, start, thread, PathState.NETWORK, span, graph.call_waits[index].link)


@compiled
def _behind_goroutine(graph: WakeGraph, walk: Walk, stage: Record, floor: int, park: Record) -> None:
    """The request waits for a lock in a Go program, and its path goes on in the request that holds that."""
    time, holds = walk.cursor[0].time, graph.holds
    index = latest_row(holds.rows, holds.offsets, park.lock, time - 1)
    if index >= 0 and walk.cursor[0].into_holders and _has_room(walk):
        hold = holds.rows[index]
        if hold.end >= time and hold.request != stage.request:
            inner = _enter(walk, max(floor, hold.start), NULL, hold.request)
            inner.tier_request = walk.stack[walk.cursor[0].depth - 1].tier_request
            _follow(walk, inner, stage.thread, NULL, stage.request, park.resource)
            return
        floor = max(floor, hold.end if hold.end < time else hold.start)
    _step_back(walk, floor, stage.thread, PathState.BLOCKED, NULL, park.resource)


@compiled
def _in_goroutine(graph: WakeGraph, walk: Walk, frame: Record, stage: Record) -> None:
    """A parked request. Where its goroutine's wait is known, that is noted first, as it has the stack."""
    time, parks = walk.cursor[0].time, graph.parks
    index = latest_row(parks.rows, parks.offsets, stage.request, time - 1)
    if index < 0 or parks.rows[index].end < time:
        _parked(graph, walk, stage, stage.start if index < 0 else max(stage.start, parks.rows[index].end))
        return
    park = parks.rows[index]
    floor = max(stage.start, park.start)
    if frame.park != park.event and _has_room(walk):
        inner = _enter(walk, floor, NULL, stage.request)
        inner.park = park.event
        _follow(walk, inner, stage.thread, NULL, stage.request, NULL)
    elif park.lock != NULL:
        _behind_goroutine(graph, walk, stage, floor, park)
    elif park.resource != NULL:
        _step_back(walk, floor, stage.thread, PathState.TIMER, NULL, park.resource)
    else:
        _parked(graph, walk, stage, floor)


@compiled
def _parked(graph: WakeGraph, walk: Walk, stage: Record, floor: int) -> None:
    time = walk.cursor[0].time
    index = _awaited_trip(graph, stage.request, time)
    if index != NULL:
        _await_reply(graph, walk, index, floor, stage.thread, NULL)
        return
    earlier = latest_row(graph.trips.rows, graph.trips.offsets, stage.request, time - 1)
    start = max(floor, graph.call_waits[earlier].reach if earlier >= 0 else MISSING)
    following = earlier + 1 if earlier >= 0 else graph.trips.offsets[stage.request]
    resource = _plain(graph, stage.thread, _RUNTIME)
    if following < graph.trips.offsets[stage.request + 1]:
        call = graph.call_waits[following]
        if call.begun < time:  # Its connection is being made.
            _step_back(walk, max(start, call.begun), stage.thread, PathState.NETWORK, NULL, call.link)
            return
        resource = resource if call.pool == NULL else call.pool
    _step_back(walk, start, stage.thread, PathState.BLOCKED, NULL, resource)


@compiled
def _queue_behind(graph: WakeGraph, walk: Walk, start: int, thread: int, request: int) -> None:
    """The request waits while that thread is busy with others."""
    pool = _plain(graph, thread, _THREAD)
    if walk.cursor[0].into_holders and _has_room(walk):
        _follow(walk, _enter(walk, start, thread, NULL), NULL, NULL, request, pool)
    else:
        _step_back(walk, start, thread, PathState.BLOCKED, NULL, pool)


@compiled
def _is_beside(graph: WakeGraph, request: int, own: int) -> bool:
    """Whether `request` is another one of the same tier as `own`. Waiting for its calls is then queueing."""
    programs, requests = graph.program_of, graph.requests
    return own not in (NULL, request) and programs[requests[request].thread] == programs[requests[own].thread]


@compiled
def _step_in_request(graph: WakeGraph, walk: Walk, frame: Record) -> None:
    index = latest_row(graph.stages.rows, graph.stages.offsets, frame.request, walk.cursor[0].time - 1)
    if index < 0:
        _step_back(walk, frame.floor, NULL, PathState.UNKNOWN, NULL, _plain(graph, NULL, _UNKNOWN))
        return
    stage = graph.stages.rows[index]
    if stage.kind in (Stage.SERVED.value, Stage.WAKE_UP.value):
        _enter(walk, stage.start, stage.thread, NULL)
    elif stage.kind in QUEUE_STAGES:
        _queue_behind(graph, walk, stage.start, stage.thread, frame.request)
    elif stage.kind == Stage.PARKED:
        _in_goroutine(graph, walk, frame, stage)
    else:
        place = _BACKLOG if stage.kind == Stage.TURNED_AWAY else _CLIENT
        if stage.kind == Stage.SENDING:
            place = graph.on_the_way[frame.request]
        _step_back(
            walk, stage.start, stage.thread, PathState.NETWORK, NULL, _plain(graph, stage.thread, place)
        )


@compiled
def _run_back(graph: WakeGraph, walk: Walk, index: int, start: int) -> None:
    span, interrupts, activity = graph.spans.rows[index], graph.interrupts, graph.use.resource[index]
    if walk.cursor[0].into_holders:
        at = latest_row(interrupts.rows, interrupts.offsets, span.cpu, walk.cursor[0].time - 1)
        while at >= interrupts.offsets[span.cpu] and interrupts.rows[at].end > start:
            interrupt = interrupts.rows[at]
            _step_back(walk, interrupt.end, span.thread, PathState.RUNNING, index, activity)
            _step_back(walk, max(interrupt.start, start), span.thread, PathState.INTERRUPTED, index, activity)
            at -= 1
    _step_back(walk, start, span.thread, PathState.RUNNING, index, activity)


@compiled
def state_of_wait(span: Record) -> int:
    if span.state != State.BLOCKED:
        return PathState.PREEMPTED.value if span.state == State.PREEMPTED else PathState.UNKNOWN.value
    if span.cause == Cause.TIMER or (span.cause == Cause.NONE and span.wait == Wait.SLEEP):
        return PathState.TIMER.value
    if span.cause == Cause.NETWORK:
        return PathState.NETWORK.value
    return PathState.BLOCK_DEVICE.value if span.cause == Cause.DISK else PathState.BLOCKED.value


@compiled
def _served_at(graph: WakeGraph, thread: int, time: int) -> int:
    rows = graph.assignments.rows
    index = latest_row(rows, graph.assignments.offsets, thread, time - 1)
    return rows[index].request if index >= 0 and rows[index].end >= time else NULL


@compiled
def _wait_back(graph: WakeGraph, walk: Walk, index: int, begin: int) -> None:
    span, cursor = graph.spans.rows[index], walk.cursor[0]
    resource, holder, is_queue = graph.use.resource[index], graph.use.holder[index], graph.use.is_queue[index]
    request = _served_at(graph, span.thread, cursor.time)
    if request != NULL and span.wait in (Wait.SOCKET.value, Wait.POLL.value):
        trip, frame = _awaited_trip(graph, request, cursor.time), walk.stack[cursor.depth]
        if trip != NULL and frame.resource == NULL and _is_beside(graph, request, frame.tier_request):
            _queue_behind(graph, walk, begin, span.thread, frame.tier_request)
            return
        if trip != NULL:
            if _call(graph, walk, trip, begin, span.thread, index):
                return
            peer = graph.call_waits[trip].peer
            resource, is_queue = resource if peer == NULL else peer, True
    elif request != NULL and span.wait == Wait.FUTEX:
        trip = latest_row(graph.trips.rows, graph.trips.offsets, request, cursor.time - 1)
        if trip >= 0 and graph.trips.rows[trip].thread == span.waker:  # It calls on the request's behalf.
            if graph.trips.rows[trip].end >= cursor.time:
                _await_reply(graph, walk, trip, begin, span.thread, index)
                return
            begin = max(begin, graph.trips.rows[trip].end)
    if holder < 0 or not _has_room(walk) or (is_queue and not cursor.into_holders):
        _step_back(walk, begin, span.thread, state_of_wait(span), index, resource)
        return
    _step_back(
        walk, max(begin, graph.use.held_until[index]), span.thread, state_of_wait(span), index, resource
    )
    _follow(
        walk, _enter(walk, begin, holder, NULL), span.thread, index, request, resource if is_queue else NULL
    )


@compiled
def _step_in_thread(graph: WakeGraph, walk: Walk, frame: Record) -> None:
    thread, time, spans = frame.thread, walk.cursor[0].time, graph.spans
    unknown = _plain(graph, thread, _UNKNOWN)
    if thread < 0:
        _step_back(walk, frame.floor, thread, PathState.UNKNOWN, NULL, unknown)
        return
    born = graph.threads[thread].born
    if time <= born and graph.threads[thread].parent != NULL:
        frame.thread = graph.threads[thread].parent
        return
    index = latest_row(spans.rows, spans.offsets, thread, time - 1)
    if index < 0 or spans.rows[index].end < time:
        known = spans.rows[index].end if index >= 0 else born if born < time else frame.floor
        _step_back(walk, known, thread, PathState.UNKNOWN, NULL, unknown)
    elif spans.rows[index].state == State.RUNNING:
        _run_back(graph, walk, index, max(spans.rows[index].start, frame.floor))
    else:
        _wait_back(graph, walk, index, max(spans.rows[index].start, frame.floor))


@compiled
def walk_paths(
    graph: WakeGraph,
    walk: Walk,
    requests: np.ndarray,
    threads: ThreadNumbers,
    starts: Instants,
    ends: Instants,
) -> int:
    """Walks each request, or where that is NULL each thread, until one does not fit. Gives how many did."""
    cursor = walk.cursor[0]
    for path in range(len(requests)):
        segments, links, root = cursor.segments, cursor.links, walk.stack[0]
        cursor.time, cursor.request, cursor.depth = ends[path], requests[path], 0
        root.park = NULL
        root.floor, root.thread, root.request = starts[path], threads[path], requests[path]
        root.tier_request, root.resource, root.behind, root.link = requests[path], NULL, NULL, NULL
        while cursor.time > starts[path]:
            while walk.stack[cursor.depth].floor >= cursor.time:
                cursor.depth -= 1
            frame = walk.stack[cursor.depth]
            if frame.request != NULL:
                _step_in_request(graph, walk, frame)
            else:
                _step_in_thread(graph, walk, frame)
            if cursor.segments > len(walk.segments) or cursor.links > len(walk.links):
                cursor.segments, cursor.links = segments, links
                return path
    return len(requests)
