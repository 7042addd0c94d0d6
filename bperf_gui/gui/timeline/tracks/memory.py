"""The program's calls of malloc and free, its heap, and the kernel's page fallbacks."""

import math

import numpy as np
from PySide6.QtCore import QPointF

from bperf_gui.gui.model.describe import Facts, describe_heap_event, exact_time, thread_name
from bperf_gui.gui.timeline.axis import round_up
from bperf_gui.gui.timeline.bar_styles import BLUE, GREEN, ORANGE, VERMILION, faded
from bperf_gui.gui.timeline.brush import Brush
from bperf_gui.gui.timeline.charts import Chart, CountChart, Scale, ScatterChart, Series
from bperf_gui.gui.timeline.gestures import Hit
from bperf_gui.gui.timeline.prepare import Prepared
from bperf_gui.support.units import number, size
from bperf_gui.tables.kinds import Kind

_HIGHEST_ORDER = 10


def _why_no_heap(data: Prepared) -> str:
    if len(data.heap.times):
        return ""
    if len(data.trace.heap_events):
        return "None by this program: only other processes logged malloc and free"
    if data.trace.records(Kind.ALLOCATE, Kind.FREE):
        return "None logged: the program allocated nothing, or ran without LTTng's libc wrapper"
    return "Not recorded: the trace has no malloc or free events (lttng_ust_libc)"


def _heap_series(data: Prepared) -> list[Series]:
    def describe(row: int) -> Facts:
        return describe_heap_event(data.trace, row)

    return [Series("malloc", data.mallocs, BLUE, describe), Series("free", data.frees, ORANGE, describe)]


class HeapCallsTrack(CountChart):
    name, title, caption = "heap-calls", "malloc and free", "calls"

    def why_empty(self) -> str:
        return _why_no_heap(self.scene.data)

    def series(self) -> list[Series]:
        return _heap_series(self.scene.data)


class HeapTrack(Chart):
    name, title, caption = "heap", "Memory in use", "heap"

    def why_empty(self) -> str:
        return _why_no_heap(self.scene.data)

    def series(self) -> list[Series]:
        return _heap_series(self.scene.data)

    def _extremes(self) -> tuple[int, int]:
        least, most = self.scene.data.heap.steps(np.array(self.focus.view))
        return int(least[0]), int(most[0])

    def scale(self) -> Scale:
        least, most = self._extremes()
        # Labels have three digits, so the range is no finer than they can tell apart.
        step = round_up(max((most - least) / 4, abs(most) / 100))
        low = math.floor(least / step) * step
        return Scale(low, max(math.ceil(most / step) * step, low + step), size)

    def note(self) -> str:
        least, most = self._extremes()
        seen = size(most) if least == most else f"{size(least)} to {size(most)}"
        return f"{seen} in view, not counting what was allocated before the trace"

    def draw(self, brush: Brush) -> None:
        super().draw(brush)
        scale = self.scale()
        lows, highs = (self.ys(scale, ends).round() for ends in self.scene.data.heap.steps(brush.axis.edges))
        brush.band(lows, np.full(len(lows), self.ys(scale, np.array([scale.low]))[0]), faded(GREEN, 0.2))
        brush.band(highs - 1, lows + 1, faded(GREEN))

    def hit_plot(self, point: QPointF) -> Hit | None:
        data, time = self.scene.data, self.scene.axis().time(point.x())
        facts = [("In use", f"{number(data.heap.at(time))} B"), ("Time", exact_time(data.trace, time))]
        return self.instant(point.x())._replace(facts=facts)


class FragmentationTrack(ScatterChart):
    name, title, caption = "fragmentation", "Fragmentation", "order of\nthe block"

    def why_empty(self) -> str:
        data = self.scene.data
        if len(data.asked):
            return ""
        if data.trace.records(Kind.PAGE_FALLBACK):
            return "None: the kernel never fell back to pages of another kind"
        return "Not recorded: the trace has no mm_page_alloc_extfrag events"

    def series(self) -> list[Series]:
        data = self.scene.data
        return [
            Series("taken from", data.fallen_back, VERMILION, self._describe),
            Series("asked for", data.asked, self.scene.theme.colours.accent, self._describe),
        ]

    def scale(self) -> Scale:
        return Scale(0, max(self.scene.data.fallen_back.values.highest, _HIGHEST_ORDER), number)

    def note(self) -> str:
        return f"{self.in_view(self.scene.data.asked)} page fallbacks in view"

    def _describe(self, row: int) -> Facts:
        trace = self.scene.data.trace
        event = trace.page_fallbacks[row]
        return [
            (
                "Page fallback",
                f"order {event['asked_order']}, from a block of order {event['fallback_order']}",
            ),
            ("Thread", thread_name(trace, event["thread"])),
            ("Time", exact_time(trace, event["time"])),
        ]
