"""What is said of Go processes that cannot be probed, and what is kept of a probe's records.

Nothing is attached here: that takes root and a kernel that may be traced.
"""

import struct
import subprocess
from pathlib import Path

import pytest

from bperf_gui.recording.runtimes import bpf
from bperf_gui.recording.runtimes.go_probes import decoded
from bperf_gui.recording.runtimes.goroutines import probing
from bperf_gui.support.progress import Progress
from bperf_gui.tables.goroutine_kinds import Happening
from tests.recording.fakes import write

BINARIES = Path(__file__).parents[1] / "state/stacks/go-binaries.tar.xz"


@pytest.fixture(scope="module")
def binaries(tmp_path_factory):
    folder = tmp_path_factory.mktemp("go")
    subprocess.run(["tar", "-xf", BINARIES, "-C", folder], check=True)
    content = (folder / "go-binaries/1.26").read_bytes()
    (folder / "go-binaries/arm64").write_bytes(content[:18] + b"\xb7" + content[19:])
    (folder / "go-binaries/future").write_bytes(
        content.replace(b"\xf1\xff\xff\xff\0\0", b"\xf2\xff\xff\xff\0\0")
    )
    return folder / "go-binaries"


def told_of(fake, program, name="shop", tracer=0):
    write(fake.proc / "4242/comm", f"{name}\n")
    write(fake.proc / "4242/status", f"TracerPid:\t{tracer}\n")
    write(fake.proc / "4242/task/4242/schedstat", "1 0 0\n")
    (fake.proc / "4242/exe").symlink_to(program)
    told = []
    with probing([], told.append, Progress()) as probes:
        before_the_run = list(told)
    assert not probes.taken().processes and len(probes.taken().notes) == len(before_the_run)
    return before_the_run


@pytest.mark.parametrize(
    ("program", "tracer", "remedy"),
    [
        ("1.17", 0, "older than 1.18"),
        ("future", 0, "Go 1.18 to 1.26"),
        ("arm64", 0, "x86-64"),
        ("1.26", 77, "debugger"),
        ("1.26", 0, "CONFIG_UPROBE_EVENTS"),
    ],
)
def test_what_cannot_be_probed_is_told_before_the_run(binaries, fake, program, tracer, remedy):
    (warning,) = told_of(fake, binaries / program, tracer=tracer)
    assert "shop" in warning and remedy in warning


def test_a_container_runtime_is_left_alone(binaries, fake):
    assert told_of(fake, binaries / "1.26", "containerd-shim") == []


def test_another_language_is_left_alone(fake):
    assert told_of(fake, "/bin/sh") == []


def test_no_address_of_data_is_kept():
    def written(time, goroutine, woken, happening, *stack, flags=0):
        body = struct.pack(f"QIIQQQ{len(stack)}Q", time, 7, 1, goroutine, woken, happening, *stack)
        return struct.pack("II", len(body) | flags, 0) + body

    content = written(20, 0xC000200, 0xC000100, Happening.WAKE, 0x401010, 0xC0DEC0DE, 0x401020)
    content += written(15, 0, 0, 0, flags=1 << 31) + written(10, 0xC000100, 0, Happening.PARK, 0x5EC4E7)
    stacks, events = decoded(bpf.records_in(content), range(0x401000, 0x402000), 0x1000)
    assert stacks == [[0x1010]]
    assert (events.time, events.goroutine, events.woken, events.stack) == ((10, 20), (1, 0), (-1, 1), (-1, 0))
