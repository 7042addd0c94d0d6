"""Finds the files that name a recording's code. One is used only on evidence that it is the one that ran."""

import contextlib
import functools
import json
import os
import platform
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path, PurePosixPath
from typing import NamedTuple

from bperf_gui.support.plain_files import has_content, read_up_to
from bperf_gui.symbols.elf import Elf, read_elf, same_build
from bperf_gui.symbols.jvm_map import jvm_map_name

GATHERED = "symbols"
"""The folder beside the traces that `bperf record` fills. In it, each trace has a folder of its own name."""
INDEX = "binaries.json"
"""For each pid and path, the name of the copy."""
ANY_PROCESS = 0
KALLSYMS = "kallsyms"
KERNEL = "[kernel.kallsyms]"

_LARGEST_INDEX = 256 << 20
_DEBUG = "usr/lib/debug"
_KERNEL_NOTES = Path("/sys/kernel/notes")


class SymbolOptions(NamedTuple):
    file: Path | None = None
    """`--symbols`"""
    root: Path | None = None
    """`--symfs`: a copy of the traced machine's files, or any folder that has the binaries."""


NO_SYMBOLS = SymbolOptions()


class Mapped(NamedTuple):
    """Something that held code, as the recording describes it."""

    path: str
    build_id: str = ""
    pid: int = 0
    """A process that had it mapped."""
    inode: int = 0
    offset: int | None = None
    """Where its executable mapping starts in the file. For the kernel, the address of `_text`."""
    size: int = 0


@dataclass(frozen=True)
class Search:
    options: SymbolOptions
    trace: Path
    hostname: str = ""
    """Of the traced machine, where the recording says."""

    @property
    def is_this_machine(self) -> bool:
        return self.hostname == platform.node()

    @functools.cached_property
    def _gathered(self) -> list[Path]:
        """The trace's own folder first."""
        names = [self.trace.stem, self.trace.name, ""]
        folders = (above / GATHERED / name for above in self.trace.absolute().parents[:2] for name in names)
        return [folder for folder in dict.fromkeys(folders) if folder.is_dir()]

    @functools.cached_property
    def _index(self) -> dict[tuple[int, str], Path]:
        for folder in self._gathered:
            with contextlib.suppress(OSError, ValueError, TypeError, AttributeError):
                listed = json.loads(read_up_to(folder / INDEX, _LARGEST_INDEX))
                return {
                    (int(pid), path): copy
                    for pid, files in listed.items()
                    for path, name in files.items()
                    for above in self._gathered
                    if (copy := above / Path(name).name).is_file()
                }
        return {}

    def has_copy(self, mapped: Mapped) -> bool:
        """`bperf record` kept this process's file."""
        return (mapped.pid, mapped.path) in self._index

    def binaries(self, mapped: Mapped) -> list[Elf]:
        """The binary and its debug files, as far as they are found."""
        found = [
            elf for path, is_meant in self._candidates(mapped) if (elf := _fitting(path, mapped, is_meant))
        ]
        if found and not mapped.build_id:
            found = found[:1]
            if found[0].build_id:
                found += self.binaries(mapped._replace(build_id=found[0].build_id))
        for elf in list(found):
            folder, link = elf.path.parent, elf.debug_link
            linked = (folder / link, folder / ".debug" / link, Path("/", _DEBUG, *folder.parts[1:], link))
            own = Mapped(mapped.path, elf.build_id)
            found += filter(None, (_fitting(path, own, False) for path in linked if link))
        return list(dict.fromkeys(found))

    def shared_debug_file(self, elf: Elf) -> Elf | None:
        """The one that `dwz` has made, if this file's debug information refers to one."""
        if not elf.shared_build_id:
            return None
        wanted = Mapped(os.path.normpath(elf.path.resolve().parent / elf.shared_path), elf.shared_build_id)
        found = (read_elf(path, has_code=False) for path, _ in self._candidates(wanted))
        return next((one for one in found if one and same_build(one.build_id, wanted.build_id)), None)

    def _candidates(self, mapped: Mapped) -> Iterator[tuple[Path, bool]]:
        """Each with whether it may be trusted without a build id."""
        (given, root), path, build = self.options, PurePosixPath(mapped.path), mapped.build_id
        if copy := self._index.get((mapped.pid, mapped.path), self._index.get((ANY_PROCESS, mapped.path))):
            yield copy, True
        if given:
            yield given, given.name.removesuffix(".debug") == path.name
        if root and path.is_absolute() and ".." not in path.parts:
            yield root.joinpath(*path.parts[1:]), True
            yield root / path.name, True
        if path.is_absolute():
            yield Path(path), self._is_same_file(mapped)
        if build.isalnum():
            for folder in self._gathered:
                yield from ((folder / build, False), (folder / f"{build}.debug", False))
            tail = f".build-id/{build[:2]}/{build[2:]}"
            for folder in [*([root, root / _DEBUG] if root else []), Path("/", _DEBUG)]:
                yield from ((folder / tail, False), (folder / f"{tail}.debug", False))
            yield Path(os.environ.get("HOME", "/"), ".debug") / tail / "elf", False  # perf's own cache

    def _is_same_file(self, mapped: Mapped) -> bool:
        with contextlib.suppress(OSError, ValueError):
            status = Path(mapped.path).stat()
            is_older = status.st_ctime < self.trace.stat().st_mtime
            return self.is_this_machine and status.st_ino == mapped.inode and is_older
        return False

    def jit_map(self, pid: int) -> Path | None:
        root = self.options.root
        folders = [*self._gathered, *([root / "tmp", root] if root else []), self.trace.parent]
        folders += [Path("/tmp")] * self._is_this_boot()
        paths = [folder / jvm_map_name(pid) for folder in self._gathered]
        return next(filter(has_content, [*paths, *(folder / f"perf-{pid}.map" for folder in folders)]), None)

    def _is_this_boot(self) -> bool:
        """After a restart, the pid is another process's."""
        with contextlib.suppress(OSError):
            return self.is_this_machine and Path("/proc/1").stat().st_mtime < self.trace.stat().st_mtime
        return False

    def kernel_lists(self, mapped: Mapped) -> Iterator[tuple[Path, bool]]:
        """Copies of /proc/kallsyms, each with whether it is known to be of the same build."""
        given, root = self.options
        folders = [*self._gathered, *([root / "proc", root] if root else []), self.trace.parent]
        paths = [
            path for path in (given, self._index.get((ANY_PROCESS, KERNEL))) if path and KALLSYMS in path.name
        ]
        yield from (
            (path, False) for path in [*paths, *(one / KALLSYMS for one in folders)] if has_content(path)
        )
        with contextlib.suppress(OSError, ValueError):
            if mapped.build_id and bytes.fromhex(mapped.build_id) in _KERNEL_NOTES.read_bytes():
                yield Path("/proc", KALLSYMS), True


def _fitting(path: Path, mapped: Mapped, is_meant: bool) -> Elf | None:
    if not (mapped.build_id or is_meant) or not (elf := read_elf(path)):
        return None
    return elf if not mapped.build_id or same_build(elf.build_id, mapped.build_id) else None
