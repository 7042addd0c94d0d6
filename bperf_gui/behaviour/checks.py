"""Holds one trace's requests against what they are assumed to be."""

import numpy as np

from bperf_gui.behaviour.counters import Count, Counts, Doubt
from bperf_gui.behaviour.program import Behaviour
from bperf_gui.behaviour.requests.exchanges import served_connections
from bperf_gui.behaviour.requests.rules import SERVING_RULES, PlainRule
from bperf_gui.tables.kinds import Op
from bperf_gui.tables.requests import Evidence, Role
from bperf_gui.tables.schema import NULL

_SET_ASIDE = {
    Role.GREETING: Doubt.GREETINGS,
    Role.PROBE: Doubt.PROBES,
    Role.STREAM: Doubt.STREAMS,
    Role.LONG_POLL: Doubt.LONG_POLLS,
    Role.INSEPARABLE: Doubt.INSEPARABLE_REQUESTS,
    Role.UNLISTED: Doubt.UNBOUNDED_REQUESTS,
}


def check_requests(behaviour: Behaviour) -> Counts:
    service, requests = behaviour.service, behaviour.requests
    roles = np.bincount(service.requests["role"], minlength=len(Role)).tolist()
    counts = {
        doubt: Count(roles[role], sum(roles) - roles[Role.BEHIND]) for role, doubt in _SET_ASIDE.items()
    }
    trips = service.round_trips.rows
    ours = behaviour.front_rows(trips["request"]) != NULL
    (unanswered, cut), found = service.left_open, service.front_count
    counts |= {
        Doubt.SHARED_CONNECTIONS: _among(requests["evidence"] == Evidence.WAY_BACK),
        Doubt.SHARED_CALLS: _among((trips["guessed"] & trips["overlaps"])[ours]),
        Doubt.GUESSED_CALLS: _among(trips["guessed"][ours]),
        Doubt.UNANSWERED_REQUESTS: Count(unanswered, found + unanswered),
        Doubt.CUT_REQUESTS: Count(cut, found + cut),
        Doubt.SEARCHES_GIVEN_UP: Count(
            min(service.searches_given_up, len(service.requests)), len(service.requests)
        ),
    }
    if behaviour.subject.rule in SERVING_RULES and found and not behaviour.subject.port:
        counts[Doubt.UNEXPLAINED_BYTES] = _unexplained_bytes(behaviour)
    if behaviour.subject.rule == PlainRule.CONNECT and behaviour.trace.records(Op.RECEIVE):
        counts[Doubt.UNSEEN_SERVER] = _unseen_server(behaviour)
    return {doubt: count for doubt, count in counts.items() if count.failed}


def _among(failed: np.ndarray) -> Count:
    return Count(int(np.count_nonzero(failed)), len(failed))


def _unexplained_bytes(behaviour: Behaviour) -> Count:
    """Of the bytes that the program sends to its clients under load, those that belong to no request."""
    messages = behaviour.trace.messages
    sends = np.flatnonzero(messages["sent"] & behaviour.members[messages["thread"]])
    sends = sends[served_connections(behaviour.trace)[messages["descriptor"][sends]]]
    sizes, stray = messages["size"][sends].clip(1), behaviour.service.owners[sends] == NULL
    stray[stray] = behaviour.active.holds(messages["start"][sends[stray]])
    return Count(int(sizes[stray].sum()), int(sizes.sum()))


def _unseen_server(behaviour: Behaviour) -> Count:
    """The requests whose server sends packets, though none of its system calls uses the socket."""
    trace, transfers = behaviour.trace, behaviour.trace.transfers
    is_unseen = np.zeros(len(trace.connections) + 1, bool)
    is_unseen[transfers["connection"][transfers["outgoing"] & (transfers["size"] > 0)]] = True
    is_unseen[trace.descriptors["connection"]] = is_unseen[NULL] = False
    ends = trace.descriptors["connection"][behaviour.requests["descriptor"]]
    return _among(is_unseen[np.append(trace.connections["mirror"], NULL)[ends]])
