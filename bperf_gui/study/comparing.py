"""Analyses two studies, to compare them."""

import dataclasses

from bperf_gui.behaviour.program import Behaviour
from bperf_gui.inference.analysis import Analysis
from bperf_gui.inference.comparison.kind_changes import typical_pair
from bperf_gui.inference.comparison.studies import Comparison, compare_analyses
from bperf_gui.inference.findings.finding import Example
from bperf_gui.inference.levels.level import Run
from bperf_gui.inference.measures.observation import example_of
from bperf_gui.study.study import Study
from bperf_gui.study.unread import unread_levels
from bperf_gui.support.progress import Progress


def compare_opened(
    before: Study, after: Study, progress: Progress, max_slowdown: float | None = None
) -> Comparison:
    """With the option `opened_again`, it has the paths of its typical requests."""
    comparison = compare_analyses(before.analyse(progress.part(0, 0.5)), after.analyse(progress.part(0.5, 1)))
    comparison = dataclasses.replace(with_unread(comparison, before, after), max_slowdown=max_slowdown)
    return with_paths(comparison, before, after, Progress()) if after.options.opened_again else comparison


def with_unread(comparison: Comparison, before: Study, after: Study) -> Comparison:
    unread = [
        f"in {analysis.name}, {reason}"
        for analysis, study in ((comparison.before, before), (comparison.after, after))
        for reason in unread_levels(analysis, study.layout)
    ]
    return dataclasses.replace(comparison, unread=unread)


def with_paths(comparison: Comparison, before: Study, after: Study, progress: Progress) -> Comparison:
    """For the report: with a typical request of the same kind from each side, and their critical paths."""
    if not comparison.top or not (pair := typical_pair(comparison, comparison.top.load)):
        return comparison
    old = _with_path(before, comparison.before, pair.before, progress.part(0, 0.5))
    new = _with_path(after, comparison.after, pair.after, progress.part(0.5, 1))
    return dataclasses.replace(comparison, typical=pair._replace(before=old, after=new))


def _with_path(study: Study, analysis: Analysis, example: Example, progress: Progress) -> Example:
    def walked(run: Run, behaviour: Behaviour) -> Example:
        return example_of(behaviour, run.index, behaviour.row_of(example.request or 0), example.tracks)

    return study.each_run([analysis.run(example.run)], walked, progress)[0]
