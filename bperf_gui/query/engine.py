"""Runs one SELECT in a database of its own, which holds the study's tables and can reach nothing else."""

import concurrent.futures
import re
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple, TypeVar

from bperf_gui.query.catalogue import RUNS, SqlTable, sql_tables
from bperf_gui.query.sources import OpenRun, select_from
from bperf_gui.support.errors import BperfError
from bperf_gui.support.progress import CHECK_INTERVAL_S, Progress

Result = TypeVar("Result")

_CLOSED: dict[str, Any] = {
    "enable_external_access": False,
    "autoinstall_known_extensions": False,
    "autoload_known_extensions": False,
    "allow_persistent_secrets": False,
    "python_enable_replacements": False,
    "temp_directory": "",
}
_ABOUT_THE_SCHEMA = {"show", "information_schema", "duckdb_views", "duckdb_columns"}
_ROWS_AT_ONCE = 1024


class Answer(NamedTuple):
    columns: list[str]
    rows: list[tuple[Any, ...]]
    is_cut: bool
    """There are more rows than were asked for."""


def ask(sql: str, runs: Sequence[OpenRun], progress: Progress, most_rows: int | None = None) -> Answer:
    def fetch(connection: Any, statement: str) -> Answer:
        rows: list[tuple[Any, ...]] = []
        columns = [column[0] for column in connection.execute(statement).description]
        while (most_rows is None or len(rows) <= most_rows) and (more := connection.fetchmany(_ROWS_AT_ONCE)):
            progress.check()
            rows += more
        return Answer(columns, rows[:most_rows], most_rows is not None and len(rows) > most_rows)

    return _run(sql, runs, progress, fetch)


def ask_for_frame(sql: str, runs: Sequence[OpenRun], progress: Progress) -> Any:
    def fetch(connection: Any, statement: str) -> Any:
        relation = connection.sql(statement)
        # A sum is a HUGEINT, which pandas would get as a float.
        casts = [("::BIGINT" if str(kind) == "HUGEINT" else "") for kind in relation.types]
        frame = relation.project(", ".join(f"#{at}{cast}" for at, cast in enumerate(casts, 1))).df()
        frame.columns = relation.columns
        return frame

    return _run(sql, runs, progress, fetch)


def check_statement(sql: str) -> None:
    import duckdb

    try:
        with duckdb.connect(config=dict(_CLOSED)) as connection:
            statements = connection.extract_statements(sql.encode(errors="replace").decode())
    except duckdb.Error as error:
        raise _explained(error) from None
    if [statement.type for statement in statements] != [duckdb.StatementType.SELECT]:
        raise BperfError("a query is one SELECT; it reads the study, and can change nothing")


def _run(
    sql: str, runs: Sequence[OpenRun], progress: Progress, fetch: Callable[[Any, str], Result]
) -> Result:
    import duckdb

    check_statement(sql)
    with duckdb.connect(config=dict(_CLOSED)) as connection, concurrent.futures.ThreadPoolExecutor(1) as pool:
        connection.execute("SET enable_progress_bar = false")
        words = set(re.findall(r"\w+", sql.lower()))
        for table in sql_tables():
            progress.check()
            if table.name in words or words & _ABOUT_THE_SCHEMA:
                _create_view(connection, table, runs if table.name in words else None)
        connection.execute("SET lock_configuration = true")
        running = pool.submit(fetch, connection, sql.encode(errors="replace").decode())
        try:
            while not concurrent.futures.wait([running], CHECK_INTERVAL_S).done:
                progress.check()
            return running.result()
        except duckdb.Error as error:
            raise _explained(error) from None
        except KeyboardInterrupt:
            progress.cancel()
            raise
        finally:
            while not running.done():
                connection.interrupt()
                concurrent.futures.wait([running], CHECK_INTERVAL_S)


def _create_view(connection: Any, table: SqlTable, runs: Sequence[OpenRun] | None) -> None:
    """Some tables are made on demand, so one that the query does not name has only its columns."""
    columns = ", ".join(f'NULL::{column.type} AS "{column.name}"' for column in table.columns)
    if runs is None:
        parts = [f"SELECT {columns} WHERE error('write the name of the table {table.name} in full')"]
    elif table is RUNS:
        parts = [f"SELECT {columns} WHERE false"]
        for place, run in enumerate(runs):
            connection.execute(f"SET VARIABLE name_{place} = ?", [run.name.encode(errors="replace").decode()])
            start, end = run.behaviour.trace.start_ns, run.behaviour.trace.end_ns
            parts.append(f"SELECT {run.load}, {run.number}, getvariable('name_{place}'), {start}, {end}")
    else:
        found = (select_from(connection, table, run, place) for place, run in enumerate(runs))
        parts = list(filter(None, found)) or [f"SELECT {columns} WHERE false"]
    connection.execute(f'CREATE VIEW "{table.name}" AS {" UNION ALL ".join(parts)}')


def _explained(error: Exception) -> BperfError:
    import duckdb

    if isinstance(error, duckdb.PermissionException):
        return BperfError("a query reads the study only: no file, network or extension")
    if isinstance(error, duckdb.CatalogException) and (
        found := re.search(r"Table with name (.+) does not", str(error))
    ):
        return BperfError(
            f"there is no table {found[1]}; there are {', '.join(table.name for table in sql_tables())}"
        )
    # What follows an empty line repeats the query, and points into it.
    words = " ".join(str(error).split("\n\n")[0].split())
    return BperfError(f"the query failed: {re.sub(r'^[A-Za-z ]+ Error: ', '', words)}")
