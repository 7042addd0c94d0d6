"""Turns a job's out/ into packed studies, clients.json, truth/ and sweeps.json: collect.py OUT TARGET"""

import csv
import json
import shutil
import statistics
import sys
import tarfile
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


def pack(out: Path, name: str, servers: Path) -> dict:
    """Packs one study and its clients' logs, and returns each level's count and mean."""
    archive = servers / f"{name}.tar.xz"
    if not archive.exists() or archive.stat().st_mtime < (out / f"{name}.done").stat().st_mtime:
        with tarfile.open(archive, "w:xz", preset=1) as packed:
            packed.add(out / name, name)
    truth = servers / "truth" / name
    truth.mkdir(parents=True, exist_ok=True)
    levels = {}
    for log in sorted((out / "truth" / name).glob("*.log"), key=load_of):
        shutil.copy(log, truth / f"{log.stem}.csv")
        seen = figures(log)
        levels[load_of(log)] = {"requests": seen["requests"], "mean_ms": seen["mean_ms"]}
    return levels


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


def write_by_line(path: Path, entries: dict | list) -> None:
    if isinstance(entries, dict):
        brackets, lines = "{}", [f"{json.dumps(key)}: {json.dumps(value)}" for key, value in entries.items()]
    else:
        brackets, lines = "[]", [json.dumps(entry) for entry in entries]
    path.write_text(f"{brackets[0]}\n " + ",\n ".join(lines) + f"\n{brackets[1]}\n")


def main(out: Path, target: Path) -> None:
    servers = target / "servers"
    servers.mkdir(parents=True, exist_ok=True)
    recorded = {name: known for name, known in EXPECTED.items() if (out / f"{name}.done").exists()}
    write_by_line(servers / "clients.json", {name: pack(out, name, servers) for name in recorded})
    write_by_line(servers / "expected.json", recorded)
    write_by_line(target / "sweeps.json", sweeps(out))


if __name__ == "__main__":
    main(*map(Path, sys.argv[1:]))
