"""What `--stacks` asks of perf, and what is kept beside the traces."""

import json
import shutil
from pathlib import Path

import pytest

from bperf_gui.recording.code.gathering import Gatherer, foresee_there
from bperf_gui.recording.code.remote_code import RemoteCode
from bperf_gui.recording.plan import RecordingPlan
from bperf_gui.recording.run import dry_run
from bperf_gui.recording.shell import reached
from bperf_gui.support.errors import BperfError
from bperf_gui.support.progress import Progress
from bperf_gui.symbols.elf import read_elf
from bperf_gui.symbols.search import KERNEL, NO_SYMBOLS, Mapped, Search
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

    def gather(*paths):
        lines = []
        for path in paths:
            copy = write(process / "root" / path[1:], "")
            shutil.copy(PROGRAM, copy)
            lines.append(f"5000-6000 r-xp 00002000 00:2a {copy.stat().st_ino}    {path}\n")
        write(process / "maps", "".join(lines))
        write(process / "status", f"Uid:\t{process.stat().st_uid}\nNSpid:\t4242\t7\n")
        write(process / "comm", "shop\n")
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
    ("path", "advice"),
    [
        ("/usr/bin/node", "--perf-basic-prof"),
        ("/usr/share/dotnet/libcoreclr.so", "DOTNET_PerfMapEnabled"),
        ("/opt/jdk/lib/server/libjvm.so", "CAP_SYS_PTRACE"),
    ],
)
def test_a_busy_runtime_without_names_is_told_the_remedy(gathered, path, advice):
    (warning,) = gathered(path)[1]
    assert "shop" in warning and advice in warning


@pytest.mark.parametrize(("path", "is_told"), [("/app/shop", True), ("/usr/sbin/nginx", False)])
def test_a_stripped_server_of_the_users_is_told_before_any_load(fake, gathered, tmp_path, path, is_told):
    gathered(path)
    process, told = fake.proc / "4242", []
    (process / "exe").symlink_to(path)
    gatherer = Gatherer(RecordingPlan((1,), tmp_path / "other", ("true",), stacks=True), tmp_path, [])
    gatherer.foresee(told.append)
    assert not told  # It listens nowhere.

    write(process / "net/tcp", "heading\n 0: 00000000:1F90 00000000:0000 0A 0:0 0:0 0 0 0 77\n")
    (process / "fd").mkdir()
    (process / "fd/3").symlink_to("socket:[77]")
    gatherer.foresee(told.append)
    assert [path in warning for warning in told] == [True] * is_told


def test_another_machines_binaries_maps_and_kernel_come_through_its_shell(tmp_path):
    proc, study, told = tmp_path / "its proc", tmp_path / "study", []
    for pid, path in (42, "/app/node"), (43, "/usr/bin/python3.11"):
        shutil.copy(PROGRAM, write(proc / f"{pid}/root{path}", ""))
        write(proc / f"{pid}/maps", f"5000-6000 r-xp 00002000 00:2a {pid}    {path}\n")
        write(proc / f"{pid}/status", f"NSpid:\t{pid}\t7\n")
        write(proc / f"{pid}/comm", f"shop{pid}\n")
        write(proc / f"{pid}/task/{pid}/schedstat", "5 0 1")
    write(proc / "42/root/tmp/perf-7.map", "1000 20 JS:*render /app/a.js:4\nno line of a map\n")
    write(proc / "kallsyms", "ffffffff81000000 T _text\n")
    trace = write(study / "load-1/back.data", "")

    with reached(["env"], [], Progress()) as shell:
        there = RemoteCode("back", shell, Progress(), proc)
        foresee_there(there, told.append)
        write(proc / "42/task/42/schedstat", "900 0 2")
        Gatherer(RecordingPlan((1,), study, ("true",), stacks=True), study, []).gather_from(there, trace)

    search = Search(NO_SYMBOLS, trace)
    (kept,) = search.binaries(Mapped("/app/node", pid=42))
    assert kept.build_id == read_elf(Path(PROGRAM)).build_id and ".text" not in kept.sections
    assert search.jit_map(42).read_text() == "1000 20 JS:*render /app/a.js:4\n"
    assert next(search.kernel_lists(Mapped(KERNEL)))[0].read_text() == "ffffffff81000000 T _text\n"
    assert not search.has_copy(Mapped("/usr/bin/python3.11", pid=43))  # It did not run.
    assert ["shop43 on back" in warning for warning in told] == [True]
    assert sorted(path.name for path in trace.parent.iterdir()) == ["back.data", "symbols"]
