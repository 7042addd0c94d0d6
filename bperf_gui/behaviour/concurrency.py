"""The load, where nobody says what it was: the number of requests under way at once."""

import numpy as np

from bperf_gui.behaviour.execution import in_flight, reached_in_flight
from bperf_gui.behaviour.program import Behaviour
from bperf_gui.state.losses import Windows

# One request's close may come a moment after the next one's accept; that is no further client.
_MORE_THAN_AN_OVERLAP = 0.03
_SMOOTHING = 7
_STEPS_IN_A_DOUBLING = 2
_FEWEST_REQUESTS = 4
_ROUNDS = 2


def measured_load(behaviour: Behaviour) -> int:
    return max(reached_in_flight(behaviour.requests, _MORE_THAN_AN_OVERLAP), 1)


def split_by_concurrency(behaviour: Behaviour) -> list[tuple[int, np.ndarray]]:
    """(load, rows of its requests), lightest first. Requests on the way between two levels are left out."""
    requests = behaviour.requests
    if len(requests) < _SMOOTHING:
        return []
    times, counts = in_flight(requests)
    moments = (requests["start"] + behaviour.responses * tenths // 10 for tenths in (1, 5, 9))
    company = np.max([counts[times.searchsorted(moment, "right") - 1] for moment in moments], axis=0).clip(1)
    padded = np.pad(company, _SMOOTHING // 2, mode="edge")
    company = np.median(np.lib.stride_tricks.sliding_window_view(padded, _SMOOTHING), axis=1)
    steps = np.round(np.log2(company) * _STEPS_IN_A_DOUBLING)
    groups = [np.flatnonzero(steps == step) for step in np.unique(steps)]
    parts = [(round(float(np.median(company[rows]))), rows) for rows in groups]
    return [(load, rows) for load, rows in parts if len(rows) >= max(_FEWEST_REQUESTS, _ROUNDS * load)]


def part_of(behaviour: Behaviour, rows: np.ndarray) -> Behaviour:
    return behaviour.part(rows, Windows.of(behaviour.requests[rows]))
