"""What a finding costs a request, in words."""

from bperf_gui.behaviour.waits.resources import ResourceKind
from bperf_gui.inference.findings.finding import Finding
from bperf_gui.inference.levels.level import Level
from bperf_gui.inference.levels.outcomes import ID as FAILURES
from bperf_gui.support.thresholds.fixed import SMALL_COST_SHARE
from bperf_gui.support.units import milliseconds, percent

UNQUEUED_SHARE = "Their share of the latency, without the wait for a free thread"


def share_sentence(of_latency: float, of_unqueued: float, level: Level) -> str:
    """The second share is of `Observation.unqueued_ns`."""
    whole = "latency" if level.has_arrivals else "time in the program"
    sentence = f"That is {percent(of_latency)} of its {whole} at load {level.load}"
    if of_unqueued - of_latency >= SMALL_COST_SHARE:
        sentence += f", or {percent(of_unqueued)} without the wait for a free thread"
    return f"{sentence}."


def cost_sentence(finding: Finding, level: Level) -> str:
    """`level` is the heaviest that has requests."""
    if finding.id == FAILURES:
        return "Those requests are lost. The throughput that is reported leaves them out."
    latency, cost, bound = level.latency.mean if level.latency else 0, finding.cost_ms, "About"
    if cost is None and finding.costs_cpu_time and "schedule" in level.main.recorded:
        cost = sum(time for one, time in level.time_ms.items() if one.kind == ResourceKind.RUNNING)
        bound = "At most"
    if cost is None or not latency:
        return "It costs memory: no part of the latency is due to it."
    if cost > latency:
        return f"About {milliseconds(cost)} for each request at load {level.load}."
    said = (
        f"{bound} {milliseconds(cost)} of a request's {milliseconds(latency)} at load {level.load} "
        f"({percent(cost / latency)})"
    ) + ", which is all of its CPU time" * (finding.cost_ms is None)
    own = next((level.time_ms.get(one.resource) for one in finding.resources[:1] if one.resource), None)
    if own and cost - own >= SMALL_COST_SHARE * latency:
        said += f": {milliseconds(own)} in its own queue, and the rest in the queues that form in front of it"
    return f"Little: {said[0].lower()}{said[1:]}." if cost < SMALL_COST_SHARE * latency else f"{said}."
