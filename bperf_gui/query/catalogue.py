"""The declared tables as SQL shows them: units in the names, enums and threads by name, NULL for null."""

import importlib
import pkgutil
from collections.abc import Iterator
from enum import Enum
from typing import NamedTuple

import numpy as np

import bperf_gui.tables
from bperf_gui.tables.schema import NULL, TABLES, Column, Table
from bperf_gui.tables.stacks import STACK_TEXT

KEYS_A_RUN = 10**10
"""A key is a row's number plus this times the run's place in the query, so that a join never mixes runs."""

_INTERNAL = {
    "threads": ("name_rank", "cloning"),
    "events": ("place",),
}
_TEXT_KEY = "The key of "
"""How a column that holds a text's key begins its description."""
_RUN = "{run}"


class SqlColumn(NamedTuple):
    name: str
    type: str
    about: str
    expression: str = ""
    """Over the stored columns, with `{run}` for the run's place in the query."""
    stored: str | None = None
    """The column in memory that it is made from."""
    names: str | None = None
    """The list of names that it looks into; `sources.py` makes it."""


class SqlTable(NamedTuple):
    name: str
    about: str
    columns: list[SqlColumn]


RUN_COLUMNS = [SqlColumn("load", "BIGINT", "The level's load"), SqlColumn("run", "BIGINT", "A row of `runs`")]
RUNS = SqlTable(
    "runs",
    "Each trace of the study. A level that was recorded several times has several.",
    [
        *RUN_COLUMNS[:1],
        SqlColumn("run", "BIGINT", "Its number"),
        SqlColumn("name", "VARCHAR", "Its name"),
        SqlColumn("start_ns", "BIGINT", "Its first event"),
        SqlColumn("end_ns", "BIGINT", "Its last event"),
    ],
)


def sql_tables() -> list[SqlTable]:
    """By name. A table that is declared anywhere in `tables/` is among them."""
    for module in pkgutil.iter_modules(bperf_gui.tables.__path__):
        importlib.import_module(f"{bperf_gui.tables.__name__}.{module.name}")
    tables = [SqlTable(table.name, table.about, _columns(table)) for table in TABLES.values()]
    return sorted([*tables, RUNS], key=lambda table: table.name)


def enum_name(member: Enum) -> str:
    return member.name.lower().replace("_", "-")


def _columns(table: Table) -> list[SqlColumn]:
    columns = [*RUN_COLUMNS, SqlColumn("key", "BIGINT", "By this, other tables refer to it", _key("_row"))]
    for name, column in table.columns.items():
        if name not in _INTERNAL.get(table.name, ()):
            columns += _shown(table.name, name, column)
    found = {column.name: column for column in columns}
    if "start_ns" in found and "end_ns" in found:
        length = f"({found['end_ns'].expression}) - ({found['start_ns'].expression})"
        after = columns.index(found["end_ns"]) + 1
        columns.insert(after, SqlColumn("duration_ns", "BIGINT", "From its start to its end", length))
    if table.name == "requests":
        after = columns.index(found["answered"]) + 1
        columns[after:after] = _of_requests(found)
    if table.name == "processes":
        columns.append(_looked_up("name", "Its main thread's last name", "process_names", "_row"))
    # A declared column wins over a derived one of the same name.
    return [column for column in columns if column.stored == column.name or column.name not in table.columns]


def _of_requests(found: dict[str, SqlColumn]) -> list[SqlColumn]:
    latency = f"({found['answered'].expression}) - ({found['arrived_ns'].expression})"
    kind = "Its endpoint or inferred kind; in a tier behind, that of the request for which it is made"
    return [
        SqlColumn("latency_ns", "BIGINT", "From its arrival to its answer", latency),
        _looked_up("kind", kind, "kinds", "_kind"),
        _looked_up(
            "host", "Where it is served, if several machines were traced", "hosts", '"thread"', "thread"
        ),
    ]


def _shown(table: str, name: str, column: Column) -> Iterator[SqlColumn]:
    stored = f'"{name}"'
    if (table, name) == ("threads", "name"):
        yield _looked_up(name, "Its last name", "thread_names", "_row", name)
    elif (table, name) == ("calls", "name"):
        yield _looked_up(name, "Its name, such as `read`", "call_names", stored, name)
    elif (table, name) == ("events", "type"):
        yield _looked_up("name", "Its name, as recorded", "event_names", stored, name)
    elif column.about.startswith(_TEXT_KEY):
        text = f"getvariable('texts_{_RUN}')[{stored}]"
        yield SqlColumn(
            name, "VARCHAR", column.about.removeprefix(_TEXT_KEY).capitalize(), text, name, "texts"
        )
    elif column.about.endswith(STACK_TEXT):
        yield _looked_up(name, column.about.removesuffix(STACK_TEXT), "stack_texts", stored, name)
    elif column.enum:
        cases = " ".join(f"WHEN {member.value} THEN '{enum_name(member)}'" for member in column.enum)
        values = ", ".join(f"`{enum_name(member)}`" for member in column.enum)
        yield SqlColumn(name, "VARCHAR", f"{column.about}: {values}", f"CASE {stored} {cases} END", name)
    elif column.references:
        about = f"{column.about}. A `key` of `{column.references}`"
        yield SqlColumn(name, "BIGINT", about, f"CASE WHEN {stored} > {NULL} THEN {_key(stored)} END", name)
        if column.references == "threads":
            yield _looked_up(f"{name}_name", "That thread's name", "thread_names", stored, name)
            if name == "thread":
                yield _looked_up("tid", "Its id", "tids", stored, name)._replace(type="BIGINT")
                if "process" not in TABLES[table].columns:
                    yield _looked_up("process_name", "Its process's name", "thread_processes", stored, name)
        elif column.references == "processes":
            yield _looked_up(f"{name}_name", "That process's name", "process_names", stored, name)
        elif column.references == "calls":
            yield _looked_up(f"{name}_name", "That call's name", "call_names", f"_{name}_name", name)
    elif column.dtype == "O":
        yield SqlColumn(name, "VARCHAR", column.about, stored, name)
    elif np.dtype(column.dtype).kind in "biuf":
        kind = {"b": "BOOLEAN", "f": "DOUBLE"}.get(np.dtype(column.dtype).kind, "BIGINT")
        value = stored if column.null is None else f"nullif({stored}, {column.null})"
        with_unit = f"{name}_{column.unit}" if column.unit and column.unit not in name else name
        yield SqlColumn(with_unit, kind, column.about, value, name)


def _key(row: str) -> str:
    return f"{row}::BIGINT + {_RUN} * {KEYS_A_RUN}"


def _looked_up(name: str, about: str, names: str, row: str, stored: str | None = None) -> SqlColumn:
    """Each list of names begins with places for IDLE and NULL, and SQL counts from 1."""
    return SqlColumn(
        name, "VARCHAR", about, f"getvariable('{names}_{_RUN}')[{row}::BIGINT + 3]", stored, names
    )
