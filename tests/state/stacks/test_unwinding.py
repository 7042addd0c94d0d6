"""Copies of stacks, built word by word, and binaries as distributions ship them.

`signed/app` is for arm64: `start`, `handle`, `render` and `escape` each sign their return address, and keep
it 8 bytes into a frame of 32. `dwz/app` and `packed/app` inline two helpers into `handle_request`.
"""

import random
import shutil
import subprocess
from pathlib import Path

import numpy as np
import pytest

from bperf_gui.behaviour.flames.threads import Time, flame_of_threads
from bperf_gui.formats.perf import abi
from bperf_gui.symbols.code import code_of
from bperf_gui.symbols.elf import FRAME_TABLES, ElfSection, copy_without_code, read_sections
from bperf_gui.symbols.frame_rules import OUTERMOST, STACK_POINTER, UNREADABLE, FrameRules, Rule
from bperf_gui.symbols.search import Mapped, Search, SymbolOptions
from bperf_gui.tables.stacks import DEEPEST, Cut
from tests.formats.perf.writer import Recording
from tests.opening import state_of
from tests.state.stacks.printing import names

START, HANDLE, RENDER, ESCAPE = 0x274, 0x288, 0x29C, 0x2B0
HANDLE_REQUEST = 0x699
TOP = 0x7F_FFFF_0000
USER_SPACE = 2**64 - 512


@pytest.fixture(scope="module")
def binaries(tmp_path_factory):
    folder = tmp_path_factory.mktemp("binaries")
    subprocess.run(["tar", "-xf", Path(__file__).with_name("binaries.tar.xz"), "-C", folder], check=True)
    return folder


class Sampled(Recording):
    def __init__(self, architecture):
        super().__init__(second_type=abi.CALLCHAIN | abi.REGS_USER | abi.STACK_USER)
        self.architecture, mask = architecture, 0b111 << 6 if architecture == "x86_64" else 0b1111 << 29
        self.attrs = [attr[:80] + self.pack("Q", mask) + attr[88:] for attr in self.attrs]

    def _sections(self, *flags):
        return super()._sections(*flags) | {6: self._text(self.architecture)}

    def maps(self, start, path):
        self.side(abi.MMAP, self.pack("iiQQQ", 10, 10, start, 0x1000, 0) + path + b"\0", 1)

    def copy(self, instruction, frame_pointer, words):
        link = [] if self.architecture == "x86_64" else [0]
        rest = [0, 2, frame_pointer, *link, TOP, instruction, 8 * len(words), *words, 8 * len(words)]
        self.sample(5, rest=self.pack(f"{len(rest)}Q", *rest))

    def chain(self, addresses):
        self.sample(
            5, rest=self.pack(f"{len(addresses) + 4}Q", len(addresses) + 1, USER_SPACE, *addresses, 0, 0)
        )

    def opened(self, folder, root):
        (folder / "perf.data").write_bytes(self.as_file())
        return state_of(folder / "perf.data", SymbolOptions(root=root))


def only_stack(trace):
    (site,) = trace.stacks.samples.rows["call_site"]
    return names(trace.stacks, site), trace.stacks.call_sites["cut"][site]


def arm64_frames(base, callers, signature=0):
    returns = [*(signature | base + caller + 12 for caller in callers), 0]
    return [word for address in returns for word in (0, address, 0, 0)]


@pytest.mark.parametrize(("width", "base"), [(39, 0x55_0000_0000), (48, 0xAAAA_0000_0000), (52, 0x40_0000)])
def test_arm64_signs_above_the_width_of_its_addresses(binaries, tmp_path, width, base):
    recording = Sampled("aarch64")
    recording.maps(base, b"/app")
    recording.copy(base + ESCAPE + 12, 0, arm64_frames(base, [RENDER, HANDLE, START], 0b101 << width))
    trace = recording.opened(tmp_path, binaries / "signed")
    assert only_stack(trace) == (["escape", "render", "handle", "start"], Cut.WHOLE)


@pytest.mark.parametrize(("depth", "cut"), [(DEEPEST, Cut.WHOLE), (DEEPEST + 1, Cut.TOO_DEEP)])
def test_a_copy_that_is_too_deep_gets_a_note(binaries, tmp_path, depth, cut):
    recording = Sampled("aarch64")
    recording.maps(0x40_0000, b"/app")
    recording.copy(0x40_0000 + ESCAPE + 12, 0, arm64_frames(0x40_0000, [RENDER] * (depth - 2) + [START]))
    trace = recording.opened(tmp_path, binaries / "signed")
    frames, found = only_stack(trace)
    assert (len(frames), found) == (DEEPEST, cut)
    assert bool(flame_of_threads(trace, Time.ON_CPU).notes) == (cut != Cut.WHOLE)


@pytest.mark.parametrize(
    ("callers", "cut"),
    [
        ([RENDER] * 125, Cut.WHOLE),
        ([RENDER] * 126, Cut.TRACERS_LIMIT),
        ([RENDER] * 255, Cut.TRACERS_LIMIT),
        ([RENDER] * 254 + [HANDLE], Cut.WHOLE),
    ],
)
def test_a_chain_that_the_kernel_has_cut(binaries, tmp_path, callers, cut):
    recording = Sampled("aarch64")
    recording.maps(0x40_0000, b"/app")
    recording.chain([0x40_0000 + function + 12 for function in (ESCAPE, *callers)])
    assert only_stack(recording.opened(tmp_path, binaries / "signed"))[1] == cut


@pytest.mark.parametrize("keeps_frame_pointer", [False, True])
def test_unwinding_goes_through_pythons_trampolines(tmp_path, keeps_frame_pointer):
    """The outermost frame is found only by the frame pointer, which so must have come through."""
    listed = {0x9000: "py::view:/app/shop.py", 0x9020: "py::main:/app/shop.py", 0x9040: "stub", 0x9060: "top"}
    (tmp_path / "perf-10.map").write_text("".join(f"{at:x} b {name}\n" for at, name in listed.items()))
    recording = Sampled("x86_64")
    recording.maps(0x9000, b"//anon")
    saved = (TOP + 16, TOP + 40) if keeps_frame_pointer else (1, 1)
    words = [saved[0], 0x9026, saved[1], 0x9046, 1, 0, 0x9066]
    recording.copy(0x9004, TOP if keeps_frame_pointer else TOP + 40, words)
    assert only_stack(recording.opened(tmp_path, tmp_path)) == (["view", "main", "stub", "top"], Cut.WHOLE)


def entry(content):
    return len(content).to_bytes(4, "little") + content


def rules_of(program):
    """Of an x86-64 function at 0x1000."""
    common = entry(b"\xff\xff\xff\xff\x01\0\x01\x78\x10" + b"\x0c\x07\x08\x90\x01")
    function = entry(bytes(4) + (0x1000).to_bytes(8, "little") + (0x40).to_bytes(8, "little") + program)
    return FrameRules([ElfSection(".debug_frame", 0, common + function)])


def test_the_rules_of_a_function_with_two_exits_of_a_stub_and_of_a_threads_start():
    entered, pushed = Rule(STACK_POINTER, 8, -8), Rule(STACK_POINTER, 16, -8, -16)
    rules = rules_of(b"\x41\x0e\x10\x86\x02" + b"\x44\x0a\x0e\x08\xc6" + b"\x41\x0b")
    assert [rules.at(0x1000 + at) for at in (-1, 0, 4, 5, 6, 0x40)] == [
        None,
        entered,
        pushed,
        entered,
        pushed,
        None,
    ]
    stubs = rules_of(b"\x0f\x0b\x77\x08\x80\0\x3f\x1a\x3b\x2a\x33\x24\x22")
    assert [stubs.at(0x1010 + at).offset for at in (0, 10, 11)] == [8, 8, 16]
    assert [rules_of(program).at(0x1000).base for program in (b"\x07\x10", b"\x3f")] == [
        OUTERMOST,
        UNREADABLE,
    ]


def functions_at(root):
    code = code_of(Mapped("/app"), Search(SymbolOptions(root=root), root / "trace"))
    return [function.name for function in code.functions(np.array([HANDLE_REQUEST]))[0]]


def gathered(file, copy):
    with file.open("rb") as source, copy.open("wb") as target:
        copy_without_code(source, target, with_lines=True)


def test_inlined_functions_have_their_names_from_dwzs_file_or_are_left_out(binaries, tmp_path):
    whole = ["shared_inner_helper", "shared_outer_helper", "handle_request"]
    assert functions_at(binaries / "dwz") == whole
    gathered(binaries / "dwz/app", tmp_path / "app")
    shutil.copy(binaries / "packed/app", tmp_path / "common.debug")
    assert functions_at(tmp_path) == ["handle_request"]
    gathered(binaries / "dwz/common.debug", tmp_path / "common.debug")
    assert functions_at(tmp_path) == whole


def test_a_stripped_file_has_names_in_gnu_debugdata(binaries, tmp_path):
    gathered(binaries / "packed/app", tmp_path / "app")
    assert functions_at(binaries / "packed") == functions_at(tmp_path) == ["handle_request"]


def test_damaged_rules_give_a_rule_or_none(binaries):
    with (binaries / "dwz/app").open("rb") as file:
        (section,) = read_sections(file, FRAME_TABLES)
    chance, bases = random.Random(0), set()
    for _ in range(1000):
        content, at = bytearray(section.content), chance.randrange(len(section.content))
        content[at : at + 9] = chance.choice([chance.randbytes(9), b"\x0f" + b"\xff" * 8])
        rules = FrameRules([section._replace(content=bytes(content))])
        found = [rule for address in range(0x590, 0x6E0, 16) if (rule := rules.at(address))]
        bases.update(np.array(found, np.int64).reshape(-1, 4)[:, 0].tolist())
    assert {STACK_POINTER, OUTERMOST, UNREADABLE} <= bases
