"""Calls a `@compiled` function's machine code through ctypes.

Numba's own cache needs Numba to load the code. Importing it and loading that way costs each command 0.5 s.
So Numba only compiles, and llvmlite loads its object code.
"""

import array
import ctypes
import functools
import os
import threading
from collections.abc import Callable
from typing import Any

from llvmlite import binding as llvm

from bperf_gui.support.compiled.arguments import Signature, pack, result_types
from bperf_gui.support.compiled.cache import CodeFile

_Entry = ctypes.CFUNCTYPE(ctypes.c_bool, ctypes.c_void_p)

_compiling, _linking = threading.Lock(), threading.Lock()
llvm.initialize_native_target()
llvm.initialize_native_asmprinter()
_CPU, _FEATURES = llvm.get_host_cpu_name(), llvm.get_host_cpu_features().flatten()


class EntryPoint:
    def __init__(self, compiled: Any, announce: Callable[[str], None]) -> None:
        self._compiled, self._announce = compiled, announce
        self._function = compiled.__wrapped__
        self._results = result_types(self._function)
        self._versions: dict[Signature, Callable[[int], bool]] = {}
        self._lock = threading.Lock()

    def __call__(self, arguments: tuple[Any, ...]) -> Any:
        words = [0] * len(self._results)
        signature = pack(arguments, words)
        entry = self._versions.get(signature) or self._load(signature)
        block = array.array("q", words)
        if not entry(block.buffer_info()[0]):
            raise IndexError(f"an index is out of bounds in {self._function.__qualname__}")
        results = tuple(kind(word) for kind, word in zip(self._results, block, strict=False))
        return results if len(results) > 1 else results[0] if results else None

    def _load(self, signature: Signature) -> Callable[[int], bool]:
        with self._lock:
            if signature not in self._versions:
                checked = os.environ.get("NUMBA_BOUNDSCHECK", "0") != "0"
                file = CodeFile(self._function, checked, signature, f"{_CPU} {_FEATURES}")
                code = file.read() or self._compile(signature, file)
                self._versions[signature] = _link(code, file.name)
            return self._versions[signature]

    def _compile(self, signature: Signature, file: CodeFile) -> bytes:
        with _compiling:
            self._announce(self._function.__name__)
            from bperf_gui.support.compiled.compiler import module_of

            module = module_of(self._compiled, signature, file.name)
            code: bytes = _target_machine().emit_object(module)
        if _runs_without_numba(module):
            file.write(code)
        return code


def _link(code: bytes, name: str) -> Callable[[int], bool]:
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
    needed = (one.name for one in (*module.functions, *module.global_variables) if one.is_declaration)
    process = ctypes.CDLL(None)
    return all(name.startswith("llvm.") or hasattr(process, name) for name in needed)


def _target_machine() -> Any:
    return llvm.Target.from_default_triple().create_target_machine(_CPU, _FEATURES, opt=3, jit=True)
