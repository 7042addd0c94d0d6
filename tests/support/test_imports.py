"""No two of our threads import at once, and a program that uses the API is left as it was."""

import importlib
import multiprocessing
import pkgutil
import subprocess
import sys
import threading
import types
from concurrent.futures import ThreadPoolExecutor

import pytest

import bperf_gui
from bperf_gui.support.progress import Progress

PATIENCE_S = 30


@pytest.fixture
def modules(tmp_path, monkeypatch):
    """Importing `slow` lasts until `go_on` is set. `quick` notes whether `slow` was under way."""
    shared = types.SimpleNamespace(began=threading.Event(), go_on=threading.Event(), ended=False)
    monkeypatch.setitem(sys.modules, "shared", shared)
    (tmp_path / "slow.py").write_text("import shared as s\ns.began.set()\ns.go_on.wait(30)\ns.ended = True")
    (tmp_path / "quick.py").write_text("import shared\noverlapped = not shared.ended")
    monkeypatch.syspath_prepend(tmp_path)
    yield shared
    for name in "slow", "quick":
        sys.modules.pop(name, None)


def import_for_us(name):
    """As a library does late, somewhere below our code."""
    Progress(lambda *_: importlib.import_module(name)).report("importing", 0)


@pytest.mark.parametrize(
    ("first", "second", "overlap"),
    [
        (import_for_us, import_for_us, False),
        (importlib.import_module, import_for_us, True),
        (import_for_us, importlib.import_module, True),
    ],
)
def test_only_our_imports_take_turns(modules, first, second, overlap):
    with ThreadPoolExecutor(2) as pool:
        pool.submit(first, "slow")
        assert modules.began.wait(PATIENCE_S)
        ended = threading.Event()
        pool.submit(second, "quick").add_done_callback(lambda _: ended.set())
        ended.wait(PATIENCE_S if overlap else 0.2)
        modules.go_on.set()
    assert sys.modules["quick"].overlapped == overlap


@pytest.mark.filterwarnings("ignore:.*fork:DeprecationWarning")
def test_a_child_forked_during_an_import_can_import(modules):
    with ThreadPoolExecutor(1) as pool:
        pool.submit(import_for_us, "slow")
        assert modules.began.wait(PATIENCE_S)
        threading.Timer(0.1, modules.go_on.set).start()
        child = multiprocessing.get_context("fork").Process(target=import_for_us, args=["quick"], daemon=True)
        child.start()
        child.join(PATIENCE_S)
    assert child.exitcode == 0


def test_no_module_calls_compiled_code_while_it_is_imported():
    """It would hold its turn while it waits for the compiler, which imports."""
    names = [module.name for module in pkgutil.walk_packages(bperf_gui.__path__, "bperf_gui.")]
    names = [name for name in names if not name.startswith(("bperf_gui.gui", "bperf_gui.support.compiled"))]
    script = f"import sys\nfor name in {names}: __import__(name)\nsys.exit('llvmlite' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", script]).returncode == 0
