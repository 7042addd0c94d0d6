"""Predicts each change of sweeps.json from its unchanged study, and holds that against what was measured.

python benchmarks/servers/score_predictions.py STUDIES    # the folder with the unpacked studies
"""

import argparse
import functools
import json
import math
from pathlib import Path
from typing import Any

import pandas as pd

import bperf_gui

# By its name in a prediction: its name in a repeat.
FIGURES = {"throughput_per_s": "throughput_per_s", "latency_ms": "mean_ms", "p95_ms": "p95_ms"}


@functools.cache
def model_of(study: Path) -> bperf_gui.Model:
    with bperf_gui.analyze(study) as analysis:
        return analysis.model()


def predicted(studies: Path, sweep: dict[str, Any]) -> dict[str, Any]:
    change = sweep["change"]
    return model_of(studies / sweep["study"]).predict(
        sweep["load"],
        resource=change["kind"] and f"{change['process']}:{change['kind']}",
        fix=change["queue_gone"],
        lanes=change["lanes"],
        hold=change["hold_factor"],
        cpus=change["cpus"],
    )


def scored(sweep: dict[str, Any], prediction: dict[str, Any]) -> list[dict[str, Any]]:
    rows = []
    for figure, key in FIGURES.items():
        repeats = pd.Series([repeat[key] for repeat in sweep["repeats"]])
        low, high = prediction["intervals"][figure]
        rows.append(
            {name: sweep[name] for name in ("study", "label", "load")}
            | {
                "figure": figure,
                "measured": repeats.mean(),
                "predicted": prediction[figure],
                "error": prediction[figure] / repeats.mean() - 1,
                "noise": repeats.std() / repeats.mean(),
                "held": low <= repeats.mean() <= high,
                "width": (high - low) / 2 / prediction[figure],
            }
        )
    return rows


def root_mean_square(values: pd.Series) -> float:
    return math.sqrt((values**2).mean())


def summary(rows: pd.DataFrame) -> pd.DataFrame:
    return rows.groupby("figure", sort=False).agg(
        cases=("error", "size"),
        rms_error=("error", root_mean_square),
        worst_error=("error", lambda errors: max(errors, key=abs)),
        rms_noise=("noise", root_mean_square),
        interval_held=("held", "sum"),
        median_half_width=("width", "median"),
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("studies", type=Path)
    parser.add_argument("--sweeps", type=Path, default=Path(__file__).with_name("sweeps.json"))
    arguments, found = parser.parse_args(), []
    for sweep in json.loads(arguments.sweeps.read_text()):
        try:
            found += scored(sweep, predicted(arguments.studies, sweep))
        except bperf_gui.BperfError as error:
            print(f"refused ({sweep['label']}, load {sweep['load']}): {error}")
    rows = pd.DataFrame(found)
    print(rows[rows["figure"] != "p95_ms"].round(3).to_string(index=False))
    computes = rows["study"].str.startswith("php-cpu")
    groups = {
        "All": rows,
        "Changes only": rows[rows["label"] != "none"],
        "Limits made of sleeps": rows[~computes],
        "Limits made of computing": rows[computes],
    }
    for title, group in groups.items():
        print(f"\n{title}\n{summary(group).round(3).to_string()}")


if __name__ == "__main__":
    main()
