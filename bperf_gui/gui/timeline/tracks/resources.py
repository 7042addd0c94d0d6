"""Each CPU with the thread on it, its interrupts, and the use of all CPUs."""

import functools

import numpy as np
from PySide6.QtCore import QPointF

from bperf_gui.gui.model.describe import (
    cpu_name,
    describe_interrupt,
    describe_stretch,
    exact_time,
    thread_name,
)
from bperf_gui.gui.timeline.bar_styles import OTHERS, PROGRAM, SOFTIRQ, STATES, BarStyle, chosen
from bperf_gui.gui.timeline.brush import Brush
from bperf_gui.gui.timeline.gestures import Hit
from bperf_gui.gui.timeline.prepare import BY_NOBODY, BY_OTHERS, BY_PROGRAM
from bperf_gui.gui.timeline.rows import RowTrack
from bperf_gui.gui.timeline.scene import Scene
from bperf_gui.gui.timeline.track import Key
from bperf_gui.support.units import percent, plural, printable
from bperf_gui.tables.requests import PathState

_INTERRUPTS = (STATES[PathState.INTERRUPTED], SOFTIRQ)


class ResourcesTrack(RowTrack):
    name, title, stretch_factor = "resources", "Resources", 0.8

    def __init__(self, scene: Scene) -> None:
        super().__init__(scene)
        self._rows: list[tuple[int | None, bool]] = []
        """(CPU, whether it is that of its interrupts). The row of all CPUs has None."""
        self._cpus: list[int] = []
        self.focus.level_changed.connect(self._list_rows)
        self._list_rows()

    def _list_rows(self) -> None:
        self._rows, self._cpus = [], []
        if level := self.focus.level:
            slices, interrupts = level.trace.slices, level.trace.interrupts
            self._cpus = [cpu for cpu in level.trace.cpus if len(slices.of(cpu)) or len(interrupts.of(cpu))]
            kinds = (False, True) if len(interrupts.rows) else (False,)
            self._rows = [(None, False), *((cpu, kind) for cpu in self._cpus for kind in kinds)]
        self.fit_bar()

    @property
    def _bar_styles(self) -> tuple[BarStyle, ...]:
        return chosen(self.scene.theme.colours), PROGRAM, OTHERS

    def why_empty(self) -> str:
        return "" if self._cpus else "Not recorded: the trace has no sched_switch events"

    def row_count(self) -> int:
        return len(self._rows)

    @property
    def row_px(self) -> int:
        return min(
            max((self.plot_height - 2) // max(len(self._rows), 1), self.scene.row_px - 4),
            self.scene.row_px + 6,
        )

    def heights(self) -> tuple[int, int, int]:
        row, count = self.scene.row_px, len(self._rows)
        return min(count, 5) * (row - 4) + 2, min(count, 7) * row + 2, count * (row + 6) + 2

    def note(self) -> str:
        missing = "" if len(self.scene.data.interrupts.rows) else "; interrupts were not recorded"
        return plural(len(self._cpus), "CPU") + missing

    def keys(self) -> list[Key]:
        bar_styles = self._bar_styles[self.focus.selection.thread is None :]
        bar_styles += _INTERRUPTS if len(self.scene.data.interrupts.rows) else ()
        return [Key(bar_style.name, bar_style) for bar_style in bar_styles]

    def _use(self, cpu: int, edges: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The times by style and column, and the owners."""
        data, thread = self.scene.data, self.focus.selection.thread
        by_kind, owners = data.slices.summary(cpu, edges)
        times = by_kind[[BY_NOBODY, BY_PROGRAM, BY_OTHERS]]
        times[0] = 0
        if thread is not None and (group := data.stays.group(thread << 32 | cpu)) >= 0:
            times[0] = data.stays.summary(group, edges).times[0]
            times[1 if data.behaviour.members[thread] else 2] -= times[0]
        return times, owners

    def draw(self, brush: Brush) -> None:
        data, height = self.scene.data, self.row_px - 2
        use = functools.cache(lambda cpu: self._use(cpu, brush.axis.edges))
        for row in self.rows_in_sight():
            (cpu, of_interrupts), top = self._rows[row], self.row_top(row)
            if cpu is None:
                total = np.sum([use(cpu)[0] for cpu in self._cpus], axis=0)
                brush.bars(total, self._bar_styles, top + 1, height, depth=len(self._cpus))
            elif of_interrupts:
                self.draw_intervals(brush, data.interrupts, cpu, _INTERRUPTS, top, self._interrupt_name)
            else:
                brush.fill(brush.axis.left, top, brush.axis.width, 1, brush.colours.grid)
                self._draw_cpu(brush, cpu, top, *use(cpu))

    def _draw_cpu(self, brush: Brush, cpu: int, top: int, times: np.ndarray, owners: np.ndarray) -> None:
        data, selection, height = self.scene.data, self.focus.selection, self.row_px - 2
        brush.bars(times, self._bar_styles, top + 1, height, owners)
        for first, stop, row in self.labelled(brush, owners):
            if (kind := data.slices.kinds[row]) != BY_NOBODY:
                thread = data.slices.rows["thread"][row]
                bar_style = self._bar_styles[
                    0 if thread == selection.thread else 1 if kind == BY_PROGRAM else 2
                ]
                brush.label(thread_name(data.trace, thread), first, stop, top + 1, height, bar_style)
        if selection.span is not None and (span := data.spans.rows[selection.span])["cpu"] == cpu:
            brush.outline(span["start"], span["end"], top + 1, height)

    def _interrupt_name(self, row: int) -> str:
        data = self.scene.data
        return printable(data.trace.interrupt_name(data.interrupts.rows[row]))

    def _busy(self, row: int, start_ns: int, end_ns: int) -> str:
        """The share of its known time in which a row is busy."""
        data, (cpu, of_interrupts), edges = self.scene.data, self._rows[row], np.array([start_ns, end_ns])
        if cpu is not None and of_interrupts:
            return percent(data.interrupts.summary(cpu, edges).times.sum() / max(end_ns - start_ns, 1))
        cpus = self._cpus if cpu is None else [cpu]
        times = np.sum([data.slices.summary(cpu, edges).times[:, 0] for cpu in cpus], axis=0)
        return percent(1 - times[BY_NOBODY] / times.sum()) if times.any() else "–"

    def _row_name(self, row: int) -> str:
        cpu, of_interrupts = self._rows[row]
        if cpu is None:
            return "CPU use"
        return "IRQ, softirq" if of_interrupts else cpu_name(self.scene.data.trace, cpu)

    def draw_names(self, brush: Brush) -> None:
        colours = brush.colours
        for row in self.rows_in_sight():
            middle, indented = self.row_top(row) + self.row_px / 2, self._rows[row][1]
            brush.text(
                self._row_name(row), 20 + 10 * indented, middle, colours.muted if indented else colours.text
            )
            brush.text(
                self._busy(row, *self.focus.view), brush.axis.left - 6, middle, colours.muted, side="right"
            )

    def hit_names(self, point: QPointF) -> Hit | None:
        if (row := self.row_at(point.y())) is None:
            return None
        return Hit(
            [(self._row_name(row), f"busy for {self._busy(row, *self.focus.view)} of the time in view")]
        )

    def hit_plot(self, point: QPointF) -> Hit | None:
        if (row := self.row_at(point.y())) is None:
            return None
        data, (cpu, of_interrupts), (time, reach) = self.scene.data, self._rows[row], self.reach(point.x())
        instant = self.instant(point.x())
        if cpu is None:
            busy = self._busy(row, time, time + max(self.scene.axis().ns(1), 1))
            return instant._replace(facts=[("CPU use", busy), ("Time", exact_time(data.trace, time))])
        intervals = data.interrupts if of_interrupts else data.slices
        if (found := intervals.nearest(cpu, time, reach)) is None:
            return None
        if not of_interrupts and intervals.kinds[found] == BY_NOBODY:
            found = self._busy_nearby(cpu, found, time, reach)
        start, end = int(intervals.rows["start"][found]), int(intervals.rows["end"][found])
        if of_interrupts:
            click = functools.partial(self.scene.select_event_at, start, -1)
            return Hit(describe_interrupt(data.trace, found), click, stretch=(start, end))
        time = max(min(time, end - 1), start)
        thread = int(intervals.rows["thread"][found])
        if (span := data.spans.nearest(thread, time, 0)) is not None:
            return self.span_hit(span, time)
        facts = [
            (cpu_name(data.trace, cpu), thread_name(data.trace, thread)),
            *describe_stretch(data.trace, start, end),
        ]
        return instant._replace(facts=facts, stretch=(start, end))

    def _busy_nearby(self, cpu: int, idle: int, time_ns: int, reach_ns: int) -> int:
        """A thin mark between idle stretches must be easy to hit."""
        slices = self.scene.data.slices
        low, high = slices.bounds(cpu)
        gaps = {idle - 1: time_ns - slices.rows["start"][idle], idle + 1: slices.rows["end"][idle] - time_ns}
        near = [row for row, gap in gaps.items() if low <= row < high and gap <= reach_ns]
        return min(near, key=gaps.__getitem__, default=idle)

    def climb(self, direction: int) -> None:
        self.bar.setValue(self.bar.value() + direction * self.row_px)

    def step(self, direction: int) -> None:
        """To the next thread on the CPU of the selected interval, or on the first one."""
        data, selected = self.scene.data, self.focus.selection.span
        cpu = -1 if selected is None else int(data.spans.rows["cpu"][selected])
        slices = data.trace.slices.of(cpu if cpu >= 0 else self._cpus[0])
        row = self.scene.beyond(slices["start"], direction)
        while row is not None and 0 <= row < len(slices):
            start = int(slices["start"][row])
            if (span := data.spans.nearest(int(slices["thread"][row]), start, 0)) is not None:
                self.focus.select_span(span, start)
                return
            row += direction
