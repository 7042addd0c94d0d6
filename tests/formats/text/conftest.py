import pytest


@pytest.fixture(scope="session")
def ftrace_text(sample):
    return (sample("three-lanes-ftrace-text") / "load-1.txt").read_bytes()


@pytest.fixture(scope="session")
def perf_text(sample):
    return (sample("olb-perf-script") / "load-1.txt").read_bytes()


@pytest.fixture(params=["ftrace_text", "perf_text"])
def text(request):
    return request.getfixturevalue(request.param)
