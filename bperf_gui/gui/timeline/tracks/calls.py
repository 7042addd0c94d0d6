"""The selected request's calls to other tiers as a waterfall, with its critical path through them."""

import bisect
import functools

import numpy as np
from PySide6.QtCore import QPointF

from bperf_gui.behaviour.waits.groups import GROUPS, group_of
from bperf_gui.gui.model.describe import Facts, describe_stretch, thread_name
from bperf_gui.gui.timeline.bar_styles import GROUP_STYLES, faded, text_on
from bperf_gui.gui.timeline.brush import Brush
from bperf_gui.gui.timeline.gestures import Hit
from bperf_gui.gui.timeline.intervals import Intervals
from bperf_gui.gui.timeline.rows import RowTrack
from bperf_gui.gui.timeline.scene import Scene
from bperf_gui.gui.timeline.track import Key
from bperf_gui.inference.findings.waterfall import GUESS_NOTE, Piece, Row, waterfall
from bperf_gui.names.brief import brief
from bperf_gui.support.units import duration, percent, plural, printable
from bperf_gui.tables.arrays import Grouped, record

_INTERVAL = record(start="i8", end="i8")
_INDENT_PX, _MOST_ROWS, _MOST_KEYS = 9, 10, 3
_PX_FOR_AN_ARROW, _GAP_IN_A_LABEL_PX, _SHORTEST_LABEL_PX = 12, 16, 110


class Waterfall:
    def __init__(self, rows: list[Row]) -> None:
        self.rows = rows
        self.pieces = [piece for row in rows for piece in row.pieces]
        counts = [len(row.pieces) for row in rows]
        times = np.array([piece[:2] for piece in self.pieces], _INTERVAL)
        groups = np.array([GROUPS.index(group_of(piece.resource)) for piece in self.pieces], np.uint8)
        self.intervals = Intervals(Grouped(times, np.append(0, np.cumsum(counts))), groups, len(GROUPS))
        self.totals = np.bincount(groups, times["end"] - times["start"], len(GROUPS))
        order = np.argsort(times["start"], kind="stable")
        self.order, self.starts = order, times["start"][order]
        """The pieces in order of time."""
        self.places = np.repeat(np.arange(len(rows)), counts)[order]


class CallsTrack(RowTrack):
    name, title, stretch_factor = "calls", "Tiers", 1.0

    def __init__(self, scene: Scene) -> None:
        super().__init__(scene)
        self.shown: Waterfall | None = None
        self._request: int | None = None
        self.focus.level_changed.connect(self._start_over)
        self.focus.selection_changed.connect(self._follow_selection)
        self._follow_selection()

    def _start_over(self) -> None:
        self.shown = self._request = None
        self._follow_selection()

    def _follow_selection(self) -> None:
        request = None if self.is_empty else self.focus.selection.request
        if request != self._request:
            self._request = request
            self.shown = None if request is None else Waterfall(waterfall(self.scene.data.behaviour, request))
            self.fit_bar()
            self.update()

    def why_empty(self) -> str:
        return "" if self.scene.data.call_rows else "None: no request calls another tier or waits to be read"

    def row_count(self) -> int:
        return len(self.shown.rows) if self.shown else 0

    @property
    def row_px(self) -> int:
        fitting = (self.plot_height - 3) // max(self.row_count(), 1)
        return min(max(fitting, self.scene.row_px), round(1.5 * self.scene.row_px))

    def heights(self) -> tuple[int, int, int]:
        row, wanted = self.scene.row_px, min(self.scene.data.call_rows, _MOST_ROWS)
        return min(wanted, 5) * row + 4, wanted * (row + 2) + 4, round(1.5 * wanted * row) + 4

    def note(self) -> str:
        if not self.shown or self._request is None:
            return ""
        own, *others = self.shown.rows
        calls = f", {plural(sum(len(row.calls) for row in others), 'call')}" if others else ""
        guess = "; ? marks a guess" if any(row.guessed for row in others) else ""
        request = self.scene.data.behaviour.requests["id"][self._request]
        name = f", {printable(brief(own.name))}" if own.name else ""
        return f"Request {request}{name}: {duration(own.time_ns)}{calls}{guess}"

    def keys(self) -> list[Key]:
        totals = self.shown.totals if self.shown else np.zeros(0)
        return [
            Key(f"{percent(totals[at] / totals.sum())} {GROUPS[at].name}", GROUP_STYLES[at])
            for at in np.argsort(-totals, kind="stable")[:_MOST_KEYS].tolist()
            if totals[at]
        ]

    def draw(self, brush: Brush) -> None:
        axis, colours = brush.axis, brush.colours
        if not (shown := self.shown):
            words, middle = (
                "Click a request to see its calls through the tiers",
                self.top + self.plot_height / 2,
            )
            brush.text(words, axis.left + axis.width / 2, middle, colours.muted, axis.width, "centre")
            return
        for at in self.rows_in_sight():
            top = self.row_top(at)
            lefts, rights = (axis.xs(times) for times in np.array(shown.rows[at].calls).T)
            middles = np.full(len(lefts), top + self.row_px // 2 - 2)
            brush.boxes(lefts, middles, np.maximum(rights - lefts, 1), 4, faded(colours.muted, 0.4))
            self.draw_intervals(brush, shown.intervals, at, GROUP_STYLES, top, lambda _: "")
            name = "" if at == 0 or self._name_beside(brush, at) else brief(shown.rows[at].name)
            for piece in shown.rows[at].to_label(axis.ns(_GAP_IN_A_LABEL_PX)):
                left, right = max(axis.x(piece.start_ns), axis.left), min(axis.x(piece.end_ns), axis.right)
                words, style = printable(piece.words), GROUP_STYLES[GROUPS.index(group_of(piece.resource))]
                if name and right - left > 2 * _SHORTEST_LABEL_PX:
                    words, name = f"{printable(name)}: {words}", ""
                if right - left - 6 >= min(brush.lettering.width(words), _SHORTEST_LABEL_PX):
                    colour, middle = text_on(style, colours).name(), top + self.row_px / 2
                    brush.text(words, (left + right) / 2, middle, colour, right - left - 6, "centre")
        hops = np.flatnonzero(np.diff(shown.places)) + 1
        hops = hops[(shown.starts[hops] >= axis.start) & (shown.starts[hops] <= axis.end)]
        if 0 < len(hops) * _PX_FOR_AN_ARROW <= axis.width:
            xs = axis.xs(shown.starts[hops])
            tails, heads = (self.row_middles(shown.places[rows]) for rows in (hops - 1, hops))
            brush.arrows(np.column_stack([xs, tails]), np.column_stack([xs, heads]), faded(colours.text, 0.7))

    def _name_beside(self, brush: Brush, at: int) -> bool:
        """Writes a call's endpoint or query before or after its bars. False if there is no room for that."""
        assert self.shown
        row, axis = self.shown.rows[at], brush.axis
        name, middle = printable(brief(row.name)), self.row_top(at) + self.row_px / 2
        first, last = min(axis.x(row.calls[0][0]), axis.right), max(axis.x(row.calls[-1][1]), axis.left)
        before, after = first - axis.left - 12, axis.right - last - 12
        if max(before, after) < min(brush.lettering.width(name), 2 * _SHORTEST_LABEL_PX):
            return False
        if after >= min(before, brush.lettering.width(name)):
            brush.text(name, last + 6, middle, brush.colours.text, after)
        else:
            brush.text(name, first - 6, middle, brush.colours.text, before, "right")
        return True

    def draw_names(self, brush: Brush) -> None:
        for at in self.rows_in_sight():
            assert self.shown
            row, middle = self.shown.rows[at], self.row_top(at) + self.row_px / 2
            right, left = brush.axis.left - 6, 12 + _INDENT_PX * row.depth
            width = brush.text(duration(row.time_ns), right, middle, brush.colours.muted, side="right")
            brush.text(printable(row.label), left, middle, brush.colours.text, right - width - left - 6)

    def _facts(self, row: Row) -> Facts:
        facts = [("Tier", printable(row.program))]
        facts += [("Name", printable(brief(row.name)))] if row.name else []
        facts += [("Calls", str(len(row.calls)))] if len(row.calls) > 1 else []
        facts.append(("Arrival to answer" if row.is_traced else "Question to answer", duration(row.time_ns)))
        facts += [("Note", "its own work is not in the trace")] if not row.is_traced else []
        return facts + [("Guess", GUESS_NOTE)] * row.guessed

    def hit_names(self, point: QPointF) -> Hit | None:
        if not self.shown or (at := self.row_at(point.y())) is None:
            return None
        row = self.shown.rows[at]
        return Hit(self._facts(row), stretch=(row.calls[0][0], row.calls[-1][1]))

    def hit_plot(self, point: QPointF) -> Hit | None:
        if not self.shown or (at := self.row_at(point.y())) is None:
            return None
        row, (time, reach) = self.shown.rows[at], self.reach(point.x())
        if (found := self.shown.intervals.nearest(at, time, reach)) is None:
            call = row.calls[max(bisect.bisect(row.calls, (time, time)) - 1, 0)]
            inside = call[0] <= time <= call[1]
            return self.instant(point.x())._replace(facts=self._facts(row), stretch=call) if inside else None
        piece, trace = self.shown.pieces[found], self.scene.data.trace
        facts = [
            ("On the path", printable(piece.words)),
            ("Tier", printable(row.program)),
            ("Thread", thread_name(trace, piece.thread)),
            *describe_stretch(trace, piece.start_ns, piece.end_ns),
            *[("Guess", GUESS_NOTE)] * row.guessed,
        ]
        cursor = max(min(time, piece.end_ns - 1), piece.start_ns)
        return Hit(facts, functools.partial(self._select, piece, cursor), stretch=piece[:2])

    def _select(self, piece: Piece, cursor: int) -> None:
        span = self.scene.data.spans.nearest(piece.thread, cursor, 0) if piece.thread >= 0 else None
        if span is None:
            self.focus.amend(cursor=cursor, span=None, event=None)
        else:
            self.select_span(span, cursor)

    def step(self, direction: int) -> None:
        if self.shown and (at := self.scene.beyond(self.shown.starts, direction)) is not None:
            piece = self.shown.pieces[self.shown.order[at]]
            self._select(piece, piece.start_ns)
