"""The timeline of a level that was traced on two machines."""

import pytest

from bperf_gui.gui.model.focus import OpenLevel
from bperf_gui.study.study import Options, Study
from bperf_gui.support.progress import Progress
from tests.state.hosts.machines import level, two_tiers


@pytest.fixture
def two_hosts(timeline_of, tmp_path):
    with Study([level(tmp_path, *two_tiers(offset_s=60))], Options(with_events=True), Progress()) as study:
        run = study.analyse(Progress()).runs[0]
        yield timeline_of(OpenLevel(run, study.behaviour(run, Progress())))


def rows_of(driver):
    rows, trace = driver.tracks["threads"].rows, driver.trace
    return [
        trace.hosts.name_of_thread(row.thread) if row.is_host else trace.thread_label(row.thread, False)
        for row in map(rows.__getitem__, range(len(rows)))
    ]


def test_threads_stand_under_their_host_which_a_click_folds(two_hosts):
    track = two_hosts.tracks["threads"]
    assert rows_of(two_hosts) == ["front", "proxy 100", "back", "store 100"]

    two_hosts.click(track, 40, track.row_top(0) + 4)

    assert rows_of(two_hosts) == ["front", "back", "store 100"]


def test_the_filter_takes_a_hosts_name(two_hosts):
    two_hosts.tracks["threads"].filter.setText("back")

    assert rows_of(two_hosts) == ["back", "store 100"]
