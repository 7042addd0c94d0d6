"""What a report needs beyond the analysis. Most of it takes a second look at the traces."""

from collections.abc import Sequence
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from bperf_gui.behaviour.program import Behaviour
from bperf_gui.inference.analysis import Analysis
from bperf_gui.inference.findings.finding import Example
from bperf_gui.inference.levels.level import Run
from bperf_gui.inference.measures.observation import example_of
from bperf_gui.inference.suspects.model import Ranking
from bperf_gui.report.overview.kinds import kind_title
from bperf_gui.study.study import Study
from bperf_gui.support.progress import Progress

if TYPE_CHECKING:
    from bperf_gui.report.outlook import Outlook
    from bperf_gui.study.flames import Titled

_KINDS_SHOWN = 5


class GainWords(NamedTuple):
    """What it would gain to relieve the blamed resource."""

    answer: str = ""
    evidence: str = ""
    """The throughput, the next limit, and any caveats."""


class Material(NamedTuple):
    gain: GainWords = GainWords()
    outlook: "Outlook | None" = None
    suspects: Ranking | None = None
    flames: Sequence["Titled"] = ()
    requests: Sequence[tuple[str, Example]] = ()
    """Each with its title and its path."""


def gain_of(analysis: Analysis) -> GainWords:
    if not analysis.limit or not analysis.levels[1:]:
        return GainWords()
    # The model takes long to import.
    from bperf_gui.inference.prediction.predictor import Predictor
    from bperf_gui.inference.prediction.validity import NoPrediction
    from bperf_gui.report.outlook import said_of

    try:
        predictor = Predictor(analysis)
        load = predictor.top_load
        said = said_of(predictor, predictor.predict(load, fix := predictor.fix(load)))
        throughput = f"With {predictor.names.change(fix)}, the throughput {said.throughput}."
        return GainWords(said.latency, " ".join([throughput, *said.rest]))
    except NoPrediction:
        return GainWords("It cannot be predicted from these traces; `bperf predict` says why.")


def gather(
    study: Study, analysis: Analysis, progress: Progress, with_appendix: bool, suspects: Ranking | None = None
) -> Material:
    """For the forms that draw. `suspects` are those that the caller has ranked already."""
    from bperf_gui.report.outlook import outlook
    from bperf_gui.study.flames import flames_for_report, level_at
    from bperf_gui.study.suspects import find_suspects

    top = level_at(analysis, None).main
    wants_suspects = with_appendix or not (analysis.detected or analysis.incidents)
    wants_flames = with_appendix or "stacks" in top.recorded
    return Material(
        gain_of(analysis),
        outlook(analysis) if with_appendix else None,
        suspects or find_suspects(study, analysis, progress.part(0, 0.5)) if wants_suspects else None,
        flames_for_report(study, analysis, progress.part(0.5, 0.8)) if wants_flames else (),
        _requests(study, analysis, top, progress.part(0.8, 1)),
    )


def _requests(study: Study, analysis: Analysis, top: Run, progress: Progress) -> list[tuple[str, Example]]:
    """At the heaviest load: a typical one of each kind, and slow ones. At the lightest: a typical one."""
    if not top.requests or "schedule" not in top.recorded:
        return []
    light = next(level.main for level in analysis.levels if level.requests)
    kinds = analysis.kinds if analysis.kinds[1:] else []
    of_kinds = [
        (kind_title(kinds, place), kind.levels[top.load].example)
        for place, kind in enumerate(kinds[:_KINDS_SHOWN])
        if top.load in kind.levels
    ]

    def walked(run: Run, behaviour: Behaviour) -> list[tuple[str, Example]]:
        by_latency = np.argsort(behaviour.latencies, kind="stable").tolist()
        median, tail = (by_latency[int(share * (len(by_latency) - 1))] for share in (0.5, 0.95))
        if run is not top:
            rows = [(f"A usual one at load {run.load}", median)]
        else:
            rows = [
                ("A usual one", median),
                *(
                    (title, behaviour.row_of(example.request))
                    for title, example in of_kinds
                    if example.run == run.index and example.request is not None
                ),
                ("A slow one", tail),
                ("The slowest", by_latency[-1]),
            ]
        return [(title, example_of(behaviour, run.index, row, ("path",))) for title, row in rows]

    runs = [top] if light.load == top.load else [top, light]
    return [pair for pairs in study.each_run(runs, walked, progress) for pair in pairs]
