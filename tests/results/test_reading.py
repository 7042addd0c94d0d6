import gzip
import os
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

from bperf_gui.results.files import read_all
from bperf_gui.results.model import Unreadable
from bperf_gui.results.reading import read_file
from bperf_gui.results.reducing import reduce_table
from bperf_gui.results.text import opened
from bperf_gui.support.progress import Progress

DATA = Path(__file__).parent / "data"
ORDERS = "GET /orders/{id}"
# The tester, its requests, its failures and its mean.
RIGHT = {
    "real/ab.txt": ("ab", 12, {("/orders/{id}", "a status other than 2xx"): 4}, 21),
    "real/ab-errors.txt": ("ab", 12, {}, 21),
    "real/h2load.tsv": ("h2load", 12, {("", "503"): 4}, 20.555),
    "real/h2load.txt": ("h2load", 12, {("", "5xx"): 4}, 20.58),
    "real/h2load-errors.txt": ("h2load", 8, {("", "no answer"): 2}, 21.81),
    "real/hey.csv": ("hey", 12, {("", "503"): 4}, 20.8375),
    "real/hey.txt": ("hey", 12, {("", "503"): 4}, 20.8),
    "real/hey-errors.txt": ("hey", 12, {("", "no answer"): 3}, 21.2),
    "real/locust.csv": ("Locust", 8, {(ORDERS, "503"): 1}, 27.45),
    "real/locust.txt": ("Locust", 8, {(ORDERS, "503"): 1}, 27.5),
    "real/locust_stats.csv": ("Locust", 12, {(ORDERS, ""): 2}, 22.77),
    "real/locust-summary.json": ("Locust", 12, {(ORDERS, ""): 2}, 22.77),
    "real/pgbench.txt": ("pgbench", 40, {}, 1.348),
    "real/pgbench-rate.txt": ("pgbench", 283, {("", "a serialization failure or deadlock"): 68}, 1.858),
    "real/sysbench.txt": ("sysbench", 146, {("", "an error that was retried"): 3}, 17.3),
    "real/wrk.txt": ("wrk", 96, {("", "4xx or 5xx"): 32}, 20.62),
    "real/wrk-errors.txt": ("wrk", 96, {("", "no answer"): 24}, 20.55),
    "written/jmeter.csv": ("JMeter", 4, {("/orders/{id}", "503"): 1}, 30),
    "written/jmeter.txt": ("JMeter", 100, {("", ""): 25}, 23.5),
    "written/k6.csv": ("k6", 4, {(ORDERS, "503"): 1}, 30),
    "written/k6.json": ("k6", 4, {(ORDERS, "503"): 1}, 30),
    "written/k6.txt": ("k6", 100, {("", ""): 25}, 30),
    "written/k6-summary.json": ("k6", 100, {("", ""): 25}, 30),
    "written/vegeta.csv": ("vegeta", 4, {(ORDERS, "503"): 1}, 30),
    "written/vegeta.json": ("vegeta", 4, {(ORDERS, "503"): 1}, 30),
    "written/vegeta.txt": ("vegeta", 100, {("", "503"): 20, ("", "no answer"): 5}, 23),
    "written/wrk2.txt": ("wrk2", 100, {}, 1200),
    "kept-format-1.json": ("ab", 12, {("/orders/{id}", "a status other than 2xx"): 4}, 21),
}
TABLES = [name for name in RIGHT if name.endswith(("sv", "k6.json", "vegeta.json"))]


def read(file):
    return read_file(file, Progress())


@pytest.fixture
def saved(tmp_path):
    def save(content):
        (tmp_path / "file").write_bytes(content if isinstance(content, bytes) else content.encode())
        return tmp_path / "file"

    return save


@pytest.mark.parametrize("name", RIGHT)
def test_each_tester_is_told_by_content_and_no_secret_is_kept(name, saved):
    results = read(saved((DATA / name).read_bytes()))
    tester, requests, failures, mean = RIGHT[name]
    assert (results.tester, results.requests, results.failures) == (tester, requests, failures)
    assert results.latency_ms == pytest.approx(mean, rel=1e-3)
    assert "PLANTED" not in repr(results)


@pytest.mark.parametrize("name", ["k6.json", "vegeta.json", "vegeta.csv", "jmeter.csv"])
def test_a_row_has_its_true_start_whichever_end_the_tester_notes(name):
    rows = read(DATA / "written" / name).rows
    assert (rows["start"] - 1798611544 * 10**9).tolist() == [0, 25e6, 10e6, 60e6]
    assert rows["failed"].tolist() == [False, True, False, False]


def test_jmeter_set_to_note_the_end_and_without_a_header(saved):
    lines = [f"{1798611544100 + n},{90 * (n % 2) + 5},Home page,200,OK,t,text,true,,1\n" for n in range(12)]
    results = read(saved("".join(lines)))
    assert (results.rows["end"] // 10**6 - 1798611544100).tolist() == list(range(12))
    assert results.endpoints == {"Home page": 12}


def test_the_generators_own_queue_is_told_apart():
    assert read(DATA / "written/wrk2.txt").queued_ms == 1160
    assert read(DATA / "real/pgbench-rate.txt").queued_ms == 0.199


@pytest.mark.parametrize("name", TABLES)
def test_the_reduced_table_reads_the_same_and_holds_no_secret(name, tmp_path):
    with opened(DATA / name, Progress()) as text:
        assert reduce_table(text, tmp_path / "kept")
    assert read(tmp_path / "kept") == read(DATA / name)
    assert "PLANTED" not in (tmp_path / "kept").read_text()
    assert "127.0.0.1" not in (tmp_path / "kept").read_text()


SAVED_AS = {
    "packed": lambda text: gzip.compress(text.encode()),
    "by PowerShell": lambda text: text.replace("\n", "\r\n").encode("utf-16"),
    "by a German spreadsheet": lambda text: (
        "Test 4\n\n" + text.replace(",", ";").replace(".", ",") + ";;;;;;;\n"
    ),
    "with no last line end": str.rstrip,
}


@pytest.mark.parametrize("how", SAVED_AS)
def test_a_file_as_people_save_it(how, saved):
    file = DATA / "real/hey.csv"
    assert read(saved(SAVED_AS[how](file.read_text()))) == read(file)


@pytest.mark.parametrize(
    ("name", "change", "cause"),
    [
        ("real/hey.csv", lambda text: "", "empty"),
        ("real/hey.csv", lambda text: text.partition("\n")[0], "no request"),
        ("real/hey.csv", lambda text: text[:-12], "cut short"),
        ("real/hey.csv", lambda text: text[:-3], "cut short"),
        ("real/hey.csv", lambda text: text + text, "several runs"),
        ("real/hey.csv", lambda text: gzip.compress(text.encode())[:-20], "cut short"),
        ("real/hey.csv", lambda text: text.replace("0.0211", "PLANTED"), "row 8 is not a number"),
        ("real/h2load.tsv", lambda text: text[:-3], "cut short"),
        ("real/h2load.tsv", lambda text: f"#N/A{text[16:]}", "row 1 is not a number"),
        ("written/k6.json", lambda text: text[:-30], "cut short"),
        ("written/jmeter.csv", lambda text: text.replace("1798611544025", "1.79861E+12"), "all its digits"),
        ("real/wrk.txt", lambda text: text.partition("  Non-2xx")[0], "cut short"),
        ("real/wrk.txt", lambda text: text * 2, "2 runs"),
        ("real/ab.txt", lambda text: text.partition("Non-2xx")[0], "cut short"),
        ("real/locust_stats.csv", lambda text: text.partition(",Aggregated")[0], "cut short"),
        ("kept-format-1.json", lambda text: text.replace('results": 1', 'results": 2'), "upgrade"),
        ("real/wrk.txt", lambda text: "PLANTED, and nothing else", "no known form"),
    ],
)
def test_a_bad_file_gets_its_cause(name, change, cause, saved):
    with pytest.raises(Unreadable, match=cause) as raised:
        read(saved(change((DATA / name).read_text())))
    assert "PLANTED" not in str(raised.value)


def test_a_pipe_is_not_waited_for(tmp_path):
    os.mkfifo(tmp_path / "pipe")
    with pytest.raises(Unreadable):
        read(tmp_path / "pipe")


@given(st.sampled_from(sorted(RIGHT)), st.integers(0, 4000), st.integers(0, 30), st.binary(max_size=6))
def test_damage_gives_figures_or_a_message(tmp_path_factory, name, at, length, junk):
    data, file = (DATA / name).read_bytes(), tmp_path_factory.getbasetemp() / "damaged"
    at %= len(data)
    file.write_bytes(data[:at] + junk + data[at + length :])
    results, warnings = read_all([(file, "damaged")], None, Progress())
    assert 0 <= results.failed <= results.requests if results else len(warnings) == 1


@pytest.mark.parametrize(
    ("names", "requests", "failures"),
    [
        (["h2load-errors.tsv", "h2load-errors.txt"], 8, {("", "no answer"): 2}),
        (["locust_failures.csv", "locust_stats.csv"], 12, {(ORDERS, "503"): 2}),
    ],
)
def test_the_files_of_one_run_complete_each_other(names, requests, failures):
    results, warnings = read_all([(DATA / "real" / name, name) for name in names], None, Progress())
    assert (results.requests, results.failures, warnings) == (requests, failures, [])


def test_routes_that_differ_stay_apart_and_ids_do_not(saved):
    paths = ["/v1/a/7", "/v2/a/7", "/v1/a/8?q=1", "/v1/b/7", "/v1/a/123456.png", "/v1/a/123456.css", "/v1/a"]
    rows = "".join(f"1,2,{method},{path}\n" for path in paths for method in ("GET", "PUT"))
    endpoints = read(saved(f"start_ns,end_ns,method,path\n{rows}")).endpoints
    assert len(endpoints) == 12
    assert endpoints["GET /v1/a/{id}"] == endpoints["PUT /v1/a/{id}"] == 2
