"""Tells perf's, ftrace's and Perfetto's files by their first bytes."""

import codecs
import re

from bperf_gui.inputs.protobuf import is_perfetto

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
    | \s+[0-9a-f]{1,16}\ \S.*\)$                               # a call chain whose tabs have become spaces
    | \s+\S+:\d+$                                              # perf script -F +srcline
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
    """The codec of UTF-16 or UTF-32 text, with or without a byte-order mark."""
    if head.startswith((codecs.BOM_UTF32_LE, codecs.BOM_UTF32_BE)):
        return "utf-32"
    if head.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)):
        return "utf-16"
    even, odd = head[0:200:2], head[1:200:2]
    for codec, low, high in ("utf-16-le", even, odd), ("utf-16-be", odd, even):
        if high.count(0) > 0.8 * len(high) and 0 not in low:
            return codec
    return None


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
    ftrace = perf = stray = 0
    for whole_line in text.splitlines():
        line = whole_line[:_LOOKED_AT]
        if line.startswith(b"# "):
            continue
        if _FTRACE_EVENT.search(line):
            ftrace += 1
        elif _PERF_EVENT.search(line):
            perf += 1
        elif not line.startswith(b"\t") and not NO_EVENT.match(line.rstrip()):
            stray += 1
        if ftrace + perf >= _ENOUGH_EVENTS or stray >= _MOST_STRAY_LINES:
            break
    events = ftrace + perf
    # A note may quote a line or two of a trace.
    if events >= _ENOUGH_EVENTS or (events and stray <= events * _STRAY_LINES_PER_EVENT):
        return "ftrace-text" if ftrace >= perf else "perf-script"
    if _FTRACE_HEADER.search(text):
        return "ftrace-text"
    return "perf-script" if _PERF_HEADER.search(text) else None
