"""Chooses the program under study, and its request rule, where the user has not."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from bperf_gui.behaviour.requests.exchanges import served_connections
from bperf_gui.behaviour.requests.programs import Program, find_programs
from bperf_gui.behaviour.requests.rules import SERVING_RULES, PlainRule, Rule, find_bounds, parse_rule
from bperf_gui.behaviour.requests.subject import Named, Subject, check_named, is_tracer, processes_of
from bperf_gui.state.trace import Trace
from bperf_gui.state.usage import time_on_cpu
from bperf_gui.support.cores import side_by_side
from bperf_gui.support.thresholds.fixed import (
    ASKED_BY_SERVERS_SHARE,
    FEWEST_SERVED_REQUESTS,
    FOLLOWS_CLOSELY,
    FOLLOWS_LOAD,
    IDLE_CONNECTION_NS,
    MANY_QUESTIONS,
    MINOR_TRAFFIC_RATIO,
)
from bperf_gui.tables.aliases import ThreadNumbers
from bperf_gui.tables.arrays import among, column_at
from bperf_gui.tables.schema import NULL
from bperf_gui.tables.state import SOCKET_WAITS, Cause, FdKind, State, Wait


class Activity(NamedTuple):
    """What one program does in one trace."""

    requests: dict[Rule, int]
    in_flight: dict[Rule, float]
    """By rule: the mean number of requests under way."""
    per_second: dict[Rule, float]
    questions_per_connection: float
    kept_alive: bool
    """Its connections lie idle between two requests for longer than a handshake would."""
    is_behind: bool
    """Other servers call it."""
    cpu_ns: int


Activities = dict[Program, Activity]


def survey(trace: Trace, named: Named, rule: Rule | None) -> Activities:
    """The activity of each program that may be meant. The processes of a name that is given count as one."""
    ((programs, place), meant), ((readers, senders), on_cpu) = side_by_side(
        lambda: (find_programs(trace), processes_of(trace, named)),
        lambda: (_questions(trace), time_on_cpu(trace, trace.start_ns, trace.end_ns)),
    )
    if named.process is not None:
        programs, place = [Program(named.process)], np.where(meant, 0, 1)
    count = len(programs)
    # The last place is for IDLE, NULL, and the processes that are not meant.
    of_thread = np.append(place[trace.threads["process"]], [count] * 2)

    def total(threads: ThreadNumbers, weights: np.ndarray | None = None) -> np.ndarray:
        return np.bincount(of_thread[threads], weights, count + 1)

    counts, in_flight, rates = {}, {}, {}
    connections, idle = np.zeros((2, count + 1))
    for tried in (rule,) if rule else tuple(PlainRule):
        bounds = find_bounds(trace, tried)
        if named.port and tried in SERVING_RULES:
            bounds = bounds[trace.descriptors["local_port"][bounds["descriptor"]] == named.port]
        owners = of_thread[bounds["starter"]]
        first, last = np.full(count + 1, trace.end_ns), np.full(count + 1, trace.start_ns)
        np.minimum.at(first, owners, bounds["start"])
        np.maximum.at(last, owners, bounds["end"])
        counts[tried], under_load = total(bounds["starter"]), (last - first).clip(1)
        in_flight[tried] = total(bounds["starter"], bounds["end"] - bounds["start"]) / under_load
        rates[tried] = counts[tried] * 1e9 / under_load
        if tried == PlainRule.MESSAGE:
            idle = total(_after_idle(bounds))
            connections = total(bounds["starter"][np.unique(bounds["descriptor"], return_index=True)[1]])
    accepted = total(trace.descriptors["opener"][trace.descriptors["kind"] == FdKind.ACCEPTED])
    serves = np.maximum(accepted, counts.get(PlainRule.MESSAGE, 0)) >= FEWEST_SERVED_REQUESTS
    outside = of_thread[readers] != of_thread[senders]
    from_servers = total(readers[outside & serves[of_thread[senders]] & (senders >= 0)])
    behind = (from_servers > 0) & (from_servers >= ASKED_BY_SERVERS_SHARE * total(readers[outside]))
    cpu = total(np.arange(len(trace.threads)), on_cpu)
    return {
        programs[at]: Activity(
            {tried: int(found[at]) for tried, found in counts.items()},
            {tried: float(mean[at]) for tried, mean in in_flight.items()},
            {tried: float(rate[at]) for tried, rate in rates.items()},
            float(counts[PlainRule.MESSAGE][at] / connections[at]) if connections[at] else 0.0,
            bool(
                connections[at]
                and 2 * idle[at] > counts[PlainRule.MESSAGE][at] - connections[at] >= FEWEST_SERVED_REQUESTS
            ),
            bool(behind[at]),
            int(cpu[at]),
        )
        for at in np.unique(place[meant]).tolist()
        if programs[at].name
    }


def _after_idle(questions: np.ndarray) -> np.ndarray:
    """The threads that read a request long after the last response on its connection."""
    order = np.argsort(questions["descriptor"], kind="stable")
    before, after = order[:-1], order[1:]
    again = questions["descriptor"][before] == questions["descriptor"][after]
    return questions["starter"][
        after[again & (questions["start"][after] - questions["end"][before] > IDLE_CONNECTION_NS)]
    ]


def _questions(trace: Trace) -> tuple[np.ndarray, np.ndarray]:
    """For each receive on a served connection: the reader, and the sender if that is in the trace.

    Without TCP's events, they are the waiter and the waker of each wait that a message ended.
    """
    messages, spans = trace.messages, trace.spans.rows
    rows = np.flatnonzero(~messages["sent"] & served_connections(trace)[messages["descriptor"]])
    if trace.hosts or (messages["source"][rows] != NULL).any():
        return messages["thread"][rows], column_at(messages["thread"], messages["source"][rows])
    on_socket = (spans["state"] == State.BLOCKED) & among(spans["wait"], (*SOCKET_WAITS, Wait.POLL))
    ended = on_socket & among(spans["cause"], (Cause.NETWORK, Cause.THREAD))
    return spans["thread"][ended], spans["waker"][ended]


def _fitting_rule(activity: Activity) -> Rule:
    rules = [r for r in activity.requests if r != PlainRule.MESSAGE or len(activity.requests) == 1]
    many = activity.questions_per_connection >= MANY_QUESTIONS
    if activity.kept_alive or (
        many and activity.requests[PlainRule.MESSAGE] > 2 * activity.requests.get(PlainRule.ACCEPT, 0)
    ):
        return PlainRule.MESSAGE
    # A short trace of connections that are older than it has a few questions on each, and no accept.
    if (
        activity.requests.get(PlainRule.MESSAGE, 0)
        >= FEWEST_SERVED_REQUESTS
        > activity.requests.get(PlainRule.ACCEPT, 0)
    ):
        return PlainRule.MESSAGE
    enough = (r for least in (FEWEST_SERVED_REQUESTS, 1) for r in rules if activity.requests[r] >= least)
    return next(enough, rules[0])


def _same(program: Program | None, activities: Activities) -> Activity | None:
    """The same program in another trace. It goes by name there if its container was restarted."""
    if program is None or program in activities:
        return program and activities[program]
    namesakes = [activity for other, activity in activities.items() if other.name == program.name]
    return max(namesakes, key=lambda activity: sum(activity.requests.values()), default=None)


def _best_program(lightest: Activities, heaviest: Activities) -> Program | None:
    rules = {
        program: _fitting_rule(activity)
        for program, activity in heaviest.items()
        if not is_tracer(program.name)
    }
    counts = {program: heaviest[program].requests[rule] for program, rule in rules.items()}
    most_elsewhere = max(
        (counts[program] for program in rules if rules[program] not in SERVING_RULES), default=0
    )
    most_in_front = max((counts[program] for program in rules if not heaviest[program].is_behind), default=0)

    def merit(program: Program) -> tuple[float, ...]:
        activity, rule, count, before = (
            heaviest[program],
            rules[program],
            counts[program],
            _same(program, lightest),
        )

        def grows(factor: float, figure: str) -> bool:
            if count < FEWEST_SERVED_REQUESTS or lightest is heaviest:
                return False
            return before is None or getattr(activity, figure)[rule] >= factor * getattr(before, figure)[rule]

        follows = grows(FOLLOWS_LOAD, "requests") or grows(FOLLOWS_LOAD, "in_flight")
        # Traffic that goes on beside the load also has more requests in a longer trace.
        follows_closely = grows(FOLLOWS_CLOSELY, "per_second") or grows(FOLLOWS_CLOSELY, "in_flight")
        # A one-lane server under a fixed number of requests shows no growth, so serving at all counts too.
        serves = rule in SERVING_RULES
        has_most_traffic = (
            serves and count >= FEWEST_SERVED_REQUESTS and count * MINOR_TRAFFIC_RATIO >= most_elsewhere
        )
        is_major = count * MINOR_TRAFFIC_RATIO >= most_in_front
        # One trace has no load to follow. Of its services, the slow one keeps the most clients waiting.
        is_rival = lightest is heaviest and has_most_traffic and is_major
        return (
            count > 0,
            follows or has_most_traffic,
            serves and (follows or has_most_traffic),
            serves and not activity.is_behind,
            follows_closely and is_major,
            follows,
            activity.in_flight[rule] if is_rival else 0,
            count,
            activity.cpu_ns,
        )

    return max(rules, key=merit, default=None)


def _is_serving(activity: Activity | None) -> bool:
    return activity is not None and activity.requests[_fitting_rule(activity)] >= FEWEST_SERVED_REQUESTS


def _choose(surveys: Sequence[Activities], named: Named, rule: Rule | None) -> Subject:
    """`surveys` are of the lightest and the heaviest load, or of the only one."""
    lightest, heaviest = surveys[0], surveys[-1]
    program = Program(named.process) if named.process else _best_program(lightest, heaviest)
    if not named.process:
        at_first = _best_program(lightest, lightest)
        # Under the heaviest load it may have crashed or hung.
        if _is_serving(_same(at_first, lightest)) and not any(
            _is_serving(_same(candidate, heaviest)) for candidate in (program, at_first)
        ):
            program = at_first
    seen = [activity for activities in surveys if (activity := _same(program, activities))]
    seen = [activity for activity in seen if any(activity.requests.values())] or seen
    rule = rule or (_fitting_rule(seen[-1]) if seen else PlainRule.ACCEPT)
    if program is None:
        return Subject(None, rule, named.container, named.port)
    namesakes = [other for activities in surveys for other in activities if other.name == program.name]
    is_lasting = all(any(other[:2] == program[:2] for other in activities) for activities in surveys)
    by_group = is_lasting and any(other.group != program.group for other in namesakes)
    by_port = any(other.group == program.group and other.port not in (0, program.port) for other in namesakes)
    return Subject(
        program.name,
        rule,
        program.group if by_group and named.container is None else named.container,
        named.port or (program.port if by_port and program.port else None),
    )


def left_to_choose(process: str | None, rule: str | None) -> tuple[str, ...]:
    return tuple(what for what, given in (("process", process), ("request rule", rule)) if given is None)


def pick_subject(traces: Sequence[Trace], named: Named, typed_rule: str | None) -> Subject:
    """`traces` are the lightest and the heaviest, or the only one."""
    rule = None if typed_rule is None else parse_rule(typed_rule)
    check_named(traces, named)
    if named.process is not None and rule is not None:
        return Subject(named.process, rule, named.container, named.port)
    return _choose([survey(trace, named, rule) for trace in traces], named, rule)
