"""Shares the cores between a study's levels and the helper threads of each.

A helper thread pays only on a core that would be idle. Beside other levels it costs a quarter more CPU
time, as the data then moves between the cores' caches. So there the same work is done in the calling thread.
"""

import contextlib
import os
import threading
from collections import deque
from collections.abc import Callable, Generator, Iterator
from concurrent.futures import Executor, ThreadPoolExecutor
from typing import TypeVar

First = TypeVar("First")
Second = TypeVar("Second")

_ITEMS_AHEAD = 3

_occupants: list[int] = []


def core_count() -> int:
    return len(os.sched_getaffinity(0))


@contextlib.contextmanager
def occupying_a_core() -> Iterator[None]:
    """For a thread that works on one level."""
    _occupants.append(thread := threading.get_ident())
    try:
        yield
    finally:
        _occupants.remove(thread)


def has_idle_core() -> bool:
    return max(len(set(_occupants)), 1) < core_count()


def started(helpers: Executor, job: Callable[[], First]) -> Callable[[], First]:
    """A function that gives the job's result. With no idle core, the job runs only when that is called."""
    return helpers.submit(job).result if has_idle_core() else job


def side_by_side(first: Callable[[], First], second: Callable[[], Second]) -> tuple[First, Second]:
    with ThreadPoolExecutor(1, "helper") as helper:
        other = started(helper, second)
        return first(), other()


def read_ahead(items: Iterator[First], copy: Callable[[First], First]) -> Generator[First, None, None]:
    """For items that share a buffer. A helper takes the next few while the caller works on a copy."""
    if not has_idle_core():
        yield from items
        return

    @occupying_a_core()
    def next_copy() -> First | None:
        item = next(items, None)
        return None if item is None else copy(item)

    helper = ThreadPoolExecutor(1, "read-ahead")
    try:
        with occupying_a_core():
            coming = deque(helper.submit(next_copy) for _ in range(_ITEMS_AHEAD))
            while (item := coming.popleft().result()) is not None:
                coming.append(helper.submit(next_copy))
                yield item
    finally:
        helper.shutdown(cancel_futures=True)
