"""Holds predictions against what the clients measured, on the studies that a.sh, b.sh and c.sh record.

benchmarks/services/record GUEST FOLDER benchmarks/predictions/{a,b,c}.sh
python benchmarks/predictions/score.py FOLDER a b c
"""

import argparse
import csv
import math
import statistics
from collections.abc import Iterator
from pathlib import Path
from typing import Any, NamedTuple

import bperf_gui

TOP_LOAD = 8
HALF_THE_WORK = {"resource": "cpu", "hold": 0.5}
# By set and study: for each study in which a change was made, that change as `predict` takes it.
SETS: dict[str, dict[str, dict[str, dict[str, Any]]]] = {
    "a": {
        "python-workers": {"python-workers-half-the-work": HALF_THE_WORK},
        "python-quota": {"python-quota-doubled": {"lanes": 0.4}, "python-quota-lifted": {"fix": True}},
        "python-two-workers": {"python-two-workers-eight": {"lanes": 8}},
        "python-threads": {"python-threads-half-the-work": HALF_THE_WORK},
        "python-lock": {"python-lock-half-the-hold": {"hold": 0.5}, "python-lock-gone": {"fix": True}},
    },
    "b": {
        "node-loop": {"node-loop-half-the-work": HALF_THE_WORK},
        "node-with-pauses": {},
        "php-two-children": {"php-two-children-six": {"lanes": 6}},
        "php-sleeping": {"php-sleeping-six": {"lanes": 6}},
        "php-quota": {"php-quota-tripled": {"lanes": 0.45}},
        "ruby-threads": {"ruby-threads-half-the-work": HALF_THE_WORK},
    },
    "c": {
        "asyncio-loop": {"asyncio-loop-half-the-work": HALF_THE_WORK},
        "asyncio-quota": {"asyncio-quota-doubled": {"lanes": 0.5}},
        "ruby-workers": {"ruby-workers-half-the-work": HALF_THE_WORK},
        "php-hashing": {"php-hashing-half-the-work": HALF_THE_WORK},
        "php-with-pauses": {},
    },
}
MADE_OF_SLEEPS = "python-lock", "php-sleeping"


class Score(NamedTuple):
    study: str
    latency_error: float
    throughput_error: float
    interval_holds: bool


def measured(folder: Path, study: str) -> tuple[float, float]:
    """The clients' mean latency in milliseconds, and their requests a second."""
    with (folder / "truth" / study / f"load-{TOP_LOAD}.log").open() as log:
        spans = [(int(row["start_ns"]) / 1e6, int(row["end_ns"]) / 1e6) for row in csv.DictReader(log)]
    run_ms = max(end for _, end in spans) - min(start for start, _ in spans)
    return statistics.fmean(end - start for start, end in spans), 1e3 * len(spans) / run_ms


def scores(folder: Path, study: str, changes: dict[str, dict[str, Any]]) -> Iterator[Score]:
    """The top load from the lighter ones, and each change from the whole study."""
    traces = sorted((folder / study).glob("load-*.data"))
    cases = [(study, traces[:-1], {}), *((made, traces, change) for made, change in changes.items())]
    for made, given, change in cases:
        label = made if change else f"{study}, top load left out"
        try:
            with bperf_gui.analyze(*given) as analysis:
                predicted = analysis.model().predict(TOP_LOAD, **change)
        except bperf_gui.BperfError as error:
            print(f"{label}: declined. {error}")
            continue
        (latency, throughput), (low, high) = measured(folder, made), predicted["intervals"]["latency_ms"]
        errors = predicted["latency_ms"] / latency - 1, predicted["throughput_per_s"] / throughput - 1
        print(
            f"{label}: {predicted['latency_ms']:.1f} ms ({low:.1f} to {high:.1f}) against {latency:.1f}, "
            f"{errors[0]:+.1%}; throughput {errors[1]:+.1%}"
        )
        yield Score(study, *errors, low <= latency <= high)


def row(title: str, some: list[Score]) -> str:
    def spread(errors: list[float]) -> str:
        return (
            f"{math.sqrt(statistics.fmean(error**2 for error in errors)):.1%} | {max(errors, key=abs):+.0%}"
        )

    latency = spread([score.latency_error for score in some])
    throughput = spread([score.throughput_error for score in some])
    held = sum(score.interval_holds for score in some)
    return f"| {title} | {len(some)} | {latency} | {throughput} | {held} |"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("sets", nargs="+", choices=SETS)
    arguments, rows = parser.parse_args(), []
    for name in arguments.sets:
        found = [score for case in SETS[name].items() for score in scores(arguments.folder, *case)]
        for limit, sleeps in ("computing", False), ("sleeps", True):
            if some := [score for score in found if (score.study in MADE_OF_SLEEPS) == sleeps]:
                rows.append(row(f"`{name}`, {limit}", some))
    print(
        "\n| Set, limit | Cases | Latency, RMS | Worst | Throughput, RMS | Worst | Interval held |",
        *rows,
        sep="\n",
    )


if __name__ == "__main__":
    main()
