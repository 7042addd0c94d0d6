"""A request and its calls to other tiers, each under its caller, with the critical path through them."""

import itertools
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from bperf_gui.behaviour.program import Behaviour
from bperf_gui.behaviour.waits.paths import joined
from bperf_gui.behaviour.waits.resources import Resource, ResourceKind
from bperf_gui.inference.wording import activity
from bperf_gui.state.endpoints import peer_name
from bperf_gui.tables.requests import Stage
from bperf_gui.tables.schema import NULL

GUESS_NOTE = "An event loop makes the calls marked “?”; only their order says which request they are for."

_MOST_CALLS_APART = 4
_DEEPEST = 16
_FILLED = 0.75


class Piece(NamedTuple):
    """A stretch of the critical path that is spent on one resource."""

    start_ns: int
    end_ns: int
    resource: Resource
    in_socket: bool
    """Its data has come, and nobody has read it yet."""
    thread: int

    @property
    def words(self) -> str:
        return f"in the socket, {activity(self.resource)}" if self.in_socket else activity(self.resource)


class Row(NamedTuple):
    program: str
    depth: int
    calls: list[tuple[int, int]]
    """From arrival to answer. A long run of calls to one program shares a row."""
    pieces: list[Piece]
    """In order. Those of all rows together have no gap and no overlap."""
    guessed: bool = False
    is_traced: bool = True

    @property
    def label(self) -> str:
        return f"{self.program}{f' ×{len(self.calls)}' * (len(self.calls) > 1)}{' ?' * self.guessed}"

    @property
    def time_ns(self) -> int:
        return sum(end - start for start, end in self.calls)

    def to_label(self, gap_ns: float) -> list[Piece]:
        """The longest pieces, where those that are alike count as one across gaps this short."""
        runs: dict[tuple[Resource, bool], list[tuple[int, Piece]]] = {}
        for piece in self.pieces:
            own, time = runs.setdefault((piece.resource, piece.in_socket), []), piece.end_ns - piece.start_ns
            if own and piece.start_ns - own[-1][1].end_ns <= gap_ns:
                own[-1] = own[-1][0] + time, own[-1][1]._replace(end_ns=piece.end_ns)
            else:
                own.append((time, piece))
        return [
            run
            for own in runs.values()
            for time, run in own
            if time > max(gap_ns, _FILLED * (run.end_ns - run.start_ns))
        ]


def has_waterfall(behaviour: Behaviour, row: int) -> bool:
    """Whether it would add to the critical path: the request calls another tier, or waits in its socket."""
    service, request = behaviour.service, int(behaviour.rows[row])
    return bool(len(service.round_trips.of(request)) or Stage.IN_SOCKET in service.stages.of(request)["kind"])


def waterfall(behaviour: Behaviour, row: int) -> list[Row]:
    """The request's own row comes first."""
    service, root = behaviour.service, behaviour.rows[row : row + 1]
    segments = joined(list(service.walk(root, into_holders=False))).segments
    owners = segments["tier_request"].copy()
    owners[~np.isin(owners, list(_family(behaviour, int(root[0]), 0)))] = root[0]
    return _rows_of(behaviour, segments, owners, int(root[0]), 0, False)


def _rows_of(
    behaviour: Behaviour, segments: np.ndarray, owners: np.ndarray, request: int, depth: int, guessed: bool
) -> list[Row]:
    """Not nested in its caller: a recursive closure would keep the trace alive until garbage collection."""
    service = behaviour.service
    life = int(service.arrivals[request]), int(service.departures[request])
    program = service.resources.programs[service.program_of[request]] or "(unnamed)"
    pieces = _pieces(behaviour, request, segments[owners == request])
    calls = []
    for trip in _trips(behaviour, request, depth):
        callee, is_guess = int(trip["callee"]), bool(trip["guessed"])
        if callee in (NULL, request) or callee < service.front_count:
            times = [(int(trip["start"]), int(trip["arrived"]))]
            peer = peer_name(behaviour.trace, int(trip["descriptor"])) or "a peer"
            calls.append([Row(peer, depth + 1, times, [], is_guess, is_traced=False)])
        else:
            calls.append(_rows_of(behaviour, segments, owners, callee, depth + 1, is_guess))
    return [Row(program, depth, [life], pieces, guessed), *_shortened(calls)]


def _trips(behaviour: Behaviour, request: int, depth: int) -> list[np.void]:
    """One for each request that it makes, although that may take several round trips."""
    trips = behaviour.service.round_trips.of(request)
    if depth >= _DEEPEST:
        return []
    firsts: dict[object, np.void] = {}
    for at, trip in enumerate(trips):
        firsts.setdefault((at,) if trip["callee"] == NULL else int(trip["callee"]), trip)
    return list(firsts.values())


def _family(behaviour: Behaviour, request: int, depth: int) -> Iterator[int]:
    yield request
    for trip in _trips(behaviour, request, depth):
        if trip["callee"] >= behaviour.service.front_count and trip["callee"] != request:
            yield from _family(behaviour, int(trip["callee"]), depth + 1)


def _pieces(behaviour: Behaviour, request: int, segments: np.ndarray) -> list[Piece]:
    resources, stages = behaviour.service.resources, behaviour.service.stages.of(request)
    kinds = np.append(stages["kind"], Stage.SERVED)[stages["end"].searchsorted(segments["start"], "right")]
    numbers = segments["resource"]
    in_socket = (kinds == Stage.IN_SOCKET) & ~resources.are(ResourceKind.NETWORK)[numbers]
    begins = np.ones(len(segments), bool)
    begins[1:] = (
        (np.diff(numbers) != 0) | np.diff(in_socket) | (segments["start"][1:] != segments["end"][:-1])
    )
    firsts = segments[begins]
    columns = firsts["start"], segments["end"][np.roll(begins, -1)], firsts["resource"], in_socket[begins]
    named = {number: resources[number] for number in np.unique(numbers).tolist()}
    return [
        Piece(start, end, named[number], unread, thread)
        for start, end, number, unread, thread in zip(
            *(column.tolist() for column in (*columns, firsts["thread"])), strict=True
        )
    ]


def _shortened(calls: list[list[Row]]) -> Iterator[Row]:
    """Each call comes with the rows of those that it makes in turn."""
    for _, group in itertools.groupby(calls, lambda rows: [(row.program, row.depth) for row in rows]):
        alike = list(group)
        if len(alike) <= _MOST_CALLS_APART:
            yield from itertools.chain(*alike)
            continue
        for rows in zip(*alike, strict=True):
            yield rows[0]._replace(
                calls=[call for row in rows for call in row.calls],
                pieces=sorted((piece for row in rows for piece in row.pieces), key=lambda one: one.start_ns),
                guessed=any(row.guessed for row in rows),
            )
