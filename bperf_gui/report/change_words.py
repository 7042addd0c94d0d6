"""What a change did, in sentences."""

import functools
from typing import TYPE_CHECKING

from bperf_gui.behaviour.waits.resources import ResourceKind
from bperf_gui.inference.analysis import Analysis
from bperf_gui.inference.comparison.studies import Comparison
from bperf_gui.inference.findings.finding import Blame, Finding, Verdict, is_alike
from bperf_gui.inference.findings.wording import describe
from bperf_gui.report.findings.topics import headline_of
from bperf_gui.report.regressions import failure_words, throughput_words, why_no_levels
from bperf_gui.support.units import milliseconds, percent

if TYPE_CHECKING:
    from bperf_gui.inference.prediction.gain import Gain


def verdict_sentences(comparison: Comparison) -> list[str]:
    old, new = (functools.partial(headline_of, side) for side in (comparison.before, comparison.after))
    sentences = [f"Worse: {words}." for words in failure_words(comparison)]
    sentences += [f"Fixed: {old(finding)}." for finding in comparison.fixed]
    sentences += [f"New: {new(finding)}." for finding in comparison.new]
    sentences += [f"Perhaps new: {new(one.finding)}." for one in comparison.appeared if one.is_in_doubt]
    sentences += [
        _moved(comparison, before, after) or f"Still there: {new(after)}."
        for before, after in comparison.findings
        if after.verdict == Verdict.DETECTED == before.verdict
    ]
    return sentences


def latency_sentences(comparison: Comparison) -> list[str]:
    sentences = []
    if top := comparison.top:
        word: str = "no change beyond noise" if top.mean.direction == "same" else top.mean.direction
        is_misleading = top.mean.direction == "faster" and (
            comparison.more_failures or comparison.sign_of_failures
        )
        word = "that may mean nothing" if top.flaw or is_misleading else word
        sentences.append(
            f"At load {top.load} the mean latency went from {milliseconds(top.mean.before_ms)} "
            f"to {milliseconds(top.mean.after_ms)}: {word}."
        )
        if comparison.before.queues_in_front or comparison.after.queues_in_front:
            sentences.append(f"That leaves out the queue in front: {throughput_words(top)}.")
    return sentences


def summary_of(comparison: Comparison) -> str:
    sentences = [*verdict_sentences(comparison), *latency_sentences(comparison)]
    if comparison.predicted:
        sentences.append(gain_sentence(comparison.predicted))
    return " ".join(sentences) or f"There is nothing to compare: {why_no_levels(comparison)}."


def gain_sentence(gain: "Gain") -> str:
    value, low, high = map(milliseconds, gain.predicted_ms)
    predicted = f"With {gain.change}, {value} ({low} to {high}) was predicted at load {gain.load}"
    if gain.predicted_ms.holds(gain.after_ms):
        where = "within"
    else:
        where = "better than" if gain.after_ms < gain.predicted_ms.low else "worse than"
    measured = f"{predicted}; {milliseconds(gain.after_ms)} was measured, which is {where} that"
    if gain.share is None or gain.share <= 0:
        return f"{measured}."
    return f"{measured}. The real gain is {percent(gain.share)} of the predicted one."


def _moved(comparison: Comparison, before: Finding, after: Finding) -> str | None:
    if not (before.resources and after.resources) or is_alike(before.resources[0], after.resources[0]):
        return None
    old, new = before.resources[0], after.resources[0]
    times = (comparison.top.after if comparison.top else comparison.after.levels[-1]).time_ms
    left = sum(time for resource, time in times.items() if is_alike(old, resource))
    is_gone = left < comparison.after.thresholds.queued_share * sum(times.values())
    fate = "gone" if is_gone else "no longer the cause"
    verb = "are" if new.kind == ResourceKind.CPU else "is"
    since = f", from load {after.knee_load}" if after.knee_load else ""
    return (
        f"The queue for {_in_words(old, comparison.before)} is {fate}; "
        f"now {_in_words(new, comparison.after)} {verb} the limit{since}."
    )


def _in_words(blame: Blame, analysis: Analysis) -> str:
    if not blame.resource or blame.kind == ResourceKind.THREAD:
        return blame.name + (f" in {blame.process}" if blame.process != analysis.process else "")
    return describe(blame.resource, analysis.process)
