"""Shares the cores between a study's levels and the helper threads of each.

A helper thread pays only on a core that would be idle. Where other levels fill the cores it only adds
hand-overs, so there the same work is done in the calling thread.
"""

import contextlib
import os
import threading
import weakref
from collections.abc import Callable, Iterator
from concurrent.futures import Executor, ThreadPoolExecutor
from typing import Any, Generic, TypeVar, cast

First = TypeVar("First")
Second = TypeVar("Second")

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


class shared_property(Generic[First]):
    """A `cached_property` that helper threads can share: it is worked out once, while the others wait.

    Python's own has no lock since 3.12. Before that, it has one for all objects, so levels would take turns.
    """

    def __init__(self, work: Callable[[Any], First]) -> None:
        self._work, self.__doc__ = work, work.__doc__
        self._locks = weakref.WeakKeyDictionary[object, Any]()

    def __get__(self, owner: object, _class: type | None = None) -> First:
        if owner is None:
            return cast(First, self)
        name, known = self._work.__name__, vars(owner)
        with self._locks.setdefault(owner, threading.Lock()):
            if name not in known:
                known[name] = self._work(owner)
        return cast(First, known[name])
