"""Puts any indicator's finding into words."""

from dataclasses import replace

from bperf_gui.inference.analysis import Analysis
from bperf_gui.inference.findings.finding import Finding, Verdict
from bperf_gui.report.findings import calls, failures, memory, over_time, sends, serialization
from bperf_gui.report.findings.names import with_names
from bperf_gui.report.findings.words import Words

TOPICS = {
    "execution-serialization": serialization.TOPIC,
    "allocation-churn": memory.CHURN,
    "fragmentation-pressure": memory.FRAGMENTATION,
    "small-message-overhead": sends.SMALL_MESSAGES,
    "messaging-preemption": sends.PREEMPTION,
    "memory-leak": memory.LEAK,
    "ramp": over_time.RAMP,
    "hiccups": over_time.HICCUPS,
    "polling": calls.POLLING,
    "chatty-round-trips": calls.ROUND_TRIPS,
    "delayed-answer": sends.DELAYED_ANSWER,
    "connection-churn": calls.RECONNECTING,
    "failures": failures.TOPIC,
}


def words_of(analysis: Analysis, finding: Finding) -> Words:
    topic = TOPICS[finding.id]
    if finding.lack:
        seen = f"{topic.habit(finding.facts)}. " if topic.habit and finding.facts else ""
        return Words(seen + finding.lack, topic.title, topic.antipattern, topic.remedy)
    words = topic.tell(finding, finding.facts, analysis)
    words = replace(
        words, antipattern=words.antipattern or topic.antipattern, remedy=words.remedy or topic.remedy
    )
    if not finding.is_detected:
        why = words.why if finding.verdict == Verdict.CANNOT_TELL else ""
        return replace(words, headline=topic.title, why=why, code="", cost="")
    if tier := finding.process:
        what = f"In {tier}: {words.what[0].lower()}{words.what[1:]}"
        words = replace(words, what=what, headline=f"{words.headline}, in {tier}")
    return with_names(words, finding, analysis.levels)


def headline_of(analysis: Analysis, finding: Finding) -> str:
    return words_of(analysis, finding).headline
