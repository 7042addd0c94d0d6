"""Calls of compiled code, and its cache as one process after another meets it."""

import importlib
import subprocess
import sys
from typing import NamedTuple

import numba
import numpy as np
import pytest

from bperf_gui.support.compiled import compilation_listeners, compiled
from tests.support.unprivileged import as_plain_user, open_folder

SOURCES = {
    "demo_constants": "STEP = 1\nUNUSED = 5\n",
    "demo_helper": """
import demo_constants
from bperf_gui.support.compiled import compiled

@compiled
def step(value):
    return -value + demo_constants.STEP
""",
    "demo_entry": """
from bperf_gui.support.compiled import compiled
from demo_helper import step

@compiled
def entry(values, at):
    return step(values[at])
""",
}


class Program:
    def __init__(self, folder):
        self.folder = folder
        for name, text in SOURCES.items():
            (folder / f"{name}.py").write_text(text)

    def edit(self, name, old, new):
        (self.folder / f"{name}.py").write_text(SOURCES[name].replace(old, new))

    def run(self, at=0):
        """Its result, and whether it had to be compiled."""
        for name in SOURCES:
            sys.modules.pop(name, None)
        importlib.invalidate_caches()
        names = []
        compilation_listeners.append(names.append)
        try:
            result = importlib.import_module("demo_entry").entry(np.array([10, 20], "u1")[:1], at)
        finally:
            compilation_listeners.remove(names.append)
        return result, names == ["entry"]

    def versions(self):
        return list(self.folder.glob("__pycache__/demo_entry.compiled/*"))


@pytest.fixture
def program(monkeypatch):
    monkeypatch.setattr(sys, "dont_write_bytecode", True)
    with open_folder() as folder:
        monkeypatch.syspath_prepend(folder)
        yield Program(folder)


def test_only_what_the_code_depends_on_compiles_it_again_and_old_versions_go(program):
    assert [program.run(), program.run()] == [(-9, True), (-9, False)]
    program.edit("demo_constants", "5", "6")
    assert program.run() == (-9, False)
    program.edit("demo_constants", "1", "2")
    assert program.run() == (-8, True)
    program.edit("demo_helper", "-value", "value")
    assert program.run() == (12, True)
    program.edit("demo_entry", "return", "return 1 +")
    assert program.run() == (13, True)
    assert len(program.versions()) == 1


def test_code_with_and_without_bounds_checks_is_kept_apart(program, monkeypatch):
    with monkeypatch.context() as patch:
        patch.setenv("NUMBA_BOUNDSCHECK", "0")
        assert program.run(1) == (-19, True)
    monkeypatch.setenv("NUMBA_BOUNDSCHECK", "1")
    with pytest.raises(IndexError):
        program.run(1)
    assert len(program.versions()) == 2


def test_a_spoiled_file_is_replaced(program):
    program.run()
    (file,) = program.versions()
    file.write_bytes(file.read_bytes()[:400])
    assert [program.run(), program.run()] == [(-9, True), (-9, False)]


def test_code_that_needs_a_helper_of_numbas_is_not_kept(program):
    program.edit("demo_helper", "return -value", "return int(math.gamma(value - 6))")
    helper = program.folder / "demo_helper.py"
    helper.write_text("import math\n" + helper.read_text())
    assert [program.run(), program.run()] == [(7, True), (7, True)]


def test_a_read_only_install_uses_the_users_cache_or_none(program, monkeypatch):
    program.run()  # Numba's own modules may be out of a plain user's reach.
    program.edit("demo_constants", "1", "2")
    home = program.folder / "home"
    home.mkdir()
    monkeypatch.setenv("XDG_CACHE_HOME", str(home))
    for folder in home, program.versions()[0].parent:
        folder.chmod(0o555)
    with as_plain_user():
        assert [program.run(), program.run()] == [(-8, True), (-8, True)]
    home.chmod(0o777)
    with as_plain_user():
        assert [program.run(), program.run()] == [(-8, True), (-8, False)]


class Pair(NamedTuple):
    table: np.ndarray
    weight: float


@compiled
def weighed(pair: Pair, column: np.ndarray, steps: tuple[int, int], negated: bool) -> tuple[int, bool]:
    total = 0.0
    for row in range(len(column)):
        total += pair.table[row].size * pair.weight + column[row, steps[0]] * steps[1]
        pair.table[row].seen = True
    return -int(total) if negated else int(total), total > 0


def test_arguments_and_results_of_every_kind_pass():
    table = np.array([(4, False), (6, False), (8, False)], [("size", "i2"), ("seen", "?")])
    grid = np.arange(12).reshape(4, 3)
    pair, steps = Pair(table, 0.5), (np.int8(1), -(2**40))
    assert weighed(pair, grid[:2], steps, False) == (5 - 5 * 2**40, False)
    assert table["seen"].tolist() == [True, True, False]
    assert weighed(pair, grid[::-2, ::2], (1, 1), np.True_) == (-21, True)
    assert weighed(pair, grid.T, (3, 1), False) == (39, True)
    with pytest.raises(TypeError, match="takes no list"):
        weighed(pair, grid, [0, 1], False)


@pytest.mark.parametrize("seed", range(3))
def test_results_and_side_effects_are_those_of_plain_njit(seed):
    random = np.random.default_rng(seed)
    for _ in range(50):
        rows = random.integers(0, 9)
        ours = np.zeros(rows, [("size", "i2"), ("seen", "?")])
        ours["size"] = random.integers(-(2**15), 2**15, rows)
        theirs, grid = (
            ours.copy(),
            random.integers(-(2**30), 2**30, (rows, 6))[:: random.choice([1, -2]), ::2],
        )
        weight, rest = random.normal(), (grid, (int(random.integers(3)), 7), bool(random.integers(2)))
        assert weighed(Pair(ours, weight), *rest) == plain_weighed(Pair(theirs, weight), *rest)
        assert ours.tobytes() == theirs.tobytes()


plain_weighed = numba.njit(weighed.__wrapped__)


@compiled
def checked_item(values: np.ndarray, at: int) -> int:
    if at == 5:
        raise OverflowError
    if at < 0:
        raise ValueError("below zero", 3)
    return values[at]


@pytest.mark.parametrize(("at", "kind"), [(-1, ValueError), (5, OverflowError), (9, IndexError)])
def test_errors_are_those_of_plain_njit(at, kind):
    errors = []
    for function in checked_item, plain_checked_item:
        with pytest.raises(kind) as raised:
            function(np.arange(3), at)
        errors.append(raised.value)
    assert errors[0].args == errors[1].args
    assert "checked_item" in errors[0].__notes__[0]


plain_checked_item = numba.njit(checked_item.__wrapped__)


def test_only_a_run_that_compiles_imports_numba(sample):
    script = (
        "from bperf_gui.cli.main import run; import sys; run(sys.argv[1:]); print('numba' in sys.modules)"
    )
    command = [sys.executable, "-c", script, "analyze", str(sample("olb")), "--no-cache"]
    *_, last = (subprocess.run(command, capture_output=True, text=True, check=True) for _ in range(2))
    assert last.stdout.endswith("False\n")
