"""The five rules that say where a request begins and ends."""

import difflib
from dataclasses import dataclass
from enum import StrEnum

import numpy as np

from bperf_gui.behaviour.requests.exchanges import BOUNDS, find_exchanges, once_a_trace
from bperf_gui.state.trace import Trace
from bperf_gui.support.errors import BperfError
from bperf_gui.tables.arrays import rows_at
from bperf_gui.tables.schema import MISSING, NULL
from bperf_gui.tables.state import FdKind


class PlainRule(StrEnum):
    """Listed in the order in which they are tried."""

    MESSAGE = "message"
    ACCEPT = "accept"
    CONNECT = "connect"
    THREAD = "thread"


@dataclass(frozen=True)
class EventRule:
    start: str
    end: str
    field: str | None = None

    def __str__(self) -> str:
        return "events:" + ",".join(filter(None, (self.start, self.end, self.field)))


Rule = PlainRule | EventRule

SERVING_RULES = (PlainRule.MESSAGE, PlainRule.ACCEPT)
RULE_WORDS: dict[str, str] = {
    PlainRule.MESSAGE: "question → answer",
    PlainRule.ACCEPT: "accept → close",
    PlainRule.CONNECT: "connect → close",
    PlainRule.THREAD: "thread start → exit",
}


def parse_rule(rule: str) -> Rule:
    if rule in tuple(PlainRule):
        return PlainRule(rule)
    names = [name.strip() for name in rule.removeprefix("events:").split(",")]
    if not rule.startswith("events:") or len(names) not in (2, 3) or not all(names):
        raise BperfError(
            f"there is no request rule {rule!r}; choose from {', '.join(PlainRule)} and "
            "events:START,END[,FIELD]"
        )
    return EventRule(*names)


@once_a_trace
def find_bounds(trace: Trace, rule: Rule) -> np.ndarray:
    """The requests of all processes that begin and end within the trace, in order of start."""
    if isinstance(rule, EventRule):
        found = _between_events(trace, rule)
    else:
        finders = {
            PlainRule.MESSAGE: _answered,
            PlainRule.ACCEPT: _accepted,
            PlainRule.CONNECT: _connected,
            PlainRule.THREAD: _threads,
        }
        found = finders[rule](trace)
    tracers = np.array([name.endswith("-ust") for name in trace.thread_names] + [False, False])
    kept = np.flatnonzero(~tracers[found["starter"]] & (found["end"] >= found["start"]))
    return trace.workspace.kept(rows_at(found, kept[np.argsort(found["start"][kept], kind="stable")]))


def _bounds(start: np.ndarray, end: np.ndarray, starter: np.ndarray, thread: np.ndarray) -> np.ndarray:
    found = np.zeros(len(start), BOUNDS)
    found["start"], found["end"], found["starter"], found["thread"] = start, end, starter, thread
    found["descriptor"] = NULL
    return found


def _connections(trace: Trace, chosen: np.ndarray) -> np.ndarray:
    indices = np.flatnonzero(chosen & (trace.descriptors["closed"] != MISSING))
    rows = rows_at(trace.descriptors, indices)
    found = _bounds(rows["opened"], rows["closed"], rows["opener"], rows["closer"])
    found["descriptor"] = indices
    return found


def _accepted(trace: Trace) -> np.ndarray:
    found, exchanges = (
        _connections(trace, trace.descriptors["kind"] == FdKind.ACCEPTED),
        find_exchanges(trace),
    )
    for column in "asked", "answered", "pauses":
        totals = np.bincount(exchanges["descriptor"], exchanges[column], len(trace.descriptors))
        found[column] = totals[found["descriptor"]].clip(max=np.iinfo(np.int32).max)
    return found


def _connected(trace: Trace) -> np.ndarray:
    return _connections(
        trace, (trace.descriptors["kind"] == FdKind.CONNECTED) & ~trace.descriptors["datagram"]
    )


def _threads(trace: Trace) -> np.ndarray:
    threads = trace.threads
    ends = np.where(threads["exited"] != MISSING, threads["exited"], threads["died"])
    is_main = threads["tid"] == trace.processes["pid"][threads["process"]]
    chosen = np.flatnonzero((threads["born"] != MISSING) & (ends != MISSING) & ~is_main)
    return _bounds(threads["born"][chosen], ends[chosen], chosen, chosen)


def _answered(trace: Trace) -> np.ndarray:
    exchanges = find_exchanges(trace)
    return rows_at(exchanges, np.flatnonzero(exchanges["end"] != MISSING))


def _events_named(trace: Trace, name: str) -> np.ndarray:
    """Indices into the trace's events. The provider or system in front of a name may be left out."""
    names = [event.name for event in trace.types]
    matches = np.array([name in (full, full.rpartition(":")[2]) for full in names])
    if not matches.any():
        near = difflib.get_close_matches(name, names)
        hint = f"did you mean {' or '.join(near)}?" if near else "`bperf info` lists them"
        raise BperfError(f"{trace.source.shown_as}: has no event named {name!r}; {hint}")
    return np.flatnonzero(matches[trace.events["type"]])


def _keys(trace: Trace, events: np.ndarray, name: str, field: str | None) -> np.ndarray:
    if field is None:
        return np.where(events["thread"] >= 0, events["thread"].astype(np.int64), MISSING)
    values = trace.field_column(events, field)
    if len(events) and (values == MISSING).all():
        fields = ", ".join(trace.types[events["type"][0]].fields) or "none"
        raise BperfError(f"{trace.source.shown_as}: {name} has no field {field!r} (it has {fields})")
    return values


def _between_events(trace: Trace, rule: EventRule) -> np.ndarray:
    starts, ends = _events_named(trace, rule.start), _events_named(trace, rule.end)
    start_keys = _keys(trace, rows_at(trace.events, starts), rule.start, rule.field)
    end_keys = _keys(trace, rows_at(trace.events, ends), rule.end, rule.field)
    # One number orders by key and then by place, so a start's next end is one binary search away.
    ranks = np.unique(np.concatenate([start_keys, end_keys]), return_inverse=True)[1] * len(trace.events)
    start_ranks, end_ranks = ranks[: len(starts)], ranks[len(starts) :]
    ordered = np.append(np.sort(end_ranks + ends), np.iinfo(np.int64).max)
    following = ordered[ordered.searchsorted(start_ranks + starts, "right")] - start_ranks
    paired = (following < len(trace.events)) & (start_keys != MISSING)
    first, last = rows_at(trace.events, starts[paired]), rows_at(trace.events, following[paired])
    return _bounds(first["time"], last["time"], first["thread"].clip(NULL), last["thread"].clip(NULL))
