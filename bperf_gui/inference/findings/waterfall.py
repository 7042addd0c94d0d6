"""A request and its calls to other tiers, each under its caller, with the critical path through them."""

import itertools
from collections import Counter
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from bperf_gui.behaviour.names.table import names_of
from bperf_gui.behaviour.program import Behaviour
from bperf_gui.behaviour.waits.paths import joined
from bperf_gui.behaviour.waits.resources import Resource, ResourceKind
from bperf_gui.inference.findings.wording import activity
from bperf_gui.state.endpoints import peer_name
from bperf_gui.support.units import plural
from bperf_gui.tables.aliases import SegmentRows
from bperf_gui.tables.requests import Stage
from bperf_gui.tables.schema import NULL

GUESS_NOTE = "An event loop makes the calls marked “?”; only their order says which request they are for."

_MOST_CALLS_APART = 4
_MOST_NAMES_APART = 8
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
    name: str = ""
    """Its endpoint or query."""

    @property
    def label(self) -> str:
        count = f" ×{len(self.calls)}" if self.calls[1:] else ""
        return f"{self.program}{count}{' ?' if self.guessed else ''}"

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
    calls, names = [], names_of(service)
    for row in _trips(behaviour, request, depth):
        trip = service.round_trips.rows[row]
        callee, is_guess = int(trip["callee"]), bool(trip["guessed"])
        if callee in (NULL, request) or callee < service.front_count:
            times = [(int(trip["start"]), int(trip["arrived"]))]
            peer = peer_name(behaviour.trace, int(trip["descriptor"])) or "a peer"
            calls.append([Row(peer, depth + 1, times, [], is_guess, False, names.text(names.of_trips[row]))])
        else:
            calls.append(_rows_of(behaviour, segments, owners, callee, depth + 1, is_guess))
    own = Row(program, depth, [life], pieces, guessed, name=names.text(names.of_requests[request]))
    return [own, *_shortened(calls)]


def _trips(behaviour: Behaviour, request: int, depth: int) -> list[int]:
    """The row of one round trip for each request that it makes, although that may take several."""
    trips = behaviour.service.round_trips
    if depth >= _DEEPEST:
        return []
    firsts: dict[object, int] = {}
    for row, callee in enumerate(trips.of(request)["callee"].tolist(), int(trips.offsets[request])):
        firsts.setdefault((row,) if callee == NULL else callee, row)
    return list(firsts.values())


def _family(behaviour: Behaviour, request: int, depth: int) -> Iterator[int]:
    yield request
    for callee in behaviour.service.round_trips.rows["callee"][_trips(behaviour, request, depth)].tolist():
        if callee >= behaviour.service.front_count and callee != request:
            yield from _family(behaviour, callee, depth + 1)


def _pieces(behaviour: Behaviour, request: int, segments: SegmentRows) -> list[Piece]:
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
        # Calls that repeat one query get a row of their own, wherever they stand among the others.
        by_name: dict[str, list[list[Row]]] = {}
        for call in alike:
            by_name.setdefault(call[0].name, []).append(call)
        parts = by_name.values() if len(by_name) <= _MOST_NAMES_APART else [alike]
        for rows in (rows for part in parts for rows in zip(*part, strict=True)):
            yield rows[0]._replace(
                calls=[call for row in rows for call in row.calls],
                pieces=sorted(
                    (piece for row in rows for piece in row.pieces), key=lambda drawn: drawn.start_ns
                ),
                guessed=any(row.guessed for row in rows),
                name=_common_name([row.name for row in rows]),
            )


def _common_name(names: list[str]) -> str:
    (name, _), *others = Counter(names).most_common()
    return f"{name} and {plural(len(others), 'other')}" if name and others else name
