"""What an event is, and what a system call does, whichever tracer recorded it."""

from enum import IntEnum


class Kind(IntEnum):
    OTHER = 0
    SWITCH = 1
    WAKING = 2  # in the waker's context
    WAKEUP = 3  # often on the target's CPU, where the current thread is not the waker
    BIRTH = 4
    EXEC = 5
    EXIT = 6
    RENAME = 7
    THREAD_INFO = 8
    IRQ_ENTRY = 9
    SOFTIRQ_ENTRY = 10
    TIMER_ENTRY = 11
    IRQ_EXIT = 12
    SOFTIRQ_EXIT = 13
    TIMER_EXIT = 14
    SOFTIRQ_RAISE = 15
    PACKET_OUT = 16
    PACKET_IN = 17
    DISK_DONE = 18
    CALL_ENTRY = 19
    CALL_EXIT = 20
    ALLOCATE = 21
    FREE = 22
    PAGE_FALLBACK = 23
    FUNCTION_ENTRY = 24
    FUNCTION_EXIT = 25
    BINARY_INFO = 26
    DESCRIPTOR_INFO = 27
    SOCKET_SEND = 28
    SOCKET_STATE = 29
    RETRANSMIT = 30
    TCP_PROBE = 40  # a socket takes in a segment
    TCP_READ = 41  # in the system call that reads a socket
    RING_SUBMIT = 42  # io_uring takes an operation in
    RING_FILE = 43  # and looks its descriptor up
    RING_COMPLETE = 44
    RECLAIM_BEGIN = 45  # a thread frees pages, as its group or the machine has none left
    RECLAIM_END = 46
    CONTROL_GROUP = 60  # the event's thread runs in this group from now on


class Op(IntEnum):
    """What a system call does."""

    OTHER = 0
    FUTEX_WAIT = 1
    FUTEX_WAKE = 2
    SLEEP = 3
    POLL = 4
    YIELD = 5
    WAIT_CHILD = 6
    NEW_THREAD = 7
    NEW_PROCESS = 8
    NEW_TASK = 9  # either of the two
    EXIT = 10
    ACCEPT = 11
    SOCKET = 12
    OPEN = 13
    OPEN_OTHER = 14
    PIPE = 15
    SOCKET_PAIR = 16
    DUPLICATE = 17
    CLOSE = 18
    CONNECT = 19
    LISTEN = 20
    SOCKET_CONTROL = 21
    SEND = 22
    RECEIVE = 23
    WRITE = 24
    READ = 25
    SYNC = 26
    FILE_LOCK = 27
    FILE_UNLOCK = 28
    SEMAPHORE = 29  # System V's
    PEEK = 30  # a receive that leaves the data where it is
    CLOSE_RANGE = 31
    RESTART = 32  # resumes a call whose beginning is not in the trace
    CLOCK = 33  # reads the time
    RENAME = 34  # of the caller


# Groups hold plain integers, so that compiled code can test them with `in`.
WAKE_EVENTS = Kind.WAKING.value, Kind.WAKEUP.value
TASK_EVENTS = WAKE_EVENTS + tuple(
    kind.value for kind in (Kind.BIRTH, Kind.EXEC, Kind.EXIT, Kind.RENAME, Kind.THREAD_INFO)
)
CALL_EVENTS = Kind.CALL_ENTRY.value, Kind.CALL_EXIT.value

FUTEX_OPS = Op.FUTEX_WAIT.value, Op.FUTEX_WAKE.value
CLONE_OPS = Op.NEW_THREAD.value, Op.NEW_PROCESS.value, Op.NEW_TASK.value
OPEN_OPS = Op.ACCEPT.value, Op.SOCKET.value, Op.OPEN.value, Op.OPEN_OTHER.value
"""They return a new descriptor."""
PAIR_OPS = Op.PIPE.value, Op.SOCKET_PAIR.value
OUTPUT_OPS = Op.SEND.value, Op.WRITE.value
INPUT_OPS = Op.RECEIVE.value, Op.READ.value
SOCKET_OPS = Op.SOCKET_CONTROL.value, Op.SEND.value, Op.RECEIVE.value, Op.PEEK.value
"""They succeed only on a socket."""
FILE_LOCK_OPS = Op.FILE_LOCK.value, Op.FILE_UNLOCK.value
DESCRIPTOR_OPS = (
    OUTPUT_OPS
    + INPUT_OPS
    + FILE_LOCK_OPS
    + tuple(op.value for op in (Op.DUPLICATE, Op.CLOSE, Op.CONNECT, Op.LISTEN, Op.SOCKET_CONTROL, Op.SYNC))
    + (Op.PEEK.value, Op.CLOSE_RANGE.value)
)
"""Their first argument is a descriptor."""
