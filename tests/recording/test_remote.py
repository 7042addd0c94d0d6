"""Other machines, each played by a second set of fake tracers behind `env`."""

import platform
import shutil
import tomllib

import pytest

from bperf_gui.recording.plan import Host, RecordingPlan, parse_host
from bperf_gui.recording.run import record
from bperf_gui.support.errors import BperfError, Cancelled
from bperf_gui.support.progress import Progress
from tests.recording.fakes import FakeMachine, write

HERE = platform.node().partition(".")[0]
TOOLS = {name: shutil.which(name) for name in ("env", "find", "mkfifo", "mktemp", "wc", "mkdir")}
# As the kernel does, these fill an instance, and remove one that is full.
MKDIR = f"""#!/bin/sh
{TOOLS["mkdir"]} "$@" || exit
case $1 in */instances/*) {TOOLS["mkdir"]} -p "$1/per_cpu/cpu0"; echo trace >"$1/trace"
  echo "overrun: ${{LOST:-0}}" >"$1/per_cpu/cpu0/stats" ;; esac
"""


@pytest.fixture
def back(tmp_path):
    with pytest.MonkeyPatch.context() as patch:
        machine = FakeMachine(tmp_path / "back's root", patch)
    for name, program in TOOLS.items():
        (machine.bin / name).unlink(missing_ok=True)
        if name != "mkdir":
            (machine.bin / name).symlink_to(program)
    write(machine.bin / "mkdir", MKDIR).chmod(0o755)
    write(machine.bin / "rmdir", '#!/bin/sh\nrm -r "$1"').chmod(0o755)
    (machine.root / "tmp").mkdir()
    places = {"PATH": machine.bin, "FAKE": machine.root, "TRACEFS_PATH": machine.tracefs}
    places["TMPDIR"] = machine.root / "tmp"
    machine.host = Host("back", (TOOLS["env"], *(f"{name}={place}" for name, place in places.items())))
    return machine


def left(back):
    return [name for name in back.leftovers() if name != "daemon"] + list((back.root / "tmp").iterdir())


def plan(tmp_path, *hosts, script="true", **options):
    return RecordingPlan((1, 2), tmp_path / "s", ("sh", "-c", script, "{load}"), hosts=hosts, **options)


@pytest.mark.parametrize(
    ("tracer", "file"), [("lttng", "back/kernel/metadata"), ("perf", "back.data"), ("ftrace", "back.txt")]
)
def test_the_first_tracer_that_works_there_is_run_and_fetched(
    back, fake, tmp_path, monkeypatch, tracer, file
):
    write(
        back.root / ("daemon" if tracer == "lttng" else "refuse-record" if tracer == "ftrace" else "none"), ""
    )
    monkeypatch.setenv("LOST", "57")

    recording = record(plan(tmp_path, back.host))

    assert recording.levels == {"load-1": 1, "load-2": 2}
    assert (tmp_path / "s/load-2" / file).read_text() == "trace\n"
    assert (tmp_path / "s/load-2" / HERE / "kernel/metadata").exists()
    assert recording.warnings[1].startswith(f"load-1/{file.partition('/')[0]} lost 57 ")
    assert tomllib.loads((tmp_path / "s/study.toml").read_text())["recording"]["other_hosts"] == {
        "back": tracer
    }
    assert left(back) == fake.leftovers() == []


def test_any_bytes_arrive_whole_and_this_machine_needs_no_tracer(back, fake, tmp_path):
    content = bytes(range(256)) * 5000
    (back.root / "content").write_bytes(content)
    perf = back.bin / "perf"
    perf.write_text(perf.read_text().replace("echo trace", 'cat "$FAKE/content"'))
    write(fake.proc / "mounts", "")

    assert record(plan(tmp_path, back.host, tracer="perf", remote_only=True)).tracer == "perf"

    assert [file.read_bytes() for file in (tmp_path / "s/load-1").glob("*.*")] == [content]
    assert (tmp_path / "s/load-1/containers/back.json").is_file()


@pytest.mark.parametrize("tracer", ["lttng", "perf", "ftrace"])
def test_a_failure_or_a_cancel_leaves_nothing_there(back, fake, tmp_path, tracer):
    write(back.root / "daemon", "")
    with pytest.raises(BperfError, match="status 7"):
        record(plan(tmp_path, back.host, script="exit 7", tracer=tracer))
    assert left(back) == []

    progress = Progress(lambda doing, _: doing.startswith("Saving") and progress.cancel())
    with pytest.raises(Cancelled):
        record(plan(tmp_path, back.host, tracer=tracer), progress)
    assert left(back) == [] and not (tmp_path / "s").exists()


@pytest.mark.parametrize(
    ("host", "message"),
    [
        ("far=sh -c 'echo No route to host >&2'", "load-1: far: its command ended: No route to host"),
        ("far=no-such-command", "far: cannot run no-such-command"),
        ("far", "--on takes a plain name and a command"),
        ("../far=true", "--on takes a plain name and a command"),
    ],
)
def test_a_host_out_of_reach_is_named(back, fake, tmp_path, host, message):
    with pytest.raises(BperfError, match=message):
        record(plan(tmp_path, back.host, parse_host(host)))
    assert left(back) == fake.leftovers() == []


def test_a_tracers_refusal_there_is_passed_on(back, fake, tmp_path):
    write(back.root / "refuse-record", "")
    with pytest.raises(BperfError, match=r"back: no tracer works there \(perf: .*refused"):
        record(plan(tmp_path, back.host, tracer="perf"))
