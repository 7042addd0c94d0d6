"""Whatever threads do, and wherever events are lost, the state keeps its invariants."""

import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from bperf_gui.behaviour.projections.execution import residency
from bperf_gui.behaviour.requests.subject import Named
from bperf_gui.study.single import opened_behaviour
from bperf_gui.support.progress import Progress
from bperf_gui.tables.state import State
from tests.simulator import Lock, Machine, serve

STEP = st.tuples(st.sampled_from(["compute", "sleep", "receive"]), st.integers(3, 5000), st.integers(0, 3))
LOSS = st.tuples(st.floats(0.05, 0.9), st.floats(0.01, 0.09))


def record(folder, script, load, cpus, workers, loss):
    machine, locks = Machine(cpus), [None, Lock(0x100), Lock(0x200), Lock(0x300, lanes=2)]

    def handle(thread, fd, number):
        for what, time, lock in script[number % 2 :]:
            work = thread.receive(fd, 10, time) if what == "receive" else getattr(thread, what)(time)
            yield from locks[lock].hold(thread, work) if lock else work

    serve(machine, load, 3, handle, workers)
    recording = machine.run()
    if loss:
        recording.lose(loss[0] * machine.now, sum(loss) * machine.now, 0, count=7)
    return recording.write(folder)


@given(
    st.lists(STEP, min_size=2, max_size=6),
    st.integers(1, 6),
    st.integers(1, 4),
    st.integers(1, 6),
    st.none() | LOSS,
)
def test_intervals_and_paths_tile_time(tmp_path_factory, script, load, cpus, workers, loss):
    folder = record(tmp_path_factory.mktemp("schedule"), script, load, cpus, workers, loss)
    with opened_behaviour(folder, Named("server"), "accept", "auto", False, Progress()) as found:
        trace, requests = found.trace, found.requests

    for thread in range(len(trace.threads)):
        spans = trace.spans.of(thread)
        assert (spans["start"] < spans["end"]).all()
        assert (spans["end"][:-1] == spans["start"][1:]).all()
    for cpu in trace.cpus:
        slices = trace.slices.of(cpu)
        assert (slices["end"][:-1] <= slices["start"][1:]).all()
    for row, request in enumerate(requests):
        path = found.path(row)
        assert np.array_equal([request["start"], *path["end"]], [*path["start"], request["end"]])
        assert min(request[state] for state in ("running", "preempted", "blocked", "unknown")) >= 0
    assert np.array_equal(
        sum(residency(found, np.arange(len(requests))).values(), 0 * requests["id"]), requests["running"]
    )
    if loss:
        middle = (trace.losses["start"][0] + trace.losses["end"][0]) // 2
        now = [trace.spans.at(thread, middle) for thread in range(len(trace.threads))]
        assert all(span is None or span["state"] == State.UNKNOWN or span["cpu"] > 0 for span in now)
    else:
        assert len(requests) == 3 * load
        assert not requests["unknown"].any()
        assert trace.warnings == []
