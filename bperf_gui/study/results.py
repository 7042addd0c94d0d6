"""Finds what the load tester wrote for each trace of a study: in `results/`, or else in `workload.log`."""

import contextlib
import os
import re
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import NamedTuple

from bperf_gui.inputs.file_names import RESULTS, WORKLOAD_LOG, some_of, stem_of
from bperf_gui.inputs.listing import listing
from bperf_gui.inputs.places import Place
from bperf_gui.results.model import OF_NO_USE, Results
from bperf_gui.study.naming import Ambiguous, loads_from_names
from bperf_gui.support.progress import Progress

_SUFFIXES = re.compile(
    r"(?:_stats|_failures)?(?:\.(?:csv|tsv|jsonl?|ndjson|jtl|xml|bin|gob|xlsx?))?\Z", re.IGNORECASE
)
_DEEPEST_TRACE = 3
"""Folders below its study's, as in `load-4/run-1/perf.data`."""


class File(NamedTuple):
    real: Path
    shown: str


class ResultsFiles(NamedTuple):
    """Of one trace."""

    files: tuple[File, ...] = ()
    section: str | None = None
    """Where the file is `workload.log`: the title above this run's output."""

    def read(self, progress: Progress) -> tuple[Results | None, list[str]]:
        """With a warning for each file that is left out."""
        if not self.files:
            return None, []
        from bperf_gui.results.files import read_all

        return read_all(self.files, self.section, progress)


def find_results(
    traces: Sequence[tuple[Path, int | None]], folders: Mapping[Path, Place], opened: Path | None
) -> tuple[list[ResultsFiles], list[str]]:
    """For each trace, given by its known path and its load; and warnings.

    `folders` are those that the search saw to have results. `opened` is the one path that was given.
    """
    found, warnings = [ResultsFiles()] * len(traces), []
    homes = [_home_of(path, folders) for path, _ in traces]
    for home in {home.known: home for home in homes if home}.values():
        own = {at: trace for at, trace in enumerate(traces) if homes[at] == home}
        names = {at: path.relative_to(home.known).parts for at, (path, _) in own.items()}
        files = _files_in(home.child(RESULTS)) if all(parts[0] != RESULTS for parts in names.values()) else {}
        claimed = _by_name(names, files)
        if opened and home.known.is_relative_to(opened):
            spare = {
                name: file
                for name, file in files.items()
                if not any(file in some for some in claimed.values())
            }
            loads = {at: load for at, (_, load) in own.items() if not claimed[at]}
            claimed |= _by_load(loads, spare)
            unused = [
                file.shown for file in spare.values() if not any(file in some for some in claimed.values())
            ]
            if unused and not all(claimed.values()):
                warnings.append(f"{some_of(unused)}: not named like a trace of the study, and so left out")
        log = home.child(WORKLOAD_LOG)
        for at, some in claimed.items():
            if some:
                found[at] = ResultsFiles(tuple(some))
            elif os.path.isfile(log.real):  # noqa: PTH113 (Path.is_file raises in a closed folder)
                found[at] = ResultsFiles((File(log.real, str(log.shown)),), stem_of(names[at][0]))
    return found, warnings


def _home_of(trace: Path, folders: Mapping[Path, Place]) -> Place | None:
    for folder in trace.parents[:_DEEPEST_TRACE]:
        if folder in folders:
            return folders[folder]
        if os.path.isfile(folder / WORKLOAD_LOG) or os.path.isdir(folder / RESULTS):  # noqa: PTH112, PTH113
            return Place.of(folder)
    return None


def _files_in(place: Place, depth: int = 1) -> dict[str, File]:
    """By their path from there."""
    try:
        folders, names = listing(place.real)
    except OSError:
        return {}
    files = {
        name: File(place.real / name, str(place.shown / name)) for name in names if not OF_NO_USE.search(name)
    }
    for folder in folders if depth else ():
        files |= {
            f"{folder}/{name}": file for name, file in _files_in(place.child(folder), depth - 1).items()
        }
    return files


def _stem(name: str) -> str:
    return stem_of(_SUFFIXES.sub("", stem_of(name), count=1))


def _key(parts: Sequence[str]) -> str:
    """`load-4/run-1.data` is named like `load_4-run-1.csv`."""
    return re.sub(r"[-_ /]+", "-", "/".join(map(_stem, parts)).casefold())


def _by_name(traces: Mapping[int, tuple[str, ...]], files: Mapping[str, File]) -> dict[int, list[File]]:
    """A trace that is alone in a folder also goes by that folder's name, and a file by its folder's."""
    owners: dict[str, set[int]] = {}
    for at, parts in traces.items():
        for depth in range(len(parts)):
            owners.setdefault(_key(parts[: depth + 1]), set()).add(at)
    claimed: dict[int, list[File]] = {at: [] for at in traces}
    for name, file in files.items():
        parts = tuple(name.split("/"))
        named = owners.get(_key(parts)) or owners.get(_key(parts[:-1]), set())
        if len(named) == 1:
            claimed[min(named)].append(file)
    return claimed


def _by_load(traces: Mapping[int, int | None], files: Mapping[str, File]) -> dict[int, list[File]]:
    """`hey-c4.csv` belongs to the trace of load 4, where there is one of each."""
    stems = list(dict.fromkeys(map(_stem, files)))
    if not stems or not traces:
        return {}
    with contextlib.suppress(Ambiguous):
        loads, wanted = loads_from_names(stems, Path(RESULTS), one_study=True), list(traces.values())
        return {
            at: [file for name, file in files.items() if _stem(name) == stems[loads.index(load)]]
            for at, load in traces.items()
            if load and loads.count(load) == wanted.count(load) == 1
        }
    return {}
