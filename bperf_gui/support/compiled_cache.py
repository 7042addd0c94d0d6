"""Names the folder in which Numba keeps a function's machine code.

Numba notices an edit to the function's own file only. It would miss a change to a constant or a compiled
function of another file, and would mix code with and without bounds checks. So the name covers those.
"""

import enum
import functools
import hashlib
import inspect
import os
import shutil
import types
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

import numpy as np
import platformdirs

_PACKAGE = __name__.partition(".")[0]
_CONSTANTS = (int, float, complex, str, bytes, slice, enum.Enum, np.generic, np.dtype)


class _Dependencies:
    """All that a function's machine code is made from, found through its globals."""

    def __init__(self, function: Callable[..., Any]) -> None:
        self._seen: set[Any] = set()
        self.digest = _digest("\n".join(self._function(function)).encode())

    def _function(self, function: Any) -> Iterator[str]:
        names = list(dict.fromkeys(_names(function.__code__)))
        cells = [cell.cell_contents for cell in function.__closure__ or ()]
        # An annotation names the tuple class of an argument, whose fields' order is compiled in.
        annotations = list(function.__annotations__.values())
        yield from self._value([function.__code__, function.__defaults__, cells, annotations])
        yield from self._members(function.__globals__, names)

    def _members(self, namespace: dict[str, Any], names: list[str]) -> Iterator[str]:
        for name in filter(namespace.__contains__, names):
            value = namespace[name]
            if not isinstance(value, types.ModuleType):
                yield from self._value(value)
            elif _may_change(value) and self._first_time((value, *names)):
                yield from self._members(vars(value), names)

    def _value(self, value: Any) -> Iterator[str]:
        if isinstance(value, tuple | list):
            yield f"{len(value)} of {getattr(value, '_fields', ())}"
            for item in value:
                yield from self._value(item)
        elif isinstance(value, types.CodeType):
            yield f"{value.co_code.hex()} {value.co_names} {value.co_varnames}"
            yield from self._value(value.co_consts)
        elif isinstance(value, np.ndarray):
            yield f"{value.dtype} {value.shape} {_digest(value.tobytes())}"
        elif isinstance(value, frozenset):
            yield repr(sorted(map(repr, value)))
        elif isinstance(value, enum.EnumType):
            yield repr(value.__members__)
        elif isinstance(value, type) and issubclass(value, tuple) and self._first_time(value):
            yield from self._value(list(inspect.get_annotations(value).items()))
        elif type(value).__module__.startswith(_PACKAGE) and hasattr(value, "__wrapped__"):
            yield value.__wrapped__.__qualname__
            if self._first_time(value):
                yield from self._function(value.__wrapped__)
        elif isinstance(value, _CONSTANTS):
            yield repr(value)
        else:
            yield getattr(value, "__name__", type(value).__name__)

    def _first_time(self, key: Any) -> bool:
        known = key in self._seen
        self._seen.add(key)
        return not known


def _may_change(module: types.ModuleType) -> bool:
    return module.__name__.partition(".")[0] not in ("numpy", "numba", "math")


def _names(code: types.CodeType) -> Iterator[str]:
    yield from code.co_names
    for inner in code.co_consts:
        if isinstance(inner, types.CodeType):
            yield from _names(inner)


def _digest(content: bytes) -> str:
    return hashlib.sha256(content).hexdigest()[:12]


@functools.cache
def _source_digest(file: Path) -> str:
    return _digest(file.read_bytes())


def cache_folder(function: Callable[..., Any], checked: bool) -> Path | None:
    """Beside the source where that is writable, else in the user's cache, else nowhere."""
    file = Path(inspect.getfile(function)).resolve()
    if not file.is_file():
        return None
    variant = f"{_source_digest(file)}-{function.__name__}-{'checked' if checked else 'fast'}-"
    dependencies = _Dependencies(function).digest
    for home in (
        file.parent / "__pycache__" / f"{file.stem}.compiled",
        platformdirs.user_cache_path("bperf") / "kernels" / _digest(os.fsencode(file)),
    ):
        folder = home / f"{variant}{dependencies}"
        try:
            if not folder.is_dir():
                folder.mkdir(parents=True, exist_ok=True)
                _prune(folder, _source_digest(file), variant)
        except OSError:
            continue
        if os.access(folder, os.W_OK, effective_ids=True):
            return folder
    return None


def _prune(current: Path, source: str, variant: str) -> None:
    for other in current.parent.iterdir():
        if other != current and (other.name.startswith(variant) or not other.name.startswith(source)):
            shutil.rmtree(other, ignore_errors=True)
