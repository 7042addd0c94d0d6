"""Every test runs with bounds checks on, with no display, and away from the user's cache and settings."""

import os
import shutil
import signal
import subprocess

import pytest

os.environ.setdefault("NUMBA_BOUNDSCHECK", "1")
os.environ["QT_QPA_PLATFORM"] = "offscreen"

from hypothesis import settings

from bperf_gui.support.bundled import SAMPLE_TRACES

# A shell starts a background job with Ctrl-C ignored, and the programs under test would inherit that.
signal.signal(signal.SIGINT, signal.default_int_handler)

settings.register_profile("seeded", derandomize=True, deadline=None, database=None, max_examples=40)
settings.load_profile("seeded")


@pytest.fixture(scope="session", autouse=True)
def private_folders(tmp_path_factory):
    with pytest.MonkeyPatch.context() as patch:
        for variable in "XDG_CACHE_HOME", "XDG_CONFIG_HOME", "XDG_DATA_HOME":
            patch.setenv(variable, str(tmp_path_factory.mktemp(variable.lower())))
        yield


@pytest.fixture(scope="session")
def sample(tmp_path_factory):
    """sample("olb") is that bundled study as plain folders. Copy it before changing it."""
    unpacked = tmp_path_factory.mktemp("samples")

    def folder(name):
        if (SAMPLE_TRACES / name).is_dir():
            return SAMPLE_TRACES / name
        if not (unpacked / name).exists():
            subprocess.run(["tar", "-xf", SAMPLE_TRACES / f"{name}.tar.xz", "-C", unpacked], check=True)
        return unpacked / name

    return folder


@pytest.fixture
def bperf(capsys):
    """bperf("info", trace) runs the command line, and gives its status and output."""
    from tests.running import in_this_process

    return lambda *arguments: in_this_process(capsys, *arguments)


@pytest.fixture(scope="session")
def costly_symbols(sample):
    return sample("costly-function") / "subject.nm"


@pytest.fixture(scope="session")
def without_symbols(sample, tmp_path_factory):
    """The sample costly-function, less the `study.toml` that names its symbols."""
    copy = tmp_path_factory.mktemp("unnamed") / "costly-function"
    return shutil.copytree(sample("costly-function"), copy, ignore=shutil.ignore_patterns("study.toml"))
