import dataclasses
import json
import math

import numpy as np
import pytest

from bperf_gui.inference.suspects.model import Ranking, Variant
from bperf_gui.inference.suspects.ranking import PLOTS_OF_A_KIND
from bperf_gui.inference.suspects.slowness import Yardstick
from bperf_gui.report.suspects import suspects_json, suspects_table
from tests.inference.suspects.tables import labelled, ranked, tally


@pytest.fixture
def random():
    return np.random.default_rng(1)


def test_slow_is_the_slowest_quarter_and_slowness_the_share_that_is_faster():
    times = np.array([1.0, 2, 2, 9])
    yardstick = Yardstick.of_level(times, among_others=True)
    assert yardstick.is_slow(times).tolist() == [False, False, False, True]
    assert yardstick.slowness(times).tolist() == [0.125, 0.5, 0.5, 0.875]
    assert yardstick.origin_ms == 2


def test_requests_are_partitioned_by_count_without_those_left_out():
    tallied = tally({"f": [0, 2, 2, 1, 0, 7]}, [1, 5, 3, 2, 4, 9], limit=3.5, counted=range(5))
    found = tallied.partitions_of(np.array([0]))[["count", "requests", "slow", "time"]]
    assert found.tolist() == [(0, 2, 1, 5), (1, 1, 0, 2), (2, 2, 1, 8)]


def test_the_culprit_comes_first_with_its_cost(random):
    counts = {name: random.integers(3, 12, 400) for name in ("idle", "culprit", "other")}
    suspects = ranked(tally(counts, 5 + 2 * counts["culprit"] + random.normal(size=400)))
    assert next(iter(suspects)) == "culprit"
    assert suspects["culprit"].cost_ms == pytest.approx(2, abs=0.1)
    assert [name for name, one in suspects.items() if one.stands_out or one.cost_ms] == ["culprit"]


@pytest.mark.parametrize("variant", [Variant.WEIGHTED, Variant.RATE, Variant.ANOMALOUS])
@pytest.mark.parametrize("strays", [[1], [1, 1], [1, 2, 2]])
def test_stray_samples_do_not_outrank_a_culprit(random, variant, strays):
    counts = {"culprit": random.integers(0, 6, 400), "stray": np.zeros(400, int)}
    times = 5 + counts["culprit"] + 2 * random.normal(size=400)
    counts["stray"][: len(strays)], times[: len(strays)] = strays, 500
    suspects = ranked(tally(counts, times), variant=variant)
    assert list(suspects) == ["culprit", "stray"]
    assert suspects["stray"].score < 3


def test_load_poses_as_a_cause_only_under_an_outright_limit(random):
    def runs(limit):
        for run, load in enumerate((1, 8)):
            counts = {"follows_load": random.poisson(3 * load, 200), "culprit": random.integers(0, 5, 200)}
            yield tally(counts, load * (10 + random.normal(size=200)) + 4 * counts["culprit"], run, limit)

    relative = ranked(*runs(None))
    assert [name for name, one in relative.items() if one.stands_out] == ["culprit"]
    assert relative["culprit"].cost_ms == pytest.approx(4, abs=0.6)
    assert next(iter(ranked(*runs(50), relative=False))) == "follows_load"


def test_a_run_that_did_not_record_functions_is_no_evidence_on_them():
    recorded = labelled({0: (50, 5), 1: (50, 30), 2: (50, 35)})
    blind = dataclasses.replace(labelled({1: (80, 80)}), kinds=frozenset(), entities=[])
    assert ranked(recorded, blind)["f"].scores == ranked(recorded)["f"].scores


@pytest.mark.parametrize("costly", ["caller", "callee"])
def test_of_two_with_the_same_counts_the_one_that_takes_the_time_comes_first(random, costly):
    calls = random.integers(0, 5, 50)
    suspects = ranked(tally({"caller": calls, "callee": calls}, 1 + calls, own_ns={costly: 100}))
    assert next(iter(suspects)) == costly


@pytest.mark.parametrize(
    ("shape", "order", "monotone"),
    [
        (lambda c: 0 * c, 0, False),
        (lambda c: 3 * c, 1, True),
        (lambda c: -3 * c, 1, False),
        (lambda c: c**2, 2, True),
        (lambda c: (c - 1) * (c - 5) * (c - 9), 3, False),
    ],
)
def test_the_polynomial_order_is_the_lowest_that_fits(random, shape, order, monotone):
    calls = random.integers(0, 11, 500)
    suspect = ranked(tally({"f": calls}, 100 + shape(calls) + random.normal(size=500)))["f"]
    assert (suspect.order, suspect.monotone) == (order, monotone)
    fit = suspect.plot.series[-1]
    assert fit.y == pytest.approx(100 + shape(np.array(fit.x)), abs=0.6)


def test_a_plot_holds_a_bounded_sample_of_true_points_with_the_slowest(random):
    counts = {"common": random.integers(0, 4, 5000), "rare": (np.arange(5000) % 1000 == 7) * 2}
    times = random.lognormal(size=5000)
    for name, suspect in ranked(tally(counts, times, run=3)).items():
        drawn = [
            (point.run, point.request - 1, x, y)
            for series, points in zip(suspect.plot.series[:-1], suspect.points[:-1], strict=True)
            for point, x, y in zip(points, series.x, series.y, strict=True)
        ]
        rows = [row for _, row, _, _ in drawn]
        assert drawn == [(3, row, counts[name][row], times[row]) for row in rows]
        assert 50 <= len(set(rows)) == len(rows) <= 100
        assert times.argmax() in rows
        assert set(counts[name][rows]) == set(counts[name])


def test_only_the_head_of_a_long_ranking_is_plotted(random):
    counts = {f"f{index}": random.integers(0, 3, 30) for index in range(PLOTS_OF_A_KIND + 2)}
    plotted = [one.plot is not None for one in ranked(tally(counts, random.random(30))).values()]
    assert plotted == [True] * PLOTS_OF_A_KIND + [False] * 2


def test_a_suspect_is_judged_alike_alone_and_among_thousands(random):
    counts = [
        {f"f{n}": random.poisson(n % 7 / 2 + 0.1, 40) for n in range(first, first + 4200)}
        for first in (0, 50)
    ]
    times = random.random(40)
    together = ranked(*(tally(some, times, run) for run, some in enumerate(counts)))

    for name in "f3", "f999", "f4100", "f4248":
        runs = (tally({name: some.get(name, [0] * 40)}, times, run) for run, some in enumerate(counts))
        alone = ranked(*runs)[name]
        assert together[name].scores == pytest.approx(alone.scores)
        assert (together[name].requests, together[name].most_calls) == (alone.requests, alone.most_calls)


def test_infinite_scores_are_written_as_words():
    suspect = ranked(labelled({0: (9, 1), 1: (9, 8)}))["f"]
    suspects = [dataclasses.replace(suspect, score=score) for score in (math.inf, -0.01, -math.inf)]
    ranking = Ranking(suspects, Variant.RATE, "", 18, 9)
    written = json.loads(json.dumps(suspects_json(ranking), allow_nan=False))
    assert [one["score"] for one in written["suspects"]] == ["inf", -0.01, "-inf"]
    assert [row[3] for row in suspects_table(ranking).rows] == ["∞", "0.0", "−∞"]
