import pytest

from bperf_gui.formats.reader import IN_HARD_IRQ, IN_SOFT_IRQ
from tests.formats.text.reading import ftrace

T = 51_000_123_000
FTRACE = {
    "  pool-1 [a]-812   (    809) [002] d.h2.  51.000123: e: x=1": (
        "pool-1 [a]",
        812,
        809,
        2,
        IN_HARD_IRQ,
        T,
    ),
    "      <idle>-0     (-------) [002] ..s1   51.000123: e: x=1": ("<idle>", 0, -1, 2, IN_SOFT_IRQ, T),
    "       <...>-812   [002] dNH3 51.000123: e: x=1": (None, 812, -1, 2, IN_HARD_IRQ | IN_SOFT_IRQ, T),
    "         app-812   [002] d..h1.. 51.000123: e: x=1": ("app", 812, -1, 2, IN_HARD_IRQ, T),
    "         app-812   [1023]    51.000123456: e:      x=1": ("app", 812, -1, 1023, 0, T + 456),
    "         app-812   [002]     51.000123: (+17)   e: x=1": ("app", 812, -1, 2, 0, T),
    "     app-812     2d.h2.    51.000123: e: x=1": ("app", 812, -1, 2, IN_HARD_IRQ, T),
    "kworker/-812    12.....    51.000123: e: x=1": (None, 812, -1, 12, 0, T),
    "mine:              app-812   [002]     51.000123: e: x=1": ("app", 812, -1, 2, 0, T),
    "  a-1 [2] 3.4: x:-812   [002] .... 51.000123: e: x=1": ("a-1 [2] 3.4: x:", 812, -1, 2, 0, T),
    "app-4194304 [002] .... 1798177235.617526789: e: x=1": ("app", 4194304, -1, 2, 0, 1798177235617526789),
}
PERF = {
    "  pool-1   809/812      51.000123: s:e: x=1": ("pool-1", 812, 809, -1, 0, T),
    "  pool-1 [a]   809/812   [002]    51.000123456: s:e: x=1": ("pool-1 [a]", 812, 809, 2, 0, T + 456),
    "worker 3   812 [002]    51.000123:     250000 s:e: x=1": ("worker 3", 812, -1, 2, 0, T),
    "pool [2]   812    51.000123: s:e: x=1": ("pool [2]", 812, -1, -1, 0, T),
    "     :-1    -1 [002]    51.000123: s:e: x=1": (None, -1, -1, 2, 0, T),
    "     :-1   809/-1    [002]    51.000123: s:e: x=1": (None, -1, 809, 2, 0, T),
    "    :812   812 [-01]    51.000123: s:e: x=1": (None, 812, -1, -1, 0, T),
    "  809/812   [002]    51.000123: s:e: x=1": (None, 812, 809, 2, 0, T),
    "     app [002]    51.000123: s:e: x=1": ("app", -1, -1, 2, 0, T),
    "     app   812 [002] K        51.000123: s:e: x=1": ("app", 812, -1, 2, 0, T),
}


@pytest.mark.parametrize("line", [*FTRACE, *PERF])
def test_a_head_gives_thread_cpu_context_and_time(read, line):
    trace = read(line + "\n")
    assert trace.reader.format == ("ftrace-text" if line in FTRACE else "perf-script")
    assert trace.head(0) == (*(FTRACE | PERF)[line], "e" if line in FTRACE else "s:e")
    assert trace.slots(0)[0] == 1
    assert not trace.warnings


@pytest.mark.parametrize(
    "name",
    [b"a b-1 [002] :x", b"x pid=7", b"x pid=7 prio=1", b"caf\xc3", b"a:1 [120] S ==>", b"#1 (2)", b"7"],
)
def test_a_threads_name_changes_nothing_else(read, text, name):
    text = text.replace(b"/subject", b"/program")
    shown = name.decode(errors="replace")
    expected = [tuple(shown if value == "subject" else value for value in row) for row in read(text).table()]
    renamed = read(text.replace(b"subject", name))
    assert renamed.table() == expected
    assert any(shown in row[7:] for row in expected)
    assert not renamed.warnings


def test_a_clock_without_a_unit_is_read_with_a_warning(read):
    trace = read("app-7 [000] d..2. 123456789012: e: x=1\n")
    assert trace.rows["time"].tolist() == [123456789012]
    assert "trace_clock" in trace.warnings[0]


@pytest.mark.parametrize(
    "line",
    [
        "app-7 [9000] .... 1.000002: e: x=1",
        "app-99999999999 [000] .... 1.000002: e: x=1",
        "app-7 [000] .... 99999999999.000002: e: x=1",
        "app-7 [000] .... 1.000002: not_a_call(x: 1)",
    ],
)
def test_impossible_heads_are_left_out(read, line):
    trace = read(ftrace("e: x=1") + line + "\n")
    assert len(trace.rows) == 1
    assert "line 2" in trace.warnings[0]
