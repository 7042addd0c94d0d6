"""Austin reads real Python processes that these tests start. Nothing is traced."""

import contextlib
import os
import subprocess
import sys
import threading
import time

import pytest

from bperf_gui.recording.processes import Process
from bperf_gui.recording.runtimes.interpreters import Samplers, sampling
from bperf_gui.recording.runtimes.rbspy import Rbspy
from bperf_gui.recording.waiting import wait_until
from bperf_gui.support.progress import Progress
from tests.recording.fakes import write

SERVICE = """\
import ctypes, os, sys, threading
ctypes.CDLL(None).prctl(0x59616D61, ctypes.c_ulong(-1))  # Lets a sibling read it under Yama.
def work():
    print(threading.get_native_id(), flush=True); threading.Event().wait()
threading.Thread(target=work, daemon=True).start()
sys.stdin.readline()
os.execv("/bin/cat", ["cat"])
"""

# It writes what rbspy 0.45 does, for a thread that lives and for one that does not.
RBSPY = """\
#!{python} -S
import gzip, json, signal, sys, time
options = dict(word.split("=") for word in sys.argv if "=" in word)
if sys.argv[1] == "record":
    signal.pthread_sigmask(signal.SIG_BLOCK, [signal.SIGINT])
    open(__file__ + ".ready", "w").close()
    frames = [("[c function]", None, None), ("Shop::Cart#add", "/app/cart.rb", 2), ("call", "/a.ru", 9)]
    trace = [dict(name=n, relative_path="(unknown)", absolute_path=p, lineno=l) for n, p, l in frames]
    with gzip.open(options["--raw-file"], "wt") as raw:
        print("rbspy02", file=raw)
        for thread in {thread}, 8:
            now = dict(zip(("secs_since_epoch", "nanos_since_epoch"), divmod(time.time_ns(), 10**9)))
            sample = dict(trace=trace, pid=1, thread_id=thread, time=now, on_cpu=False)
            print(json.dumps(sample, separators=(",", ":")), file=raw)
        signal.sigwait([signal.SIGINT])
"""


@pytest.fixture
def service(tmp_path):
    command = [sys.executable, "-S", write(tmp_path / "app.py", SERVICE)]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, bufsize=0) as process:
        yield process, int(process.stdout.readline())


def test_a_thread_is_read_with_its_line_its_id_and_the_traces_clock(service, tmp_path, monkeypatch):
    monkeypatch.setattr(
        "bperf_gui.recording.runtimes.austin._FULLEST", 0
    )  # So that readings come as they are made.
    (process, tid), told, began = service, [], time.monotonic_ns()
    with sampling([process.pid], told.append, Progress()) as samplers:
        assert wait_until(lambda: len(samplers.taken().samples) > 8, Progress(), 30)
    frames, stacks, samples, notes = samplers.taken()
    last = [sample for sample in samples if sample.tid == tid][-1]
    assert (str(tmp_path / "app.py"), "work", 4) in [frames[frame] for frame in stacks[last.stack]]
    assert began < last.after < last.before < time.monotonic_ns()
    assert ({sample.tid for sample in samples}, told, notes) == ({process.pid, tid}, [], [])


def test_rbspys_readings_get_the_kernels_thread_id_and_the_traces_clock(tmp_path):
    program = write(tmp_path / "rbspy", RBSPY.format(python=sys.executable, thread=threading.get_ident()))
    program.chmod(0o755)
    began = time.monotonic_ns()
    with contextlib.closing(Rbspy(str(program), Process(os.getpid()))) as rbspy:
        assert wait_until((tmp_path / "rbspy.ready").exists, Progress(), 30)
        rbspy.stop()
        (reading,) = rbspy.readings()
    assert reading.tid == threading.get_native_id() and began < reading.before < time.monotonic_ns()
    assert rbspy.frames(reading.stack) == [("/a.ru", "call", 9), ("/app/cart.rb", "Shop::Cart#add", 2)]


def test_what_was_read_around_an_exec_is_dropped_with_a_note(service):
    process, _ = service
    with contextlib.closing(Samplers([process.pid], print)) as samplers:
        samplers.attach(Progress())
        attached = time.monotonic_ns()
        time.sleep(0.05)
        process.stdin.write(b"\n")
        assert wait_until(lambda: Process(process.pid).name == "cat", Progress(), 30)
        samplers.collect()
    assert max(sample.before for sample in samplers.taken().samples) < attached
    assert len(samplers.taken().notes) == 1


@pytest.mark.parametrize(
    ("path", "remedy"),
    [
        ("/usr/bin/python3.14", "-X perf"),
        ("/usr/lib/libpython3.13t.so.1.0", "standard build"),
        ("/usr/bin/python2.7", "3.9 to 3.13"),
        ("/usr/lib/libruby-3.1.so.3.1.2", "install rbspy"),
    ],
)
def test_what_cannot_be_sampled_is_told_before_the_run_with_its_remedy(fake, path, remedy):
    write(fake.proc / "4242/maps", f"5000-6000 r-xp 00002000 00:2a 1    {path}\n")
    write(fake.proc / "4242/comm", "shop\n")
    told = []
    with sampling([4242], told.append, Progress()) as samplers:
        (warning,) = told
    assert "shop" in warning and remedy in warning
    assert (samplers.taken().samples, len(samplers.taken().notes)) == ([], 1)
