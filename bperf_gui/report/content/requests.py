"""Single requests, as a report shows them."""

from collections import Counter

from bperf_gui.inference.analysis import Analysis
from bperf_gui.inference.findings.finding import Example
from bperf_gui.inference.findings.wording import listed
from bperf_gui.report.document import ShownRequest, joined
from bperf_gui.report.plots.lanes import STATE_WORDS, is_by_tier
from bperf_gui.support.units import duration

_PARTS_SAID, _PART_SAID = 3, 0.1


def shown_request(
    analysis: Analysis, title: str, example: Example, span_ns: int | None = None
) -> ShownRequest:
    run, took = analysis.run(example.run), example.end_ns - example.start_ns
    lost = ", where events were lost," if run.has_gaps else ""
    parts = [
        f"{duration(time)} {doing}"
        for doing, time in _parts(example).most_common(_PARTS_SAID)
        if time >= _PART_SAID * took
    ]
    caption = joined(
        f"Request {example.request} of {run.name}{lost} took {duration(took)}.",
        f"Of that, {listed(parts)}." if parts else "",
    )
    return ShownRequest(title, caption, example, span_ns)


def _parts(example: Example) -> Counter[str]:
    times: Counter[str] = Counter()
    if is_by_tier(example):
        for row in example.waterfall:
            for piece in row.pieces:
                times[f"in {row.program} ({piece.words})"] += piece.end_ns - piece.start_ns
        return times
    for step in example.path:
        who = "its own thread" if step.thread == example.path[-1].thread else "other threads"
        times[f"in {who} ({STATE_WORDS[step.state]})"] += step.end_ns - step.start_ns
    return times
