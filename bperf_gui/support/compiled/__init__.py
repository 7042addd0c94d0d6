"""`@compiled`: a function that Numba compiles at its first call, so that importing one costs nothing.

It releases the GIL and allocates nothing: its caller hands it every array. From Python it takes arrays,
numbers and tuples of those, and returns nothing, an int, a bool or a tuple of those, as annotated.
Numba checks no bounds, so the function must check every index that comes from a file. What it raises,
with constant arguments, reaches its caller.

`arguments.py` packs a call, `cache.py` finds its machine code, `compiler.py` makes that where there is none,
and `calling.py` runs it.
"""

import threading
from collections.abc import Callable
from typing import TYPE_CHECKING, Any, TypeVar, cast

if TYPE_CHECKING:
    from bperf_gui.support.compiled.calling import EntryPoint

Function = TypeVar("Function", bound=Callable[..., Any])

# A row of a structured array inside compiled code, where its fields are attributes.
Record = Any

_lock = threading.Lock()
compilation_listeners: list[Callable[[str], None]] = []
"""Each is told a function's name when it has to be compiled, which takes seconds."""


class _Compiled:
    def __init__(self, function: Callable[..., Any]) -> None:
        self.__wrapped__ = function
        self.__doc__ = function.__doc__
        self._entry: EntryPoint | None = None

    def __call__(self, *arguments: Any) -> Any:
        if self._entry is None:
            from bperf_gui.support.compiled.calling import EntryPoint

            with _lock:
                self._entry = self._entry or EntryPoint(self, _announce)
        return self._entry(arguments)


def _announce(name: str) -> None:
    for listener in tuple(compilation_listeners):
        listener(name)


def compiled(function: Function) -> Function:
    return cast(Function, _Compiled(function))
