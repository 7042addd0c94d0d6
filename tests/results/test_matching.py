from dataclasses import replace

import numpy as np
import pytest

from bperf_gui.behaviour.clients import Served, hold_against
from bperf_gui.results.matching import pair
from bperf_gui.results.rows import ROW, from_rows

MS = 10**6
EPOCH = 1798611544 * 10**9


def closed_loop(count, clients=8, network_ms=2.0, jitter_ms=0.1, spread=0.5, drift=0.0, tick=1000, seed=0):
    """The tester's rows, and the arrival and departure of each."""
    random, shape = np.random.default_rng(seed), (clients, count // clients)
    there, back = (network_ms / 2 + random.exponential(jitter_ms, shape) for _ in range(2))
    served = 20 * random.lognormal(0, spread, shape)
    ends = np.cumsum(there + served + back, axis=1) + np.linspace(0, 20, clients, endpoint=False)[:, None]
    order = np.argsort(ends, axis=None)
    times = (ends - back - served - there, ends - back - served, ends - back, ends)
    start, arrival, departure, end = ((time.ravel()[order] * MS).astype(np.int64) for time in times)
    rows = np.zeros(len(order), ROW)
    for edge, time in ("start", start), ("end", end):
        rows[edge] = (EPOCH + (time * (1 + drift)).astype(np.int64)) // tick * tick
    rows["name"] = random.integers(0, 3, len(rows))
    return rows, arrival, departure


@pytest.mark.parametrize(
    ("settings", "part", "least_sure"),
    [
        ({}, slice(None), 0.97),
        ({"network_ms": 80, "jitter_ms": 0.5}, slice(None), 0.9),
        ({"tick": MS}, slice(None), 0.85),
        ({"drift": 4e-4}, slice(None), 0.95),
        ({}, slice(2500, 3500), 0.97),
    ],
    ids=["near", "far", "whole milliseconds", "a drifting clock", "a part of the test"],
)
def test_requests_get_the_names_of_their_own_rows(settings, part, least_sure):
    rows, arrivals, departures = closed_loop(8000, **settings)
    pairing = pair(rows, arrivals[part], departures[part])
    wrong = rows["name"][pairing.rows] != rows["name"][part]
    assert pairing.sure.mean() >= least_sure
    assert wrong[pairing.sure].mean() < 0.005


def test_rows_denser_than_the_network_is_even_give_no_names():
    assert not pair(*closed_loop(10_000, clients=200, jitter_ms=0.2, spread=0.02)).sure.any()


def test_other_clients_requests_get_no_row():
    rows, arrivals, departures = closed_loop(800)
    _, *others = closed_loop(400, clients=4, seed=1)
    pairing = pair(rows, np.append(arrivals, others[0]), np.append(departures, others[1]))
    assert (pairing.rows[:800] == np.arange(800)).mean() > 0.99
    assert (pairing.rows[800:] >= 0).mean() < 0.02


def test_a_part_of_a_load_as_even_as_a_metronome_gets_no_names():
    rows, arrivals, departures = closed_loop(400, jitter_ms=0, spread=0)
    assert not pair(rows, arrivals[100:200], departures[100:200]).sure.any()
    assert pair(rows, arrivals, departures).rows.tolist() == list(range(400))


@pytest.mark.parametrize(
    "settings",
    [{}, {"network_ms": 60, "jitter_ms": 1}, {"clients": 500, "jitter_ms": 2}],
    ids=["near", "far", "dense"],
)
@pytest.mark.parametrize("seen", ["all", "a part of the test", "one machine of two", "other clients too"])
def test_the_right_file_is_kept_whatever_the_trace_saw_of_its_test(settings, seen):
    rows, arrivals, departures = closed_loop(8000, **settings)
    load, chosen = settings.get("clients", 8), slice(None)
    if seen == "other clients too":
        _, *others = closed_loop(8000, seed=1, **settings)
        arrivals, departures = np.append(arrivals, others[0][::2]), np.append(departures, others[1][::2])
    elif seen != "all":
        chosen = slice(2500, 4500) if seen == "a part of the test" else slice(None, None, 2)
    arrivals, departures = arrivals[chosen], departures[chosen]
    served = Served(arrivals, departures, load, load, True, (arrivals.min() - MS, departures.max() + MS))
    results = from_rows("k6", rows, ("a", "b", "c"))
    assert hold_against(results, served).misfit is None
    assert hold_against(replace(results, rows=None, connections=load), served).misfit is None
