"""The simulation against results of queueing theory."""

import math

import numpy as np
import pytest

from bperf_gui.inference.prediction.simulation import INSTRUCTION, Action, Machine, Workload, simulate

AMPLE = Machine(math.inf)


def script(*steps):
    """Each step is an action, with its time or else its station."""
    rows = [
        (0, action, value) if action in (Action.TAKE, Action.RELEASE) else (value, action, 0)
        for action, value in (*steps, (Action.ANSWER, 0), (Action.STOP, 0))
    ]
    return np.array(rows, INSTRUCTION)


def holding(ms, station=0):
    return (Action.TAKE, station), (Action.DELAY, ms), (Action.RELEASE, station)


def run(code, lanes, arrivals, count=None, machine=AMPLE, pause=0.0):
    count = count or len(arrivals)
    workload = Workload(np.zeros(count, int), np.array(arrivals, float), np.full(count, pause))
    return simulate(code, np.array(lanes, float), machine, workload)


@pytest.mark.parametrize("use", [0.3, 0.7])
def test_random_arrivals_at_one_lane_wait_as_long_as_pollaczek_and_khinchine_say(use):
    arrivals = np.random.default_rng(1).exponential(10 / use, 50_000).cumsum()
    outcome = run(script(*holding(10)), [1], arrivals)
    wait = 10 * use / (2 * (1 - use))
    assert (outcome.answered - outcome.arrived).mean() == pytest.approx(10 + wait, rel=0.03)
    assert outcome.waited[0] / len(arrivals) == pytest.approx(wait, rel=0.05)
    assert outcome.held[0] == pytest.approx(10 * len(arrivals))


def test_a_shared_cpu_stretches_each_request_by_its_use():
    arrivals = np.random.default_rng(1).exponential(20, 50_000).cumsum()
    outcome = run(script((Action.COMPUTE, 10)), [], arrivals, machine=Machine(1))
    assert (outcome.answered - outcome.arrived).mean() == pytest.approx(10 / (1 - 0.5), rel=0.03)


def test_clients_of_a_full_pool_each_come_round_once_in_the_time_that_it_takes_to_serve_them_all():
    outcome = run(script(*holding(30)), [3], [0] * 12, count=120, pause=5.0)
    assert (outcome.answered - outcome.arrived)[12:] == pytest.approx(12 * 30 / 3 - 5)


def test_a_quota_stops_the_computing_until_the_next_period():
    outcome = run(script((Action.COMPUTE_IN_QUOTA, 60)), [], [0], machine=Machine(4, 25, 100))
    assert outcome.answered == pytest.approx([210])
    assert outcome.waited[-1] == pytest.approx(150)


def test_a_deadlock_ends_the_simulation_with_no_answer():
    one, other = (script((Action.TAKE, at), (Action.DELAY, 5), *holding(5, 1 - at)) for at in (0, 1))
    workload = Workload(np.array([0, len(one)]), np.zeros(2), np.zeros(2))
    outcome = simulate(np.concatenate([one, other]), np.ones(2), Machine(1, 5, 10), workload)
    assert np.isnan(outcome.answered).all()
