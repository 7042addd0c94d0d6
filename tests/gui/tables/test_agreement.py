"""Details, the Requests table and Locks are sums over the same segments."""

from pathlib import Path

import pytest

from bperf_gui.gui.details.view import DetailsPanel
from bperf_gui.gui.model.focus import Focus, OpenLevel
from bperf_gui.gui.tables.requests import RequestsTable
from bperf_gui.gui.tables.statistics import StatisticsView
from bperf_gui.gui.widgets.theme import Theme
from bperf_gui.study.study import Options, Study
from bperf_gui.support.progress import Progress
from tests.gui.tables.conftest import User
from tests.gui.tables.test_details import text
from tests.gui.tables.test_statistics_view import turn_to

SHOP = Path(__file__).parents[2] / "inference/data/shop.tar.xz"


def test_a_file_lock_that_is_retried_takes_the_same_time_in_every_view(qtbot):
    with Study([SHOP], Options(), Progress()) as study:
        analysis = study.analyse(Progress())
        example, focus = analysis.detected[0].example, Focus()
        run = analysis.run(example.run)
        focus.add_level(level := OpenLevel(run, study.behaviour(run, Progress())))
        focus.select_request(row := level.behaviour.row_of(example.request))
        users = [User(qtbot, kind(focus, Theme())) for kind in (RequestsTable, StatisticsView, DetailsPanel)]
        for user in users:
            qtbot.addWidget(user.panel, before_close_func=lambda panel: panel.shutdown())
            user.panel.resize(1200, 200)
            user.panel.show()
        table, statistics, details = users
        turn_to(statistics, "Locks")
        waited = table.column("Lock wait")[row]

        assert waited.endswith(" ms") and float(waited.split()[0]) > 100
        assert table.column("Mostly")[row] == "waiting for the lock on shop.db-shm"
        assert statistics.column("Lock")[0] == "the lock on shop.db-shm"
        assert statistics.column("By this request")[0] == waited
        assert statistics.column("Held by")[0].startswith("gunicorn ")
        assert f"the lock on shop.db-shm {waited} " in text(details)
        assert "waiting for payments" in text(details)

        turn_to(statistics, "Connections")
        names = statistics.column("Connection")
        assert any(name.startswith("from wrk (127.0.0.1:") and " to port 8080" in name for name in names)
        assert any(name.startswith("to payments (127.0.0.1:") for name in names)


def test_a_lock_with_no_address_in_another_tier_is_listed(show):
    user = show(StatisticsView, "three-tiers-hot-row")
    turn_to(user, "Locks")
    assert user.column("Process")[0] == "postgres"
    assert user.column("Held by")[0].startswith("postgres ")


def test_the_table_leads_with_the_latency_and_exports_its_parts(show, tmp_path):
    rows = show(RequestsTable, "node-sync").export(tmp_path / "requests.csv")
    mean = {name: sum(int(row[name]) for row in rows) / len(rows) for name in rows[0] if name.endswith("_ns")}
    assert mean["latency_ns"] == pytest.approx(461e6, rel=0.01)
    assert mean["response_ns"] == pytest.approx(56e6, rel=0.02)
    assert mean["worker_wait_ns"] > 0.85 * mean["latency_ns"]
