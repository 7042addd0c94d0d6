"""Keeps beside a trace what names and unwinds its stacks, so that the study opens on any machine.

Of a binary it keeps the symbols, the unwinding tables and a program's own debug information, and no code.
"""

import contextlib
import hashlib
import json
import os
import re
import shutil
import stat
import tempfile
import time
from collections.abc import Callable, Sequence
from pathlib import Path

from bperf_gui.recording import machine
from bperf_gui.recording.code.nameless import why_nameless
from bperf_gui.recording.code.remote_code import RemoteCode
from bperf_gui.recording.plan import RecordingPlan
from bperf_gui.recording.processes import MappedFile, Process, cpu_times
from bperf_gui.recording.runtimes.hotspot import code_cache, jvm_library
from bperf_gui.recording.tracers.tracer import run_tool
from bperf_gui.support.errors import BperfError
from bperf_gui.support.progress import Progress
from bperf_gui.support.units import printable
from bperf_gui.symbols.elf import Elf, copy_without_code, read_elf
from bperf_gui.symbols.go_files import keep_go_table, kept_path
from bperf_gui.symbols.jvm_map import jvm_map_name, write_jvm_map
from bperf_gui.symbols.paths import is_program
from bperf_gui.symbols.search import (
    ANY_PROCESS,
    GATHERED,
    INDEX,
    KALLSYMS,
    KERNEL,
    Mapped,
    Search,
    SymbolOptions,
)

JIT_MAPS = Path("/tmp")
_JIT_LINE = re.compile(rb"(0x)?[0-9a-fA-F]+ (0x)?[0-9a-fA-F]+ .")
_KERNEL_CODE = re.compile(r"0*[1-9a-f][0-9a-f]* [tTwW] ")
# A process that ran for less than this is not the one under load.
_BUSY_NS = 20_000_000


class Gatherer:
    """`begin` comes before each run and `gather` after it. What cannot be gathered becomes a warning."""

    def __init__(self, plan: RecordingPlan, study: Path, warnings: list[str]) -> None:
        self._plan, self._folder, self._warnings = plan, study / GATHERED, warnings
        self._copies: dict[object, str | None] = {}

    def foresee(self, tell: Callable[[str], None]) -> None:
        """Before the first load: tells which of the servers that run now will have no names."""
        for process in map(Process, self._plan.pids or cpu_times()):
            if (why := why_nameless(process)) and (self._plan.pids or process.listens()):
                tell(_nameless(process.name, why))

    def begin(self) -> None:
        self._began, self._times = time.time(), cpu_times()

    def gather(self, trace: Path, progress: Progress) -> None:
        try:
            self._gather(trace, progress)
        except OSError as error:
            self._warn(f"the symbols of {trace.name} could not be kept ({error.strerror}); it may lack names")

    def _gather(self, trace: Path, progress: Progress) -> None:
        own = trace.parent / GATHERED / trace.stem
        own.mkdir(parents=True, exist_ok=True)
        self._folder.mkdir(exist_ok=True)
        now = cpu_times()
        ran = {
            pid: abs(ns - self._times.get(pid, 0)) for pid, ns in now.items() if ns != self._times.get(pid)
        }
        index: dict[int, dict[str, str | None]] = {
            ANY_PROCESS: {KERNEL: self._kernel(os.uname().release, lambda: machine.proc_text(KALLSYMS))}
        }
        for process in map(Process, self._plan.pids or ran):
            progress.check()
            files = process.files()
            for file in files:
                if (key := (file.device, file.inode)) not in self._copies:
                    self._copies[key] = self._keep(process.reach(file), file.path, process.root)
                index.setdefault(process.pid, {})[file.path] = self._copies[key]
            _keep_jit_code(process, files, own, progress)
            # Warn only if the user asked for stacks.
            if self._plan.stacks and ran.get(process.pid, 0) >= _BUSY_NS and (why := why_nameless(process)):
                self._warn(_nameless(process.name, why))
        index[ANY_PROCESS] |= self._of_ended_processes(trace, own, set(now))
        _write_index(own, index)

    def gather_from(self, there: RemoteCode, trace: Path, pids: Sequence[int] = ()) -> None:
        """For another machine's trace, while its shell is open. By default, of all that ran."""
        own = trace.parent / GATHERED / trace.stem
        own.mkdir(parents=True, exist_ok=True)
        self._folder.mkdir(exist_ok=True)
        index: dict[int, dict[str, str | None]] = {
            ANY_PROCESS: {KERNEL: self._kernel(f"of-{there.host}", there.kernel_symbols)}
        }
        for pid in pids or there.that_ran():
            files = there.files(pid)
            for file in files:
                if (key := (there.host, file.device, file.inode)) not in self._copies:
                    self._copies[key] = self._fetch(there, pid, file, trace.parent)
                index.setdefault(pid, {})[file.path] = self._copies[key]
            listed = there.jit_map(pid, bool(jvm_library(files))).encode() if files else b""
            if lines := list(filter(_JIT_LINE.match, listed.splitlines(keepends=True))):
                (own / f"perf-{pid}.map").write_bytes(b"".join(lines))
        _write_index(own, index)

    def _fetch(self, there: RemoteCode, pid: int, file: MappedFile, scratch: Path) -> str | None:
        """The copy's name. The whole file, and its debug file, are here only meanwhile."""
        with tempfile.TemporaryDirectory(dir=scratch) as folder:
            root = Path(folder)
            if not there.fetch(pid, [f"map_files/{file.link}", f"root{file.path}"], root / "binary"):
                return None
            if (elf := read_elf(root / "binary")) and elf.build_id.isalnum():
                debug = Path(".build-id", elf.build_id[:2], f"{elf.build_id[2:]}.debug")
                (root / debug).parent.mkdir(parents=True)
                there.fetch(pid, [f"root/usr/lib/debug/{debug}"], root / debug)
            return self._keep(root / "binary", file.path, root)

    def _of_ended_processes(self, trace: Path, own: Path, running: set[int]) -> dict[str, str | None]:
        """perf lists their build ids. The command's own program may have none."""
        for path in JIT_MAPS.glob("perf-*.map"):
            with contextlib.suppress(OSError, ValueError):
                if (
                    int(path.stem.removeprefix("perf-")) not in running
                    and path.lstat().st_mtime >= self._began
                ):
                    _copy_jit_map(path, own / path.name, None)
        with contextlib.suppress(BperfError):
            listing = run_tool(
                ["perf", "buildid-list", "--force", f"--input={trace}"], {"DEBUGINFOD_URLS": ""}
            )
            for build_id, path in re.findall(r"^([0-9a-f]+) +(/.*)$", listing, re.MULTILINE):
                if not (self._folder / build_id).exists():
                    self._keep(Path(path), path, Path("/"), build_id)
        if not (program := self._plan.command and shutil.which(self._plan.command[0])):
            return {}
        real = Path(program).resolve()
        return {str(real): self._keep(real, str(real), Path("/"))}

    def _keep(self, file: Path | None, path: str, root: Path, build_id: str = "") -> str | None:
        """The copy's name."""
        if (
            not file
            or not (elf := read_elf(file))
            or (build_id and not elf.build_id.startswith(build_id[:16]))
        ):
            return None
        with file.open("rb") as content:
            name = elf.build_id or hashlib.file_digest(content, "sha1").hexdigest()
        if not (self._folder / name).exists():
            with_lines = is_program(path)
            search, debug = Search(SymbolOptions(root=root), self._folder), None
            self._copy(elf, name, with_lines)
            if elf.build_id and not (elf.has_lines if with_lines else ".symtab" in elf.sections):
                others = search.binaries(Mapped(path, elf.build_id))
                if debug := next(
                    (one for one in others if one.is_debug_file and ".symtab" in one.sections), None
                ):
                    self._copy(debug, f"{name}.debug", with_lines)
            shared = search.shared_debug_file(debug or elf) if with_lines else None
            if shared and not (self._folder / f"{shared.build_id}.debug").exists():
                self._copy(shared, f"{shared.build_id}.debug", with_lines)
        return name

    def _copy(self, elf: Elf, name: str, with_lines: bool) -> None:
        try:
            with elf.path.open("rb") as source, (self._folder / name).open("wb") as target:
                copy_without_code(source, target, with_lines)
            keep_go_table(elf, self._folder / name)
        except BaseException:
            kept_path(self._folder / name).unlink(missing_ok=True)
            (self._folder / name).unlink(missing_ok=True)
            raise

    def _kernel(self, which: str, symbols: Callable[[], str]) -> str | None:
        name = f"{KALLSYMS}-{which.replace('/', '-')}"
        if not (self._folder / name).exists():
            lines = list(filter(_KERNEL_CODE.match, symbols().splitlines(keepends=True)))
            if not lines:
                return None
            (self._folder / name).write_text("".join(lines), encoding="utf-8")
        return name

    def _warn(self, warning: str) -> None:
        if warning not in self._warnings:
            self._warnings.append(warning)


def foresee_there(there: RemoteCode, tell: Callable[[str], None]) -> None:
    for name, why in there.nameless().items():
        tell(_nameless(f"{name} on {there.host}", why))


def _nameless(program: str, why: str) -> str:
    return printable(f"the stacks of {program} will not name its own functions: {why}")


def _write_index(own: Path, index: dict[int, dict[str, str | None]]) -> None:
    listed = {pid: {path: name for path, name in files.items() if name} for pid, files in index.items()}
    (own / INDEX).write_text(json.dumps(listed, indent=1), encoding="utf-8")


def _keep_jit_code(process: Process, files: list[MappedFile], own: Path, progress: Progress) -> None:
    if library := jvm_library(files):
        with contextlib.suppress(BperfError), code_cache(process, library) as code:
            write_jvm_map(own / jvm_map_name(process.pid), code.read(progress))
            return
    _copy_jit_map(process.jit_map, own / f"perf-{process.pid}.map", process.status("Uid"))


def _copy_jit_map(source: Path, target: Path, owners: list[int] | None) -> bool:
    """Anyone may have put a link there, and root is reading: only a plain file's lines of code are taken."""
    try:
        descriptor = os.open(source, os.O_RDONLY | os.O_NOFOLLOW | os.O_NONBLOCK)
    except OSError:
        return False
    status = os.fstat(descriptor)
    if not stat.S_ISREG(status.st_mode) or (owners and status.st_uid not in owners):
        os.close(descriptor)
        return False
    with os.fdopen(descriptor, "rb") as lines, target.open("wb") as copy:
        copy.writelines(filter(_JIT_LINE.match, lines))
    return True
