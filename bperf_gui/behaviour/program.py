"""The requests of one program in one trace: a view of its service."""

import copy

import numpy as np

from bperf_gui.behaviour.clients import Clients
from bperf_gui.behaviour.coverage import concurrency
from bperf_gui.behaviour.figures import tally
from bperf_gui.behaviour.requests.exchanges import message_times
from bperf_gui.behaviour.requests.programs import in_full
from bperf_gui.behaviour.requests.rules import PlainRule
from bperf_gui.behaviour.requests.subject import Subject, processes_of
from bperf_gui.behaviour.requests.tiers import StudiedRequests
from bperf_gui.behaviour.service import Service
from bperf_gui.behaviour.waits.account import Account
from bperf_gui.behaviour.waits.paths import Paths, joined
from bperf_gui.results.model import Results
from bperf_gui.state.losses import Windows
from bperf_gui.state.trace import Trace
from bperf_gui.support.cores import shared_property
from bperf_gui.support.errors import BperfError
from bperf_gui.support.thresholds.fixed import FEWEST_FOR_A_LULL, LULL_FACTOR, LULL_SHARE
from bperf_gui.tables.aliases import Instants, ThreadNumbers
from bperf_gui.tables.arrays import rows_at
from bperf_gui.tables.requests import Role
from bperf_gui.tables.schema import MISSING, NULL

# Paths overlap, so all of them together can be quadratic in the trace.
_SAMPLED_REQUESTS, _SAMPLED_SEGMENTS = 2000, 500_000


def _under_load(starts: Instants, ends: Instants) -> Windows:
    """From the first start to the last end, less the idle gaps between the load and any health checks."""
    order, usual = np.argsort(starts, kind="stable"), np.median(ends - starts) if len(starts) else 0
    starts, ends = starts[order], np.maximum.accumulate(ends[order])
    if len(starts) < FEWEST_FOR_A_LULL:
        return Windows(starts[:1], ends[-1:])
    idle, edge = starts[1:] - ends[:-1], max(len(starts) // 10, 1)
    usual = max(idle[edge:-edge].max(), usual)
    lull = idle > max(LULL_FACTOR * usual, LULL_SHARE * (ends[-edge - 1] - starts[edge]))
    return Windows(starts[np.append(True, lull)], ends[np.append(lull, True)])


class Behaviour:
    """What a program did for its requests. A request is known here by its row in `requests`."""

    def __init__(
        self, trace: Trace, subject: Subject, load: int | None = None, results: Results | None = None
    ) -> None:
        """`load` is the number of clients, or their rate, where the user gives it."""
        self.trace, self.losses = trace, trace.losses
        """Of a part of the trace, only the losses that touch it."""
        self._choose(subject, processes_of(trace, subject.named))
        self.service = service = Service(
            trace, StudiedRequests(subject.rule, self.members, subject.port, load, results)
        )
        exchanges = service.requests[service.requests["role"] == Role.INSEPARABLE]
        active = _under_load(exchanges["start"], exchanges["end"]) if len(exchanges) else None
        self._view(np.arange(service.front_count), active)

    def _choose(self, subject: Subject, processes: np.ndarray) -> None:
        self.subject, self.processes = subject, processes
        """By process: whether it belongs to the program."""
        self.members = np.append(
            self.processes[self.trace.threads["process"]], [False, subject.process is None]
        )
        """By thread, with places for IDLE and NULL at the end: whether it belongs to the program."""

    def _view(self, rows: np.ndarray, active: Windows | None) -> None:
        for derived in "block_requests", "message_requests", "account", "sampled_paths", "under_way":
            vars(self).pop(derived, None)
        service = self.service
        self.rows = rows
        """By request: its row in the service's."""
        is_prefix = not len(rows) or rows[-1] == len(rows) - 1
        self.requests = service.requests[: len(rows)] if is_prefix else rows_at(service.requests, rows)
        self.arrivals, self.departures = service.arrivals[rows], service.departures[rows]
        """By request; its start and end where the trace has neither."""
        self.active = active or _under_load(self.arrivals, self.departures)
        """When the program is under load."""
        self._row_of = np.full(len(service.requests) + 1, NULL)
        self._row_of[rows] = np.arange(len(rows))

    def part(self, rows: np.ndarray, active: Windows) -> "Behaviour":
        """The same with only these requests, which keep their ids."""
        part = copy.copy(self)
        part._view(self.rows[rows], active)
        starts, ends = self.losses["start"], self.losses["end"] + 1
        part.losses = self.losses[active.known_until(starts, ends) < ends]
        return part

    def tiers(self) -> list["Behaviour"]:
        """The programs behind this one, each with the requests that it serves for these; nearest first."""
        service, tiers = self.service, []
        made_for_these = np.flatnonzero(self.front_rows(np.arange(len(service.requests))) != NULL)
        behind = made_for_these[made_for_these >= service.front_count]
        programs, firsts = np.unique(service.program_of[behind], return_index=True)
        for program in programs[np.argsort(firsts)].tolist():
            tier = copy.copy(self)
            processes = service.resources.program_of[self.trace.processes["main"]] == program
            tier._choose(Subject(service.resources.programs[program], PlainRule.MESSAGE), processes)
            tier._view(behind[service.program_of[behind] == program], self.active)
            tiers.append(tier)
        return tiers

    @property
    def program(self) -> str | None:
        """The process, with the container and the port that narrow it down."""
        return self.subject.process and in_full(
            self.subject.process, self.subject.container, self.subject.port
        )

    def includes(self, service_rows: np.ndarray) -> np.ndarray:
        return self._row_of[service_rows] != NULL

    def front_rows(self, service_rows: np.ndarray) -> np.ndarray:
        """For requests of any tier: the one here that each is made for, or NULL."""
        return self._row_of[np.append(self.service.roots, NULL)[service_rows]]

    @property
    def responses(self) -> np.ndarray:
        """From start to end."""
        return self.requests["end"] - self.requests["start"]

    @property
    def latencies(self) -> np.ndarray:
        """From arrival to answer; where the trace has neither, from start to end."""
        return self.departures - self.arrivals

    @property
    def is_whole(self) -> bool:
        """It has all requests of the load: it is no part of them, and no tier behind."""
        count = self.service.front_count
        return len(self.rows) == count and (not count or self.rows[-1] == count - 1)

    @property
    def clients(self) -> Clients | None:
        """What the load tester wrote. Its totals are of the whole."""
        return self.service.clients if self.is_whole else None

    @shared_property
    def under_way(self) -> tuple[np.ndarray, np.ndarray]:
        """The times at which the number of begun, unended requests changes, and that number from each on."""
        return concurrency(self.requests["start"], self.requests["end"])

    def life(self, row: int) -> tuple[int, int]:
        return int(self.arrivals[row]), int(self.departures[row])

    @property
    def has_arrivals(self) -> bool:
        return 2 * int(np.count_nonzero(self.requests["answered"] != MISSING)) > len(self.requests)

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
        """The segments of its critical path, from arrival to answer."""
        return joined(list(self.service.walk(self.rows[[row]], True))).segments

    def sample_paths(self, rows: np.ndarray | None = None) -> Paths:
        """The paths of these requests, or of all; where that is too much, those of a fair sample."""
        chosen = np.random.default_rng(0).permutation(self.rows if rows is None else self.rows[rows])
        batches, segments = [], 0
        for batch in self.service.walk(chosen[:_SAMPLED_REQUESTS], True):
            batches.append(batch)
            if (segments := segments + len(batch.segments)) >= _SAMPLED_SEGMENTS:
                break
        return joined(batches)

    @shared_property
    def sampled_paths(self) -> Paths:
        return self.sample_paths()

    def account_of(self, rows: np.ndarray) -> Account:
        """`rows` are in order."""
        service, chosen = self.service, self.rows[rows]
        return Account(service.walk(chosen, False), service.resources, chosen, len(self.trace.spans.rows))

    @shared_property
    def account(self) -> Account:
        """Where every request's latency goes, exactly."""
        return self.account_of(np.arange(len(self.rows)))

    def request_at(self, threads: ThreadNumbers, times: Instants) -> np.ndarray:
        """For each pair, the row of the request that the thread is serving at that time, or NULL."""
        return self._row_of[self.service.request_at(threads, times)]

    def tally(self, rows: np.ndarray, weights: np.ndarray | None = None) -> np.ndarray:
        """By request: how often it is among `rows`, or the sum of its weights."""
        return tally(rows, len(self.requests), weights)

    @shared_property
    def block_requests(self) -> np.ndarray:
        """By block of the trace's heap: the request that allocated it, or NULL."""
        return self.request_at(self.trace.blocks["thread"], self.trace.blocks["start"])

    @shared_property
    def message_requests(self) -> np.ndarray:
        """By message of the trace: the request that it was sent or received for, or NULL."""
        return self.request_at(self.trace.messages["thread"], message_times(self.trace.messages))
