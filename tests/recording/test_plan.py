import shlex
import shutil
from pathlib import Path

import pytest

from bperf_gui.recording.plan import RecordingPlan, split_command
from bperf_gui.recording.run import dry_run
from bperf_gui.study.naming import parse_loads
from bperf_gui.support.errors import BperfError
from tests.recording.fakes import write


def plan(**changes):
    return RecordingPlan(
        **{"loads": (1, 4), "output": Path("/nowhere/s"), "command": ("ab", "-c{load}")} | changes
    )


def test_only_the_load_is_filled_in():
    command = plan(command=("{load}x{load}", "{other}", "$HOME", "json={results}")).command_at(4, Path("/r"))
    assert command == ("4x4", "{other}", "$HOME", "json=/r")


def test_repeats_go_round_the_loads():
    names = [run.name for run in plan(repeats=2).runs()]
    assert names == ["load-1-run-1", "load-4-run-1", "load-1-run-2", "load-4-run-2"]


@pytest.mark.parametrize(
    ("changes", "cause"),
    [
        ({"loads": ()}, "--loads"),
        ({"loads": (0, 1)}, "--loads"),
        ({"loads": (2, 2)}, "--repeats"),
        ({"command": ()}, "no command"),
        ({"command": ("ab",)}, "no {load}"),
        ({"command": ("a\0", "{load}")}, "NUL"),
        ({"tracer": "strace"}, "lttng, perf, ftrace"),
        ({"requests": "acept"}, "acept"),
        ({"repeats": 0}, "--repeats"),
        ({"warm_up": -1}, "--warm-up"),
        ({"time_limit": float("nan")}, "--time-limit"),
        ({"server_wait": -1}, "--server-wait"),
        ({"server_port": 80}, "needs --server"),
        ({"server": ("s",), "server_port": 70000}, "65535"),
        ({"server": ("s", "{load}")}, "one server"),
        ({"buffer_mib": 0}, "--buffer-mib"),
        ({"user_space_only": True}, "would record nothing"),
        ({"malloc": True, "tracer": "perf"}, "--tracer lttng"),
    ],
)
def test_a_plan_that_makes_no_sense_is_refused(changes, cause):
    with pytest.raises(BperfError, match=cause):
        plan(**changes)


def test_typed_text_is_split_and_never_expanded():
    assert parse_loads("1, 2,16") == (1, 2, 16)
    assert split_command("serve 'a b' $(id) *") == ("serve", "a b", "$(id)", "*")
    with pytest.raises(BperfError, match="whole numbers"):
        parse_loads("1,two")
    with pytest.raises(BperfError, match="no closing quotation"):
        split_command("serve 'a")


@pytest.mark.parametrize("tracer", ["lttng", "perf", "ftrace"])
def test_a_dry_run_quotes_its_words_and_changes_nothing(fake, tmp_path, tracer):
    lines = dry_run(plan(tracer=tracer, output=tmp_path / "my study", command=("echo", "a; b {load}")))

    commands = [shlex.split(line, comments=True) for line in lines]
    assert [words[-1] for words in commands if words[-2:-1] == ["echo"]] == ["a; b 1", "a; b 4"]
    assert any(f"{tmp_path}/my study/load-4" in word for words in commands for word in words)
    assert not (tmp_path / "my study").exists()
    assert not (fake.root / "calls").exists()
    assert fake.leftovers() == []


def test_the_preloads_go_to_the_server_if_there_is_one(fake):
    def preloaded(**changes):
        return [line.split()[2] for line in dry_run(plan(malloc=True, **changes)) if "ust-fork" in line]

    assert preloaded() == ["ab", "ab"]
    assert preloaded(server=("nginx",)) == ["nginx"]


@pytest.mark.parametrize("tracer", ["perf", "ftrace"])
def test_tracepoints_that_the_kernel_lacks_are_left_out(fake, tracer):
    shutil.rmtree(fake.tracefs / "events/tcp")
    shutil.rmtree(fake.tracefs / "events/syscalls")

    script = "\n".join(dry_run(plan(tracer=tracer)))

    assert "sched:sched_waking" in script
    assert "raw_syscalls:sys_exit" in script
    assert "tcp_retransmit_skb" not in script


@pytest.mark.parametrize(
    ("free_mib", "asked", "given"), [(64000, None, 32), (800, None, 16), (8, None, 1), (8, 100, 128)]
)
def test_buffers_fit_the_free_memory_unless_asked_for(fake, monkeypatch, free_mib, asked, given):
    monkeypatch.setattr("os.cpu_count", lambda: 4)
    write(fake.proc / "meminfo", f"MemAvailable: {free_mib * 1024} kB\n")

    assert f"--mmap-pages={given}M" in dry_run(plan(tracer="perf", buffer_mib=asked))[-1]
