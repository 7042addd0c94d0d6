"""Tells traces of different machines, which make up one run, from repeats."""

import contextlib
import itertools
import os
import re
from collections import Counter, defaultdict
from collections.abc import Mapping
from pathlib import Path
from typing import NamedTuple

import numpy as np

from bperf_gui.formats.registry import open_reader
from bperf_gui.inputs.file_names import some_of, stem_of
from bperf_gui.inputs.sources import Found, Source, joined, of_hosts
from bperf_gui.state.trace import Trace
from bperf_gui.study.manifest import Manifest
from bperf_gui.study.naming import SAY_HOSTS, are_numbered, pattern_of
from bperf_gui.support.cache.store import Cache
from bperf_gui.support.errors import BperfError
from bperf_gui.support.progress import Progress

_Runs = dict[Path, dict[str, Path]]
"""By the run's path, and then by host: its trace's path."""


class Gathered(NamedTuple):
    found: list[Found]
    run_of: dict[Path, Path]
    """By the path of a host's trace."""
    warnings: list[str]


def gather_hosts(
    found: list[Found], home: Path, manifest: Manifest, cache: Cache, progress: Progress
) -> Gathered:
    """The traces, with those of each run's hosts as one."""
    parts: dict[Path, list[Source]] = defaultdict(list)
    for trace in found:
        if trace.source:
            parts[trace.path].append(trace.source)
    sources = {path: own[0] if len(own) == 1 else joined(own, str(path)) for path, own in parts.items()}
    warnings: list[str] = []
    if manifest.hosts:
        runs = _by_table(list(sources), home, manifest.hosts)
    else:
        runs = _by_folder(sources, home, manifest, warnings, cache, progress)
    everyone = dict.fromkeys(host for members in runs.values() for host in members)
    run_of = {path: run for run, members in runs.items() for path in members.values()}
    gathered, listed = [], set()
    for trace in found:
        if trace.path not in run_of or not trace.source:
            gathered.append(trace)
        elif (run := run_of[trace.path]) not in listed:
            listed.add(run)
            own = {host: sources[path] for host, path in runs[run].items()}
            source = (
                of_hosts(own, _shown_as(run, trace.path, sources[trace.path]))
                if len(own) > 1
                else sources[trace.path]
            )
            gathered.append(Found(run, source))
            if missing := [host for host in everyone if host not in own]:
                warnings.append(f"{os.path.relpath(run, home)} has no trace of {some_of(missing)}")
    return Gathered(gathered, run_of, warnings)


def _shown_as(run: Path, path: Path, source: Source) -> str:
    return os.path.normpath(Path(source.shown_as, os.path.relpath(run, path)))


def _by_table(paths: list[Path], home: Path, marks: Mapping[str, str]) -> _Runs:
    """Traces whose paths are the same but for their host's mark are one run."""
    runs: _Runs = defaultdict(dict)
    longest_first = sorted(marks, key=lambda host: -len(marks[host]))
    for path in paths:
        name = os.path.relpath(path.with_name(stem_of(path.name)), home)
        for host in longest_first:
            mark = re.escape(stem_of(marks[host].strip("/")))
            rest, count = re.subn(rf"[-_. ]?(?<![^\W_]){mark}(?![^\W_])", "", name)
            if count:
                run = home.joinpath(*(piece.strip("-_. ") for piece in rest.split("/")))
                if other := runs[run].get(host):
                    raise BperfError(f"{other} and {path} are both traces of {host} in one run; rename one")
                runs[run][host] = path
                break
    return runs


def _by_folder(
    sources: dict[Path, Source],
    home: Path,
    manifest: Manifest,
    warnings: list[str],
    cache: Cache,
    progress: Progress,
) -> _Runs:
    """Folders with the same names in them are taken to be alike, so few traces have to be looked into."""
    held = Counter(folder for path in sources for folder in path.parents)
    folders: dict[Path, list[tuple[str, Path]]] = defaultdict(list)
    for path in sources:
        # `load-4/front/perf.data` goes by `front`.
        own = next(
            folder
            for folder in (path, *path.parents)
            if held[folder.parent] > 1 or folder.parent in (home, folder)
        )
        folders[own.parent].append((stem_of(own.name), path))
    recorded = manifest.recording.get("other_hosts")
    remote = set(recorded) if isinstance(recorded, dict) else set()
    runs: _Runs = {}
    hosts: set[str] = set()
    repeats: list[set[str]] = []
    for folder, listed in folders.items():
        members = dict(listed)
        if len(members) < max(len(listed), 2) or set(members) in repeats:
            continue
        if not (set(members) <= hosts or remote & set(members)):
            if are_numbered(list(members), folder.name):
                continue
            machines = _count_machines({name: sources[path] for name, path in listed}, cache, progress)
            if 1 < machines < len(members):
                warnings.append(f"{folder} holds traces of {machines} machines, and repeats too; {SAY_HOSTS}")
            if machines < len(members):
                repeats.append(set(members))
                continue
        runs[folder] = members
        hosts |= set(members)
    taken = {path for members in runs.values() for path in members.values()}
    alone = (path for path in sources if path not in taken and held[path.parent] == 1)
    return runs | {path.parent: {stem_of(path.name): path} for path in alone if stem_of(path.name) in hosts}


def _count_machines(sources: dict[str, Source], cache: Cache, progress: Progress) -> int:
    """By the hosts' own names, and where those do not tell, by their addresses."""
    progress.report("Telling machines from repeats", 1)
    stated = [_stated_host(source, cache, progress) for source in sources.values()]
    if None not in stated and len(set(stated)) == len(sources):
        return len(sources)
    named = len(set(stated) - {None})
    if None not in stated and len({pattern_of(name) for name in sources}) == 1:
        return named
    from bperf_gui.state.hosts.matching import Ends, is_routed, shared_connections

    ends = []
    for source in sources.values():
        with contextlib.suppress(BperfError):
            ends.append(Ends(Trace(source, cache, "auto", False, progress.part(1, 1))))
    addresses = [np.unique(end.connections["local_address"][end.rows]) for end in ends]
    addresses = [own[is_routed(own)] for own in addresses]
    pairs = list(itertools.combinations(range(len(ends)), 2))
    if len(ends) < len(sources) or any(len(np.intersect1d(addresses[a], addresses[b])) for a, b in pairs):
        return named
    # Cloned machines have one name; but so has one machine whose containers get new addresses.
    talk = any(len(shared_connections(ends[a], ends[b])) for a, b in pairs)
    return len(sources) if talk or (None in stated and all(map(len, addresses))) else named


def _stated_host(source: Source, cache: Cache, progress: Progress) -> str | None:
    try:
        with contextlib.closing(open_reader(source, cache, "auto", progress.part(1, 1))) as reader:
            return recording.host if (recording := getattr(reader, "recording", None)) else None
    except BperfError:
        return None  # It is reported when its level is read.
