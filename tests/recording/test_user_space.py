"""Real recordings with LTTng-UST, which needs no kernel module. babeltrace2 reads them back."""

import fcntl
import json
import re
import subprocess
import sys
from pathlib import Path

import pytest

from bperf_gui.recording.plan import RecordingPlan
from bperf_gui.recording.run import record

PROGRAM = """
#include <stdlib.h>
#include <sys/wait.h>
#include <unistd.h>
void *volatile kept;
void allocate(int count, int size) { while (count--) kept = malloc(size), free(kept); }
int main(int argc, char **argv) {
    allocate(atoi(argv[1]), 12345);
    if (!fork()) allocate(1, 54321), exit(0);
    return wait(NULL) < 0;
}
"""
# An event that is larger than a sub-buffer is always discarded.
SHOUTER = """
#include <lttng/tracef.h>
int main(void) {
    for (int i = 0; i < 3; i++) tracef("%200000d", i);
    tracef("done");
}
"""


def run(*command, **options):
    return subprocess.run(command, capture_output=True, text=True, **options)


@pytest.fixture(autouse=True)
def one_at_a_time():
    """Root's session daemon is one for the whole machine, and tests may run side by side."""
    with Path(__file__).open() as this_file:
        fcntl.flock(this_file, fcntl.LOCK_EX)
        yield


def sessions():
    listing = run("lttng", "--no-sessiond", "list")
    return listing.returncode, listing.stdout


def test_a_real_user_space_recording_holds_what_the_program_did(tmp_path):
    program, study = tmp_path / "allocator", tmp_path / "a study"
    run("gcc", "-finstrument-functions", "-x", "c", "-", "-o", program, input=PROGRAM, check=True)
    before = sessions()
    options = {"malloc": True, "functions": True, "user_space_only": True, "buffer_mib": 1}

    recording = record(RecordingPlan((3, 50), study, (str(program), "{load}"), **options))

    assert (recording.levels, recording.warnings) == ({"load-3": 3, "load-50": 50}, [])
    assert sessions() == before
    for name, load in recording.levels.items():
        events = run("babeltrace2", study / name, check=True).stdout
        parent = re.findall(r'vpid = (\d+), procname = "allocator", ip = \w+ }, { size = 12345,', events)
        (child,) = re.findall(r'vpid = (\d+), procname = "allocator", ip = \w+ }, { size = 54321,', events)
        assert len(parent) == load
        assert child not in parent
        assert events.count("func_entry") == 3
        assert re.search(rf'bin_info.*path = "{re.escape(str(program))}"', events)
        assert not (study / name / "kernel").exists()


def test_events_that_lttng_really_lost_are_counted(tmp_path):
    program = tmp_path / "shouter"
    run("gcc", "-x", "c", "-", "-o", program, "-llttng-ust", input=SHOUTER, check=True)
    options = {"user_events": ("lttng_ust_tracef:*",), "user_space_only": True, "buffer_mib": 1}

    (warning,) = record(RecordingPlan((1,), tmp_path / "study", (str(program),), **options)).warnings

    assert warning.startswith("load-1 lost 3 events")


def test_the_command_records_and_then_prints_the_findings(tmp_path):
    program = tmp_path / "allocator"
    run("gcc", "-x", "c", "-", "-o", program, input=PROGRAM, check=True)
    options = "--loads=1,2", f"--output={tmp_path}/study", "--malloc", "--user-space-only", "--buffer-mib=1"

    done = run(sys.executable, "-m", "bperf_gui", "record", *options, "--json", "--", program, "{load}")

    assert done.returncode == 0, done.stderr
    report = json.loads(done.stdout)
    assert [level["load"] for level in report["levels"]] == [1, 2]
    verdicts = {indicator["id"]: indicator["verdict"] for indicator in report["indicators"]}
    assert verdicts["execution-serialization"] == "cannot-tell"
