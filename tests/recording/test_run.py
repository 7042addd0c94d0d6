import datetime
import os
import signal
import socket
import sys
import tomllib
from concurrent.futures import ThreadPoolExecutor

import pytest

from bperf_gui.recording import machine
from bperf_gui.recording.plan import RecordingPlan
from bperf_gui.recording.run import record
from bperf_gui.support.errors import BperfError, Cancelled
from bperf_gui.support.progress import Progress
from tests.recording.fakes import eventually, write

SUFFIXES = {"lttng": "", "perf": ".data", "ftrace": ".txt"}
each_tracer = pytest.mark.parametrize("tracer", SUFFIXES)

# Starts a daemon, which leaves the command's process group and session.
DAEMONISE = """setsid sh -c 'echo $$ >"$FAKE/stray-pid"; exec sleep 600' &
until [ -s "$FAKE/stray-pid" ]; do sleep 0.01; done"""


@pytest.fixture
def study(tmp_path):
    return tmp_path / "new" / "study"


def plan(study, script, loads=(1, 2), **options):
    return RecordingPlan(loads, study, ("sh", "-c", script, "sh", "{load}"), **options)


def contents(folder):
    return sorted(path.name for path in folder.iterdir() if path.name != "symbols")


def manifest(study):
    return tomllib.loads((study / "study.toml").read_text())


@each_tracer
def test_each_load_becomes_a_trace_and_the_output_goes_to_a_log(fake, study, tracer, capfd):
    recording = record(plan(study, 'echo "out $1"; echo "err $1" >&2', tracer=tracer, process="shop"))

    levels = {f"load-{load}{SUFFIXES[tracer]}": load for load in (1, 2)}
    assert (recording.levels, recording.warnings) == (levels, [])
    assert contents(study) == [*levels, "study.toml"]
    assert (manifest(study)["loads"], manifest(study)["process"]) == (levels, "shop")
    assert manifest(study)["recording"]["tracer"] == tracer
    assert (recording.logs / "workload.log").read_text() == "# load-1\nout 1\nerr 1\n# load-2\nout 2\nerr 2\n"
    assert capfd.readouterr() == ("", "")
    assert fake.leftovers() == []


def test_warm_ups_are_not_traced_and_repeats_are(fake, study):
    script = 'echo "$1:$(ls "$FAKE/sessions" | grep -c bperf)" >>"$FAKE/runs"'

    recording = record(plan(study, script, warm_up=1, repeats=2))

    assert (fake.root / "runs").read_text().split() == ["1:0", "1:1", "2:0", "2:1", "1:1", "2:1"]
    assert list(recording.levels) == ["load-1-run-1", "load-2-run-1", "load-1-run-2", "load-2-run-2"]


def test_arguments_reach_the_command_as_they_are(fake, study):
    odd = os.fsdecode(b"$(touch x); '\xff")
    recording = record(RecordingPlan((3,), study, ("sh", "-c", 'printf %s "$1"', "sh", odd), "ftrace"))

    assert (recording.logs / "workload.log").read_bytes() == b"# load-3\n$(touch x); '\xff"
    assert manifest(study)["recording"]["command"] == ["sh", "…"]


def test_ftrace_changes_only_its_own_instance(fake, study):
    record(plan(study, "true", tracer="ftrace", buffer_mib=2))

    assert (fake.settings["buffer_size_kb"], fake.settings["tracing_on"]) == ("2048", "0")
    assert {"sched:sched_switch", "syscalls:*"} <= set(fake.settings["set_event"].split())
    assert contents(fake.tracefs) == ["buffer_size_kb", "events", "instances"]
    assert (fake.tracefs / "buffer_size_kb").read_text() == "7 (expanded: 1408)\n"


def test_the_main_ftrace_buffer_keeps_the_size_that_it_was_promised(fake, study):
    write(fake.root / "forget-to-expand", "")

    record(plan(study, "true", loads=(1,), tracer="ftrace"))

    assert (fake.tracefs / "buffer_size_kb").read_text() == "1408"


@each_tracer
def test_lost_events_are_told_with_the_remedy(fake, study, tracer, monkeypatch):
    monkeypatch.setenv("LOST", "57")

    (warning,) = record(plan(study, "true", loads=(8,), tracer=tracer, buffer_mib=4)).warnings

    assert warning.startswith(f"load-8{SUFFIXES[tracer]} lost 57 ")
    assert "--buffer-mib 16" in warning
    assert manifest(study)["recording"]["warnings"] == [warning]


@each_tracer
def test_a_failing_command_keeps_the_finished_levels(fake, study, tracer):
    script = f'[ "$1" = 1 ] && exit\n{DAEMONISE}\necho "refused" >&2; exit 7'

    with pytest.raises(BperfError, match=r"load-2: .* status 7: refused \(load-1.* kept in"):
        record(plan(study, script, loads=(1, 2, 4), tracer=tracer))

    assert contents(study) == [f"load-1{SUFFIXES[tracer]}", "study.toml"]
    assert list(manifest(study)["loads"].values()) == [1]
    assert fake.leftovers() == []


@each_tracer
def test_cancelling_from_another_thread_keeps_the_finished_levels(fake, study, tracer):
    progress = Progress()
    with ThreadPoolExecutor() as worker:
        script = f'[ "$1" = 1 ] && exit\n{DAEMONISE}\necho $$ >"$FAKE/workload-pid"; sleep 600'
        outcome = worker.submit(record, plan(study, script, tracer=tracer), progress)
        try:
            eventually(lambda: (fake.root / "workload-pid").exists() or outcome.done())
        finally:
            progress.cancel()

    with pytest.raises(Cancelled) as stop:
        outcome.result()
    assert list(stop.value.recording.levels.values()) == [1]
    assert contents(study) == [f"load-1{SUFFIXES[tracer]}", "study.toml"]
    assert fake.leftovers() == []


@pytest.mark.parametrize(
    ("tracer", "step"),
    [
        ("lttng", "create"),
        ("lttng", "enable-event"),
        ("lttng", "stop"),
        ("perf", "record"),
        ("ftrace", "trace_clock"),
    ],
)
def test_a_failing_tracer_leaves_all_as_it_was(fake, study, tracer, step):
    write(fake.root / f"refuse-{step}", "")

    with pytest.raises(BperfError, match=step):
        record(plan(study, "true", tracer=tracer))

    assert not study.parent.exists()
    assert fake.leftovers() == []


def test_a_missing_program_is_named(fake, study):
    with pytest.raises(BperfError, match="'no-such' cannot be run: No such file"):
        record(RecordingPlan((1,), study, ("no-such",)))

    assert fake.leftovers() == []


def test_the_time_limit_stops_even_a_command_that_ignores_it(fake, study):
    script = 'trap "" TERM; echo $$ >"$FAKE/workload-pid"; sleep 600'

    recording = record(plan(study, script, loads=(1,), time_limit=0.5))

    assert recording.levels == {"load-1": 1}
    assert recording.warnings == ["load-1 was stopped at the time limit of 0.5 s"]
    assert fake.leftovers() == []


def test_existing_output_is_not_touched(fake, study):
    write(study / "load-1", "mine")

    for output in study, study / "load-1":
        with pytest.raises(BperfError, match="already exists"):
            record(plan(output, "true"))

    assert contents(study) == ["load-1"]
    assert (study / "load-1").read_text() == "mine"


def test_somebody_elses_daemon_and_session_are_not_touched(fake, study):
    for name in "daemon", "sessions/theirs", "home/.lttngrc":
        write(fake.root / name, "theirs")

    with pytest.raises(BperfError):
        record(plan(study, '[ "$1" = 1 ]'))

    assert fake.leftovers() == [".lttngrc", "daemon", "theirs"]
    assert (fake.root / "home/.lttngrc").read_text() == "theirs"
    assert all("bperf-" in call for call in fake.calls() if call != "lttng list")


@pytest.mark.filterwarnings("ignore::ResourceWarning")
def test_our_daemon_stays_if_somebody_has_begun_to_use_it(fake, study):
    (warning,) = record(plan(study, 'touch "$FAKE/sessions/theirs"')).warnings

    daemon = int((fake.root / "daemon").read_text())
    os.kill(daemon, signal.SIGTERM)
    assert f"({daemon}) is left running" in warning


def test_the_server_listens_before_the_first_run_and_ends_after_the_last(fake, study):
    with socket.create_server(("127.0.0.1", 0)) as taken:
        address = taken.getsockname()
        with pytest.raises(BperfError, match="already in use"):
            record(plan(study, "true", server=("true",), server_port=address[1]))
    serve = f"import socket, time; time.sleep(0.3); s = socket.create_server({address}); time.sleep(600)"
    ask = f"import socket; socket.create_connection({address})"
    command, server = (sys.executable, "-c", ask, "{load}"), (sys.executable, "-c", serve)

    recording = record(RecordingPlan((1, 2), study, command, server=server, server_port=address[1]))

    assert len(recording.levels) == 2
    with pytest.raises(ConnectionRefusedError):
        socket.create_connection(address)


def test_a_server_that_daemonises_is_stopped_too(fake, study):
    script = 'until [ -s "$FAKE/stray-pid" ]; do sleep 0.01; done; kill -0 $(cat "$FAKE/stray-pid")'

    assert len(record(plan(study, script, server=("sh", "-c", DAEMONISE), server_wait=0)).levels) == 2
    assert fake.leftovers() == []


def test_a_server_that_dies_ends_the_recording(fake, study):
    with pytest.raises(BperfError, match="the server 'sh' ended with status 3: no memory"):
        record(plan(study, "sleep 600", server=("sh", "-c", "echo no memory; exit 3"), server_wait=0))

    assert fake.leftovers() == []


@pytest.mark.skipif(os.geteuid() != 0, reason="only root can become another user")
def test_under_sudo_the_command_and_the_study_are_the_calling_users(fake, study, monkeypatch):
    monkeypatch.setenv("SUDO_UID", "54321")
    monkeypatch.setenv("SUDO_GID", "54322")

    recording = record(RecordingPlan((1,), study, ("/bin/sh", "-c", "/usr/bin/id -u; /usr/bin/id -G")))

    assert (recording.logs / "workload.log").read_text() == "# load-1\n54321\n54322\n"
    assert {path.stat().st_uid for path in (study.parent, study, *study.rglob("*"), recording.logs)} == {
        54321
    }
    assert study.parent.parent.stat().st_uid == 0


def test_a_tracer_that_does_not_start_gives_way_to_the_next(fake, study):
    write(fake.root / "refuse-enable-channel", "")

    recording = record(plan(study, "true"))

    assert list(recording.levels) == ["load-1.data", "load-2.data"]
    assert "lttng did not start, so perf was used" in recording.warnings[0]
    assert fake.leftovers() == []


def test_ftrace_copies_none_of_what_programs_write(fake, study):
    record(plan(study / "old", "true", tracer="ftrace"))
    assert "syscall_user_buf_size" not in fake.settings

    write(fake.tracefs / "syscall_user_buf_size", "63\n")
    record(plan(study / "new", "true", tracer="ftrace"))
    assert fake.settings["syscall_user_buf_size"] == "0"


@each_tracer
def test_what_is_running_is_recorded_until_it_is_cancelled(fake, study, tracer):
    progress = Progress(lambda doing, _: doing.startswith("Recording for") and progress.cancel())

    recording = record(RecordingPlan((), study, (), tracer, duration=600), progress)

    assert recording.levels == {f"trace{SUFFIXES[tracer]}": None}
    how = manifest(study)["recording"]
    assert (how["host"], how["duration"]) == (socket.gethostname(), 600)
    assert datetime.datetime.fromisoformat(how["date"]).tzinfo
    assert fake.leftovers() == []


@pytest.mark.parametrize(("paranoid", "calls"), [(2, False), (1, True)])
def test_a_plain_user_records_their_own_process(fake, study, monkeypatch, paranoid, calls):
    monkeypatch.setattr(machine, "is_root", lambda: False)
    write(fake.proc / "sys/kernel/perf_event_paranoid", f"{paranoid}\n")
    write(fake.proc / "77/stat", "77 (shop) S 1")

    recording = record(RecordingPlan((8,), study, (), duration=0.01, pids=(77,)))

    command = fake.calls()[0]
    assert "--pid=77" in command and "--switch-events" in command and "--all-cpus" not in command
    assert ("raw_syscalls" in command, "no request can be found" in recording.warnings[0]) == (
        calls,
        not calls,
    )
    assert recording.levels == {"load-8.data": 8}
    with pytest.raises(BperfError, match="there is no process 78"):
        record(RecordingPlan((), study / "other", (), duration=1, pids=(78,)))
