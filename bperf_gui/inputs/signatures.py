"""Tells perf's, ftrace's and Perfetto's files by their first bytes."""

import codecs
import re

from bperf_gui.inputs.protobuf import is_perfetto
from bperf_gui.support.decoding import encoding_of

PERF_MAGICS = (b"PERFILE2", b"2ELIFREP", b"PERFFILE")
TRACE_DAT_MAGIC = b"\x17\x08\x44tracing"
COMPRESSED_ATRACE = re.compile(rb"(?:[ -~\r\n]{0,200}\n)?TRACE:\r?\n(?=\x78[\x01\x5e\x9c\xda])")
SYSTRACE_PAGE = re.compile(
    rb'\s*<(?:!DOCTYPE html|html).*?(?:<title>Android System Trace|<script class="trace-data")',
    re.DOTALL | re.IGNORECASE,
)

NO_EVENT = re.compile(
    rb"""
      \s*(?:\#|=>|```|\x1a|$)                                  # comments, stacks, a pasted block's fence
    | \s+[0-9a-f]{1,16}\s\S.*\)$                               # a call chain that is indented with spaces
    | \s+\S*(?::\d+|\[[0-9a-f]+\])(?:\ \([a-z]+\ ?\d*\))*$     # perf script -F +srcline
    | \|\d+(?:\s|$)                                            # perf script -F +srccode
    | (?:cpus=\d+|version\ =\ \d+|CPU\ \d+\ is\ empty|TRACE:|capturing\ trace.*)$
    | (?:.*:\ +)?PERF_RECORD_[A-Z]                             # side records, which are no samples
    | .*:\ <(?:user\ )?stack\ trace>$
    | (?:[^\s@]+@\S+|\[.*\]|PS\ .*)?\ ?[$\#%>](?:\ .*)?$       # a shell's prompt
    """,
    re.VERBOSE,
)
"""Lines that belong in a trace, or come with pasting one, and are no events."""

_FTRACE_EVENT = re.compile(
    rb"(?<=\S)(?<!\d/)-\d+\s+(?:\([ \d-]+\)\s+)?"
    rb"(?:\[\d+\]\s+(?:\S{3,8}\s+)?\d+(?:\.\d{6,9})?|\d+[A-Za-z.]\S{3,7}\s+\d+\.\d{6,9})"
    rb":\s+\S"
)
_PERF_EVENT = re.compile(
    rb"(?:(?:^|\s)-?\d+(?:/-?\d+)?\s+(?:\[-?\d+\]\s+)?|(?:^|[^\d\s]\s+)\[\d+\]\s+)(?:[A-Za-z]+\s+)?\d+\.\d{6,9}"
    rb":\s+(?:\d+\s+)?(?:\S+:(?:\s|$)|PERF_RECORD_)"
)
# simpleperf prints microseconds without their leading zeros.
_SIMPLEPERF_EVENT = re.compile(rb"\t\d+(?:/\d+)? \[\d+\] \d+\.\d{1,6}:\t")
UNTIMED_PERF = re.compile(
    rb"^ *\S.{0,63}? +\d+(?:/\d+)? +(?:\[\d+\] +)?(?:\d+ +)?"
    rb"(?:[a-z_]+:\w+|(?:cpu-clock|task-clock|cycles|instructions|cpu\w*/)\S*):\s",
    re.MULTILINE,
)
UNTIMED_FTRACE = re.compile(rb"^(?:sched_\w+|sys_enter|sys_exit|softirq_\w+): \S", re.MULTILINE)
"""Events that were printed without their times, so that the refusal can say so."""
_FTRACE_HEADER = re.compile(
    rb"^# (?:tracer: \w+\s*$|entries-in-buffer/)|\A(?:(?:version = \d+|CPU \d+ is empty)\s+)*cpus=\d+\s*\Z",
    re.MULTILINE,
)
_PERF_HEADER = re.compile(rb"^# (?:captured on *: |perf version : )", re.MULTILINE)
_ENOUGH_EVENTS = 20
_MOST_STRAY_LINES = 2000
_STRAY_LINES_PER_EVENT = 4
_LOOKED_AT = 300


def wide_encoding(head: bytes) -> str | None:
    """The codec of a text that has to be converted to UTF-8. A trace may also start with a hole of NULs."""
    codec = encoding_of(head)
    return None if codec.startswith("utf-8") or _sniff_text(head) else codec


def sniff(head: bytes) -> str | None:
    """perf-script, ftrace-text, perf-data, trace-dat or perfetto, from a file's first 256 KiB."""
    if head.startswith(PERF_MAGICS):
        return "perf-data"
    if head.startswith(TRACE_DAT_MAGIC):
        return "trace-dat"
    if is_perfetto(head):
        return "perfetto"
    if COMPRESSED_ATRACE.match(head) or SYSTRACE_PAGE.match(head):
        return "ftrace-text"
    if codec := wide_encoding(head):
        head = head.decode(codec, errors="replace").encode()
    return _sniff_text(head.removeprefix(codecs.BOM_UTF8))


def _sniff_text(text: bytes) -> str | None:
    ftrace = perf = stray = untimed_perf = untimed_ftrace = 0
    for whole_line in text.splitlines():
        line = whole_line[:_LOOKED_AT]
        if line.startswith(b"# "):
            continue
        if _FTRACE_EVENT.search(line):
            ftrace += 1
        elif _PERF_EVENT.search(line) or _SIMPLEPERF_EVENT.search(line):
            perf += 1
        elif not line.startswith(b"\t") and not NO_EVENT.match(line.rstrip()):
            stray += 1
            untimed_perf += bool(UNTIMED_PERF.match(line + b" "))
            untimed_ftrace += bool(UNTIMED_FTRACE.match(line))
        if ftrace + perf >= _ENOUGH_EVENTS or stray >= _MOST_STRAY_LINES:
            break
    events = ftrace + perf
    # A note may quote a line or two of a trace.
    if events >= _ENOUGH_EVENTS or (events and stray <= events * _STRAY_LINES_PER_EVENT):
        return "ftrace-text" if ftrace >= perf else "perf-script"
    if untimed_perf > stray / 2:
        return "perf-script"
    if _FTRACE_HEADER.search(text) or untimed_ftrace > stray / 2:
        return "ftrace-text"
    return "perf-script" if _PERF_HEADER.search(text) else None
