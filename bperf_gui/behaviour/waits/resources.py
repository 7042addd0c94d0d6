"""What a request can spend its time on. A resource is the same value in every level of a study."""

from collections.abc import Callable
from enum import StrEnum
from typing import NamedTuple

import numpy as np

from bperf_gui.behaviour.requests.programs import Program, find_programs, name_programs
from bperf_gui.state.trace import Trace
from bperf_gui.tables.aliases import ThreadNumbers


class ResourceKind(StrEnum):
    FUTEX = "futex"
    FILE_LOCK = "file-lock"
    LOCK = "lock"  # known only by how it is handed on
    THREAD = "thread"
    CONNECTIONS = "connections"  # a program's, to one back end
    RUNTIME = "runtime"  # something inside the program that the kernel never sees
    CPU = "cpu"
    QUOTA = "quota"
    MEMORY = "memory"
    COLLECTOR = "collector"
    DISK = "disk"
    LINK = "link"  # data is on its way between two ends
    NETWORK = "network"  # a peer whose requests are not in the trace
    BACKLOG = "backlog"
    PIPE = "pipe"
    RUNNING = "running"
    TIMER = "timer"
    CLIENT = "client"
    DELAYED_ACK = "delayed-ack"
    OTHER = "other"
    UNKNOWN = "unknown"


LOCKS = frozenset({ResourceKind.FUTEX, ResourceKind.FILE_LOCK, ResourceKind.LOCK})
QUEUES = LOCKS | {
    ResourceKind.THREAD,
    ResourceKind.CONNECTIONS,
    ResourceKind.RUNTIME,
    ResourceKind.CPU,
    ResourceKind.QUOTA,
    ResourceKind.MEMORY,
    ResourceKind.COLLECTOR,
    ResourceKind.DISK,
    ResourceKind.LINK,
    ResourceKind.NETWORK,
    ResourceKind.BACKLOG,
    ResourceKind.PIPE,
}
"""What requests can queue for."""

KINDS = tuple(ResourceKind)
PLACE = {kind: place for place, kind in enumerate(KINDS)}


class Resource(NamedTuple):
    kind: ResourceKind
    process: str
    """The program that it lies in, or that waits for it. Empty if that has no name."""
    address: int | None = None
    """A futex's."""
    name: str = ""
    """A locked file's path, the call that waits for a lock, a peer, or the helpers' program."""
    site: str = ""
    """The function that waits for a lock, where stacks tell it from others of its program."""

    @property
    def is_queue(self) -> bool:
        return self.kind in QUEUES


class Resources:
    """Numbers the resources of one trace. First come each program's plain ones, one of every kind."""

    def __init__(self, trace: Trace, subject: np.ndarray | None = None) -> None:
        """`subject` marks the processes under study."""
        found = find_programs(trace)
        labels = name_programs(found, subject)
        names, places = np.unique(np.array([*labels, ""], object), return_inverse=True)
        self.programs: list[str] = names.tolist()
        """Their names, each different."""
        self.homes: dict[str, Program] = {"": Program("")}
        """By name. Several that are studied together have no one container."""
        for label, program in zip(labels, found.each, strict=True):
            is_alone = self.homes.setdefault(label, program)[:2] == program[:2]
            self.homes[label] = self.homes[label] if is_alone else Program(program.name)
        of_thread = places[found.of_process][trace.threads["process"]]
        self.program_of = np.append(of_thread, [places[-1]] * 2).astype(np.int32)
        """By thread, with places for IDLE and NULL."""
        self._plain = len(KINDS) * len(self.programs)
        self._named: list[Resource] = []
        self._numbers: dict[Resource, int] = {}

    def __len__(self) -> int:
        return self._plain + len(self._named)

    def __getitem__(self, number: int) -> Resource:
        if number >= self._plain:
            return self._named[number - self._plain]
        program, place = divmod(number, len(KINDS))
        return Resource(KINDS[place], self.programs[program])

    def plain(self, kind: ResourceKind, threads: ThreadNumbers) -> np.ndarray:
        return self.program_of[threads] * len(KINDS) + PLACE[kind]

    def number(self, resource: Resource) -> int:
        if resource.address is None and not resource.name and not resource.site:
            return self.programs.index(resource.process) * len(KINDS) + PLACE[resource.kind]
        if resource not in self._numbers:
            self._numbers[resource] = len(self)
            self._named.append(resource)
        return self._numbers[resource]

    def named(
        self, kind: ResourceKind, threads: ThreadNumbers, keys: np.ndarray, name: Callable[[int], str] | None
    ) -> np.ndarray:
        """By thread and key: that resource in its program. With no `name`, keys are addresses."""
        distinct, place = np.unique(keys, return_inverse=True)
        pairs, pair = np.unique(place * len(self.programs) + self.program_of[threads], return_inverse=True)
        numbers = []
        for key, program in zip(
            distinct[pairs // len(self.programs)].tolist(), (pairs % len(self.programs)).tolist(), strict=True
        ):
            address, text = (key, "") if name is None else (None, name(key))
            numbers.append(self.number(Resource(kind, self.programs[program], address, text)))
        return np.array(numbers, np.int32)[pair]

    def are(self, *kinds: ResourceKind) -> np.ndarray:
        """By number, with a place for NULL: whether it is of one of these kinds."""
        plain = np.tile([kind in kinds for kind in KINDS], len(self.programs))
        return np.concatenate(
            [plain, np.array([*(resource.kind in kinds for resource in self._named), False])]
        )
