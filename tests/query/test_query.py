"""SQL over a study, from the command line and from Python."""

import json
import threading
from pathlib import Path

import numpy as np
import pytest

import bperf_gui
from bperf_gui.query import manual, sources
from bperf_gui.query.catalogue import sql_tables
from bperf_gui.query.engine import ask
from bperf_gui.query.examples import EXAMPLES
from bperf_gui.query.sources import OpenRun
from bperf_gui.study.study import Options, Study
from bperf_gui.support.errors import BperfError, Cancelled
from bperf_gui.support.progress import Progress
from bperf_gui.tables import schema
from bperf_gui.tables.state import State


@pytest.fixture(scope="module")
def runs(sample):
    with Study([sample("est")], Options(with_events=True), Progress()) as study:
        found = study.analyse(Progress()).runs[:2]
        opened = [OpenRun(run.index, run.load, run.name, study.behaviour(run, Progress())) for run in found]
        yield opened
        for run in opened:
            run.behaviour.trace.close()


def rows(sql, runs):
    return ask(sql, runs, Progress()).rows


def test_the_manuals_page_is_current():
    written = (Path(__file__).parents[2] / "docs/tables.md").read_text()
    assert written == manual.page(), "python -m bperf_gui.query.manual > docs/tables.md"


def test_every_column_of_every_table_can_be_read_as_its_declared_type(runs):
    for table in sql_tables():
        described = [row[:2] for row in rows(f"DESCRIBE {table.name}", runs)]
        assert described == [(column.name, column.type) for column in table.columns]
        assert len(rows(f"SELECT count(COLUMNS(*)) FROM {table.name}", runs)[0]) == len(table.columns)
    assert {table.name for table in sql_tables()} == {name for (name,) in rows("SHOW TABLES", runs)}
    assert rows("SELECT load, name FROM runs", runs) == [(run.load, run.name) for run in runs]


def test_enums_threads_and_calls_have_names_and_nulls_are_null(runs):
    trace = runs[0].behaviour.trace
    expected = [
        (
            State(span["state"]).name.lower(),
            int(span["end"] - span["start"]),
            trace.thread_names[span["thread"]] or None,
            int(trace.threads["tid"][span["thread"]]),
            int(span["waker"]) if span["waker"] >= 0 else None,
            int(span["cpu"]) if span["cpu"] >= 0 else None,
            trace.call_names[trace.calls.rows["name"][span["call"]]] if span["call"] >= 0 else None,
        )
        for span in trace.spans.rows
    ]
    sql = "SELECT state, duration_ns, thread_name, tid, waker, cpu, call_name FROM spans ORDER BY key"
    assert rows(sql, runs[:1]) == expected
    counts = {kind.name: count for kind, count in zip(trace.types, trace.type_counts, strict=True) if count}
    assert dict(rows("SELECT name, count(*) FROM events GROUP BY name", runs[:1])) == counts


def test_every_declared_table_has_a_source_and_segments_tile_their_requests(runs):
    behaviour = runs[0].behaviour
    missing = {name for name in schema.TABLES if sources._rows(name, behaviour) is None}
    assert missing == {"counters", "endpoints", "queries", "named_requests", "named_calls"}  # made on demand
    sql = "SELECT request, sum(duration_ns) FROM segments GROUP BY 1 ORDER BY 1"
    assert rows(sql, runs[:1]) == list(enumerate((behaviour.departures - behaviour.arrivals).tolist()))


def test_a_join_on_keys_stays_within_each_run(runs):
    sql = """SELECT count(*), bool_and(calls.run = threads.run AND calls.tid = threads.tid)
             FROM calls JOIN threads ON threads.key = calls.thread"""
    assert rows(sql, runs) == [(sum(len(run.behaviour.trace.calls.rows) for run in runs), True)]


def test_a_newly_declared_table_is_found_by_its_name(runs, monkeypatch):
    monkeypatch.setitem(schema.TABLES, "naps", None)
    kind = schema.declare("naps", "", length=schema.quantity("i4", "", "ns", nullable=True))
    monkeypatch.setattr(runs[1].behaviour, "naps", np.array([(7,), (-1,)], kind), raising=False)
    assert rows("SELECT load, length_ns FROM naps", runs) == [(runs[1].load, 7), (runs[1].load, None)]


@pytest.mark.parametrize("sql", EXAMPLES.values(), ids=EXAMPLES)
def test_each_example_finds_something(runs, sql):
    assert rows(sql, runs)


@pytest.mark.parametrize(
    "sql",
    [
        "SELECT * FROM read_text('{folder}/own.csv')",
        "SELECT * FROM '{folder}/own.csv'",
        "SELECT * FROM glob('{folder}/*')",
        "COPY threads TO '{folder}/new.csv'",
        "ATTACH '{folder}/new.db'",
        "LOAD '{folder}/own.csv'",
        "SET enable_external_access = true",
        "SELECT 1; DROP VIEW threads",
        "",
    ],
)
def test_a_query_reads_the_study_only(runs, tmp_path, sql):
    (tmp_path / "own.csv").write_text("a\n1\n")
    with pytest.raises(BperfError, match="reads the study"):
        rows(sql.format(folder=tmp_path), runs[:1])
    assert [file.name for file in tmp_path.iterdir()] == ["own.csv"]


def test_an_endless_query_can_be_cancelled(runs):
    progress = Progress()
    threading.Timer(0.3, progress.cancel).start()
    with pytest.raises(Cancelled):
        ask("SELECT sum(a * b) FROM range(1000000000) t(a), range(1000000000) u(b)", runs, progress)


def test_the_command_line(bperf, sample, tmp_path):
    trace = sample("olb") / "load-2"
    sql = "SELECT load, name, NULL AS nothing, 1.5 AS half, [1 / 0] AS odd FROM runs"
    document = json.loads(bperf("query", trace, sql, "--json", "--csv", tmp_path / "rows.csv").out)
    assert (document["columns"][:2], document["rows"]) == (
        ["load", "name"],
        [[2, "load-2", None, 1.5, ["inf"]]],
    )
    assert (tmp_path / "rows.csv").read_text().splitlines()[1] == "2,load-2,,1.5,[inf]"
    listed = bperf("query", trace, "FROM spans")
    assert len(listed.out.splitlines()) == 101 and "first 100 rows" in listed.err
    for arguments, words in (
        (["SELECT nmae FROM calls"], '"name"'),
        (["FROM cals"], " calls, "),
        (["SELEC 1"], "syntax error"),
        (["SELECT 1", "--load", "3"], "its loads are 2"),
    ):
        failed = bperf("query", trace, *arguments)
        assert (failed.status, failed.err.count("\n")) == (2, 1) and words in failed.err


def test_python_gets_a_frame_of_exact_integers(sample):
    with bperf_gui.analyze(sample("olb")) as analysis:
        frame = analysis.query(
            "SELECT load, sum(start_ns) AS total, min(start_ns) FROM runs GROUP BY 1", load=4
        )
    assert list(frame.columns) == ["load", "total", "min(start_ns)"] and set(map(str, frame.dtypes)) == {
        "int64"
    }
    assert frame["load"].tolist() == [4] and frame["total"][0] == frame["min(start_ns)"][0] > 2**53


def test_requests_have_their_latency_their_kind_and_their_host(bperf):
    study = Path(__file__).parents[1] / "state/hosts/fixtures/mixed.tar.xz"
    sql = "SELECT process_name, host, kind, avg(latency_ns) / 1e6 FROM requests WHERE kind NOT NULL"
    back, front = bperf("query", study, f"{sql} GROUP BY ALL ORDER BY 1", "--load=4", "--json").json["rows"]
    assert (back[:2], front[:3]) == (["gunicorn", "back"], ["nginx", "front", back[2]])
    assert front[3] == pytest.approx(bperf("analyze", study, "--json").json["levels"][-1]["latency_ms"])
