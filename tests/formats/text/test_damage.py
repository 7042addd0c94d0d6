import pytest

from bperf_gui.formats.reader import Loss
from bperf_gui.support.errors import BperfError, Cancelled
from bperf_gui.support.progress import Progress
from tests.formats.text.fuzzing import fuzz
from tests.formats.text.reading import first_fields, ftrace, opened, perf

SWITCH = (
    "sched_switch: prev_comm=a prev_pid=1 prev_prio=1 prev_state=S ==> next_comm=b next_pid=23 next_prio=1"
)


def events(*times_and_cpus, line=ftrace):
    return "".join(line("e: x=1", time, cpu) for time, cpu in times_and_cpus)


def test_a_line_cut_anywhere_before_its_last_value_is_left_out(read):
    line = ftrace(SWITCH)
    for length in range(line.index("app") + 1, len(line) - 1):
        trace = read(line * 2 + line[:length])
        assert len(trace.rows) == 2
        assert trace.warnings == [
            f"trace.txt: is cut short in line 3 (offset {2 * len(line)}), which was left out"
        ]


def test_a_whole_last_line_needs_no_line_end(read):
    trace = read((ftrace(SWITCH) * 2).rstrip())
    assert len(trace.rows) == 2
    assert "no line end" in trace.warnings[0]


def test_a_file_that_ends_in_zeros_keeps_its_events(read):
    trace = read(ftrace(SWITCH).encode() + bytes(3 << 20))
    assert len(trace.rows) == 1
    assert "cut short" in trace.warnings[0]


def test_unreadable_lines_share_one_warning(read):
    line = ftrace(SWITCH)
    trace = read(line + "rubbish\n" + line.replace("=23", "=2x") * 1500 + line)
    assert len(trace.rows) == 2
    assert trace.warnings == [
        f"trace.txt: 1,501 lines were left out; the first, line 2 (offset {len(line)}), could not be read"
    ]


def test_an_event_that_is_never_readable_is_no_type(read):
    trace = read(ftrace("sched_switch: what") * 1500 + events((1, 0)))
    assert [kind.name for kind in trace.reader.types] == ["e"]


@pytest.mark.parametrize("length", [70_000, 3 << 20])
def test_an_overlong_line_is_left_out(read, length):
    trace = read(events((1, 0)) + ftrace("e: x=" + "y" * length) + events((2, 0)))
    assert trace.rows["time"].tolist() == [1000, 2000]
    assert "line 2" in trace.warnings[0]
    assert "65,536 bytes" in trace.warnings[0]


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("# tracer: nop\n#\n", "has no events"),
        ("# tracer: function_graph\n 0)   0.5 us |  fput();\n", "call graph"),
        ("".join(ftrace(f"e{index}:") for index in range(8200)), "8,192 kinds"),
    ],
    ids=range(3),
)
def test_what_cannot_be_read_is_refused_by_name(read, text, cause):
    with pytest.raises(BperfError, match=f"^trace.txt: .*{cause}"):
        read(text)


@pytest.mark.parametrize(
    ("mark", "count"),
    [
        ("CPU:1 [LOST 57 EVENTS]", 57),
        ("CPU:1 [LOST EVENTS]", None),
        ("CPU:1 [57 EVENTS DROPPED]", 57),
        ("CPU:1 [EVENTS DROPPED]", None),
    ],
)
def test_a_loss_lasts_from_its_cpus_previous_event_to_its_next(read, mark, count):
    trace = read(events((1, 1), (2, 1), (3, 0)) + mark + "\n" + events((4, 0), (5, 1), (6, 1)))
    assert (trace.losses, trace.warnings) == ([Loss(1, 2000, 5000, count)], [])


def test_a_loss_reaches_across_batches(read):
    busy = events((3, 0)) * 40_000
    trace = read(events((2, 1)) + busy + "CPU:1 [LOST 5 EVENTS]\n" + busy + events((5, 1)))
    assert trace.losses == [Loss(1, 2000, 5000, 5)]


def test_losses_at_the_ends_reach_the_traces_ends(read):
    trace = read(
        events((1, 0)) + "CPU:1 [LOST 5 EVENTS]\n" + events((2, 1), (9, 0)) + "CPU:1 [LOST 6 EVENTS]\n"
    )
    assert trace.losses == [Loss(1, 1000, 2000, 5), Loss(1, 2000, 9000, 6)]


def test_perfs_lost_record_is_a_loss_and_no_event(read):
    trace = read(
        events((1, 1), (2, 0), line=perf) + perf("PERF_RECORD_LOST lost 9", 4, 1) + perf("e: x=1", 4, 1)
    )
    assert (len(trace.rows), trace.losses, trace.warnings) == (3, [Loss(1, 1000, 4000, 9)], [])


@pytest.mark.parametrize(
    ("header", "losses"),
    [
        ("# entries-in-buffer/entries-written: 3/3   #P:3\n", []),
        (
            "# entries-in-buffer/entries-written: 3/10   #P:3\n",
            [Loss(2, 1000, 8000, 7), Loss(1, 1000, 5000, 0)],
        ),
        ("##### CPU 1 buffer started ####\n", [Loss(2, 1000, 8000, None), Loss(1, 1000, 5000, None)]),
    ],
)
def test_only_an_overwritten_buffer_has_a_ragged_start(read, header, losses):
    assert read(header + events((1, 0), (5, 1), (8, 2))).losses == losses


def test_reading_can_be_cancelled(tmp_path):
    (file := tmp_path / "trace").write_text(events((1, 0)))
    (progress := Progress()).cancel()
    with pytest.raises(Cancelled):
        next(opened(file, tmp_path).batches(first_fields, progress))


def test_mutated_texts_are_read_or_refused(ftrace_text, perf_text, tmp_path):
    outcomes = fuzz([ftrace_text, perf_text], range(400), tmp_path)
    assert outcomes["read"] > 200
    assert outcomes["warned"] > 50
