"""How much running time each CPU sample stands for.

Where perf samples by frequency, it starts each thread at a period of one cycle, and keeps adjusting that.
"""

import numpy as np

from bperf_gui.formats.reader import EventType, Reader
from bperf_gui.formats.text.reader import TextReader

# perf's own, for a trace with too few samples to tell.
_USUAL_SAMPLE_NS = 250_000
_PERIOD_FIELDS = ("period", "perf_period")
# A gap between two samples is longer than its running time where the thread has slept.
_SHARE_OF_GAPS_WITHOUT_SLEEP = 0.25


def sample_times(reader: Reader, types: list[EventType], samples: np.ndarray) -> np.ndarray:
    """In nanoseconds. `samples` are rows of a trace's `stack_events`."""
    times = np.zeros(len(samples))
    for kind in np.unique(samples["type"]).tolist():
        own = samples[chosen := samples["type"] == kind]
        periods = _periods(reader, own["place"].copy(), kind).astype(np.float64)
        if (periods <= 0).any():
            gaps, _ = _gaps(own)
            times[chosen] = np.median(gaps) if len(gaps) else _USUAL_SAMPLE_NS
        else:
            counts_time = "-clock" in types[kind].name
            times[chosen] = periods if counts_time else periods * _ns_of_a_cycle(own, periods)
    return times


def _periods(reader: Reader, places: np.ndarray, kind: int) -> np.ndarray:
    if isinstance(reader, TextReader):
        return reader.stack_lines().periods(places)
    field = next((name for name in _PERIOD_FIELDS if name in reader.types[kind].fields), None)
    return reader.column(places, kind, field) if field else np.zeros(len(places))


def _gaps(samples: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Those on a CPU, or else in a thread; and the sample that ends each."""
    keys = samples["cpu"] if (samples["cpu"] >= 0).all() else samples["thread"]
    order = np.argsort(keys, kind="stable")
    gaps = np.diff(samples["time"][order])
    follows = (np.diff(keys[order]) == 0) & (gaps > 0)
    return gaps[follows], order[1:][follows]


def _ns_of_a_cycle(samples: np.ndarray, periods: np.ndarray) -> float:
    gaps, ends = _gaps(samples)
    if not len(gaps):
        return _USUAL_SAMPLE_NS / periods.max()
    rates = gaps / periods[ends]
    return float(
        np.quantile(rates, _SHARE_OF_GAPS_WITHOUT_SLEEP, method="inverted_cdf", weights=periods[ends])
    )
