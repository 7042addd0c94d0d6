"""Whether a study may have a heavier level than those that were read."""

from collections.abc import Iterator

from bperf_gui.inference.analysis import Analysis
from bperf_gui.inputs.file_names import natural_order
from bperf_gui.study.layout import Layout
from bperf_gui.study.naming import pattern_of
from bperf_gui.support.notices import LeftOut


def unread_levels(analysis: Analysis, layout: Layout) -> Iterator[str]:
    """The reasons, in words."""
    yield from layout.archive_faults
    for warning in analysis.warnings:
        if isinstance(warning, LeftOut) and not _is_lighter(warning.trace, analysis):
            yield f"{warning.trace} could not be read, and it may have the heaviest load"


def _is_lighter(trace: str, analysis: Analysis) -> bool:
    """Its name tells so only where it is like the others', and those rise with their loads."""
    names = [run.name for level in analysis.levels for run in level.runs]
    return (
        not analysis.loads_measured
        and names == sorted(names, key=natural_order)
        and pattern_of(trace) == pattern_of(names[-1])
        and natural_order(trace) < natural_order(names[-1])
    )
