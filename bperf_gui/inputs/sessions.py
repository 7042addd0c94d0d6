"""Finds the parts of an LTTng session that were moved or renamed, by what their metadata says."""

import re
from collections.abc import Mapping, Sequence
from pathlib import Path

from bperf_gui.inputs.kinds import METADATA, read_head

_ENVIRONMENT_BYTES = 16 << 10
_ENTRY = re.compile(rb'\b(domain|hostname|trace_name|trace_creation_datetime)"?\s*[=:]\s*"([^"\n]*)"')


def kernel_traces_of(traces: Mapping[Path, Sequence[Path]]) -> dict[Path, Path]:
    """For each trace of user space alone, the one kernel trace of the same session, where there is one.

    `traces` gives the CTF folders of each.
    """
    sessions: dict[tuple[bytes | None, ...], dict[Path, set[bytes | None]]] = {}
    for trace, folders in traces.items() if len(traces) > 1 else ():
        for environment in map(_environment, folders):
            if created := environment.get(b"trace_creation_datetime"):
                session = created, environment.get(b"hostname"), environment.get(b"trace_name")
                sessions.setdefault(session, {}).setdefault(trace, set()).add(environment.get(b"domain"))
    homes: dict[Path, Path] = {}
    for domains in sessions.values():
        others = [trace for trace in domains if domains[trace] != {b"ust"}]
        # Several kernel traces of one session are chunks or copies that the user keeps apart.
        if len(others) == 1 and domains[others[0]] == {b"kernel"}:
            homes |= {trace: others[0] for trace in domains if trace != others[0]}
    return {trace: home for trace, home in homes.items() if home not in homes}


def _environment(folder: Path) -> dict[bytes, bytes]:
    try:
        return dict(_ENTRY.findall(read_head(folder / METADATA, _ENVIRONMENT_BYTES)))
    except OSError:
        return {}
