"""Reads a trace's batches on an idle core, while the state is built from the earlier ones."""

import itertools
from collections import deque
from collections.abc import Generator, Iterator
from concurrent.futures import ThreadPoolExecutor

import numpy as np

from bperf_gui.formats.reader import ROW
from bperf_gui.support.cores import has_idle_core, occupying_a_core
from bperf_gui.tables.arrays import copy_rows

# With only one, each thread would often sleep, and waking a core takes a good part of a batch's time.
_BATCHES_AHEAD = 3


def read_ahead(batches: Iterator[np.ndarray]) -> Generator[np.ndarray, None, None]:
    """The same batches. As with a reader's own, each is valid until the next is asked for."""
    if not has_idle_core():
        yield from batches
        return
    buffers = [np.empty(0, ROW)] * (_BATCHES_AHEAD + 1)
    turns = itertools.cycle(range(len(buffers)))

    @occupying_a_core()
    def next_copy(turn: int) -> np.ndarray | None:
        if (rows := next(batches, None)) is None:
            return None
        if len(buffers[turn]) < len(rows):
            buffers[turn] = np.empty(len(rows), ROW)
        copy_rows(buffers[turn], rows)
        return buffers[turn][: len(rows)]

    helper = ThreadPoolExecutor(1, "read-ahead")
    try:
        with occupying_a_core():
            coming = deque(helper.submit(next_copy, next(turns)) for _ in range(_BATCHES_AHEAD))
            while (rows := coming.popleft().result()) is not None:
                coming.append(helper.submit(next_copy, next(turns)))
                yield rows
    finally:
        helper.shutdown(cancel_futures=True)
