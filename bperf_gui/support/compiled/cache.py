"""Keeps a function's machine code in a file that is named by a hash of all that the code is made from."""

import contextlib
import enum
import fcntl
import functools
import hashlib
import importlib.util
import inspect
import os
import types
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

import numpy as np
import platformdirs

from bperf_gui.support.compiled.arguments import Signature

_PACKAGE = __name__.partition(".")[0]
_CONSTANTS = (int, float, complex, str, bytes, slice, enum.Enum, np.generic)


class _Dependencies:
    """All that a function's machine code is made from, found through its globals."""

    def __init__(self, function: Callable[..., Any]) -> None:
        self._seen: set[Any] = set()
        self.digest = _digest("\n".join(self._function(function)).encode())

    def described(self, signature: Signature) -> str:
        return "\n".join(self._value(signature))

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
            yield _members_of(value)
        elif isinstance(value, type) and issubclass(value, tuple) and self._first_time(value):
            yield from self._value(list(inspect.get_annotations(value).items()))
        elif type(value).__module__.startswith(_PACKAGE) and hasattr(value, "__wrapped__"):
            yield value.__wrapped__.__qualname__
            if self._first_time(value):
                yield from self._function(value.__wrapped__)
        elif isinstance(value, np.dtype):
            yield _description_of(value)
        elif isinstance(value, _CONSTANTS):
            yield repr(value)
        else:
            yield getattr(value, "__name__", type(value).__name__)

    def _first_time(self, key: Any) -> bool:
        known = key in self._seen
        self._seen.add(key)
        return not known


@functools.cache
def _description_of(dtype: np.dtype) -> str:
    return f"{dtype.descr} {dtype.itemsize}"


@functools.cache
def _members_of(enumeration: enum.EnumType) -> str:
    return repr(enumeration.__members__)


def _may_change(module: types.ModuleType) -> bool:
    return module.__name__.partition(".")[0] not in ("numpy", "numba", "math")


def _names(code: types.CodeType) -> Iterator[str]:
    yield from code.co_names
    for inner in code.co_consts:
        if isinstance(inner, types.CodeType):
            yield from _names(inner)


def _digest(content: bytes) -> str:
    return hashlib.sha256(content).hexdigest()[:12]


def _folders(source: Path) -> Iterator[Path]:
    """Beside the source, and in the user's cache for an install that is read-only."""
    yield source.parent / "__pycache__" / f"{source.stem}.compiled"
    yield platformdirs.user_cache_path("bperf") / "kernels" / _digest(os.fsencode(source))


class CodeFile:
    def __init__(self, function: Callable[..., Any], checked: bool, signature: Signature, cpu: str) -> None:
        """`checked` says whether the code checks bounds."""
        self._source = Path(inspect.getfile(function))
        self._stem = f"{function.__qualname__}-{'checked' if checked else 'fast'}-"
        dependencies = _Dependencies(function)
        self._version = self._stem + _digest(f"{dependencies.digest} {_compiler_digest()}".encode())
        self.name = f"{self._version}-{_digest(f'{dependencies.described(signature)} {cpu}'.encode())}"

    @contextlib.contextmanager
    def claimed(self) -> Iterator[None]:
        """Processes that start together take turns, so that each function is compiled by only one."""
        with contextlib.ExitStack() as held:
            with contextlib.suppress(OSError):  # Without locks, each compiles for itself.
                source = held.enter_context(self._source.open("rb"))
                fcntl.flock(source, fcntl.LOCK_EX)
                held.callback(fcntl.flock, source, fcntl.LOCK_UN)  # A forked child may have it open too.
            yield

    def read(self) -> bytes | None:
        """None where there is no file, or a spoiled one."""
        for folder in _folders(self._source):
            with contextlib.suppress(OSError):
                checksum, _, code = (folder / self.name).read_bytes().partition(b"\n")
                if checksum == _digest(code).encode():
                    return code
        return None

    def write(self, code: bytes) -> None:
        """Into the first folder that takes it, if any does. The function's older versions go."""
        for folder in _folders(self._source):
            with contextlib.suppress(OSError):
                folder.mkdir(parents=True, exist_ok=True)
                (folder / self.name).write_bytes(b"%s\n%s" % (_digest(code).encode(), code))
                for other in folder.iterdir():
                    if other.name.startswith(self._stem) and not other.name.startswith(self._version):
                        other.unlink()
                return


@functools.cache
def _compiler_digest() -> str:
    ours = b"".join(file.read_bytes() for file in sorted(Path(__file__).parent.glob("*.py")))
    return _digest(ours + repr([_installed("numba"), _installed("llvmlite"), np.__version__]).encode())


def _installed(package: str) -> list[str]:
    """Names that hold its version. Importing Numba to ask takes 0.3 s, and `importlib.metadata` 30 ms."""
    spec = importlib.util.find_spec(package)
    assert spec and spec.origin
    return sorted(record.name for record in Path(spec.origin).parent.parent.glob(f"{package}-*-info"))
