"""Empty Semi-Trucks: runs of small sends on one connection that could have been one.

One short reply to each question is no such run, however many there are.
"""

from bperf_gui.behaviour.counters import Doubt
from bperf_gui.inference.evidence import CannotTell, Evidence
from bperf_gui.inference.findings.finding import Finding, all_met, at_least
from bperf_gui.inference.indicator import Indicator
from bperf_gui.inference.measures.runs_of_sends import NO_SIZES, SendRuns, measure_send_runs
from bperf_gui.support.notices import OtherSender

ID = "small-message-overhead"


def judge(evidence: Evidence) -> Finding:
    if not evidence.levels and any(level.pooled(ID, SendRuns).sends for level in evidence.readable):
        evidence.levels = evidence.readable
    facts = evidence.by_level(SendRuns)
    top = facts.found
    if top.sends and not top.payload_bytes:
        raise CannotTell(NO_SIZES)
    checks = {"avoidable": at_least(top.avoidable, evidence.limits.avoidable_sends)}
    if all_met(checks):
        # On a shared connection, the sends that follow each other belong to different requests.
        evidence.require_none_of(Doubt.SHARED_CALLS)
        evidence.require_levels(2, top)
    warning = OtherSender.named(top.elsewhere) if top.elsewhere and not all_met(checks) else None
    facts = facts.fitted([sends.per_second for sends in facts.measures])
    return evidence.finding(facts, checks, example=top.example, cost_ms=top.sending_ms, warning=warning)


INDICATOR = Indicator(
    ID,
    4,
    ("messages",),
    measure_send_runs,
    judge,
    in_every_tier=True,
    depends_on=(Doubt.SHARED_CONNECTIONS,),
)
