"""What the watcher has told of the last minutes, and the plots of it."""

import collections
import math
import time

from bperf_gui.inference.findings.plots import Plot, Series
from bperf_gui.watching.glances import Glance
from bperf_gui.watching.listener import Listener
from bperf_gui.watching.store import Snapshot
from bperf_gui.watching.triggers import Alarm

SHOWN_S = 120
MOST_RESOURCES = 4
_MOST_KEPT = 4096
_AGO = "seconds from now"


class History(Listener):
    """The watcher's threads write to it, and the window reads it on a timer. So no worker touches Qt."""

    wants_glances = True

    def __init__(self) -> None:
        self.what = ""
        self.probes: collections.deque[tuple[float, float]] = collections.deque(maxlen=_MOST_KEPT)
        self.glances: collections.deque[Glance] = collections.deque(maxlen=SHOWN_S)
        self.news: collections.deque[str | Alarm | Snapshot] = collections.deque(maxlen=_MOST_KEPT)
        """Warnings, triggers and snapshots that the window has not yet taken."""

    def started(self, what: str) -> None:
        self.what = what

    def warned(self, warning: str) -> None:
        self.news.append(warning)

    def probed(self, seconds: float) -> None:
        self.probes.append((time.monotonic(), seconds))

    def glanced(self, glance: Glance) -> None:
        self.glances.append(glance)

    def triggered(self, alarm: Alarm) -> None:
        self.news.append(alarm)

    def saved(self, snapshot: Snapshot) -> None:
        self.news.append(snapshot)

    def plots(self, now: float) -> list[Plot]:
        """Latency, throughput, and the use of resources."""
        glances = [
            glance for glance in self.glances.copy() if now - glance.taken <= SHOWN_S and not glance.failure
        ]
        probes = [(at - now, seconds * 1e3) for at, seconds in self.probes.copy() if now - at <= SHOWN_S]
        ago = [glance.taken - now for glance in glances]
        latency = [
            Series("median", ago, [_or_gap(glance.median_ms) for glance in glances]),
            Series("99th percentile", ago, [_or_gap(glance.p99_ms) for glance in glances]),
        ]
        if probes:
            latency.append(Series("probe", [at for at, _ in probes], [ms for _, ms in probes], "fit"))
        uses = [
            {busy.words: busy.use for busy in glance.resources if busy.use is not None} for glance in glances
        ]
        peaks: dict[str, float] = {}
        for use in uses:
            peaks |= {words: max(share, peaks.get(words, 0)) for words, share in use.items()}
        fullest = sorted(peaks, key=lambda words: -peaks[words])[:MOST_RESOURCES]
        resources = [
            Series(words, ago, [100 * use.get(words, math.nan) for use in uses])
            for words in peaks
            if words in fullest
        ]
        # Without a name and a height, it only holds the axis still.
        frame = Series("", [-SHOWN_S, 0], [math.nan, math.nan], "reference")
        return [
            Plot(title, _AGO, unit, [*series, frame], by_load=False)
            for title, unit, series in (
                ("Latency", "ms", latency),
                ("Throughput", "requests/s", [Series("", ago, [glance.throughput for glance in glances])]),
                ("Fullest resources", "use, %", resources),
            )
        ]


def _or_gap(value: float | None) -> float:
    return math.nan if value is None else value
