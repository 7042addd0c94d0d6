"""Whether a study's load is a number of clients, or a rate."""

import math
from collections.abc import Sequence

from bperf_gui.inference.blame.queues import queues_of
from bperf_gui.inference.levels.level import Run
from bperf_gui.support.thresholds.fixed import RATE_TOLERANCE, UNEVEN_PAUSES


def is_rate(runs: Sequence[Run]) -> bool:
    """In a closed loop, no more requests are under way than there are clients, and their pauses are even.

    Past the capacity even a generator that keeps a rate may fall behind, so the heaviest run need not fit.
    """
    fitting = []
    for run in runs:
        if not (steps := queues_of(run).steps):
            return False
        times = steps.arrivals_ms
        rate = 1e3 * (len(times) - 1) / (times[-1] - times[0]) if times[-1] > times[0] else 0
        if abs(rate - run.load) <= run.load * (RATE_TOLERANCE + 3 / math.sqrt(len(times))):
            fitting.append(steps.pauses_ms(run.load) if run.requests > run.load else times[:0])
        elif run is not runs[-1] or len(fitting) < 2 or rate > run.load:
            return False
    return any(
        len(pauses) and (pauses.min() < -1 or pauses.std() > UNEVEN_PAUSES * pauses.mean())
        for pauses in fitting
    )
