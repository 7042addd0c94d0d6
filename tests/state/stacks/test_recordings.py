"""Real recordings of ledger.cpp: unwinding, and names that are right or absent."""

import re
import shutil
from collections import Counter

import numpy as np
import pytest

from bperf_gui.behaviour.flames.threads import Time, flame_of_threads
from bperf_gui.formats import paged
from bperf_gui.state.stacks.collector import Collector
from bperf_gui.symbols.address_spaces import AddressSpaces, Birth, Region
from bperf_gui.symbols.elf import read_elf
from bperf_gui.symbols.search import NO_SYMBOLS, Mapped, Search
from bperf_gui.tables.origin import Origin
from bperf_gui.tables.stacks import Cut
from tests.opening import state_of
from tests.state.stacks.printing import names

PROGRAM = "opt/bin/ledger"


def functions(trace, origin):
    stacks = trace.stacks
    return {
        stacks.text(number) for number in stacks.frames["function"][stacks.frames["origin"] == origin]
    } - {None}


def usual_wait(trace, function):
    """The commonest stack of a wait that has this function."""
    sites = Counter(trace.stacks.of_spans["call_site"].tolist())
    return next(site for site, _ in sites.most_common() if function in names(trace.stacks, site))


@pytest.fixture
def program(recorded):
    return next(
        path for path in (recorded / "study/symbols").iterdir() if (elf := read_elf(path)) and elf.has_lines
    )


def test_a_wait_is_unwound_through_libc_and_on_through_jit_code(recorded, opened):
    trace = opened(recorded / "study/load-4.data")
    site = usual_wait(trace, "pthread_mutex_lock")
    frames = trace.stacks.stack(site)
    assert [(one.name, one.line, one.inlined) for one in frames if one.origin == Origin.PROGRAM][:4] == [
        ("books::Ledger::enter", 19, True),
        ("books::Ledger::post", 21, False),
        ("handle", 33, False),
        ("Shop.order", None, False),
    ]
    assert (frames[0].name, frames[-2].name, trace.stacks.call_sites["cut"][site]) == (
        "__schedule",
        "start_thread",
        Cut.WHOLE,
    )


def test_each_stack_is_that_of_perf_script_as_far_as_perf_gets(recorded, opened):
    def by_time(trace):
        events = zip(trace.stack_events["time"].tolist(), trace.stacks.of_events, strict=True)
        return {time: [one for one in trace.stacks.stack(site) if not one.inlined] for time, site in events}

    # perf notes build ids only for the binaries that a sample's innermost frame is in.
    ours = by_time(opened(recorded / "perf/perf.data", root=recorded / "perf/root"))
    printed = by_time(opened(recorded / "script.txt"))
    # Once, while the program exits, perf goes astray into the stack's own pages.
    printed = {time: frames for time, frames in printed.items() if frames[-1].binary != "[stack]"}
    assert len(printed) == 38
    for time, theirs in printed.items():
        assert [one.binary for one in ours[time][: len(theirs)]] == [one.binary for one in theirs]
        # Of a function of libc, each may choose another alias.
        pairs = [pair for pair in zip(ours[time], theirs, strict=False) if pair[1].origin != Origin.RUNTIME]
        assert [one.name for one, _ in pairs] == [one.name for _, one in pairs]
        assert theirs[-1].name != "Shop.order" or ours[time][-1].name == "clone3"


def test_lttngs_contexts_give_the_stacks_of_waits_and_the_callers_of_malloc(recorded, program, opened):
    trace = opened(recorded / "lttng", file=program)
    stacks = trace.stacks
    wait = stacks.stack(usual_wait(trace, "do_nanosleep"))
    assert "__x64_sys_clock_nanosleep" in [frame.name for frame in wait]
    assert next(frame.binary for frame in wait if frame.origin != Origin.KERNEL).endswith("/libc.so.6")
    callers = {stacks.stack(site)[0].binary for site in stacks.at_allocations.rows["call_site"].tolist()}
    assert any("libstdc++" in path for path in callers)
    assert len(stacks.at_allocations.rows) == len(trace.blocks)


def test_without_its_files_nothing_is_named_and_the_notes_say_why(bare, opened):
    trace = opened(bare)
    assert functions(trace, Origin.KERNEL) == functions(trace, Origin.PROGRAM) == set()
    assert "kallsyms" in " ".join(flame_of_threads(trace, Time.OFF_CPU).notes)


def test_symbols_that_turn_up_later_are_used_though_the_trace_is_cached(recorded, bare, opened):
    assert not functions(opened(bare), Origin.PROGRAM)
    shutil.copytree(recorded / "study/symbols", bare.parent / "symbols")
    assert "books::Ledger::post" in functions(opened(bare), Origin.PROGRAM)


@pytest.mark.parametrize("is_same_build", [True, False])
def test_a_given_binary_is_used_only_if_its_build_id_fits(
    recorded, program, bare, opened, tmp_path, is_same_build
):
    root = tmp_path / "root"
    (root / ".build-id").mkdir(parents=True)
    for file in (recorded / "study/symbols").iterdir():
        if file != program and read_elf(file):
            (root / ".build-id" / file.name[:2]).mkdir(exist_ok=True)
            shutil.copy(file, root / ".build-id" / file.name[:2] / file.name[2:])
    build_id = bytes.fromhex(read_elf(program).build_id)
    (root / PROGRAM).parent.mkdir(parents=True)
    (root / PROGRAM).write_bytes(
        program.read_bytes().replace(build_id, build_id if is_same_build else build_id[::-1])
    )

    for given in {"root": root}, {"root": root / "none", "file": root / PROGRAM}:
        assert bool(functions(opened(bare, **given), Origin.PROGRAM)) == is_same_build


def test_the_symbols_of_another_boot_name_no_kernel_frame(recorded, bare, opened):
    listed = next((recorded / "study/symbols").glob("kallsyms*")).read_text()
    (bare.parent / "kallsyms").write_text(
        re.sub("(?m)^[0-9a-f]+", lambda at: f"{int(at[0], 16) + 64:x}", listed)
    )
    assert not functions(opened(bare), Origin.KERNEL)
    (bare.parent / "kallsyms").write_text(listed + "\n")
    assert "__schedule" in functions(opened(bare), Origin.KERNEL)


def test_a_damaged_binary_or_index_costs_only_its_names(recorded, program, bare, opened):
    folder = shutil.copytree(recorded / "study/symbols", bare.parent / "symbols")
    content = np.frombuffer(bytearray(program.read_bytes()), np.uint8)
    content[np.random.default_rng(0).integers(2000, len(content) - 3000, 2000)] = 0xFF
    (folder / program.name).write_bytes(content.tobytes())
    (folder / "load-4/binaries.json").write_text('{"0": [')
    assert "pthread_mutex_lock" in functions(opened(bare), Origin.RUNTIME)


def test_an_address_is_in_what_its_process_had_mapped_at_that_time():
    regions = [Region(0, 1, 100, 200, 0, 7), Region(50, 1, 150, 250, 10, 8), Region(70, 2, 100, 200, 0, 9)]
    spaces = AddressSpaces(regions, [Birth(20, 2, parent=1), Birth(60, 2)])
    asked = {
        (1, 10, 160): 7,
        (1, 55, 160): 8,
        (1, 55, 120): 7,
        (2, 55, 160): 7,
        (2, 65, 160): -1,
        (2, 75, 160): 9,
    }
    mappings, offsets = spaces.locate(*np.array(list(asked)).T)
    assert (mappings.tolist(), offsets[:3].tolist()) == (list(asked.values()), [60, 20, 20])


@pytest.mark.parametrize("name", ["study/load-4.data", "script.txt"])
def test_small_blocks_give_the_same_stacks(recorded, monkeypatch, name):
    def stacks_of_events():
        stacks = state_of(recorded / name).stacks
        named = {site: tuple(stacks.stack(site)) for site in np.unique(stacks.of_events).tolist()}
        return [named[site] for site in stacks.of_events.tolist()], stacks.samples.rows["ns"].tolist()

    usual = stacks_of_events()
    monkeypatch.setattr(paged, "BLOCK", 1 << 18)
    monkeypatch.setattr(paged, "BLOCKS_KEPT", 2)
    monkeypatch.setattr(paged, "BLOCKS_OF_A_PORTION", 2)
    assert any(usual[0]) and stacks_of_events() == usual


def test_a_library_with_no_build_id_is_found_through_any_process_that_it_was_kept_for(tmp_path):
    (tmp_path / "symbols" / "load-1").mkdir(parents=True)
    (tmp_path / "symbols" / "copy").write_bytes(b"")
    (tmp_path / "symbols" / "load-1" / "binaries.json").write_text('{"240": {"/lib/libc.so.6": "copy"}}')
    collector = Collector(Search(NO_SYMBOLS, tmp_path / "load-1.data"))
    numbers = {collector.mapping(Mapped("/lib/libc.so.6", pid=pid, inode=7)) for pid in (1, 240, 575)}
    assert [collector.mapped[number].pid for number in numbers] == [240]
