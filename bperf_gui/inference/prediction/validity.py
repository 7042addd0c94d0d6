"""When the model may not predict, and why."""

import math
from collections.abc import Sequence

from bperf_gui.behaviour.counters import Doubt
from bperf_gui.behaviour.waits.resources import Resource
from bperf_gui.inference.analysis import Analysis
from bperf_gui.inference.blame.assessment import Assessment
from bperf_gui.inference.blame.queues import ID, as_queue, queues_of
from bperf_gui.inference.findings.wording import describe, part_label
from bperf_gui.inference.levels.level import Level
from bperf_gui.inference.levels.tiers import disturbed_loads
from bperf_gui.inference.prediction.fitting import Reproduction
from bperf_gui.inference.prediction.model import Model
from bperf_gui.inference.prediction.stations import UNMODELLED
from bperf_gui.support.errors import BperfError
from bperf_gui.support.thresholds.settable import Thresholds
from bperf_gui.support.units import milliseconds, number, percent

_DEPENDS_ON = (
    Doubt.SHARED_CONNECTIONS,
    Doubt.INSEPARABLE_REQUESTS,
    Doubt.SHARED_CALLS,
    Doubt.UNSEEN_SERVER,
    Doubt.UNEXPLAINED_BYTES,
    Doubt.MISSING_TIME,
    Doubt.BUSY_GENERATOR,
    Doubt.CUT_REQUESTS,
    Doubt.UNANSWERED_REQUESTS,
)


class NoPrediction(BperfError):
    """The traces do not support one."""

    def __init__(self, study: str, reason: str) -> None:
        super().__init__(f"{study}: no prediction can be made. {reason}")
        self.reason = reason


def usable_levels(analysis: Analysis) -> list[Level]:
    if analysis.kind:
        raise NoPrediction(analysis.name, "The model needs all requests, as the kinds compete.")
    limits = analysis.thresholds
    for level in reversed(analysis.levels):
        for doubt in filter(level.main.raises, _DEPENDS_ON):
            raise NoPrediction(analysis.name, level.main.doubt(doubt))
    served = [
        level
        for level in analysis.levels
        if queues_of(level.main).steps and level.main.requests >= limits.min_requests
    ]
    if any("schedule" not in level.main.recorded for level in served):
        raise NoPrediction(
            analysis.name, "The traces lack the scheduler's events; `bperf record` records them."
        )
    disturbed = disturbed_loads(analysis.levels, limits)
    whole = [
        level
        for level in served
        if level.main.unknown_share <= limits.max_unknown_share
        and level.throughput
        and level.load not in disturbed
    ]
    if len(whole) < 2:
        cause = "Too many events were lost. " if len(served) >= 2 else ""
        needs = f"The model needs two loads or more, each with {number(limits.min_requests)} requests"
        raise NoPrediction(analysis.name, f"{cause}{needs}, and this study has {len(whole)}.")
    blames = analysis.finding(ID).resources
    if blames and blames[0].resource is None:
        raise NoPrediction(
            analysis.name,
            "Requests queue before they are read, and the traces lack their arrival; use `bperf record`.",
        )
    return whole


def require_queues(study: str, assessment: Assessment) -> None:
    """The model would only copy the time on any other resource, whatever the load or the change."""
    least_ms = assessment.limits.queued_share * assessment.latencies[-1]
    for resource in assessment.queues:
        if resource.kind in UNMODELLED and assessment.queueing_ms(resource)[-1] >= least_ms:
            waited_for, unknown = describe(resource, assessment.top.main.process), UNMODELLED[resource.kind]
            raise NoPrediction(
                study, f"Requests wait for {waited_for}, and the model does not know {unknown}."
            )


def require_reproduction(
    study: str, model: Model, levels: Sequence[Reproduction], limits: Thresholds
) -> None:
    if reason := _unexplained_growth(model, limits) or _missed_level(levels, limits):
        raise NoPrediction(study, reason)


def _missed_level(levels: Sequence[Reproduction], limits: Thresholds) -> str | None:
    pairs = ((level, figure) for level in levels for figure in ("latency", "throughput"))
    level, figure = max(pairs, key=lambda pair: pair[0].beyond_chance(pair[1]))
    if level.beyond_chance(figure) <= limits.model_error:
        return None
    missed = f"The model does not reproduce load {level.load}"
    if not level.simulated.latency > 0:
        return f"{missed}: its requests take locks in different orders, and wait for each other for ever."
    show = milliseconds if figure == "latency" else lambda rate: f"{number(rate)}/s"
    simulated, measured = (show(getattr(figures, figure)) for figures in (level.simulated, level.measured))
    return (
        f"{missed}: it gives a {figure} of {simulated}, and {measured} was measured. It may be "
        f"{percent(limits.model_error)} off. The load may be neither a number of clients nor a rate, or the "
        "service may not take requests in turn."
    )


def _unexplained_growth(model: Model, limits: Thresholds) -> str | None:
    """Each level is simulated with its own requests, so growth that is no queue would only be copied."""
    lightest, top = model.work[0], model.work[-1]
    before, after = lightest.run.time_ms, top.run.time_ms
    allowed = limits.unexplained_share * (sum(after.values()) + top.clients.pause_ms)
    loads = f"between load {lightest.load} and {top.load}"
    if top.clients.pause_ms - lightest.clients.pause_ms > allowed:
        pauses = f"from {milliseconds(lightest.clients.pause_ms)} to {milliseconds(top.clients.pause_ms)}"
        return f"The clients' pause between requests grows {pauses} {loads}, and the traces do not show why."
    if top.own_ms - lightest.own_ms <= allowed:
        return None
    queues = {resource for resource, lanes in model.lanes().items() if math.isfinite(lanes)}

    def growth(resource: Resource) -> float:
        return 0 if as_queue(resource) in queues else after[resource] - before.get(resource, 0)

    return (
        f"A request's time outside the model's queues grows from {milliseconds(lightest.own_ms)} to "
        f"{milliseconds(top.own_ms)} {loads} (most of all {part_label(max(after, key=growth))}), so it "
        "cannot be told what that would be at another load."
    )
