import pytest

from tests.formats.ctf.fuzzing import TARGETS, fuzz


@pytest.mark.parametrize("target", TARGETS)
def test_mutated_traces_are_read_or_refused_in_one_line(tmp_path, target):
    outcomes = fuzz(target, range(250), tmp_path)

    assert outcomes["read with warnings"] and outcomes["refused"]
