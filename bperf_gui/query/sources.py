"""Hands a run's tables to DuckDB, which reads them where they lie."""

from collections.abc import Callable, Iterator
from typing import Any, NamedTuple

import numpy as np

from bperf_gui.behaviour.checks import check_requests
from bperf_gui.behaviour.counters import Counts, counter_table
from bperf_gui.behaviour.names.figures import NameFigures
from bperf_gui.behaviour.program import Behaviour
from bperf_gui.behaviour.waits.paths import Paths
from bperf_gui.behaviour.waits.resources import Resources
from bperf_gui.inference.analysis import Analysis
from bperf_gui.inference.findings.finding import Blame
from bperf_gui.inference.findings.wording import activity, name_of
from bperf_gui.inference.levels.level import Run
from bperf_gui.query.catalogue import SqlTable
from bperf_gui.query.names import kinds_of_requests, table_of_names
from bperf_gui.state.trace import Trace
from bperf_gui.tables.arrays import Grouped
from bperf_gui.tables.requests import RESOURCE
from bperf_gui.tables.schema import MISSING, NULL, TABLES


class OpenRun(NamedTuple):
    number: int
    load: int
    name: str
    behaviour: Behaviour
    is_part: bool = False
    """It is one level of a trace that was split, and has only the rows of its own time."""
    counts: Counts | None = None
    """Those of its run. Without them, the ones that a trace shows by itself."""
    is_one_kind: bool = False
    """It has only the requests of one kind, and what is made for them."""
    names: NameFigures | None = None
    limit: Blame | None = None
    analysis: Analysis | None = None
    """It knows the kinds of request."""

    @staticmethod
    def of(run: Run, behaviour: Behaviour, analysis: Analysis | None, is_part: bool) -> "OpenRun":
        kind, limit = (analysis.kind, analysis.limit) if analysis else (None, None)
        return OpenRun(
            run.index,
            run.load,
            run.name,
            behaviour,
            is_part,
            run.counts,
            bool(kind),
            run.names,
            limit,
            analysis,
        )


def _of_threads(trace: Trace) -> list[str]:
    return [trace.process_names[process] for process in trace.threads["process"].tolist()]


def _hosts(trace: Trace) -> list[str]:
    places = trace.hosts.of_threads(np.arange(len(trace.threads))).tolist() if trace.hosts else []
    return [trace.hosts.name(place) for place in places]


# What stands for the idle task, and the names by row.
_NAMES: dict[str, tuple[object, Callable[[Trace], list[Any]]]] = {
    "thread_names": ("idle", lambda trace: trace.thread_names),
    "tids": (0, lambda trace: trace.threads["tid"].tolist()),
    "thread_processes": (None, _of_threads),
    "hosts": (None, _hosts),
    "process_names": (None, lambda trace: trace.process_names),
    "call_names": (None, lambda trace: trace.call_names),
    "stack_texts": (None, lambda trace: trace.stacks.texts),
    "event_names": (None, lambda trace: [kind.name for kind in trace.types]),
}


def select_from(connection: Any, table: SqlTable, run: OpenRun, place: int) -> str | None:
    """The statement that gives this run's rows of a table, or None where it has no such table."""
    trace = run.behaviour.trace
    if table.name == "counters":
        rows: np.ndarray | None = counter_table(
            check_requests(run.behaviour) if run.counts is None else run.counts
        )
    else:
        rows = table_of_names(table.name, run.behaviour.service, run.names, run.limit)
    if rows is None:
        rows = _rows(table.name, run.behaviour)
    if rows is None or not len(rows):
        return None
    stored = {column.stored: rows[column.stored] for column in table.columns if column.stored}
    for name, column in TABLES[table.name].columns.items():
        if column.references == "calls":
            stored[f"_{name}_name"] = np.append(trace.calls.rows["name"], NULL).take(rows[name])
    source = f"_{table.name}_{place}"
    stored["_row"] = np.arange(len(rows), dtype=np.uint32)
    lists = {column.names for column in table.columns if column.names}
    if table.name == "requests":
        kinds, stored["_kind"] = kinds_of_requests(run.behaviour, run.analysis)
        _set_list(connection, f"kinds_{place}", [None, None, *kinds])
    if run.is_one_kind and (table.name == "requests" or "request" in stored):
        is_kept = run.behaviour.front_rows(stored.get("request", stored["_row"])) != NULL
        stored = {name: values[is_kept] for name, values in stored.items()}
    connection.register(source, stored)
    for names in lists - {"kinds"}:
        _set_names(connection, f"{names}_{place}", names, trace)
    given = {"load": str(run.load), "run": str(run.number)}
    columns = ", ".join(
        f'({column.expression.format(run=place) or given[column.name]})::{column.type} AS "{column.name}"'
        for column in table.columns
    )
    return f"SELECT {columns} FROM {source}{_within(run, table.name)}"


def _rows(name: str, behaviour: Behaviour) -> np.ndarray | None:
    for found in _candidates(name, behaviour):
        rows = found.rows if isinstance(found, Grouped) else found
        if isinstance(rows, np.ndarray) and TABLES[name].columns.keys() <= set(rows.dtype.names or ()):
            return rows
    return None


def _candidates(name: str, behaviour: Behaviour) -> Iterator[object]:
    """A table is the attribute of its name. The service comes first, as it has the requests of all tiers."""
    for owner in behaviour.service, behaviour, behaviour.trace:
        yield getattr(owner, name, None)
    if name == "resources":
        yield _resources(behaviour.service.resources)
    if name in Paths._fields:
        yield getattr(behaviour.sampled_paths, name)
    yield behaviour.trace.stacks.tables.get(name)


def _resources(resources: Resources) -> np.ndarray:
    rows = [
        (
            MISSING if resource.address is None else resource.address,
            str(resource.kind),
            resource.process,
            resources.homes[resource.process].container,
            name_of(resource),
            activity(resource),
        )
        for resource in map(resources.__getitem__, range(len(resources)))
    ]
    return np.array(rows, RESOURCE)


def _set_names(connection: Any, variable: str, names: str, trace: Trace) -> None:
    if names == "texts":
        texts = [list(trace.texts), list(trace.texts.values())]
        connection.execute(f"SET VARIABLE {variable} = map(?::BIGINT[], ?::VARCHAR[])", texts)
    else:
        idle, of = _NAMES[names]
        _set_list(connection, variable, [idle, None, *of(trace)])


def _set_list(connection: Any, variable: str, names: list[object]) -> None:
    texts = [None if name in ("", None) else str(name) for name in names]
    connection.execute(f"SET VARIABLE {variable} = ?::VARCHAR[]", [texts])


def _within(run: OpenRun, table: str) -> str:
    time = next((name for name in ("start", "time") if name in TABLES[table].columns), None)
    if not run.is_part or not time:
        return ""
    active = run.behaviour.active
    windows = zip(active.starts.tolist(), active.ends.tolist(), strict=True)
    return " WHERE " + " OR ".join(
        ["false", *(f'"{time}" BETWEEN {start} AND {end}' for start, end in windows)]
    )
