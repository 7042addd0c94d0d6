"""Searches a folder or an archive for traces."""

import contextlib
import os
import stat
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import NamedTuple

from bperf_gui.inputs import archives
from bperf_gui.inputs.file_names import RESULTS, WORKLOAD_LOG, session_of, stem_of
from bperf_gui.inputs.kinds import (
    CTF,
    CTF_COMPANION,
    CTF_STREAM,
    HEAD,
    METADATA,
    PERF_DATA,
    PERF_HEADER_FILE,
    is_ctf_folder,
    is_perf_folder,
    kind_of,
    read_head,
)
from bperf_gui.inputs.listing import listing
from bperf_gui.inputs.packing import READABLE, packing_of
from bperf_gui.inputs.places import Place
from bperf_gui.inputs.standard_input import STANDARD_INPUT, piped_in
from bperf_gui.support.cache.store import Cache
from bperf_gui.support.errors import BperfError
from bperf_gui.support.progress import Progress

MANIFEST = "study.toml"
MAX_VISITS = 20_000
"""How many files and folders the search looks at before it is refused. CTF streams do not count."""
MAX_VISITS_TO_FIRST = 5_000
"""The same, while it has found nothing."""
MAX_VISITS_IN_SUBFOLDER = 500
"""How many it passes in one subfolder that has shown no trace, before it leaves that folder."""
MAX_DEPTH = 16
MAX_NESTING = 3
_ARCHIVE_EFFORT = 100  # A look into an archive counts as this many files.
_BYTES_PER_EFFORT = 16 << 10  # A large file takes longer to rule out.
_MAX_FAULTS = 5
_NOT_A_TRACE = (
    "not a trace (expected an LTTng or CTF folder, perf.data, trace.dat, a Perfetto trace, "
    "the text of perf script or ftrace, or an archive of these)"
)


class TracePart(NamedTuple):
    """A trace in one file, or one CTF folder."""

    place: Place
    format: str
    problem: str | None = None
    """Why it cannot be read."""


class Stray(NamedTuple):
    """A file or folder that gave no trace."""

    cause: str
    suspect: bool = False
    """It could not be looked into, and so it may be one."""


@dataclass
class Findings:
    root: Place
    parts: list[TracePart] = field(default_factory=list)
    strays: dict[Path, Stray] = field(default_factory=dict)
    """By their known path."""
    faults: list[tuple[Path, str]] = field(default_factory=list)
    """Damage to archives, each with the known path that it touches."""
    twins: list[str] = field(default_factory=list)
    """Warnings about files that were passed over for another form of the same trace."""
    manifests: dict[Path, Place] = field(default_factory=dict)
    """By the known path of their folder."""
    with_results: dict[Path, Place] = field(default_factory=dict)
    """The folders that hold a load tester's results, by their known path."""


def search(path: Path, cache: Cache, progress: Progress) -> Findings:
    """`path` may lead into an archive, as in `study.zip/load-4`."""
    is_piped = path == STANDARD_INPUT
    finder = _Finder(piped_in(cache, progress) if is_piped else Place.of(path), cache, progress)
    try:
        root = finder.reach(finder.findings.root)
        root.real.stat()
        finder.findings.root = root if is_piped else _meant(root)
    except (FileNotFoundError, NotADirectoryError, ValueError) as error:
        cause = "a link to something that is not there" if os.path.lexists(path) else "no such file or folder"
        raise BperfError(f"{path}: {cause}") from error
    except OSError as error:
        raise BperfError(_unreadable(path, error)) from error
    finder.visit(finder.findings.root, 0)
    return finder.findings


def _meant(place: Place) -> Place:
    """One file of a CTF trace, its `index` folder, or a `study.toml` stands for the folder."""
    if place.real.is_file():
        if place.real.name.partition(".")[0] == PERF_HEADER_FILE and is_perf_folder(place.real.parent):
            return place.parent
        kind = kind_of(read_head(place.real))
        # A stream need not start with a magic number, or may have lost it.
        of_ctf = kind in (CTF_STREAM, CTF_COMPANION) or (not kind and is_ctf_folder(place.real.parent))
        if not of_ctf and place.real.name not in (METADATA, MANIFEST):
            return place
        if place.real.is_symlink() and place.real.name != MANIFEST and not is_ctf_folder(place.real.parent):
            place = Place.of(place.real.resolve())
        place = place.parent
    if place.real.name == "index" and is_ctf_folder(place.real.parent):
        return place.parent
    return place


def _unreadable(shown: Path, error: OSError) -> str:
    remedy = "; if root recorded it, make it yours with chown -R" * isinstance(error, PermissionError)
    return f"{shown}: cannot be read ({error.strerror}){remedy}"


class _Finder:
    def __init__(self, root: Place, cache: Cache, progress: Progress) -> None:
        self.findings = Findings(root)
        self._cache, self._progress = cache, progress
        self._effort = 0
        self._open_folders: list[Path] = []

    def reach(self, place: Place) -> Place:
        """The same place, with the archives on the way to it unpacked."""
        if place.real.exists() or place.real == place.real.parent:
            return place
        above = self.reach(place.parent)
        if above.real.is_file() and _packing(above.real) in READABLE and above.nesting < MAX_NESTING:
            above, faults = self._unpack(above)
            self.findings.faults += faults[:_MAX_FAULTS]
            # The archive's own listing has the wrapping folder, which unpacking has already entered.
            if place.real.name == above.real.name and not (above.real / place.real.name).exists():
                return replace(above, shown=place.shown)
        if (above.real / MANIFEST).is_file():
            self.findings.manifests[above.known] = above.child(MANIFEST)
        if (above.real / RESULTS).is_dir() or (above.real / WORKLOAD_LOG).is_file():
            self.findings.with_results[above.known] = above
        return replace(above.child(place.real.name), shown=place.shown)

    def visit(self, place: Place, depth: int) -> None:
        self._progress.check()
        self._effort += 1
        if self._effort > (MAX_VISITS if self.findings.parts else MAX_VISITS_TO_FIRST):
            raise BperfError(
                f"{self.findings.root.shown}: holds too many files to be searched for traces; "
                "open the study's own folder, or name the traces"
            )
        try:
            mode = place.real.stat().st_mode
            if stat.S_ISDIR(mode):
                self._folder(place, depth)
            elif stat.S_ISREG(mode):
                self._file(place, depth)
            else:
                self._stray(place, "a pipe, socket or device; save the trace to a file, or pipe it to `-`")
        except OSError as error:
            if session_of(place.known) != place.known and place.real.is_dir():
                self._broken(place, CTF, _unreadable(place.shown, error))
            else:
                self.findings.strays[place.known] = Stray(_unreadable(place.shown, error), suspect=True)

    def _stray(self, place: Place, cause: str, suspect: bool = False) -> None:
        self.findings.strays[place.known] = Stray(f"{place.shown}: {cause}", suspect)

    def _broken(self, place: Place, kind: str, problem: str) -> None:
        self.findings.parts.append(TracePart(place, kind, problem))

    def _folder(self, place: Place, depth: int) -> None:
        real = place.real.resolve()
        if any(folder.is_relative_to(real) for folder in self._open_folders):
            self._stray(place, "a link to a folder above it")
            return
        if depth > MAX_DEPTH:
            self._stray(place, f"more than {MAX_DEPTH} folders deep")
            return
        folders, files = listing(place.real)
        if MANIFEST in files:
            self.findings.manifests[place.known] = place.child(MANIFEST)
        if RESULTS in folders or WORKLOAD_LOG in files:
            self.findings.with_results[place.known] = place
        before = len(self.findings.parts)
        if is_ctf_folder(place.real):
            self.findings.parts.append(TracePart(place, CTF, _unreadable_stream(place, files)))
            folders, files = [name for name in folders if name != "index"], []
        elif is_perf_folder(place.real):
            self.findings.parts.append(TracePart(place, PERF_DATA))
            return
        self._open_folders.append(real)
        try:
            finished = self._children(place, folders + files, depth)
        finally:
            self._open_folders.pop()
        if len(self.findings.parts) == before:
            self._barren(place, folders, files, finished)

    def _barren(self, place: Place, folders: list[str], files: list[str], finished: bool) -> None:
        strays = self.findings.strays
        inner = (strays.get(place.known / name) for name in folders + files)
        if not finished:
            self._stray(place, "no trace among its first files, and too many to try them all")
        elif any(name.startswith(f"{METADATA}.") and _packing(place.real / name) for name in files):
            self._broken(place, CTF, f"{place.shown}: its files are compressed one by one; unpack them")
        elif METADATA in files:
            strays[place.known] = Stray(f"{place.shown / METADATA}: empty, or not CTF metadata", suspect=True)
        elif suspect := next((stray for stray in inner if stray and stray.suspect), None):
            strays[place.known] = suspect
        else:
            self._stray(place, "no trace in it" if folders or files else "an empty folder")

    def _children(self, place: Place, names: list[str], depth: int) -> bool:
        """Whether all were looked at."""
        parts = self.findings.parts
        spent, parts_before = 0, len(parts)
        taken: dict[str, str] = {}
        for name in names:
            if depth and len(parts) == parts_before and spent > MAX_VISITS_IN_SUBFOLDER:
                return False
            child, before = place.child(name), len(parts)
            if (twin := taken.get(stem_of(name))) and child.real.is_file():
                with contextlib.suppress(OSError):
                    if kind_of(read_head(child.real)):
                        self.findings.twins.append(f"{child.shown} is left out, as another form of {twin}")
                continue
            effort_before = self._effort
            self.visit(child, depth + 1)
            # One large folder of logs must not hide the trace beside it.
            spent += min(self._effort - effort_before, MAX_VISITS_IN_SUBFOLDER // 4)
            if any(not part.problem for part in parts[before:]):
                taken[stem_of(name)] = name
        return True

    def _file(self, place: Place, depth: int) -> None:
        head = read_head(place.real)
        kind = kind_of(head)
        if kind in (None, CTF_COMPANION):
            self._effort += len(head) // _BYTES_PER_EFFORT
            self._stray(place, _NOT_A_TRACE if head else "an empty file")
        elif kind == CTF_STREAM:
            self._lone_stream(place)
        elif kind in READABLE:
            self._archive(place, depth)
        elif packing_of(head):
            self._stray(
                place, f"packed with {kind}, which cannot be read here; unpack it first", suspect=True
            )
        else:
            self.findings.parts.append(TracePart(place, kind))

    def _lone_stream(self, place: Place) -> None:
        folder, parts = place.parent, self.findings.parts
        if place.known == self.findings.root.known:
            self._stray(place, "one stream of a CTF trace, which needs its whole folder")
        elif not parts or parts[-1].place.known != folder.known:
            cause = "missing, and the stream files cannot be read without it"
            self._broken(folder, CTF, f"{folder.shown / METADATA}: {cause}")

    def _archive(self, place: Place, depth: int) -> None:
        if place.nesting >= MAX_NESTING:
            self._stray(place, f"archives more than {MAX_NESTING} deep cannot be read", suspect=True)
            return
        try:
            single = archives.holds_one_file(place.real)
            if (depth or single) and not any(map(kind_of, archives.preview(place.real, HEAD))):
                self._stray(place, _NOT_A_TRACE if single else "no trace among its first members")
                self._effort += _ARCHIVE_EFFORT
                return
        except BperfError as error:
            self._broken(place, "archive", f"{place.shown}: {error}")
            return
        try:
            inside, faults = self._unpack(place)
        except BperfError as error:
            self._broken(place, "archive", str(error))
            return
        before = len(self.findings.parts)
        self.visit(inside, depth)
        if len(self.findings.parts) > before:
            self.findings.faults += faults[:_MAX_FAULTS]
        elif faults:
            self._broken(place, "archive", faults[-1][1])

    def _unpack(self, place: Place) -> tuple[Place, list[tuple[Path, str]]]:
        origin, shown = place.fingerprint(), str(place.shown)
        allowance = place.allowance or archives.Allowance.of(place.real.stat().st_size)
        folder = self._cache.folder(
            f"unpacked-1:{origin}",
            lambda into: archives.unpack(place.real, shown, into, allowance, self._progress),
            label=f"{place.known} (unpacked)",
        )
        real, faults = archives.unpacked(folder)
        wrapper = stem_of(place.known.name)
        # `study.zip/study/load-4` is known as `study.zip/load-4`.
        wrapped = real.is_dir() and listing(real) == ([wrapper], []) and session_of(real / wrapper) != real
        inside = replace(place, real=real / wrapper if wrapped else real, origin=origin, allowance=allowance)
        touched = []
        for fault in faults:
            member = Path(fault.member.lstrip("/"))
            touched.append((place.known.joinpath(*member.parts[wrapped:]), f"{shown} {fault.text}"))
        return replace(inside, nesting=place.nesting + 1), touched


def _packing(file: Path) -> str | None:
    return packing_of(read_head(file)) if file.is_file() else None


def _unreadable_stream(place: Place, files: list[str]) -> str | None:
    for name in files:
        file = place.real / name
        if stem_of(name) == name and file.is_file():
            try:
                file.open("rb").close()
            except OSError as error:
                return _unreadable(place.shown / name, error)
    return None
