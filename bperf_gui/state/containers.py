"""What `bperf record` notes beside a trace: the processes' control groups, and the containers' names."""

import json
import re
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING

from bperf_gui.inputs.file_names import file_beside, session_of
from bperf_gui.support.plain_files import read_up_to
from bperf_gui.support.units import printable

if TYPE_CHECKING:  # The recorder uses this module, and does without NumPy.
    import numpy as np

    from bperf_gui.inputs.sources import Source

FOLDER = "containers"
FORMAT = 1
_MAX_SIZE = 64 << 20
_SHORT_ID = 12
# conmon watches a container from outside, in a group that bears the container's id.
_CONTAINER_ID = re.compile(r"(?<!conmon-)(?<![0-9a-f])[0-9a-f]{64}(?![0-9a-f])")


def container_id(group: str) -> str | None:
    """Of the innermost container in a control group's path."""
    ids = _CONTAINER_ID.findall(group)
    return ids[-1] if ids else None


@dataclass(frozen=True)
class Containers:
    names: Mapping[str, str] = field(default_factory=dict)
    """By a control group's path."""
    groups: Mapping[int, str] = field(default_factory=dict)
    """A control group's path, by the pid that the host knows."""
    warnings: tuple[str, ...] = ()

    def name_of(self, group: str) -> str | None:
        """The container's name, else its short id. None for a group that is in no container."""
        known_by = container_id(group)
        # perf goes by a hierarchy of its own under cgroup v1, so the id counts for more than the path.
        around = [
            path
            for path in self.names
            if container_id(path) == known_by and (known_by or f"{group}/".startswith(f"{path}/"))
        ]
        return self.names[max(around, key=len)] if around else known_by and known_by[:_SHORT_ID]

    def groups_of(self, processes: "np.ndarray", recorded: Sequence[str]) -> list[str]:
        """By process: the group that the trace itself recorded, else the one noted, else its parent's."""
        found = list(recorded)
        if not self.groups:
            return found
        pids, parents = processes["pid"].tolist(), processes["parent"].tolist()
        for process in processes["born"].argsort(kind="stable").tolist():
            inherited = found[parents[process]] if parents[process] >= 0 else ""
            found[process] = found[process] or self.groups.get(pids[process], inherited)
        return found


def write_containers(trace: Path, containers: Containers) -> None:
    listed: dict[str, list[int]] = {group: [] for group in containers.names}
    for pid, group in sorted(containers.groups.items()):
        listed.setdefault(group, []).append(pid)
    groups = [
        {"path": group, "container": containers.names.get(group), "pids": pids}
        for group, pids in sorted(listed.items())
    ]
    file = file_beside(trace, FOLDER)
    file.parent.mkdir(exist_ok=True)
    file.write_text(json.dumps({"format": FORMAT, "groups": groups}) + "\n", encoding="utf-8")


def load_containers(source: "Source") -> Containers:
    """Empty where nothing was noted. For several machines it has only the names, as their pids clash."""
    if source.hosts:
        each = [load_containers(own) for _, own in source.hosts]
        names = {group: name for host in each for group, name in host.names.items()}
        return Containers(names, {}, tuple(warning for host in each for warning in host.warnings))
    # A trace that was compressed on its own is read from the cache, far from its study.
    for trace in session_of(source.parts[0].absolute()), Path(source.shown_as).absolute():
        file = file_beside(trace, FOLDER)
        try:
            if file.is_file():
                return _parsed(json.loads(read_up_to(file, _MAX_SIZE)))
        except OSError as error:
            return _left_out(source, file, f"cannot be read ({error.strerror})")
        except _NewerFormat:
            return _left_out(source, file, "is of a newer B-Perf")
        except (ValueError, TypeError, LookupError, RecursionError, OverflowError):
            return _left_out(source, file, "is damaged")
    return Containers()


class _NewerFormat(Exception):
    pass


def _parsed(document: dict) -> Containers:
    if document["format"] > FORMAT:
        raise _NewerFormat
    groups: Iterable[dict] = document["groups"]
    return Containers(
        {str(group["path"]): printable(str(group["container"])) for group in groups if group["container"]},
        {int(pid): str(group["path"]) for group in groups for pid in group["pids"]},
    )


def _left_out(source: "Source", file: Path, cause: str) -> Containers:
    return Containers(
        warnings=(f"{source.shown_as}: {FOLDER}/{file.name} {cause}, so its containers have no names",)
    )
