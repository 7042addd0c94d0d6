"""Empty Semi-Trucks: runs of small sends on one connection that could have been one.

One short reply to each question is no such run, however many there are.
"""

from bperf_gui.behaviour.counters import Doubt
from bperf_gui.inference.explanations.code import site_details, site_sentence
from bperf_gui.inference.findings.finding import Finding
from bperf_gui.inference.indicator import (
    CannotTell,
    Evidence,
    Indicator,
    plot_by_load,
    table_by_load,
    trend_by_load,
)
from bperf_gui.inference.measures.runs_of_sends import NO_SIZES, SendRuns, measure_send_runs
from bperf_gui.support.notices import OtherSender
from bperf_gui.support.units import milliseconds, number, percent, plural, size


def judge(evidence: Evidence) -> Finding:
    if not evidence.levels and any(
        measure.sends for measure in evidence.measures(SendRuns, evidence.readable)
    ):
        evidence.levels = evidence.readable
    evidence.require_levels(1)
    limits, levels, measures = evidence.limits, evidence.levels, evidence.measures(SendRuns)
    top: SendRuns = measures[-1]
    if top.sends and not top.payload_bytes:
        raise CannotTell(NO_SIZES)
    checks = top.checks(limits)
    habit = (
        f"A {top.unit} makes {number(top.avoidable)} sends of about {size(top.payload_bytes)} that could "
        "have been one"
    )
    if detected := all(check.met for check in checks):
        # On a shared connection, the sends that follow each other belong to different requests.
        evidence.require_none_of(Doubt.SHARED_CALLS)
        evidence.require_levels(2, f"{habit}.")
        summary = f"{habit}: they follow each other on one connection, with no reply awaited."
    elif top.sends:
        summary = (
            f"A {top.unit} makes {plural(top.sends, 'send')}, with no runs of small ones that could have "
            "been one."
        )
    else:
        summary = "The requests send nothing on any socket."
    warning = OtherSender.named(top.elsewhere) if top.elsewhere and not detected else None
    rates, line = trend_by_load(
        "Messages sent", "Sends/s", levels, "measured", [measure.per_second for measure in measures]
    )
    payloads = {"median": [measure.payload_bytes for measure in measures]}
    return INDICATOR.finding(
        detected,
        summary,
        f"Empty Semi-Trucks: {number(top.sends)} sends of {size(top.payload_bytes)} a {top.unit}",
        cost=f"At load {levels[-1].load} that is {number(top.per_second)} sends a second, and "
        f"{milliseconds(top.sending_ms)} of each {top.unit}.",
        code=site_sentence(top.stack, "They are sent from"),
        fits=[f"Each unit of load adds {line.describe('sends a second')}."] if line else [],
        checks=checks,
        plots=[rates, plot_by_load("Payload", "Bytes", levels, payloads, limits.small_message_bytes)]
        if top.sends
        else [],
        table=table_by_load(
            levels,
            {
                f"Sends a {top.unit}": [number(measure.sends) for measure in measures],
                "Avoidable": [number(measure.avoidable) for measure in measures],
                "Sends/s": [number(measure.per_second) for measure in measures],
                "Payload": [size(measure.payload_bytes) for measure in measures],
                "Small": [percent(measure.small_ratio) for measure in measures],
            },
        ),
        example=top.example,
        cost_ms=top.sending_ms,
        warning=warning,
        details={
            "avoidable_sends": top.avoidable,
            "payload_bytes": top.payload_bytes or None,
            "unit": top.unit,
        }
        | site_details(top.stack),
    )


INDICATOR = Indicator(
    "small-message-overhead",
    4,
    "Small-message overhead",
    "Empty Semi-Trucks",
    "Buffer the output and flush once for each message, or gather the pieces with "
    "`writev` or `sendmmsg`. `MSG_MORE` and `TCP_CORK` save the packets, though not the calls.",
    ("messages",),
    measure_send_runs,
    judge,
    in_every_tier=True,
    depends_on=(Doubt.SHARED_CONNECTIONS,),
)
