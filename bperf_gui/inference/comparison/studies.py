"""Before and after a change: the verdicts, the limit, the latency, and where the time went."""

import functools
from collections.abc import Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Literal, NamedTuple

import numpy as np

from bperf_gui.inference.analysis import Analysis
from bperf_gui.inference.comparison.flaws import Flaw, flaw_of
from bperf_gui.inference.comparison.outcome_changes import (
    MoreFailures,
    SizeShift,
    VanishedKind,
    more_failures,
    sign_of_failures,
)
from bperf_gui.inference.findings.finding import Example, Finding, Verdict
from bperf_gui.inference.findings.wording import part_label
from bperf_gui.inference.levels.level import Level, Stats
from bperf_gui.inference.levels.outcomes import ID as FAILURES
from bperf_gui.support.thresholds.fixed import RUN_TO_RUN_NOISE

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


class LevelChange(NamedTuple):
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
    def may_seem_slower(self) -> bool:
        before, after = self.flaws
        return bool(after or (before and not before.only_slows))

    @property
    def may_seem_faster(self) -> bool:
        before, after = self.flaws
        return bool(before or (after and not after.only_slows))


class Appearance(NamedTuple):
    """A finding that only the later study has."""

    finding: Finding
    was_untold: bool
    """The earlier study cannot tell whether it had it too."""
    flaw: Flaw | None
    """Of the level at which it shows, where that can cause it."""

    @property
    def is_in_doubt(self) -> bool:
        return bool(self.was_untold or self.flaw)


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
    def appeared(self) -> list[Appearance]:
        flaws = {level.load: flaw_of(self.after, level) for level in self.after.levels}

        def flaw_behind(finding: Finding) -> Flaw | None:
            load = finding.knee_load or (finding.example and self.after.run(finding.example.run).load)
            return flaws.get(load) if load and finding.id in _BY_TIME else None

        return [
            Appearance(after, before.verdict == Verdict.CANNOT_TELL, flaw_behind(after))
            for before, after in self.findings
            if after.verdict == Verdict.DETECTED != before.verdict
        ]

    @property
    def new(self) -> list[Finding]:
        """Those that surely are. Failures are left to `more_failures` where that has them."""
        sure = [one.finding for one in self.appeared if not one.is_in_doubt]
        return [finding for finding in sure if not (finding.id == FAILURES and self.more_failures)]

    @functools.cached_property
    def more_failures(self) -> MoreFailures | None:
        return more_failures(self.before, self.after) if self.before.kind == self.after.kind else None

    @functools.cached_property
    def sign_of_failures(self) -> SizeShift | VanishedKind | None:
        return sign_of_failures(self.before, self.after)

    @property
    def stalled_loads(self) -> list[int]:
        """At these, no request ends any more."""
        served = {level.load for level in self.before.levels if level.requests}
        silent = [level.load for level in self.after.levels if not level.requests and level.load in served]
        # Where no level has any, the two were measured differently, and there is nothing to compare.
        return silent if self.levels else []

    @property
    def _most_ratio(self) -> float:
        return 1 + (RUN_TO_RUN_NOISE if self.max_slowdown is None else self.max_slowdown)

    def slowdown(self, level: LevelChange) -> Change | None:
        """The mean's change, or else the tail's, if that is clearly more than is allowed."""
        changes = level.mean, level.tail
        return next((one for one in changes if one.interval and one.interval[0] > self._most_ratio), None)

    def falls_behind(self, level: LevelChange) -> bool:
        """Where requests queue in front, the latency hides a regression that the throughput shows."""
        least = min(self.after.thresholds.falling_behind, 1 / self._most_ratio)
        return self.after.queues_in_front and level.after.throughput < least * level.before.throughput

    @property
    def hiding_flaws(self) -> list[Flaw]:
        """Those that may hide a regression: at a level that seems worse, or at the heaviest."""
        return [
            level.flaw
            for level in self.levels
            if level.flaw
            and (
                (level.may_seem_slower and (self.slowdown(level) or self.falls_behind(level)))
                or (level is self.levels[-1] and level.may_seem_faster)
            )
        ]


def compare_analyses(before: Analysis, after: Analysis, with_prediction: bool = True) -> Comparison:
    if before.kind != after.kind:
        return Comparison(before, after, [], [])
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
    # The model takes long to import, and every report imports this file.
    from bperf_gui.inference.prediction.gain import predicted_gain

    predicted = predicted_gain(before, after) if with_prediction else None
    return Comparison(before, after, findings, changes, predicted)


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
    level: Level, component: str, stats: Stats, chance: "np.random.Generator"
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
