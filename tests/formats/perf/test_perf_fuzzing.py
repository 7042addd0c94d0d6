from tests.formats.binary_fuzzing import fuzz
from tests.formats.perf.test_perf_forms import FORMS


def test_mutated_recordings_are_read_or_refused(tmp_path):
    outcomes = fuzz([form() for form in FORMS.values()], range(300), tmp_path)
    assert min(outcomes["read"] - outcomes["warned"], outcomes["warned"], outcomes["refused"]) > 0
