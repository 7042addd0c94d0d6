"""From the paths that a user gives to a study's traces and their loads."""

import contextlib
import os
import unicodedata
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path

from bperf_gui.inputs.file_names import natural_order, session_of, some_of, stem_of
from bperf_gui.inputs.finder import MANIFEST, Findings, search
from bperf_gui.inputs.kinds import CTF
from bperf_gui.inputs.sessions import kernel_traces_of
from bperf_gui.inputs.sources import Found, Source, joined, locate, traces_in, why_nothing
from bperf_gui.study.hosts import gather_hosts
from bperf_gui.study.manifest import Manifest, read_manifest
from bperf_gui.study.naming import MAX_LOAD, SAY_LOADS, Ambiguous, has_number, loads_from_names, pattern_of
from bperf_gui.study.results import ResultsFiles, find_results
from bperf_gui.support.cache.store import Cache
from bperf_gui.support.errors import BperfError, LoadsUnclear
from bperf_gui.support.notices import LeftOut
from bperf_gui.support.progress import Progress
from bperf_gui.support.units import plural


@dataclass(frozen=True)
class PlacedTrace:
    name: str
    """Its path from the study's folder, as in `study.toml`."""
    source: Source
    load: int | None
    """None, for every trace of the study, when there is no number to go by."""
    results: ResultsFiles = field(default_factory=ResultsFiles)


@dataclass(frozen=True)
class Layout:
    name: str
    folder: Path | None
    """Where `study.toml` is, or could be saved. None for archives and scattered paths."""
    traces: list[PlacedTrace]
    """By load, with repeats side by side."""
    manifest: Manifest = field(default_factory=Manifest)
    warnings: list[str] = field(default_factory=list)
    symbols: Path | None = None
    """Where the manifest's symbols lie on disk."""
    archive_faults: Sequence[str] = ()
    """Why parts of an archive were not unpacked. Whole levels may have been there."""


def find_levels(
    paths: Sequence[Path], loads: Sequence[int] | None, cache: Cache, progress: Progress
) -> Layout:
    if loads and not all(1 <= load <= MAX_LOAD for load in loads):
        raise BperfError(f"--loads takes whole numbers from 1 up, and not {','.join(map(str, loads))}")
    searches, found, home, manifest = _search_all(paths, cache, progress)
    warnings = [*manifest.warnings, *(_left_out(trace, home) for trace in found if trace.problem)]
    for findings in searches:
        warnings += findings.twins + [text for _, text in findings.faults]
    if loads:
        placed = _in_order(found, loads, "--loads")
    else:
        listed = manifest.loads or _named_by_order(manifest, home, searches, found, cache, progress)
        whole = len(searches) == 1 and home.is_relative_to(searches[0].root.known)
        placed = _by_name(found, home, listed, whole, warnings)
    runs = _join(placed)
    results, unused = find_results(
        [(path, load) for path, _, load in runs],
        {known: place for findings in searches for known, place in findings.with_results.items()},
        searches[0].root.known if len(searches) == 1 else None,
    )
    warnings += unused
    traces = [
        PlacedTrace(_name(path, home), source, load, files)
        for (path, source, load), files in zip(runs, results, strict=True)
    ]
    traces.sort(key=lambda trace: (trace.load or 0, natural_order(trace.name)))
    told_by_readers = {warning for trace in traces for warning in trace.source.warnings}
    warnings = [warning for warning in dict.fromkeys(warnings) if warning not in told_by_readers]
    title = manifest.name or _title(searches, home)
    on_disk = next(
        (search.manifests[home].real.parent for search in searches if home in search.manifests), home
    )
    symbols = on_disk / manifest.symbols if manifest.symbols else None
    folder = home if _can_save_in(home, searches, found) else None
    faults = [text for findings in searches for _, text in findings.faults]
    return Layout(title, folder, traces, manifest, warnings, symbols, archive_faults=faults)


def _left_out(trace: Found, home: Path) -> LeftOut:
    return LeftOut.named(_name(trace.path, home), f"{trace.problem}; it is left out")


def trace_names(paths: Sequence[Path], cache: Cache, progress: Progress) -> list[str]:
    """In the order in which `loads` counts them. Those that their name gives no load are among them."""
    _, found, home, _ = _search_all(paths, cache, progress)
    return list(dict.fromkeys(_name(trace.path, home) for trace in found if trace.source))


def locate_run(path: Path, cache: Cache, progress: Progress) -> Source:
    """The one trace at `path`, or the traces of several machines that make up one run there."""
    try:
        return locate(path, cache, progress)
    except BperfError:
        sources = [trace.source for trace in _search_all([path], cache, progress)[1] if trace.source]
        if len(sources) == 1 and sources[0].hosts:
            return sources[0]
        raise


def _search_all(
    paths: Sequence[Path], cache: Cache, progress: Progress
) -> tuple[list[Findings], list[Found], Path, Manifest]:
    if not paths:
        raise BperfError("no trace or study was given")
    paths = [path for path in paths if path.name != MANIFEST] or paths  # The shell's `study/*`.
    share = 1 / len(paths)
    searches = [
        search(path, cache, progress.part(i * share, (i + 1) * share)) for i, path in enumerate(paths)
    ]
    found = [trace for findings in searches for trace in _candidates(findings, len(searches) > 1)]
    if len(searches) > 1:
        found = _with_sessions_reunited(found)
    if not any(trace.source for trace in found):
        raise BperfError(found[0].problem if found else why_nothing(searches[0]))
    home, manifest = _home(searches, [trace for trace in found if trace.source])
    found, run_of, warnings = gather_hosts(found, home, manifest, cache, progress)
    if run_of:
        home, manifest = _home(searches, [trace for trace in found if trace.source])
        loads = {
            next((_name(run, home) for path, run in run_of.items() if _is(name, path, home)), name): load
            for name, load in manifest.loads.items()
        }
        manifest = replace(manifest, loads=loads)
    return searches, found, home, replace(manifest, warnings=(*manifest.warnings, *warnings))


def _name(path: Path, home: Path) -> str:
    return os.path.relpath(path, home)


def _candidates(findings: Findings, one_of_several: bool) -> list[Found]:
    """The traces, and whatever is named like one of them and is none."""
    found = traces_in(findings)
    if not found:
        return [Found(findings.root.known, None, why_nothing(findings))] if one_of_several else []
    root = findings.root.known
    levels = {
        level for trace in found for level in (trace.path, *trace.path.parents) if root in level.parents
    }
    patterns = {pattern_of(str(level)) for level in levels if has_number(_name(level, root))}
    folders = {level.parent for level in levels}
    for path, stray in findings.strays.items():
        beside_levels = path.parent in folders and path not in levels
        if beside_levels and (stray.suspect or pattern_of(str(path)) in patterns):
            found.append(Found(path, None, stray.cause))
    return sorted(found, key=lambda trace: [natural_order(name) for name in trace.path.parts])


def _with_sessions_reunited(found: list[Found]) -> list[Found]:
    folders: dict[Path, list[Path]] = {}
    for trace in found:
        if trace.source and trace.source.format == CTF:
            folders.setdefault(trace.path, []).extend(trace.source.parts)
    homes = kernel_traces_of(folders)
    return [trace._replace(path=homes.get(trace.path, trace.path)) for trace in found]


def _home(searches: list[Findings], found: list[Found]) -> tuple[Path, Manifest]:
    """The folder from which the traces are named, and its manifest."""
    common = Path(os.path.commonpath([trace.path for trace in found]))
    home = Path(os.path.commonpath([trace.path.parent for trace in found]))
    if len(searches) == 1 and home.is_relative_to(searches[0].root.known):
        home = searches[0].root.known
    seen = {folder: place for findings in searches for folder, place in findings.manifests.items()}
    for folder in (common, *common.parents):
        if not folder.is_relative_to(home):
            break
        if folder in seen:
            return folder, read_manifest(seen[folder].real, str(seen[folder].shown))
        if os.path.isfile(folder / MANIFEST):  # noqa: PTH113 (Path.is_file raises in a closed folder)
            return folder, read_manifest(folder / MANIFEST)
    # One level of a study, such as `load-4/run-1`, opened by itself.
    for folder in home.parents[:2]:
        with contextlib.suppress(BperfError):
            manifest = read_manifest(folder / MANIFEST)
            if all(_listed_load(trace.path, folder, manifest.loads) for trace in found):
                return folder, manifest
    return home, Manifest()


def _can_save_in(home: Path, searches: list[Findings], found: list[Found]) -> bool:
    if not home.is_dir() or any(trace.source and home.is_relative_to(trace.path) for trace in found):
        return False
    if len(searches) == 1:
        return searches[0].root.real.is_dir() or not any(part.place.origin for part in searches[0].parts)
    return (home / MANIFEST).exists() or all(
        session_of(search.root.known).parent == home for search in searches
    )


def _title(searches: list[Findings], home: Path) -> str:
    named = session_of(searches[0].root.known) if len(searches) == 1 else home
    return (named.name if named.is_dir() else stem_of(named.name)) or "study"


_Placed = list[tuple[Found, int | None]]


def _in_order(found: list[Found], loads: Sequence[int], said_by: str) -> _Placed:
    """The user may or may not count the traces that cannot be read, and a session's parts one by one."""
    readable = [trace for trace in found if trace.source]
    for counted in found, readable:
        paths = list(dict.fromkeys(trace.path for trace in counted))
        if len(loads) == len(paths):
            return [(trace, loads[paths.index(trace.path)]) for trace in readable]
        if len(loads) == len(counted):
            return [(trace, load) for trace, load in zip(counted, loads, strict=True) if trace.source]
    paths = list(dict.fromkeys(trace.path for trace in found))
    above = Path(os.path.commonpath([path.parent for path in paths]))
    names = some_of([_name(path, above) for path in paths], most=8)
    counts = f"{plural(len(loads), 'load')} for {plural(len(paths), 'trace')}"
    raise BperfError(f"{said_by} gives {counts} ({names}); give one for each, in that order")


def _named_by_order(
    manifest: Manifest,
    home: Path,
    searches: list[Findings],
    found: list[Found],
    cache: Cache,
    progress: Progress,
) -> dict[str, int]:
    if not manifest.loads_in_order:
        return {}
    if len(searches) > 1 or not home.is_relative_to(searches[0].root.known):
        found = _candidates(search(home, cache, progress), False)  # `loads` lists the whole folder.
        found = gather_hosts(found, home, manifest, cache, progress).found
    placed = _in_order(found, manifest.loads_in_order, str(home / MANIFEST))
    return {_name(trace.path, home): load for trace, load in placed if load}


def _comparable(path: Path) -> Path:
    # macOS stores an accent as a character of its own.
    return Path(unicodedata.normalize("NFC", os.path.normpath(path)))


def _is(name: str, path: Path, home: Path) -> bool:
    return _comparable(home / name) in (_comparable(path), _comparable(path.with_name(stem_of(path.name))))


def _covers(name: str, path: Path, home: Path) -> bool:
    """Whether `name` in a manifest means the trace: by itself, a folder around it, or a part of it."""
    listed, path = _comparable(home / name), _comparable(path)
    return (
        path.is_relative_to(listed)
        or session_of(listed) == path
        or listed == path.parent / stem_of(path.name)
    )


def _listed_load(path: Path, home: Path, listed: dict[str, int]) -> int | None:
    if (load := listed.get(_name(path, home))) is not None:
        return load
    names = [name for name in listed if _covers(name, path, home)]
    return listed[max(names, key=len)] if names else None


def _by_name(
    found: list[Found], home: Path, listed: dict[str, int], whole: bool, warnings: list[str]
) -> _Placed:
    """`whole` says that the folder was opened, and not some traces picked from it."""
    file = home / MANIFEST
    names = {_name(trace.path, home) for trace in found}
    for name in listed if whole else ():
        if name not in names and not any(_covers(name, trace.path, home) for trace in found):
            warnings.append(LeftOut.named(name, f"{file} lists {name!r}, but there is no such trace"))
    found = _without_aliases([trace for trace in found if trace.source], home, listed)
    paths = list(dict.fromkeys(trace.path for trace in found))
    loads = {path: _listed_load(path, home, listed) for path in paths}
    if not all(loads.values()):
        loads = _fill_in(loads, home, whole, warnings)
    return [(trace, loads[trace.path]) for trace in found if trace.path in loads]


def _fill_in(
    listed: dict[Path, int | None], home: Path, whole: bool, warnings: list[str]
) -> dict[Path, int | None]:
    """Adds the loads that the names give, and drops the traces that are left without one."""
    above = home if whole else Path(os.path.commonpath([path.parent for path in listed]))
    names = [_name(path, above) for path in listed]
    try:
        named = dict(zip(listed, loads_from_names(names, above, one_study=not whole), strict=True))
    except Ambiguous as doubt:
        if any(listed.values()):
            named = dict.fromkeys(listed)
        elif whole and (own := _own_levels(names, home, warnings)):
            return own
        else:
            raise LoadsUnclear(f"{above}: {doubt}") from doubt
    if any(load and named[path] not in (None, load) for path, load in listed.items()):
        named = dict.fromkeys(listed)  # The manifest shows that these numbers are no loads.
    loads = {path: load or named[path] for path, load in listed.items()}
    if not any(loads.values()):
        return dict.fromkeys(listed)
    for path, load in loads.items():
        name = _name(path, home)
        if any(listed.values()) and not listed[path]:
            outcome = f"has load {load}, from its name" if load else "is left out"
            warnings.append(f"{name} is not under [loads] in {home / MANIFEST}, and {outcome}")
        elif not load:
            cause = "its name gives no load" if load is None else "a load of 0 serves no requests"
            warnings.append(f"{name} is left out, as {cause}; to include it, {SAY_LOADS}")
    return {path: load for path, load in loads.items() if load}


def _own_levels(names: list[str], home: Path, warnings: list[str]) -> dict[Path, int | None] | None:
    """A study may hold an `old/` folder, or an archive of itself, beside its levels."""
    own = [name for name in names if "/" not in name]
    with contextlib.suppress(Ambiguous):
        loads = loads_from_names(own, home) if own else []
        if all(loads) and len(set(loads)) > 1:
            others = dict.fromkeys(name.partition("/")[0] for name in names if "/" in name)
            warnings += [f"{other} is left out, as it seems to hold another study" for other in others]
            return {home / name: load for name, load in zip(own, loads, strict=True)}
    return None


def _without_aliases(found: list[Found], home: Path, listed: dict[str, int]) -> list[Found]:
    """Of `load-16` and a link `latest` to it, the one whose name tells the load."""
    same: dict[tuple[Path, ...], list[Found]] = {}
    for trace in found:
        if trace.source:
            same.setdefault(tuple(part.resolve() for part in trace.source.parts), []).append(trace)
    kept = []
    for aliases in same.values():
        telling = [alias for alias in aliases if _listed_load(alias.path, home, listed)]
        kept += telling or [alias for alias in aliases if has_number(_name(alias.path, home))] or aliases[:1]
    return kept


def _join(placed: _Placed) -> list[tuple[Path, Source, int | None]]:
    """Parts of a session that were given one by one become one trace, unless their loads differ."""
    groups: dict[tuple[Path, int | None, str], list[Source]] = {}
    for trace, load in placed:
        if trace.source:
            groups.setdefault((trace.path, load, trace.source.format), []).append(trace.source)
    traces, sharing = [], Counter(path for path, _, _ in groups)
    for (path, load, kind), sources in groups.items():
        source = sources[0]
        if kind == CTF and len(set(sources)) > 1:
            source = joined(sources, str(path))
        if sharing[path] > 1:
            path = Path(source.shown_as).absolute()
        traces.append((path, source, load))
    return traces
