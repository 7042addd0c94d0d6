"""Work that the loading thread does for the timeline, so that no paint reads a whole table."""

import weakref

import numpy as np

from bperf_gui.behaviour.coverage import concurrency
from bperf_gui.behaviour.program import Behaviour
from bperf_gui.behaviour.projections.memory import heap_in_use
from bperf_gui.behaviour.waits.spans import lock_addresses
from bperf_gui.behaviour.waits.walk import state_of_wait
from bperf_gui.gui.model.focus import OpenLevel
from bperf_gui.gui.timeline import pixels
from bperf_gui.gui.timeline.bar_styles import FUNCTIONS
from bperf_gui.gui.timeline.intervals import Intervals, long_runs
from bperf_gui.gui.timeline.series import Marks, Values
from bperf_gui.gui.timeline.thread_order import ThreadOrder
from bperf_gui.inference.findings.waterfall import waterfall
from bperf_gui.state.losses import Windows
from bperf_gui.support.compiled import compiled
from bperf_gui.tables.arrays import Grouped, record, rows_at
from bperf_gui.tables.kinds import Op
from bperf_gui.tables.requests import PathState, Stage
from bperf_gui.tables.schema import MISSING, NULL
from bperf_gui.tables.state import IDLE, Context, State

THREAD_STATES = (
    PathState.RUNNING,
    PathState.PREEMPTED,
    PathState.TIMER,
    PathState.NETWORK,
    PathState.BLOCK_DEVICE,
    PathState.BLOCKED,
    PathState.UNKNOWN,
)
"""The kinds of `Prepared.spans`."""
BY_PROGRAM, BY_OTHERS, BY_NOBODY = range(3)
"""The kinds of `Prepared.slices`."""

_PATHS_TRIED = 5
_INTERVAL = record(start="i8", end="i8")

_prepared: "weakref.WeakKeyDictionary[OpenLevel, Prepared]" = weakref.WeakKeyDictionary()


class KeyedIntervals(Intervals):
    """Has a group for each key that occurs."""

    def __init__(self, rows: np.ndarray, keys: np.ndarray, kinds: np.ndarray, kind_count: int) -> None:
        order = np.argsort(keys, kind="stable")
        self.keys, firsts = np.unique(keys[order], return_index=True)
        super().__init__(
            Grouped(rows_at(rows, order), np.append(firsts, len(rows))), kinds[order], kind_count
        )

    def group(self, key: int) -> int:
        place = int(self.keys.searchsorted(key))
        return place if place < len(self.keys) and self.keys[place] == key else -1


class Points(Marks):
    """Marks with a value each."""

    def __init__(self, times: np.ndarray, threads: np.ndarray, rows: np.ndarray, by_row: np.ndarray) -> None:
        super().__init__(times, threads, rows)
        self.values = Values(self.times, by_row[self.rows])


class Prepared:
    def __init__(self, behaviour: Behaviour) -> None:
        self.behaviour, self.trace = behaviour, behaviour.trace
        self._last_lock: tuple[int, Marks, Marks] | None = None
        self.thread_order = ThreadOrder(behaviour)
        self._add_threads()
        self._add_cpus()
        self._add_locks()
        self._add_counters()
        paths = (behaviour.path(row) for row in _some_requests(behaviour))
        self.path_threads = max((len(np.unique(path["thread"])) for path in paths), default=1)
        self.call_rows = _call_rows(behaviour)
        gaps = Windows.of(self.trace.losses)
        whole = Grouped(_intervals(*gaps), np.array([0, len(gaps.starts)]))
        self.losses = Intervals(whole, np.zeros(len(gaps.starts)), 1)

    def on_lock(self, address: int) -> tuple[Marks, Marks]:
        """The waits and the wakes of one futex."""
        if self._last_lock is None or self._last_lock[0] != address:
            waits, wakes = (
                Marks(marks.times[chosen], marks.threads[chosen], marks.rows[chosen])
                for marks, locks in ((self.waits, self.wait_locks), (self.wakes, self.wake_locks))
                for chosen in [np.flatnonzero(locks == address)]
            )
            self._last_lock = address, waits, wakes
        return self._last_lock[1:]

    def _add_threads(self) -> None:
        trace = self.trace
        spans, frames = trace.spans.rows, trace.frames.rows
        self.spans = Intervals(trace.spans, _span_kinds(spans), len(THREAD_STATES))
        self.calls = Intervals(trace.calls, np.zeros(len(trace.calls.rows), np.uint8), 1)
        woken = np.flatnonzero((spans["waker"] >= 0) & (spans["state"] == State.BLOCKED))
        self.wakeups = Marks(spans["end"][woken], spans["thread"][woken], woken)
        self.wakers = spans["waker"][self.wakeups.rows]
        self.depths = np.zeros(len(trace.threads), np.int64)
        """By thread: the rows of its call stack."""
        np.maximum.at(self.depths, frames["thread"], frames["depth"].astype(np.int64) + 1)
        shades = np.unique(frames["address"], return_inverse=True)[1] % len(FUNCTIONS)
        self.frames = KeyedIntervals(frames, pair(frames["thread"], frames["depth"]), shades, len(FUNCTIONS))

    def _add_cpus(self) -> None:
        trace = self.trace
        slices = trace.slices.rows
        threads = slices["thread"]
        kinds = np.where(self.behaviour.members[threads], BY_PROGRAM, BY_OTHERS)
        self.slices = Intervals(trace.slices, np.where(threads == IDLE, BY_NOBODY, kinds), 3)
        self.interrupts = Intervals(trace.interrupts, trace.interrupts.rows["context"] == Context.SOFTIRQ, 2)
        busy = np.flatnonzero(threads >= 0)
        stays = _intervals(slices["start"][busy], slices["end"][busy])
        self.stays = KeyedIntervals(stays, pair(threads[busy], slices["cpu"][busy]), np.zeros(len(busy)), 1)
        """By thread and CPU."""

    def _add_locks(self) -> None:
        calls = self.trace.calls.rows
        on_futex = (calls["op"] == Op.FUTEX_WAIT) | (calls["op"] == Op.FUTEX_WAKE)
        rows = np.flatnonzero(on_futex & self.behaviour.members[calls["thread"]])
        calls = rows_at(calls, rows)
        addresses, waiting = lock_addresses(self.trace, calls), calls["op"] == Op.FUTEX_WAIT
        self.waits, self.wakes = (
            Marks(calls["start"][chosen], calls["thread"][chosen], rows[chosen])
            for chosen in (waiting, ~waiting)
        )
        self.wait_locks = addresses[rows.searchsorted(self.waits.rows)]
        self.wake_locks = addresses[rows.searchsorted(self.wakes.rows)]
        locks, counts = np.unique(self.wait_locks[self.wait_locks != MISSING], return_counts=True)
        order = np.argsort(-counts, kind="stable")
        self.locks, self.lock_waits = locks[order], counts[order]
        """The most waited for first."""

    def _add_counters(self) -> None:
        trace, behaviour = self.trace, self.behaviour
        requests, heap, messages = behaviour.requests, trace.heap_events, trace.messages
        self.requests = Points(
            behaviour.arrivals, requests["thread"], np.arange(len(requests)), behaviour.latencies
        )
        self.in_flight = Values(*concurrency(behaviour.arrivals, behaviour.departures))
        self.typical_latency = float(np.median(behaviour.latencies)) if len(requests) else 0.0
        own = behaviour.members[heap["thread"]]
        self.mallocs, self.frees = (
            Marks(heap["time"][rows], heap["thread"][rows], rows)
            for rows in (np.flatnonzero(own & ~heap["is_free"]), np.flatnonzero(own & heap["is_free"]))
        )
        self.heap = Values(*heap_in_use(behaviour))
        own = behaviour.members[messages["thread"]]
        self.sent = _points(messages, "start", own & messages["sent"], messages["size"])
        self.received = _points(messages, "end", own & ~messages["sent"], messages["size"])
        fallbacks = trace.page_fallbacks
        self.asked, self.fallen_back = (
            _points(fallbacks, "time", np.ones(len(fallbacks), bool), fallbacks[order])
            for order in ("asked_order", "fallback_order")
        )
        resent = trace.retransmissions
        openers = np.append(trace.descriptors["opener"], NULL)[resent["descriptor"]]
        self.retransmissions = Marks(resent["time"], openers, np.arange(len(resent)))


def pair(threads: np.ndarray, numbers: np.ndarray) -> np.ndarray:
    return threads.astype(np.int64) << 32 | numbers


def _points(table: np.ndarray, time: str, chosen: np.ndarray, values: np.ndarray) -> Points:
    rows = np.flatnonzero(chosen)
    return Points(table[time][rows], table["thread"][rows], rows, values)


def _intervals(starts: np.ndarray, ends: np.ndarray) -> np.ndarray:
    made = np.empty(len(starts), _INTERVAL)
    made["start"], made["end"] = starts, ends
    return made


def _some_requests(behaviour: Behaviour) -> list[int]:
    """From the fastest to the slowest. They say how high a track must be, so that it can keep one height."""
    ranked = np.argsort(behaviour.latencies)
    return ranked[np.linspace(0, len(ranked) - 1, _PATHS_TRIED).astype(int)].tolist() if len(ranked) else []


def _call_rows(behaviour: Behaviour) -> int:
    """0 where a waterfall would add nothing to the critical path."""
    service = behaviour.service
    if not len(service.round_trips.rows) and not (service.stages.rows["kind"] == Stage.IN_SOCKET).any():
        return 0
    return max((len(waterfall(behaviour, row)) for row in _some_requests(behaviour)), default=0)


def _span_kinds(spans: np.ndarray) -> np.ndarray:
    """A wait looks as it does on a critical path, unless a thread ended it."""
    places, kinds = np.zeros(len(PathState), np.uint8), np.empty(len(spans), np.uint8)
    places[list(THREAD_STATES)] = np.arange(len(THREAD_STATES))
    _look_up_states(spans, places, kinds)
    return kinds


@compiled
def _look_up_states(spans: np.ndarray, places: np.ndarray, kinds: np.ndarray) -> None:
    for at in range(len(spans)):
        span = spans[at]
        kinds[at] = places[PathState.RUNNING.value if span.state == State.RUNNING else state_of_wait(span)]


def _load_compiled_code(data: Prepared) -> None:
    """A function is loaded or compiled at its first call, which would stall a paint."""
    edges, nowhere = np.array([0, 1]), np.zeros(1, np.int64)
    times, owners = data.losses.summary(0, edges)
    tops, canvas = np.zeros((1, 1), np.int16), np.zeros((1, 1), np.uint32)
    long_runs(owners, 1)
    pixels.stack_columns(times, edges, owners, 1, 1, 1, tops)
    pixels.fill_columns(tops, np.zeros((1, 2, 1), np.uint32), canvas)
    pixels.split_running(times, False, owners, owners)
    pixels.stamp(nowhere, nowhere, canvas, np.zeros((1, 1), bool), canvas)
    Values(np.zeros(100), np.zeros(100)).sample(edges)
    data.behaviour.service.thread_path(NULL, 0, 1)


def prepare_level(level: OpenLevel) -> Prepared:
    """Made once, and kept for as long as the level is."""
    if (data := _prepared.get(level)) is None:
        data = _prepared[level] = Prepared(level.behaviour)
        _load_compiled_code(data)
    return data
