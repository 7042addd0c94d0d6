"""How the load is applied: by clients that await their answers, in waves, or at a rate."""

import math
from collections.abc import Callable, Sequence
from enum import StrEnum
from typing import NamedTuple

import numpy as np

from bperf_gui.inference.levels.level import Run
from bperf_gui.inference.prediction.simulation import Workload
from bperf_gui.inference.prediction.stations import steps_of
from bperf_gui.support.thresholds.fixed import (
    FEWEST_PAUSES,
    LATE_PAUSES_FACTOR,
)

MOST_LOAD = 100_000
# A short test is simulated whole: fewer clients are active at its start and end, which lowers its means.
_SHORT_TEST_ROUNDS, _MOST_REQUESTS = 50, 400_000
_STEADY_ROUNDS, _STEADY_REQUESTS, _RATE_REQUESTS = 6, 1500, 20_000


class Load(StrEnum):
    """What the load counts."""

    CLIENTS = "clients"
    WAVES = "requests-in-a-wave"  # a wave begins when the one before has been answered
    RATE = "requests-per-second"


class Test(NamedTuple):
    workload: Workload
    counted: slice
    """The requests that are measured."""
    idle_ms: float = 0.0
    """What counts towards the throughput beside the time that is simulated."""


def kind_of_closed_load(runs: Sequence[Run]) -> Load:
    repeated = [run for run in runs if len(steps_of(run).arrivals_ms) > run.load > 1]
    # Clients of a service with no queue keep in step too, but each goes on as soon as it has its own answer.
    in_waves = repeated and all((_between_waves(run) >= 0).all() for run in repeated)
    if not in_waves:
        return Load.CLIENTS
    (own, between), (first_own, first_between) = (
        (steps_of(run).pauses_ms(run.load).mean(), _between_waves(run).mean())
        for run in (
            repeated[-1],
            next(run for run in runs if len(steps_of(run).arrivals_ms) > max(run.load, 1)),
        )
    )
    # Clients that pause spread out, and so look like waves. But then their own pause stays the same.
    keeps_the_gap = abs(between - first_between) <= abs(own - first_own)
    return Load.WAVES if own > 2 * between and keeps_the_gap else Load.CLIENTS


def _between_waves(run: Run) -> np.ndarray:
    steps, size = steps_of(run), max(run.load, 1)
    firsts = steps.arrivals_ms[size::size]
    return firsts - steps.answers_ms[size - 1 :: size][: len(firsts)]


def _drawn(values: np.ndarray, count: int, random: np.random.Generator) -> np.ndarray:
    """In random order, each equally often."""
    return values[random.permutation(np.resize(random.permutation(len(values)), count))]


class Clients(NamedTuple):
    """The clients of one measured run."""

    run: Run
    kind: Load

    @property
    def pause_ms(self) -> float:
        if self.kind == Load.WAVES:
            between = _between_waves(self.run)
            return float(between.mean()) if len(between) else 0.0
        return 0.0 if self.kind == Load.RATE else float(self._pauses().mean())

    @property
    def finish_unevenly(self) -> bool:
        """At an unfair queue some clients finish early, and their last answers make the pauses seem long."""
        pauses = steps_of(self.run).pauses_ms(self.run.load)
        early = pauses[: len(pauses) // 3]
        is_telling = self.kind == Load.CLIENTS and len(early) >= max(self.run.load, FEWEST_PAUSES)
        return is_telling and bool(LATE_PAUSES_FACTOR * early.mean() < pauses.mean())

    def _pauses(self) -> np.ndarray:
        run = self.run
        pauses = steps_of(run).pauses_ms(run.load)
        if self.finish_unevenly:
            pauses = pauses[: len(pauses) // 3]
        if not len(pauses) and run.requests > run.load:
            pauses = np.array([1e3 * (run.load - run.in_flight) / run.throughput])
        return pauses.clip(0) if len(pauses) else np.zeros(1)

    def test(self, load: int, scripts: np.ndarray, random: np.random.Generator, replay: bool = False) -> Test:
        """The same test at this load. With `replay`, requests at a rate come just when they did."""
        if self.kind == Load.RATE:
            return self._at_rate(load, scripts, random, replay)
        return (self._wave if self.kind == Load.WAVES else self._closed)(load, scripts, random)

    def _first_arrivals(self, load: int, usual: Callable[[np.ndarray], np.floating]) -> np.ndarray:
        gaps, size = np.diff(steps_of(self.run).arrivals_ms), max(self.run.load, 1)
        gaps = gaps[np.arange(1, len(gaps) + 1) % size > 0] if self.kind == Load.WAVES else gaps[: size - 1]
        return np.arange(load) * (float(usual(gaps)) if len(gaps) else 0.0)

    def _wave(self, load: int, scripts: np.ndarray, random: np.random.Generator) -> Test:
        waves = max(self.run.requests / max(self.run.load, 1), 1)
        workload = Workload(
            _drawn(scripts, load, random), self._first_arrivals(load, np.mean), np.zeros(load)
        )
        return Test(workload, slice(None), self.pause_ms * (waves - 1) / waves)

    def _closed(self, load: int, scripts: np.ndarray, random: np.random.Generator) -> Test:
        run = self.run
        rounds = max(round(run.requests / max(run.load, 1)), 1)
        count, counted = load * rounds, slice(None)
        if rounds > _SHORT_TEST_ROUNDS or count > _MOST_REQUESTS:
            count = load * max(_STEADY_ROUNDS, math.ceil(_STEADY_REQUESTS / load))
            counted = slice(2 * load, count - load)
        pauses = _drawn(self._pauses(), count, random)
        return Test(
            Workload(_drawn(scripts, count, random), self._first_arrivals(load, np.median), pauses), counted
        )

    def _at_rate(self, load: int, scripts: np.ndarray, random: np.random.Generator, replay: bool) -> Test:
        arrivals = steps_of(self.run).arrivals_ms
        if not replay:
            gaps = np.diff(arrivals) if len(arrivals) > 1 and arrivals[-1] > arrivals[0] else np.ones(1)
            count = round(self.run.requests * load / max(self.run.load, 1))
            arrivals = (
                np.cumsum(_drawn(gaps, min(max(count, 2), _RATE_REQUESTS), random)) * 1e3 / load / gaps.mean()
            )
        scripts = _drawn(scripts, len(arrivals), random)
        return Test(Workload(scripts, arrivals, np.zeros(len(arrivals))), slice(None))
