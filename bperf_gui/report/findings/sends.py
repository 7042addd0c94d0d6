"""Findings on how a program sends: in small pieces, at the cost of its CPU, or held back."""

from bperf_gui.inference.analysis import Analysis
from bperf_gui.inference.evidence import ByLevel
from bperf_gui.inference.findings.finding import Finding
from bperf_gui.inference.indicators.delayed_answer import Delays
from bperf_gui.inference.indicators.messaging_preemption import Disturbance
from bperf_gui.inference.measures.observation import share
from bperf_gui.inference.measures.runs_of_sends import SendRuns
from bperf_gui.report.findings.code import site_details, site_sentence
from bperf_gui.report.findings.figures import against_latency, plot_by_load, table_by_load, trend_by_load
from bperf_gui.report.findings.words import Topic, Words, conditions
from bperf_gui.support.units import milliseconds, number, percent, plural, size


def _small_sends(top: SendRuns) -> str:
    return (
        f"A {top.unit} makes {number(top.avoidable)} sends of about {size(top.payload_bytes)} that could "
        "have been one"
    )


def _small_messages(finding: Finding, facts: ByLevel[SendRuns], analysis: Analysis) -> Words:
    levels, measures, top = facts.levels, facts.measures, facts.found
    if finding.is_detected:
        summary = f"{_small_sends(top)}: they follow each other on one connection, with no reply awaited."
    elif top.sends:
        summary = (
            f"A {top.unit} makes {plural(top.sends, 'send')}, with no runs of small ones that could have "
            "been one."
        )
    else:
        summary = "The requests send nothing on any socket."
    rates, fits = trend_by_load("Messages sent", "Sends/s", facts, "sends a second")
    payloads = {"median": [measure.payload_bytes for measure in measures]}
    return Words(
        summary,
        f"Empty Semi-Trucks: {number(top.sends)} sends of {size(top.payload_bytes)} a {top.unit}",
        cost=f"At load {levels[-1].load} that is {number(top.per_second)} sends a second, and "
        f"{milliseconds(top.sending_ms)} of each {top.unit}.",
        code=site_sentence(top.stack, "They are sent from"),
        fits=fits,
        conditions=conditions(
            finding.checks,
            avoidable=(f"Small sends in a {top.unit} that could have joined the one before", number),
        ),
        plots=[
            rates,
            plot_by_load("Payload", "Bytes", levels, payloads, analysis.thresholds.small_message_bytes),
        ]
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
        details={
            "avoidable_sends": top.avoidable,
            "payload_bytes": top.payload_bytes or None,
            "unit": top.unit,
        }
        | site_details(top.stack),
    )


def _interruptions(top: Disturbance) -> str:
    return (
        f"A request is interrupted {number(top.interrupts)} times by the network and loses its CPU "
        f"{number(top.preemptions)} times"
    )


def _preemption(finding: Finding, facts: ByLevel[Disturbance], _: Analysis) -> Words:
    levels, measures, top = facts.levels, facts.measures, facts.found
    if finding.is_detected:
        summary = f"{_interruptions(top)} after its small sends."
    elif not finding.checks["avoidable"].met:
        summary = "There are no runs of small sends, so no interrupts or preemptions come with them."
    else:
        summary = (
            f"The runs of small sends cost a request {milliseconds(top.lost_ms)} in interrupts and "
            "preemptions, which is little, or does not grow with the load."
        )
    rates, fits = trend_by_load("Network interrupts and preemptions", "Events/s", facts, "events a second")
    lost = plot_by_load(
        "Time lost by a request", "ms", levels, {"measured": [measure.lost_ms for measure in measures]}
    )
    return Words(
        summary,
        f"Empty Semi-Trucks: network work takes {percent(top.lost_share)} of the requests' CPU time",
        cost=f"At load {levels[-1].load} that costs it {milliseconds(top.lost_ms)}, "
        f"{percent(top.lost_share)} of its time on or waiting for a CPU.",
        fits=fits,
        conditions=conditions(
            finding.checks,
            avoidable=("Small sends in a request that could have joined the one before", number),
            lost=("CPU time of those requests lost to the network", percent),
            growth=(
                "Their rate or cost, heaviest level against lightest",
                lambda ratio: f"{number(ratio)} times",
            ),
        ),
        plots=[rates, lost] if top.per_second else [],
        table=table_by_load(
            levels,
            {
                "Interrupts a request": [number(measure.interrupts) for measure in measures],
                "Preemptions": [number(measure.preemptions) for measure in measures],
                "Events/s": [number(measure.per_second) for measure in measures],
                "Time lost": [milliseconds(measure.lost_ms) for measure in measures],
                "Of CPU time": [percent(measure.lost_share) for measure in measures],
            },
        ),
        details={"interrupts_per_request": top.interrupts, "preemptions_per_request": top.preemptions},
    )


def _delayed_answer(finding: Finding, facts: ByLevel[Delays], _: Analysis) -> Words:
    levels, measures, found, level = facts.levels, facts.measures, facts.found, facts.level
    message = "answer" if found.to_client else "question to a back end"
    of_latency = share(found.total_ms, level.latency.mean if level.latency else 0.0)
    times = [measure.total_ms for measure in measures]
    return Words(
        f"Each {message} is sent in parts, and Nagle's algorithm holds the last part back for "
        f"{milliseconds(found.delay_ms)}, until the peer's delayed acknowledgement comes."
        if finding.is_detected
        else "Sends leave without waiting for a delayed acknowledgement.",
        f"Delayed answer: Nagle's algorithm adds {milliseconds(found.delay_ms)}",
        cost=f"That is {percent(of_latency)} of the latency at load {level.load}.",
        conditions=conditions(finding.checks, affected=("Requests with a send that is held back", percent)),
        plots=[against_latency("Time held back", levels, "held back", times)] if found.affected else [],
        table=table_by_load(
            levels,
            {
                "Requests held back": [percent(measure.affected) for measure in measures],
                "For each request": [milliseconds(measure.total_ms) for measure in measures],
            },
        ),
        details={"delay_ms": found.delay_ms or None, "affected": found.affected},
    )


SMALL_MESSAGES = Topic(
    "Small-message overhead",
    "Empty Semi-Trucks",
    "Buffer the output and flush once for each message, or gather the pieces with "
    "`writev` or `sendmmsg`. `MSG_MORE` and `TCP_CORK` save the packets, though not the calls.",
    _small_messages,
    _small_sends,
)
PREEMPTION = Topic(
    "Messaging preemption",
    "Empty Semi-Trucks",
    "Send fewer, larger messages: each send runs the network stack and may wake the reader. Leave Nagle's "
    "algorithm on for bulk data, and let the reader take more at a time (`SO_RCVLOWAT`).",
    _preemption,
    _interruptions,
)
DELAYED_ANSWER = Topic(
    "Delayed answer",
    "Delayed answer",
    "Set `TCP_NODELAY` on the socket (in the JDK's HTTP server, `-Dsun.net.httpserver.nodelay=true`), or "
    "send the head and the body in one call.",
    _delayed_answer,
)
