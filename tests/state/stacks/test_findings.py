"""Findings name the code, and `bperf flame` gives it its time."""

import re
import subprocess

import pytest

from bperf_gui.behaviour.flames.tree import FrameRole
from bperf_gui.behaviour.flames.typical import CodePlace, Typical
from bperf_gui.behaviour.waits.resources import Resource, ResourceKind
from bperf_gui.inference.measures.code import Code, same_code
from bperf_gui.report.findings.code import pause_sentence, queue_sentence, runtime_remedy
from tests.state.stacks.printing import LIBC, Script

LOCK = Resource(ResourceKind.LOCK, "shop")


def stack(*functions):
    """Those that begin with a star are the program's own."""
    return Typical(
        tuple(
            CodePlace(one.lstrip("*"), FrameRole.PROGRAM if one[0] == "*" else FrameRole.RUNTIME)
            for one in functions
        )
    )


def test_the_finding_gives_the_line_that_waits_and_the_holders_function(recorded, bperf):
    finding = bperf("analyze", recorded / "study", "--json").json["indicators"][0]
    blamed = finding["resources"][0]
    assert (blamed["site"], blamed["site_file"], blamed["site_line"]) == (
        "books::Ledger::enter",
        "/src/ledger.cpp",
        19,
    )
    assert {"pthread_mutex_lock", "Shop.order"} <= set(blamed["waits_in"])
    assert (
        "Requests wait in `books::Ledger::enter` (ledger.cpp:19), whose holder is in `books::Ledger::audit` "
        "(ledger.cpp:17)." in finding["summary"]
    )


def test_folded_stacks_add_up_to_each_loads_latency(recorded, bperf):
    levels = bperf("analyze", recorded / "study", "--json").json["levels"]
    lines = [
        line.rsplit(" ", 2) for line in bperf("flame", recorded / "study", "--against", 1).out.splitlines()
    ]
    for column, level in (1, levels[0]), (2, levels[-1]):
        assert sum(int(line[column]) for line in lines) == pytest.approx(1e6 * level["response_ms"], rel=1e-4)
    frames, before, _ = max(lines, key=lambda line: int(line[2]) - int(line[1]))
    assert before == "0"
    assert frames.index("::enter") < frames.index("[behind the lock's holder]") < frames.index("::audit")
    assert "has no load 3; its loads are 1, 2, 4" in bperf("flame", recorded / "study", "--load", 3).refusal


def test_the_pdf_has_the_flame_graph(recorded, bperf, tmp_path):
    assert bperf("analyze", recorded / "study", "--pdf", tmp_path / "report.pdf").status == 0
    text = subprocess.run(["pdftotext", tmp_path / "report.pdf", "-"], capture_output=True, text=True).stdout
    assert "[behind the lock's holder]" in text.partition("What grew in a request from load 1 to load 4")[2]


def test_suspects_are_sampled_functions_where_calls_are_not_logged(sample, bperf):
    ranking = bperf("suspects", sample("three-tiers-hot-row"), "--json").json
    assert any(one["kind"] == "function" for one in ranking["suspects"])
    assert "instrument" not in bperf("suspects", sample("olb")).out


def test_polling_names_the_function_that_sleeps(tmp_path, bperf):
    script, time = Script(), 0
    for tid in range(11, 19):
        script.switch(time, 0, 10)
        script.event(
            time + 1, 10, "sched:sched_process_fork", f"comm=shop pid=10 child_comm=shop child_pid={tid}"
        )
        script.switch(time + 2, 10, tid)
        for _ in range(30):
            script.event(time + 10, tid, "syscalls:sys_enter_nanosleep", "rqtp: 0x7f00, rmtp: 0x00000000")
            script.switch(time + 20, tid, 0, f"nanosleep@{LIBC}", "Job::await_result", "serve")
            script.switch(time + 1000, 0, tid)
            script.event(time + 1005, tid, "syscalls:sys_exit_nanosleep", "0x0")
            time += 1000
        script.event(time + 10, tid, "sched:sched_process_exit", f"comm=shop pid={tid} prio=120")
        script.switch(time + 20, tid, 0, state="X")
        time += 100
    found = bperf("analyze", script.write(tmp_path / "load-1.txt"), "--requests", "thread", "--json").json
    polling = next(one for one in found["indicators"] if one["id"] == "polling")
    assert polling["summary"].endswith("It sleeps in `Job::await_result`.")
    assert polling["details"]["stack"] == ["nanosleep", "Job::await_result", "serve"]


def test_round_trips_have_the_stack_that_asks(sample, bperf):
    found = bperf("analyze", sample("three-tiers-hot-row"), "--json").json
    trips = next(one for one in found["indicators"] if one["id"] == "chatty-round-trips")
    assert "ngx_writev" in trips["details"]["stack"]  # and not the event loop, which awaits the answer
    assert trips["details"]["site"] is None  # nginx is not the user's code


def test_the_means_of_waiting_that_both_share_are_passed_over():
    code = Code(stack("poll", "*Wait", "*ProcSleep", "*LockRow"), stack("poll", "*Wait", "*pg_sleep"))
    assert (
        queue_sentence(LOCK, code)
        == "Requests wait in `ProcSleep` (from `LockRow`), whose holder is in `pg_sleep`."
    )
    assert code.site.function == "Wait"


def test_the_runtimes_waits_are_not_blamed_on_a_lock_of_the_program():
    collector = Code(stack("futex", "G1CollectedHeap::attempt_allocation_slow", "*Cart.add"))
    assert "garbage collector" in queue_sentence(LOCK, collector) and "heap" in runtime_remedy(collector)
    assert "garbage collector" in pause_sentence(
        stack("mark", "v8::internal::Heap::CollectGarbage", "*render")
    )
    assert Code(stack("futex", "take_gil", "*view")).is_interpreter_lock(False)
    assert not Code(stack("pthread_mutex_timedlock", "*Cache::get")).is_interpreter_lock(True)
    assert Code(stack("pthread_mutex_lock", "*hook", "malloc")).runtime is None


def test_locks_that_a_restart_has_moved_are_paired_by_their_stacks():
    def run(**addresses):
        return {
            Resource(ResourceKind.FUTEX, "shop", at): Code(stack("lock", f"*{site}"))
            for site, at in addresses.items()
        }

    pairs = same_code(run(cache=1, log=2, new=3), run(log=11, cache=12))
    assert [(ours.address, theirs.address) for ours, theirs in pairs] == [(1, 12), (2, 11)]


def in_script(file, *functions):
    """Innermost first. A star marks the user's own."""
    places = (
        CodePlace(name.lstrip("*"), FrameRole.PROGRAM if name[0] == "*" else FrameRole.LIBRARY, file, 1)
        for name in functions
    )
    return Typical(tuple(places))


def test_the_handler_that_blocks_asyncios_loop_is_named_with_what_it_calls():
    code = Code(holder=in_script("app.py", "recv", "*rate", "*price", "run_endpoint", "*middleware", "_run"))
    said = queue_sentence(Resource(ResourceKind.THREAD, "uvicorn"), code, is_event_loop=True)
    assert re.findall(r"`(\w+)`", said) == ["price", "rate"]


def test_a_mutex_of_rubys_is_not_its_global_lock():
    assert Code(stack("rb_native_cond_wait", "rb_vm_exec", "rb_mutex_synchronize")).is_interpreter_lock(True)
    assert not Code(stack("rb_native_cond_wait", "rb_mutex_synchronize")).is_interpreter_lock(True)
