"""How the load is applied: by so many clients that await their answers, or at a rate."""

import math
from typing import NamedTuple

import numpy as np

from bperf_gui.inference.levels import Run
from bperf_gui.inference.prediction.simulation import Workload
from bperf_gui.inference.prediction.stations import steps_of

MOST_LOAD = 100_000
# A short test is simulated whole, as its start and its end, when fewer clients are active, lower its means.
_SHORT_TEST_ROUNDS, _MOST_REQUESTS = 50, 400_000
_STEADY_ROUNDS, _STEADY_REQUESTS, _RATE_REQUESTS = 6, 1500, 20_000


class Test(NamedTuple):
    workload: Workload
    counted: slice
    """The requests that are measured."""


def _drawn(values: np.ndarray, count: int, random: np.random.Generator) -> np.ndarray:
    """In random order, each equally often."""
    return values[random.permutation(np.resize(random.permutation(len(values)), count))]


class Clients(NamedTuple):
    """As in one measured run."""

    run: Run
    is_rate: bool

    @property
    def pause_ms(self) -> float:
        return 0.0 if self.is_rate else float(self._pauses().mean())

    def _pauses(self) -> np.ndarray:
        run = self.run
        pauses = steps_of(run).pauses_ms(run.load)
        if not len(pauses) and run.requests > run.load:
            pauses = np.array([1e3 * (run.load - run.in_flight) / run.throughput])
        return pauses.clip(0) if len(pauses) else np.zeros(1)

    def test(self, load: int, scripts: np.ndarray, random: np.random.Generator, replay: bool = False) -> Test:
        """The same test at this load. With `replay`, requests at a rate come just when they did."""
        return (
            self._at_rate(load, scripts, random, replay)
            if self.is_rate
            else self._closed(load, scripts, random)
        )

    def _closed(self, load: int, scripts: np.ndarray, random: np.random.Generator) -> Test:
        run = self.run
        rounds = max(round(run.requests / max(run.load, 1)), 1)
        count, counted = load * rounds, slice(None)
        if rounds > _SHORT_TEST_ROUNDS or count > _MOST_REQUESTS:
            count = load * max(_STEADY_ROUNDS, math.ceil(_STEADY_REQUESTS / load))
            counted = slice(2 * load, count - load)
        first = steps_of(run).arrivals_ms[: run.load]
        apart = float(np.median(np.diff(first))) if len(first) > 1 else 0.0
        pauses = _drawn(self._pauses(), count, random)
        return Test(Workload(_drawn(scripts, count, random), np.arange(load) * apart, pauses), counted)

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
