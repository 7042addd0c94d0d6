"""A text as people keep it gives the same rows as a clean one."""

import random
import zlib

import numpy as np
import pytest

from bperf_gui.inputs.signatures import sniff
from tests.formats.text.reading import ftrace, perf

FORMS = {
    "CRLF and a byte-order mark": lambda text: b"\xef\xbb\xbf" + text.replace(b"\n", b"\r\n"),
    "CR": lambda text: text.replace(b"\n", b"\r"),
    "UTF-16": lambda text: text.decode().replace("\n", "\r\n").encode("utf-16"),
    "UTF-16 with no mark": lambda text: text.decode().encode("utf-16-be"),
    "no header": lambda text: b"".join(line for line in text.splitlines(True) if not line.startswith(b"#")),
    "pasted": lambda text: (
        b"Tuesday's run\n$ cat trace\n\n" + text.replace(b"\n", b"\n\n", 50) + b"me@box:~$ "
    ),
    "trimmed lines": lambda text: b"".join(line.strip() + b"  \n" for line in text.splitlines()),
    "a long header": lambda text: b"# event : name = x\n" * 10_000 + text,
}
ANDROID = {
    "atrace": lambda text: b"capturing trace... done\nTRACE:\n" + text,
    "atrace -z": lambda text: b"capturing trace... done\nTRACE:\n" + zlib.compress(text),
    "systrace": lambda text: (
        b"<!DOCTYPE html>\n<title>Android System Trace</title>\n<script>viewer()</script>\n"
        b'<script class="trace-data" type="application/text">\nPROCESS DUMP\n  </script>\n'
        b'<script class="trace-data" type="application/text">\n' + text + b"  </script>\n</html>\n"
    ),
}


@pytest.mark.parametrize("form", FORMS)
def test_a_form_changes_no_row(read, text, form):
    changed = read(FORMS[form](text))
    assert changed.table() == read(text).table()
    assert (changed.warnings, changed.losses) == ([], [])


@pytest.mark.parametrize("form", ANDROID)
def test_androids_wrappings_change_no_row(read, ftrace_text, form):
    changed = read(ANDROID[form](ftrace_text))
    assert (changed.table(), changed.warnings) == (read(ftrace_text).table(), [])


def test_cut_compressed_text_keeps_what_came_before(read, ftrace_text):
    packed = ANDROID["atrace -z"](ftrace_text)
    cut = read(packed[: len(packed) // 2])
    assert len(cut.rows) > 100
    assert cut.table()[:-1] == read(ftrace_text).table()[: len(cut.rows) - 1]
    assert "cut short" in cut.warnings[0]


def test_every_line_of_a_recording_is_an_event(read, text):
    trace = read(text)
    assert len(trace.rows) == sum(not line.startswith(b"#") for line in text.splitlines())
    assert (trace.warnings, trace.losses) == ([], [])


def test_fragmentation_has_its_orders(read, sample):
    text = (sample("fragmentation-text") / "load-1.txt").read_bytes()
    trace = read(text)
    events = [
        trace.fields(index) for index, name in enumerate(trace.names) if name == "mm_page_alloc_extfrag"
    ]
    printed = [line for line in text.decode().splitlines() if "extfrag" in line]
    assert printed
    for fields, line in zip(events, printed, strict=True):
        assert "alloc_order={alloc_order} fallback_order={fallback_order} ".format(**fields) in line


@pytest.mark.parametrize("spread", [5, 10**6])
def test_lines_out_of_order_come_in_time_order_and_ties_keep_theirs(read, spread):
    chance = random.Random(spread)
    times = [index // 4 + chance.randrange(spread) for index in range(50_000)]
    trace = read("".join(ftrace(f"e: index={index}", time) for index, time in enumerate(times)))
    assert np.array_equal(trace.rows["slot"][:, 0], np.argsort(times, kind="stable"))


@pytest.mark.parametrize(
    ("head", "format"),
    [
        (b"PERFILE2" + bytes(100), "perf-data"),
        (b"\x17\x08\x44tracing7\0", "trace-dat"),
        (b"# tracer: nop\n#\n", "ftrace-text"),
        (b"cpus=2\n", "ftrace-text"),
        (b"# ========\n# captured on    : Fri\n", "perf-script"),
        (b"", None),
        (bytes(5000), None),
        (random.Random(0).randbytes(1 << 18), None),
        (b"second try, after the reboot\n", None),
        (b"[   12.345678] usb 1-1: new device\n" * 50, None),
        (("It was slow.\n" * 20 + perf("sched:sched_switch: ...")).encode(), None),
    ],
    ids=range(11),
)
def test_the_kind_is_told_by_content(head, format):
    assert sniff(head) == format
