"""A study's memory does not grow with its levels."""

import gc
import weakref

import pytest

from bperf_gui.state.trace import Trace
from bperf_gui.study.study import Options, Study
from bperf_gui.support.progress import Progress


@pytest.mark.parametrize("name", ["olb", "eda", "node-sync", "three-tiers-hot-row"])
def test_a_level_is_freed_once_it_is_summarised_with_no_garbage_collection(sample, monkeypatch, name):
    def analyse():
        with Study([sample(name)], Options(), Progress()) as study:
            return study.analyse(Progress())

    def note(trace, *arguments, **options):
        opened.append(weakref.ref(trace))
        make(trace, *arguments, **options)

    analyse()  # Compiling leaves garbage of its own.
    opened, make, was_enabled = [], Trace.__init__, gc.isenabled()
    monkeypatch.setattr(Trace, "__init__", note)
    gc.disable()
    try:
        analysis = analyse()
        assert [trace() for trace in opened] == [None] * len(analysis.levels)
    finally:
        if was_enabled:
            gc.enable()
