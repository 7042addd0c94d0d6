"""A program is the processes of one name in one control group, or behind one listening port."""

import re
import weakref
from collections import Counter, defaultdict
from typing import NamedTuple

import numpy as np

from bperf_gui.behaviour.requests.exchanges import FIRST_EPHEMERAL_PORT, find_exchanges
from bperf_gui.state.trace import Trace

# systemd gives each connection of an activated socket a group of its own, as in `sshd@17.service`.
_INSTANCE = re.compile(r"@[^.]*")


class Program(NamedTuple):
    name: str
    group: str = ""
    """Its container, or else the last part of its control group's path."""
    port: int = 0
    """The one on which it is asked most."""
    is_container: bool = False

    @property
    def container(self) -> str | None:
        return self.group if self.is_container else None

    @property
    def label(self) -> str:
        return in_full(self.name, self.container, self.port)


def in_full(name: str, container: str | None, port: int | None) -> str:
    """Such as `gunicorn in checkout on port 8000`."""
    return name + (f" in {container}" if container else "") + (f" on port {port}" if port else "")


class Programs(NamedTuple):
    each: list[Program]
    of_process: np.ndarray


_known: weakref.WeakKeyDictionary[Trace, Programs] = weakref.WeakKeyDictionary()


def find_programs(trace: Trace) -> Programs:
    if trace not in _known:
        groups = {path: _group(trace, path) for path in set(trace.control_groups)}
        # A process that never ran shows no group.
        seen = {
            name: path for name, path in zip(trace.process_names, trace.control_groups, strict=True) if path
        }
        homes = [
            (name, *groups[path or seen.get(name, "")])
            for name, path in zip(trace.process_names, trace.control_groups, strict=True)
        ]
        by_process = [
            Program(name, group, port, is_container)
            for (name, group, is_container), port in zip(homes, _ports(trace, homes), strict=True)
        ]
        places = {program: place for place, program in enumerate(sorted(set(by_process)))}
        _known[trace] = Programs(
            list(places), np.array([places[program] for program in by_process], np.int32)
        )
    return _known[trace]


def _group(trace: Trace, path: str) -> tuple[str, bool]:
    container = trace.containers.name_of(path) if path else None
    return container or _INSTANCE.sub("", path.rpartition("/")[2]), bool(container)


def _ports(trace: Trace, homes: list[tuple[str, str, bool]]) -> list[int]:
    """By process. Ports that one process serves are one program's. A master goes with its workers."""
    exchanges = find_exchanges(trace)
    ports = trace.descriptors["local_port"][exchanges["descriptor"]].astype(np.int64)
    keys, counts = np.unique(
        trace.process_of(exchanges["thread"]).astype(np.int64) << 16 | ports, return_counts=True
    )
    served: dict[int, set[int]] = defaultdict(set)
    asked: dict[tuple[str, str, bool], Counter[int]] = defaultdict(Counter)
    for key, count in zip(keys.tolist(), counts.tolist(), strict=True):
        process, port = divmod(key, 1 << 16)
        if process >= 0 and port:
            served[process].add(port)
            asked[homes[process]][port] += count
    together = {(home, port): {port} for home, counted in asked.items() for port in counted}
    for process, own in served.items():
        merged = set().union(*(together[homes[process], port] for port in own))
        together |= {(homes[process], port): merged for port in merged}

    def port_of(process: int) -> int:
        counted = asked.get(homes[process])
        if not counted:
            return 0
        own = together[homes[process], min(served[process])] if process in served else counted
        port = max(sorted(own), key=counted.__getitem__)
        # A port that the kernel picked is another one at each start.
        return port if port < FIRST_EPHEMERAL_PORT or len(counted) > 1 else 0

    return [port_of(process) for process in range(len(homes))]


def name_programs(programs: Programs, subject: np.ndarray | None) -> list[str]:
    """Each one's name, with its group or port where another has the name too.

    `subject` marks the processes under study. They keep their plain name.
    """
    studied = set() if subject is None else set(programs.of_process[subject].tolist())
    namesakes: dict[str, list[Program]] = defaultdict(list)
    for program in programs.each:
        namesakes[program.name].append(program)

    def name(place: int, program: Program) -> str:
        others = [other for other in namesakes[program.name] if other != program]
        if place in studied or not others or not program.name:
            return program.name
        group = f"@{program.group or 'host'}" if any(other.group != program.group for other in others) else ""
        port = f":{program.port}" if any(other.group == program.group for other in others) else ""
        return program.name + group + port

    return [name(place, program) for place, program in enumerate(programs.each)]
