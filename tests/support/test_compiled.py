"""The cache of compiled code, as one process after another meets it."""

import importlib
import sys

import numba
import numpy as np
import pytest

from bperf_gui.support import compiled_cache
from bperf_gui.support.compiled import compilation_listeners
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
        compiled_cache._source_digest.cache_clear()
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
        patch.setattr(numba.config, "BOUNDSCHECK", 0)
        assert program.run(1) == (-19, True)
    monkeypatch.setattr(numba.config, "BOUNDSCHECK", 1)
    with pytest.raises(IndexError):
        program.run(1)
    assert len(program.versions()) == 2


@pytest.mark.parametrize("suffix", ["nbi", "nbc"])
def test_a_spoiled_file_is_replaced(program, suffix):
    program.run()
    (file,) = program.folder.rglob(f"*.{suffix}")
    file.write_bytes(file.read_bytes()[:40])
    assert [program.run() for _ in range(3)] == [(-9, True), (-9, True), (-9, False)]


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
