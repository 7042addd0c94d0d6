"""Writes the manual's page on the tables: `python -m bperf_gui.query.manual > docs/tables.md`."""

from bperf_gui.query.catalogue import RUN_COLUMNS, RUNS, sql_tables
from bperf_gui.query.examples import EXAMPLES

_INTRODUCTION = """\
# Tables and SQL

<!-- Made from the declarations in bperf_gui/tables: python -m bperf_gui.query.manual > docs/tables.md -->

Ask a study anything in [DuckDB's SQL](https://duckdb.org/docs/stable/sql/introduction), for one level or all:

| Where | How |
| --- | --- |
| Terminal | `bperf query STUDY "SELECT …" [--load N] [--limit N] [--json] [--csv FILE]` |
| Python | `bperf_gui.analyze(STUDY).query("SELECT …", load=None)` gives a pandas frame |
| Window | The Query tab. A row with `start_ns` or `time_ns`, `thread` or `request` leads to the timeline |

A query is one `SELECT`, `SHOW TABLES` or `DESCRIBE table`. It reads the study only:
no file, network or extension. It works in memory, and writes nothing to disk.

Every table has the columns `load` and `run`, and all but `runs` have a `key`, which is unique within a
query. So `JOIN threads ON threads.key = calls.thread` never mixes levels. Times are nanoseconds on the
trace's clock. What is absent or not known is `NULL`. The idle task has no key; its name is `idle`.

Where the critical paths of all requests would be too many, `segments` and `links` hold a fair sample of them.
A resource is given by its number only.
"""


def page() -> str:
    parts = [_INTRODUCTION, "## Examples\n"]
    parts += [f"{question}\n\n```sql\n{sql}\n```\n" for question, sql in EXAMPLES.items()]
    for table in sql_tables():
        columns = table.columns if table is RUNS else table.columns[len(RUN_COLUMNS) + 1 :]
        rows = "".join(f"| `{column.name}` | {column.type} | {column.about} |\n" for column in columns)
        parts.append(
            f"## {table.name}\n\n{table.about}\n\n| Column | Type | Meaning |\n| --- | --- | --- |\n{rows}"
        )
    return "\n".join(parts)


if __name__ == "__main__":
    print(page(), end="")
