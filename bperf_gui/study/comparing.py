"""Analyses two studies, to compare them."""

from collections.abc import Sequence
from pathlib import Path

from bperf_gui.inference.comparison import Comparison, compare_analyses
from bperf_gui.study.study import Options, Study
from bperf_gui.support.progress import Progress


def compare_studies(
    before: Sequence[Path], after: Sequence[Path], options: Options, progress: Progress
) -> Comparison:
    with Study(before, options, progress) as old, Study(after, options, progress) as new:
        return compare_analyses(old.analyse(progress.part(0, 0.5)), new.analyse(progress.part(0.5, 1)))
