"""The watched machine, this one or another. A shell runs its rings, and removes them when its input ends."""

import contextlib
import os
import re
import shlex
from collections.abc import Iterator, Sequence
from pathlib import Path

from bperf_gui.recording import machine
from bperf_gui.recording.containers import Census
from bperf_gui.recording.plan import Host
from bperf_gui.recording.shell import Shell, reached
from bperf_gui.recording.tracers.tracer import last_line
from bperf_gui.state.containers import Containers
from bperf_gui.support.errors import BperfError
from bperf_gui.support.progress import Progress


class Target:
    """Made by `reached_target`. Only one thread may use it. A command is never cut short, as the
    shell must stay in step for the snapshot that follows a request to stop."""

    def __init__(self, shell: Shell, host: Host | None, folder: Path) -> None:
        self.shell, self.host, self.folder = shell, host, folder
        cpus = last_line(self.run("getconf _NPROCESSORS_ONLN || nproc || :"))
        self.cpus = max(int(cpus), 1) if cpus.isdecimal() else 1
        self.name = last_line(self.run("uname -n || :")) if host else os.uname().nodename
        self.proc = Path("/proc") if host else machine.PROC

    def run(self, command: str) -> str:
        return self.shell.run(command, Progress())

    def read(self, files: Sequence[Path]) -> list[str]:
        """Empty for a file that is not there."""
        if not self.host:
            return [_text_of(file) for file in files]
        answer = self.run("".join(f"cat {shlex.quote(str(file))} 2>/dev/null; echo @@; " for file in files))
        return re.split(r"@@\n", answer)[: len(files)]

    def containers(self) -> Containers:
        census = Census(self.run, self.proc)
        census.take()
        return census.found()

    def free_bytes(self) -> int | None:
        """Where the rings are written."""
        words = last_line(self.run("df -Pk . || :")).split()
        return next(
            (int(words[at - 1]) << 10 for at, word in enumerate(words) if re.fullmatch(r"\d+%", word)), None
        )

    def move_here(self, name: str, file: Path) -> None:
        if not self.host:
            (self.folder / name).rename(file)
            return
        self.shell.fetch(self.folder / name, file, Progress())
        self.run(f"rm {shlex.quote(name)}")


def _text_of(file: Path) -> str:
    with contextlib.suppress(OSError):
        return file.read_text(errors="replace")
    return ""


@contextlib.contextmanager
def reached_target(
    host: Host | None, scratch: Path, warnings: list[str], progress: Progress
) -> Iterator[Target]:
    """`scratch` is removed in the end, even if this program is killed: raw rings hold programs' own bytes."""
    with contextlib.ExitStack() as held:
        shell, folder = held.enter_context(reached((), warnings, progress)), scratch
        shell.at_exit(f"cd /; rm -rf {shlex.quote(str(scratch))}", progress)
        if host:
            try:
                shell = held.enter_context(reached(host.command, warnings, progress))
                shell.run("folder=", progress)
                shell.at_exit('cd /; [ -z "$folder" ] || rm -rf "$folder"', progress)
                made = 'folder=$(mktemp -d "${TMPDIR:-/tmp}/bperf-XXXXXX") && cd "$folder" && pwd'
                folder = Path(shell.run(made, progress).strip())
            except BperfError as error:
                raise BperfError(f"{host.name}: {error}") from None
        shell.run(f"umask 077 && cd {shlex.quote(str(folder))}", progress)
        yield Target(shell, host, folder)
