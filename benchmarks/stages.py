"""Times the stages of one trace's analysis, and decoding alone, within one process."""

import contextlib
import time
from collections.abc import Iterator
from pathlib import Path

from bperf_gui.behaviour.program import Behaviour
from bperf_gui.behaviour.requests.choice import pick_subject
from bperf_gui.behaviour.requests.subject import Named
from bperf_gui.events.stream import wanted_of
from bperf_gui.formats.registry import open_reader
from bperf_gui.inference.analysis import infer
from bperf_gui.inference.levels.level import levels_of
from bperf_gui.inference.summarise import summarise
from bperf_gui.inputs.sources import locate
from bperf_gui.state.trace import Trace
from bperf_gui.support.cache.store import Cache
from bperf_gui.support.progress import Progress
from bperf_gui.support.thresholds.settable import Thresholds

DECODING = "decoding and merging in time"


def time_stages(path: Path) -> dict[str, float]:
    seconds: dict[str, float] = {}

    @contextlib.contextmanager
    def stage(name: str) -> Iterator[None]:
        start = time.perf_counter()
        yield
        seconds[name] = time.perf_counter() - start

    with Cache(False) as cache:
        source = locate(path, cache, Progress())
        with stage("metadata and packet headers"):
            reader = open_reader(source, cache, "auto", Progress())
        with contextlib.closing(reader), stage(DECODING):
            for _ in reader.batches(wanted_of, Progress()):
                pass
        with stage("state, with the two above"):
            trace = Trace(source, cache, "auto", False, Progress())
        with stage("choosing the process and the rule"):
            subject = pick_subject([trace], Named(), None)
        with stage("requests"):
            behaviour = Behaviour(trace, subject)
        with stage("critical paths, projections and measures"):
            run = summarise(behaviour, 0, path.name, 1, Thresholds())
        with stage("verdicts"):
            infer(levels_of([run]), Thresholds(), lambda _address: None)
    return seconds
