"""Python's sampled stacks take their place among a trace's own."""

import json

import pytest

from bperf_gui.behaviour.flames.threads import Time, flame_of_threads
from bperf_gui.behaviour.program import Behaviour
from bperf_gui.behaviour.requests.rules import parse_rule
from bperf_gui.behaviour.requests.subject import Subject
from bperf_gui.inference.measures.code import code_on_cpus
from bperf_gui.report.flames.folded import folded_lines
from bperf_gui.state.stacks.script_file import Sample, ScriptFrame, ScriptStacks, write_script_stacks
from bperf_gui.symbols.names import origin_of_script
from bperf_gui.tables.origin import Origin
from bperf_gui.tables.state import State
from tests.opening import state_of
from tests.state.stacks.printing import LIBC, Script

INTERPRETER = "_PyEval_EvalFrameDefault@/usr/bin/python3.11"
FRAMES = [ScriptFrame("/srv/app.py", name, line) for name, line in (("view", 3), ("ask", 7), ("rank", 9))]
ASK, RANK = 0, 1


def read(after, before, stack, pid=10):
    return Sample(10**9 + 1000 * after, 10**9 + 1000 * before, pid, 10, 99, stack)


@pytest.fixture
def with_samples(tmp_path):
    """Thread 10 computes for 1 ms and waits for 1 ms, four times."""
    script = Script()
    for start in range(0, 8000, 2000):
        script.switch(start, 0, 10)
        script.sample(start + 500, 10, INTERPRETER)
        script.switch(start + 1000, 10, 0, f"poll@{LIBC}", INTERPRETER, "Py_RunMain@/usr/bin/python3.11")
        script.wake(start + 2000, 0, 10)
    script.switch(8000, 0, 10)
    trace = script.write(tmp_path / "load-1.txt")

    def opened(*samples, change=None):
        write_script_stacks(trace, ScriptStacks(FRAMES, [[0, 1], [0, 2]], samples))
        if change:
            file = tmp_path / "frames/load-1.json"
            file.write_text(json.dumps(json.loads(file.read_text()) | change))
        return state_of(trace)

    return opened


def waits(trace):
    sites = trace.stacks.of_spans["call_site"][trace.spans.rows["state"] == State.BLOCKED]
    return [[(frame.name, frame.line) for frame in trace.stacks.stack(site)] for site in sites if site >= 0]


def folded(trace, time):
    lines = (line.rsplit(" ", 1) for line in folded_lines(flame_of_threads(trace, time)))
    return {stack: int(ns) for stack, ns in lines}


def test_a_databases_time_leads_to_the_line_that_sent_the_query(sample):
    trace = state_of(sample("django-no-index") / "load-4.data")
    behaviour = Behaviour(trace, Subject("gunicorn", parse_rule("accept")))
    site = code_on_cpus(behaviour, "postgres").site
    assert (site.function, site.source) == ("order_history", "app.py:18")


def test_only_the_wait_that_was_read_has_the_line(with_samples):
    found = waits(with_samples(read(3100, 3200, ASK)))
    assert found[1] == [("poll", None), ("ask", 7), ("view", 3)]
    assert [stack[-1][0] for stack in found] == ["Py_RunMain", "view", "Py_RunMain", "Py_RunMain"]


def test_a_comprehensions_line_goes_to_its_function(with_samples):
    frames = [["/srv/app.py", "view", 3], ["/srv/app.py", "view.<locals>.<listcomp>", 4], FRAMES[2]]
    found = waits(with_samples(read(3100, 3200, ASK), change={"frames": frames}))
    assert found[1] == [("poll", None), ("view", 4)]


@pytest.mark.parametrize(
    "sample",
    [read(2900, 3100, RANK), read(3900, 4100, ASK), read(3100, 3200, ASK, pid=11), read(0, 10**6, 0)],
)
def test_a_reading_across_a_switch_or_of_another_process_is_dropped(with_samples, sample):
    assert not with_samples(sample).stacks.in_script.any()


def test_a_graph_gives_the_missed_time_to_the_code_that_was_seen(with_samples):
    trace = with_samples(read(3100, 3200, ASK), read(4100, 4200, RANK))
    assert folded(trace, Time.OFF_CPU) == {"shop;view;ask;poll;[blocked]": 4_000_000}
    assert folded(trace, Time.ON_CPU) == {"shop;view;rank": 4_000_000}


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        ({"format": 2}, "newer"),
        ({"stacks": [[0, 3]]}, "damaged"),
        ({"samples": [[1, 2, 3]]}, "damaged"),
        ({"samples": [[1, 2, 2**70, 4, 5, 0]]}, "damaged"),
        ({"frames": [["a.py", "\ud800", 1]] * 3}, "damaged"),
    ],
)
def test_a_file_that_cannot_be_used_gives_a_note_and_no_frames(with_samples, change, cause):
    trace = with_samples(read(3100, 3200, ASK), change=change)
    assert not trace.stacks.in_script.any()
    assert any(cause in note for note in flame_of_threads(trace, Time.OFF_CPU).notes)


@pytest.mark.parametrize(
    ("file", "origin"),
    [
        ("/srv/shop/views.py", Origin.PROGRAM),
        ("/srv/bin/serve.py", Origin.PROGRAM),
        ("/srv/.venv/bin/gunicorn", Origin.LIBRARY),
        ("/srv/.venv/lib/python3.12/site-packages/django/db/utils.py", Origin.LIBRARY),
        ("/usr/lib/python3.11/threading.py", Origin.RUNTIME),
        ("<string>", Origin.RUNTIME),
        ("/rails/app/models/order.rb", Origin.PROGRAM),
        ("/usr/local/bundle/gems/puma-6.4.2/lib/puma/server.rb", Origin.LIBRARY),
        ("/usr/local/lib/ruby/3.3.0/net/http.rb", Origin.RUNTIME),
    ],
)
def test_only_the_users_files_are_the_programs_own(file, origin):
    assert origin_of_script(file) == origin
