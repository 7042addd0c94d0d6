"""Recordings of many files and folders, their clocks, and what they say was lost."""

import gc
import resource
import threading

import numpy as np
import pytest

import bperf_gui
from bperf_gui.formats.census import count_events
from bperf_gui.formats.ctf.model import Struct
from bperf_gui.formats.reader import BATCH_ROWS, Loss, Wanted
from bperf_gui.support.errors import BperfError, Cancelled
from bperf_gui.support.progress import Progress
from bperf_gui.tables.schema import MISSING
from tests.formats.ctf.layouts import Chars, Int, Record, Repeated
from tests.formats.ctf.reading import all_rows, assert_same, compiled, everything, reference
from tests.formats.ctf.writer import OFFSET_NS, TICK, Event, Trace, ticks

SECOND = 10**9


def packets(numbers, trace=None, **options):
    """Packet n lasts from second n to the next, with one event in its middle."""
    return b"".join(
        (trace or Trace()).packet(
            ticks([n * SECOND + SECOND // 2]), sequence=n, begin=n * SECOND, end=(n + 1) * SECOND, **options
        )
        for n in numbers
    )


def seconds(reader):
    return ((all_rows(reader)["time"] - OFFSET_NS) // SECOND).tolist()


def loss(cpu, start, end, count=None):
    return Loss(cpu, OFFSET_NS + start * SECOND, OFFSET_NS + end * SECOND, count)


def test_a_stream_split_over_reused_file_names_is_read_in_time_order(tmp_path):
    reader = compiled(Trace().write(tmp_path, chan_0_0=packets([4, 5]), chan_0_1=packets([2, 3])))

    assert (seconds(reader), reader.losses, reader.warnings) == ([2, 3, 4, 5], [], [])


@pytest.mark.parametrize("version", [1, 2])
def test_rotated_chunks_are_one_trace_though_their_metadata_grows(tmp_path, version):
    Trace(version=version).write(tmp_path / "archives/a/kernel", chan_0=packets([0, 1]))
    later = Trace(TICK | {1: ("tock", Record({"n": Int()}))}, version=version)
    tock = later.packet([Event(2 * SECOND, 1, {"n": 7})], sequence=2, discarded=5)
    later.write(tmp_path / "archives/b/kernel", chan_0=tock)

    reader = compiled(tmp_path)

    assert [event.kind.name for event in everything(reader)] == ["tick", "tick", "tock"]
    assert len(reader.types) == 2 and reader.losses == [loss(0, 2, 2, 5)]


def test_overlapping_snapshots_give_each_packet_once_and_the_gap_between_others(tmp_path):
    for name, numbers in {"one": [3, 4, 5], "two": [4, 5, 6], "three": [9]}.items():
        Trace().write(tmp_path / name, chan_0=packets(numbers))

    reader = compiled(tmp_path)

    assert (seconds(reader), reader.losses) == ([3, 4, 5, 6, 9], [loss(0, 7, 9)])


def test_the_ragged_start_of_an_overwritten_buffer_is_a_loss(tmp_path):
    files = {"chan_0": packets([2, 3, 4]), "chan_1": packets([4], cpu=1)}
    late_cpu = Trace().packet(ticks([4 * SECOND]), cpu=2)
    folder = Trace().write(tmp_path / "trace", **files, chan_2=late_cpu)

    with reference(folder, tmp_path / "scratch") as other:
        all_rows(other)
        assert compiled(folder).losses == other.losses == [loss(1, 2, 4)]


def test_discarded_events_are_the_differences_of_a_counter_that_wraps(tmp_path):
    trace = Trace(counter_bits=32)
    totals = [0, 10, 10, 2**31, 2**32 - 5, 3]
    data = b"".join(packets([10 * n], trace, discarded=total) for n, total in enumerate(totals))

    counted = [one for one in compiled(trace.write(tmp_path, chan_0=data)).losses if one.count]

    assert [one.count for one in counted] == [10, 2**31 - 10, 2**31 - 5, 8]
    assert counted[0] == loss(0, 1, 11, 10)


def test_events_discarded_in_the_first_packet_have_no_count(tmp_path):
    assert compiled(Trace().write(tmp_path, chan_0=packets([0], discarded=9))).losses == [loss(0, 0, 1)]


@pytest.mark.parametrize(("boot", "skew"), [(1, -700), (1, 3600 * SECOND), (2, 700)])
def test_parts_of_one_boot_are_ordered_by_the_raw_clock(tmp_path, boot, skew):
    user = Trace(domain="ust", identity=2, boot=boot, offset=OFFSET_NS + skew)
    user.write(tmp_path / "trace/a-ust", chan_0=user.packet(ticks([110, 130])))
    Trace().write(tmp_path / "trace/kernel", chan_0=Trace().packet(ticks([100, 120])))

    reader = compiled(tmp_path / "trace")
    events = everything(reader)

    assert [(one.time - OFFSET_NS, one.kind.user_space, one.kind.skew_ns) for one in events] == [
        (100, False, 0), (110, True, skew), (120, False, 0), (130, True, skew),
    ]  # fmt: skip
    recorded = [one.time + one.kind.skew_ns for one in events]
    assert reader.census(Progress())[1:] == (min(recorded), max(recorded), [0])
    with reference(tmp_path / "trace", tmp_path / "scratch") as other:
        assert_same(everything(other), events)


def test_parts_of_other_boots_keep_their_own_clocks(tmp_path):
    Trace().write(tmp_path / "a", chan_0=packets([0]))
    other = Trace(identity=2, boot=2, offset=OFFSET_NS + 100 * SECOND)
    other.write(tmp_path / "b", chan_0=packets([0], other))

    assert seconds(compiled(tmp_path)) == [0, 100]


@pytest.mark.parametrize("version", [1, 2])
@pytest.mark.parametrize(
    ("frequency", "offset"), [(32768, 5), (2_400_000_001, 10**18), (SECOND, -(10**12) - 1)]
)
def test_times_are_exact_at_any_rate_and_offset(tmp_path, version, frequency, offset):
    trace, cycles = Trace(version=version, frequency=frequency, offset=offset), [10**12, 10**12 + 12345]

    rows = all_rows(compiled(trace.write(tmp_path, chan_0=trace.packet(ticks(cycles)))))

    assert rows["time"].tolist() == [(offset + value) * SECOND // frequency for value in cycles]


def test_an_old_tracers_event_may_follow_its_packets_end(tmp_path):
    trace = Trace(tracer_minor=9)

    reader = compiled(trace.write(tmp_path, chan_0=trace.packet(ticks([10, 30]), end=20)))

    assert (len(all_rows(reader)), reader.warnings) == (2, [])


def test_per_process_buffers_share_types_and_one_without_metadata_is_left_out(tmp_path):
    for pid in 1, 2, 3:
        trace = Trace(domain="ust", identity=pid)
        trace.write(tmp_path / f"ust/pid/app-{pid}", chan_0=packets([0], trace))
    (tmp_path / "ust/pid/app-2/metadata").write_bytes(b"")
    Trace(domain="ust", identity=4).write(tmp_path / "ust/uid/0/64-bit")

    reader = compiled(tmp_path)

    assert (seconds(reader), len(reader.types)) == ([0, 0], 1)
    assert len(reader.warnings) == 1 and "app-2/metadata" in reader.warnings[0]


def test_a_kernel_part_without_metadata_is_never_left_out(tmp_path):
    Trace(domain="ust").write(tmp_path / "ust/run/ust/uid/0/64-bit", chan_0=packets([0]))
    (Trace().write(tmp_path / "ust/run/kernel", chan_0=packets([0])) / "metadata").write_bytes(b"")

    with pytest.raises(BperfError, match="kernel/metadata"):
        compiled(tmp_path)


def test_more_streams_than_files_may_be_open_merge_in_order(tmp_path):
    cpus, trace = 300, Trace()
    files = {f"chan_{cpu}": trace.packet(ticks(range(cpu + 1, 1501, cpus)), cpu=cpu) for cpu in range(cpus)}
    trace.write(tmp_path, **files)
    limits = resource.getrlimit(resource.RLIMIT_NOFILE)
    resource.setrlimit(resource.RLIMIT_NOFILE, (256, limits[1]))
    try:
        rows = all_rows(compiled(tmp_path))
    finally:
        resource.setrlimit(resource.RLIMIT_NOFILE, limits)

    assert (rows["time"] - OFFSET_NS).tolist() == list(range(1, 1501))
    assert rows["cpu"].tolist() == list(range(cpus)) * 5


def test_an_event_may_be_larger_than_the_decoders_window(tmp_path):
    note = "x" * 3_000_000
    events = [*ticks([1]), Event(2, 0, {"number": 5, "note": note}), *ticks([3])]

    seen = everything(compiled(Trace().write(tmp_path, chan_0=Trace().packet(events))))

    assert [one.slots[:2] for one in seen] == [[1, "tick"], [5, note], [3, "tick"]]
    assert seen[1].fields["note"] == seen[1].leaves["note"] == note


def test_a_selection_fills_each_column_and_both_readers_agree_on_shared_names(tmp_path):
    context = Record({"tid": Int(signed=True), "procname": Chars(8)})
    payload = Record({"tid": Int(), "where": Int(), "pair": Repeated(Int(), 2)})
    trace = Trace({0: ("both", payload)}, context)
    values = {"tid": 0x11111111, "procname": "a\udce9", "where": 3, "pair": [8, 9]}
    data = trace.packet([Event(1, 0, values)]).replace(b"\x11" * 4, (42).to_bytes(4, "little"), 1)
    trace.write(tmp_path / "trace", chan_0=data)
    slots = "tid", "context.tid", "pair[1]", "absent", "procname"

    with reference(tmp_path / "trace", tmp_path / "scratch") as other:
        for reader in compiled(tmp_path / "trace"), other:
            (row,) = all_rows(reader, lambda _: Wanted(slots, tid="tid", comm="procname", cpu="where"))
            assert row["slot"].tolist() == [0x11111111, 42, 9, MISSING, row["comm"]]
            assert (row["tid"], row["pid"], row["cpu"], reader.texts[row["comm"]]) == (42, -1, 3, "a\ufffd")
            assert reader.fields(row["place"], 0) == values | {"context.tid": 42, "procname": "a\ufffd"}


@pytest.fixture
def long_trace(sample):
    return compiled(sample("costly-function"))


def test_batches_are_bounded_and_bring_their_texts(long_trace):
    select, sizes = lambda kind: Wanted(("next_comm",)), []

    for batch in long_trace.batches(select, Progress()):
        sizes.append(len(batch))
        assert set(batch["slot"][:, 0].tolist()) - {MISSING} <= long_trace.texts.keys()
        batch[:] = np.zeros(1, batch.dtype)

    assert len(sizes) > 1 and 0 < min(sizes) <= max(sizes) <= BATCH_ROWS and long_trace.texts
    assert sum(sizes) == count_events(long_trace, Progress()).counts.sum()


def test_a_column_follows_the_order_of_its_places_in_a_reader_that_never_decoded(sample, long_trace):
    rows = all_rows(long_trace)
    index = int(np.bincount(rows["type"]).argmax())
    rows = np.random.default_rng(0).permutation(rows)
    field = long_trace.types[index].fields[0]

    column = compiled(sample("costly-function")).column(rows["place"][:5000], index, field)

    assert (column == np.where(rows["type"] == index, rows["slot"][:, 0], MISSING)[:5000]).all()


def test_stopping_early_leaves_no_thread(long_trace):
    before = set(threading.enumerate())
    batches = long_trace.batches(lambda _: Wanted(), Progress())
    next(batches)
    assert set(threading.enumerate()) > before

    batches.close()
    cancelled = Progress()
    cancelled.cancel()
    with pytest.raises(Cancelled):
        next(long_trace.batches(lambda _: Wanted(), cancelled))
    with pytest.raises(Cancelled):
        long_trace.census(cancelled)

    assert set(threading.enumerate()) <= before


def test_a_closed_trace_leaves_none_of_its_metadata_in_memory(sample):
    def structs_after_reading():
        bperf_gui.open_trace(sample("olb") / "load-1", cache=False).close()
        gc.collect()
        return sum(type(one) is Struct for one in gc.get_objects())

    assert structs_after_reading() >= structs_after_reading()
