"""Critical paths as segments, and sums over them."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from bperf_gui.behaviour.waits.walk import CURSOR, FRAME, WakeGraph, Walk, walk_paths
from bperf_gui.tables.aliases import Instants, SegmentRows
from bperf_gui.tables.arrays import as_words
from bperf_gui.tables.requests import LINK, SEGMENT, PathState
from bperf_gui.tables.schema import NULL

_FIRST_ROOM, _BATCH_ROOM = 1 << 10, 1 << 16
_FRAMES_FOR_TIERS = 64


class Paths(NamedTuple):
    segments: np.ndarray
    """Each path's are together and in order, with no gap and no overlap."""
    links: np.ndarray
    walked: int
    """How many paths they are."""


def walk_in_batches(
    graph: WakeGraph,
    requests: np.ndarray,
    starts: Instants,
    ends: Instants,
    into_holders: bool,
    threads: np.ndarray | None = None,
) -> Iterator[Paths]:
    """Whole paths, some at a time; within a batch the last path comes first.

    Without `into_holders`, a wait for a lock or a thread is one segment, and interrupts are not told apart.
    """
    threads = np.full(len(requests), NULL) if threads is None else threads
    columns = [np.ascontiguousarray(column, np.int64) for column in (requests, threads, starts, ends)]
    stack = np.empty(2 * len(graph.threads) + _FRAMES_FOR_TIERS, FRAME)
    room, done = _FIRST_ROOM if len(requests) == 1 else _BATCH_ROOM, 0
    while done < len(requests):
        walk = Walk(stack, np.empty(room, SEGMENT), np.empty(room, LINK), np.zeros(1, CURSOR))
        walk.cursor["into_holders"] = into_holders
        if walked := walk_paths(graph, walk, *(column[done:] for column in columns)):
            backwards = as_words(walk.segments)[: walk.cursor["segments"][0]]
            segments = backwards[::-1].copy().reshape(-1).view(SEGMENT)
            yield Paths(segments, walk.links[: walk.cursor["links"][0]].copy(), walked)
            done += walked
        else:
            room *= 4


def joined(batches: list[Paths]) -> Paths:
    if len(batches) == 1:
        return batches[0]
    offset = 0
    for batch in batches:
        for numbers in batch.segments["link"], batch.links["parent"]:
            numbers[numbers != NULL] += offset
        offset += len(batch.links)
    return Paths(
        np.concatenate([np.zeros(0, SEGMENT), *(batch.segments for batch in batches)], dtype=SEGMENT),
        np.concatenate([np.zeros(0, LINK), *(batch.links for batch in batches)], dtype=LINK),
        sum(batch.walked for batch in batches),
    )


def lengths(intervals: np.ndarray) -> np.ndarray:
    return intervals["end"] - intervals["start"]


def sums(keys: np.ndarray, segments: np.ndarray) -> dict[int, int]:
    """Nanoseconds by key, the longest first."""
    distinct, groups = np.unique(keys, return_inverse=True)
    totals = np.zeros(len(distinct), np.int64)
    np.add.at(totals, groups, lengths(segments))
    order = np.argsort(-totals, kind="stable")
    return dict(zip(distinct[order].tolist(), totals[order].tolist(), strict=True))


def breakdown(segments: SegmentRows) -> list[tuple[int, PathState, int]]:
    """(thread, state, nanoseconds) of a path, the longest first."""
    count = len(PathState)
    totals = sums(segments["thread"].astype(np.int64) * count + segments["state"], segments)
    return [(key // count, PathState(key % count), time) for key, time in totals.items()]
