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
    r"loongarch64": "loongarch64",
}

# The commonest first, which settles a tie. riscv64 and loongarch64 number their calls as aarch64 does.
_CANDIDATES = ("x86_64", "aarch64", "armv7l", "i686", "ppc64le", "s390x")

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


def syscall_names(architecture: str) -> dict[int, str]:
    """Empty for an architecture that is not known."""
    for pattern, table in _TABLES.items():
        if re.fullmatch(pattern, architecture.strip().lower()):
            return dict(_names(table))
    return {}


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
        weights = [
            _WEIGHTS.get(names[call], 0) if call in names else _NO_SUCH_CALL for call in distinct.tolist()
        ]
        return float(evidence @ weights)

    return max(_CANDIDATES, key=plausibility)
