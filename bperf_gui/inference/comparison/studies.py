"""Before and after a change: the verdicts, the limit, the latency, and where the time went."""

import functools
from collections.abc import Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Literal, NamedTuple

import numpy as np

from bperf_gui.inference.analysis import Analysis
from bperf_gui.inference.comparison.flaws import Flaw, flaw_of
from bperf_gui.inference.comparison.outcome_changes import more_failures, why_unlike
from bperf_gui.inference.findings.finding import Example, Finding, Verdict
from bperf_gui.inference.findings.plots import Plot, Series
from bperf_gui.inference.findings.wording import part_label
from bperf_gui.inference.levels.level import Level, Stats
from bperf_gui.inference.levels.outcomes import ID as FAILURES
from bperf_gui.support.thresholds.fixed import RUN_TO_RUN_NOISE
from bperf_gui.support.units import number

if TYPE_CHECKING:
    from bperf_gui.inference.prediction.gain import Gain

Direction = Literal["faster", "slower", "same"]

_RESAMPLES = 2000
_FEWEST_REQUESTS = 2
# A disturbed machine can cause these findings. The others depend only on what the program does.
_BY_TIME = "execution-serialization", "hiccups", "ramp"


class Change(NamedTuple):
    before_ms: float
    after_ms: float
    interval: tuple[float, float] | None
    """Of the ratio, at 95%. None with too few requests."""

    @property
    def ratio(self) -> float:
        return self.after_ms / self.before_ms if self.before_ms else 1.0

    @property
    def direction(self) -> Direction:
        """It is "same" unless the whole interval lies beyond the noise."""
        low, high = self.interval or (1, 1)
        return (
            "slower"
            if low > 1 + RUN_TO_RUN_NOISE
            else "faster"
            if high < 1 / (1 + RUN_TO_RUN_NOISE)
            else "same"
        )


@dataclass(frozen=True)
class LevelChange:
    load: int
    before: Level
    after: Level
    mean: Change
    tail: Change
    """Of the latency, and of its 95th percentile. Where a side has no arrivals, of the response time."""
    time_ms: dict[str, tuple[float, float]]
    """Where the latency goes, before and after, the largest change first."""
    flaws: tuple[Flaw | None, Flaw | None] = None, None
    """Before and after."""

    @property
    def flaw(self) -> Flaw | None:
        return self.flaws[1] or self.flaws[0]

    @property
    def label(self) -> str:
        """For a table."""
        if self.flaw:
            return f"{self.load} ({self.flaw.label})"
        return f"{self.load} (events lost)" if self.before.has_gaps or self.after.has_gaps else str(self.load)

    @property
    def may_seem_slower(self) -> bool:
        before, after = self.flaws
        return bool(after or (before and not before.only_slows))

    @property
    def may_seem_faster(self) -> bool:
        before, after = self.flaws
        return bool(before or (after and not after.only_slows))


class TypicalPair(NamedTuple):
    """A request of the same kind and load from each side."""

    kind: str | None
    """None where all requests are alike."""
    before: Example
    after: Example


@dataclass(frozen=True)
class Comparison:
    before: Analysis
    after: Analysis
    findings: list[tuple[Finding, Finding]]
    """Each indicator's, before and after; those that changed come first."""
    levels: list[LevelChange]
    """For each load at which both have requests."""
    plots: list[Plot]
    warnings: list[str]
    predicted: "Gain | None" = None
    """What the study before predicts for the change that was made."""
    typical: TypicalPair | None = None
    """With their critical paths. Only a report needs them."""
    unread: Sequence[str] = ()
    """Why either study may have a heavier level than those that were read."""
    max_slowdown: float | None = None
    """A level that is slower by no more than this share is no regression. By default, the noise."""

    @property
    def top(self) -> LevelChange | None:
        """The heaviest level that has no flaw; if each has one, the heaviest."""
        return max(self.levels, key=lambda level: (not level.flaw, level.load), default=None)

    @property
    def fixed(self) -> list[Finding]:
        cured = Verdict.DETECTED, Verdict.NOT_DETECTED
        return [before for before, after in self.findings if (before.verdict, after.verdict) == cured]

    @property
    def appeared(self) -> list[tuple[Finding, str | None]]:
        """The findings that only the later study has, each with the reason if it may not be new."""
        flawed = {level.load: flaw for level in self.after.levels if (flaw := flaw_of(self.after, level))}

        def doubt(before: Finding, after: Finding) -> str | None:
            if before.verdict == Verdict.CANNOT_TELL:
                return f"{self.before.name} cannot tell whether it had {after.id} too"
            load = after.knee_load or (after.example and self.after.run(after.example.run).load)
            is_timed = after.id in _BY_TIME and load in flawed
            return f"{after.id} is detected, but {flawed[load].reason}" if load and is_timed else None

        return [
            (after, doubt(before, after))
            for before, after in self.findings
            if after.verdict == Verdict.DETECTED != before.verdict
        ]

    @property
    def new(self) -> list[Finding]:
        return [finding for finding, doubt in self.appeared if not doubt]

    @property
    def regressions(self) -> list[str]:
        """In words. Empty if there is none."""
        new = [f"{finding.headline} (new)" for finding in self.new_besides_failures]
        worse = [words for level in self.levels if not level.may_seem_slower for words in self._worse(level)]
        return self.more_failures + new + self._stalls + worse

    @functools.cached_property
    def more_failures(self) -> list[str]:
        return more_failures(self.before, self.after) if self.before.kind == self.after.kind else []

    @property
    def new_besides_failures(self) -> list[Finding]:
        return [finding for finding in self.new if not (finding.id == FAILURES and self.more_failures)]

    @functools.cached_property
    def unlike(self) -> str | None:
        return why_unlike(self.before, self.after)

    def _worse(self, level: LevelChange) -> list[str]:
        most = 1 + (RUN_TO_RUN_NOISE if self.max_slowdown is None else self.max_slowdown)
        slower = [
            f"the {what} at load {level.load} is {number(change.ratio)} times as long"
            for what, change in (("mean latency", level.mean), ("95th percentile", level.tail))
            if change.interval and change.interval[0] > most
        ]
        behind = min(self.after.thresholds.falling_behind, 1 / most) if self.after.queues_in_front else 0
        fewer = [throughput_words(level)] if level.after.throughput < behind * level.before.throughput else []
        return slower[:1] + fewer

    @property
    def blind_spots(self) -> list[str]:
        """Why there may be a regression though none is listed. A gate passes only if there is neither."""
        if not self.levels:
            return [self.why_no_levels]
        reasons = [*self.unread, *(doubt for _, doubt in self.appeared if doubt)]
        reasons += filter(None, [self.unlike])
        heaviest = self.levels[-1]
        for level in self.levels:
            seems_worse = level.may_seem_slower and self._worse(level)
            if level.flaw and (seems_worse or (level is heaviest and level.may_seem_faster)):
                reasons.append(level.flaw.reason)
        before, after = self.before, self.after
        if before.levels[-1].load > heaviest.load and not self._stalls:
            reasons.append(f"load {before.levels[-1].load}, the heaviest of {before.name}, is not compared")
        if before.request_rule != after.request_rule and not (
            heaviest.before.has_arrivals and heaviest.after.has_arrivals
        ):
            reasons.append("the two go by different request rules, and lack the arrivals")
        return reasons

    @property
    def why_no_levels(self) -> str:
        if self.before.kind == self.after.kind:
            return "the two have no load with requests in common"
        before, after = (
            f"only {side.kind}" if side.kind else "all requests" for side in (self.before, self.after)
        )
        return f"{self.before.name} has {before}, and {self.after.name} {after}"

    @property
    def _stalls(self) -> list[str]:
        served = {level.load for level in self.before.levels if level.requests}
        silent = [level.load for level in self.after.levels if not level.requests and level.load in served]
        # Where no level has any, the two were measured differently, and there is nothing to compare.
        return [f"no request ends at load {load} any more" for load in silent if self.levels]


def throughput_words(level: LevelChange) -> str:
    before, after = number(level.before.throughput), number(level.after.throughput)
    return f"throughput at load {level.load} went from {before} to {after} requests a second"


def compare_analyses(before: Analysis, after: Analysis, with_prediction: bool = True) -> Comparison:
    if before.kind != after.kind:
        return Comparison(before, after, [], [], [], [])
    later = {level.load: level for level in after.levels}
    pairs = [(level, later[level.load]) for level in before.levels if level.load in later]
    changes = [
        change
        for old, new in pairs
        if (
            change := _level_change(old.succeeded, new.succeeded, (flaw_of(before, old), flaw_of(after, new)))
        )
    ]
    findings = [(finding, after.finding(finding.id)) for finding in before.findings]
    findings.sort(
        key=lambda pair: (
            pair[0].verdict == pair[1].verdict,
            all(f.verdict != Verdict.DETECTED for f in pair),
        )
    )
    warnings = [f"{side.name}: {warning}" for side in (before, after) for warning in side.warnings]
    if (before.process, before.request_rule) != (after.process, after.request_rule):
        warnings.append(
            f"The two are measured differently: {before.process} by {before.request_rule}, and "
            f"{after.process} by {after.request_rule}. `--process` and `--requests` set both."
        )
    if before.levels[-1].has_arrivals != after.levels[-1].has_arrivals and changes:
        warnings.append("Only one of the two has the requests' arrivals, so both are compared without them.")
    if before.queues_in_front or after.queues_in_front:
        warnings.append(
            "Requests queue before they are taken in, so compare the throughput, not the latency."
        )
    # The model takes long to import, and every report imports this file.
    from bperf_gui.inference.prediction.gain import predicted_gain

    predicted = predicted_gain(before, after) if with_prediction else None
    return Comparison(before, after, findings, changes, _plots(before, after), warnings, predicted)


def _changes(before: Level, after: Level, component: str) -> tuple[Change, Change]:
    """Of the mean and of the 95th percentile."""
    old, new = before.stats(component), after.stats(component)
    assert old and new
    mean_interval = tail_interval = None
    if min(old.count, new.count) >= _FEWEST_REQUESTS:
        chance = np.random.default_rng(0)
        old_means, old_tails = _redrawn(before, component, old, chance)
        new_means, new_tails = _redrawn(after, component, new, chance)
        mean_interval, tail_interval = _interval(new_means, old_means), _interval(new_tails, old_tails)
    return Change(old.mean, new.mean, mean_interval), Change(old.p95, new.p95, tail_interval)


def _time_moved(before: Level, after: Level) -> dict[str, tuple[float, float]]:
    times: dict[str, list[float]] = {}
    for side, level in enumerate((before, after)):
        for resource, time in level.time_ms.items():
            times.setdefault(part_label(resource), [0.0, 0.0])[side] += time
    return {
        label: (old, new)
        for label, (old, new) in sorted(times.items(), key=lambda item: -abs(item[1][1] - item[1][0]))
    }


def _level_change(before: Level, after: Level, flaws: tuple[Flaw | None, Flaw | None]) -> LevelChange | None:
    if not before.requests or not after.requests:
        return None
    component = "latency_ms" if before.has_arrivals and after.has_arrivals else "response_ms"
    mean, tail = _changes(before, after, component)
    return LevelChange(before.load, before, after, mean, tail, _time_moved(before, after), flaws)


def _redrawn(
    level: Level, component: str, stats: Stats, chance: np.random.Generator
) -> tuple[np.ndarray, np.ndarray]:
    """The mean and the 95th percentile as they might come out if the level were recorded again."""
    error = stats.deviation / np.sqrt(stats.count - 1)
    means = stats.mean + error * chance.standard_t(stats.count - 1, _RESAMPLES)
    # The share of all requests that lies below an order statistic has a beta distribution.
    rank = 0.95 * (stats.count + 1)
    tails = np.quantile(stats.sample, chance.beta(rank, stats.count + 1 - rank, _RESAMPLES))
    # With few requests the true tail may lie beyond the slowest one seen.
    tails = tails + stats.deviation * chance.standard_t(stats.count - 1, _RESAMPLES) * 2 / np.sqrt(
        stats.count
    )
    repeats = [one.mean for run in level.runs if (one := run.execution[component])]
    if len(repeats) > 1:
        drift = np.std(repeats, ddof=1) / np.sqrt(len(repeats)) * chance.standard_normal(_RESAMPLES)
        means, tails = means + drift, tails + drift
    return means, tails


def _interval(after: np.ndarray, before: np.ndarray) -> tuple[float, float]:
    low, high = np.percentile(after.clip(1e-9) / before.clip(1e-9), [2.5, 97.5])
    return float(low), float(high)


def _plots(before: Analysis, after: Analysis) -> list[Plot]:
    def overlaid(title: str, unit: str, figure: str) -> Plot:
        series = []
        for label, side in ("before", before), ("after", after):
            levels = [level.succeeded for level in side.levels if level.succeeded.latency]
            values = [
                level.throughput if figure == "throughput" else getattr(level.latency, figure)
                for level in levels
            ]
            series.append(Series(label, [float(level.load) for level in levels], values))
        return Plot(title, "Load", unit, series)

    return [
        overlaid("Mean latency", "ms", "mean"),
        overlaid("95th percentile", "ms", "p95"),
        overlaid("Throughput", "Requests/s", "throughput"),
    ]
