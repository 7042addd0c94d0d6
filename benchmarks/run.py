"""Prints B-Perf's speed as ratios within one run. Needs babeltrace2, 3 GB of disk and about five minutes."""

import argparse
import json
import os
import shutil
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from typing import NamedTuple

from stages import DECODING, time_stages
from workloads import SHAPES, web_server

import bperf_gui

BPERF = (sys.executable, "-m", "bperf_gui")
ROUNDS = 3
REQUESTS = 60_000


class Cost(NamedTuple):
    seconds: float
    resident_mib: int
    anonymous_mib: int


def cost_of(*command: object, **variables: str) -> Cost:
    """Of a whole process. Anonymous memory is sampled every 5 ms."""
    start, anonymous = time.perf_counter(), 0
    quiet = {"stdout": subprocess.DEVNULL, "stderr": subprocess.DEVNULL}
    child = subprocess.Popen([str(word) for word in command], env=os.environ | variables, **quiet)
    while not (ended := os.wait4(child.pid, os.WNOHANG))[0]:
        _, found, rest = Path(f"/proc/{child.pid}/status").read_text().partition("RssAnon:")
        anonymous = max(anonymous, int(rest.split()[0]) if found else 0)
        time.sleep(0.005)
    if ended[1]:
        sys.exit(f"failed: {command}")
    return Cost(time.perf_counter() - start, ended[2].ru_maxrss >> 10, anonymous >> 10)


def best_of(commands: dict[str, tuple[object, ...]]) -> dict[str, Cost]:
    """They take turns, so that a slow spell of the machine hits them all."""
    rounds = [{name: cost_of(*command) for name, command in commands.items()} for _ in range(ROUNDS)]
    return {name: min(one[name] for one in rounds) for name in commands}


def speed(large: Path, scratch: Path) -> None:
    for load in range(1, 11):
        shutil.copytree(large, scratch / f"ten/load-{load}", copy_function=os.symlink)
    costs = best_of(
        {
            "babeltrace2": ("babeltrace2", large, "-o", "dummy"),
            "info": (*BPERF, "info", large, "--no-cache"),
            "analyze": (*BPERF, "analyze", large, "--no-cache"),
            "analyze --pdf": (*BPERF, "analyze", large, "--no-cache", "--pdf", scratch / "report.pdf"),
            "suspects": (*BPERF, "suspects", large, "--no-cache"),
            "threads, cached": (*BPERF, "threads", large),
            "analyze ten levels": (*BPERF, "analyze", scratch / "ten", "--no-cache"),
        }
    )
    print_against("babeltrace2", costs)


def perf_data(file: Path) -> None:
    ours = {command: (*BPERF, command, file, "--no-cache") for command in ("info", "analyze")}
    print_against("perf script", best_of({"perf script": ("perf", "script", "-f", "-i", file)} | ours))


def print_against(peer: str, costs: dict[str, Cost]) -> None:
    for name, cost in costs.items():
        ratio = (10 if "ten" in name else 1) * costs[peer].seconds / cost.seconds
        print(f"{name:<20} {ratio:5.2f} times {peer}'s speed  {cost.seconds:6.2f} s  {cost.resident_mib} MiB")


def stages(large: Path, _: Path) -> None:
    ours, theirs = [], []
    for _round in range(ROUNDS):
        theirs.append(cost_of("babeltrace2", large, "-o", "dummy").seconds)
        ours += [time_stages(large) for _ in range(3)]  # They are short, and so feel noise the more.
    best = {name: min(one[name] for one in ours) for name in ours[0]}
    for name, seconds in best.items():
        print(f"{name:<42} {seconds:6.3f} s")
    usual = statistics.median(theirs) / statistics.median(one[DECODING] for one in ours)
    print(
        f"{DECODING}: {min(theirs) / best[DECODING]:.1f} times babeltrace2's speed; by medians, {usual:.1f}"
    )


def scale(_: Path, scratch: Path) -> None:
    traces = {
        name: web_server(scratch / name, size * REQUESTS) for name, size in (("one", 1), ("tenfold", 10))
    }
    one, ten = best_of(
        {name: (*BPERF, "analyze", path, "--no-cache") for name, path in traces.items()}
    ).values()
    print(
        f"a built trace of 55 million events takes {ten.seconds / one.seconds:.1f} times as long as a tenth "
        f"of it ({ten.seconds:.1f} s), in {ten.anonymous_mib} MiB of anonymous memory"
    )
    build, count = SHAPES["requests"]
    short = cost_of(*BPERF, "analyze", build(scratch / "short", count), "--no-cache")
    print(f"{count:,} connections of ten events each take {short.anonymous_mib} MiB of anonymous memory")


def shapes(_: Path, scratch: Path) -> None:
    def seconds(trace: Path) -> float:
        start = time.perf_counter()
        with bperf_gui.analyze(trace, requests="accept", cache=False) as analysis:
            if not analysis.levels()["requests"][0]:
                sys.exit(f"{trace} has no requests")
        return time.perf_counter() - start

    for name, (build, size) in SHAPES.items():
        traces = [build(scratch / f"{name} {part}", size // share) for part, share in (("a", 4), ("b", 1))]
        quarter, whole = (min(seconds(trace) for _ in range(ROUNDS)) for trace in traces)
        print(
            f"{size:>9,} {name:<17} {whole:5.2f} s, {whole / quarter:.1f} times a quarter as many "
            "(quadratic: 16)"
        )


def first_run(large: Path, scratch: Path) -> None:
    package = Path(bperf_gui.__file__).parent
    shutil.copytree(package, scratch / package.name, ignore=shutil.ignore_patterns("__pycache__"))
    ours = cost_of(
        *BPERF, "analyze", large, "--no-cache", PYTHONPATH=str(scratch), PYTHONSAFEPATH="1"
    ).seconds
    theirs = cost_of("babeltrace2", large, "-o", "dummy").seconds
    print(f"analyze, with compilation: {ours / theirs:.1f} times babeltrace2's time ({ours:.1f} s)")


def window(large: Path, _: Path) -> None:
    subprocess.run([sys.executable, Path(__file__).with_name("smoothness.py"), large], check=True)


PARTS = {part.__name__.replace("_", "-"): part for part in (speed, stages, scale, shapes, first_run, window)}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("trace", nargs="?", type=Path, help="a large CTF 1.8 trace (default: one is built)")
    parser.add_argument("--only", choices=PARTS, action="append", help="may be repeated")
    parser.add_argument("--perf-data", type=Path, help="a large perf.data, to hold against perf script too")
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory(prefix="bperf-benchmark-") as scratch:
        os.environ["XDG_CACHE_HOME"] = f"{scratch}/cache"
        large = arguments.trace.resolve() if arguments.trace else web_server(Path(scratch, "large"), REQUESTS)
        facts = json.loads(subprocess.check_output([*BPERF, "info", large, "--json"]))
        print(f"{facts['events']:,} events, {len(os.sched_getaffinity(0))} cores, best of {ROUNDS}")
        # First, as a child's peak memory counts this process's, which grows in later parts.
        if arguments.perf_data:
            print("\nperf.data", flush=True)
            perf_data(arguments.perf_data)
        for part in arguments.only or PARTS:
            print(f"\n{part}", flush=True)
            with tempfile.TemporaryDirectory(dir=scratch) as own:
                PARTS[part](large, Path(own))


if __name__ == "__main__":
    main()
