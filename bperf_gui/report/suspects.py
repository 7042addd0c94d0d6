"""A ranking of suspects as JSON, and as words and rows for people."""

import itertools
import math

from bperf_gui.inference.suspects.model import Ranking, Suspect, Variant
from bperf_gui.report.document import Table
from bperf_gui.support.units import milliseconds, number, printable

COLUMNS = ["#", "Suspect", "Kind", "Score", "Per call", "Trend", "Requests"]
WORD_COLUMNS = (1, 2, 5)
"""Those that hold words; the others hold figures."""
HOW_TO_READ = (
    "A real cause makes a request slower each time it is invoked: a high score, and points that climb along "
    "a line of low order."
)
_VARIANT_NAMES = {variant: variant.value for variant in Variant}


def suspects_json(ranking: Ranking, top: int | None = None) -> dict[str, object]:
    return {
        "variant": ranking.variant.value,
        "slow_means": ranking.slow_means,
        "requests": ranking.requests,
        "slow_requests": ranking.slow_requests,
        "suspects": [_suspect_json(suspect) for suspect in itertools.islice(ranking.suspects, top)],
        "notes": ranking.notes,
    }


def _suspect_json(suspect: Suspect) -> dict[str, object]:
    return {
        "kind": suspect.kind,
        "name": suspect.name,
        "symbol": suspect.symbol,
        "score": _score_json(suspect.score),
        "scores": {_VARIANT_NAMES[variant]: _score_json(score) for variant, score in suspect.scores.items()},
        "stands_out": suspect.stands_out,
        "cost_per_call_ms": suspect.cost_ms,
        "polynomial_order": suspect.order,
        "monotone": suspect.monotone,
        "requests": suspect.requests,
        "most_calls": suspect.most_calls,
    }


def _score_json(score: float) -> float | str:
    return score if math.isfinite(score) else str(score)


def suspects_table(ranking: Ranking, top: int | None = None) -> Table:
    return Table(
        COLUMNS, [suspect_row(place, suspect) for place, suspect in enumerate(ranking.suspects[:top], 1)]
    )


def suspect_row(place: int, suspect: Suspect) -> list[str]:
    """Under `COLUMNS`."""
    return [
        str(place),
        printable(suspect.label),
        suspect.kind,
        score_text(suspect.score),
        "–" if suspect.cost_ms is None else f"+{milliseconds(suspect.cost_ms)}",
        _trend_text(suspect),
        number(suspect.requests),
    ]


def score_text(score: float) -> str:
    return f"{round(score, 1) + 0.0:.1f}".replace("-", "−") if math.isfinite(score) else number(score)


def _trend_text(suspect: Suspect) -> str:
    if suspect.order is None:
        return "count hardly varies"
    if suspect.order == 0:
        return "flat"
    shape = "rises" if suspect.monotone else "falls" if suspect.order == 1 else "uneven"
    return f"{shape}, order {suspect.order}"


def summary(ranking: Ranking) -> str | None:
    """A sentence on the first suspect that stands out from chance, if any does."""
    first = ranking.culprit
    if not first:
        return None
    name = printable(first.label)
    act, each = (f"waits for lock {name}", "wait") if first.kind == "lock" else (f"calls {name}", "call")
    if ranking.sampled and first.kind == "function":
        return f"The longer a request computes in {name}, the slower it is."
    cost = "" if first.cost_ms is None else f": about {milliseconds(first.cost_ms)} for each {each}"
    return f"The more often a request {act}, the slower it is{cost}."
