"""Resources in words."""

from collections.abc import Callable, Sequence
from pathlib import PurePosixPath
from typing import NamedTuple

from bperf_gui.behaviour.waits.resources import LOCKS, Resource, ResourceKind
from bperf_gui.behaviour.waits.runtimes import RuntimeWork
from bperf_gui.support.units import printable

LockNamer = Callable[[int], str | None]
"""From a futex's address to its variable, where symbols give it."""

_NAMES = {
    ResourceKind.THREAD: "the pool of workers",
    ResourceKind.RUNTIME: "something inside the runtime",
    ResourceKind.CPU: "the CPUs",
    ResourceKind.QUOTA: "the CPU quota",
    ResourceKind.CONNECTIONS: "the connections to a back end",
    ResourceKind.MEMORY: "memory",
    ResourceKind.COLLECTOR: "the garbage collector",
    ResourceKind.LINK: "the link to its clients",
    ResourceKind.BACKLOG: "the listen backlog",
    ResourceKind.PIPE: "a pipe",
    ResourceKind.DISK: "the disk",
    ResourceKind.NETWORK: "the network",
    ResourceKind.RUNNING: "computing",
    ResourceKind.TIMER: "a timer",
    ResourceKind.CLIENT: "the client",
    ResourceKind.DELAYED_ACK: "a delayed acknowledgement",
    ResourceKind.OTHER: "something else",
    ResourceKind.UNKNOWN: "lost events",
    ResourceKind.FUTEX: "a futex",
    ResourceKind.LOCK: "a lock",
    ResourceKind.FILE_LOCK: "a file",
}
_ACTIVITIES = {
    ResourceKind.RUNNING: "computing",
    ResourceKind.TIMER: "sleeping",
    ResourceKind.CPU: "waiting for a CPU",
    ResourceKind.QUOTA: "throttled by the CPU quota",
    ResourceKind.RUNTIME: "parked in the runtime",
    ResourceKind.UNKNOWN: "not in the trace",
    ResourceKind.COLLECTOR: "stopped by the garbage collector",
    ResourceKind.BACKLOG: "turned away by the listen backlog",
}
_WITH_NAME = {
    ResourceKind.NETWORK: "the peer {}",
    ResourceKind.LINK: "the link to {}",
    ResourceKind.THREAD: "a helper thread of {}",
    ResourceKind.CONNECTIONS: "the connections to {}",
    ResourceKind.PIPE: "the pipe to {}",
}


def name_of(resource: Resource) -> str:
    """What tells it from others of its kind."""
    if resource.address is not None:
        return f"{resource.address:#x}"
    if resource.site:
        return (
            resource.site
            if resource.site in tuple(RuntimeWork)
            else f"the lock in {printable(resource.site)}"
        )
    if resource.kind == ResourceKind.FILE_LOCK and resource.name:
        return PurePosixPath(resource.name).name
    if resource.kind in _WITH_NAME and resource.name:
        return _WITH_NAME[resource.kind].format(resource.name)
    return _NAMES[resource.kind] + of_host(resource)


def of_host(resource: Resource) -> str:
    """Tells one machine's CPUs from another's."""
    return f" of {resource.name}" if resource.kind == ResourceKind.CPU and resource.name else ""


def describe(resource: Resource, subject: str | None = None, lock_name: LockNamer | None = None) -> str:
    """What someone waits for. Its program is named where that is not `subject`."""
    words = name_of(resource)
    if resource.address is not None:
        symbol = lock_name and lock_name(resource.address)
        words = f"futex {words}" + (f" = {printable(symbol)}" if symbol else "")
    elif resource.kind == ResourceKind.FILE_LOCK:
        words = f"the lock on {words}" if "/" in resource.name or "." in resource.name else "a file lock"
    elif resource.kind == ResourceKind.THREAD and not resource.name:
        words = "a free thread"
    elsewhere = subject is not None and resource.process not in ("", subject)
    return f"{words} in {resource.process}" if elsewhere and resource.kind != ResourceKind.CPU else words


class Namer(NamedTuple):
    """Describes the resources of one study."""

    subject: str
    symbols: dict[int, str | None]
    """By a futex's address."""

    def describe(self, resource: Resource) -> str:
        return describe(resource, self.subject, self.symbols.get)


def distinct_name(resource: Resource, subject: str | None = None) -> str:
    """For a list: locks with no address differ by the call that waits, and waits for a CPU by program."""
    by_call = resource.kind == ResourceKind.LOCK and resource.name and not resource.site
    if resource.kind == ResourceKind.CPU and subject and resource.process not in ("", subject):
        return f"{describe(resource, subject)}, in {resource.process}"
    return describe(resource, subject) + (f" (by {resource.name})" if by_call else "")


def activity(resource: Resource) -> str:
    """What a request does while it spends time on it."""
    if resource.kind in _ACTIVITIES:
        return _ACTIVITIES[resource.kind] + of_host(resource)
    if resource.kind == ResourceKind.LINK:
        return f"on the network to {resource.name or 'its clients'}"
    if resource.kind == ResourceKind.CONNECTIONS:
        return f"waiting for a connection to {resource.name or 'a back end'}"
    return f"waiting for {describe(resource)}"


def activity_seen_from(resource: Resource, process: str | None) -> str:
    """It says in which program, unless that is the given one."""
    if resource.process in ("", process):
        return activity(resource)
    if resource.kind == ResourceKind.LINK:
        return f"on the network from {resource.process} to {resource.name or 'its clients'}"
    return f"{activity(resource)} in {resource.process}"


def time_title(has_arrivals: bool) -> str:
    """A time that begins only when the program takes the request up is no latency."""
    return "Latency" if has_arrivals else "Response time"


def part_label(resource: Resource) -> str:
    """For a chart of where the time goes."""
    return f"{resource.process}: {activity(resource)}" if resource.process else activity(resource)


def part_labels(resources: Sequence[Resource]) -> list[str]:
    """Where two would be the same, each says which call waits."""
    labels = [part_label(resource) for resource in resources]
    return [
        label + (f" (by {resource.name})" if labels.count(label) > 1 and resource.name else "")
        for resource, label in zip(resources, labels, strict=True)
    ]


def holder_activity(doing: Resource, held: Resource) -> str:
    """What the holder of one resource does, where its own path is on another."""
    if doing.process != held.process and held.process and doing.process:
        return f"waiting for {doing.process}"
    if doing.name and doing.kind in (ResourceKind.LINK, ResourceKind.NETWORK):
        return f"waiting for {doing.name}"
    return "waiting for another lock" if doing.kind in LOCKS and held.kind in LOCKS else activity(doing)


def listed(items: Sequence[str]) -> str:
    return " and ".join(filter(None, [", ".join(items[:-1]), *items[-1:]]))
