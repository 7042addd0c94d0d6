"""Tells the load's requests from greetings, probes, streams and long polls, and counts those left open."""

from typing import NamedTuple

import numpy as np

from bperf_gui.behaviour.coverage import Coverage
from bperf_gui.behaviour.requests.exchanges import find_exchanges, served_connections
from bperf_gui.state.trace import Trace
from bperf_gui.support.thresholds.fixed import (
    BESIDE_THE_LOAD_SHARE,
    FAR_LONGER,
    FEWEST_PUSHES,
    GREETING_CPU_SHARE,
    GREETING_FACTOR,
    LARGEST_PUSH_BYTES,
    LOGIN_FACTOR,
    MANY_QUESTIONS,
    MOST_GREETINGS,
    SHORTEST_LONG_POLL_NS,
)
from bperf_gui.tables.arrays import rows_at
from bperf_gui.tables.requests import Role
from bperf_gui.tables.schema import MISSING
from bperf_gui.tables.state import State

# A sample of this many shows what a usual request costs.
_SAMPLE = 4096


class LeftOpen(NamedTuple):
    unanswered: int
    """Read, and then closed with no answer."""
    cut: int
    """Under way at the trace's start or end."""


def find_roles(trace: Trace, bounds: np.ndarray, by_message: bool) -> np.ndarray:
    """By row of one program's `bounds`, which are connections or else exchanges."""
    roles, asks = np.full(len(bounds), Role.LOAD, np.uint8), bounds["asked"] > 0
    if not asks.any():
        return roles
    lengths = bounds["end"] - bounds["start"]
    usual = float(np.median(_some(lengths[asks])))
    if bounds["answered"].any():
        roles[~asks & (bounds["answered"] == 0)] = Role.PROBE
    if (is_long := lengths >= FAR_LONGER * usual).any():
        _mark_minority(roles, is_long & _pushes(bounds), Role.STREAM)
        _mark_minority(roles, _long_polls(bounds, is_long & (roles == Role.LOAD)), Role.LONG_POLL)
    if by_message:
        counts = np.bincount(bounds["descriptor"])[bounds["descriptor"]]
        is_alone = (counts == 1) & (roles == Role.LOAD) & (lengths <= usual)
        _mark_minority(roles, _unlike(bounds, is_alone, counts >= MANY_QUESTIONS, "asked"), Role.PROBE)
        roles[_greetings(trace, bounds, counts, roles == Role.LOAD)] = Role.GREETING
    return roles


def _some(values: np.ndarray) -> np.ndarray:
    return values[:: len(values) // _SAMPLE + 1]


def _mark_minority(roles: np.ndarray, chosen: np.ndarray, role: Role) -> None:
    """Where most requests are of this sort, they are the load."""
    if np.count_nonzero(chosen) <= BESIDE_THE_LOAD_SHARE * len(roles):
        roles[chosen] = role


def _pushes(bounds: np.ndarray) -> np.ndarray:
    """A long download has pauses too, but its pieces are large."""
    return (bounds["pauses"] >= FEWEST_PUSHES) & (bounds["answered"] / LARGEST_PUSH_BYTES <= bounds["pauses"])


def _unlike(bounds: np.ndarray, chosen: np.ndarray, others: np.ndarray, *columns: str) -> np.ndarray:
    """Those of `chosen` whose sizes none of `others` has. With no others, there are none."""
    found = np.zeros(len(bounds), bool)
    if chosen.any() and others.any():
        keys = [np.zeros(np.count_nonzero(rows), np.int64) for rows in (chosen, others)]
        for column in columns:
            keys = [
                key << 31 | bounds[column][rows] for key, rows in zip(keys, (chosen, others), strict=True)
            ]
        found[chosen] = ~np.isin(keys[0], keys[1])
    return found


def _long_polls(bounds: np.ndarray, is_long: np.ndarray) -> np.ndarray:
    """Those of a client that always waits long. A client that is only starved asks the same as the others."""
    is_long = is_long & (bounds["end"] - bounds["start"] >= SHORTEST_LONG_POLL_NS) & (bounds["answered"] > 0)
    is_repeated = np.bincount(bounds["descriptor"], is_long)[bounds["descriptor"]] > 1
    alone = is_long & is_repeated & ~np.isin(bounds["descriptor"], bounds["descriptor"][~is_long])
    return _unlike(bounds, alone, ~alone, "asked")


def _places(descriptors: np.ndarray) -> np.ndarray:
    """By exchange: how many came before it on its connection."""
    order = np.argsort(descriptors, kind="stable")
    counts = np.bincount(descriptors)
    places = np.empty(len(order), np.int64)
    places[order] = np.arange(len(order)) - np.repeat(np.cumsum(counts) - counts, counts)
    return places


def _greetings(trace: Trace, bounds: np.ndarray, counts: np.ndarray, is_load: np.ndarray) -> np.ndarray:
    """A connection's first exchanges, if their sizes never come again and they are quick or costly."""
    is_new = is_load & (trace.descriptors["opened"][bounds["descriptor"]] != MISSING)
    usual_count = int(np.median(_some(counts)))
    most = min(MOST_GREETINGS, usual_count // 3)
    if not most or not is_new.any():
        return np.zeros(len(bounds), bool)
    places = _places(bounds["descriptor"])
    later = is_load & (places >= most)
    if not later.any():
        return np.zeros(len(bounds), bool)
    is_odd = _unlike(bounds, is_new & (places < most), later, "asked", "answered")
    usual_ns, usual_cpu_ns = _usual_costs(trace, bounds, later) if is_odd.any() else (0, 0)
    count = 0
    for place in range(most):
        these = is_new & (places == place) & (2 * counts >= usual_count)
        if not these.any() or not is_odd[these].all():
            break
        took_ns, cpu_ns = _usual_costs(trace, bounds, these)
        factor = LOGIN_FACTOR if count else GREETING_FACTOR
        is_costly = cpu_ns >= max(factor * usual_cpu_ns, GREETING_CPU_SHARE * usual_ns)
        if GREETING_FACTOR * took_ns <= usual_ns or is_costly:
            count = place + 1
    return is_odd & (places < count)


def _usual_costs(trace: Trace, bounds: np.ndarray, chosen: np.ndarray) -> tuple[float, float]:
    """The median time from start to end, and of that on a CPU."""
    rows = rows_at(bounds, _some(np.flatnonzero(chosen)))
    coverage = Coverage(trace.spans, rows["thread"], rows["start"], rows["end"])
    running = coverage.total(trace.spans.rows["state"] == State.RUNNING)
    return float(np.median(rows["end"] - rows["start"])), float(np.median(running))


def count_left_open(trace: Trace, members: np.ndarray, load: np.ndarray) -> LeftOpen:
    """`load` are the bounds of the requests that were found. A goodbye is short, and closed at once."""
    load = rows_at(load, _some(np.flatnonzero(load["answered"] > 0)))
    if not len(load):
        return LeftOpen(0, 0)
    exchanges, descriptors = find_exchanges(trace), trace.descriptors
    left = rows_at(exchanges, np.flatnonzero(exchanges["end"] == MISSING))
    left = left[members[left["starter"]] & (2 * left["asked"].astype(np.int64) > load["asked"].min())]
    closed = descriptors["closed"][left["descriptor"]]
    has_waited = np.where(closed == MISSING, 0, closed - left["start"]) >= np.median(
        load["end"] - load["start"]
    )
    # A load tester that stops after a set time hangs up on the requests under way.
    is_last = (closed == MISSING) | (
        left["start"] >= load["end"].max() - 2 * (load["end"] - load["start"]).max()
    )
    under_way = int(np.count_nonzero(is_last & ((closed == MISSING) | has_waited)))
    return LeftOpen(int(np.count_nonzero(has_waited & ~is_last)), under_way + _cut_at_start(trace, members))


def _cut_at_start(trace: Trace, members: np.ndarray) -> int:
    """Connections from before the trace whose first message is an answer, and that then go on."""
    messages, descriptors = trace.messages, trace.descriptors
    is_older = served_connections(trace) & (descriptors["opened"] == MISSING) & members[descriptors["opener"]]
    if not is_older.any():
        return 0
    rows = np.flatnonzero(is_older[messages["descriptor"]])
    used, firsts = np.unique(messages["descriptor"][rows], return_index=True)
    asks_later = np.isin(used, messages["descriptor"][rows[~messages["sent"][rows]]])
    return int(np.count_nonzero(messages["sent"][rows[firsts]] & asks_later))
