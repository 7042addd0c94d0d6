"""From a path to the traces at it."""

import contextlib
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import NamedTuple

from bperf_gui.inputs.archives import MAX_UNPACKED, Allowance
from bperf_gui.inputs.file_names import is_user_space, natural_order, session_of, some_of
from bperf_gui.inputs.finder import Findings, TracePart, search
from bperf_gui.inputs.kinds import CTF
from bperf_gui.inputs.places import digest_of
from bperf_gui.inputs.sessions import kernel_traces_of
from bperf_gui.inputs.stamps import Stamps, stamps_of
from bperf_gui.support.cache.store import Cache
from bperf_gui.support.errors import BperfError
from bperf_gui.support.progress import Progress


@dataclass(frozen=True)
class Source:
    """One recording. Its files stay in place until the cache that located it is closed."""

    shown_as: str
    """The path as the user knows it, such as `study.zip/load-4`."""
    format: str
    """ctf, perf-script, perf-data, ftrace-text, trace-dat or perfetto"""
    parts: tuple[Path, ...]
    """For CTF, every folder that has a `metadata`. Else the one uncompressed file, or perf's folder."""
    fingerprint: str
    """Changes whenever the content may have."""
    warnings: tuple[str, ...] = ()
    """What of it is missing. `open_reader` puts them among the reader's warnings."""
    parts_shown_as: tuple[str, ...] = ()
    hosts: tuple[tuple[str, "Source"], ...] = ()
    """Where it is one run on several machines: each one's name and recording."""
    stamps: Stamps = field(default_factory=dict, compare=False)
    """Its files as they were found."""
    allowance: int = field(default=MAX_UNPACKED, compare=False)
    """How many bytes what is compressed within its files may unpack to."""

    def explain(self, message: str) -> str:
        """`message`, with the files named as the user knows them and not by their place in the cache."""
        names = zip(map(str, self.parts), self.parts_shown_as, strict=False)
        for real, shown in sorted(names, key=lambda pair: -len(pair[0])):
            message = message.replace(real, shown)
        return message


class Found(NamedTuple):
    """A trace, or something that was meant to be one."""

    path: Path
    """Absolute, leading through archives. For a part of an LTTng session, that of the whole session."""
    source: Source | None
    problem: str = ""
    """Why there is no source."""


def traces_in(findings: Findings) -> list[Found]:
    """In natural order, with the parts of each recording together."""
    recordings: dict[tuple[Path, bool], list[TracePart]] = {}
    for part in findings.parts:
        ctf = part.format == CTF
        recordings.setdefault((session_of(part.place.known) if ctf else part.place.known, ctf), []).append(
            part
        )
    folders = {path: [part.place.real for part in parts] for (path, ctf), parts in recordings.items() if ctf}
    for path, home in kernel_traces_of(folders).items():
        recordings[home, True] += recordings.pop((path, True))
    allowances = _allowances(findings.parts)
    found = [
        _assemble(path, parts, findings, allowances.get(parts[0].place.known, 0))
        for (path, _), parts in recordings.items()
    ]
    return sorted(found, key=lambda trace: [natural_order(name) for name in trace.path.parts])


def _allowances(parts: list[TracePart]) -> dict[Path, int]:
    """By known path. The traces in an archive share what is left of its own allowance."""
    allowances: dict[Path, int] = {}
    sizes_by_archive: dict[int, tuple[Allowance, dict[Path, int]]] = {}
    for place in (part.place for part in parts if part.format != CTF):
        with contextlib.suppress(OSError):
            files = place.real.iterdir() if place.real.is_dir() else [place.real]
            size = sum(file.stat().st_size for file in files if file.is_file())
            allowances[place.known] = Allowance.of(size).size
            if place.allowance:
                sizes_by_archive.setdefault(id(place.allowance), (place.allowance, {}))[1][place.known] = size
    for shared, sizes in sizes_by_archive.values():
        total = max(sum(sizes.values()), 1)
        for path, size in sizes.items():
            allowances[path] = min(
                allowances[path], max(shared.size * size // total, shared.size // len(sizes))
            )
    return allowances


def _assemble(path: Path, parts: list[TracePart], findings: Findings, allowance: int) -> Found:
    whole = [part.place for part in parts if not part.problem]
    warnings = []
    for part in parts:
        if not part.problem:
            continue
        # The kernel's events make sense without user space, and without a stray stream file.
        if not whole or not (is_user_space(part.place.known) or part.place.known == path):
            return Found(path, None, part.problem)
        warnings.append(f"{part.problem}; the events in that folder are left out")
    warnings += [text for at, text in findings.faults if at.is_relative_to(path) or path.is_relative_to(at)]
    root = findings.root
    shown = root.shown / path.relative_to(root.known) if path.is_relative_to(root.known) else root.shown
    try:
        fingerprint = digest_of([[place.fingerprint() for place in whole], len(warnings)])
        stamps = {file: stamp for place in whole for file, stamp in stamps_of(place.real).items()}
    except OSError as error:
        return Found(path, None, f"{error.filename}: cannot be read ({error.strerror})")
    reals, names = tuple(place.real for place in whole), tuple(str(place.shown) for place in whole)
    source = Source(
        str(shown), parts[0].format, reals, fingerprint, tuple(warnings), names, (), stamps, allowance
    )
    return Found(path, source)


def joined(sources: Sequence[Source], shown_as: str) -> Source:
    """Parts of one CTF recording, located one by one, as one source."""
    names = {
        real: shown
        for source in sources
        for real, shown in zip(source.parts, source.parts_shown_as, strict=True)
    }
    parts = tuple(sorted(names))
    fingerprint = digest_of(sorted({source.fingerprint for source in sources}))
    warnings = tuple(dict.fromkeys(warning for source in sources for warning in source.warnings))
    stamps = {file: stamp for source in sources for file, stamp in source.stamps.items()}
    shown = tuple(names[part] for part in parts)
    return Source(shown_as, CTF, parts, fingerprint, warnings, shown, stamps=stamps)


def of_hosts(sources: Mapping[str, Source], shown_as: str) -> Source:
    """The recordings of one run, by host, as one source."""
    parts = tuple(part for source in sources.values() for part in source.parts)
    fingerprint = digest_of([[name, source.fingerprint] for name, source in sources.items()])
    warnings = tuple(warning for source in sources.values() for warning in source.warnings)
    return Source(shown_as, "hosts", parts, fingerprint, warnings, hosts=tuple(sources.items()))


def why_nothing(findings: Findings) -> str:
    return findings.strays[findings.root.known].cause


def locate(path: Path, cache: Cache, progress: Progress) -> Source:
    """The one trace at `path`."""
    findings = search(path, cache, progress)
    found = traces_in(findings)
    # A stray broken archive is no second trace.
    found = [trace for trace in found if trace.source or trace.path.is_dir()] or found
    if not found:
        raise BperfError(why_nothing(findings))
    if len(found) > 1:
        root = findings.root.known
        names = [str(trace.path.relative_to(root)) if root in trace.path.parents else "." for trace in found]
        advice = "; name one of them, or give the whole study to `bperf analyze`"
        raise BperfError(f"{findings.root.shown}: holds {len(found)} traces ({some_of(names)}){advice}")
    if (source := found[0].source) is None:
        raise BperfError(found[0].problem)
    return source
