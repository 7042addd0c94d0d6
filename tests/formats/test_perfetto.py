"""Perfetto traces, written with Perfetto's own classes."""

import zlib

import pytest
from google.protobuf import descriptor_pb2
from perfetto.protos.perfetto.trace import perfetto_trace_pb2 as protos

from bperf_gui.formats.reader import IN_SOFT_IRQ, Loss, Recording
from bperf_gui.inputs.packing import zstd_module
from bperf_gui.inputs.signatures import sniff
from bperf_gui.support.errors import BperfError
from tests.formats.binary_fuzzing import fuzz


def serialized(*packets):
    return protos.Trace(
        packet=[{"trusted_packet_sequence_id": 2, **one} for one in packets]
    ).SerializeToString()


def bundle(cpu, *events, **more):
    return {"ftrace_events": {"cpu": cpu, "event": events, **more}}


def call(time, tid=11):
    return {"timestamp": time, "pid": tid, "sys_enter": {"id": 202, "args": [2**64 - 1, 128]}}


COMPACT = {
    "intern_table": ["pool-1", "swapper/1"],
    "switch_timestamp": [100, 50],
    "switch_prev_state": [0, 1],
    "switch_next_pid": [11, 0],
    "switch_next_prio": [120, 120],
    "switch_next_comm_index": [0, 1],
    "waking_timestamp": [120],
    "waking_pid": [12],
    "waking_target_cpu": [0],
    "waking_prio": [110],
    "waking_comm_index": [0],
    "waking_common_flags": [0x10],
}
GENERIC = {
    "event_name": "my_probe",
    "field": [{"name": "n", "int_value": -3}, {"name": "s", "str_value": "x"}],
}
TREE = {"processes": [{"pid": 10, "cmdline": ["/usr/bin/java", "App"]}], "threads": [{"tid": 11, "tgid": 10}]}
WHOLE = serialized(
    {"system_info": {"utsname": {"release": "6.6.1", "machine": "aarch64"}}},
    {"clock_snapshot": {"clocks": [{"clock_id": 1, "timestamp": 1_700_000_000 * 10**9}]}},
    bundle(1, call(110), compact_sched=COMPACT),
    bundle(0, {"timestamp": 105, "pid": 12, "generic": GENERIC}),
    {"process_tree": TREE},
)


def test_events_of_every_form_in_time_order(read):
    trace = read(WHOLE)
    assert [trace.head(index)[1:] for index in range(5)] == [
        (-1, -1, 1, 0, 100, "sched_switch"),
        (12, -1, 0, 0, 105, "my_probe"),
        (11, 10, 1, 0, 110, "sys_enter"),
        (11, 10, 1, IN_SOFT_IRQ, 120, "sched_waking"),
        (11, 10, 1, 0, 150, "sched_switch"),
    ]
    assert trace.fields(1) == {"n": -3, "s": "x"}
    assert trace.fields(2) == {"id": 202, "args[0]": 2**64 - 1, "args[1]": 128}
    assert trace.fields(3) == {"comm": "pool-1", "pid": 12, "prio": 110, "target_cpu": 0}
    assert list(trace.fields(4).values()) == ["pool-1", 11, 120, 1, "swapper/1", 0, 120]
    assert trace.slots(4) == ["pool-1", 11, 120, 1, "swapper/1"]
    assert [trace.value(value) for value in trace.notes["slot"][0, :3].tolist()] == [10, "java", 10]
    assert trace.reader.recording == Recording(None, "6.6.1", "2023-11-14T22:13:20+00:00")
    assert (trace.reader.architecture, trace.warnings, trace.losses) == ("aarch64", [], [])


@pytest.mark.parametrize(
    "packet",
    [
        {"compressed_packets": zlib.compress(WHOLE)},
        {"zstd_compressed_packets": zstd_module().compress(WHOLE)},
    ],
)
def test_compressed_packets(read, packet):
    assert read(serialized(packet)).table() == read(WHOLE).table()


def test_an_event_that_the_trace_itself_describes(read):
    described = descriptor_pb2.DescriptorProto(
        name="tcp_probe", field=[{"name": "data_len", "number": 1, "type": 4, "label": 1}]
    )
    event = protos.FtraceEvent(timestamp=5, pid=1)
    event.MergeFromString(b"\x82\x80\x20\x02\x08\x07")  # Field 65536, which holds a 7.
    descriptors = [{"field_id": 65536, "event_descriptor": described.SerializeToString()}]
    trace = read(serialized(bundle(0, event, generic_event_descriptors=descriptors)))
    assert (trace.names, trace.fields(0)) == (["tcp_probe"], {"data_len": 7})
    assert "leaves out 1 event" in read(serialized(bundle(0, event, call(6)))).warnings[0]


def test_losses(read):
    dropped = {"previous_packet_dropped": 1}
    first = bundle(0, call(10)) | dropped
    trace = read(serialized(first, bundle(0, call(20), lost_events=True), bundle(0, call(30)) | dropped))
    assert trace.losses == [Loss(0, 10, 20, None), Loss(0, 20, 30, None)]


def test_a_cut_trace_keeps_its_whole_packets(read):
    trace = read(serialized(bundle(0, call(10)), bundle(1, call(20)), bundle(0, call(30)))[:-3])
    assert (len(trace.rows), trace.losses) == (2, [Loss(0, 10, 20, None)])
    assert "cut short" in trace.warnings[0]


def test_a_trace_of_other_data_sources_is_refused(read):
    with pytest.raises(BperfError, match=r"linux\.ftrace"):
        read(serialized({"process_tree": TREE}))


@pytest.mark.parametrize("text", [b"\n\n\n\n", b"\n\nPlease read\n", b"\n" + b"@" * 200, b"\n PaPaPa" * 50])
def test_text_that_starts_with_a_blank_line_is_no_trace(text):
    assert sniff(text) is None


def test_mutated_traces_are_read_or_refused(tmp_path):
    outcomes = fuzz(
        [WHOLE, WHOLE * 3, serialized({"compressed_packets": zlib.compress(WHOLE)})], range(300), tmp_path
    )
    assert min(outcomes["read"] - outcomes["warned"], outcomes["warned"], outcomes["refused"]) > 0
