import shutil
import struct
from pathlib import Path

import numpy as np
import pytest

from bperf_gui.formats.reader import Loss
from bperf_gui.support.errors import BperfError
from bperf_gui.support.progress import Progress
from tests.formats.ctf import writer
from tests.formats.ctf.reading import all_rows, compiled
from tests.formats.ctf.writer import EVENTS_AT, OFFSET_NS, Trace, patched, ticks

EVENT_BYTES = 15
PACKET_BYTES = EVENTS_AT + 10 * EVENT_BYTES + 100
TIMES = [1000 * packet + 10 * event for packet in (1, 2, 3) for event in range(1, 11)]
END = 5000


def stream():
    """Three packets of ten events, from 1000 to 4000."""
    return b"".join(
        Trace().packet(ticks(TIMES[10 * at :][:10]), sequence=at, begin=begin, end=begin + 1000, padding=100)
        for at, begin in enumerate((1000, 2000, 3000))
    )


def event_at(packet, event):
    return packet * PACKET_BYTES + EVENTS_AT + event * EVENT_BYTES


def loss(start, end, cpu=0):
    return Loss(cpu, OFFSET_NS + start, OFFSET_NS + end, None)


@pytest.fixture
def read(tmp_path):
    """Reads `data` as CPU 0's stream, beside a whole one from 500 to END. Gives CPU 0's times."""

    def reading(data):
        other = Trace().packet(ticks([500, END]), cpu=1)
        reader = compiled(Trace().write(tmp_path, chan_0=data, chan_1=other))
        rows = all_rows(reader)
        said = list(reader.losses), list(reader.warnings)
        assert reader.census(Progress()).counts.sum() == len(rows)
        assert (reader.losses, reader.warnings) == said
        assert all(warning.startswith(str(tmp_path / "chan_0")) for warning in reader.warnings)
        return (rows["time"][rows["cpu"] != 1] - OFFSET_NS).tolist(), reader.losses, " ".join(reader.warnings)

    return reading


def test_a_whole_stream_has_no_losses_and_no_warnings(read):
    assert read(stream()) == (TIMES, [], "")


@pytest.mark.parametrize("into_event", [0, 1, EVENT_BYTES - 1])
def test_a_cut_stream_keeps_its_whole_events_and_is_unknown_from_the_last_on(read, into_event):
    size = event_at(1, 4) + into_event

    times, losses, warnings = read(stream()[:size])

    assert (times, losses) == (TIMES[:14], [loss(TIMES[13], END)])
    assert warnings.endswith(f"cut short at byte {size}")


def test_a_cut_in_a_header_loses_only_that_packet(read):
    times, losses, warnings = read(stream()[: PACKET_BYTES + 40])

    assert (times, losses) == (TIMES[:10], [loss(2000, END)])
    assert f"byte {PACKET_BYTES}" in warnings


def test_the_index_shows_a_cut_between_packets_and_an_emptied_file(read, tmp_path):
    (tmp_path / "index").mkdir()
    index = struct.pack(">IIIIQQ", 0xC1F1DCC1, 1, 1, 16, 2 * PACKET_BYTES, 8 * PACKET_BYTES)
    (tmp_path / "index/chan_0.idx").write_bytes(index)

    times, losses, warnings = read(stream()[:PACKET_BYTES])

    assert (times, losses) == (TIMES[:10], [loss(2000, END)])
    assert "cut short" in warnings
    assert read(b"")[:2] == ([], [loss(500, END)])
    assert read(stream() + bytes(65536))[:2] == (TIMES, [])


def test_an_empty_file_is_named(read):
    times, losses, warnings = read(b"")

    assert (times, losses) == ([], [])
    assert warnings.endswith("is empty")


def test_zeros_after_the_last_packet_cost_no_event(read):
    times, _, warnings = read(stream() + bytes(65536))

    assert times == TIMES
    assert f"byte {3 * PACKET_BYTES}" in warnings


@pytest.mark.parametrize("into_event", [1, 4, 8, 12])
def test_zeros_in_place_of_events_yield_none_and_no_half_event(read, into_event):
    data = stream()

    times, losses, warnings = read(data[: event_at(1, 2) + into_event].ljust(len(data), b"\0"))

    assert times == TIMES[: len(times)] and len(times) in (11, 12)
    assert min(losses, key=lambda one: one.start_ns) == loss(times[-1], END)
    assert "zeros" in warnings


@pytest.mark.parametrize(
    ("at", "value", "size", "cause", "trusted"),
    [
        (0, 77, 2, "does not describe", 13),
        (2, 2**31, 4, "impossible time", 12),
        (2, 5, 4, "impossible time", 12),
    ],
)
def test_a_spoiled_event_costs_only_itself(read, at, value, size, cause, trusted):
    times, losses, warnings = read(patched(stream(), event_at(1, 4) + at, value, size))

    assert (times, losses) == (TIMES[:14] + TIMES[15:], [loss(TIMES[trusted], TIMES[15])])
    assert cause in warnings
    assert warnings.endswith(f"at byte {event_at(1, 4)}; reading goes on at byte {event_at(1, 5)}")


def test_a_hole_of_zeros_costs_only_the_events_that_it_touches(read):
    data = Trace().packet(ticks(range(1000, 2000)))

    times, losses, _ = read(patched(data, event_at(0, 100) + 3, 0, 4096))

    assert (times, losses) == ([*range(1000, 1100), *range(1374, 2000)], [loss(1099, 1374)])


def test_the_rest_of_a_packet_is_left_out_where_the_clock_may_have_wrapped_in_the_damage(read):
    data = Trace().packet(ticks([1000, 3 * 10**9, *range(6 * 10**9, 6 * 10**9 + 20)]))

    times, _, warnings = read(patched(data, event_at(0, 1), 77, 2))

    assert times == [1000] and warnings.endswith("the rest of that packet is left out")


def test_rotten_bytes_in_a_real_stream_cost_few_events_and_invent_none(sample, tmp_path):
    folder = shutil.copytree(sample("olb") / "load-8/kernel", tmp_path / "kernel")
    whole, data = all_rows(compiled(folder)), bytearray((folder / "kernel_0").read_bytes())
    spoiled = whole["place"][whole["cpu"] == 0][100:-100:200]
    for place in spoiled:
        data[place // 8 + 1] = 0x7F
    (folder / "kernel_0").write_bytes(data)

    reader = compiled(folder)

    assert all_rows(reader).tobytes() == whole[~np.isin(whole["place"], spoiled)].tobytes()
    assert len(reader.losses) == len(spoiled) > 5


@pytest.mark.parametrize(("packet", "gap"), [(0, (500, 2000)), (1, (2000, 3000)), (2, (3000, END))])
@pytest.mark.parametrize(
    ("at", "value"), [(0, 0), (writer.UUID_AT, 5), (writer.BEGIN_AT, 2**50), (writer.BEGIN_AT, 2**64 - 1)]
)
def test_reading_goes_on_after_a_spoiled_header(read, packet, gap, at, value):
    times, losses, warnings = read(patched(stream(), packet * PACKET_BYTES + at, value))

    assert (times, losses) == (TIMES[: 10 * packet] + TIMES[10 * packet + 10 :], [loss(*gap)])
    assert f"byte {packet * PACKET_BYTES}" in warnings


@pytest.mark.parametrize("packet", [0, 1, 2])
@pytest.mark.parametrize("size", [0, 8, 8 * PACKET_BYTES + 800, 2**64 - 1])
def test_a_wrong_packet_size_costs_no_event(read, packet, size):
    times, _, warnings = read(patched(stream(), packet * PACKET_BYTES + writer.PACKET_SIZE_AT, size))

    assert times == TIMES and "byte" in warnings


@pytest.mark.parametrize("packets", [1, 3])
def test_a_packet_with_neither_size_is_read_up_to_its_padding(read, packets):
    times, _, warnings = read(
        patched(stream()[: packets * PACKET_BYTES], writer.CONTENT_SIZE_AT, 2**128 - 1, 16)
    )

    assert times == TIMES[:9] + TIMES[10 : 10 * packets]
    assert "impossible size at byte 0" in warnings


@pytest.mark.parametrize("packet", [0, 1, 2])
@pytest.mark.parametrize("end", [0, 2**64 - 1, 2**60])
def test_a_packet_that_a_crash_left_without_its_end_is_read(read, packet, end):
    assert read(patched(stream(), packet * PACKET_BYTES + writer.END_AT, end)) == (TIMES, [], "")


@pytest.mark.parametrize("packets", [1, 3])
@pytest.mark.parametrize("cpu", [1, 700, 2**31])
def test_a_spoiled_cpu_is_outvoted(read, packets, cpu):
    times, _, warnings = read(patched(stream()[: packets * PACKET_BYTES], writer.CPU_AT, cpu, 4))

    assert times == TIMES[: 10 * packets] and "taken as 0" in warnings


@pytest.mark.parametrize("packet", [0, 1, 2])
def test_a_spoiled_counter_gives_no_absurd_count(read, packet):
    times, losses, _ = read(patched(stream(), packet * PACKET_BYTES + writer.DISCARDED_AT, 2**40))

    assert times == TIMES and not any(one.count for one in losses)


def test_a_file_of_many_faults_has_few_warnings(read):
    packets = [Trace().packet(ticks([1000 + at]), sequence=at) for at in range(100)]

    times, _, warnings = read(b"".join(patched(packet, EVENTS_AT, 77, 2) + b"junk" for packet in packets))

    assert times == [] and warnings.count("chan_0") == 12


def test_stray_files_are_passed_over_in_silence(read, tmp_path):
    (tmp_path / "notes 2.txt").write_text("second try\n")
    (tmp_path / "try_2").write_text("a note that is named like a stream\n")
    (tmp_path / ".chan_0").write_bytes(stream())
    (tmp_path / "folder").mkdir()
    (tmp_path / "dangling").symlink_to("nowhere")

    assert read(stream()) == (TIMES, [], "")


def test_a_file_of_nothing_but_zeros_is_known_by_its_name(read):
    times, losses, warnings = read(bytes(4096))

    assert (times, losses) == ([], [loss(500, END)])
    assert "no readable packet" in warnings


def test_a_spoiled_last_file_of_a_split_stream_loses_only_the_end(tmp_path):
    other = Trace().packet(ticks([500, END]), cpu=1)

    reader = compiled(
        Trace().write(tmp_path, my_chan_0_0=stream(), my_chan_0_1=bytes(4096), my_chan_1_0=other)
    )

    assert reader.losses == [loss(4000, END)]


def test_an_unreadable_file_is_named_and_its_cpu_unknown(read, monkeypatch):
    opening = Path.open

    # Permissions do not stop root, who may be running this.
    def refusing(file, mode="r", *rest, **options):
        if file.name == "chan_0" and mode == "rb":
            raise PermissionError(13, "Permission denied")
        return opening(file, mode, *rest, **options)

    monkeypatch.setattr(Path, "open", refusing)
    times, losses, warnings = read(stream())

    assert (times, losses) == ([], [loss(500, END)])
    assert warnings.endswith("cannot be read: Permission denied")


def test_a_file_that_shrinks_after_opening_is_named(tmp_path):
    reader = compiled(Trace().write(tmp_path, chan_0=stream()))
    (tmp_path / "chan_0").write_bytes(stream()[:100])

    for reading in (lambda: all_rows(reader)), (lambda: reader.census(Progress())):
        with pytest.raises(BperfError, match="chan_0: has changed"):
            reading()


@pytest.mark.parametrize(
    "files",
    [
        {},
        {"chan_0": Trace().packet([], begin=1, end=2)},
        {"chan_0": patched(Trace().packet(ticks([1])), EVENTS_AT, 7)},
    ],
)
def test_a_trace_without_events_says_so(tmp_path, files):
    with pytest.raises(BperfError, match=r"metadata .* no events"):
        all_rows(compiled(Trace().write(tmp_path, **files)))


def test_a_real_stream_cut_in_half_keeps_just_its_first_events(sample, tmp_path):
    whole = all_rows(compiled(sample("olb") / "load-8"))
    file = shutil.copytree(sample("olb") / "load-8", tmp_path / "cut") / "kernel/kernel_0"
    data = file.read_bytes()
    size = len(data) // 2 + 7
    starts = whole["place"][whole["cpu"] == 0] // 8
    expected = whole["time"][whole["cpu"] == 0][: (starts[1:] <= size).sum()].tolist()

    for spoiled, doubtful in (data[:size], 0), (data[:size].ljust(len(data), b"\0"), 1):
        file.write_bytes(spoiled)
        rows = all_rows(compiled(tmp_path))
        times = rows["time"][rows["cpu"] == 0].tolist()
        assert times in (expected, expected[: len(expected) - doubtful])
        assert (rows["cpu"] == 1).sum() == (whole["cpu"] == 1).sum()
