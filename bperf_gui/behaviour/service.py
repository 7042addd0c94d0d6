"""All tiers of a service in one trace: their requests, who serves which, and what each waits for."""

from collections.abc import Iterator

import numpy as np

from bperf_gui.behaviour.figures import add_figures
from bperf_gui.behaviour.nagle import held_back
from bperf_gui.behaviour.requests.event_loops import find_event_loops
from bperf_gui.behaviour.requests.round_trips import attribute_in_loops, find_round_trips
from bperf_gui.behaviour.requests.rules import SERVING_RULES, Rule
from bperf_gui.behaviour.requests.serving import find_assignments, find_handovers, find_touches, request_at
from bperf_gui.behaviour.requests.stages import find_stages
from bperf_gui.behaviour.requests.tiers import Found, find_requests, lives, no_requests
from bperf_gui.behaviour.waits.account import Account
from bperf_gui.behaviour.waits.paths import Paths, joined, walk_in_batches
from bperf_gui.behaviour.waits.resources import LOCKS, Resource, ResourceKind, Resources
from bperf_gui.behaviour.waits.spans import classify_spans
from bperf_gui.behaviour.waits.walk import Graph
from bperf_gui.state.endpoints import endpoint_name
from bperf_gui.state.trace import Trace
from bperf_gui.tables.arrays import group_rows, rows_at
from bperf_gui.tables.schema import NULL

_DEEPEST_TIER = 16


class Service:
    """A request is known here by its row in `requests`. Those of the program under study come first."""

    def __init__(self, trace: Trace, rule: Rule | None = None, members: np.ndarray | None = None) -> None:
        """With no rule it has no requests, and gives only the paths of threads."""
        self.trace = trace
        self._assign(
            find_requests(trace, rule, members) if rule and members is not None else no_requests(trace)
        )
        if rule in SERVING_RULES and members is not None and len(inner := self._called_by_itself(members)):
            self._assign(find_requests(trace, rule, members, inner))
        self.stages = find_stages(trace, self.requests, self.assignments, self.loops)
        """By request."""
        self.arrivals, self.departures = lives(self.requests)
        self.resources = Resources(trace)
        self.use, self.retries = classify_spans(trace, self.requests, self.assignments, self.resources)
        self.program_of = self.resources.program_of[self.requests["thread"]]
        """By request: its place in `resources.programs`."""
        self.roots = self._link_tiers()
        """By request: the one of the program under study that it is made for, or NULL."""
        add_figures(trace, self.requests, self.assignments, self.resources.are(*LOCKS)[self.use.resource])
        self._graph = Graph(
            trace.spans,
            trace.interrupts,
            trace.threads,
            self.resources.program_of,
            self.use,
            self.requests,
            np.append(held_back(trace) > 0, False)[self.requests["answer"]],
            self.assignments,
            self.stages,
            self.round_trips,
            self._peers(),
        )

    def _assign(self, found: Found) -> None:
        trace, requests, owners = self.trace, found.requests, found.owners
        self.requests, self.front_count = requests, found.front_count
        self.loops = find_event_loops(trace, requests)
        touches = find_touches(trace, found.by_descriptor)
        requests["handover"] = find_handovers(trace, requests, touches)
        self.assignments = find_assignments(trace, requests, touches, self.loops)
        """By thread: when it serves which request."""
        trips = find_round_trips(trace, requests, owners)
        if len(trips.rows):
            trips.rows["request"] = self.request_at(trips.rows["thread"], trips.rows["start"])
            attribute_in_loops(trace, requests, owners, trips, self.loops)
            on_trip = np.flatnonzero((trips.of_message != NULL) & (owners == NULL))
            touches.request[trace.messages["call"][on_trip]] = trips.rows["request"][
                trips.of_message[on_trip]
            ]
            self.assignments = find_assignments(trace, requests, touches, self.loops)
        ordered = rows_at(trips.rows, np.argsort(trips.rows["start"], kind="stable"))
        self.round_trips = group_rows(ordered, ordered["request"], len(requests))
        """By request."""

    def _called_by_itself(self, members: np.ndarray) -> np.ndarray:
        """The connections on which the program serves its own requests: two tiers can both be `python3`.

        It may call itself through a proxy. A proxy that only stands in front of it is a client.
        """
        trips = self.round_trips.rows
        trips = trips[(trips["callee"] != NULL) & (trips["callee"] != trips["request"])]
        for_program = members[trips["thread"]]
        for _ in range(_DEEPEST_TIER):
            further = ~for_program & np.isin(trips["request"], trips["callee"][for_program])
            if not further.any():
                break
            for_program |= further
        callees = trips["callee"][for_program]
        return np.unique(self.requests["descriptor"][callees[callees < self.front_count]])

    def _link_tiers(self) -> np.ndarray:
        requests, trips = self.requests, self.round_trips.rows
        answered = trips[trips["callee"] >= self.front_count]
        requests["caller"][answered["callee"]] = answered["request"]
        roots = np.append(np.arange(len(requests)), NULL)
        for _ in range(_DEEPEST_TIER if len(requests) > self.front_count else 0):
            behind = roots >= self.front_count
            roots[behind] = requests["caller"][roots[behind]]
        for program in np.unique(self.program_of[self.front_count :]):
            rows = self.front_count + np.flatnonzero(self.program_of[self.front_count :] == program)
            requests["id"][rows] = np.arange(1, len(rows) + 1)
        return np.where(roots < self.front_count, roots, NULL)[:-1]

    def _peers(self) -> np.ndarray:
        trips, trace = self.round_trips.rows, self.trace
        descriptors = rows_at(trace.descriptors, trips["descriptor"])
        addresses = np.append(trace.connections["peer_address"], 0)[descriptors["connection"]].astype(
            np.int64
        )

        def name(key: int) -> str:
            return endpoint_name(*divmod(key, 1 << 16))

        return self.resources.named(
            ResourceKind.NETWORK, trips["thread"], addresses << 16 | descriptors["peer_port"], name
        )

    def request_at(self, threads: np.ndarray, times: np.ndarray) -> np.ndarray:
        """For each pair, the request that the thread is serving at that time, or NULL."""
        return request_at(self.assignments, threads, times)

    def spans_on(self, resource: Resource, account: Account) -> np.ndarray:
        """The rows of the trace's spans in which an account's requests wait for it, in any tier."""
        return np.flatnonzero(account.waited[:-1] & (self.use.resource == self.resources.number(resource)))

    def walk(self, rows: np.ndarray, into_holders: bool) -> Iterator[Paths]:
        """These requests' paths, from arrival to answer."""
        return walk_in_batches(self._graph, rows, self.arrivals[rows], self.departures[rows], into_holders)

    def thread_paths(self, threads: np.ndarray, starts: np.ndarray, ends: np.ndarray) -> Iterator[Paths]:
        return walk_in_batches(self._graph, np.full(len(threads), NULL), starts, ends, True, threads)

    def thread_path(self, thread: int, start_ns: int, end_ns: int) -> np.ndarray:
        """A thread's critical path, as segments."""
        return joined(
            list(self.thread_paths(*(np.array([one]) for one in (thread, start_ns, end_ns))))
        ).segments


def path_of_tid(service: Service, tid: int, start_ns: int | None, end_ns: int | None) -> np.ndarray:
    """The critical path of the thread with this id. An end that is left open is that of its life."""
    thread = service.trace.find_thread(tid, start_ns, end_ns)
    born, died = service.trace.lifetime(thread)
    return service.thread_path(
        thread, born if start_ns is None else start_ns, died if end_ns is None else end_ns
    )
