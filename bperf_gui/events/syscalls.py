"""What each system call does, by its name and arguments."""

from enum import IntEnum

from bperf_gui.events.model import CLONE_THREAD, DETAIL, OP, SUBJECT, VALUE
from bperf_gui.support.compiled import Record, compiled
from bperf_gui.tables.kinds import Op
from bperf_gui.tables.schema import MISSING


class Family(IntEnum):
    """Calls whose arguments say what they do, or lie in unusual places."""

    PLAIN = 0
    FUTEX = 1
    FLOCK = 2
    FCNTL = 3
    CLONE = 4
    SELECT = 5
    POLL = 6
    SPLICE = 7
    MANY_MESSAGES = 8  # returns a count of messages, not of bytes


_NAMES = {
    Op.FUTEX_WAIT: "futex futex_time64 futex_waitv futex_wait",
    Op.FUTEX_WAKE: "futex_wake",
    Op.SLEEP: "nanosleep clock_nanosleep clock_nanosleep_time64",
    Op.POLL: "poll ppoll ppoll_time64 select _newselect pselect6 pselect6_time64 epoll_wait epoll_pwait "
    "epoll_pwait2 io_uring_enter",
    Op.YIELD: "sched_yield",
    Op.WAIT_CHILD: "wait4 waitid waitpid",
    Op.NEW_PROCESS: "fork vfork",
    Op.NEW_TASK: "clone clone3",
    Op.EXIT: "exit exit_group",
    Op.ACCEPT: "accept accept4",
    Op.SOCKET: "socket",
    Op.OPEN: "open openat openat2 creat memfd_create open_by_handle_at",
    Op.OPEN_OTHER: "eventfd eventfd2 epoll_create epoll_create1 timerfd_create signalfd signalfd4 "
    "inotify_init inotify_init1 pidfd_open io_uring_setup perf_event_open",
    Op.PIPE: "pipe pipe2",
    Op.SOCKET_PAIR: "socketpair",
    Op.DUPLICATE: "dup dup2 dup3",
    Op.CLOSE: "close",
    Op.CONNECT: "connect",
    Op.LISTEN: "listen",
    Op.SOCKET_CONTROL: "bind shutdown setsockopt getsockopt getsockname getpeername",
    Op.SEND: "send sendto sendmsg sendmmsg",
    Op.RECEIVE: "recv recvfrom recvmsg recvmmsg recvmmsg_time64",
    Op.WRITE: "write writev pwrite64 pwritev pwritev2 sendfile sendfile64 splice",
    Op.READ: "read readv pread64 preadv preadv2",
    Op.SYNC: "fsync fdatasync sync_file_range syncfs",
    Op.FILE_LOCK: "flock fcntl fcntl64",
}
_FAMILY_NAMES = {
    Family.FUTEX: "futex futex_time64",
    Family.FLOCK: "flock",
    Family.FCNTL: "fcntl fcntl64",
    Family.CLONE: "clone",
    Family.SELECT: "select _newselect pselect6 pselect6_time64",
    Family.POLL: "poll ppoll ppoll_time64",
    Family.SPLICE: "splice",
    Family.MANY_MESSAGES: "sendmmsg recvmmsg recvmmsg_time64",
}
OP_OF = {name: op for op, names in _NAMES.items() for name in names.split()}
FAMILY_OF = {name: family for family, names in _FAMILY_NAMES.items() for name in names.split()}

# linux/futex.h: WAIT, LOCK_PI, WAIT_BITSET, WAIT_REQUEUE_PI and LOCK_PI2 sleep.
_FUTEX_COMMAND = 127
_FUTEX_WAITS = 1 << 0 | 1 << 6 | 1 << 9 | 1 << 11 | 1 << 13
_FUTEX_WAIT, _FUTEX_LOCK_PI, _FUTEX_TRYLOCK_PI, _FUTEX_LOCK_PI2 = 0, 6, 8, 13
_MUTEX_HAS_WAITERS = 2
_LOCK_UN = 8
_F_DUPFD, _F_DUPFD_CLOEXEC = 0, 1030
_F_SETLK, _F_SETLK64, _F_OFD_SETLK = 6, 13, 37  # each has a waiting twin, one higher

IS_MUTEX = 1
"""DETAIL of a FUTEX_WAIT on a lock that has one holder at a time."""
COUNTS_MESSAGES = -1
"""DETAIL of a SEND or RECEIVE whose result is no size."""


@compiled
def interpret_arguments(entry: Record, family: int, numbered: bool) -> None:
    """Settles OP, SUBJECT and DETAIL of a call's entry, whose last three slots hold its arguments."""
    op, detail = entry.slot[OP], entry.slot[DETAIL]
    if family == Family.FUTEX:
        command = detail & _FUTEX_COMMAND
        waits = command < 16 and (_FUTEX_WAITS >> command) & 1
        op = Op.FUTEX_WAIT.value if waits else Op.FUTEX_WAKE.value
        if command == _FUTEX_TRYLOCK_PI or detail == MISSING:
            op = Op.OTHER.value
        contended = command == _FUTEX_WAIT and entry.slot[VALUE] == _MUTEX_HAS_WAITERS
        inherits = command in (_FUTEX_LOCK_PI, _FUTEX_LOCK_PI2)
        detail = IS_MUTEX if contended or inherits else 0
    elif family == Family.FLOCK and detail & _LOCK_UN:
        op = Op.FILE_UNLOCK.value
    elif family == Family.FCNTL:
        if detail in (_F_DUPFD, _F_DUPFD_CLOEXEC):
            op = Op.DUPLICATE.value
        elif detail in (_F_SETLK, _F_SETLK64, _F_OFD_SETLK):
            op = Op.FILE_UNLOCK.value  # or a lock that does not wait: the type lies behind a pointer
        elif detail - 1 not in (_F_SETLK, _F_SETLK64, _F_OFD_SETLK):
            op = Op.OTHER.value
    elif family == Family.CLONE and entry.slot[SUBJECT] != MISSING:
        op = Op.NEW_THREAD.value if entry.slot[SUBJECT] & CLONE_THREAD else Op.NEW_PROCESS.value
    elif (family == Family.SELECT and entry.slot[SUBJECT] == 0) or (family == Family.POLL and detail == 0):
        op = Op.SLEEP.value  # it watches no descriptor
    elif family == Family.SPLICE and numbered:
        entry.slot[SUBJECT] = entry.slot[VALUE]
    elif op == Op.CONNECT and numbered:
        detail = 0  # a pointer, where LTTng gives the port
    elif op in (Op.SEND.value, Op.RECEIVE.value):
        detail = COUNTS_MESSAGES if family == Family.MANY_MESSAGES else 0
    entry.slot[OP], entry.slot[DETAIL] = op, detail
