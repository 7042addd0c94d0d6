"""The selected range, held against the baseline or against the rest of its level."""

from bperf_gui.behaviour.waits.groups import group_of
from bperf_gui.gui.details.page import DetailsSection, Fact, Link
from bperf_gui.gui.model.focus import Marked
from bperf_gui.inference.comparison.stretches import compare_stretches
from bperf_gui.inference.findings.wording import distinct_name
from bperf_gui.report.palette import PATH_STATES
from bperf_gui.report.stretches import figure_rows, main_moves
from bperf_gui.support.units import duration

KEEP = Link("keep-baseline", "Keep this range as the baseline (B)")
FORGET = Link("forget-baseline", "Forget the baseline")
TO_FLAME = Link("flame", "Flame graph of what grew")


def while_counting(baseline: Marked | None) -> list[DetailsSection]:
    return [DetailsSection(_title(baseline), remark="Counting…", links=_links(baseline))]


def stretch_sections(chosen: Marked, baseline: Marked | None) -> list[DetailsSection]:
    run = chosen.level.run
    change = compare_stretches(baseline.stretch if baseline else chosen.stretch.rest, chosen.stretch)
    figures = [Fact(label, f"{old} → {new}") for label, old, new in figure_rows(change, run.has_arrivals)]
    where = ""
    if baseline:
        earlier = baseline.level.run
        start, end = (duration(time - earlier.start_ns) for time in baseline[1:])
        where = f"Baseline: {start} to {end} of load {earlier.load}"
    if not change.moved_ms:
        return [DetailsSection(_title(baseline), figures, where, links=_links(baseline))]
    moves = [
        Fact(
            distinct_name(part, run.process),
            f"{difference} ({old} → {new})",
            colour=PATH_STATES[group_of(part).look.label],
        )
        for part, old, new, difference in main_moves(change)
    ]
    return [
        DetailsSection(_title(baseline), figures, where, links=[TO_FLAME, *_links(baseline)]),
        DetailsSection("Where a request's time moved", moves, "" if moves else "Nowhere."),
    ]


def _title(baseline: Marked | None) -> str:
    return f"{'Baseline' if baseline else 'The rest'} → this range"


def _links(baseline: Marked | None) -> list[Link]:
    return [FORGET if baseline else KEEP]
