"""What each system call does, by its name and arguments."""

from enum import IntEnum, auto

from bperf_gui.events.model import CLONE_THREAD, DETAIL, OP, SUBJECT, VALUE
from bperf_gui.support.compiled import Record, compiled
from bperf_gui.tables.kinds import Op
from bperf_gui.tables.schema import MISSING


class Family(IntEnum):
    """Calls whose arguments say what they do, or lie in unusual places."""

    PLAIN = 0
    FUTEX = auto()
    FUTEX2_WAIT = auto()  # (address, value, ...)
    FLOCK = auto()
    FCNTL = auto()
    CLONE = auto()
    SELECT = auto()
    POLL = auto()
    SPLICE = auto()  # (from, offset, to, ...)
    SENDFILE = auto()  # (to, from, ...)
    TEE = auto()  # (from, to, ...)
    MANY_MESSAGES = auto()  # returns a count of messages, not of bytes
    RECVMSG = auto()  # its flags come third, and the other receives' fourth
    CLOSE_RANGE = auto()
    PRCTL = auto()
    SOCKETCALL = auto()  # 32-bit x86 and others: every socket call, with its arguments behind a pointer
    RING_ENTER = auto()  # (ring, to submit, to wait for, ...)
    IPC = auto()  # the same for System V IPC, with its arguments one place later


_NAMES = {
    Op.FUTEX_WAIT: "futex futex_waitv futex_wait",
    Op.FUTEX_WAKE: "futex_wake futex_requeue",
    Op.SEMAPHORE: "semop semtimedop ipc",
    Op.SLEEP: "nanosleep clock_nanosleep",
    Op.POLL: "poll ppoll select _newselect old_select pselect6 epoll_wait epoll_pwait epoll_pwait2 "
    "io_uring_enter io_getevents io_pgetevents",
    Op.RESTART: "restart_syscall",
    Op.YIELD: "sched_yield",
    Op.CLOCK: "clock_gettime clock_gettime32 clock_gettime64 gettimeofday time",
    Op.WAIT_CHILD: "wait4 waitid waitpid",
    Op.NEW_PROCESS: "fork vfork",
    Op.NEW_TASK: "clone clone3",
    Op.RENAME: "prctl",
    Op.EXIT: "exit exit_group",
    Op.ACCEPT: "accept accept4",
    Op.SOCKET: "socket",
    Op.OPEN: "open openat openat2 creat memfd_create memfd_secret open_by_handle_at",
    Op.OPEN_OTHER: "eventfd eventfd2 epoll_create epoll_create1 timerfd_create signalfd signalfd4 "
    "inotify_init inotify_init1 fanotify_init pidfd_open io_uring_setup perf_event_open userfaultfd mq_open",
    Op.PIPE: "pipe pipe2",
    Op.SOCKET_PAIR: "socketpair",
    Op.DUPLICATE: "dup dup2 dup3",
    Op.CLOSE: "close",
    Op.CLOSE_RANGE: "close_range",
    Op.CONNECT: "connect",
    Op.LISTEN: "listen",
    Op.SOCKET_CONTROL: "bind shutdown setsockopt getsockopt getsockname getpeername socketcall",
    Op.SEND: "send sendto sendmsg sendmmsg",
    Op.RECEIVE: "recv recvfrom recvmsg recvmmsg",
    Op.WRITE: "write writev pwrite64 pwritev pwritev2 pwritev64 pwritev64v2 sendfile sendfile64 splice tee "
    "vmsplice copy_file_range",
    Op.READ: "read readv pread64 preadv preadv2 preadv64 preadv64v2",
    Op.SYNC: "fsync fdatasync sync_file_range sync_file_range2 arm_sync_file_range syncfs",
    Op.FILE_LOCK: "flock fcntl fcntl64",
}
_FAMILY_NAMES = {
    Family.FUTEX: "futex",
    Family.FUTEX2_WAIT: "futex_wait",
    Family.FLOCK: "flock",
    Family.FCNTL: "fcntl fcntl64",
    Family.CLONE: "clone",
    Family.SELECT: "select _newselect pselect6",
    Family.POLL: "poll ppoll",
    Family.SPLICE: "splice copy_file_range",
    Family.SENDFILE: "sendfile sendfile64",
    Family.TEE: "tee",
    Family.MANY_MESSAGES: "sendmmsg recvmmsg",
    Family.RECVMSG: "recvmsg",
    Family.CLOSE_RANGE: "close_range",
    Family.PRCTL: "prctl",
    Family.SOCKETCALL: "socketcall",
    Family.RING_ENTER: "io_uring_enter",
    Family.IPC: "ipc",
}
_OP_OF = {name: op for op, names in _NAMES.items() for name in names.split()}
_FAMILY_OF = {name: family for family, names in _FAMILY_NAMES.items() for name in names.split()}

# By number, from linux/net.h.
_SOCKETCALLS = """
    none socket bind connect listen accept getsockname getpeername socketpair send recv sendto recvfrom
    shutdown setsockopt getsockopt sendmsg recvmsg accept4 recvmmsg sendmmsg
"""
_SOCKETCALL_OPS = tuple(_OP_OF.get(name, Op.OTHER).value for name in _SOCKETCALLS.split())

# linux/futex.h: WAIT, LOCK_PI, WAIT_BITSET, WAIT_REQUEUE_PI and LOCK_PI2 sleep.
_FUTEX_COMMAND = 127
_FUTEX_WAITS = 1 << 0 | 1 << 6 | 1 << 9 | 1 << 11 | 1 << 13
_FUTEX_WAIT, _FUTEX_LOCK_PI, _FUTEX_TRYLOCK_PI, _FUTEX_LOCK_PI2 = 0, 6, 8, 13
_MUTEX_HAS_WAITERS = 2
_LOCK_UN = 8
_F_DUPFD, _F_DUPFD_CLOEXEC = 0, 1030
_F_SETLK, _F_SETLK64, _F_OFD_SETLK = 6, 13, 37  # the blocking variant of each is one higher
_MSG_PEEK, _MSG_ERRQUEUE = 0x2, 0x2000
_CLOSE_RANGE_CLOEXEC = 4
_PR_SET_NAME = 15
_SEMOP, _SEMTIMEDOP = 1, 4
_LARGEST_FD = 2**31 - 1

IS_MUTEX = 1
"""DETAIL of a FUTEX_WAIT on a lock that has one holder at a time."""
COUNTS_MESSAGES = -1
"""DETAIL of a SEND or RECEIVE whose result is no size."""
FROM_MEMORY = -2
"""DETAIL of a WRITE, which otherwise is the descriptor that the data comes from."""


def plain_name(call: str) -> str:
    """Without the suffix that 32-bit systems add for the width of a time."""
    return call.removesuffix("_time32").removesuffix("_time64")


def op_of(call: str) -> Op:
    return _OP_OF.get(plain_name(call), Op.OTHER)


def family_of(call: str) -> Family:
    return _FAMILY_OF.get(plain_name(call), Family.PLAIN)


@compiled
def _as_int(argument: int) -> int:
    """An `int` leaves the upper half of its register undefined. -1 where it was not recorded."""
    return -1 if argument == MISSING else ((argument & 0xFFFFFFFF) ^ 0x80000000) - 0x80000000


@compiled
def _futex(operation: int, value: int) -> tuple[int, int]:
    command = operation & _FUTEX_COMMAND
    if command == _FUTEX_TRYLOCK_PI or operation == MISSING:
        return Op.OTHER.value, 0
    waits = command < 16 and (_FUTEX_WAITS >> command) & 1
    contended = command == _FUTEX_WAIT and _as_int(value) == _MUTEX_HAS_WAITERS
    inherits = command in (_FUTEX_LOCK_PI, _FUTEX_LOCK_PI2)
    return Op.FUTEX_WAIT.value if waits else Op.FUTEX_WAKE.value, IS_MUTEX if contended or inherits else 0


@compiled
def _fcntl(command: int) -> int:
    if command in (_F_DUPFD, _F_DUPFD_CLOEXEC):
        return Op.DUPLICATE.value
    if command in (_F_SETLK, _F_SETLK64, _F_OFD_SETLK):
        return Op.FILE_UNLOCK.value  # or a lock that does not wait: the type lies behind a pointer
    return Op.FILE_LOCK.value if command - 1 in (_F_SETLK, _F_SETLK64, _F_OFD_SETLK) else Op.OTHER.value


@compiled
def interpret_arguments(entry: Record, op: int, family: int, numbered: bool) -> None:
    """Settles OP, SUBJECT and DETAIL of a call's entry, whose slots hold its first four arguments."""
    first, second, third, fourth = entry.slot[SUBJECT], entry.slot[DETAIL], entry.slot[VALUE], entry.slot[OP]
    subject, detail = first, second
    if family == Family.FUTEX:
        op, detail = _futex(second, third)
    elif family == Family.FUTEX2_WAIT:
        op, detail = _futex(_FUTEX_WAIT, second)
    elif family == Family.FLOCK and second & _LOCK_UN:
        op = Op.FILE_UNLOCK.value
    elif family == Family.FCNTL:
        op = _fcntl(_as_int(second))
    elif family == Family.CLONE and first != MISSING:
        op = Op.NEW_THREAD.value if first & CLONE_THREAD else Op.NEW_PROCESS.value
    elif (family == Family.SELECT and _as_int(first) == 0) or (
        family == Family.POLL and _as_int(second) == 0
    ):
        op = Op.SLEEP.value  # it watches no descriptor
    elif family == Family.SPLICE:
        subject, detail = third, _as_int(first)
    elif family == Family.TEE:
        subject, detail = second, _as_int(first)
    elif family == Family.SENDFILE:
        detail = _as_int(second)
    elif family == Family.CLOSE_RANGE:
        op = Op.OTHER.value if third & _CLOSE_RANGE_CLOEXEC else op
        detail = min(second & 0xFFFFFFFF, _LARGEST_FD)
    elif family == Family.PRCTL and _as_int(first) != _PR_SET_NAME:
        op = Op.OTHER.value
    elif family == Family.SOCKETCALL:
        op = _SOCKETCALL_OPS[first] if 0 <= first < len(_SOCKETCALL_OPS) else Op.OTHER.value
        subject, detail = MISSING, 0
    elif family == Family.RING_ENTER and _as_int(third) == 0:
        op = Op.OTHER.value  # it waits for nothing
    elif family == Family.IPC:
        op = op if first & 0xFFFF in (_SEMOP, _SEMTIMEDOP) else Op.OTHER.value
        subject, detail = second, 0
    elif op == Op.WRITE:
        detail = FROM_MEMORY
    elif op == Op.FUTEX_WAIT or (op == Op.CONNECT and numbered):
        detail = 0  # of connect a pointer, where LTTng gives the port
    elif op in (Op.SEND.value, Op.RECEIVE.value):
        detail = COUNTS_MESSAGES if family == Family.MANY_MESSAGES else 0
        flags = third if family == Family.RECVMSG else fourth
        if op == Op.RECEIVE and flags & (_MSG_PEEK | _MSG_ERRQUEUE):
            op = Op.PEEK.value
    entry.slot[OP], entry.slot[SUBJECT], entry.slot[DETAIL] = op, subject, detail
