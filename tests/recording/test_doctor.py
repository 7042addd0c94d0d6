import shutil

import pytest

from bperf_gui.recording import machine
from bperf_gui.recording.plan import RecordingPlan
from bperf_gui.recording.tracers.doctor import diagnose, working_tracer
from bperf_gui.support.errors import BperfError
from tests.recording.fakes import write


def remedies():
    return {found.name: found.remedy for found in diagnose() if not found.works and found.name != "lttng-ust"}


def chosen(tmp_path, tracer=None):
    return working_tracer(RecordingPlan((1,), tmp_path / "study", ("true",), tracer)).name


def test_the_first_tracer_that_works_is_chosen(fake, tmp_path):
    assert remedies() == {}
    assert chosen(tmp_path) == "lttng"

    (fake.proc / "lttng").unlink()
    assert "lttng-modules" in remedies()["lttng"]
    assert chosen(tmp_path) == "perf"

    (fake.bin / "perf").unlink()
    assert "linux-perf" in remedies()["perf"]
    assert chosen(tmp_path) == "ftrace"

    write(fake.proc / "mounts", "")
    assert "mount -t tracefs" in remedies()["ftrace"]
    with pytest.raises(BperfError, match=r"no tracer works here.*tracefs is not mounted.*bperf doctor"):
        chosen(tmp_path)


def test_a_tracer_that_was_asked_for_is_never_replaced(fake, tmp_path):
    write(fake.bin / "perf", "#!/bin/sh\nexit 2")

    with pytest.raises(BperfError, match=r"perf is installed but does not run.*linux-tools"):
        chosen(tmp_path, "perf")


def test_a_plain_user_is_told_what_to_permit(fake, monkeypatch):
    monkeypatch.setattr(machine, "is_root", lambda: False)
    assert "group tracing" in remedies()["lttng"]
    assert "perf_event_paranoid=-1" in remedies()["perf"]

    write(fake.proc / "sys/kernel/perf_event_paranoid", "-1\n")
    write(fake.root / "daemon", "1")
    assert remedies() == {}

    shutil.rmtree(fake.tracefs / "events")
    assert remedies() == dict.fromkeys(["perf", "ftrace"], "run bperf record under sudo")


def test_modules_that_do_not_load_and_a_perf_without_tracepoints_are_passed_over(fake, tmp_path):
    (fake.proc / "lttng").unlink()
    write(fake.bin / "modinfo", "#!/bin/sh\necho lttng-tracer.ko")
    write(fake.bin / "modprobe", '#!/bin/sh\necho "$*" >>"$FAKE/calls"').chmod(0o755)
    assert chosen(tmp_path) == "lttng"
    assert fake.calls() == ["lttng-tracer", "--remove lttng-tracer"]

    write(fake.bin / "modprobe", "#!/bin/sh\necho 'ERROR: Key was rejected by service' >&2; exit 1")
    assert "do not load (Key was rejected by service)" in diagnose()[0].detail
    assert chosen(tmp_path) == "perf"

    write(fake.root / "build-options", "         libtraceevent: [ OFF ]  # HAVE_LIBTRACEEVENT\n")
    assert "without libtraceevent" in diagnose()[1].detail
    assert chosen(tmp_path) == "ftrace"
