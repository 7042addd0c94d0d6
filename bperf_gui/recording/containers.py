"""Notes each process's control group, and finds its container's name in the runtime's own files.

No daemon is asked. All goes through a shell, so that it works on another machine as it does here.
"""

import contextlib
import json
import os
import re
import shlex
import time
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Mapping
from pathlib import Path

from bperf_gui.recording import machine
from bperf_gui.recording.tracers.tracer import run_tool
from bperf_gui.state.containers import Containers, container_id
from bperf_gui.support.errors import BperfError

_BETWEEN_LOOKS_S = 1.0
_PATIENCE_S = 60
# The kernel gives its first PID namespace this fixed number (PROC_PID_INIT_INO).
_HOST_PIDS = "pid:[4026531836]"
_POD_UID = re.compile(r"pod([0-9a-f][0-9a-f_-]{31,35})")
_LONGEST_NAME = 200

# Each line of the answer begins with the path of the file that it comes from.
_RUNTIME_FILES = r"""
moved=$(sed -n 's/.*"data-root" *: *"\([^"]*\)".*/\1/p' "$root/etc/docker/daemon.json")
for id in $ids; do
  for file in "$root${moved:-/var/lib/docker}/containers/$id/config.v2.json" \
      "$root/var/snap/docker/common/var-lib-docker/containers/$id/config.v2.json" \
      "$root"/home/*/.local/share/docker/containers/"$id"/config.v2.json \
      "$root"/run/containerd/io.containerd.runtime.v2.task/*/"$id"/config.json; do
    [ ! -f "$file" ] || grep -H '' "$file"
  done
done
for file in "$root"/var/lib/containers/storage/overlay-containers/*containers.json \
    "$root"/home/*/.local/share/containers/storage/overlay-containers/*containers.json; do
  [ ! -f "$file" ] || grep -H '' "$file"
done
printf '%s\n' "$root"/var/log/containers/*.log "$root"/var/log/pods/*
"""
_HOST_NAMES = """
own=$(nsenter -t 1 -u uname -n || uname -n)
for pid in $pids; do
  [ "$proc/$pid/ns/uts" -ef "$proc/1/ns/uts" ] && continue
  name=$(nsenter -t "$pid" -u uname -n) && [ "$name" != "$own" ] && printf '%s %s\\n' "$pid" "$name"
done
"""


class Census:
    """Of one machine during one run. `ask` runs a shell's script there, and gives what it printed."""

    def __init__(self, ask: Callable[[str], str], proc: Path = Path("/proc")) -> None:
        self._ask, self._proc = ask, proc
        self._groups: dict[int, str] = {}
        self._names: dict[str, str] = {}

    def take(self) -> None:
        lines: dict[int, list[str]] = defaultdict(list)
        for line in self._run("""cd "$proc" && grep -H '' [0-9]*/cgroup""").splitlines():
            if found := re.fullmatch(r"(\d+)/cgroup:(.*)", line):
                lines[int(found[1])].append(found[2])
        self._note({pid: _group_in(own) for pid, own in lines.items()})

    def found(self) -> Containers:
        # Tracepoints carry the host's pids, which a recorder in a PID namespace of its own cannot see.
        sees_host = self._run('readlink "$proc/self/ns/pid"').strip() in ("", _HOST_PIDS)
        return Containers(self._names, self._groups if sees_host else {})

    def _note(self, groups: Mapping[int, str]) -> None:
        self._groups |= {pid: group for pid, group in groups.items() if group}
        eldest = {group: pid for pid, group in sorted(groups.items(), reverse=True)}
        unnamed = {group: pid for group, pid in eldest.items() if group not in ("", "/", *self._names)}
        self._names |= self._runtime_names(unnamed)
        self._names |= self._host_names({g: pid for g, pid in unnamed.items() if g not in self._names})

    def _runtime_names(self, groups: Iterable[str]) -> dict[str, str]:
        ids = {group: found for group in groups if (found := container_id(group))}
        if not ids:
            return {}
        known = _names_in(self._run(_RUNTIME_FILES, ids=" ".join(set(ids.values()))).splitlines())
        names = {}
        for group, own_id in ids.items():
            pod = _POD_UID.search(group)
            if name := known.get(own_id) or (pod and known.get(pod[1].replace("_", "-"))):
                names[group] = name[:_LONGEST_NAME]
        return names

    def _host_names(self, eldest: Mapping[str, int]) -> dict[str, str]:
        if not eldest:
            return {}
        answer = self._run(_HOST_NAMES, pids=" ".join(map(str, eldest.values())))
        names = {pid: name for pid, _, name in (line.partition(" ") for line in answer.splitlines())}
        return {group: name for group, pid in eldest.items() if (name := names.get(str(pid)))}

    def _run(self, script: str, **variables: str) -> str:
        variables |= {"proc": str(self._proc), "root": str(self._proc.parent).rstrip("/")}
        settings = "".join(f"{name}={shlex.quote(value)}\n" for name, value in variables.items())
        return self._ask(f"(\n{settings}{script}\n) 2>/dev/null; :")


class LocalCensus(Census):
    def __init__(self) -> None:
        super().__init__(_ask_here, machine.PROC)
        self._looked = time.monotonic()
        self._young: set[int] = set()

    def look_for_newcomers(self) -> None:
        """Cheap enough to call all through a run: it starts a program only for a new container."""
        if time.monotonic() - self._looked < _BETWEEN_LOOKS_S:
            return
        self._looked = time.monotonic()
        living = {int(name) for name in os.listdir(machine.PROC) if name.isdecimal()}  # noqa: PTH208
        # A runtime moves a new process into its group after the fork, so each is read twice.
        again, self._young = self._young & living, living - self._groups.keys()
        groups = {
            pid: _group_in(machine.proc_text(f"{pid}/cgroup").splitlines()) for pid in again | self._young
        }
        known = set(self._groups.values())
        self._groups |= {pid: group for pid, group in groups.items() if group}
        self._note({pid: group for pid, group in groups.items() if group not in known})


def _ask_here(script: str) -> str:
    with contextlib.suppress(BperfError):
        return run_tool(["sh", "-c", script], patience=_PATIENCE_S)
    return ""


def _group_in(lines: Iterable[str]) -> str:
    """Of /proc/PID/cgroup. Under cgroup v1 it is the CPU controller's, by which quotas go."""
    entries = (line.split(":", 2) for line in lines if line.count(":") >= 2)
    paths = {controller: path for _, controllers, path in entries for controller in controllers.split(",")}
    ranked = [paths[controller] for controller in ("cpu", "", "name=systemd") if controller in paths]
    return next((path for path in ranked if path != "/"), "/" if ranked else "").removesuffix(" (deleted)")


def _names_in(lines: Iterable[str]) -> dict[str, str]:
    """By a container's id or a pod's uid. The kubelet's names come last, and win over the runtime's."""
    names: dict[str, str] = {}
    for line in lines:
        if found := re.search(r"/var/log/containers/([^_/]+)_[^_/]+_([^/]+)-([0-9a-f]{64})\.log$", line):
            names[found[3]] = f"{found[1]}/{found[2]}"
        elif found := re.search(r"/var/log/pods/[^_/]+_([^_/]+)_([0-9a-f-]+)$", line):
            names[found[2]] = found[1]
        else:
            with contextlib.suppress(ValueError, TypeError, LookupError, AttributeError, RecursionError):
                names |= {key: name for key, name in _names_in_file(line) if name and isinstance(name, str)}
    return names


def _names_in_file(line: str) -> Iterator[tuple[str, object]]:
    path, _, text = line.partition(".json:")
    document = json.loads(text)
    if path.endswith("/config.v2"):  # Docker
        yield document["ID"], document["Name"].lstrip("/")
    elif path.endswith("containers"):  # Podman and CRI-O
        yield from ((entry["id"], entry["names"][0]) for entry in document if entry.get("names"))
    else:  # containerd
        notes = document["annotations"]
        in_pod = (notes.get(f"io.kubernetes.cri.{part}-name") for part in ("sandbox", "container"))
        yield Path(path).parent.name, "/".join(filter(None, in_pod)) or notes.get("nerdctl/name")
