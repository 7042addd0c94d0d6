"""What each request does, as figures that do not depend on the load: no wait in a queue is among them."""

import re
from collections.abc import Callable
from enum import IntEnum
from pathlib import PurePosixPath
from typing import NamedTuple

import numpy as np

from bperf_gui.behaviour.flames.weights import taken_within
from bperf_gui.behaviour.program import Behaviour
from bperf_gui.behaviour.waits.resources import ResourceKind
from bperf_gui.tables.arrays import among, rows_at
from bperf_gui.tables.kinds import FILE_LOCK_OPS, Op
from bperf_gui.tables.origin import Origin
from bperf_gui.tables.schema import MISSING, NULL
from bperf_gui.tables.state import FdKind


class Family(IntEnum):
    """In the order in which they make good names."""

    PEER = 0
    WRITES = 1
    CODE = 2
    READS = 3
    SLEEPS = 4
    COMPUTES = 5
    LOCKS = 6
    CALL = 7
    ANSWER = 8
    QUESTION = 9


class Trait(NamedTuple):
    family: Family
    name: str = ""
    """A peer, a file, a function or a system call. Its figure is a count; the others' are ns or bytes."""


Traits = dict[Trait, np.ndarray]
"""Each by request. A trait that is missing is 0 throughout."""

_MOST_IN_A_FAMILY = 40
_WORK = Op.OTHER, Op.OPEN, Op.READ, Op.WRITE, Op.SYNC, *FILE_LOCK_OPS, Op.NEW_PROCESS, Op.WAIT_CHILD
_ON_FILES = {Family.WRITES: (Op.WRITE, Op.SYNC), Family.READS: (Op.READ,), Family.LOCKS: FILE_LOCK_OPS}
_NOT_FILES = [kind for kind in FdKind if kind not in (FdKind.UNKNOWN, FdKind.FILE)]


def traits_of(behaviour: Behaviour, rows: np.ndarray) -> Traits:
    service, count = behaviour.service, len(rows)
    place = np.full(len(service.requests) + 1, NULL)
    place[behaviour.rows[rows]] = np.arange(count)
    served = rows_at(
        service.assignments.rows, np.flatnonzero(place[service.assignments.rows["request"]] >= 0)
    )
    stretches, owners = (served["thread"], served["start"], served["end"]), place[served["request"]]
    return (
        _sizes(behaviour, place, count)
        | _times(behaviour, place, count)
        | _peers(behaviour, place, count)
        | _calls(behaviour, stretches, owners, count)
        | _code(behaviour, stretches, owners, count)
    )


def _counts(
    family: Family, requests: np.ndarray, keys: np.ndarray, count: int, name: Callable[[int], str]
) -> Traits:
    """Counts by key. Keys with the same name make one trait, and nameless keys are left out."""
    distinct, group = np.unique(keys, return_inverse=True)
    names, merged = np.unique(np.array([name(key) for key in distinct.tolist()], object), return_inverse=True)
    group = merged[group]
    return {
        Trait(family, names[at]): np.bincount(requests[group == at], minlength=count).astype(np.float32)
        for at in np.argsort(-np.bincount(group), kind="stable")[:_MOST_IN_A_FAMILY].tolist()
        if names[at]
    }


def _sizes(behaviour: Behaviour, place: np.ndarray, count: int) -> Traits:
    owners = np.append(place[behaviour.rows], NULL)[behaviour.message_requests]
    chosen = np.flatnonzero(owners >= 0)
    messages = rows_at(behaviour.trace.messages, chosen)
    own = messages["descriptor"] == behaviour.requests["descriptor"][behaviour.message_requests[chosen]]
    sizes = messages["size"].clip(0) * own
    return {
        Trait(family): np.bincount(owners[chosen], sizes * (messages["sent"] == sent), count).astype(
            np.float32
        )
        for family, sent in ((Family.QUESTION, False), (Family.ANSWER, True))
    }


def _times(behaviour: Behaviour, place: np.ndarray, count: int) -> Traits:
    parts, owners = behaviour.account.parts, place[behaviour.rows]
    parts = rows_at(parts, np.flatnonzero(owners[parts["request"]] >= 0))
    return {
        Trait(family): np.bincount(
            owners[parts["request"]],
            parts["time"] * behaviour.service.resources.are(kind)[parts["resource"]],
            count,
        ).astype(np.float32)
        for family, kind in ((Family.COMPUTES, ResourceKind.RUNNING), (Family.SLEEPS, ResourceKind.TIMER))
    }


def _peers(behaviour: Behaviour, place: np.ndarray, count: int) -> Traits:
    """If a call's callee is not in the trace, it is named after other calls to the same port."""
    service, trips = behaviour.service, behaviour.service.round_trips.rows
    trips = rows_at(trips, np.flatnonzero(place[trips["request"]] >= 0))
    ports = behaviour.trace.descriptors["peer_port"][trips["descriptor"]].astype(np.int64)
    callees = np.append(service.program_of, NULL)[trips["callee"]]
    known = dict(zip(ports[callees >= 0].tolist(), callees[callees >= 0].tolist(), strict=True))

    def name(key: int) -> str:
        program = -1 - key if key < 0 else known.get(key)
        named = service.resources.programs[program] if program is not None else ""
        return named or (f"port {key}" if key > 0 else "a back end")

    keys = np.where(callees >= 0, -1 - callees, ports)
    return _counts(Family.PEER, place[trips["request"]], keys, count, name)


def _calls(behaviour: Behaviour, stretches: tuple[np.ndarray, ...], owners: np.ndarray, count: int) -> Traits:
    trace = behaviour.trace
    stretch, rows = taken_within(trace.calls, *stretches)
    calls = rows_at(trace.calls.rows, rows)
    has_descriptor = calls["descriptor"] >= 0
    descriptors = rows_at(trace.descriptors, calls["descriptor"][has_descriptor])
    files, is_work = np.full(len(calls), MISSING), among(calls["op"], _WORK) & (calls["result"] >= 0)
    files[has_descriptor] = descriptors["name"]
    is_work[has_descriptor] &= ~among(descriptors["kind"], _NOT_FILES)
    requests = owners[stretch]

    def file_name(key: int) -> str:
        # Numbered files, such as temporary ones, are one.
        path = PurePosixPath(trace.texts.get(key, ""))
        name = re.sub(r"\d[\dA-F]+", "*", path.name)
        return f"{path.parent.name}/*" if name == "*" else name

    traits = _counts(
        Family.CALL, requests[is_work], calls["name"][is_work], count, trace.call_names.__getitem__
    )
    for family, ops in _ON_FILES.items():
        chosen = is_work & among(calls["op"], ops)
        traits |= _counts(family, requests[chosen], files[chosen], count, file_name)
    return traits


def _code(behaviour: Behaviour, stretches: tuple[np.ndarray, ...], owners: np.ndarray, count: int) -> Traits:
    """The program's own functions in which requests sleep, or wait for a peer or the disk."""
    trace, service = behaviour.trace, behaviour.service
    # A stack that is borrowed may be that of another kind of request.
    if not trace.stacks or trace.stacks.of_spans["is_borrowed"].any():
        return {}
    stretch, rows = taken_within(trace.spans, *stretches)
    is_own = service.resources.are(ResourceKind.TIMER, ResourceKind.NETWORK, ResourceKind.DISK)
    chosen = is_own[service.use.resource[rows]]

    def function(site: int) -> str:
        own = (frame.function for frame in trace.stacks.stack(site) if frame.origin == Origin.PROGRAM)
        return next(filter(None, own), "")

    sites = trace.stacks.of_spans["native_site"][rows[chosen]]
    return _counts(Family.CODE, owners[stretch[chosen]], sites, count, function)
