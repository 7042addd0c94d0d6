"""Waits for a file lock by a program that tries, sleeps and tries again, as SQLite does.

No wake-up names the holder, and a lock's type lies behind a pointer. The holder is taken to be the thread
that is between two successful lock calls on that file within one request: one that had to wait for the lock
itself if there is such a one, and else the one that stays there longest.
"""

from pathlib import PurePosixPath
from typing import NamedTuple

import numpy as np

from bperf_gui.behaviour.requests.serving import request_at
from bperf_gui.state.trace import Trace
from bperf_gui.support.thresholds.fixed import CALLS_BEFORE_A_RETRY_SLEEP
from bperf_gui.tables.aliases import CallRows
from bperf_gui.tables.arrays import Grouped, among, rows_at
from bperf_gui.tables.kinds import FILE_LOCK_OPS
from bperf_gui.tables.schema import MISSING, NULL
from bperf_gui.tables.state import Wait

_REFUSALS = (-11, -13)  # EAGAIN, EACCES
_CANDIDATES = 16


class Retries(NamedTuple):
    """Each has an item for each sleep after a refusal."""

    spans: np.ndarray
    refused: np.ndarray
    """The call."""
    holders: np.ndarray
    held_from: np.ndarray
    held_until: np.ndarray


def file_keys(trace: Trace, calls: CallRows) -> np.ndarray:
    """For each lock call: its file's name, or where the trace has none, the call's own (from -1 down)."""
    names = np.append(trace.descriptors["name"], MISSING)[calls["descriptor"]]
    return np.where(np.isin(names, list(trace.texts)), names, -1 - calls["name"].astype(np.int64))


def file_name(trace: Trace, key: int) -> str:
    return trace.call_names[-1 - key] if key < 0 else str(PurePosixPath(trace.texts[key]))


def find_retries(trace: Trace, assignments: Grouped) -> Retries:
    spans, calls = trace.spans.rows, trace.calls.rows
    sleeps = np.flatnonzero(spans["wait"] == Wait.SLEEP)
    tries = np.flatnonzero(among(trace.call_ops, FILE_LOCK_OPS)) if len(sleeps) else sleeps
    refused = tries[np.isin(calls["result"][tries], _REFUSALS)]
    if not len(refused):
        return Retries(*[refused] * 5)
    last = refused[refused.searchsorted(spans["call"][sleeps]) - 1]
    distance = spans["call"][sleeps] - last
    recent = (
        (distance > 0)
        & (distance <= CALLS_BEFORE_A_RETRY_SLEEP)
        & (calls["thread"][last] == spans["thread"][sleeps])
    )
    sleeps, last = sleeps[recent], last[recent]
    return Retries(
        sleeps,
        last,
        *_holders(
            trace,
            assignments,
            rows_at(calls, tries),
            rows_at(calls, last),
            tries.searchsorted(spans["call"][sleeps]) - 1,
        ),
    )


def _holders(
    trace: Trace, assignments: Grouped, tries: np.ndarray, refusals: np.ndarray, before_sleep: np.ndarray
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    request, files = request_at(assignments, tries["thread"], tries["start"]), file_keys(trace, tries)
    granted = tries["result"] == 0
    same = (np.diff(tries["thread"]) == 0) & (np.diff(request) == 0) & (np.diff(files) == 0)
    same[before_sleep[before_sleep < len(same)]] = False  # A thread that sleeps here holds no lock.
    at = np.flatnonzero(same & granted[:-1] & granted[1:])
    starts, ends = tries["end"][at], tries["start"][at + 1]
    # Most holds are so short that no other thread is refused meanwhile. Leave those out.
    times = np.sort(refusals["end"])
    covers = times.searchsorted(ends) > times.searchsorted(starts)
    order = np.flatnonzero(covers)[np.argsort(starts[covers], kind="stable")]
    at, starts, ends = at[order], starts[order], ends[order]
    if not len(at):
        return np.full(len(refusals), NULL), refusals["end"], refusals["end"]
    had_waited = np.isin(request[at], request[~granted]) & (request[at] != NULL)
    merit = (ends - starts) + had_waited * (trace.end_ns - trace.start_ns)

    candidates = (starts.searchsorted(refusals["end"])[:, None] - 1 - np.arange(_CANDIDATES)).clip(0)
    fits = (starts[candidates] <= refusals["end"][:, None]) & (ends[candidates] >= refusals["start"][:, None])
    fits &= tries["thread"][at][candidates] != refusals["thread"][:, None]
    fits &= files[at][candidates] == file_keys(trace, refusals)[:, None]
    best = candidates[np.arange(len(refusals)), np.where(fits, merit[candidates], -1).argmax(axis=1)]
    return np.where(fits.any(axis=1), tries["thread"][at][best], NULL), starts[best], ends[best]
