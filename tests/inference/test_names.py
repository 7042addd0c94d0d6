"""Names through the analysis, on a simulated shop whose answers are known."""

import json
from pathlib import Path

import pytest

import bperf_gui
from bperf_gui.names.file import Name, Status, write_names
from bperf_gui.names.log import Log
from bperf_gui.support.errors import BperfError
from tests.builder import ns
from tests.network import connection, remote_clients, thread_for_each
from tests.simulator import MS, Lock, Machine, indicator

ID = "execution-serialization"
ORDERS, PRODUCT = "GET /orders/{id}", "GET /product/{id}"
SCAN, LOOK_UP = "select id from orders where upper(email) = upper(?)", "select n from stock where id = ?"
LOCALHOST, FAR = 0x7F000001, 0xC0000207
ROUNDS = 12


def write_shop(folder, load, locks=False, look_ups=2, encrypted=False, fails=None):
    """One request in three scans for 20 ms, on the one CPU or under a lock. Every twelfth of all fails."""
    machine, log, lock = Machine(8 if locks else 1), Log(), Lock(0x4040)
    clients, asked, turns = remote_clients(machine, load, ROUNDS), {}, {}
    pairs = {client: connection(machine, 5432) for client in clients}

    def note(name, ends, time):
        log.now = ns(time)
        return log.ask(ends, name)

    def database(thread, socket):
        work = thread.compute(20 * MS if asked[socket] == SCAN else 100)
        yield from lock.hold(thread, work) if locks else work

    def app(thread, socket):
        turn = turns[socket] = turns.get(socket, -1) + 1
        endpoint = ORDERS if (turn + clients.index(socket)) % 3 == 0 else PRODUCT
        exchange = (
            -1
            if encrypted
            else note(Name(endpoint, "http/1"), (FAR, socket.peer.port, LOCALHOST, 80), socket.asked)
        )
        own, theirs = pairs[socket]
        for query in [SCAN] if endpoint == ORDERS else [LOOK_UP] * look_ups:
            asked[theirs] = query
            call = note(Name(query, "postgresql"), (LOCALHOST, own.port, LOCALHOST, 5432), machine.now)
            yield from own.send(thread)
            yield from own.receive(thread)
            log.now = ns(machine.now)
            log.answer(call, Status("OK", False))
        yield from thread.compute(100)
        log.now = ns(machine.now)
        log.answer(exchange, Status("503", True) if turn == 5 or endpoint == fails else Status("200", False))

    thread_for_each(machine, [theirs for _, theirs in pairs.values()], database, "postgres", 500)
    thread_for_each(machine, clients, app, "shop", 900)
    machine.run().write(folder / f"load-{load}")
    if encrypted:
        log.note_encrypted(80)
    write_names(folder / "names" / f"load-{load}.json", log.take(0))
    return folder


def write_study(folder, **how):
    for load in 1, 2, 4, 8:
        write_shop(folder, load, **how)
    return folder


@pytest.fixture(scope="module")
def shop(tmp_path_factory):
    return write_study(tmp_path_factory.mktemp("shop"))


@pytest.fixture(scope="module")
def analysis(shop):
    return bperf_gui.analyze(shop)


def by_name(rows):
    return {row["name"]: row for row in rows}


def test_the_finding_names_the_endpoint_the_query_and_the_victim(analysis):
    found = indicator(analysis, ID)
    assert (found["details"]["endpoint"], found["details"]["query"]) == (ORDERS, SCAN)
    assert f"`{PRODUCT}` queues behind `{ORDERS}`" in found["summary"]


def test_the_tables_have_counts_failures_shares_and_calls(analysis):
    overview = analysis.to_dict()["overview"]
    endpoints, queries = by_name(overview["endpoints"]), by_name(overview["queries"])
    assert [(row["requests"], row["calls_per_request"]) for row in endpoints.values()] in (
        [(32, 1), (64, 2)],
        [(64, 2), (32, 1)],
    )
    assert sum(row["failures"]["503"] for row in endpoints.values()) == 8
    assert endpoints[ORDERS]["limit_share"] == pytest.approx(20.1 / (20.1 + 2 * 0.3), abs=0.01)
    assert queries[SCAN]["limit_share"] == pytest.approx(20 / (20.1 + 2 * 0.3), abs=0.01)
    assert (queries[LOOK_UP]["calls"], queries[LOOK_UP]["calls_per_request"]) == (128, {PRODUCT: 2})
    assert (queries[LOOK_UP]["peer"], queries[LOOK_UP]["failed"]) == ("postgres", 0)
    assert {kind["name"] for kind in overview["kinds"]} == {PRODUCT, ORDERS}


def test_statuses_give_failures_and_a_throughput_without_them(analysis):
    found, level = indicator(analysis, "failures"), analysis.to_dict()["levels"][-1]
    failures = [cause for cause in found["details"]["failures"] if cause["load"] == 8]
    assert (found["verdict"], found["details"]["source"]) == ("detected", "names")
    assert sum(cause["count"] for cause in failures) == 8
    assert {(cause["endpoint"], cause["status"]) for cause in failures} <= {(ORDERS, "503"), (PRODUCT, "503")}
    assert level["throughput_per_s"] * level["latency_ms"] / 1e3 < 0.95 * level["in_service"]


def test_sql_has_the_same_figures(analysis):
    def rows(sql):
        return analysis.query(sql, load=8).to_numpy().tolist()

    assert rows("SELECT name, requests FROM endpoints ORDER BY 2") == [[ORDERS, 32], [PRODUCT, 64]]
    assert rows("SELECT name FROM queries WHERE limit_share > 0.9") == [[SCAN]]
    assert rows("SELECT count(*) FROM named_requests WHERE failed AND status = '503'") == [[8]]
    assert rows("SELECT endpoint, count(*) FROM named_calls GROUP BY 1 ORDER BY 2") == [
        [ORDERS, 32],
        [PRODUCT, 128],
    ]


def test_the_flame_graph_has_a_root_for_each_endpoint(shop, bperf):
    lines = bperf("flame", shop).out.splitlines()
    assert {line.split(";")[0] for line in lines} == {ORDERS, PRODUCT}
    assert any(line.startswith(ORDERS) and f";postgres;{SCAN};" in line for line in lines)


def test_a_lock_is_blamed_on_the_endpoint_that_holds_it(tmp_path):
    analysis = bperf_gui.analyze(write_study(tmp_path, locks=True), cache=False)
    assert indicator(analysis, ID)["details"]["endpoint"] == ORDERS
    assert by_name(analysis.to_dict()["overview"]["endpoints"])[ORDERS]["limit_share"] > 0.9


def test_a_query_in_a_loop_is_counted(tmp_path):
    found = indicator(
        bperf_gui.analyze(write_shop(tmp_path, 1, look_ups=60), cache=False), "chatty-round-trips"
    )
    assert f"`{PRODUCT}` makes 60 × `{LOOK_UP}`" in found["summary"]


def test_one_kind_narrows_the_figures_the_verdict_and_sql(shop):
    analysis = bperf_gui.analyze(shop, kind="/product/17")
    report, found = analysis.to_dict(), indicator(analysis, ID)
    assert (report["kind"], [level["requests"] for level in report["levels"]]) == (PRODUCT, [8, 16, 32, 64])
    assert (found["resources"][0]["kind"], found["details"]["endpoint"]) == ("cpu", ORDERS)
    assert (found["resources"][0]["process"], analysis.verdicts["hiccups"]) == ("postgres", "not-detected")
    assert set(analysis.query("SELECT name FROM named_requests")["name"]) == {PRODUCT, LOOK_UP}
    assert len(analysis.query("SELECT * FROM round_trips", load=8)) == 128


def test_one_kind_is_not_compared_with_all(shop, analysis):
    comparison = bperf_gui.compare(analysis, bperf_gui.analyze(shop / "load-8", kind="product"))
    assert (comparison.to_dict()["levels"], comparison.regressions) == ([], [])
    assert comparison.blind_spots


@pytest.mark.parametrize(("text", "message"), [("GET", "could be"), ("cart", "has no kind")])
def test_a_kind_that_is_not_one_is_refused_with_the_choices(shop, text, message):
    with pytest.raises(BperfError, match=rf"{message}.*/orders/"):
        bperf_gui.analyze(shop / "load-1", kind=text)


def test_under_tls_the_queries_are_still_named_and_the_cause_is_said(tmp_path):
    report = bperf_gui.analyze(write_shop(tmp_path, 2, encrypted=True), cache=False).to_dict()
    assert set(by_name(report["overview"]["queries"])) == {SCAN, LOOK_UP}
    assert any("port 80 speaks TLS" in warning for warning in report["warnings"])


@pytest.mark.parametrize(
    "damage",
    [
        lambda text: text[:300],
        lambda text: "[]",
        lambda text: text.replace('"format": 1', '"format": 2'),
        lambda text: text.replace('"name": [0', '"name": [99'),
        lambda text: json.dumps(json.loads(text) | {"origin_ns": 5}),
    ],
)
def test_a_file_that_cannot_be_used_costs_one_warning(tmp_path, damage):
    file = write_shop(tmp_path, 1) / "names" / "load-1.json"
    file.write_text(damage(file.read_text()))
    report = bperf_gui.analyze(tmp_path, cache=False).to_dict()
    assert (report["levels"][0]["requests"], report["overview"]["endpoints"]) == (ROUNDS, [])
    assert sum("names/load-1.json" in warning for warning in report["warnings"]) == 1


def test_compare_pairs_endpoints_by_name_and_calls_none_faster_that_fails(tmp_path):
    before, after = write_shop(tmp_path / "before", 2), write_shop(tmp_path / "after", 2, fails=ORDERS)
    changes = {
        change["after"]["name"]: change for change in bperf_gui.compare(before, after).to_dict()["kinds"]
    }
    assert (changes[ORDERS]["after"]["failed_share"], changes[ORDERS]["change"]) == (1, None)
    assert changes[PRODUCT]["latency_ratio"] == 1


def test_frames_tell_apart_the_requests_that_share_a_grpc_channel():
    """Four clients, two workers. The clients measured 80 requests of 62.3 ms."""
    report = bperf_gui.analyze(Path(__file__).parent / "data" / "grpc-named.tar.xz").to_dict()
    (level,), (endpoint,) = report["levels"], report["overview"]["endpoints"]
    assert (level["requests"], level["latency_ms"]) == (80, pytest.approx(62.3, rel=0.01))
    assert (endpoint["name"], endpoint["failed"], endpoint["calls_per_request"]) == ("gRPC /Prices/Get", 0, 1)


def test_the_sample_in_containers_names_the_statement_that_waits_and_the_call_that_holds(sample):
    analysis = bperf_gui.analyze(sample("containers-call-in-transaction"))
    found, update = indicator(analysis, ID), "update stock set n = n - ? where id = ?"
    assert (found["details"]["endpoint"], found["details"]["query"]) == ("GET /inside", update)
    assert "partner to answer `GET /`" in found["summary"]
    queries = analysis.to_dict()["overview"]["queries"]
    assert [(row["name"], row["calls"]) for row in queries[:2]] == [(update, 96), ("GET /", 96)]
