"""The base of `Analysis` and `Trace`, which hold files until they are closed."""

import weakref
from collections.abc import Callable
from typing import Self


class Closeable:
    def __init__(self, release: Callable[[], None]) -> None:
        self._release = weakref.finalize(self, release)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        """Closes its files. That also happens once nothing refers to it."""
        self._release()
