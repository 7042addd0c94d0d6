"""The few groups of resources that a bar or a table can tell apart."""

from typing import NamedTuple

import numpy as np

from bperf_gui.behaviour.waits.account import Account
from bperf_gui.behaviour.waits.resources import LOCKS, Resource, ResourceKind, Resources
from bperf_gui.tables.requests import PathState


class Group(NamedTuple):
    name: str
    kinds: frozenset[ResourceKind]
    look: PathState
    """The state whose colour it is drawn in."""


COMPUTING = Group("computing", frozenset({ResourceKind.RUNNING}), PathState.RUNNING)
CPU_WAIT = Group("CPU wait", frozenset({ResourceKind.CPU, ResourceKind.QUOTA}), PathState.PREEMPTED)
LOCK_WAIT = Group("lock wait", LOCKS, PathState.BLOCKED)
WORKER_WAIT = Group(
    "worker wait",
    frozenset({ResourceKind.THREAD, ResourceKind.CONNECTIONS, ResourceKind.RUNTIME, ResourceKind.BACKLOG}),
    PathState.INTERRUPTED,
)
_NAMED = (
    COMPUTING,
    CPU_WAIT,
    LOCK_WAIT,
    WORKER_WAIT,
    Group(
        "network",
        frozenset({ResourceKind.NETWORK, ResourceKind.LINK, ResourceKind.CLIENT, ResourceKind.DELAYED_ACK}),
        PathState.NETWORK,
    ),
    Group("disk", frozenset({ResourceKind.DISK, ResourceKind.MEMORY}), PathState.BLOCK_DEVICE),
    Group("timer", frozenset({ResourceKind.TIMER}), PathState.TIMER),
)
GROUPS = (
    *_NAMED,
    Group("other", frozenset(ResourceKind).difference(*(group.kinds for group in _NAMED)), PathState.UNKNOWN),
)


def group_of(resource: Resource) -> Group:
    return next(group for group in GROUPS if resource.kind in group.kinds)


def times_by_group(account: Account, resources: Resources, requests: int) -> np.ndarray:
    """Nanoseconds by request and by place in `GROUPS`. A request's add up to its latency."""
    places = np.array([resources.are(*group.kinds) for group in GROUPS]).argmax(axis=0)
    parts = account.parts
    cells = parts["request"].astype(np.int64) * len(GROUPS) + places[parts["resource"]]
    totals = np.bincount(cells, parts["time"], requests * len(GROUPS))
    return totals.astype(np.int64).reshape(requests, len(GROUPS))
