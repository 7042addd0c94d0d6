import itertools

import pytest

from tests.formats.text.reading import Trace


@pytest.fixture
def read(tmp_path):
    """read(text) is the trace in that text."""
    numbers = itertools.count()

    def trace(text, **options):
        file = tmp_path / str(next(numbers)) / "trace.txt"
        file.parent.mkdir()
        file.write_bytes(text.encode() if isinstance(text, str) else text)
        return Trace(file, tmp_path, **options)

    return trace


@pytest.fixture(scope="session")
def ftrace_text(sample):
    return (sample("three-lanes-ftrace-text") / "load-1.txt").read_bytes()


@pytest.fixture(scope="session")
def perf_text(sample):
    return (sample("olb-perf-script") / "load-1.txt").read_bytes()


@pytest.fixture(params=["ftrace_text", "perf_text"])
def text(request):
    return request.getfixturevalue(request.param)
