import itertools

import pytest

from tests.formats.text.reading import Trace


@pytest.fixture
def read(tmp_path):
    """read(content) is the trace in that text, or in those bytes."""
    numbers = itertools.count()

    def trace(text, **options):
        file = tmp_path / str(next(numbers)) / "trace.txt"
        file.parent.mkdir()
        file.write_bytes(text.encode() if isinstance(text, str) else text)
        return Trace(file, tmp_path, **options)

    return trace
