"""The names of system calls by number, which differ from one architecture to the next."""

import functools
import re

import numpy as np
import system_calls  # type: ignore[import-untyped]

# As `uname -m` or perf prints it, and the table for it.
_TABLES = {
    r"x86_64|amd64": "x86_64",
    r"i[3-6]86|x86": "i386",
    r"aarch64(_be)?|arm64": "arm64",
    r"arm(v\d\w*|hf|el)?": "arm",
    r"riscv64": "riscv64",
    r"riscv32": "riscv32",
    r"(ppc|powerpc)64(le|el)?": "powerpc64",
    r"ppc|powerpc": "powerpc",
    r"s390x": "s390x",
    r"s390": "s390",
    r"loongarch64": "loongarch64",
}

# The commonest first, which settles a tie. riscv64 and loongarch64 number their calls as aarch64 does.
_CANDIDATES = ("x86_64", "aarch64", "armv7l", "i686", "ppc64le", "s390x")

# The 32-bit programs that a 64-bit kernel also runs, by the name of its table.
_COMPAT = {"x86_64": "i386", "arm64": "arm", "powerpc64": "powerpc", "s390x": "s390", "riscv64": "riscv32"}
# Since Linux 5.1, a new call has one number everywhere (include/uapi/asm-generic/unistd.h).
_FIRST_COMMON_NUMBER = 424
_NAMES_THAT_TELL = 100

# Roughly the logarithm of how much likelier a trace is to hold a call than to hold an obscure one.
_CONSTANT = "read write futex futex_time64 close ioctl epoll_wait epoll_pwait poll ppoll recvfrom sendto"
_COMMON = """
    openat mmap mmap2 munmap mprotect madvise brk rt_sigprocmask rt_sigaction rt_sigreturn recvmsg sendmsg
    writev pread64 pwrite64 fstat fstat64 newfstatat fstatat64 statx lseek _llseek fcntl fcntl64 epoll_ctl
    clock_nanosleep clock_nanosleep_time64 nanosleep clock_gettime clock_gettime64 accept4 getpid gettid
    sched_yield select _newselect pselect6 socketcall io_uring_enter
"""
_ORDINARY = """
    open stat stat64 lstat lstat64 access faccessat faccessat2 readlink readlinkat getdents64 readv recv send
    socket connect accept bind listen shutdown setsockopt getsockopt getsockname getpeername sendfile sendmmsg
    recvmmsg clone clone3 vfork execve exit exit_group wait4 waitid kill tgkill set_robust_list
    set_tid_address rseq arch_prctl prctl prlimit64 getrandom pipe pipe2 dup dup2 dup3 eventfd2 flock fsync
    fdatasync ftruncate unlink unlinkat getuid getuid32 geteuid geteuid32 getppid getpriority setpriority
    gettimeofday getrusage sched_getaffinity sched_setaffinity timerfd_settime setitimer mremap uname getcwd
    sigreturn sigaltstack restart_syscall epoll_create1 epoll_pwait2 io_submit io_getevents
"""
_WEIGHTS = {
    name: weight for weight, names in ((4, _ORDINARY), (6, _COMMON), (7, _CONSTANT)) for name in names.split()
}
_NO_SUCH_CALL = -4


def _table_of(architecture: str) -> str:
    name = architecture.strip().lower()
    return next((table for pattern, table in _TABLES.items() if re.fullmatch(pattern, name)), "")


def syscall_names(architecture: str) -> dict[int, str]:
    """Empty for an architecture that is not known."""
    table = _table_of(architecture)
    return dict(_names(table)) if table else {}


def common_names() -> dict[int, str]:
    """The calls whose number is the same on every architecture."""
    return {number: name for number, name in _names("arm64").items() if number >= _FIRST_COMMON_NUMBER}


def compat_architecture(architecture: str) -> str:
    """That of the 32-bit programs which this kernel can run, or an empty string."""
    return _COMPAT.get(_table_of(architecture), "")


def wide_architecture(architecture: str) -> str:
    """The 64-bit architecture that runs this one's programs."""
    table = _table_of(architecture)
    return next((wide for wide, narrow in _COMPAT.items() if narrow == table), architecture)


def likelihood(names: dict[int, str], number: int) -> int:
    """Roughly the logarithm of how often programs make this call."""
    return _WEIGHTS.get(names[number], 0) if number in names else _NO_SUCH_CALL


def architecture_with(calls: set[str]) -> str | None:
    """The one whose set of calls is most like this. None where they are too few to tell."""

    def likeness(architecture: str) -> float:
        known = set(syscall_names(architecture).values())
        return len(known & calls) / len(known | calls)

    return max(_CANDIDATES, key=likeness) if len(calls) >= _NAMES_THAT_TELL else None


@functools.cache
def _names(table: str) -> dict[int, str]:
    return {number: name for name, number in system_calls.syscalls().load_arch_table(table).items()}


def guess_architecture(numbers: np.ndarray) -> str | None:
    """The architecture on which these calls are the likeliest to have been made. None without any."""
    distinct, counts = np.unique(numbers[numbers >= 0], return_counts=True)
    if not len(distinct):
        return None
    # A loop repeats one call without adding much evidence.
    evidence = np.log2(counts + 1)

    def plausibility(architecture: str) -> float:
        names = syscall_names(architecture)
        return float(evidence @ [likelihood(names, call) for call in distinct.tolist()])

    return max(_CANDIDATES, key=plausibility)
