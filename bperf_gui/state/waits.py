"""Says what each blocked thread was waiting on, from the call that it was in."""

import numpy as np

from bperf_gui.events.syscalls import IS_MUTEX
from bperf_gui.support.compiled import Record, compiled
from bperf_gui.support.thresholds.fixed import LONGEST_HAND_OVER
from bperf_gui.tables.aliases import CallRows, DescriptorRows, SpanRows, ThreadRows
from bperf_gui.tables.arrays import Grouped, latest_row
from bperf_gui.tables.kinds import Op
from bperf_gui.tables.schema import MISSING, NULL
from bperf_gui.tables.state import SOCKET_WAITS, SOCKETS, Cause, FdKind, State, Wait

_EAGAIN, _ETIMEDOUT = -11, -110
CONDVAR_WORD = 4  # glibc's condition variable alternates between two words
_BETWEEN_TRIES = Op.FUTEX_WAKE.value, Op.YIELD.value, Op.CLOCK.value

_WAIT_OF = np.zeros(max(Op) + 1, np.uint8)
for _op, _wait in {
    Op.FUTEX_WAIT: Wait.FUTEX,
    Op.FILE_LOCK: Wait.FILE_LOCK,
    Op.SEMAPHORE: Wait.SEMAPHORE,
    Op.SLEEP: Wait.SLEEP,
    Op.POLL: Wait.POLL,
    Op.ACCEPT: Wait.ACCEPT,
    Op.WAIT_CHILD: Wait.CHILD,
    Op.SYNC: Wait.DISK,
    Op.CONNECT: Wait.SOCKET,
    Op.SEND: Wait.SOCKET,
    Op.RECEIVE: Wait.SOCKET,
    Op.PEEK: Wait.SOCKET,
}.items():
    _WAIT_OF[_op] = _wait


def explain_waits(
    spans: np.ndarray, calls: Grouped, threads: np.ndarray, descriptors: np.ndarray, sees_interrupts: bool
) -> None:
    """Also marks as SLEEP each futex wait that only served as a timer."""
    _find_timed_sleeps(calls.rows)
    _explain(spans, calls, threads, descriptors, _WAIT_OF, sees_interrupts)


@compiled
def _same_word(address: int, other: int) -> bool:
    return other - CONDVAR_WORD <= address <= other + CONDVAR_WORD


@compiled
def _hands_on(calls: CallRows, index: int) -> bool:
    """Whether the thread soon wakes another at the address of this wait: so it had found the lock free."""
    wait = calls[index]
    for call in calls[index + 1 : index + LONGEST_HAND_OVER]:
        if call.thread != wait.thread or not (call.op == Op.FUTEX_WAIT or call.op in _BETWEEN_TRIES):
            break
        if call.op == Op.FUTEX_WAKE and call.result > 0 and _same_word(call.subject, wait.subject):
            return True
    return False


@compiled
def _find_timed_sleeps(calls: CallRows) -> None:
    """A futex wait that times out is a sleep, unless the thread waits on there until it is woken.

    The next in line for a JVM monitor does that, and so does a thread that wants CPython's GIL. Between
    two tries they take the condition variable's own mutex, so that one is remembered apart.
    """
    thread, woken_at, mutex = NULL, MISSING, MISSING
    for index in range(len(calls) - 1, -1, -1):
        call = calls[index]
        if call.thread != thread or not (call.op == Op.FUTEX_WAIT or call.op in _BETWEEN_TRIES):
            thread, woken_at, mutex = call.thread, MISSING, MISSING
        if call.op != Op.FUTEX_WAIT or call.subject == MISSING:
            continue
        if call.result == _ETIMEDOUT:
            if call.subject == mutex or _same_word(woken_at, call.subject):
                continue
            if _hands_on(calls, index):
                woken_at = call.subject
            else:
                call.op, woken_at, mutex = Op.SLEEP.value, MISSING, MISSING
        elif call.result >= 0 or call.result == _EAGAIN:
            if call.detail == IS_MUTEX:
                mutex = call.subject
            else:
                woken_at = call.subject


@compiled
def _is_join(span: Record, calls: Grouped, threads: ThreadRows) -> bool:
    """glibc's way of joining varies, but the waker is always an exiting thread, in no futex call."""
    if span.cause != Cause.THREAD or span.waker < 0:
        return False
    if max(threads[span.waker].exited, threads[span.waker].died) == MISSING:
        return False
    if calls.offsets[span.waker] == calls.offsets[span.waker + 1]:
        return True
    last = calls.rows[calls.offsets[span.waker + 1] - 1]
    return last.start <= span.end and (last.op == Op.EXIT or last.end < span.end)


@compiled
def _from_call(span: Record, call: Record, descriptors: DescriptorRows, wait_of: np.ndarray) -> None:
    span.wait = wait_of[call.op]
    span.resource = call.subject if call.op in (Op.FUTEX_WAIT.value, Op.SEMAPHORE.value) else call.descriptor
    if call.op in (Op.WRITE.value, Op.READ.value) and call.descriptor >= 0:
        kind = descriptors[call.descriptor].kind
        # sendfile reads its file inside the call, and a write from a mapped file may fault.
        if kind in SOCKETS and not (span.uninterruptible and (call.detail >= 0 or span.cause == Cause.DISK)):
            span.wait = Wait.SOCKET.value
        elif kind == FdKind.PIPE:
            span.wait = Wait.PIPE.value
        elif span.uninterruptible:
            span.wait = Wait.DISK.value
        elif kind == FdKind.UNKNOWN and span.cause == Cause.THREAD:
            span.wait = Wait.PIPE.value  # It is older than the trace, and only its other end can wake it.
    slept_out = call.op == Op.SLEEP and call.result == 0
    timed_out = (
        call.op in (Op.FUTEX_WAIT.value, Op.SLEEP.value)
        and call.result == _ETIMEDOUT
        and span.cause != Cause.THREAD
    )
    if slept_out or timed_out:
        span.cause, span.waker = Cause.TIMER.value, NULL


@compiled
def _explain(
    spans: SpanRows,
    calls: Grouped,
    threads: np.ndarray,
    descriptors: np.ndarray,
    wait_of: np.ndarray,
    sees_interrupts: bool,
) -> None:
    for span in spans:
        if span.state != State.BLOCKED:
            continue
        if span.cause == Cause.THREAD and span.waker >= 0 and not sees_interrupts:
            # A thread wakes another from inside a call. Between two, it was only interrupted.
            theirs = latest_row(calls.rows, calls.offsets, span.waker, span.end)
            if 0 <= theirs < calls.offsets[span.waker + 1] - 1 and calls.rows[theirs].end < span.end:
                span.cause, span.waker = Cause.INTERRUPT.value, NULL
        index = latest_row(calls.rows, calls.offsets, span.thread, span.start)
        if index >= 0 and calls.rows[index].end > span.start:
            span.call = index
            _from_call(span, calls.rows[index], descriptors, wait_of)
        if span.wait == Wait.FUTEX and _is_join(span, calls, threads):
            span.wait = Wait.JOIN.value
        if span.cause == Cause.INTERRUPT and span.wait in SOCKET_WAITS:
            span.cause = Cause.NETWORK.value
        elif span.cause == Cause.INTERRUPT and span.uninterruptible:
            span.cause = Cause.DISK.value
        if span.cause == Cause.DISK and span.wait == Wait.OTHER:
            span.wait = Wait.DISK.value
