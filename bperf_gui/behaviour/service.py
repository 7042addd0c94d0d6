"""All tiers of a service in one trace: their requests, who serves which, and what each waits for."""

import functools
from collections.abc import Iterator

import numpy as np

from bperf_gui.behaviour.clients import Served, hold_against
from bperf_gui.behaviour.figures import add_figures
from bperf_gui.behaviour.nagle import held_back
from bperf_gui.behaviour.requests.attributions import list_attributions
from bperf_gui.behaviour.requests.delegation import attribute_delegated
from bperf_gui.behaviour.requests.event_loops import find_event_loops
from bperf_gui.behaviour.requests.exchanges import find_exchanges, forget
from bperf_gui.behaviour.requests.goroutines import Goroutines
from bperf_gui.behaviour.requests.helpers import with_helpers
from bperf_gui.behaviour.requests.round_trips import (
    attribute_in_loops,
    extend_to_closes,
    find_callees,
    mark_overlaps,
)
from bperf_gui.behaviour.requests.rules import SERVING_RULES, find_bounds
from bperf_gui.behaviour.requests.serving import (
    Touches,
    find_assignments,
    find_handovers,
    find_touches,
    request_at,
)
from bperf_gui.behaviour.requests.stages import find_stages
from bperf_gui.behaviour.requests.tiers import Found, StudiedRequests, find_requests, lives, no_requests
from bperf_gui.behaviour.waits.account import Account
from bperf_gui.behaviour.waits.back_ends import classify_calls
from bperf_gui.behaviour.waits.goroutine_locks import find_go_waits
from bperf_gui.behaviour.waits.paths import Paths, joined, walk_in_batches
from bperf_gui.behaviour.waits.resources import LOCKS, PLACE, Resource, ResourceKind, Resources
from bperf_gui.behaviour.waits.spans import Retries, SpanUse, classify_spans
from bperf_gui.behaviour.waits.walk import WakeGraph
from bperf_gui.state.endpoints import crosses_a_link
from bperf_gui.state.trace import Trace
from bperf_gui.support.cores import side_by_side
from bperf_gui.tables.aliases import Instants, RoundTripRows, ThreadNumbers
from bperf_gui.tables.arrays import group_rows, rows_at
from bperf_gui.tables.kinds import Op
from bperf_gui.tables.requests import Evidence, Role
from bperf_gui.tables.schema import MISSING, NULL

_DEEPEST_TIER = 16


class Service:
    """A request is known here by its row in `requests`. Those of the load come first."""

    def __init__(self, trace: Trace, wanted: StudiedRequests | None = None) -> None:
        """With nothing wanted it has no requests, and gives only the paths of threads."""
        self.trace = trace
        self.resources = Resources(trace, wanted and wanted.members[trace.processes["main"]])
        self.searches_given_up = 0
        self._assign(
            find_requests(trace, wanted, self.resources.program_of) if wanted else no_requests(trace)
        )
        if wanted and wanted.rule in SERVING_RULES and len(inner := self._called_by_itself(wanted.members)):
            self._assign(find_requests(trace, wanted, self.resources.program_of, inner))
        forget(trace, find_bounds, find_exchanges)
        (stages, given_up), (self.use, self.retries) = side_by_side(
            lambda: find_stages(trace, self.requests, self.owners, self.assignments, self.loops),
            self._classify_spans,
        )
        self.stages = stages
        """By request."""
        self.searches_given_up += given_up
        self.arrivals, self.departures = lives(self.requests)
        self.clients = (
            hold_against(wanted.results, self._served(wanted.load)) if wanted and wanted.results else None
        )
        self.program_of = self.resources.program_of[self.requests["thread"]]
        """By request: its place in `resources.programs`."""
        self.roots = self._link_tiers()
        """By request: the one of the load that it is made for, or NULL."""
        call_waits, self.pools = classify_calls(
            trace, self.requests, self.round_trips, self.stages, self.resources
        )
        self.go_waits = find_go_waits(trace, self.goroutines, self.resources, len(self.requests))
        self._graph = WakeGraph(
            trace.spans,
            trace.interrupts,
            trace.threads,
            self.resources.program_of,
            self.use,
            self.requests,
            self._on_the_way(),
            self.assignments,
            self.stages,
            self.round_trips,
            call_waits,
            self.go_waits.parks,
            self.go_waits.holds,
        )

    def _classify_spans(self) -> tuple[SpanUse, Retries]:
        use, retries = classify_spans(self.trace, self.requests, self.assignments, self.resources)
        add_figures(self.trace, self.requests, self.assignments, self.resources.are(*LOCKS)[use.resource])
        return use, retries

    def _served(self, load: int | None) -> Served:
        front = self.requests[: self.front_count]
        are_bounded = not (front["evidence"] == Evidence.WAY_BACK).any()
        return Served(
            *lives(front),
            len(np.unique(front["descriptor"])),
            load,
            are_bounded,
            (self.trace.start_ns, self.trace.end_ns),
        )

    def _assign(self, found: Found) -> None:
        trace, requests, trips = self.trace, found.requests, found.trips
        self.requests, self.front_count, self.left_open = requests, found.front_count, found.left_open
        self.owners, self._trips = found.ownership.owners, trips
        """By message: the request whose question or answer it is, or NULL."""
        self.loops, touches = side_by_side(
            lambda: find_event_loops(trace, requests), lambda: find_touches(trace, found.ownership)
        )
        requests["handover"] = find_handovers(trace, requests, touches)
        self.assignments = find_assignments(trace, requests, touches, self.loops)
        """By thread: when it serves which request."""
        is_probed = len(requests) and len(trace.calls.rows) and len(trace.stacks.of_goroutines)
        self.goroutines = Goroutines(trace, requests, self.owners) if is_probed else None
        rows = trips.rows
        if len(rows):
            find_callees(trace, trips, self.owners)
            mark_overlaps(trace, requests, trips, self.assignments)
            is_open = rows["request"] == NULL
            rows["request"][is_open] = self.request_at(rows["thread"][is_open], rows["start"][is_open])
            rows["guessed"] = is_open & self.loops.runs_loop[rows["thread"]]
            self.searches_given_up = attribute_in_loops(trace, requests, self.owners, trips, self.loops)
            rows["guessed"] |= is_open & rows["overlaps"]
            if self.goroutines:
                self.goroutines.attribute(trips)
            if (rows["request"] != NULL).any():
                self._touch_back_ends(touches)
                self.assignments = find_assignments(trace, requests, touches, self.loops)
        if self.goroutines:
            self.assignments = self.goroutines.assignments(self.assignments)
        has_requests = np.diff(self.assignments.offsets) > 0
        self.assignments = with_helpers(
            trace, requests, self.owners, self.assignments, self.loops, self.resources.program_of
        )
        self.is_helper = np.append((np.diff(self.assignments.offsets) > 0) & ~has_requests, [False, False])
        """By thread: it works for requests without touching their connections."""
        by_helpers = np.flatnonzero(self.is_helper[rows["thread"]])
        rows["request"][by_helpers] = self.request_at(rows["thread"][by_helpers], rows["start"][by_helpers])
        attribute_delegated(trace, requests, self.assignments, rows)
        self._begin_with_first_try(rows)
        extend_to_closes(trace, requests, rows)
        ordered = rows_at(rows, np.argsort(rows["start"], kind="stable"))
        self.round_trips = group_rows(ordered, ordered["request"], len(requests))
        """By request."""

    def _touch_back_ends(self, touches: Touches) -> None:
        """A thread serves the request for which it connects, calls or reads a reply."""
        trace, trips, calls = self.trace, self._trips, self.trace.calls.rows
        on_trip = np.flatnonzero((trips.of_message != NULL) & (self.owners == NULL))
        callers, messages = trips.rows["request"][trips.of_message[on_trip]], rows_at(trace.messages, on_trip)
        in_time = (messages["end"] >= self.requests["start"][callers]) & (
            messages["start"] <= self.requests["end"][callers]
        )
        touches.request[messages["call"]] = np.where(in_time, callers, NULL)
        firsts = trips.rows[(trips.rows["connected"] != MISSING) & (trips.rows["request"] != NULL)]
        firsts = firsts[firsts["connected"] >= self.requests["start"][firsts["request"]]]
        if len(firsts):
            made_for = np.full(len(trace.descriptors) + 1, NULL, np.int32)
            made_for[firsts["descriptor"]] = firsts["request"]
            connects = np.flatnonzero(trace.call_ops == Op.CONNECT)
            connects = connects[made_for[calls["descriptor"][connects]] != NULL]
            touches.request[connects] = made_for[calls["descriptor"][connects]]

    def _begin_with_first_try(self, trips: RoundTripRows) -> None:
        """A call that a full backlog turned away reached its back end with its connect."""
        arrivals = np.append(self.requests["arrived"], MISSING)[trips["callee"]]
        turned_away = (arrivals == trips["connected"]) & (arrivals != MISSING)
        trips["start"][turned_away] = arrivals[turned_away]

    def _called_by_itself(self, members: np.ndarray) -> np.ndarray:
        """The connections on which the program serves its own requests.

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
        self.searches_given_up += int(np.count_nonzero(roots >= self.front_count))
        is_behind = requests["role"] == Role.BEHIND
        for program in np.unique(self.program_of[is_behind]):
            rows = np.flatnonzero(is_behind & (self.program_of == program))
            requests["id"][rows] = np.arange(1, len(rows) + 1)
        return np.where(roots < self.front_count, roots, NULL)[:-1]

    def _on_the_way(self) -> np.ndarray:
        requests = self.requests
        is_far = crosses_a_link(self.trace)[requests["descriptor"]]
        places = np.where(is_far, PLACE[ResourceKind.LINK], PLACE[ResourceKind.CLIENT]).astype(np.uint8)
        places[np.append(held_back(self.trace) > 0, False)[requests["answer"]]] = PLACE[
            ResourceKind.DELAYED_ACK
        ]
        return places

    @functools.cached_property
    def attributions(self) -> np.ndarray:
        return list_attributions(self.trace.messages, self.requests, self.owners, self._trips, self.loops)

    def request_at(self, threads: ThreadNumbers, times: Instants) -> np.ndarray:
        """For each pair, the request that the thread is serving at that time, or NULL."""
        return request_at(self.assignments, threads, times)

    def spans_on(self, resource: Resource, account: Account) -> np.ndarray:
        """The rows of the trace's spans in which an account's requests wait for it, in any tier."""
        return np.flatnonzero(account.waited[:-1] & (self.use.resource == self.resources.number(resource)))

    def walk(self, rows: np.ndarray, into_holders: bool) -> Iterator[Paths]:
        """These requests' paths, from arrival to answer."""
        return walk_in_batches(self._graph, rows, self.arrivals[rows], self.departures[rows], into_holders)

    def walk_between(self, rows: np.ndarray, starts: Instants, ends: Instants) -> Iterator[Paths]:
        """A stretch of each of these requests' paths."""
        return walk_in_batches(self._graph, rows, starts, ends, False)

    def thread_paths(self, threads: ThreadNumbers, starts: Instants, ends: Instants) -> Iterator[Paths]:
        return walk_in_batches(self._graph, np.full(len(threads), NULL), starts, ends, True, threads)

    def thread_path(self, thread: int, start_ns: int, end_ns: int) -> np.ndarray:
        """A thread's critical path, as segments."""
        return joined(
            list(self.thread_paths(*(np.array([value]) for value in (thread, start_ns, end_ns))))
        ).segments


def path_of_tid(service: Service, tid: int, start_ns: int | None, end_ns: int | None) -> np.ndarray:
    """The critical path of the thread with this id. An end that is left open is that of its life."""
    thread = service.trace.find_thread(tid, start_ns, end_ns)
    born, died = service.trace.lifetime(thread)
    return service.thread_path(
        thread, born if start_ns is None else start_ns, died if end_ns is None else end_ns
    )
