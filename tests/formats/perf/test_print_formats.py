"""A field's value follows from the tracepoint's `print fmt`."""

import pytest

from tests.formats.perf import writer


@pytest.mark.parametrize(
    ("printed_as", "expected"),
    [
        ('"kind=fixed level=%u", REC->level', {"kind": "fixed", "level": 2**32 - 3}),
        ('"dev=%d,%d", ((unsigned int) ((REC->state) >> 2)), (REC->state) & ((1U << 2) - 1)', {"dev": "1,1"}),
        ('"bits=%s", __print_flags(REC->state, "|", { 1, "A" }, { 2, "B" })', {"bits": "A|0x4"}),
        (
            '"sum=%d [ns] ok=%s", REC->level + REC->state * 2, REC->level < 0 ? "no" : "yes"',
            {"sum": 7, "ok": "no"},
        ),
        ('"%s: up %03d", __get_str(name), REC->state', {"text": "eth0: up 005", "name": "eth0", "state": 5}),
        ('"age=%lu", (jiffies - REC->hidden) / 250', {"age": None, "hidden": 9}),
        ('"state=%s", kernel_function(REC->state)', {"state": 5}),
    ],
)
def test_printed_values(read, monkeypatch, printed_as, expected):
    monkeypatch.setattr(
        writer, "FORMAT", f"{writer.FORMAT.partition('print fmt')[0]}print fmt: {printed_as}\n"
    )
    recording = writer.Recording()
    recording.probe(100, level=-3, name=b"eth0", state=5)
    trace = read(recording.as_file())
    assert {name: trace.fields(0).get(name) for name in expected} == expected
    assert trace.slots(0)[0] == next(iter(expected.values()))
