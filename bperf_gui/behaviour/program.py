"""The requests of one program in one trace, each with its figures."""

import copy
import functools

import numpy as np

from bperf_gui.behaviour.coverage import Coverage
from bperf_gui.behaviour.requests.rules import BOUNDS, find_bounds
from bperf_gui.behaviour.requests.serving import find_assignments, find_handovers, find_touches, request_at
from bperf_gui.behaviour.requests.subject import Subject, processes_of
from bperf_gui.behaviour.waits.paths import critical_path
from bperf_gui.state.losses import Windows
from bperf_gui.state.trace import Trace
from bperf_gui.support.errors import BperfError
from bperf_gui.tables.arrays import Grouped, record, rows_at
from bperf_gui.tables.kinds import Kind, Op
from bperf_gui.tables.schema import NULL
from bperf_gui.tables.state import State, Wait

REQUEST = record(
    start="i8",
    end="i8",
    handover="i8",  # from here on `thread` has it; before, `starter`
    running="i8",  # these four add up to the response time
    preempted="i8",
    blocked="i8",
    unknown="i8",
    lock_wait="i8",  # the part of `blocked` on futexes and file locks
    allocations="i8",
    bytes_allocated="i8",
    sends="i8",
    bytes_sent="i8",
    id="i4",  # from 1, in order of start
    starter="i4",
    thread="i4",
    descriptor="i4",
)


# A lull is so many times as long as anything usual, and takes at least this share of the load's own time.
_LULL_FACTOR, _LULL_SHARE = 10, 0.05
_FEWEST_FOR_A_LULL = 4


def _under_load(requests: np.ndarray) -> Windows:
    """From the first start to the last end, less the lulls that part strays (health checks) from the load."""
    starts, ends = requests["start"], np.maximum.accumulate(requests["end"])
    if len(requests) < _FEWEST_FOR_A_LULL:
        return Windows(starts[:1].copy(), ends[-1:])
    idle, edge = starts[1:] - ends[:-1], max(len(requests) // 10, 1)
    usual = max(idle[edge:-edge].max(), np.median(requests["end"] - starts))
    lull = idle > max(_LULL_FACTOR * usual, _LULL_SHARE * (ends[-edge - 1] - starts[edge]))
    return Windows(starts[np.append(True, lull)], ends[np.append(lull, True)])


class Behaviour:
    """What a program did for its requests. A request is known here by its row in `requests`."""

    def __init__(self, trace: Trace, subject: Subject) -> None:
        self.trace, self.subject = trace, subject
        self.processes = processes_of(trace, subject.process)
        """By process: whether it belongs to the program."""
        self.members = np.append(self.processes[trace.threads["process"]], [False, subject.process is None])
        """By thread, with places for IDLE and NULL at the end: whether it belongs to the program."""
        bounds = find_bounds(trace, subject.rule)
        bounds = rows_at(
            bounds, np.flatnonzero(self.members[bounds["starter"]] | self.members[bounds["thread"]])
        )
        self.requests = np.zeros(len(bounds), REQUEST)
        for field in BOUNDS.names or ():
            self.requests[field] = bounds[field]
        self.requests["id"] = np.arange(1, len(bounds) + 1)
        touches = find_touches(trace, self.requests)
        self.requests["handover"] = find_handovers(trace, self.requests, touches)
        self.assignments: Grouped = find_assignments(trace, self.requests, touches)
        """By thread: when it serves which request."""
        self.active = _under_load(self.requests)
        """When the program is under load."""
        self.losses = trace.losses
        """Of a part of the trace, only those that touch it."""
        self._add_states()
        self._add_memory()
        self._add_messages()

    def part(self, rows: np.ndarray, active: Windows) -> "Behaviour":
        """The same with only these requests, which keep their ids."""
        part = copy.copy(self)
        for derived in "block_requests", "message_requests":
            vars(part).pop(derived, None)
        part.requests, part.active = rows_at(self.requests, rows), active
        starts, ends = self.losses["start"], self.losses["end"] + 1
        part.losses = self.losses[active.known_until(starts, ends) < ends]
        renumbered = np.full(len(self.requests), NULL)
        renumbered[rows] = np.arange(len(rows))
        kept = np.flatnonzero(renumbered[self.assignments.rows["request"]] != NULL)
        part.assignments = Grouped(
            rows_at(self.assignments.rows, kept), kept.searchsorted(self.assignments.offsets)
        )
        part.assignments.rows["request"] = renumbered[part.assignments.rows["request"]]
        return part

    @property
    def responses(self) -> np.ndarray:
        return self.requests["end"] - self.requests["start"]

    def row_of(self, request_id: int) -> int:
        rows = np.flatnonzero(self.requests["id"] == min(max(request_id, 0), 2**31 - 1))
        if not len(rows):
            count = len(self.requests)
            there = (
                f"its requests are 1 to {count}"
                if count
                else f"it has none by the rule '{self.subject.rule}'"
            )
            raise BperfError(f"{self.trace.source.shown_as}: has no request {request_id}; {there}")
        return int(rows[0])

    def path(self, row: int) -> np.ndarray:
        request = self.requests[row]
        return critical_path(self.trace, int(request["thread"]), int(request["start"]), int(request["end"]))

    def request_at(self, threads: np.ndarray, times: np.ndarray) -> np.ndarray:
        """For each pair, the row of the request that the thread is serving at that time, or NULL."""
        return request_at(self.assignments, threads, times)

    def tally(self, rows: np.ndarray, weights: np.ndarray | None = None) -> np.ndarray:
        """By request: how often it is among `rows`, or the sum of its weights."""
        return np.bincount(rows + 1, weights, len(self.requests) + 1)[1:].astype(np.int64)

    @functools.cached_property
    def block_requests(self) -> np.ndarray:
        """By block of the trace's heap: the request that allocated it, or NULL."""
        return self.request_at(self.trace.blocks["thread"], self.trace.blocks["start"])

    @functools.cached_property
    def message_requests(self) -> np.ndarray:
        """By message of the trace: the request that it was sent or received for, or NULL."""
        messages = self.trace.messages
        return self.request_at(
            messages["thread"], np.where(messages["sent"], messages["start"], messages["end"])
        )

    def _add_states(self) -> None:
        requests, spans = self.requests, self.trace.spans
        phases = (("starter", "start", "handover"), ("thread", "handover", "end"))
        columns = [np.concatenate([requests[a], requests[b]]) for a, b in zip(*phases, strict=True)]
        coverage = Coverage(spans, *columns)

        def time_in(chosen: np.ndarray) -> np.ndarray:
            return coverage.total(chosen).reshape(2, -1).sum(axis=0)

        states = spans.rows["state"].copy()
        for state in State.RUNNING, State.PREEMPTED, State.BLOCKED:
            requests[state.name.lower()] = time_in(states == state)
        requests["unknown"] = (
            self.responses - requests["running"] - requests["preempted"] - requests["blocked"]
        )
        if self.trace.records(Op.FUTEX_WAIT, Op.FILE_LOCK) and self.trace.records(Kind.SWITCH):
            on_lock = np.isin(spans.rows["wait"], [Wait.FUTEX, Wait.FILE_LOCK, Wait.JOIN])
            requests["lock_wait"] = time_in(on_lock & (states == State.BLOCKED))
        else:
            requests["lock_wait"] = NULL

    def _spoiled(self, user_space: bool) -> np.ndarray:
        """By request: whether events of that kind may be missing from it."""
        gaps = Windows.of_losses(self.trace.losses, user_space)
        return gaps.known_until(self.requests["start"], self.requests["end"]) < self.requests["end"]

    def _add_memory(self) -> None:
        trace, requests = self.trace, self.requests
        # Only a process that had the malloc wrapper loaded logs anything.
        logs = np.zeros(len(trace.processes) + 1, bool)
        logs[trace.process_of(trace.heap_events["thread"])] = True
        logs[NULL] = False
        seen = logs[trace.process_of(requests["thread"])] & ~self._spoiled(user_space=True)
        requests["allocations"] = np.where(seen, self.tally(self.block_requests), NULL)
        sizes = self.tally(self.block_requests, trace.blocks["size"])
        requests["bytes_allocated"] = np.where(seen, sizes, NULL)

    def _add_messages(self) -> None:
        messages, requests = self.trace.messages, self.requests
        seen = self.trace.records(Op.SEND, Op.WRITE, Kind.SOCKET_SEND) & ~self._spoiled(user_space=False)
        senders = np.where(messages["sent"], self.message_requests, NULL)
        requests["sends"] = np.where(seen, self.tally(senders), NULL)
        sized = seen & (self.tally(senders, messages["size"] < 0) == 0)
        requests["bytes_sent"] = np.where(sized, self.tally(senders, messages["size"]), NULL)
