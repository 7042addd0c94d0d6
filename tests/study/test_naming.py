from pathlib import PurePath

import pytest
from hypothesis import given
from hypothesis import strategies as st

from bperf_gui.study.naming import Ambiguous, loads_from_names

PATTERNS = [
    "{load}",
    "load-{load}",
    "c{load}",
    "{load} Users",
    "{load}users.txt",
    "Load_{load:04}.TXT.gz",
    "nginx-1.22-conc{load:03}",
    "nginx-1.22.1-{load}",
    "redis7-{load}.data",
    "load{load}-20260314-0915{step}{step}",
    "trace-{load}-20260314-0915{step}{step}",
    "2026-03-1{step}T09:1{step}:00_{load}",
    "2026-03-1{step}_{load}",
    "20260314-{load}",
    "14.03.2026 {load}",
    "{load}_177348000{step}",
    "load-{load}/auto-20260314-09150{step}",
    "load-{load}/perf.data",
    "{load}/trace.dat",
    "perf.data.{load}",
    "x86_64-linux6-{load}",
    "0{step}-load-{load}",
    "step{step}-{load}-users",
    "step{step}-{load}",
    "test{step}_c{load}",
    "wrk-t{step}-c{load}-d30s",
    "ab -n 1000 -c {load}",
    "ab-n{step}000-c{load}",
    "4-threads-{load}-users",
    "threads-4-users-{load}",
    "threads4-{load}",
    "t{load}",
    "myAppLoad{load}",
    "run-{load}",
    "run{step}-{load}users",
    "run-{load}-users",
    "a3f9c2{step}-{load}",
    "{load}-users-30-min",
    "load-{load} (1)",
    "负载{load}",
    "last-{load}-größe",
]


def loads(*names, above="/study", **options):
    return loads_from_names(names, PurePath(above), **options)


@pytest.mark.parametrize("pattern", PATTERNS)
def test_any_sensible_naming(pattern):
    expected = [1, 2, 4, 16, 250]
    names = [pattern.format(load=load, step=step) for step, load in enumerate(expected, 1)]
    assert loads(*names) == expected


@pytest.mark.parametrize(
    "pattern",
    [
        "load-{load}-run-{run}",
        "run{run}/load-{load}",
        "run-{run}/{load}",
        "load-{load}/run-{run}",
        "load-{load}/{run}",
        "load-{load}.{run}",
        "c{load}r{run}",
        "{load}users_{run}",
        "{load}-users-{run}",
        "{load}_{run}",
        "{load} ({run})",
        "2026-03-1{run}/load-{load}",
        "load-{load}/auto-20260314-09150{run}",
    ],
)
def test_repeats(pattern):
    names = [pattern.format(load=load, run=run) for load in (1, 4, 16) for run in (1, 2)]
    assert loads(*names) == [1, 1, 4, 4, 16, 16]


@pytest.mark.parametrize(
    ("names", "expected"),
    [
        (["500", "1k", "1.5K", "2,000"], [500, 1000, 1500, 2000]),
        (["c1", "load-2", "4 users"], [1, 2, 4]),
        (["load-1", "load-2", "load-3"], [1, 2, 3]),
        (["1", "2", "3"], [1, 2, 3]),
        (["1-user", "2-users"], [1, 2]),
        (["load-2", "load-4", "load-4-run-2", "load-4-again", "load-4 copy"], [2, 4, 4, 4, 4]),
        (["load-4-run-1", "load-4-run-2"], [4, 4]),
        (["load-4-1", "load-4-2"], [4, 4]),
        (["baseline", "load-2", "load-4"], [None, 2, 4]),
        (["warmup-1", "load-2", "load-4"], [None, 2, 4]),
        (["low/load-1", "high/load-16"], [1, 16]),
        (["low", "high"], [None, None]),
        (["low", "high", "high2"], [None, None, None]),
        (["run-1", "run-2", "run-3"], [None, None, None]),
        (["trace-0", "trace-1", "trace-2"], [None, None, None]),
        (["app-1.22", "app-1.24"], [None, None]),
        (["nginx-8080-low", "nginx-8080-high"], [None, None]),
        (["t4-low", "t4-high"], [None, None]),
        (["auto-20260314-091500", "auto-20260314-091612"], [None, None]),
        (["Tue 09:15", "Tue 10:40"], [None, None]),
    ],
)
def test_sets_of_names(names, expected):
    assert loads(*names) == expected


@pytest.mark.parametrize(
    ("path", "expected"),
    [
        ("/s/load-16", 16),
        ("/s/16users.txt", 16),
        ("/s/16", 16),
        ("/s/nginx-1.22-conc016", 16),
        ("/s/load-4/perf.data", 4),
        ("/s/load-4/run-2", 4),
        ("/s/load-4/run-2/perf.data", 4),
        ("/s/load-4/auto-20260314-091500", 4),
        ("/home/user2/perf.data", None),
        ("/home/u1234/trace", None),
        *((f"/s/{name}", None) for name in ("snapshot-1", "64-bit", "arm32", "linux6", "ust-ros2", "run-3")),
        *((f"/s/{name}", None) for name in ("kernel-arm32-bug446190", "twin-ctf2", "sched-load.dat")),
    ],
)
def test_a_single_trace(path, expected):
    assert loads(PurePath(path).name, above=PurePath(path).parent) == [expected]


@pytest.mark.parametrize(
    ("names", "cause"),
    [
        (["a-3-10", "a-7-40"], "a-3-10 could be 3 or 10"),
        (["c4-rps100", "c8-rps200"], "could be 4 or 100"),
        (["before/load-1", "before/load-4", "after/load-1", "after/load-4"], "different studies"),
        (["old-1", "old-4", "new-1", "new-4"], "old-1, new-1 seem to belong to different studies"),
        (["v1/load-1", "v1/load-4", "v2/load-1", "v2/load-4"], "different studies"),
        (["app-1.22-c1", "app-1.22-c4", "app-1.24-c1", "app-1.24-c4"], "different studies"),
        (["c1-t2", "c4-t2", "c1-t8", "c4-t8"], "different studies"),
        (["c1-before", "c4-before", "c1-after", "c4-after"], "different studies"),
        (["load-1/old", "load-4/old", "load-1/new", "load-4/new"], "different studies"),
    ],
)
def test_doubt_is_not_guessed_away(names, cause):
    with pytest.raises(Ambiguous, match=cause):
        loads(*names)


def test_traces_picked_one_by_one_belong_together_wherever_they_lie():
    assert loads("monday/load-4", "tuesday/load-4", "monday/load-8", one_study=True) == [4, 4, 8]
    assert loads("tmp81x7/trace-4", "tmp3k55/trace-8", one_study=True) == [4, 8]


@given(st.lists(st.text("01249k.,-/ ()cloadrun²٤", min_size=1), min_size=1, max_size=4))
def test_any_names_give_loads_or_doubt(names):
    try:
        found = loads(*names)
    except Ambiguous:
        return
    assert len(found) == len(names) and all(load is None or load >= 0 for load in found)
