"""The overview as JSON values."""

from typing import Any, NamedTuple

from bperf_gui.behaviour.machine import Machine
from bperf_gui.behaviour.wait_for import WaitFor
from bperf_gui.inference.overview.study import Overview
from bperf_gui.report.records import resource_json, rounded


def _record(values: NamedTuple) -> dict[str, Any]:
    return {key: rounded(one) if isinstance(one, float) else one for key, one in values._asdict().items()}


def _machine(machine: Machine) -> dict[str, Any]:
    return _record(machine) | {
        "users": [_record(user) for user in machine.users],
        "hot_code": [_record(code) for code in machine.hot_code],
    }


def _wait_for(graph: WaitFor) -> dict[str, Any]:
    names = [party.name for party in graph.parties]
    return {
        "nodes": [_record(party) for party in graph.parties],
        "edges": [
            _record(one) | {"waiter": names[one.waiter], "awaited": names[one.awaited]} for one in graph.waits
        ],
    }


def overview_json(overview: Overview) -> dict[str, Any]:
    run = overview.level.main
    return {
        "load": overview.level.load,
        "summary": " ".join(overview.sentences),
        "resources": [
            resource_json(one.resource)
            | {"wait_ms": rounded(one.wait_ms), "use": rounded(one.use), "full": one.is_full}
            for one in overview.resources
        ],
        "machine": run.machine and _machine(run.machine),
        "wait_for": run.wait_for and _wait_for(run.wait_for),
    }
