"""The tables of the state system. Times are nanoseconds; an interval holds its start and not its end.

Threads, processes and descriptors are known by their row, as the kernel reuses its own ids.
"""

from enum import IntEnum

from bperf_gui.tables.arrays import record
from bperf_gui.tables.kinds import Kind, Op
from bperf_gui.tables.schema import TABLES, declare, flag, instant, one_of, quantity, raw, row_of

IDLE = -2
"""In place of a thread: the CPU's idle task."""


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
    SEMAPHORE = 11  # System V's


class Context(IntEnum):
    IRQ = 0
    SOFTIRQ = 1
    TIMER = 2


class FdKind(IntEnum):
    """What a descriptor is."""

    UNKNOWN = 0
    FILE = 1
    PIPE = 2
    OTHER = 3
    LISTENER = 4
    SOCKET = 5
    ACCEPTED = 6
    CONNECTED = 7


SOFTIRQ_NAMES = ("HI", "TIMER", "NET_TX", "NET_RX", "BLOCK", "IRQ_POLL", "TASKLET", "SCHED", "HRTIMER", "RCU")

SOCKETS = FdKind.SOCKET.value, FdKind.ACCEPTED.value, FdKind.CONNECTED.value
"""The descriptors that carry messages."""
SOCKET_WAITS = Wait.SOCKET.value, Wait.ACCEPT.value

_declared_before = set(TABLES)
_START, _END = instant("When it begins"), instant("When it ends")

THREAD = declare(
    "threads",
    "Each thread. A tid that is reused gets a new row.",
    name=raw("The key of its last name"),
    born=instant("Its creation", nullable=True),
    exited=instant("Its exit", nullable=True),
    died=instant("Its last switch-out, a little after its exit", nullable=True),
    last_seen=instant("Its last event"),
    tid=quantity("i4", "The kernel's id"),
    pid=quantity("i4", "Its process's id, where that was recorded", nullable=True),
    process=row_of("processes", "Its process"),
    parent=row_of("threads", "The thread that made it"),
    leader=row_of("threads", "The thread whose tid is its pid"),
    virtual_tid=quantity("i4", "Its id in a pid namespace", nullable=True),
    name_rank=quantity("u1", "How far the source of its name is trusted"),
    origin=one_of(Op, "The call that made it"),
    cloning=one_of(Op, "The call that it entered last"),
    has_run=flag("It was seen on a CPU"),
    has_execed=flag("It called exec"),
)

PROCESS = declare(
    "processes",
    "Each process.",
    born=instant("Its creation", nullable=True),
    died=instant("The end of its last thread", nullable=True),
    pid=quantity("i4", "The kernel's id"),
    main=row_of("threads", "Its main thread"),
    parent=row_of("processes", "The process that made it"),
)

SPAN = declare(
    "spans",
    "A stretch of time in which one thread is in one state.",
    start=_START,
    end=_END,
    resource=raw("When blocked: the futex's address, the semaphore set's id, or the descriptor's row"),
    thread=row_of("threads", "Whose it is"),
    waker=row_of("threads", "The thread that ended the wait, or that sent the packet which did"),
    flight=quantity("i4", "How long before the end that packet was sent", "ns"),
    call=row_of("calls", "When blocked: the system call"),
    cpu=quantity("i2", "When running: the CPU", nullable=True),
    state=one_of(State, "The thread's state"),
    cause=one_of(Cause, "What ended the wait"),
    wait=one_of(Wait, "What it waits on"),
    uninterruptible=flag("The kernel's state D"),
    inferred=flag("When running: the trace lacks its switch-in or its switch-out"),
)

INTERRUPT = declare(
    "interrupts",
    "Time in an interrupt. Where they nest, the innermost one has the time, so a CPU's never overlap.",
    start=_START,
    end=_END,
    number=quantity("i4", "The irq's number, or the softirq's vector", nullable=True),
    cpu=quantity("i2", "The CPU"),
    context=one_of(Context, "Its kind"),
    network=flag("It is the network's"),
)

CALL = declare(
    "calls",
    "Each system call, and each operation of io_uring that stands for one.",
    start=instant("Its entry"),
    end=instant("Its exit"),
    subject=raw("The descriptor's number, or the futex's address"),
    result=raw("What it returned"),
    thread=row_of("threads", "The caller"),
    descriptor=row_of("descriptors", "The one that it uses or makes"),
    detail=quantity("i4", "A further argument, such as a flag or a port"),
    name=quantity("i2", "Its place among the trace's names of calls"),
    op=one_of(Op, "What it does"),
    flags=quantity(
        "u1",
        "1: its entry is in the trace; 2: its exit is; 4: it slept; 8: it sent a packet; "
        "16: it is an operation of io_uring; 32: it is a piece of a call that such operations divide",
    ),
)
HAS_ENTRY, HAS_EXIT, SLEPT, SENT_PACKET, IN_RING, IS_PIECE = 1, 2, 4, 8, 16, 32
WHOLE = HAS_ENTRY | HAS_EXIT

DESCRIPTOR = declare(
    "descriptors",
    "Each open file or socket, under however many numbers and in however many processes.",
    opened=instant("When it was made; for a connected socket, the entry of connect", nullable=True),
    closed=instant("When its last holder closed it", nullable=True),
    name=raw("The key of its file's name"),
    process=row_of("processes", "The process that made it"),
    connection=row_of("connections", "A socket's connection"),
    fd=quantity("i4", "Its first number", nullable=True),
    opener=row_of("threads", "The thread that made it, or else used it first"),
    closer=row_of("threads", "The thread that closed it last"),
    holders=quantity("i4", "How many numbers still refer to it when the trace ends"),
    retransmissions=quantity("i4", "TCP's retransmissions on it"),
    local_port=quantity("u2", "Its own port, or 0"),
    peer_port=quantity("u2", "Its peer's port, or 0"),
    kind=one_of(FdKind, "What it is"),
    datagram=flag("It is a datagram socket"),
)

MESSAGE = declare(
    "messages",
    "Each send or receive that moved data on a socket.",
    start=instant("The call's entry"),
    end=instant("The call's exit"),
    wire=instant("When a receive's first byte arrived, or a send's last byte left", nullable=True),
    source=row_of("messages", "For a receive: the send that carried its first byte"),
    call=row_of("calls", "The system call"),
    size=quantity("i4", "How much it moved", "bytes", nullable=True),
    thread=row_of("threads", "The caller"),
    descriptor=row_of("descriptors", "The socket"),
    sent=flag("It is a send"),
    follows=flag("It is a send after another on its connection, with nothing awaited in between"),
)

CONNECTION = declare(
    "connections",
    "One end of a connection. A later one with the same addresses and ports shares its row.",
    local_address=quantity("u4", "Its IPv4 address, or the last 32 bits of its IPv6 address; 0 if not known"),
    peer_address=quantity("u4", "The same of its peer"),
    mirror=row_of("connections", "The other end, where that is in the trace"),
    local_port=quantity("u2", "Its port"),
    peer_port=quantity("u2", "Its peer's port"),
    unix=flag("It is a Unix socket, which has no address or port"),
)

TRANSFER = declare(
    "transfers",
    "Data that reached or left one end of a connection. A row with no bytes marks its opening.",
    start=instant("When"),
    end=instant("The same; or where only the sequence number shows that data left, by when it had"),
    sequence=quantity("i8", "TCP's sequence number", nullable=True),
    connection=row_of("connections", "That end"),
    size=quantity("i4", "The payload", "bytes"),
    outgoing=flag("It left"),
)

PACKET = declare(
    "packets",
    "Each packet that was sent.",
    time=instant("When it was queued for its device"),
    thread=row_of("threads", "The thread whose call led to it"),
    size=quantity("i4", "Its length, with headers", "bytes"),
)

RETRANSMISSION = declare(
    "retransmissions",
    "Each TCP retransmission.",
    time=instant("When it was sent"),
    descriptor=row_of("descriptors", "Its socket"),
)

RECLAIM = declare(
    "reclaims",
    "A stretch of time in which a thread frees pages, as its control group or the machine has none left.",
    start=_START,
    end=_END,
    thread=row_of("threads", "The thread"),
)

BLOCK = declare(
    "blocks",
    "Each allocation on a process's heap.",
    start=instant("When it was allocated"),
    end=instant("When it was freed", nullable=True),
    address=raw("Where it lies"),
    size=quantity("i8", "Its size", "bytes"),
    thread=row_of("threads", "The thread that allocated it"),
    reused=flag("Its address had been given out before"),
    displaced=flag("The block before it at this address was not seen to be freed"),
)

HEAP_EVENT = declare(
    "heap_events",
    "Each allocation and each free.",
    time=instant("When it happened"),
    change=quantity("i8", "What it adds to the heap; negative for a free", "bytes"),
    thread=row_of("threads", "The caller"),
    is_free=flag("It is a free"),
    is_known=flag("The block's allocation is in the trace"),
)

PAGE_FALLBACK = declare(
    "page_fallbacks",
    "Each time that the kernel took pages of another migrate type.",
    time=instant("When it happened"),
    thread=row_of("threads", "The thread that asked for them"),
    asked_order=quantity("i2", "The order that was asked for", nullable=True),
    fallback_order=quantity("i2", "The order of the block that was split", nullable=True),
)

FRAME = declare(
    "frames",
    "Each call of an instrumented function.",
    start=_START,
    end=_END,
    address=raw("The function's address"),
    thread=row_of("threads", "The caller"),
    depth=quantity("i4", "How many instrumented calls it lies inside"),
)

EVENT = declare(
    "events",
    "Each event, without its fields.",
    time=instant("When it happened"),
    place=raw("Where its reader finds it"),
    type=quantity("i4", "Its place among the trace's types of event"),
    thread=row_of("threads", "The thread that was running"),
    cpu=quantity("i2", "The CPU", nullable=True),
    kind=one_of(Kind, "What it means"),
)

LOSS = declare(
    "losses",
    "Each stretch of time in which events are missing.",
    start=_START,
    end=_END,
    count=quantity("i8", "How many, where the trace says", nullable=True),
    cpu=quantity("i4", "Whose buffer lost them; null if any may have", nullable=True),
    user_space=flag("They are events of user space"),
)

STATE_TABLES = tuple(name for name in TABLES if name not in _declared_before)

NOTE = record(time="i8", slot=("i8", (4,)), thread="i4", flags="u2", kind="u1")
"""An event that is kept as it is until threads and processes are settled."""
