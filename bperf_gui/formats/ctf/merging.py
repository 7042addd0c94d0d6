"""Merges streams in time, while worker threads decode what comes next."""

import itertools
import threading
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor

import numpy as np

from bperf_gui.formats.ctf.decoding import MAX_ROWS, Buffers, StreamDecoder
from bperf_gui.formats.reader import ROW
from bperf_gui.support.compiled import compiled
from bperf_gui.support.cores import core_count, started

_BATCH_ROWS = 1 << 15
_HALF_POOL_ROWS = 1 << 19
_MIN_CHUNK_ROWS = 128
_MAX_WORKERS = 16
_NEVER = 2**63 - 2

# The rows of one stream that wait to be merged.
_QUEUE = np.dtype([("time", "i8"), ("next", "i8"), ("end", "i8")], align=True)


@compiled
def _merge(pool: np.ndarray, queues: np.ndarray, tree: np.ndarray, batch: np.ndarray, filled: int) -> int:
    """Moves rows to `batch` until it is full or the winning queue is empty. Gives the rows now in it.

    `tree` is a tournament: the winner first, then each match's loser. Only the winner's time may have
    changed since the last call.
    """
    winner = tree[0]
    time = queues[np.uint64(winner)].time
    while True:
        node = (winner + len(queues)) >> 1
        while node > 0:
            rival = tree[np.uint64(node)]
            rival_time = queues[np.uint64(rival)].time
            if rival_time < time + (rival < winner):
                tree[np.uint64(node)], winner, time = winner, rival, rival_time
            node >>= 1
        if time == _NEVER or filled == len(batch):
            break
        queue = queues[np.uint64(winner)]
        following = queue.next + 1
        batch[np.uint64(filled)] = pool[np.uint64(following - 1)]
        filled += 1
        queue.next = following
        if following == queue.end:
            break
        time = queue.time = pool[np.uint64(following)].time
    tree[0] = winner
    return filled


def _tournament(times: list[int]) -> np.ndarray:
    count = len(times)
    tree, winners = np.zeros(count, np.int64), [0] * count + list(range(count))
    for node in range(count - 1, 0, -1):
        winners[node], tree[node] = sorted(
            winners[2 * node : 2 * node + 2], key=lambda stream: (times[stream], stream)
        )
    tree[0] = winners[1]
    return tree


class Workers(ThreadPoolExecutor):
    """Threads that each have their own buffers."""

    def __init__(self, new_buffers: Callable[[], Buffers]) -> None:
        super().__init__(min(core_count(), _MAX_WORKERS), "ctf")
        self._new_buffers, self._local = new_buffers, threading.local()
        self.all_buffers: list[Buffers] = []

    @property
    def buffers(self) -> Buffers:
        if not hasattr(self._local, "buffers"):
            self._local.buffers = self._new_buffers()
            self.all_buffers.append(self._local.buffers)
        return self._local.buffers


def merged(
    decoders: Sequence[StreamDecoder], workers: Workers, collect: Callable[[StreamDecoder], None]
) -> Iterator[np.ndarray]:
    """Batches in time order. `collect` is called while a decoder is idle, before its new rows are used."""
    count = len(decoders)
    # Each stream has two chunks, half the pool apart: one is merged while the other is decoded.
    bits = sum(decoder.bits for decoder in decoders)
    chunks = [
        min(max(_HALF_POOL_ROWS * decoder.bits // bits, _MIN_CHUNK_ROWS), MAX_ROWS) for decoder in decoders
    ]
    half = sum(chunks)
    pool, batch = np.empty(2 * half, ROW), np.empty(_BATCH_ROWS, ROW)
    queues = np.zeros(count, _QUEUE)
    ahead: dict[int, tuple[int, Callable[[], int]]] = {}

    def decode_ahead(stream: int, start: int) -> None:
        rows = pool[start : start + chunks[stream]]
        ahead[stream] = start, started(workers, lambda: decoders[stream].fill(workers.buffers, rows))

    def refill(stream: int) -> None:
        queues[stream] = _NEVER, 0, 0
        if stream in ahead:
            start, decoded = ahead.pop(stream)
            if rows := decoded():
                queues[stream] = pool["time"][start], start, start + rows
            collect(decoders[stream])
            if not decoders[stream].finished:
                decode_ahead(stream, (start + half) % len(pool))

    for stream, start in enumerate(itertools.accumulate(chunks[:-1], initial=0)):
        decode_ahead(stream, start)
    for stream in range(count):
        refill(stream)
    tree, filled = _tournament(queues["time"].tolist()), 0
    while True:
        filled = _merge(pool, queues, tree, batch, filled)
        winner = int(tree[0])
        time, following, end = queues[winner].item()
        if time == _NEVER:
            break
        if following == end:
            refill(winner)
        if filled == len(batch):
            yield batch
            batch, filled = np.empty(_BATCH_ROWS, ROW), 0
    if filled:
        yield batch[:filled]
