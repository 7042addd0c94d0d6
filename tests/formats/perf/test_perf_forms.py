"""Every form of perf.data, and every way in which one is incomplete."""

import ipaddress
import json
import random
import subprocess
import sys

import numpy as np
import pytest

from bperf_gui.formats.perf import abi
from bperf_gui.formats.perf.side_records import NewSpace
from bperf_gui.formats.reader import IN_HARD_IRQ, IN_SOFT_IRQ, Loss
from bperf_gui.formats.reader import Recording as Made
from bperf_gui.inputs.packing import zstd_module
from bperf_gui.support.errors import BperfError
from tests.formats.perf.writer import Recording, busy


def compressed(kind, pipe=False):
    recording = busy()
    recording.compress(kind)
    return recording.as_pipe() if pipe else recording.as_file(27)


FORMS = {
    "big-endian": lambda: busy(order=">").as_file(),
    "the oldest descriptions": lambda: busy(attr_bytes=64).as_file(),
    "descriptions from the future": lambda: busy(attr_bytes=200).as_file(),
    "pipe": lambda: busy().as_pipe(),
    "big-endian pipe": lambda: busy(order=">", attr_bytes=144).as_pipe(),
    "compressed": lambda: compressed(abi.COMPRESSED),
    "compressed, as newer perfs do": lambda: compressed(abi.COMPRESSED2),
    "compressed pipe": lambda: compressed(abi.COMPRESSED2, pipe=True),
}


def everything(trace):
    return trace.table(), [trace.fields(index) for index in range(len(trace.rows))]


def asked(bperf, *arguments):
    return bperf(*arguments, "--json").json


def test_events_come_in_time_order_with_their_fields(read):
    trace = read(busy().as_file())
    assert trace.rows["time"].tolist() == sorted(
        [*range(100, 140), *range(108, 140, 10), *range(109, 140, 10)]
    )
    assert trace.head(1) == ("server", 10, 10, 1, 0, 101, "test:probe")
    assert trace.fields(1) == {
        "level": -101,
        "name": "n101",
        "peer": "10.0.1.101:80",
        "state": "SHUT",
        "hidden": 9,
    }
    assert trace.slots(1) == list(trace.fields(1).values())
    stack = ["401000 [unknown] ([unknown])", "402000 [unknown] ([unknown])"]
    assert trace.fields(9) == {"period": 1000, "ip": 0x401000, "stack": stack}
    assert (trace.reader.architecture, trace.reader.recording) == ("s390x", Made("db1", "6.12.0"))


@pytest.mark.parametrize("form", FORMS)
def test_the_form_changes_nothing(read, form):
    trace = read(FORMS[form]())
    assert everything(trace) == everything(read(busy().as_file()))
    assert (trace.warnings, trace.losses, trace.reader.recording.host) == ([], [], "db1")


def test_a_folder_is_one_trace_and_a_missing_file_is_named(bperf, tmp_path):
    recording = busy()
    samples, recording.records = recording.records[1:], recording.records[:1]
    (folder := tmp_path / "perf.data").mkdir()
    (folder / "data").write_bytes(recording.as_file(24))
    for number in 0, 1:
        (folder / f"data.{number}").write_bytes(b"".join(samples[number::2]))
    assert asked(bperf, "info", folder)["events"] == asked(bperf, "info", folder / "data.1")["events"] == 48
    (folder / "data.0").unlink()
    assert "lacks data.0" in asked(bperf, "info", folder)["warnings"][0]
    (folder / "data.1").unlink()
    assert "not beside it" in bperf("info", folder).err


def test_standard_input():
    command = [sys.executable, "-m", "bperf_gui", "info", "-", "--json"]
    done = subprocess.run(command, input=busy().as_pipe(), capture_output=True, check=True)
    assert json.loads(done.stdout)["events_by_name"] == {"test:probe": 40, "cpu-clock": 8}


def test_addresses_in_slots_are_printed_as_in_fields(read):
    chance, recording = random.Random(1), Recording()
    groups = (chance.choices([0, 0, 0, 1, 0xFFFF, 0xAB0], k=8) for _ in range(500))
    addresses = [b"".join(group.to_bytes(2) for group in some) for some in groups]
    addresses += [
        ipaddress.ip_address(text).packed for text in ("::", "::1", "::ffff:127.0.0.1", "255.0.10.100")
    ]
    for time, address in enumerate(addresses):
        recording.probe(time, address=address, port=chance.randrange(10 ** chance.randint(1, 5)) % 65536)
    trace = read(recording.as_file())
    peers = [trace.slots(index)[2] for index in range(len(addresses))]
    assert peers == [trace.fields(index)["peer"] for index in range(len(addresses))]
    assert peers[-2].startswith("[::ffff:127.0.0.1]:")


def test_interrupt_context(read):
    recording = Recording()
    for flags in 0x01, 0x09, 0x10:
        recording.probe(flags, flags=flags)
    assert read(recording.as_file()).rows["flags"].tolist() == [0, IN_HARD_IRQ, IN_SOFT_IRQ]


def test_each_kind_of_loss_is_counted_once(read):
    recording = Recording()
    recording.probe(100, cpu=1)
    recording.probe(110, cpu=0)
    recording.side(abi.LOST, recording.pack("QQ", 1, 5), 150, cpu=1)
    recording.probe(150, cpu=1)
    recording.side(abi.LOST_SAMPLES, recording.pack("Q", 2), 160, cpu=0)
    recording.probe(200, cpu=0)
    recording.records.append(recording.record(abi.ID_INDEX, recording.pack("5q", 1, 1, 0, 1, -1)))
    recording.side(abi.LOST_SAMPLES, recording.pack("Q", 8), 0)  # The total, which includes the 5.
    recording.side(abi.LOST_SAMPLES, recording.pack("Q", 99), 0, misc=abi.FILTERED_BY_BPF)
    assert read(recording.as_file()).losses == [
        Loss(1, 100, 150, 5),
        Loss(0, 110, 160, 2),
        Loss(1, 150, 200, 3),
    ]


def test_off_cpu_totals_do_not_stretch_the_trace(read):
    recording = Recording(second="offcpu-time")
    recording.sample(2**64 - 2**32, chain=[0x401000])
    recording.probe(100)
    recording.probe(200)
    trace = read(recording.as_file())
    assert (trace.rows["time"].tolist(), trace.names[-1]) == ([100, 200, 200], "offcpu-time")


def test_a_direct_off_cpu_sample_is_of_the_thread_that_slept(read):
    recording = Recording(second="offcpu-time", second_type=abi.RAW)
    recording.sample(100, rest=recording.pack("IiiQQQQ4x", 44, 20, 21, 5000, 1, 0x401234, 0))
    trace = read(recording.as_file())
    assert trace.head(0)[1:3] == (21, 20)
    assert (trace.fields(0)["period"], trace.fields(0)["stack"][0][:6]) == (5000, "401234")


def test_registers_stack_copies_and_mappings(read):
    recording = Recording(second_type=abi.CALLCHAIN | abi.REGS_USER | abi.STACK_USER)
    mapping = (
        recording.pack("iiQQQB3x20sII", 10, 10, 0x400000, 0x2000, 64, 2, b"\xab\xcd", 5, 0) + b"/bin/app\0"
    )
    recording.side(abi.MMAP2, mapping, 50, misc=abi.MMAP_BUILD_ID)
    recording.side(abi.FORK, recording.pack("iiiiQ", 11, 10, 11, 10, 60), 60)
    recording.sample(100, rest=recording.pack("QQ3QQ16sQ", 1, 0x401000, 2, 7, 8, 16, b"stack", 5))
    trace = read(recording.as_file())
    reader, (parts,) = trace.reader, trace.reader.parts(trace.rows["place"])
    assert reader.data[parts["registers"] :][:16].view(np.int64).tolist() == [7, 8]
    assert reader.data[parts["stack"] :][: parts["stack_size"]].tobytes() == b"stack"
    assert [one[:8] for one in reader.mappings()] == [
        (50, 10, 0x400000, 0x402000, 64, "/bin/app", "abcd", True)
    ]
    assert reader.address_spaces() == [NewSpace(60, 11, 10)]
    assert trace.fields(0)["stack"] == ["401000 [unknown] (/bin/app)"]


@pytest.mark.parametrize("with_cpu", [True, False])
def test_switch_records_are_the_schedule(bperf, tmp_path, with_cpu):
    recording = Recording(with_cpu=with_cpu)
    for time, tid, misc in (100, 10, 0), (120, 11, 0), (130, 10, abi.SWITCH_OUT), (200, 10, 0):
        recording.side(abi.SWITCH, b"", time, cpu=tid - 10, tid=tid, misc=misc)
    recording.side(abi.EXIT, bytes(24), 220, cpu=1, tid=11)
    recording.side(abi.SWITCH, b"", 250, misc=abi.SWITCH_OUT)
    (file := tmp_path / "perf.data").write_bytes(recording.as_file())
    assert {one["tid"]: one["on_cpu_ns"] for one in asked(bperf, "threads", file)["threads"]} == {
        10: 80,
        11: 100,
    }
    assert bool(asked(bperf, "info", file)["warnings"]) != with_cpu


def test_a_main_thread_that_never_runs_names_its_process(bperf, tmp_path):
    recording = Recording()
    recording.comm(0, 10, b"java")
    recording.comm(0, 11, b"pool-1", pid=10)
    recording.comm(0, 12, b"bystander")
    recording.probe(100, tid=11)
    (file := tmp_path / "perf.data").write_bytes(recording.as_file())
    assert {one["tid"]: one["name"] for one in asked(bperf, "threads", file)["threads"]} == {
        10: "java",
        11: "pool-1",
    }
    assert asked(bperf, "info", file)["events"] == len(asked(bperf, "events", file)["events"]) == 1


def test_a_cut_pipe_keeps_its_whole_records_and_says_who_ends_early(read):
    trace = read(busy().as_pipe()[:-500])
    assert len(trace.rows) == 43
    assert "cut short at offset" in trace.warnings[0]
    assert trace.losses == [Loss(1, 131, 138, None)]


@pytest.mark.parametrize(("killed", "cause"), [(True, "was killed"), (False, "cut short at offset 3000")])
def test_a_recording_without_its_end(read, killed, cause):
    data = busy().as_file()[:3000]
    trace = read(data[:48] + bytes(8) + data[56:] if killed else data)
    assert set(trace.names) == {"tracepoint-7", "cpu-clock"}
    assert len(trace.rows) == 20
    assert cause in trace.warnings[0]
    assert "lacks the formats" in trace.warnings[1]


def test_reading_goes_on_after_damage(read):
    recording = busy()
    recording.records[14] = bytes(len(recording.records[14]))
    trace = read(recording.as_file())
    assert len(trace.rows) == 47
    assert "128 bytes cannot be read" in trace.warnings[0]
    assert Loss(0, 110, 114, None) in trace.losses


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        (lambda data: data[:30], "within its header"),
        (lambda data: data[:420], "cut short at offset 420"),
        (lambda data: b"PERFFILE" + data[8:], "before 2012"),
    ],
)
def test_a_refusal_names_its_cause(read, change, cause):
    with pytest.raises(BperfError, match=f"^trace.txt: [^\n]*{cause}[^\n]*$"):
        read(change(busy().as_file()))


@pytest.mark.parametrize("is_full", [True, False])
def test_perf_leaves_out_what_does_not_fit_its_last_compressed_record(read, is_full):
    recording, compress = Recording(), zstd_module().compress
    for time, cpu in (500, 0), (300, 2), (200, 1), (400, 1):
        recording.sample(time, cpu)
    packed = compress(b"".join(recording.records)[:-8]) + compress(
        bytes(random.Random(0).choices(range(100), k=120_000))
    )
    recording.records = [recording.record(abi.COMPRESSED, packed[: 65_527 if is_full else 1000])]
    trace = read(recording.as_file(27))
    assert trace.rows["time"].tolist() == [200, 300, 500]
    if is_full:
        assert (trace.warnings, trace.losses) == ([], [Loss(1, 200, 500, None)])
    else:
        assert "ends within a record" in trace.warnings[0] and len(trace.losses) == 2
