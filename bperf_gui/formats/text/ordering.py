"""Sorts more events than fit in memory: sorted runs go to a scratch file and are merged in slices of time."""

import tempfile
from collections.abc import Iterable, Iterator

import numpy as np

_SAMPLE_EVERY = 256
_SAMPLES_IN_A_SLICE = 64


def places_in_time_order(batches: Iterable[np.ndarray]) -> Iterator[np.ndarray]:
    """The places of all rows by time. Rows of equal time keep their order."""
    with tempfile.TemporaryFile(buffering=1 << 16) as scratch:
        lengths, samples = [], []
        for rows in batches:
            order = np.argsort(rows["time"], kind="stable")
            times = rows["time"][order]
            scratch.write(times.tobytes() + rows["place"][order].tobytes())
            lengths.append(len(rows))
            samples.append(times[::_SAMPLE_EVERY].copy())
        scratch.flush()
        stored = np.asarray(np.memmap(scratch, np.int64, "r"))
        runs = [run.reshape(2, -1) for run in np.split(stored, 2 * np.cumsum(lengths)[:-1])]
        cuts = np.unique(np.sort(np.concatenate(samples))[_SAMPLES_IN_A_SLICE::_SAMPLES_IN_A_SLICE])
        yield from _merged(runs, [*cuts.tolist(), np.iinfo(np.int64).max])


def _merged(runs: list[np.ndarray], cuts: list[int]) -> Iterator[np.ndarray]:
    """Each run is a row of times above a row of places."""
    next_times = np.array([run[0, 0] for run in runs])
    for cut in cuts:
        parts = []
        for index in np.flatnonzero(next_times < cut).tolist():
            run = runs[index]
            stop = int(np.searchsorted(run[0], cut))
            parts.append(run[:, :stop])
            runs[index] = run[:, stop:]
            next_times[index] = run[0, stop] if stop < run.shape[1] else cuts[-1]
        if parts:
            times, places = np.concatenate(parts, axis=1)
            yield places[np.argsort(times, kind="stable")]
