"""Each process's control group, from `perf record --all-cgroups`."""

import pytest

from bperf_gui.formats.perf import abi
from bperf_gui.inputs.sources import locate, of_hosts
from bperf_gui.state.hosts.opening import open_run
from bperf_gui.support.cache.store import Cache
from bperf_gui.support.progress import Progress
from tests.formats.perf.writer import Recording, busy

PATHS = {1: "/", 2: "/system.slice/web.service", 3: "/kubepods/pod1"}


def in_groups(order="<", tail=0):
    """Process 10 stays in a group, 20 moves, 30's group is never described, and 40 runs only as 41."""
    recording = Recording(order, second_type=abi.CALLCHAIN | abi.GROUP_ID | tail)
    for an_id, path in PATHS.items():
        recording.side(abi.CGROUP, recording.pack("Q", an_id) + path.encode() + b"\0", 0)
    seen = [(10, 10, 2), (20, 20, 1), (0, 0, 1), (20, 21, 1), (20, 21, 3), (30, 30, 9), (40, 41, 3)]
    for time, (pid, tid, group) in enumerate(seen, 100):
        rest = recording.pack("3Q", 1, 0x401000, group) + recording.pack("Q", 4096) * tail.bit_count()
        recording.sample(time, tid=tid, pid=pid, rest=rest)
    return recording


def opened(folder, **recordings):
    cache, sources = Cache(enabled=False), {}
    for name, recording in recordings.items():
        (folder / name).write_bytes(recording.as_file())
        sources[name] = locate(folder / name, cache, Progress())
    source = of_hosts(sources, "both") if len(sources) > 1 else sources[name]
    return open_run(source, cache, "auto", True, Progress())


def groups_of(trace):
    return sorted(zip(trace.processes["pid"].tolist(), trace.control_groups, strict=True))


EXPECTED = [(10, PATHS[2]), (20, PATHS[3]), (30, ""), (40, PATHS[3])]


@pytest.mark.parametrize(("order", "tail"), [("<", 0), (">", abi.DATA_PAGE_SIZE | abi.CODE_PAGE_SIZE)])
def test_a_process_is_in_the_last_group_that_it_ran_in(tmp_path, order, tail):
    trace = opened(tmp_path, one=in_groups(order, tail))
    assert groups_of(trace) == EXPECTED
    assert trace.event_count == len(trace.events) == 7


def test_joined_hosts_keep_their_groups(tmp_path):
    trace = opened(tmp_path, front=busy(), back=in_groups())
    assert groups_of(trace) == sorted([(10, ""), *EXPECTED])
