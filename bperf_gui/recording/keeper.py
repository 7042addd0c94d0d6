"""A script that runs one command, and in the end stops everything that the command started.

As a subreaper it inherits even the processes that daemonise, which a process group would miss.
It answers `ready`, reads its order as a line of JSON, and later answers with the command's status or
why it did not start. The end of its input is the sign to clean up, so that happens even if B-Perf is killed.
The command's output goes to this script's standard error. It imports only the standard library.
"""

import contextlib
import ctypes
import json
import os
import select
import signal
import subprocess
import sys
import time
from collections import defaultdict

PR_SET_NAME, PR_SET_CHILD_SUBREAPER = 15, 36
GRACE_S = 3.0


def answer(message: object) -> None:
    with contextlib.suppress(BrokenPipeError):
        os.write(sys.stdout.fileno(), json.dumps(message).encode() + b"\n")


def reap(command: int) -> bool:
    """Collects the children that have ended, and says whether any is left."""
    with contextlib.suppress(ChildProcessError):
        while True:
            pid, status = os.waitpid(-1, os.WNOHANG)
            if not pid:
                return True
            if pid == command:
                answer(os.waitstatus_to_exitcode(status))
    return False


def signal_descendants(number: int) -> None:
    children = defaultdict(list)
    for pid in filter(str.isdecimal, os.listdir("/proc")):  # noqa: PTH208
        with contextlib.suppress(OSError, IndexError), open(f"/proc/{pid}/stat", "rb") as stat:  # noqa: PTH123
            children[int(stat.read().rpartition(b")")[2].split()[1])].append(int(pid))
    family = children.pop(os.getpid(), [])
    for member in family:
        family += children.pop(member, [])
        with contextlib.suppress(OSError):
            os.kill(member, number)


def clean_up(command: int) -> None:
    began = time.monotonic()
    if reap(command):
        signal_descendants(signal.SIGTERM)
    # A setuid child cannot be killed at all, so the wait has an end.
    while reap(command) and (waited := time.monotonic() - began) < 3 * GRACE_S:
        if waited > GRACE_S:
            signal_descendants(signal.SIGKILL)
        time.sleep(0.02)


def supervise(command: int) -> None:
    """Until the input ends. Python runs no handler for a signal that comes just before a blocking read."""
    signals, wake_up = os.pipe2(os.O_NONBLOCK | os.O_CLOEXEC)
    signal.set_wakeup_fd(wake_up, warn_on_full_buffer=False)
    signal.signal(signal.SIGCHLD, lambda *_: None)
    reap(command)
    while signals in select.select([signals, sys.stdin], [], [])[0]:
        os.read(signals, 4096)
        reap(command)


def main() -> None:
    prctl = ctypes.CDLL(None).prctl
    prctl(PR_SET_CHILD_SUBREAPER, 1, 0, 0, 0)
    prctl(
        PR_SET_NAME, b"bperf", 0, 0, 0
    )  # Under the name python, it could be mistaken for part of the program under study.
    answer("ready")
    order = sys.stdin.readline()
    if not order:
        return
    try:
        command = subprocess.Popen(
            **json.loads(order), stdin=subprocess.DEVNULL, stdout=sys.stderr, start_new_session=True
        )
    except OSError as error:
        answer(error.strerror)
        return
    supervise(command.pid)
    clean_up(command.pid)


if __name__ == "__main__":
    main()
