"""The bundled studies."""

from pathlib import Path

from bperf_gui.inputs.file_names import stem_of
from bperf_gui.support.bundled import SAMPLE_TRACES

DEMO = (
    "containers-call-in-transaction",
    "three-tiers-hot-row",
    "olb",
    "olb-baseline",
    "eda",
    "eda-baseline",
    "est",
    "est-baseline",
)
ABOUT = {
    "containers-call-in-transaction": "Three containers: a call holds a row",
    "three-tiers-hot-row": "nginx, gunicorn, PostgreSQL: one row",
    "java-two-limits": "A JVM's monitor behind a full pool",
    "java-two-limits-fixed": "The same with no monitor",
    "node-sync": "Node blocks its event loop",
    "gunicorn-few-workers": "nginx in front of two workers",
    "gunicorn-healthy": "The same with ten threads",
    "postgres-hot-row": "Every client updates one row",
    "postgres-healthy": "Each has a row of its own",
    "olb": "One-Lane Bridge: one mutex for all",
    "eda": "Excessive Dynamic Allocation",
    "est": "Empty Semi-Trucks: 100-byte sends",
    "olb-baseline": "olb, fixed: a mutex for each request",
    "eda-baseline": "eda, fixed: one buffer, kept",
    "est-baseline": "est, fixed: two large sends",
    "three-lanes": "A semaphore lets three through",
    "few-workers": "A queue in front of accept",
    "cpu-bound": "Computation fills both CPUs",
    "leak": "Each request keeps 16 kB",
    "ramp": "Each request is slower than the last",
    "hiccups": "A thread keeps stopping the world",
    "polling": "Sleep, check for a file, sleep again",
    "chatty": "40 round trips in each request",
    "costly-function": "Find it under Suspects",
    "fragmentation-text": "Kernel pages fragment (ftrace)",
    "handoff": "Healthy, though it waits a lot",
    "keep-alive": "Healthy: memcached",
    "lossy": "Most events were lost",
    "olb-perf-data": "olb as perf.data",
    "olb-perf-script": "olb as the text of perf script",
    "three-lanes-ftrace-text": "three-lanes as ftrace's text",
}


def samples() -> dict[str, Path]:
    """By name, in the order of `ABOUT`."""
    paths = sorted(SAMPLE_TRACES.glob("*"))
    found = {stem_of(path.name): path for path in paths if path.is_dir() or path.name.endswith(".tar.xz")}
    return {name: found[name] for name in (*ABOUT, *found) if name in found}


def is_sample(path: Path) -> bool:
    return path.is_relative_to(SAMPLE_TRACES)
