import shutil
import subprocess
from pathlib import Path

import pytest

from bperf_gui.inputs.sources import locate
from bperf_gui.state.trace import Trace
from bperf_gui.support.cache.store import Cache
from bperf_gui.support.progress import Progress
from bperf_gui.symbols.search import SymbolOptions


@pytest.fixture(scope="session")
def recorded(tmp_path_factory):
    """ledger.cpp under each tracer: `study` is by `bperf record --stacks`, and `script.txt` prints `perf`."""
    folder = tmp_path_factory.mktemp("stacks")
    subprocess.run(["tar", "-xf", Path(__file__).with_name("ledger.tar.xz"), "-C", folder], check=True)
    return folder


@pytest.fixture
def bare(recorded, tmp_path):
    """The heaviest trace, with no symbols near it."""
    (tmp_path / "a/b").mkdir(parents=True)
    return Path(shutil.copy(recorded / "study/load-4.data", tmp_path / "a/b"))


@pytest.fixture
def opened():
    with Cache(True) as cache:
        yield lambda path, **symbols: Trace(
            locate(path, cache, Progress()), cache, "auto", False, Progress(), SymbolOptions(**symbols)
        )
