"""The bundled studies."""

from pathlib import Path
from typing import NamedTuple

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


class Caption(NamedTuple):
    title: str
    """The study's name in the window. Its file keeps its own, which scripts may use."""
    about: str


CAPTIONS = {
    "containers-call-in-transaction": Caption("Slow transaction", "Three containers: a call holds a row"),
    "django-no-index": Caption("Django, no index", "One view's query scans a table"),
    "three-tiers-hot-row": Caption("Hot row, 3 tiers", "nginx, gunicorn, PostgreSQL: one row"),
    "java-two-limits": Caption("Java monitor", "A JVM's monitor behind a full pool"),
    "java-two-limits-fixed": Caption("Java monitor, fixed", "The pool is the next limit"),
    "node-sync": Caption("Blocked event loop", "Node computes while requests wait"),
    "gunicorn-few-workers": Caption("Two workers", "nginx in front of gunicorn"),
    "gunicorn-healthy": Caption("Two workers, fixed", "The same with ten threads"),
    "postgres-hot-row": Caption("Database row", "Every client updates one row"),
    "postgres-healthy": Caption("Database row, fixed", "Each has a row of its own"),
    "olb": Caption("One lock", "One-Lane Bridge: one mutex for all"),
    "olb-baseline": Caption("One lock, fixed", "A mutex for each request"),
    "eda": Caption("Heap churn", "Excessive Dynamic Allocation"),
    "eda-baseline": Caption("Heap churn, fixed", "One buffer, kept"),
    "est": Caption("Tiny sends", "Empty Semi-Trucks: 100 bytes each"),
    "est-baseline": Caption("Tiny sends, fixed", "Two large sends"),
    "three-lanes": Caption("Semaphore", "It lets three requests through"),
    "few-workers": Caption("Accept queue", "Three workers, and more clients"),
    "cpu-bound": Caption("Full CPUs", "Computation fills both"),
    "leak": Caption("Memory leak", "Each request keeps 16 kB"),
    "ramp": Caption("Ageing", "Each request is slower than the last"),
    "hiccups": Caption("Pauses", "A thread keeps stopping the world"),
    "polling": Caption("Polling", "Sleep, check for a file, sleep again"),
    "chatty": Caption("Round trips", "40 in each request"),
    "costly-function": Caption("Costly function", "Find it under Suspects"),
    "fragmentation-text": Caption("Fragmentation", "Of the kernel's pages (ftrace)"),
    "handoff": Caption("Helper threads", "Healthy, though it waits a lot"),
    "keep-alive": Caption("memcached", "Healthy, on kept connections"),
    "lossy": Caption("Lost events", "The tracer's buffers were too small"),
    "olb-perf-data": Caption("One lock, by perf", "As perf.data"),
    "olb-perf-script": Caption("One lock, as text", "From perf script"),
    "three-lanes-ftrace-text": Caption("Semaphore, as text", "From ftrace"),
}


def samples() -> dict[str, Path]:
    """By name, in the order of `CAPTIONS`."""
    paths = sorted(SAMPLE_TRACES.glob("*"))
    found = {stem_of(path.name): path for path in paths if path.is_dir() or path.name.endswith(".tar.xz")}
    return {name: found[name] for name in (*CAPTIONS, *found) if name in found}


def caption_of(name: str) -> Caption:
    return CAPTIONS.get(name, Caption(name, ""))


def is_sample(path: Path) -> bool:
    return path.is_relative_to(SAMPLE_TRACES)
