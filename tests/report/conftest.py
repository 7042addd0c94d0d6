import functools

import pytest

from bperf_gui.report.content.material import gather
from bperf_gui.report.content.study import study_document
from bperf_gui.study.study import Options, Study
from bperf_gui.support.progress import Progress


@pytest.fixture(scope="package")
def analysed(sample):
    """analysed("olb") is that sample's analysis, and its document with all that a web page has."""

    @functools.cache
    def analyse(name):
        with Study([sample(name)], Options(opened_again=True), Progress()) as study:
            analysis = study.analyse(Progress())
            return analysis, study_document(analysis, gather(study, analysis, Progress(), with_appendix=True))

    return analyse


@pytest.fixture
def document_of(analysed):
    return lambda name: analysed(name)[1]
