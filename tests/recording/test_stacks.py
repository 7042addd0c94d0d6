"""What `--stacks` asks of perf, and what is kept beside the traces."""

import json
import shutil

import pytest

from bperf_gui.recording.gathering import Gatherer
from bperf_gui.recording.plan import RecordingPlan
from bperf_gui.recording.run import dry_run
from bperf_gui.support.errors import BperfError
from bperf_gui.support.progress import Progress
from bperf_gui.symbols.elf import read_elf
from bperf_gui.symbols.search import NO_SYMBOLS, Mapped, Search
from tests.recording.fakes import write

PROGRAM = shutil.which("true")


@pytest.mark.parametrize(
    ("stacks", "copied", "chained"),
    [
        (False, [], []),
        (None, ["cpu-clock"], ["sched:sched_switch"]),
        (True, ["sched:sched_switch", "sched:sched_waking", "cpu-clock"], []),
    ],
)
def test_waits_copy_their_stacks_only_when_asked(fake, tmp_path, stacks, copied, chained):
    plan = RecordingPlan((1,), tmp_path / "study", ("true",), None if stacks else "perf", stacks=stacks)
    events = [word.removeprefix("--event=") for word in dry_run(plan)[-1].split()]
    assert [[one.split("/")[0] for one in events if how in one] for how in ("=dwarf", "=fp")] == [
        copied,
        chained,
    ]


def test_another_tracer_is_refused(tmp_path):
    with pytest.raises(BperfError, match="--stacks needs perf"):
        RecordingPlan((1,), tmp_path, ("true",), "lttng", stacks=True)


@pytest.fixture
def gathered(fake, tmp_path):
    """Gathers after a run of process 4242, which is pid 7 in its container and has these files mapped."""
    process, trace = fake.proc / "4242", tmp_path / "study/load-1.data"

    def gather(*paths, options=""):
        lines = []
        for path in paths:
            copy = write(process / "root" / path[1:], "")
            shutil.copy(PROGRAM, copy)
            lines.append(f"5000-6000 r-xp 00002000 00:2a {copy.stat().st_ino}    {path}\n")
        write(process / "maps", "".join(lines))
        write(process / "status", f"Uid:\t{process.stat().st_uid}\nNSpid:\t4242\t7\n")
        write(process / "comm", "shop\n")
        write(process / "cmdline", options)
        write(trace, "")
        warnings = []
        gatherer = Gatherer(RecordingPlan((1,), trace.parent, ("true",), stacks=True), trace.parent, warnings)
        gatherer.begin()
        write(process / "task/4242/schedstat", "900000000 0 1")
        gatherer.gather(trace, Progress())
        return Search(NO_SYMBOLS, trace), warnings

    return gather


def test_a_containers_binary_and_map_are_kept_under_the_hosts_pid(fake, gathered):
    write(fake.proc / "4242/root/tmp/perf-7.map", "1000 20 JS:*render /app/a.js:4\nno line of a map\n")
    search, warnings = gathered("/app/node")

    (kept,) = search.binaries(Mapped("/app/node", pid=4242))
    assert (kept.build_id, kept.segments) == (
        read_elf(fake.bin / "true").build_id,
        read_elf(fake.bin / "true").segments,
    )
    assert ".eh_frame" in kept.sections and not {".text", ".rodata", ".data"} & kept.sections
    assert (search.jit_map(4242).read_text(), warnings) == ("1000 20 JS:*render /app/a.js:4\n", [])
    assert search.binaries(Mapped("/app/node", pid=4243)) == []
    assert "/app/node" in json.loads((search.jit_map(4242).parent / "binaries.json").read_text())["4242"]


def test_a_link_in_place_of_a_map_is_not_followed(fake, gathered, tmp_path):
    (fake.proc / "4242/root/tmp").mkdir(parents=True)
    (fake.proc / "4242/root/tmp/perf-7.map").symlink_to(write(tmp_path / "other", "1000 20 private\n"))
    assert gathered("/app/shop")[0].jit_map(4242) is None


@pytest.mark.parametrize(
    ("path", "options", "advice"),
    [
        ("/usr/bin/node", "", "--perf-basic-prof"),
        ("/opt/jdk/lib/server/libjvm.so", "", "-XX:+PreserveFramePointer"),
        ("/opt/jdk/lib/server/libjvm.so", "-XX:+PreserveFramePointer", "jcmd"),
    ],
)
def test_a_runtime_without_a_map_is_told_which_flag_it_needs(gathered, path, options, advice):
    (warning,) = gathered(path, options=options)[1]
    assert "shop" in warning and advice in warning
