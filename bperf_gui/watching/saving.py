"""Makes a study of a ring's dump, as `bperf record` would have left it."""

import dataclasses
import os
from pathlib import Path
from typing import NamedTuple

from bperf_gui.recording.shell import reached
from bperf_gui.recording.tracers.blanking import blank_programs_bytes
from bperf_gui.state.containers import Containers, write_containers
from bperf_gui.study.manifest import Manifest, write_manifest
from bperf_gui.support.errors import BperfError
from bperf_gui.support.progress import Progress
from bperf_gui.watching.plan import WatchPlan
from bperf_gui.watching.triggers import Alarm
from bperf_gui.watching.unrolling import Unrolled, unroll

TRACE = "trace.data"


class Dump(NamedTuple):
    file: Path
    alarm: Alarm
    date: str
    """Of the trigger."""
    taken: float
    """On the monotonic clock."""
    seconds: float
    """To keep."""
    ring_mib: int
    host: str
    containers: Containers


def save(dump: Dump, plan: WatchPlan, study: Path) -> tuple[Unrolled, list[str]]:
    """Also gives the warnings."""
    trace, progress, warnings = study / TRACE, Progress(), list[str]()
    study.mkdir(mode=0o700)
    unrolled = unroll(dump.file, trace, dump.ring_mib << 20, dump.seconds, progress)
    dump.file.unlink()
    blank_programs_bytes(trace, progress)
    if dump.containers.groups or dump.containers.names:
        write_containers(trace, dump.containers)
    if plan.stacks is not False and unrolled.pids:
        _keep_symbols(trace, plan, sorted(unrolled.pids), warnings)
    how = {
        "date": dump.date,
        "host": os.fsencode(dump.host).decode(errors="replace"),
        "tracer": "perf",
        "buffer_mib": dump.ring_mib,
        "trigger": dump.alarm.reason,
    }
    manifest = Manifest(process=plan.process, container=plan.container, port=plan.port, recording=how)
    write_manifest(study / "study.toml", manifest)
    return unrolled, warnings


def _keep_symbols(trace: Path, plan: WatchPlan, pids: list[int], warnings: list[str]) -> None:
    # Late, as the watcher itself reads no binaries.
    from bperf_gui.recording.code.gathering import Gatherer
    from bperf_gui.recording.code.remote_code import RemoteCode

    gatherer = Gatherer(dataclasses.replace(plan.recording(), pids=tuple(pids)), trace.parent, warnings)
    if not plan.host:
        gatherer.begin()
        gatherer.gather(trace, Progress())
    elif plan.fetch_symbols:
        try:
            with reached(plan.host.command, warnings, Progress()) as shell:
                gatherer.gather_from(RemoteCode(plan.host.name, shell, Progress()), trace, pids)
        except (BperfError, OSError) as error:
            # What its command said may hold a secret, and a warning is stored.
            cause = error.strerror if isinstance(error, OSError) else "its command failed"
            warnings.append(f"the symbols of {plan.host.name} were not fetched: {cause}")


def explain(study: Path) -> tuple[list[dict[str, object]], str]:
    """Its incidents; and for want of any, what else there is to say."""
    # Late, as the watcher itself does without NumPy.
    from bperf_gui.report.json_report import analysis_json
    from bperf_gui.report.overview.incidents import incident_title
    from bperf_gui.report.overview.study import overview_of
    from bperf_gui.study.study import Options, Study

    with Study([study], Options(cache=False), Progress()) as opened:
        analysis = opened.analyse(Progress())
    described = zip(analysis.incidents, analysis_json(analysis)["incidents"], strict=True)
    incidents = [{"title": incident_title(*found), **fields} for found, fields in described]
    return incidents, "" if incidents else " ".join(overview_of(analysis).sentences)
