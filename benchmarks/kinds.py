"""Holds the kinds of request against the paths that the clients logged.

python benchmarks/kinds.py STUDIES TRUTH

STUDIES/NAME is a study, and TRUTH/NAME/load-N.csv has start_ns, end_ns, port and path of each request.
"""

import csv
import sys
from collections import Counter
from pathlib import Path

import numpy as np

from bperf_gui.behaviour.kinds.grouping import rows_of_kind
from bperf_gui.behaviour.program import Behaviour
from bperf_gui.report.records import request_columns
from bperf_gui.study.study import Options, Study
from bperf_gui.support.progress import Progress


def logged_paths(behaviour: Behaviour, log: Path) -> dict[int, str]:
    """By row. A logged request is the one that it overlaps longest, on its port if that is known."""
    ports, paths = request_columns(behaviour)["peer_port"], {}
    with log.open() as lines:
        for line in csv.DictReader(lines):
            start, end = int(line["start_ns"]), int(line["end_ns"])
            overlaps = np.minimum(behaviour.departures, end) - np.maximum(behaviour.arrivals, start)
            overlaps[(ports > 0) & (ports != int(line["port"]))] = 0
            if overlaps.max(initial=0) > 0:
                paths[int(overlaps.argmax())] = line["path"]
    return paths


def pairs_of(folder: Path, logs: Path) -> Counter[tuple[str, str]]:
    """How many requests have each pair of a path and a kind."""
    pairs: Counter[tuple[str, str]] = Counter()
    with Study([folder], Options(), Progress()) as study:
        analysis = study.analyse(Progress())
        for run in analysis.runs:
            behaviour = study.behaviour(run, Progress())
            paths = logged_paths(behaviour, logs / f"load-{run.load}.csv")
            for kind in analysis.kinds:
                rows = rows_of_kind(behaviour, kind.conditions).tolist()
                pairs.update((paths[row], kind.name) for row in rows if row in paths)
    return pairs


def agreeing(pairs: Counter[tuple[str, str]]) -> int:
    """Each path may have one kind, and each kind one path; so both splitting and merging cost."""
    paths, kinds, count = set(), set(), 0
    for (path, kind), requests in pairs.most_common():
        if path not in paths and kind not in kinds:
            paths.add(path)
            kinds.add(kind)
            count += requests
    return count


def main(studies: Path, truth: Path) -> None:
    right = matched = 0
    for logs in sorted(truth.iterdir()):
        pairs = pairs_of(studies / logs.name, logs)
        right, matched = right + agreeing(pairs), matched + pairs.total()
        paths, kinds = (len({pair[side] for pair in pairs}) for side in (0, 1))
        print(f"{logs.name}: {paths} paths, {kinds} kinds, {agreeing(pairs)} of {pairs.total()} agree")
        for (path, kind), count in sorted(pairs.items()) if len(pairs) > 1 else ():
            print(f"  {count:5}  {path}  {kind}")
    print(f"In all: {right} of {matched} requests, {right / max(matched, 1):.1%}")


if __name__ == "__main__":
    main(*map(Path, sys.argv[1:3]))
