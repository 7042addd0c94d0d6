"""Compiles kernels, and keeps them on disk.

Numba's own `cache=True` falls short in three ways: it misses a change in another file's constant or
kernel, it mixes code with and without bounds checks, and it raises where no folder is writable.
"""

import contextlib
import functools
import hashlib
import inspect
import os
import re
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numba
import platformdirs
from numba.core import caching

_PACKAGE = Path(__file__).resolve().parent.parent
_IMPORT = re.compile(r"^from bperf_gui\.([\w.]+) import (\([^)]*\)|.*)", re.MULTILINE)


@functools.cache
def _source(file: Path) -> tuple[bytes, tuple[Path, ...]]:
    """A file's digest, and the files of this package that it imports."""
    text = file.read_text(encoding="utf-8")
    imported = []
    for module, names in _IMPORT.findall(text):
        place = _PACKAGE.joinpath(*module.split("."))
        members = re.findall(r"\w+", names) if place.is_dir() else []
        imported += [place.with_suffix(".py"), *(place / f"{name}.py" for name in members)]
    return hashlib.sha256(text.encode()).digest(), tuple(path for path in imported if path.is_file())


@functools.cache
def _stamp(file: Path) -> bytes:
    files = [file]
    for known in files:
        files.extend(path for path in dict.fromkeys(_source(known)[1]) if path not in files)
    return hashlib.sha256(b"".join(_source(path)[0] for path in files)).digest()


class _Locator:
    """Beside the source where that is writable, else in the user's cache."""

    def __init__(self, function: Callable[..., Any], file: Path) -> None:
        self._py_file, self._line = file, function.__code__.co_firstlineno
        self._folder = file.parent / "__pycache__"
        if not os.access(self._folder if self._folder.exists() else file.parent, os.W_OK):
            install = hashlib.sha256(os.fsencode(file.parent)).hexdigest()[:16]
            self._folder = platformdirs.user_cache_path("bperf") / "kernels" / install

    @classmethod
    def from_function(cls, function: Callable[..., Any], file: str) -> "_Locator":
        return cls(function, Path(file).resolve())

    def ensure_cache_path(self) -> None:
        self._folder.mkdir(parents=True, exist_ok=True)

    def get_cache_path(self) -> str:
        return str(self._folder)

    def get_source_stamp(self) -> bytes:
        return _stamp(self._py_file)

    def get_disambiguator(self) -> str:
        return "checked" if numba.config.BOUNDSCHECK else "fast"


class _Files(caching.CompileResultCacheImpl):
    _locator_classes = (_Locator,)


class _Cache(caching.FunctionCache):
    _impl_class = _Files

    def __init__(self, function: Callable[..., Any], announce: Callable[[str], None]) -> None:
        super().__init__(function)
        self._announce = functools.partial(announce, function.__name__)

    def load_overload(self, signature: Any, context: Any) -> Any:
        try:
            # The public method first loads all that compiling needs, SciPy included, which takes 0.4 s.
            found = self._load_overload(signature, context)
        except Exception:  # A spoiled file fails to unpickle in any number of ways.
            found = None
            with contextlib.suppress(OSError):
                self.flush()
        if found is None:
            self._announce()
        return found

    def save_overload(self, signature: Any, code: Any) -> None:
        with contextlib.suppress(OSError):
            super().save_overload(signature, code)


_OPTIONS = {"nogil": True, "error_model": "numpy", "no_cfunc_wrapper": True, "_nrt": False}


def entry_point(function: Callable[..., Any], announce: Callable[[str], None]) -> Any:
    """For Python to call. Its cached code includes the subroutines that it calls."""
    compiled = numba.njit(function, **_OPTIONS)
    if Path(inspect.getfile(function)).is_file():
        compiled._cache = _Cache(function, announce)
    return compiled


def subroutine(function: Callable[..., Any]) -> Any:
    """For kernels to call. It is compiled once, not once for each constant or width of an integer."""
    compiled = numba.njit(function, no_cpython_wrapper=True, forceinline=True, **_OPTIONS)
    template = compiled.get_call_template
    compiled.get_call_template = lambda arguments, keywords: template(
        tuple(map(_widened, arguments)), keywords
    )
    return compiled


def _widened(argument: Any) -> Any:
    types: Any = numba.types
    argument = types.unliteral(argument)
    narrow = isinstance(argument, types.Integer) and argument.bitwidth < 64
    return types.int64 if narrow or isinstance(argument, types.IntEnumMember) else argument
