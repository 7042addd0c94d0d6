import contextlib
import functools

import pytest

from bperf_gui.study.study import Options, Study
from bperf_gui.support.progress import Progress


@pytest.fixture(scope="session")
def analysed(sample):
    """analysed("olb", **options) is that study, open, and its analysis."""
    with contextlib.ExitStack() as stack:

        @functools.cache
        def open_study(name, **options):
            study = stack.enter_context(Study([sample(name)], Options(**options), Progress()))
            return study, study.analyse(Progress())

        yield open_study
