"""Reads a trace's batches on an idle core, while the state is built from the earlier ones."""

from collections import deque
from collections.abc import Generator, Iterator
from concurrent.futures import ThreadPoolExecutor

import numpy as np

from bperf_gui.support.cores import has_idle_core, occupying_a_core

# With only one, each thread would often sleep, and waking a core takes a good part of a batch's time.
_BATCHES_AHEAD = 3


def read_ahead(batches: Iterator[np.ndarray]) -> Generator[np.ndarray, None, None]:
    if not has_idle_core():
        yield from batches
        return

    @occupying_a_core()
    def next_batch() -> np.ndarray | None:
        return next(batches, None)

    helper = ThreadPoolExecutor(1, "read-ahead")
    try:
        with occupying_a_core():
            coming = deque(helper.submit(next_batch) for _ in range(_BATCHES_AHEAD))
            while (rows := coming.popleft().result()) is not None:
                coming.append(helper.submit(next_batch))
                yield rows
    finally:
        helper.shutdown(cancel_futures=True)
