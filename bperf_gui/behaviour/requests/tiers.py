"""The requests of the program under study and of the tiers behind it, with their arrivals and answers."""

from typing import NamedTuple

import numpy as np

from bperf_gui.behaviour.requests.exchanges import message_order
from bperf_gui.behaviour.requests.framed import find_framed
from bperf_gui.behaviour.requests.logged import find_logged, unlisted_greetings
from bperf_gui.behaviour.requests.ownership import Ownership, find_ownership, takes_turns
from bperf_gui.behaviour.requests.roles import LeftOpen, count_left_open, find_roles
from bperf_gui.behaviour.requests.round_trips import RoundTrips, find_round_trips
from bperf_gui.behaviour.requests.rules import SERVING_RULES, PlainRule, Rule, find_bounds
from bperf_gui.behaviour.requests.shared import Chains, find_chains, has_more_clients_than_connections
from bperf_gui.behaviour.requests.shared_calls import as_asked, find_shared_calls, with_shared_calls
from bperf_gui.results.model import Results
from bperf_gui.results.rows import most_at_once
from bperf_gui.state.trace import Trace
from bperf_gui.support.compiled import compiled
from bperf_gui.support.thresholds.results import SHARING
from bperf_gui.tables.aliases import MessageRows, RequestRows
from bperf_gui.tables.arrays import joined_rows, rows_at
from bperf_gui.tables.requests import REQUEST, Evidence, Role
from bperf_gui.tables.schema import MISSING, NULL


class StudiedRequests(NamedTuple):
    """Which requests are those of the program under study."""

    rule: Rule
    members: np.ndarray
    """By thread."""
    port: int | None = None
    load: int | None = None
    """None where it is not given."""
    results: Results | None = None

    @property
    def log(self) -> np.ndarray | None:
        """The load tester's rows."""
        return self.results.rows if self.results else None


class Found(NamedTuple):
    requests: np.ndarray
    """The load's come first, in order of start."""
    front_count: int
    ownership: Ownership
    trips: RoundTrips
    """Only those on shared connections have their `request` yet."""
    left_open: LeftOpen = LeftOpen(0, 0)


def no_requests(trace: Trace) -> Found:
    requests, nobody = np.zeros(0, REQUEST), np.zeros(len(trace.processes) + 1, bool)
    return Found(requests, 0, find_ownership(trace, requests), find_round_trips(trace, nobody))


def find_requests(
    trace: Trace, wanted: StudiedRequests, program_of: np.ndarray, inner: np.ndarray | None = None
) -> Found:
    """`program_of` is by thread. `inner` are the program's descriptors that belong to a tier behind."""
    own = _own_bounds(trace, wanted, inner)
    if not len(own):
        return no_requests(trace)
    behind = _asked_on_this_machine(trace, own)
    trips = find_round_trips(trace, _callers(trace, own, behind))
    front, chains, left_open = _front(trace, wanted, own, trips)
    parts, chained = [front], [(0, chains)] if chains else []
    by_turns = own[:0] if not (front["evidence"] == Evidence.TURNS).all() else own
    shared_calls = find_shared_calls(trace, trips, by_turns, behind)
    asked = as_asked(trace, shared_calls)
    programs = program_of[behind["thread"]]
    asked_in_all = (
        np.bincount(program_of[find_bounds(trace, PlainRule.MESSAGE)["thread"]]) if len(behind) else programs
    )
    for program in np.flatnonzero(np.bincount(programs)).tolist():
        exchanges = rows_at(behind, np.flatnonzero(programs == program))
        # Where a program has other clients too, their requests make calls that these do not explain.
        is_whole = len(exchanges) == asked_in_all[program]
        if chains := find_chains(trace, trips, exchanges, False) if is_whole else None:
            chained.append((sum(map(len, parts)), chains))
        parts.append(_of_chains(trace, chains) if chains else _as_called(trace, exchanges, asked))
        parts[-1]["role"] = Role.BEHIND
    for first, chains in chained:
        trips.rows["request"] = np.where(
            chains.of_trip == NULL, trips.rows["request"], first + chains.of_trip
        )

    requests = _load_first(joined_rows(*parts) if len(parts) > 1 else front, trips)
    requests, front_count = (
        trace.workspace.kept(requests),
        int(np.count_nonzero(requests["role"] == Role.LOAD)),
    )
    requests["id"][:front_count] = np.arange(1, front_count + 1)
    ownership = find_ownership(trace, requests)
    serves = takes_turns(requests) & ((requests["role"] != Role.LOAD) | (wanted.rule in SERVING_RULES))
    _time_exchanges(trace.messages, message_order(trace), ownership.owners, serves, requests)
    _arrive_at_first_try(trace, requests)
    if len(shared_calls):
        trips = with_shared_calls(trace, trips, shared_calls, ownership)
    return Found(requests, front_count, ownership, trips, left_open)


def _own_bounds(trace: Trace, wanted: StudiedRequests, inner: np.ndarray | None) -> np.ndarray:
    bounds = find_bounds(trace, wanted.rule)
    chosen = wanted.members[bounds["starter"]] | wanted.members[bounds["thread"]]
    if inner is not None:
        chosen &= ~np.isin(bounds["descriptor"], inner)
    if wanted.port and wanted.rule in SERVING_RULES:
        chosen &= trace.descriptors["local_port"][bounds["descriptor"]] == wanted.port
    return rows_at(bounds, np.flatnonzero(chosen))


def _asked_on_this_machine(trace: Trace, own: np.ndarray) -> np.ndarray:
    """The requests on other connections than the program's, where the client is in the trace too."""
    descriptors = trace.descriptors
    local = np.append(trace.connections["mirror"], NULL)[descriptors["connection"]] != NULL
    local = np.append(local, False)
    local[own["descriptor"]] = False
    questions = find_bounds(trace, PlainRule.MESSAGE)
    return rows_at(questions, np.flatnonzero(local[questions["descriptor"]]))


def _callers(trace: Trace, own: np.ndarray, behind: np.ndarray) -> np.ndarray:
    """By process: it has requests, or it asks a tier behind, as a broker's consumer does."""
    callers = np.zeros(len(trace.processes) + 1, bool)
    callers[trace.process_of(own["thread"])] = callers[trace.process_of(behind["thread"])] = True
    connections = trace.descriptors["connection"]
    asking = np.zeros(len(trace.connections) + 1, bool)
    asking[trace.connections["mirror"][connections[behind["descriptor"]]]] = True
    callers[trace.descriptors["process"][asking[connections]]] = True
    return callers


def _front(
    trace: Trace, wanted: StudiedRequests, own: np.ndarray, trips: RoundTrips
) -> tuple[np.ndarray, Chains | None, LeftOpen]:
    by_message = wanted.rule == PlainRule.MESSAGE
    requests = _as_requests(own, Evidence.TURNS if by_message else Evidence.RULE)
    if wanted.rule not in SERVING_RULES:
        return requests, None, LeftOpen(0, 0)
    requests["role"] = find_roles(trace, own, by_message)
    is_load = requests["role"] == Role.LOAD
    load = own if is_load.all() else rows_at(own, np.flatnonzero(is_load))
    if by_message:
        is_shared = has_more_clients_than_connections(load, wanted.load)
        chains = find_chains(trace, trips, load, is_shared)
        if found := _from_frames(trace, requests, chains):
            return *found, LeftOpen(0, 0)
        if wanted.log is not None and (found := _from_log(trace, wanted.log, load, chains, is_shared)):
            return *found, LeftOpen(0, 0)
        if chains:
            return _of_chains(trace, chains), chains, LeftOpen(0, 0)
        if is_shared:
            requests["role"][is_load] = Role.INSEPARABLE
            return requests, None, LeftOpen(0, 0)
        if wanted.log is not None:
            requests["role"][np.flatnonzero(is_load)[unlisted_greetings(wanted.log, load)]] = Role.GREETING
    return requests, None, count_left_open(trace, wanted.members, load)


def _blank(count: int, evidence: Evidence) -> np.ndarray:
    requests = np.zeros(count, REQUEST)
    requests["caller"] = requests["question"] = requests["answer"] = NULL
    requests["arrived"] = requests["answered"] = MISSING
    requests["evidence"] = evidence
    return requests


def _as_requests(bounds: np.ndarray, evidence: Evidence) -> np.ndarray:
    requests = _blank(len(bounds), evidence)
    for column in "start", "end", "starter", "thread", "descriptor":
        requests[column] = bounds[column]
    return requests


def _of_chains(trace: Trace, chains: Chains) -> np.ndarray:
    requests = _blank(len(chains.rows), Evidence.WAY_BACK)
    for column in "start", "starter", "answer":
        requests[column] = chains.rows[column]
    for column in "end", "thread", "descriptor":
        requests[column] = trace.messages[column][requests["answer"]]
    return requests


def _of_messages(trace: Trace, given: np.ndarray, evidence: Evidence) -> np.ndarray:
    requests = _blank(len(given), evidence)
    for column in "question", "answer", "arrived", "answered":
        requests[column] = given[column]
    questions, answers = (rows_at(trace.messages, given[end]) for end in ("question", "answer"))
    requests["start"], requests["starter"] = questions["end"], questions["thread"]
    for column in "end", "thread", "descriptor":
        requests[column] = answers[column]
    return requests


def _as_called(trace: Trace, exchanges: np.ndarray, asked: np.ndarray) -> np.ndarray:
    """A back end's requests. On a connection that its caller shares, they are that one's calls."""
    requests = _as_requests(exchanges, Evidence.TURNS)
    if not len(asked):
        return requests
    called = _of_messages(trace, asked, Evidence.CALLER)
    called = called[np.isin(called["descriptor"], exchanges["descriptor"])]
    requests = joined_rows(requests[~np.isin(requests["descriptor"], called["descriptor"])], called)
    return rows_at(requests, np.argsort(requests["start"], kind="stable"))


def _from_log(
    trace: Trace, log: np.ndarray, exchanges: np.ndarray, chains: Chains | None, is_shared: bool
) -> tuple[np.ndarray, Chains | None] | None:
    """The requests and their calls. None where connections are not shared, or the log does not fit."""
    descriptors = np.unique(exchanges["descriptor"])
    if not (chains or is_shared or most_at_once(log) > SHARING * len(descriptors)):
        return None
    logged = find_logged(trace, log, descriptors, chains.rows if chains else None)
    return None if logged is None else _with_chains(trace, logged, Evidence.CLIENTS_LOG, chains)


def _from_frames(
    trace: Trace, by_turns: np.ndarray, chains: Chains | None
) -> tuple[np.ndarray, Chains | None] | None:
    """The same where HTTP/2's frames were read. Connections that speak something else keep their turns."""
    descriptors = by_turns["descriptor"][by_turns["role"] == Role.LOAD]
    framed = find_framed(trace, descriptors, chains.rows if chains else None)
    if framed is None:
        return None
    requests, chains = _with_chains(trace, framed, Evidence.FRAMES, chains)
    if chains:
        return requests, chains
    requests = joined_rows(requests, by_turns[~np.isin(by_turns["descriptor"], requests["descriptor"])])
    return rows_at(requests, np.argsort(requests["start"], kind="stable")), None


def _with_chains(
    trace: Trace, logged: np.ndarray, evidence: Evidence, chains: Chains | None
) -> tuple[np.ndarray, Chains | None]:
    requests = _of_messages(trace, logged, evidence)
    if not chains:
        return requests, None
    request_of = np.full(len(chains.rows) + 1, NULL)
    request_of[logged["chain"]], request_of[NULL] = np.arange(len(logged)), NULL
    left = np.flatnonzero(request_of[:-1] == NULL)
    request_of[left] = len(logged) + np.arange(len(left))
    unlisted = _of_chains(trace, chains)[left]
    unlisted["role"] = Role.UNLISTED
    return joined_rows(requests, unlisted), chains._replace(of_trip=request_of[chains.of_trip])


def _load_first(requests: RequestRows, trips: RoundTrips) -> np.ndarray:
    is_other = requests["role"] != Role.LOAD
    if (is_other[1:] >= is_other[:-1]).all():
        return requests
    order = np.argsort(is_other, kind="stable")
    trips.rows["request"] = np.append(np.argsort(order), NULL)[trips.rows["request"]]
    return rows_at(requests, order)


@compiled
def _time_exchanges(
    messages: MessageRows, order: np.ndarray, owners: np.ndarray, serves: np.ndarray, requests: RequestRows
) -> None:
    for index in order:
        if owners[index] == NULL or not serves[owners[index]]:
            continue
        message, request = messages[index], requests[owners[index]]
        if not message.sent and request.question == NULL:
            request.question, request.arrived = index, message.wire
        elif message.sent and request.question != NULL:
            request.answer = index
            if request.arrived != MISSING:
                request.answered = max(
                    message.end if message.wire == MISSING else message.wire, request.arrived
                )


def _arrive_at_first_try(trace: Trace, requests: RequestRows) -> None:
    """A client that had to send again before it was accepted had reached a listener whose queue was full."""
    descriptors, again = trace.descriptors, trace.retransmissions
    if not len(again):
        return
    first_retry = np.full(len(descriptors) + 1, np.iinfo(np.int64).max)
    np.minimum.at(first_retry, again["descriptor"], again["time"])
    first_retry[NULL] = np.iinfo(np.int64).max
    rows = np.flatnonzero(requests["arrived"] != MISSING)
    rows = rows[np.argsort(requests["start"][rows], kind="stable")]
    rows = rows[np.unique(requests["descriptor"][rows], return_index=True)[1]]
    sources = trace.messages["source"][requests["question"][rows]]
    clients = np.where(sources == NULL, NULL, trace.messages["descriptor"][sources])
    accepted, tried = descriptors["opened"][requests["descriptor"][rows]], descriptors["opened"][clients]
    was_dropped = (first_retry[clients] <= np.minimum(accepted, requests["arrived"][rows])) & (
        tried != MISSING
    )
    requests["arrived"][rows[was_dropped]] = tried[was_dropped]


def lives(requests: RequestRows) -> tuple[np.ndarray, np.ndarray]:
    """From arrival to answer; where those are not in the trace, from start to end."""
    timed = requests["answered"] != MISSING
    return (
        np.where(timed, requests["arrived"], requests["start"]),
        np.where(timed, requests["answered"], requests["end"]),
    )
