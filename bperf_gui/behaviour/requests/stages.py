"""Divides each request's life into stages: with a thread, waiting for one, or with none."""

from typing import NamedTuple

import numpy as np

from bperf_gui.behaviour.requests.event_loops import EventLoops
from bperf_gui.state.trace import Trace
from bperf_gui.support.compiled import compiled
from bperf_gui.support.thresholds.fixed import LARGE_SEND_BYTES
from bperf_gui.tables.aliases import RequestRows
from bperf_gui.tables.arrays import Grouped, group_rows, latest_row, record, rows_at
from bperf_gui.tables.requests import STAGE, Opening, Stage
from bperf_gui.tables.schema import MISSING, NULL
from bperf_gui.tables.state import Cause, State

_MOST_STAGES_IN_A_GAP = 6
# Of a thread's spans: how far back its last sleep is looked for.
_SEARCHED = 256

_TURN = record(start="i8", row="i8")


class _Builder(NamedTuple):
    spans: Grouped
    messages: np.ndarray
    large_sends: Grouped
    """By request."""
    assignments: np.ndarray
    loops: EventLoops
    stages: np.ndarray
    cursor: np.ndarray


def find_stages(
    trace: Trace, requests: np.ndarray, owners: np.ndarray, assignments: Grouped, loops: EventLoops
) -> tuple[Grouped, int]:
    """By request, from its arrival or its start to its answer or its end, whichever reach further.

    Also gives how many searches gave up.
    """
    rows = assignments.rows
    turns = np.zeros(len(rows), _TURN)
    turns["row"] = np.argsort(rows["start"], kind="stable")
    turns["start"] = rows["start"][turns["row"]]
    by_request = group_rows(turns, rows["request"][turns["row"]], len(requests))
    stages = np.empty((_MOST_STAGES_IN_A_GAP + 1) * len(rows) + 4 * len(requests), STAGE)
    cursor = np.zeros(1, record(time="i8", count="i8", request="i8", given_up="i8"))
    messages = trace.messages
    large = np.flatnonzero(messages["sent"] & (messages["size"] >= LARGE_SEND_BYTES))
    large_sends = group_rows(rows_at(messages, large), owners[large], len(requests))
    builder = _Builder(trace.spans, messages, large_sends, rows, loops, stages, cursor)
    offsets = np.zeros(len(requests) + 1, np.int64)
    _build(builder, requests, by_request, offsets)
    return Grouped(trace.workspace.kept(stages[: offsets[-1]]), offsets), int(cursor["given_up"][0])


@compiled
def _until(builder: _Builder, end: int, kind: int, thread: int) -> None:
    cursor = builder.cursor[0]
    if end > cursor.time:
        stage = builder.stages[cursor.count]
        stage.start, stage.end, stage.request, stage.thread = cursor.time, end, cursor.request, thread
        stage.kind, cursor.time, cursor.count = kind, end, cursor.count + 1


@compiled
def _last_sleep(builder: _Builder, thread: int, after: int, before: int) -> int:
    """The thread's last blocked span that ends between the two times, or NULL."""
    spans = builder.spans
    index = latest_row(spans.rows, spans.offsets, thread, before - 1)
    for at in range(index, spans.offsets[thread] - 1, -1):
        span = spans.rows[at]
        if span.end <= after:
            break
        if span.state == State.BLOCKED and span.end <= before:
            return at
        if index - at == _SEARCHED:
            builder.cursor[0].given_up += 1
            break
    return NULL


@compiled
def _wait_for_thread(builder: _Builder, row: int, start: int, kind: int) -> None:
    """Adds two stages: the queue while the thread is busy with earlier work, and then its wake-up."""
    turn, now = builder.assignments[row], builder.cursor[0].time
    if row and builder.assignments[row - 1].thread == turn.thread:
        earlier = builder.assignments[row - 1]
        if earlier.request != turn.request:
            # The first sleep after its last request; a later one is on the way, such as on the pool's mutex.
            busy_until, sleep = start, _last_sleep(builder, turn.thread, max(earlier.end, now), start)
            while sleep != NULL:
                span = builder.spans.rows[sleep]
                if span.cause != Cause.TIMER:
                    busy_until = max(span.start, earlier.end)
                sleep = _last_sleep(builder, turn.thread, max(earlier.end, now), span.start)
            _until(builder, min(busy_until, start), kind, turn.thread)
    _until(builder, start, Stage.WAKE_UP.value, turn.thread)


@compiled
def _sending_until(builder: _Builder) -> int:
    """A loop leaves a large answer when the socket is full, and goes on when some has left."""
    cursor, sends = builder.cursor[0], builder.large_sends
    index = latest_row(sends.rows, sends.offsets, cursor.request, cursor.time)
    return MISSING if index < 0 else sends.rows[index].wire


@compiled
def _fill_gap(builder: _Builder, row: int, start: int, last_thread: int) -> None:
    """From the end of one thread's work on the request to the start of the next one's."""
    turn = builder.assignments[row]
    unready = Stage.AWAITING_CLIENT.value if turn.opening == Opening.QUESTION else Stage.PARKED.value
    if turn.opening == Opening.RESULT:
        _until(builder, start, Stage.PARKED.value, turn.thread)
    elif turn.opening == Opening.TASK:
        _until(builder, min(turn.ready, start), Stage.PARKED.value, last_thread)
        _until(builder, start, Stage.HANDED_OVER.value, turn.thread)
    elif turn.ready != MISSING:
        _until(builder, min(turn.ready, start), unready, last_thread)
    elif builder.loops.runs_loop[turn.thread]:
        _until(builder, min(_sending_until(builder), start), Stage.SENDING.value, last_thread)
        # While the loop slept, the request cannot have been ready.
        sleep = _last_sleep(builder, turn.thread, builder.cursor[0].time, start)
        while sleep != NULL and not builder.loops.idle[builder.spans.rows[sleep].call]:
            sleep = _last_sleep(builder, turn.thread, builder.cursor[0].time, builder.spans.rows[sleep].start)
        if sleep != NULL:
            span = builder.spans.rows[sleep]
            _until(builder, span.end, unready, last_thread)
    waiting = Stage.HANDED_OVER.value if turn.opening == Opening.NOTHING else Stage.IN_SOCKET.value
    _wait_for_thread(builder, row, start, waiting)


@compiled
def _build(builder: _Builder, requests: RequestRows, turns: Grouped, offsets: np.ndarray) -> None:
    cursor = builder.cursor[0]
    for number in range(len(requests)):
        request, first, last = requests[number], turns.offsets[number], turns.offsets[number + 1]
        cursor.request = number
        cursor.time = request.start if request.arrived == MISSING else min(request.arrived, request.start)
        thread = request.starter
        if request.question != NULL and request.arrived != MISSING:
            admitted = min(builder.messages[request.question].wire, request.start)
            _until(builder, admitted, Stage.TURNED_AWAY.value, thread)
        if first == last or turns.rows[first].start > request.start:
            _until(builder, request.start, Stage.IN_SOCKET.value, thread)
        for at in range(first, last):
            row = turns.rows[at].row
            turn = builder.assignments[row]
            start = min(turn.start, request.end)
            if at == first:
                _wait_for_thread(builder, row, start, Stage.IN_SOCKET.value)
            elif start > cursor.time:
                _fill_gap(builder, row, start, thread)
            end = min(turn.end, turns.rows[at + 1].start if at + 1 < last else request.end, request.end)
            _until(builder, end, Stage.SERVED.value, turn.thread)
            thread = turn.thread
        # Only a rule by events ends a request in a thread that has gone on to another.
        _until(
            builder,
            request.end,
            Stage.HANDED_OVER.value if first < last else Stage.SERVED.value,
            request.thread,
        )
        _until(builder, request.answered, Stage.SENDING.value, request.thread)
        offsets[number + 1] = cursor.count
