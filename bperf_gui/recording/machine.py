"""Facts about this machine and its user, all read without changing anything."""

import contextlib
import os
import pwd
import re
from pathlib import Path
from typing import NamedTuple

PROC = Path("/proc")
MEMORY_SHARE = 1 / 8
"""Of the free memory, for all CPUs' buffers together: more would squeeze the program under study."""

_TCP_LISTEN = "0A"


class Account(NamedTuple):
    uid: int
    gid: int
    groups: list[int]
    environment: dict[str, str]


def is_root() -> bool:
    return os.geteuid() == 0


def calling_user() -> Account | None:
    """Whoever became root through sudo or pkexec; None if nobody did."""
    number = os.environ.get("SUDO_UID") or os.environ.get("PKEXEC_UID") or ""
    if not is_root() or not number.isdecimal() or not int(number):
        return None
    uid = int(number)
    try:
        user = pwd.getpwuid(uid)
    except KeyError:  # Containers often have no entry for their user.
        group = os.environ.get("SUDO_GID", "")
        return Account(uid, int(group) if group.isdecimal() else uid, [], {})
    names = {"HOME": user.pw_dir, "USER": user.pw_name, "LOGNAME": user.pw_name}
    return Account(uid, user.pw_gid, os.getgrouplist(user.pw_name, user.pw_gid), names)


def proc_text(name: str) -> str:
    with contextlib.suppress(OSError):
        return (PROC / name).read_text(errors="replace")
    return ""


def busy_seconds(stat: str) -> float:
    """Of all CPUs since the boot, from the text of /proc/stat."""
    ticks = stat.split(maxsplit=8)[1:8]
    idle = 3, 4  # That, and waiting for a disk.
    return sum(int(count) for at, count in enumerate(ticks) if at not in idle) / os.sysconf("SC_CLK_TCK")


def buffer_mib(asked: int | None, usual: int, meminfo: str, cpus: int) -> int:
    """For each CPU. A power of two, as LTTng and perf require: what was asked for is rounded up."""
    if asked:
        return 1 << (asked - 1).bit_length()
    free = re.search(r"MemAvailable:\s*(\d+) kB", meminfo)
    affordable = int(int(free[1]) / 1024 * MEMORY_SHARE / cpus) if free else usual
    return 1 << max(min(usual, affordable), 1).bit_length() - 1


def is_running(pid: int) -> bool:
    return proc_text(f"{pid}/stat").rpartition(") ")[2][:1] not in ("", "Z")


def listeners(folder: str = "net") -> list[list[str]]:
    """The rows of the kernel's tables for TCP sockets that listen."""
    tables = (proc_text(f"{folder}/{table}") for table in ("tcp", "tcp6"))
    rows = (line.split() for table in tables for line in table.splitlines()[1:])
    return [row for row in rows if row[3] == _TCP_LISTEN]


def is_listening(port: int) -> bool:
    """Read from the kernel's tables, since a trial connection would be a request to the server."""
    return any(row[1].endswith(f":{port:04X}") for row in listeners())
