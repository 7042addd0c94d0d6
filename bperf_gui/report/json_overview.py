"""The overview as JSON values."""

from typing import Any, NamedTuple

from bperf_gui.behaviour.projections.machine import Machine
from bperf_gui.behaviour.projections.wait_for import WaitFor
from bperf_gui.behaviour.waits.resources import Resource
from bperf_gui.inference.comparison.kind_changes import KindChange
from bperf_gui.inference.levels.kinds import KindAtLevel, RequestKind
from bperf_gui.report.json_names import names_json
from bperf_gui.report.overview.kinds import is_flagged
from bperf_gui.report.overview.study import Overview
from bperf_gui.report.records import FIGURES, resource_json, rounded


def _record(values: NamedTuple) -> dict[str, Any]:
    return {
        key: rounded(field) if isinstance(field, float) else field for key, field in values._asdict().items()
    }


def _machine(machine: Machine) -> dict[str, Any]:
    figures = _record(machine)
    del figures["is_whole"], figures["knows_cpus"]
    if not machine.knows_cpus:
        figures |= {"cpus": None, "use": None}
    return figures | {
        "users": [_record(user) for user in machine.users],
        "hot_code": [_record(code) for code in machine.hot_code],
    }


def _wait_for(graph: WaitFor) -> dict[str, Any]:
    names = [party.name for party in graph.parties]
    return {
        "nodes": [_record(party) for party in graph.parties],
        "edges": [
            _record(wait) | {"waiter": names[wait.waiter], "awaited": names[wait.awaited]}
            for wait in graph.waits
        ],
    }


def _times(times: dict[Resource, float]) -> list[dict[str, Any]]:
    return [resource_json(resource) | {"ms": rounded(ms)} for resource, ms in times.items()]


def _kind_at_level(own: KindAtLevel, kinds: list[RequestKind]) -> dict[str, Any]:
    tail = own.tail
    return {
        "load": own.load,
        "requests": own.requests,
        "share": rounded(own.share),
        "latency_ms": {figure: rounded(getattr(own.latency, figure)) for figure in FIGURES},
        "time_ms": _times(own.time_ms),
        "behind_ms": {kinds[holder].name: rounded(ms) for holder, ms in own.behind_ms.items()},
        "typical_request": own.example.request,
        "tail": tail
        and {
            "usual_ms": rounded(tail.usual_ms),
            "slow_ms": rounded(tail.slow_ms),
            "added_ms": _times(tail.added_ms),
            "request": tail.example.request,
        },
    }


def kind_change_json(change: KindChange) -> dict[str, Any]:
    def side(name: str | None, own: KindAtLevel | None) -> dict[str, Any] | None:
        if not own:
            return None
        return {
            "name": name,
            "share": rounded(own.share),
            "failed_share": rounded(own.failed_share),
            "latency_ms": rounded(own.latency.mean),
        }

    return {
        "before": side(change.names[0], change.before),
        "after": side(change.names[1], change.after),
        "latency_ratio": change.mean and rounded(change.mean.ratio),
        "change": change.mean.direction if change.mean and change.mean.interval else None,
    }


def overview_json(overview: Overview) -> dict[str, Any]:
    run = overview.level.main
    return {
        "load": overview.level.load,
        "summary": " ".join(overview.sentences),
        "resources": [
            resource_json(fullness.resource)
            | {"wait_ms": rounded(fullness.wait_ms), "use": rounded(fullness.use), "full": fullness.is_full}
            for fullness in overview.resources
        ],
        "kinds": [
            {
                "name": kind.name,
                "levels": [_kind_at_level(own, overview.kinds) for own in kind.levels.values()],
            }
            for kind in overview.kinds
        ],
        **names_json(run.names, overview.limit),
        "failed_calls": [_record(calls) | {"flagged": is_flagged(calls)} for calls in run.failed_calls],
        "machine": run.machine and _machine(run.machine),
        "wait_for": run.wait_for and _wait_for(run.wait_for),
    }
