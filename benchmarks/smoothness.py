"""How smooth the window is on large traces, against a small one.

python benchmarks/smoothness.py [--reference TRACE] TRACE...

A step is a pan or a zoom with the paint that follows it. The traces take turns, so noise hits all alike.
"""

import argparse
import contextlib
import ctypes
import gc
import os
import sys
import tempfile
import time
from collections.abc import Callable, Iterator, Sequence
from functools import partial
from pathlib import Path

import numpy as np
from PySide6.QtCore import QCoreApplication, QEvent, QEventLoop, Qt, QTimer
from PySide6.QtWidgets import QApplication

from bperf_gui.gui.model.focus import Focus, OpenLevel, Selection
from bperf_gui.gui.model.interpreter import shared_interpreter
from bperf_gui.gui.model.settings import Settings
from bperf_gui.gui.shell.window import MainWindow
from bperf_gui.gui.timeline.prepare import prepare_level
from bperf_gui.gui.timeline.stack import OPEN_AT_FIRST
from bperf_gui.gui.timeline.view import TRACKS, TimelineView
from bperf_gui.gui.widgets.theme import Theme
from bperf_gui.study.study import Options, Study
from bperf_gui.support.bundled import SAMPLE_TRACES
from bperf_gui.support.progress import Progress

REFERENCE = SAMPLE_TRACES / "olb" / "load-1"
LAYOUTS = {
    "850x400, the first tracks": (850, 400, OPEN_AT_FIRST),
    "1400x900, all tracks": (1400, 900, TRACKS),
}
SELECTED = ("nothing", "request", "thread")
DEPTHS = 8
STEPS_AT_A_DEPTH = 20
NARROWEST_NS = 1000
CLICKS = 100
CYCLES = 20


class Subject:
    def __init__(self, path: Path) -> None:
        self.name = f"{path.parent.name}/{path.name}" if path.name.startswith("load-") else path.name
        self.study = Study([path], Options(with_events=True), Progress())
        run = self.study.analyse(Progress()).runs[-1]
        self.level = OpenLevel(run, self.study.behaviour(run, Progress()))
        prepare_level(self.level)
        self.focus, self.theme = Focus(), Theme()
        self.view = TimelineView(self.focus, self.theme)
        self.focus.add_level(self.level)
        self.view.show()
        self.random = np.random.default_rng(0)

    def lay_out(self, width: int, height: int, tracks: Sequence[str]) -> None:
        self.view.resize(width, height)
        self.view.stack.show_only(tracks)
        QApplication.processEvents()

    def go_to_depth(self, depth: int, selected: str) -> None:
        """To an event of the program, so that there is something to draw."""
        trace, behaviour = self.level.trace, self.level.behaviour
        own = np.flatnonzero(behaviour.members[trace.events["thread"]])
        moment = int(trace.events["time"][self.random.choice(own)])
        self.focus.select(Selection())
        if selected != "nothing" and len(behaviour.requests):
            self.focus.select_request(max(int(behaviour.requests["start"].searchsorted(moment)) - 1, 0))
        if selected == "thread":
            self.focus.amend(request=None)
        span = int(np.geomspace(trace.end_ns - trace.start_ns, NARROWEST_NS, DEPTHS)[depth] * 0.9)
        self.focus.set_view(moment - span // 2, moment + span // 2)
        QApplication.processEvents()

    def step(self, number: int) -> None:
        if number % 4 < 2:
            self.view.scene.zoom((0.8, 1.25)[number % 2], sum(self.focus.view) // 2)
        else:
            start, end = before = self.focus.view
            self.view.scene.pan(0.05)
            if self.focus.view == before:
                self.focus.set_view(start - (end - start) // 20, end - (end - start) // 20)

    def click(self) -> None:
        self.focus.select_request(int(self.random.integers(len(self.level.behaviour.requests))))


def timed_ms(act: Callable[..., None], *arguments: int) -> float:
    """The thread's own time, which other programs on the machine do not add to."""
    began = time.thread_time()
    act(*arguments)
    QApplication.processEvents()
    return (time.thread_time() - began) * 1000


def measure_steps(subjects: Sequence[Subject]) -> None:
    print("| Layout | Trace | Step, median | 95th | Against the reference | Worst depth | Click, 95th |")
    print("| --- | --- |" + " ---: |" * 5)
    for title, layout in LAYOUTS.items():
        for subject in subjects:
            subject.lay_out(*layout)
        steps = np.zeros((len(subjects), DEPTHS, len(SELECTED), STEPS_AT_A_DEPTH))
        for depth, selected in np.ndindex(DEPTHS, len(SELECTED)):
            for subject in subjects:
                subject.go_to_depth(depth, SELECTED[selected])
            for number, at in np.ndindex(STEPS_AT_A_DEPTH, len(subjects)):
                steps[at, depth, selected, number] = timed_ms(subjects[at].step, number)
        by_depth, overall = np.percentile(steps, 95, axis=(2, 3)), np.percentile(steps, 95, axis=(1, 2, 3))
        for at, subject in enumerate(subjects):
            click = "no requests"
            if len(subject.level.behaviour.requests):
                slow = np.percentile([timed_ms(subject.click) for _ in range(CLICKS)], 95)
                click = f"{slow:.1f} ms, {slow / overall[0]:.1f} steps"
            print(
                f"| {title} | {subject.name} | {np.median(steps[at]):.1f} ms | {overall[at]:.1f} ms "
                f"| {overall[at] / overall[0]:.2f}x | {(by_depth[at] / by_depth[0]).max():.2f}x | {click} |"
            )


@contextlib.contextmanager
def main_window() -> Iterator[MainWindow]:
    with tempfile.TemporaryDirectory() as folder:
        window = MainWindow(Settings(Path(folder) / "settings.json"))
        window.resize(1366, 768)
        window.show()
        QApplication.processEvents()
        yield window
        window.close()
        window.deleteLater()
        QCoreApplication.sendPostedEvents(None, QEvent.Type.DeferredDelete)


def until_idle(window: MainWindow) -> float:
    """Runs the event loop while there is work. Returns the longest time between two of its turns, in ms."""
    loop, timer = QEventLoop(), QTimer(interval=1, timerType=Qt.TimerType.PreciseTimer)
    last = busy_at = time.perf_counter()
    longest = 0.0

    def tick() -> None:
        nonlocal last, longest, busy_at
        now = time.perf_counter()
        longest, last = max(longest, now - last), now
        busy_at = now if window.jobs.running else busy_at
        if now - busy_at > 0.3:
            loop.quit()

    timer.timeout.connect(tick)
    timer.start()
    loop.exec()
    timer.stop()
    return longest * 1000


def resident_mb() -> float:
    QCoreApplication.sendPostedEvents(None, QEvent.Type.DeferredDelete)
    gc.collect()
    ctypes.CDLL(None).malloc_trim(0)  # What the allocator merely keeps at hand is no growth.
    return int(Path("/proc/self/statm").read_text().split()[1]) * os.sysconf("SC_PAGE_SIZE") / 1e6


def measure_loading(paths: Sequence[Path], cycles: int) -> None:
    print(f"| Trace | Longest hold, read anew | From the cache | Memory after 2 closes | After {cycles} |")
    print("| --- |" + " ---: |" * 4)
    for path in paths:
        with main_window() as window:
            holds, sizes = [], []
            for cycle in range(cycles + 1):
                QTimer.singleShot(0, partial(window.library.open, [path], Options(cache=cycle > 0)))
                holds.append(until_idle(window))
                if not window.focus.level:
                    sys.exit(f"{path}: did not open")
                window.tabs.show_timeline()
                QApplication.processEvents()
                window.library.close_all()
                until_idle(window)
                sizes.append(resident_mb())
        print(
            f"| {path.name} | {holds[0]:.0f} ms | {max(holds[1:]):.0f} ms "
            f"| {sizes[2]:.0f} MB | {sizes[-1]:.0f} MB |"
        )


def measure(reference: Path, traces: Sequence[Path], cycles: int = CYCLES) -> None:
    """With no cycles, loading is not measured."""
    os.environ.setdefault("QT_QPA_PLATFORM", "offscreen")
    os.environ.setdefault("QT_LOGGING_RULES", "default.warning=false")  # Offscreen, each resize warns.
    application = QApplication.instance() or QApplication([])
    gc.freeze()  # As the program does.
    with shared_interpreter():
        if cycles:
            measure_loading(traces, max(cycles, 2))
            print()
        subjects = [Subject(path) for path in (reference, *traces)]
        measure_steps(subjects)
        for subject in subjects:
            subject.view.close()
            subject.study.close()
    application.processEvents()


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("traces", nargs="+", type=Path, help="large traces or studies")
    parser.add_argument("--reference", type=Path, default=REFERENCE, help="a small trace")
    parser.add_argument("--cycles", type=int, default=CYCLES, help="of opening and closing; 0 for none")
    arguments = parser.parse_args()
    measure(arguments.reference, arguments.traces, arguments.cycles)
