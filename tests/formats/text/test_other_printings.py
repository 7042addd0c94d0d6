"""Texts that lack a column, have more records, or come from another tool."""

import pytest

from bperf_gui.formats.reader import Recording
from bperf_gui.support.errors import BperfError
from tests.formats.text.reading import ftrace, perf

SWITCH = "prev_comm=a prev_pid=7 prev_prio=120 prev_state=S ==> next_comm=b next_pid=8 next_prio=120"


def test_simpleperf_leaves_out_leading_zeros(read):
    frames = "          401100\ttake_lock (/opt/app)\n          401200\tmain (/opt/app)\n\n"
    trace = read(
        "".join(f"app\t7 [001] {time}:\t\t1000 task-clock:u:\n{frames}" for time in ("4.999900", "5.50"))
    )
    assert trace.rows["time"].tolist() == [4_999_900_000, 5_000_050_000]
    assert trace.fields(1)["stack"] == ["401100 take_lock (/opt/app)", "401200 main (/opt/app)"]
    assert not trace.warnings


@pytest.mark.parametrize(
    "line",
    [
        "app  7 cpu-clock: \n\t401100 main (/opt/app)\n\n",
        f"app 7/7 [001] sched:sched_switch: {SWITCH}\n",
        f"sched_switch: {SWITCH}\n",
    ],
)
def test_a_text_without_times_says_so(read, line):
    with pytest.raises(BperfError, match="have no times"):
        read(line * 3)


@pytest.mark.parametrize("position", [0, 2])
def test_off_cpu_totals_do_not_stretch_the_trace(read, position):
    lines = [perf("e: x=1", 5), perf("e: x=1", 9)]
    lines.insert(position, "app 7 [000] 18446744069.414584320:   41000000 offcpu-time: \n")
    trace = read("".join(lines))
    assert (trace.rows["time"].tolist(), trace.names[-1], trace.warnings) == (
        [5000, 9000, 9000],
        "offcpu-time",
        [],
    )


def test_time_on_a_cpu_is_unknown_without_the_cpu_column(bperf, tmp_path):
    (file := tmp_path / "perf.txt").write_text(f"a 7/7 1.000000: sched:sched_switch: {SWITCH}\n" * 2)
    outcome = bperf("threads", file, "--json")
    assert [one["on_cpu_ns"] for one in outcome.json["threads"]] == [None]
    assert "no CPU column" in outcome.err


@pytest.mark.parametrize("cpu", ["[001]", ""])
def test_switch_records_are_the_schedule(bperf, tmp_path, cpu):
    records = [
        "PERF_RECORD_SWITCH IN",
        "1 cpu-clock:",
        "PERF_RECORD_SWITCH OUT preempt",
        "PERF_RECORD_SWITCH IN",
    ]
    records += ["PERF_RECORD_EXIT(7:7):(1:1)"]
    lines = [f"app 7/7 {cpu} 1.00000{time}: {record}\n" for time, record in enumerate(records)]
    (file := tmp_path / "perf.txt").write_text("".join(lines))
    assert [one["on_cpu_ns"] for one in bperf("threads", file, "--json").json["threads"]] == [3000]
    assert bperf("info", file, "--json").json["events"] == 1


def test_ftraces_option_fields(read):
    switch = "prev_comm=a prev_pid=0x35f (863) prev_prio=0x78 (120) prev_state=0x1 (1) "
    switch += "next_comm=b c next_pid=0x0 (0) next_prio=0xffffffff (-1)"
    trace = read(
        ftrace(f"sched_switch: {switch}") + ftrace("sys_exit: id=0xca (202) ret=0xfffffffffffffff5 (-11)")
    )
    assert list(trace.fields(0).values()) == ["a", 863, 120, 1, "b c", 0, -1]
    assert trace.fields(1) == {"id": 202, "ret": -11}


def test_a_sockets_cookie_is_hexadecimal(read):
    assert read(perf("tcp:tcp_rcv_space_adjust: sport=80 sock_cookie=10")).fields(0)["sock_cookie"] == 16


def test_the_header_tells_of_the_recording(read):
    header = "# captured on    : Fri Dec  4 12:51:44 2026\n"
    header += "# hostname : db1\n# os release : 6.1.0\n# cmdline : perf record -a \n"
    made = read(header + perf("e: x=1")).reader.recording
    assert made == Recording("db1", "6.1.0", "2026-12-04T12:51:44", "perf record …")


@pytest.mark.parametrize("encoding", ["utf-16-le", "utf-32", "utf-32-be"])
def test_wide_encodings(read, encoding):
    assert read(perf("e: x=é").encode(encoding)).fields(0) == {"x": "é"}


def test_a_hole_of_nuls_is_no_wide_encoding(read):
    assert len(read(bytes(4096) + b"\n" + ftrace("e: x=1").encode() * 30).rows) == 30
