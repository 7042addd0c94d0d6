"""Rewrites sweeps.json from the clients' logs in a job's out/: collect.py OUT"""

import csv
import json
import statistics
import sys
from pathlib import Path

EXPECTED = json.loads(Path(__file__).with_name("expected.json").read_text())


def figures(log: Path) -> dict:
    """What the clients saw. Throughput is over the whole run, from the first question to the last answer."""
    spans = [
        (int(row["start_ns"]), int(row["end_ns"])) for row in csv.DictReader(log.read_text().splitlines())
    ]
    latencies = [(end - start) / 1e6 for start, end in spans]
    seconds = (max(end for _, end in spans) - min(start for start, _ in spans)) / 1e9
    return {
        "requests": len(spans),
        "mean_ms": round(statistics.fmean(latencies), 1),
        "p95_ms": round(statistics.quantiles(latencies, n=20, method="inclusive")[-1], 1),
        "throughput_per_s": round(len(spans) / seconds, 2),
    }


def load_of(log: Path) -> int:
    return int(log.stem.split("-")[1])


def change_of(study: str, label: str) -> dict:
    """A label of lists/sweeps.sh, as data. What it leaves as it was is null."""
    given = dict(part.split("=") for part in label.split(",") if "=" in part)
    limit = {key: allowed[0] for key, allowed in EXPECTED[study]["resource"].items()} | given
    has_resource = label != "none" and "cpus" not in given
    return {
        "process": limit.get("process") if has_resource else None,
        "kind": limit["kind"] if has_resource else None,
        "lanes": int(given["lanes"]) if "lanes" in given else None,
        "hold_factor": float(given["hold"]) if "hold" in given else None,
        "cpus": int(given["cpus"]) if "cpus" in given else None,
        "queue_gone": label == "gone",
    }


def sweeps(out: Path) -> list[dict]:
    return [
        {
            "server": EXPECTED[place.parent.name]["process"],
            "study": place.parent.name,
            "label": place.name,
            "change": change_of(place.parent.name, place.name),
            "load": load,
            "repeats": [figures(log) for log in sorted(place.glob(f"load-{load}-run-*.csv"))],
        }
        for place in sorted(out.glob("sweeps/*/*"))
        for load in sorted({load_of(log) for log in place.iterdir()})
    ]


def main(out: Path) -> None:
    lines = ",\n ".join(json.dumps(sweep) for sweep in sweeps(out))
    Path(__file__).with_name("sweeps.json").write_text(f"[\n {lines}\n]\n")


if __name__ == "__main__":
    main(Path(sys.argv[1]))
