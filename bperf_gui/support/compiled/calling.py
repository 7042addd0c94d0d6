"""Calls a `@compiled` function's machine code through ctypes.

Numba's own cache needs Numba to load the code. Importing it and loading that way costs each command 0.5 s.
So Numba only compiles, and llvmlite loads its object code.
"""

import array
import ctypes
import functools
import os
import pickle
import threading
from collections.abc import Callable
from typing import Any

from llvmlite import binding as llvm

from bperf_gui.support.compiled.arguments import Signature, pack, result_types
from bperf_gui.support.compiled.cache import CodeFile

# As Numba's functions call each other: status = function(&result, &exception, argument).
_Entry = ctypes.CFUNCTYPE(ctypes.c_int32, ctypes.c_void_p, ctypes.c_void_p, ctypes.c_void_p)
_MachineCode = Callable[[int, int, int], int]
_RETURNED = 0, -2  # With a value, and with None.
_WORD_SIZE = 8

_compiling, _linking = threading.Lock(), threading.Lock()
llvm.initialize_native_target()
llvm.initialize_native_asmprinter()
_CPU, _FEATURES = llvm.get_host_cpu_name(), llvm.get_host_cpu_features().flatten()


class EntryPoint:
    def __init__(self, compiled: Any, announce: Callable[[str], None]) -> None:
        self._compiled, self._announce = compiled, announce
        self._function = compiled.__wrapped__
        self._results = result_types(self._function)
        self._versions: dict[Signature, _MachineCode] = {}
        self._lock = threading.Lock()

    def __call__(self, arguments: tuple[Any, ...]) -> Any:
        words = [0] * len(self._results)
        signature = pack(arguments, words)
        entry = self._versions.get(signature) or self._load(signature)
        block = array.array("q", [*words, 0, 0])
        start = block.buffer_info()[0]
        result = start + len(words) * _WORD_SIZE
        if entry(result, result + _WORD_SIZE, start) not in _RETURNED:
            raise _exception_at(block[-1], self._function.__qualname__)
        results = tuple(kind(word) for kind, word in zip(self._results, block, strict=False))
        return results if len(results) > 1 else results[0] if results else None

    def _load(self, signature: Signature) -> _MachineCode:
        with self._lock:
            if signature not in self._versions:
                checked = os.environ.get("NUMBA_BOUNDSCHECK", "0") != "0"
                file = CodeFile(self._function, checked, signature, f"{_CPU} {_FEATURES}")
                code = file.read() or self._compile(signature, file)
                self._versions[signature] = _link(code, file.name)
            return self._versions[signature]

    def _compile(self, signature: Signature, file: CodeFile) -> bytes:
        self._announce(self._function.__name__)
        with _compiling, file.claimed():
            if made_meanwhile := file.read():
                return made_meanwhile
            from bperf_gui.support.compiled.compiler import module_of

            module = module_of(self._compiled, signature, file.name)
            code: bytes = _target_machine().emit_object(module)
            if _runs_without_numba(module):
                file.write(code)
        return code


class _Raised(ctypes.Structure):
    """The start of Numba's `excinfo_t`. The pickle is a constant in the machine code."""

    _fields_ = [("pickle", ctypes.c_void_p), ("size", ctypes.c_int32)]


def _exception_at(address: int, function: str) -> BaseException:
    if not address:
        return RuntimeError(f"the compiled function {function} failed")
    raised = _Raised.from_address(address)
    kind, arguments, place = pickle.loads(ctypes.string_at(raised.pickle, raised.size))
    error: BaseException = kind(*arguments)
    error.add_note(
        f"In the compiled function {function}" + (", in {} ({}:{})".format(*place) if place else "")
    )
    return error


def _link(code: bytes, name: str) -> _MachineCode:
    with _linking:
        engine = _engine()
        engine.add_object_file(llvm.ObjectFileRef.from_data(code))
        engine.finalize_object()
        return _Entry(engine.get_function_address(name))


@functools.cache
def _engine() -> Any:
    return llvm.create_mcjit_compiler(llvm.parse_assembly(""), _target_machine())


def _runs_without_numba(module: Any) -> bool:
    """For a few operations Numba calls helpers of its own. Such code is compiled anew in each process."""
    needed = (used.name for used in (*module.functions, *module.global_variables) if used.is_declaration)
    process = ctypes.CDLL(None)
    return all(name.startswith("llvm.") or hasattr(process, name) for name in needed)


def _target_machine() -> Any:
    return llvm.Target.from_default_triple().create_target_machine(_CPU, _FEATURES, opt=3, jit=True)
