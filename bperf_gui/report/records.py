"""Requests and levels as flat records, under the names that JSON, CSV and pandas all use."""

import itertools
from collections.abc import Iterator
from typing import TYPE_CHECKING, Any

import numpy as np

from bperf_gui.behaviour.names.table import names_of
from bperf_gui.behaviour.program import Behaviour
from bperf_gui.behaviour.waits.resources import Resource, ResourceKind
from bperf_gui.inference.findings.wording import name_of
from bperf_gui.state.trace import Trace
from bperf_gui.tables.requests import PathState
from bperf_gui.tables.schema import MISSING, NULL

if TYPE_CHECKING:
    from bperf_gui.inference.levels.level import Level, Stats

OPTIONAL_COLUMNS = (
    "lock_wait_ns",
    "allocations",
    "bytes_allocated",
    "sends",
    "bytes_sent",
    "arrived_ns",
    "answered_ns",
    "peer_port",
)
"""Of a request. They hold NULL where the trace cannot give them."""
_RECORDS_AT_ONCE = 4096
FIGURES = ("mean", "p50", "p95", "p99")


def resource_json(resource: Resource) -> dict[str, Any]:
    return {"process": resource.process, "kind": str(resource.kind), "name": name_of(resource)}


def request_columns(behaviour: Behaviour) -> dict[str, np.ndarray]:
    requests = behaviour.requests
    ports = np.append(behaviour.trace.descriptors["peer_port"], 0)[requests["descriptor"]].astype(np.int64)
    times = ("start", "end", "running", "preempted", "blocked", "unknown", "lock_wait")
    return {
        "id": requests["id"],
        "tid": behaviour.trace.tids(requests["thread"]),
        **{f"{name}_ns": requests[name] for name in times},
        **{name: requests[name] for name in OPTIONAL_COLUMNS[1:5]},
        **{
            f"{name}_ns": np.where(requests[name] == MISSING, NULL, requests[name])
            for name in ("arrived", "answered")
        },
        "peer_port": np.where(ports > 0, ports, NULL),
    }


def name_columns(behaviour: Behaviour) -> dict[str, list[str | None]]:
    """Empty where nothing has a name or a status."""
    names, rows = names_of(behaviour.service), behaviour.rows
    if not (names.texts or names.statuses):
        return {}
    columns = {
        "name": names.spelt(names.of_requests[rows]),
        "status": names.spelt_statuses(names.status_of_requests[rows]),
    }
    return {title: [text or None for text in texts] for title, texts in columns.items()}


def request_records(behaviour: Behaviour) -> Iterator[dict[str, Any]]:
    """They are made as they are asked for, as each takes a kilobyte. The trace may be closed by then."""
    figures, names = request_columns(behaviour), name_columns(behaviour)

    def part(rows: slice) -> Iterator[dict[str, Any]]:
        columns = {
            title: [None if value == NULL else value for value in values[rows].tolist()]
            for title, values in figures.items()
        } | {title: texts[rows] for title, texts in names.items()}
        return (dict(zip(columns, row, strict=True)) for row in zip(*columns.values(), strict=True))

    firsts = range(0, len(behaviour.requests), _RECORDS_AT_ONCE)
    return itertools.chain.from_iterable(part(slice(first, first + _RECORDS_AT_ONCE)) for first in firsts)


def segment_records(trace: Trace, segments: np.ndarray) -> list[dict[str, Any]]:
    """Neighbours in one thread and state are joined."""
    differs = np.ones(len(segments), bool)
    differs[1:] = (np.diff(segments["thread"]) != 0) | (np.diff(segments["state"].astype(int)) != 0)
    firsts, ends = segments[differs], segments["end"][np.roll(differs, -1)]
    names = [*trace.thread_names, "idle", ""]
    columns = (firsts["thread"], trace.tids(firsts["thread"]), firsts["start"], ends, firsts["state"])
    return [
        {
            "tid": tid if tid >= 0 else None,
            "name": names[thread],
            "start_ns": start,
            "end_ns": end,
            "state": PathState(state).label,
            **trace.hosts.key(thread),
        }
        for thread, tid, start, end, state in zip(*(column.tolist() for column in columns), strict=True)
    ]


def rounded(value: float | None) -> float | None:
    return None if value is None else round(value, 6)


def figure_of(stats: "Stats | None", figure: str) -> float | None:
    return rounded(getattr(stats, figure)) if stats else None


def level_headline(level: "Level") -> dict[str, Any]:
    succeeded = level.succeeded
    response = succeeded.response
    headline = {
        "load": level.load,
        "requests": level.requests,
        "response_ms": figure_of(response, "mean"),
        **{f"{figure}_ms": figure_of(response, figure) for figure in FIGURES[1:]},
        **{
            f"latency_{figure}_ms".replace("_mean", ""): figure_of(
                succeeded.latency if level.has_arrivals else None, figure
            )
            for figure in FIGURES
        },
        "throughput_per_s": rounded(succeeded.throughput) if level.response else None,
        "lost_events": level.lost_events,
        "has_gaps": level.has_gaps,
        "repeats": len(level.runs),
        "in_service": rounded(level.mean(lambda run: run.in_flight)) if level.response else None,
        "cpu_use": None if level.main.cpu_use is None else rounded(level.mean(lambda run: run.cpu_use)),
    }
    if level.goes_by_clients and (clients := clients_record(level)):
        waits = level.clients_latency
        headline |= {f"latency_{figure}_ms": figure_of(waits, figure) for figure in FIGURES[1:]}
        headline["latency_ms"] = clients["latency_ms"]
        headline["throughput_per_s"] = headline["throughput_per_s"] or clients["throughput_per_s"]
    return headline


def time_records(level: "Level") -> list[dict[str, Any]]:
    """The parts of the latency. Of the load tester's, the trace shows only some."""
    parts = dict(level.succeeded.time_ms)
    if level.goes_by_clients and level.clients and level.clients.latency_ms:
        unknown = Resource(ResourceKind.UNKNOWN, level.main.process)
        parts[unknown] = parts.get(unknown, 0) + max(level.clients.latency_ms - sum(parts.values()), 0)
    ordered = sorted(parts.items(), key=lambda part: -part[1])
    return [resource_json(resource) | {"ms": rounded(time)} for resource, time in ordered]


def clients_record(level: "Level") -> dict[str, Any] | None:
    if not (clients := level.clients):
        return None
    succeeded = clients.requests - clients.failed
    return {
        "requests": clients.requests,
        "failed": clients.failed if clients.tells_failures else None,
        "latency_ms": rounded(clients.latency_ms),
        "latency_has_failures": clients.latency_has_failures,
        "throughput_per_s": rounded(succeeded / clients.seconds) if clients.seconds else None,
        "paired": sum(run.clients.paired for run in level.runs if run.clients),
        "tester": clients.tester,
    }


def level_totals(level: "Level") -> dict[str, float | None]:
    def total(name: str) -> float | None:
        return None if level.main.totals[name] is None else rounded(level.mean(lambda run: run.totals[name]))

    return {name: total(name) for name in level.main.totals}


def level_record(level: "Level") -> dict[str, Any]:
    """With each component's mean and percentiles in columns of their own."""
    run, record = level.main, level_headline(level) | level_totals(level)
    for component in (*run.execution, *run.memory, *run.messaging)[1:]:
        stats = level.stats(component)
        record |= {f"{component}_{figure}": figure_of(stats, figure) for figure in FIGURES}
    clients = clients_record(level) or {}
    return record | {f"clients_{name}": clients.get(name) for name in ("requests", "failed", "latency_ms")}
