"""From perf's rings to an ordinary trace."""

import pytest

from bperf_gui.support.errors import BperfError
from bperf_gui.support.progress import Progress
from bperf_gui.watching.unrolling import unroll
from tests.formats.perf.writer import Recording
from tests.watching.rings import two_rings


def unrolled(folder, content, ring_bytes=1 << 20, seconds=60):
    (folder / "dump").write_bytes(content)
    return unroll(folder / "dump", folder / "trace.data", ring_bytes, seconds, Progress())


def test_names_come_first_then_each_cpu_oldest_first_and_nothing_counts_as_lost(tmp_path):
    rings = two_rings()
    found = unrolled(tmp_path, rings.as_file())
    *events, _, name = rings.records
    rings.records = [name, *reversed(events[:10] + events[11:])]
    assert (tmp_path / "trace.data").read_bytes() == rings.as_file()
    assert (found.seconds, found.has_wrapped, found.pids) == (9, False, {10, 11})


def test_the_trace_begins_where_the_ring_that_wrapped_does(tmp_path, bperf):
    found = unrolled(tmp_path, two_rings(1000).as_file(), ring_bytes=128 << 10)
    assert found.has_wrapped and found.seconds == found.reach_s == pytest.approx(2, abs=0.01)
    assert bperf("info", tmp_path / "trace.data", "--json").json["events"] == 1002


def test_only_the_last_seconds_are_kept(tmp_path):
    found = unrolled(tmp_path, two_rings().as_file(), seconds=4)
    assert (found.seconds, found.reach_s) == (4, 9)


@pytest.mark.parametrize("content", [b"", b"trace\n", two_rings().as_file()[:900], Recording().as_file()])
def test_a_dump_that_is_no_ring_is_refused(tmp_path, content):
    with pytest.raises(BperfError, match="perf"):
        unrolled(tmp_path, content)
