"""On a program that is built here, and that says itself where its symbols are."""

import os
import random
import shutil
import subprocess
import sys
import threading
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pytest

from bperf_gui.state.functions import Binary
from bperf_gui.study.symbols import FunctionNames, function_namer, lock_symbol
from bperf_gui.support.errors import BperfError
from bperf_gui.symbols.names import demangle
from bperf_gui.symbols.symbol_table import read_symbols
from bperf_gui.tables.schema import NULL
from bperf_gui.tables.state import FRAME, PROCESS, THREAD

FUNCTIONS = {"price": "shop::price(int, char const*)", "check": "check", "render": "render"}
NAMES = list(FUNCTIONS.values())


def output(*command):
    return subprocess.run(command, check=True, capture_output=True, text=True).stdout


def build(path, *flags):
    output("g++", "-g", "-fPIE", *flags, "-o", path, Path(__file__).with_name("shop.cpp"))
    at = {name: int(value, 16) for name, value in map(str.split, output(path).splitlines())}
    return SimpleNamespace(
        path=path, at=at, binary=Binary(0, str(path), at["base"], at["size"], "-pie" in flags)
    )


@pytest.fixture(scope="module")
def builds(tmp_path_factory):
    folder = tmp_path_factory.mktemp("shop")
    flags = {"fixed": ["-no-pie"], "pie": ["-pie"], "edited": ["-pie", "-DEDITED"]}
    return {name: build(folder / name, *flags[name]) for name in flags}


@pytest.fixture(params=["fixed", "pie"])
def program(builds, request):
    return builds[request.param]


def trace_of(program, binaries):
    """The calls are made in process 1, a fork of process 0."""
    frames, threads, processes = np.zeros(3, FRAME), np.zeros(1, THREAD), np.zeros(2, PROCESS)
    frames["address"] = [program.at[name] for name in FUNCTIONS]
    threads["process"], processes["parent"] = 1, [NULL, 0]
    frames = SimpleNamespace(rows=frames)
    return SimpleNamespace(frames=frames, threads=threads, processes=processes, binaries=binaries)


def names(program, binaries, symbols=None):
    namer = function_namer(symbols, trace_of(program, binaries))
    return [namer(1, program.at[name]) for name in FUNCTIONS]


def elsewhere(program, path="/nowhere/shop"):
    return [program.binary._replace(path=str(path))]


def offsets(program, file):
    return [f"{file}+{program.at[name] - program.at['base']:#x}" for name in FUNCTIONS]


def listing(tmp_path, program, *flags):
    (tmp_path / "symbols").write_text(output("nm", *flags, program.path))
    return tmp_path / "symbols"


def test_names_come_from_the_file_that_the_trace_names(program):
    assert names(program, [program.binary]) == NAMES
    assert lock_symbol(None, [program.binary], program.at["audit_lock"]) == "audit_lock"
    assert lock_symbol(None, [program.binary], program.at["table_lock"]) == "shop::table+0x28"


def test_names_come_from_a_given_program_or_its_debug_file(program, tmp_path):
    output("objcopy", "--only-keep-debug", program.path, tmp_path / "shop.debug")
    for given in program.path, tmp_path / "shop.debug":
        assert names(program, elsewhere(program), given) == NAMES
        assert lock_symbol(given, elsewhere(program), program.at["audit_lock"]) == "audit_lock"


@pytest.mark.parametrize(
    "flags",
    ["", "-n", "-C", "-SC", "-A", "-AC", "-lC", "-P", "-PC", "-PA", "-fsysv", "-Cfsysv", "-td", "-to", "-a"],
)
def test_names_come_from_every_form_of_nm(program, tmp_path, flags):
    symbols = listing(tmp_path, program, *flags.split())
    assert names(program, elsewhere(program), symbols) == NAMES
    assert lock_symbol(symbols, elsewhere(program), program.at["table_lock"]) == "shop::table+0x28"


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_a_listing_saved_on_windows(builds, tmp_path, encoding):
    symbols = listing(tmp_path, builds["fixed"])
    symbols.write_text("\nshop:\n" + symbols.read_text(), encoding, newline="\r\n")
    assert names(builds["fixed"], [], symbols) == NAMES


def test_a_listing_from_a_pipe_serves_more_than_once(builds, tmp_path):
    program, pipe = builds["fixed"], tmp_path / "pipe"
    os.mkfifo(pipe)
    threading.Thread(target=pipe.write_text, args=[output("nm", program.path)], daemon=True).start()
    assert lock_symbol(pipe, [], program.at["audit_lock"]) == "audit_lock"
    assert names(program, [], pipe) == NAMES


def test_an_unknown_address_is_hex_and_counts_from_its_file_if_that_moves(builds):
    fixed, pie = builds["fixed"], builds["pie"]
    assert names(fixed, elsewhere(fixed)) == [hex(fixed.at[name]) for name in FUNCTIONS]
    assert names(pie, elsewhere(pie)) == offsets(pie, "shop")


def test_another_build_of_the_same_size_gives_no_names(builds, tmp_path):
    traced, edited = builds["pie"], builds["edited"]
    assert edited.at["size"] == traced.at["size"]
    assert names(traced, elsewhere(traced, edited.path)) == offsets(traced, "edited")
    for given in edited.path, listing(tmp_path, edited):
        assert names(traced, elsewhere(traced), given) == offsets(traced, "shop")
        assert (
            "does not fit" in FunctionNames(given, trace_of(traced, elsewhere(traced))).unnamed.popitem()[1]
        )


def test_a_file_of_another_size_gives_no_names(builds):
    program = builds["pie"]
    larger = [program.binary._replace(size=program.binary.size + 64)]
    assert names(program, larger) == offsets(program, "pie")
    assert lock_symbol(program.path, larger, program.at["audit_lock"]) is None


def test_a_lock_outside_every_variable_has_no_name(program, tmp_path):
    for symbols in None, listing(tmp_path, program):
        for address in program.at["base"] + program.at["size"] + 8, program.at["render"] + 4, 8:
            assert lock_symbol(symbols, [program.binary], address) is None


def test_the_programs_listing_does_not_name_a_lock_in_a_library(builds, tmp_path):
    program = builds["pie"]
    library = elsewhere(program, "/nowhere/libother.so.1")
    assert lock_symbol(listing(tmp_path, program), library, program.at["audit_lock"]) is None


def test_with_nothing_to_look_in_no_elf_library_is_loaded():
    code = (
        "import sys; from bperf_gui.study.symbols import lock_symbol; "
        "print(lock_symbol(None, [], 8), 'elftools' in sys.modules)"
    )
    assert output(sys.executable, "-c", code) == "None False\n"


def test_names_that_are_not_cpp_stay_as_they_are():
    assert [demangle(name) for name in ("i", "_Z9short", "_Z3fooi")] == ["i", "_Z9short", "foo(int)"]


@pytest.mark.parametrize(
    ("spoil", "cause"),
    [
        (lambda path: path.unlink(), "No such file"),
        (lambda path: (path.unlink(), path.mkdir()), "is not a file"),
        (lambda path: path.write_text(""), "neither an ELF file nor"),
        (lambda path: path.write_text("load,time\n1,40\n"), "neither an ELF file nor"),
        (lambda path: path.write_bytes(path.read_bytes()[1:]), "neither an ELF file nor"),
        (lambda path: path.write_text(f"{'f' * 20} T main\n"), "not a 64-bit number"),
        (lambda path: path.write_bytes(path.read_bytes()[:3000]), "damaged or truncated"),
        (lambda path: output("strip", path), "has no symbols"),
    ],
)
def test_a_bad_file_gets_one_line(builds, tmp_path, spoil, cause):
    program = builds["fixed"]
    spoil(path := Path(shutil.copy(program.path, tmp_path / "bad")))
    with pytest.raises(BperfError, match=rf"\A{path}: .*{cause}.*\Z"):
        read_symbols(path)
    assert names(program, elsewhere(program, path), path) == [hex(program.at[name]) for name in FUNCTIONS]


def test_a_damaged_program_is_refused_or_read(builds, tmp_path):
    program, chance, outcomes = builds["fixed"], random.Random(0), set()
    for attempt in range(60):
        data = bytearray(program.path.read_bytes())
        for _ in range(20):
            data[chance.randrange(-4000, 800)] = chance.randrange(256)
        (path := tmp_path / str(attempt)).write_bytes(data)
        outcomes.add(names(program, elsewhere(program), path)[-1])
    assert {"render", hex(program.at["render"])} <= outcomes
