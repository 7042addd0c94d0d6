"""How often each variant ranks a planted culprit first, and how the cost grows.

python benchmarks/suspects.py [--sets 200] [--speed]
"""

import argparse
import math
import time
from dataclasses import dataclass

import numpy as np

from bperf_gui.behaviour.projections.entities import FUNCTION, Entity, Invocations
from bperf_gui.inference.suspects.model import Variant
from bperf_gui.inference.suspects.partitions import Tally, by_count, by_entity, tally_run
from bperf_gui.inference.suspects.ranking import rank
from bperf_gui.inference.suspects.scores import fit_through_origin
from bperf_gui.inference.suspects.slowness import Yardstick
from bperf_gui.support.progress import Progress

ENTITIES = 30
BASE_MS = 10


@dataclass(frozen=True)
class Scenario:
    name: str
    requests: int = 300
    effect: float = 0.5
    """The deviation of the time that a culprit adds, against that of the noise."""
    culprits: int = 1
    culprit_calls: str = "any"
    always_called: bool = False
    correlated: int = 0
    stalls: float = 0
    """The share of requests that a pause holds up for many times their length."""
    strays: int = 0
    """Entities that one to three requests invoke."""
    loads: tuple[int, ...] = (1,)


SCENARIOS = [
    Scenario("Plain culprit", effect=3),
    Scenario("Noise twice the effect"),
    Scenario("Noise five times the effect", effect=0.2),
    Scenario("40 requests", requests=40, effect=1),
    Scenario("Every request calls every entity", always_called=True),
    Scenario("Culprit called once or never", culprit_calls="once"),
    Scenario("Culprit in 3% of requests", culprit_calls="rare", effect=1),
    Scenario("Five entities correlated with it", correlated=5),
    Scenario("Two culprits", culprits=2),
    Scenario("Stalls and stray entities", stalls=0.03, strays=10),
    Scenario("Four loads, counts that follow load", loads=(1, 2, 4, 8)),
    Scenario("All at once", 1200, 0.5, 2, "any", True, 5, 0.03, 10, (1, 2, 4, 8)),
]
NO_CULPRIT = Scenario("No culprit", effect=0, stalls=0.03, strays=10, loads=(1, 2, 4, 8))


def draw_counts(random: np.random.Generator, shape: str, requests: int) -> np.ndarray:
    if shape == "any":
        shape = random.choice(["uniform", "poisson", "geometric"])
    if shape == "uniform":
        return random.integers(0, random.integers(3, 30), requests)
    if shape == "poisson":
        return random.poisson(random.uniform(0.5, 8), requests)
    if shape == "geometric":
        return random.geometric(random.uniform(0.15, 0.6), requests) - 1
    share = 0.03 if shape == "rare" else random.uniform(0.2, 0.8)
    return (random.permutation(requests) < share * requests).astype(int)


def generate(scenario: Scenario, random: np.random.Generator) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Counts by entity and request, response times, and loads. The culprits are the first entities."""
    size, culprits = scenario.requests, scenario.culprits
    shapes = [scenario.culprit_calls] * culprits + ["any", "any", "any", "once"] * ENTITIES
    counts = np.array([draw_counts(random, shape, size) for shape in shapes[:ENTITIES]])
    loads = np.resize(scenario.loads, size)
    for entity in range(culprits, culprits + scenario.correlated):
        counts[entity] = np.where(random.random(size) < 0.7, counts[0], random.permutation(counts[0]))
    if len(scenario.loads) > 1:
        counts[10:15] += random.poisson(loads, (5, size))
    if scenario.always_called:
        counts += random.integers(1, 20, (ENTITIES, 1))
    for entity in range(ENTITIES - scenario.strays, ENTITIES):
        counts[entity] = random.permutation(size) < random.integers(1, 4)
    noise = random.lognormal(0, 0.5, size)
    added = sum(scenario.effect * calls / calls.std() for calls in counts[:culprits])
    stalled = (random.random(size) < scenario.stalls) * random.exponential(5 * BASE_MS, size)
    return counts, (BASE_MS + noise / noise.std() + added + stalled) * loads, loads


def tally(entity: np.ndarray, request: np.ndarray, response_ms: np.ndarray, run: int = 0) -> Tally:
    entities = [Entity(FUNCTION, str(index)) for index in range(entity.max() + 1)]
    invocations = {FUNCTION: Invocations(entities, entity, request, np.zeros(len(entity)))}
    rows, yardstick = np.arange(len(response_ms)), Yardstick.of_level(np.sort(response_ms), True)
    return tally_run(run, rows, response_ms, rows, invocations, yardstick, 10)


def as_published(partitions: np.ndarray) -> float:
    """The paper's R with neither hole closed: a missing F(0) counts as 0, and every partition as a point."""
    rates, called = partitions["slow"] / partitions["requests"], partitions["count"] > 0
    if not partitions["slow"][called].any():
        return -math.inf
    if called.sum() < 2:
        return 0
    slope, deviation = fit_through_origin(partitions["count"][called], rates[called] - rates[~called].sum())
    signal = slope * partitions["count"][-1]
    return signal / deviation if deviation > 1e-12 else math.copysign(math.inf, signal) if signal else 0


def correlations(counts: np.ndarray, values: np.ndarray) -> np.ndarray:
    return np.corrcoef(counts, values)[-1, :-1]


def score(
    counts: np.ndarray, response_ms: np.ndarray, loads: np.ndarray
) -> tuple[dict[str, np.ndarray], bool]:
    """By method and entity; and whether any entity stands out."""
    tallies, relative = [], response_ms.copy()
    for run, load in enumerate(np.unique(loads)):
        some, times = counts[:, loads == load], response_ms[loads == load]
        relative[loads == load] /= np.median(times)
        entity, request = np.divmod(np.repeat(np.arange(some.size), some.ravel()), some.shape[1])
        tallies.append(tally(entity, request, times, run))
    suspects = sorted(rank(tallies, Variant.WEIGHTED, True, True, Progress()), key=lambda one: int(one.name))
    scores = {variant.value: np.array([one.scores[variant] for one in suspects]) for variant in Variant}
    places = [{entity.name: place for place, entity in enumerate(run.entities)} for run in tallies]
    tables = (
        by_entity(
            [
                run.partitions_of(np.array([at.get(one.name, -1)]))
                for run, at in zip(tallies, places, strict=True)
            ]
        )
        for one in suspects
    )
    scores["R as published"] = np.array([as_published(by_count(table)) for table in tables])
    scores["correlation"] = correlations(counts, response_ms)
    scores["correlation, by load"] = correlations(counts, relative)
    return scores, any(one.stands_out for one in suspects)


def accuracy(sets: int) -> None:
    """A hit puts every culprit strictly above every other entity."""
    table: dict[str, dict[str, float]] = {}
    for seed, scenario in enumerate(SCENARIOS):
        random, split = np.random.default_rng(seed), scenario.culprits
        scored = [score(*generate(scenario, random))[0] for _ in range(sets)]
        table[scenario.name] = {
            method: float(np.mean([one[method][:split].min() > one[method][split:].max() for one in scored]))
            for method in scored[0]
        }
    methods = list(table[SCENARIOS[0].name])
    table["**Mean**"] = {
        method: float(np.mean([row[method] for row in table.values()])) for method in methods
    }
    print("| Request sets |", " | ".join(methods), "|\n| --- |", "---: | " * (len(methods) - 1) + "---: |")
    for name, shares in table.items():
        print(f"| {name} |", " | ".join(f"{share:.0%}" for share in shares.values()), "|")
    random = np.random.default_rng(len(SCENARIOS))
    alarms = sum(score(*generate(NO_CULPRIT, random))[1] for _ in range(sets))
    print(f"\nWith no culprit, an entity stands out in {alarms} of {sets} sets.")


def speed() -> None:
    random = np.random.default_rng(0)
    print("| Requests | Invocations | Entities | Tally (CPU s) | Rank (CPU s) |\n|" + " ---: |" * 5)
    for requests, entities in (
        (1000, 10),
        (100_000, 500),
        (1_000_000, 500),
        (1_000_000, 5000),
        (100_000, 100_000),
    ):
        request = np.repeat(np.arange(requests), 20)
        entity, response_ms = random.integers(0, entities, len(request)), random.lognormal(size=requests)
        began = time.process_time()
        tallied = tally(entity, request, response_ms)
        between = time.process_time()
        rank([tallied], Variant.WEIGHTED, True, False, Progress())
        seconds = f"{between - began:.2f} | {time.process_time() - between:.2f}"
        if requests > 1000:  # The first only warms up.
            print(f"| {requests:,} | {len(request):,} | {entities:,} | {seconds} |")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--sets", type=int, default=200, help="request sets for each scenario")
    parser.add_argument("--speed", action="store_true", help="measure the cost, not the accuracy")
    arguments = parser.parse_args()
    speed() if arguments.speed else accuracy(arguments.sets)
