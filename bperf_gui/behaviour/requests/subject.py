"""Chooses the program under study, and its request rule, where the user has not."""

import difflib
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from bperf_gui.behaviour.requests.rules import (
    SERVING_RULES,
    PlainRule,
    Rule,
    find_bounds,
    parse_rule,
    served_connections,
)
from bperf_gui.state.trace import Trace
from bperf_gui.state.usage import time_on_cpu
from bperf_gui.support.errors import BperfError
from bperf_gui.support.thresholds.fixed import (
    FEWEST_SERVED_REQUESTS,
    FOLLOWS_LOAD,
    IDLE_CONNECTION_NS,
    MANY_QUESTIONS,
    MINOR_TRAFFIC_RATIO,
)
from bperf_gui.tables.arrays import among, column_at
from bperf_gui.tables.state import SOCKET_WAITS, Cause, FdKind, State, Wait

_TRACERS = ("lttng", "perf", "perf-exec", "trace-cmd", "bperf", "atrace")


class Subject(NamedTuple):
    process: str | None
    """A name or a pid. None where the trace names no process: then all of it is taken."""
    rule: Rule


class Activity(NamedTuple):
    """What the processes of one name do in one trace."""

    requests: dict[Rule, int]
    in_flight: dict[Rule, float]
    """By rule: the mean number of requests under way."""
    questions_per_connection: float
    kept_alive: bool
    """Its connections lie idle between two requests for longer than a handshake would."""
    is_behind: bool
    """Only other servers call it."""
    cpu_ns: int


Survey = dict[str, Activity]


def processes_of(trace: Trace, process: str | None) -> np.ndarray:
    """By process: whether it is meant. A name is cut as the kernel cuts it."""
    if process is None:
        return np.ones(len(trace.processes), bool)
    cut = process.encode(errors="replace")[:15].decode(errors="replace")
    named = np.array([name in (process, cut) for name in trace.process_names], bool)
    if named.any() or not (process.isascii() and process.isdigit() and len(process) < 10):
        return named
    return trace.processes["pid"] == int(process)


def threads_of(trace: Trace, process: str | None) -> np.ndarray:
    """By thread, with places for IDLE and NULL at the end: whether it is meant."""
    if process is not None:
        _check_process([trace], process)
    return np.append(processes_of(trace, process)[trace.threads["process"]], [process is None] * 2)


def survey(trace: Trace, subject_given: str | None, rule: Rule | None) -> Survey:
    """The activity of each program, or only of the given one."""
    if subject_given is None:
        names, name_of = np.unique(np.array(trace.process_names, object), return_inverse=True)
    else:
        meant = processes_of(trace, subject_given)
        names, name_of = np.array([subject_given][: int(meant.any())], object), np.where(meant, 0, 1)
    # The last two places are for IDLE and NULL.
    of_thread = np.append(name_of[trace.threads["process"]], [len(names)] * 2).clip(max=len(names))

    def total(threads: np.ndarray, weights: np.ndarray | None = None) -> np.ndarray:
        return np.bincount(of_thread[threads], weights, len(names) + 1)

    counts, in_flight = {}, {}
    connections, idle = np.zeros((2, len(names) + 1))
    for tried in (rule,) if rule else tuple(PlainRule):
        bounds = find_bounds(trace, tried)
        owners = of_thread[bounds["starter"]]
        first, last = np.full(len(names) + 1, trace.end_ns), np.full(len(names) + 1, trace.start_ns)
        np.minimum.at(first, owners, bounds["start"])
        np.maximum.at(last, owners, bounds["end"])
        counts[tried] = total(bounds["starter"])
        in_flight[tried] = total(bounds["starter"], bounds["end"] - bounds["start"]) / (last - first).clip(1)
        if tried == PlainRule.MESSAGE:
            idle = total(_after_idle(bounds))
            connections = total(bounds["starter"][np.unique(bounds["descriptor"], return_index=True)[1]])

    accepted = total(trace.descriptors["opener"][trace.descriptors["kind"] == FdKind.ACCEPTED])
    serves = accepted + connections > 0
    waiters, callers = _questions(trace) if trace.hosts else _calls_over_loopback(trace)
    outside = of_thread[waiters] != of_thread[callers]
    by_server = serves[of_thread[callers]] & (callers >= 0)
    from_servers, from_clients = total(waiters[outside & by_server]), total(waiters[outside & ~by_server])
    behind = (from_servers > 0) & (from_clients * MINOR_TRAFFIC_RATIO < np.maximum(accepted, connections))
    cpu = total(np.arange(len(trace.threads)), time_on_cpu(trace, trace.start_ns, trace.end_ns))
    return {
        name: Activity(
            {tried: int(count[at]) for tried, count in counts.items()},
            {tried: float(mean[at]) for tried, mean in in_flight.items()},
            float(counts[PlainRule.MESSAGE][at] / connections[at]) if connections[at] else 0.0,
            bool(
                connections[at]
                and 2 * idle[at] > counts[PlainRule.MESSAGE][at] - connections[at] >= FEWEST_SERVED_REQUESTS
            ),
            bool(behind[at]),
            int(cpu[at]),
        )
        for at, name in enumerate(names.tolist())
        if name
    }


def _after_idle(questions: np.ndarray) -> np.ndarray:
    """The threads that read a request long after the last response on its connection."""
    order = np.argsort(questions["descriptor"], kind="stable")
    before, after = order[:-1], order[1:]
    again = questions["descriptor"][before] == questions["descriptor"][after]
    return questions["starter"][
        after[again & (questions["start"][after] - questions["end"][before] > IDLE_CONNECTION_NS)]
    ]


def _calls_over_loopback(trace: Trace) -> tuple[np.ndarray, np.ndarray]:
    """For each wait that a connection or a message ended: the thread that waited, and the sender."""
    spans = trace.spans.rows
    on_socket = among(spans["wait"], (*SOCKET_WAITS, Wait.POLL))
    ended = (
        (spans["state"] == State.BLOCKED) & on_socket & np.isin(spans["cause"], [Cause.NETWORK, Cause.THREAD])
    )
    return spans["thread"][ended], spans["waker"][ended]


def _questions(trace: Trace) -> tuple[np.ndarray, np.ndarray]:
    """For each receive on a served connection: the reader, and the sender if that is in the trace.

    A packet from another machine wakes every worker that polls for it, so most wake-ups name no sender.
    """
    messages = trace.messages
    rows = np.flatnonzero(~messages["sent"] & served_connections(trace)[messages["descriptor"]])
    return messages["thread"][rows], column_at(messages["thread"], messages["source"][rows])


def _fitting_rule(activity: Activity) -> Rule:
    rules = [r for r in activity.requests if r != PlainRule.MESSAGE or len(activity.requests) == 1]
    many = activity.questions_per_connection >= MANY_QUESTIONS
    if activity.kept_alive or (
        many and activity.requests[PlainRule.MESSAGE] > 2 * activity.requests.get(PlainRule.ACCEPT, 0)
    ):
        return PlainRule.MESSAGE
    enough = (r for least in (FEWEST_SERVED_REQUESTS, 1) for r in rules if activity.requests[r] >= least)
    return next(enough, rules[0])


def is_tracer(name: str) -> bool:
    return name in _TRACERS or name.startswith("lttng-")


def _best_program(lightest: Survey, heaviest: Survey) -> str | None:
    programs = {
        name: (activity, _fitting_rule(activity))
        for name, activity in heaviest.items()
        if not is_tracer(name)
    }
    most_elsewhere = max(
        (one.requests[rule] for one, rule in programs.values() if rule not in SERVING_RULES), default=0
    )

    def merit(name: str) -> tuple[bool | int, ...]:
        activity, rule = programs[name]
        count, before = activity.requests[rule], lightest.get(name)
        follows = (
            count >= FEWEST_SERVED_REQUESTS
            and lightest is not heaviest
            and (
                before is None
                or count >= FOLLOWS_LOAD * before.requests[rule]
                or activity.in_flight[rule] >= FOLLOWS_LOAD * before.in_flight[rule]
            )
        )
        # A serial server under a fixed number of requests shows no growth, but it answers its clients.
        has_most_traffic = (
            rule in SERVING_RULES
            and count >= FEWEST_SERVED_REQUESTS
            and count * MINOR_TRAFFIC_RATIO >= most_elsewhere
        )
        front = rule in SERVING_RULES and not activity.is_behind
        return (
            count > 0,
            follows or has_most_traffic,
            rule in SERVING_RULES and (follows or has_most_traffic),
            front,
            follows,
            count,
            activity.cpu_ns,
        )

    return max(programs, key=merit, default=None)


def _is_serving(programs: Survey, name: str | None) -> bool:
    if name not in programs:
        return False
    return programs[name].requests[_fitting_rule(programs[name])] >= FEWEST_SERVED_REQUESTS


def _choose(surveys: Sequence[Survey], process: str | None, rule: Rule | None) -> Subject:
    """`surveys` are of the lightest and the heaviest load, or of the only one."""
    lightest, heaviest = surveys[0], surveys[-1]
    if not process:
        process, at_first = _best_program(lightest, heaviest), _best_program(lightest, lightest)
        # Under the heaviest load it may have crashed or hung.
        if _is_serving(lightest, at_first) and not any(
            _is_serving(heaviest, name) for name in (process, at_first)
        ):
            process = at_first
    seen = [one[process] for one in surveys if process in one]
    seen = [one for one in seen if any(one.requests.values())] or seen
    return Subject(process, rule or (_fitting_rule(seen[-1]) if seen else PlainRule.ACCEPT))


def _check_process(traces: Sequence[Trace], process: str) -> None:
    """Refuses a name that none of the traces has, unless they have no names at all."""
    names = sorted({name for trace in traces for name in trace.process_names if name})
    if names and not any(processes_of(trace, process).any() for trace in traces):
        near = difflib.get_close_matches(process, names)
        hint = f"did you mean {' or '.join(map(repr, near))}?" if near else "`bperf threads` lists them"
        raise BperfError(f"{traces[-1].source.shown_as}: has no process {process!r}; {hint}")


def left_to_choose(process: str | None, rule: str | None) -> tuple[str, ...]:
    return tuple(what for what, given in (("process", process), ("request rule", rule)) if given is None)


def pick_subject(traces: Sequence[Trace], process: str | None, typed_rule: str | None) -> Subject:
    """`traces` are the lightest and the heaviest, or the only one."""
    rule = None if typed_rule is None else parse_rule(typed_rule)
    if process is not None:
        _check_process(traces, process)
    if process is not None and rule is not None:
        return Subject(process, rule)
    return _choose([survey(trace, process, rule) for trace in traces], process, rule)
