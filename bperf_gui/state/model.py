"""The tables of the state system. Times are nanoseconds; an interval holds its start and not its end.

Threads, processes and descriptors are known by their row, as the kernel reuses its own ids.
"""

from enum import IntEnum

from bperf_gui.formats.reader import MISSING
from bperf_gui.support.tables import record

NOBODY = -1
"""In place of a thread, process, descriptor or call: none, or not known."""
IDLE = -2
"""In place of a thread: the CPU's idle task."""
NEVER = MISSING
"""In place of a time: it did not happen within the trace."""


class State(IntEnum):
    UNKNOWN = 0
    RUNNING = 1
    PREEMPTED = 2  # wants a CPU
    BLOCKED = 3


class Cause(IntEnum):
    """What ended a wait."""

    NONE = 0
    THREAD = 1
    TIMER = 2
    NETWORK = 3
    DISK = 4
    INTERRUPT = 5


class Wait(IntEnum):
    """What a blocked thread waits on."""

    OTHER = 0
    FUTEX = 1
    FILE_LOCK = 2
    JOIN = 3
    SLEEP = 4
    SOCKET = 5
    ACCEPT = 6
    POLL = 7
    DISK = 8
    PIPE = 9
    CHILD = 10


class Context(IntEnum):
    IRQ = 0
    SOFTIRQ = 1
    TIMER = 2


class Holds(IntEnum):
    """What a descriptor is. Those from SOCKET on carry messages."""

    UNKNOWN = 0
    FILE = 1
    PIPE = 2
    OTHER = 3
    LISTENER = 4
    SOCKET = 5
    ACCEPTED = 6
    CONNECTED = 7


SOFTIRQ_NAMES = ("HI", "TIMER", "NET_TX", "NET_RX", "BLOCK", "IRQ_POLL", "TASKLET", "SCHED", "HRTIMER", "RCU")

THREAD = record(
    name="i8",  # key of its last name in `Trace.texts`
    born="i8",
    exited="i8",
    died="i8",  # its last switch-out, a little after `exited`
    last_seen="i8",
    tid="i4",
    pid="i4",  # -1 if not recorded; its process has one in any case
    process="i4",
    parent="i4",  # the thread that made it
    leader="i4",  # the thread whose tid is `pid`
    virtual_tid="i4",
    name_rank="u1",
    origin="u1",  # the Op that made it
    cloning="u1",  # the Op with which it last made another
    has_run="?",
    has_execed="?",
)

PROCESS = record(born="i8", died="i8", pid="i4", main="i4", parent="i4")

SPAN = record(
    start="i8",
    end="i8",
    resource="i8",  # when blocked: the futex's address, or the descriptor
    thread="i4",
    waker="i4",  # the thread that ended the wait, or that sent the packet which did
    flight="i4",  # how long before `end` that packet was sent
    call="i4",  # when blocked: row in `Trace.calls`
    cpu="i2",  # when running
    state="u1",
    cause="u1",
    wait="u1",
    uninterruptible="?",
    inferred="?",  # when running: the trace lacks its switch-in or its switch-out
)

INTERRUPT = record(start="i8", end="i8", number="i4", cpu="i2", context="u1", network="?")
"""Where they nest, the innermost one has the time, so a CPU's never overlap."""

CALL = record(
    start="i8",
    end="i8",
    subject="i8",  # the descriptor's number, or the futex's address
    result="i8",
    thread="i4",
    descriptor="i4",  # for a call that makes one, the new one
    detail="i4",
    name="i2",  # index into `Trace.call_names`
    op="u1",
    flags="u1",
)
HAS_ENTRY, HAS_EXIT, SLEPT, SENT_PACKET = 1, 2, 4, 8
WHOLE = HAS_ENTRY | HAS_EXIT

DESCRIPTOR = record(
    opened="i8",  # for a connected one, the entry of connect
    closed="i8",  # when its last holder let go
    process="i4",
    fd="i4",
    opener="i4",
    closer="i4",
    holders="i4",
    retransmissions="i4",
    local_port="u2",
    peer_port="u2",
    holds="u1",
    datagram="?",
)

MESSAGE = record(
    start="i8",
    end="i8",
    size="i4",  # -1 if not recorded
    thread="i4",
    descriptor="i4",
    sent="?",
    follows="?",  # a send that comes after another on its connection, with nothing awaited in between
)

PACKET = record(time="i8", thread="i4", size="i4")
"""A packet that was sent, and the thread whose call led to it."""

RETRANSMISSION = record(time="i8", descriptor="i4")

BLOCK = record(start="i8", end="i8", address="i8", size="i8", thread="i4", reused="?", displaced="?")
"""One allocation. `end` is NEVER while it stays; `reused` says that its address had been given out before."""

HEAP_EVENT = record(time="i8", change="i8", thread="i4", is_free="?", is_known="?")
"""`change` is in bytes. A free is not known where its allocation is not in the trace."""

PAGE_FALLBACK = record(time="i8", thread="i4", asked_order="i2", fallback_order="i2")

FRAME = record(start="i8", end="i8", address="i8", thread="i4", depth="i4")
"""One call of an instrumented function."""

EVENT = record(time="i8", place="i8", type="i4", thread="i4", cpu="i2", kind="u1")

NOTE = record(time="i8", slot=("i8", (4,)), thread="i4", flags="u2", kind="u1")
"""An event that is kept as it is until threads and processes are settled."""
