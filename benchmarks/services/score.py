"""Scores the studies that `record` has left in a folder, through `bperf analyze --json`.

python benchmarks/services/score.py FOLDER a b                 # prints what was misjudged, and the table
python benchmarks/services/score.py FOLDER b --write           # also puts its rows into docs/accuracy.md
python benchmarks/services/score.py FOLDER a b --clients-only  # prints what the clients saw
"""

import argparse
import csv
import json
import re
import statistics
import subprocess
import sys
from collections import Counter
from collections.abc import Iterator
from pathlib import Path
from typing import Any, NamedTuple

HERE = Path(__file__).resolve().parent
PAGE = HERE.parents[1] / "docs" / "accuracy.md"
BEGIN, END = "<!-- scores -->\n", "<!-- end of scores -->\n"
HEAD = "| Set | Services | Studies | Right | `cannot-tell` | Wrong |\n| --- | --- |" + " ---: |" * 4 + "\n"
SETS = {"b": "`b`: never tuned on", "a": "`a`: tuned on after its first score"}
RIGHT, CANNOT_TELL, WRONG = OUTCOMES = "right", "cannot-tell", "wrong"
SERIALIZATION = "execution-serialization"

# A client's rate at the top load, over its rate at the lightest. Between the two, a study settles nothing.
FAULT_KEEPS_AT_MOST, TWIN_KEEPS_AT_LEAST = 0.7, 0.85
# The clients' clock also runs while they are woken and read, so the trace's latency may be a little shorter.
LATENCY_LOW, LATENCY_HIGH, LATENCY_SLACK_MS = 0.8, 1.1, 0.1

Json = dict[str, Any]
Remark = tuple[str, str]  # An outcome, and the reason for it.


class Level(NamedTuple):
    """What the clients saw at one load."""

    latency_ms: float
    throughput_per_s: float


def read_level(log: Path) -> Level:
    """Reads the log of `clients`, or that of h2load."""
    lines = log.read_text().splitlines()
    if lines[0].startswith("start_ns"):
        spans = [(int(row["start_ns"]) / 1e6, int(row["end_ns"]) / 1e6) for row in csv.DictReader(lines)]
    else:
        rows = [[int(field) for field in line.split()] for line in lines]
        if any(status != 200 for _, status, _ in rows):
            sys.exit(f"{log}: requests failed. Record it again.")
        spans = [(start_us / 1e3, (start_us + took_us) / 1e3) for start_us, _, took_us in rows]
    run_ms = max(end for _, end in spans) - min(start for start, _ in spans)
    return Level(statistics.fmean(end - start for start, end in spans), 1e3 * len(spans) / run_ms)


def read_clients(folder: Path, name: str, known: Json) -> dict[int, Level]:
    """Ends the run unless the clients saw the fault, or saw the twin scale."""
    logs = {int(log.stem.removeprefix("load-")): log for log in folder.glob(f"truth/{name}/load-*.log")}
    if len(logs) < 2:
        sys.exit(f"{folder / 'truth' / name}: the clients' logs are missing. Record it.")
    levels = {load: read_level(logs[load]) for load in sorted(logs)}
    kept = rate_kept(levels)
    if kept > FAULT_KEEPS_AT_MOST if "resource" in known else kept < TWIN_KEEPS_AT_LEAST:
        sys.exit(f"{name}: a client keeps {kept:.0%} of its rate, which does not bear out expected.json.")
    return levels


def rate_kept(levels: dict[int, Level]) -> float:
    lightest, *_, top = (level.throughput_per_s / load for load, level in levels.items())
    return top / lightest


def judge_latency(report: Json, known: Json, clients: dict[int, Level]) -> Iterator[Remark]:
    latencies = {level["load"]: level["latency_ms"] for level in report["levels"]}
    for load, (seen, _) in clients.items():
        latency = latencies.get(load)
        if latency is None:
            if not (known.get("multiplexed") and report["warnings"]):
                yield CANNOT_TELL, f"no latency at load {load}"
        elif not LATENCY_LOW * seen - LATENCY_SLACK_MS <= latency <= LATENCY_HIGH * seen:
            yield WRONG, f"a latency of {latency:.2f} ms at load {load}, where the clients saw {seen:.2f}"


def judge_blame(finding: Json, known: Json) -> Iterator[Remark]:
    blamed = finding["resources"][0]
    for key, allowed in known["resource"].items():
        if key == "container":
            if not blamed.get(key):
                yield CANNOT_TELL, "names no container"
        elif blamed.get(key) not in allowed:
            is_vague = blamed.get(key) is None or (key == "kind" and blamed[key] in known.get("vaguely", []))
            yield CANNOT_TELL if is_vague else WRONG, f"`{key}` is {blamed.get(key)}, not {allowed}"
    knee = finding["knee_load"]
    if "knee" in known and knee not in known["knee"]:
        yield CANNOT_TELL if knee is None else WRONG, f"the knee is at {knee}, not {known['knee']}"
    for word in known.get("says", []):
        if word not in finding["summary"]:
            yield CANNOT_TELL, f"does not name {word}"


def judge(report: Json, known: Json, clients: dict[int, Level]) -> Iterator[Remark]:
    """Yields nothing if the report is right."""
    if report["process"] != known["process"]:
        yield WRONG, f"studies {report['process']}, not {known['process']}"
    if known.get("latency", True):
        yield from judge_latency(report, known, clients)
    findings = {finding["id"]: finding for finding in report["indicators"]}
    limit = findings.pop(SERIALIZATION)
    for name, finding in findings.items():
        if finding["verdict"] == "detected" and name not in known.get("either", []):
            yield WRONG, f"a false alarm of {name}: {finding['summary']}"
    match limit["verdict"], "resource" in known:
        case "cannot-tell", _:
            yield CANNOT_TELL, limit["summary"]
        case "not-detected", True:
            yield WRONG, f"a clean bill: {limit['summary']}"
        case "detected", False:
            yield WRONG, f"a false alarm: {limit['summary']}"
        case "detected", True:
            if remarks := list(judge_blame(limit, known)):
                yield worst(remarks), f"{'; '.join(reason for _, reason in remarks)}: {limit['summary']}"


def worst(remarks: list[Remark]) -> str:
    return max((outcome for outcome, _ in remarks), key=OUTCOMES.index, default=RIGHT)


def score(bperf: str, study: Path, known: Json, clients: dict[int, Level]) -> list[Remark]:
    run = subprocess.run([bperf, "analyze", "--json", "--no-cache", study], capture_output=True, text=True)
    if run.returncode:
        return [(WRONG, f"ended with status {run.returncode}: {run.stderr.strip()[-300:]}")]
    return list(judge(json.loads(run.stdout), known, clients))


def rows_of(label: str, faults: Counter[str], twins: Counter[str]) -> str:
    return "".join(
        f"| {label} | {services} | {counts.total()} | {' | '.join(str(counts[key]) for key in OUTCOMES)} |\n"
        for services, counts in (("With a fault", faults), ("Healthy", twins))
    )


def write_table(rows: dict[str, str]) -> None:
    """A set that was not scored keeps the rows that it has."""
    before, table, after = re.split(f"{BEGIN}|{END}", PAGE.read_text())
    lines = table.splitlines(keepends=True)
    body = "".join(
        rows.get(name) or "".join(line for line in lines if line.startswith(f"| `{name}`")) for name in SETS
    )
    PAGE.write_text(f"{before}{BEGIN}\n{HEAD}{body}\n{END}{after}")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("folder", type=Path)
    parser.add_argument("sets", nargs="+", choices=sorted(SETS))
    parser.add_argument("--bperf", default=str(Path(sys.executable).with_name("bperf")), help="the command")
    parser.add_argument(
        "--counts", action="store_true", help="print the table alone, so that a set stays unseen"
    )
    only = parser.add_mutually_exclusive_group()
    only.add_argument("--write", action="store_true", help="put the table into docs/accuracy.md")
    only.add_argument("--clients-only", action="store_true", help="print what the clients saw, and stop")
    options = parser.parse_args()

    rows = {}
    for set_name in options.sets:
        faults, twins = Counter[str](), Counter[str]()
        for name, known in json.loads((HERE / set_name / "expected.json").read_text()).items():
            clients = read_clients(options.folder, name, known)
            if options.clients_only:
                latencies = ", ".join(f"{load}: {level.latency_ms:.1f} ms" for load, level in clients.items())
                print(f"{name:24} keeps {rate_kept(clients):4.0%} of its rate   {latencies}")
                continue
            remarks = score(options.bperf, options.folder / name, known, clients)
            (faults if "resource" in known else twins)[worst(remarks)] += 1
            if not options.counts:
                print(f"{worst(remarks):12} {name}", *(text for _, text in remarks), sep="\n    ", flush=True)
        rows[set_name] = rows_of(SETS[set_name], faults, twins)
    if not options.clients_only:
        print(HEAD, *rows.values(), sep="", end="")
    if options.write:
        write_table(rows)


if __name__ == "__main__":
    main()
