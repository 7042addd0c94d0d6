import multiprocessing
import pickle
import shutil
from concurrent.futures import Executor, Future, ProcessPoolExecutor

import pytest

import bperf_gui
from bperf_gui.study.study import Options, Study
from bperf_gui.support.errors import Cancelled
from bperf_gui.support.progress import Progress


class ByPickle(Executor):
    """Runs the first so many jobs at once, through pickles; the rest never begin."""

    def __init__(self, most=100):
        self.most, self.jobs = most, []

    def submit(self, *call):
        self.jobs.append(Future())
        if len(self.jobs) <= self.most:
            function, *arguments = pickle.loads(pickle.dumps(call))
            self.jobs[-1].set_result(pickle.loads(pickle.dumps(function(*arguments))))
        return self.jobs[-1]


def test_a_process_pool_gives_the_same_analysis(sample):
    reported = []
    with bperf_gui.analyze(sample("olb")) as here:
        expected = here.to_dict()
    with (
        ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool,
        bperf_gui.analyze(
            sample("olb"), executor=pool, progress=lambda *step: reported.append(step)
        ) as there,
    ):
        assert there.to_dict() == expected
        assert len(there.requests()) == sum(level["requests"] for level in expected["levels"])
    assert sum(doing.endswith(": Done") for doing, _ in reported) == len(expected["levels"])


def test_a_level_that_cannot_be_read_is_left_out(sample, tmp_path):
    study = shutil.copytree(sample("olb"), tmp_path / "olb")
    for metadata in (study / "load-16").rglob("metadata"):
        metadata.write_text("/* CTF 1.8 */ trace {")
    with bperf_gui.analyze(study, executor=ByPickle()) as found:
        assert found.levels()["load"].tolist() == [1, 2, 4, 8]
        assert any("load-16" in warning and "left out" in warning for warning in found.warnings)


def test_cancelling_drops_the_jobs_that_have_not_begun(sample):
    executor, progress = ByPickle(most=2), Progress()
    with Study([sample("olb")], Options(), progress) as study, pytest.raises(Cancelled):
        study.analyse(progress, lambda run: progress.cancel(), executor)
    assert [job.cancelled() for job in executor.jobs] == [False, False, True, True, True, True]
