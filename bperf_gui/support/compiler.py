"""Hands `@compiled` functions to Numba. This is the only module that imports it."""

import shutil
import weakref
from collections.abc import Callable
from typing import Any

import numba
from numba.core import event
from numba.extending import typeof_impl

from bperf_gui.support.compiled_cache import cache_folder

# Without its runtime (`_nrt`), code counts no references, and can be loaded without the compiler.
_OPTIONS = {"nogil": True, "error_model": "numpy", "no_cfunc_wrapper": True, "_nrt": False}
_subroutines: dict[Any, Any] = {}
_announcers: weakref.WeakKeyDictionary[Any, Callable[[str], None]] = weakref.WeakKeyDictionary()


class _Compilations(event.Listener):
    def on_start(self, started: Any) -> None:
        dispatcher = started.data["dispatcher"]
        if announce := _announcers.get(dispatcher):
            announce(dispatcher.py_func.__name__)

    def on_end(self, ended: Any) -> None:
        pass


event.register("numba:compile", _Compilations())


class EntryPoint:
    """For Python to call. Its cached code includes the subroutines that it calls."""

    def __init__(self, function: Callable[..., Any], announce: Callable[[str], None]) -> None:
        self._function, self._announce = function, announce
        self._folder = cache_folder(function, bool(numba.config.BOUNDSCHECK))
        self._dispatcher = self._new_dispatcher()

    def __call__(self, *arguments: Any) -> Any:
        dispatcher = self._dispatcher
        try:
            return dispatcher(*arguments)
        except numba.NumbaError:
            raise
        except Exception as error:
            # A spoiled file fails to unpickle in any number of ways, and a full disk fails the save.
            ran = tuple(map(numba.typeof, arguments)) in dispatcher.signatures
            if not self._folder or (ran and not isinstance(error, OSError)):
                raise
        shutil.rmtree(self._folder, ignore_errors=True)
        self._folder = None
        self._dispatcher = self._new_dispatcher()
        return self._dispatcher(*arguments)

    def _new_dispatcher(self) -> Any:
        dispatcher = numba.njit(self._function, **_OPTIONS)
        _announcers[dispatcher] = self._announce
        if self._folder:
            usual, numba.config.CACHE_DIR = numba.config.CACHE_DIR, str(self._folder)
            try:
                dispatcher.enable_caching()
            finally:
                numba.config.CACHE_DIR = usual
            _load_without_the_compiler(dispatcher)
        return dispatcher


def _load_without_the_compiler(dispatcher: Any) -> None:
    """Numba's public way to load cached code first imports all that compiling needs, SciPy included.

    Going round that saves each command 0.5 s of CPU time (1.0 s against 1.5 s on a small trace). These
    names are private: where Numba lacks them, it loads the slow way.
    """
    cache: Any = getattr(dispatcher, "_cache", None)
    if hasattr(cache, "_load_overload"):
        cache.load_overload = cache._load_overload


def _type_of_subroutine(subroutine: Any, _context: Any) -> Any:
    """How Numba sees a `@compiled` function that compiled code calls."""
    if subroutine not in _subroutines:
        dispatcher = numba.njit(subroutine.__wrapped__, no_cpython_wrapper=True, forceinline=True, **_OPTIONS)
        # Integers arrive as int64, so that mixed arithmetic on them stays whole. One version in place of
        # one for each width also saves 1 s of the first start's 16.
        template = dispatcher.get_call_template
        dispatcher.get_call_template = lambda types, keywords: template(tuple(map(_widened, types)), keywords)
        _subroutines[subroutine] = dispatcher
    return numba.typeof(_subroutines[subroutine])


def _widened(argument: Any) -> Any:
    types: Any = numba.types
    argument = types.unliteral(argument)
    narrow = isinstance(argument, types.Integer) and argument.bitwidth < 64
    return types.int64 if narrow or isinstance(argument, types.IntEnumMember) else argument


def allow_calls_to(wrapper: type) -> None:
    typeof_impl.register(wrapper, _type_of_subroutine)
