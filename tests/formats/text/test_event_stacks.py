"""The stack that an event of a text shows."""

import pytest

from tests.formats.text.reading import ftrace, perf


def test_an_ftrace_event_has_the_kernels_stack_and_then_the_programs(read):
    lines = [ftrace("e: x=1"), ftrace("<stack trace>"), " => schedule\n", ftrace("e: x=2", cpu=1)]
    lines += [ftrace("<stack trace>", cpu=1), " => idle\n", ftrace("<user stack trace>"), " => /app[+0x10]\n"]
    trace = read("".join([*lines, ftrace("e: x=3"), ftrace("<stack trace>"), " => other\n"]))
    stacks = [trace.fields(index)["stack"] for index in range(3)]
    assert stacks == [["schedule", "/app[+0x10]"], ["idle"], ["other"]]


@pytest.mark.parametrize(
    "source", ["  app.c:17", "  :0", "  ??:0", "  libc.so.6[86000]", "  a.h:3 (inlined)"]
)
def test_source_lines_between_frames_are_passed_over(read, source):
    frames = ["1100 inner+0x6 (/app)", "1200 outer+0x9"]
    chain = "".join(f"\t    {frame}\n{source}\n" for frame in frames)
    trace = read((perf("1000 cpu-clock: ") + chain + "\n|17       return 0;\n") * 2)
    assert (trace.fields(0)["stack"], trace.warnings) == (frames, [])
