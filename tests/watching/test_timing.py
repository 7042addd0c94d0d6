"""When a snapshot is taken."""

from pathlib import Path

import pytest

from bperf_gui.watching.plan import WatchPlan
from bperf_gui.watching.timing import Timing
from bperf_gui.watching.triggers import Alarm


def dumps(slow, is_stall=False, fills_in=1000, **options):
    """The second of each dump, and the seconds kept. The probe's alarm holds in the seconds `slow`."""
    timing, found = Timing(WatchPlan(Path("out"), **options)), []
    for now in range(300):
        alarms = [Alarm("probe", "", slow[0] if is_stall else now, is_stall)] if now in slow else []
        timing.heed(now, alarms, may_begin=True)
        filled = timing.trouble and (now - timing.trouble.first.since) / fills_in
        if timing.trouble and not timing.gives_up(now, filled) and timing.is_due(now, filled):
            found.append((now, timing.seconds_to_keep(now)))
            timing.pause(now)
    return found


@pytest.mark.parametrize(
    ("slow", "options", "expected"),
    [
        pytest.param([50, 51, 53], {}, [(56, 26)], id="once it has been calm"),
        pytest.param(range(50, 300), {}, [(73, 69)], id="trouble that lasts, once"),
        pytest.param(range(50, 110), {"is_stall": True}, [(112, 180)], id="a stall is waited out"),
        pytest.param(range(50, 60), {"fills_in": 8}, [(54, 24)], id="before the ring overwrites the usual"),
        pytest.param([50, 70], {}, [(53, 23), (83, 33)], id="of trouble in the pause, after it"),
        pytest.param([50, 70, 90], {"fills_in": 8}, [(53, 23), (93, 23)], id="unless that is overwritten"),
        pytest.param([50, *range(80, 86)], {}, [(53, 23), (88, 28)], id="trouble that outlasts the pause"),
    ],
)
def test_a_snapshot_is_taken(slow, options, expected):
    assert dumps(slow, **options) == expected
