"""Hands `@compiled` functions to Numba. This is the only module that imports it.

It relies on three things that Numba does not promise. So `pyproject.toml` allows only the release that was
tried, and `tests/support/test_compiled.py` holds the results against plain `njit`. To allow a newer release,
run that file, and where it fails look at these:

- the option `_nrt`, which leaves out Numba's runtime (`numba/core/options.py`);
- `Dispatcher.get_call_template`, which chooses a subroutine's version (`numba/core/dispatcher.py`);
- how a compiled function is named and called, and how it raises (`CPUCallConv` in `numba/core/callconv.py`).
"""

import itertools
from collections.abc import Callable
from typing import Any

import numba
from llvmlite import binding as llvm
from llvmlite import ir
from numba.extending import intrinsic, typeof_impl

from bperf_gui.support.compiled.arguments import Signature, result_types

types: Any = numba.types

# Without its runtime (`_nrt`), code counts no references, and runs in a process that has no Numba.
_OPTIONS = {"error_model": "numpy", "_nrt": False, "no_cpython_wrapper": True, "no_cfunc_wrapper": True}
# The words of NumPy's PyArrayObject, which are part of its C ABI. Asking Python for them takes 2 µs an array.
_DATA, _, _DIMENSIONS, _STRIDES = range(object.__basicsize__ // 8, object.__basicsize__ // 8 + 4)
_SCALARS = {int: types.int64, bool: types.boolean, float: types.float64}
_subroutines: dict[Any, Any] = {}


def module_of(compiled: Any, signature: Signature, name: str) -> Any:
    """LLVM code with a function of this name, which takes a block of words and leaves its results there."""
    typeof_impl.register(type(compiled), _type_of_subroutine)
    results, arguments = len(result_types(compiled.__wrapped__)), _type_of((tuple, signature))

    @intrinsic
    def unpack(_typing_context: Any, block: Any) -> Any:
        def generate(context: Any, builder: Any, _signature: Any, values: Any) -> Any:
            places = itertools.count(results)
            return _unpacked(
                context, builder, arguments, lambda: builder.load(_word(builder, values[0], next(places)))
            )

        return arguments(block), generate

    def entry(block: Any) -> None:
        _store(block, compiled(*unpack(block)))

    block_type = (types.CPointer(types.int64),)
    dispatcher = numba.njit(types.none(*block_type), **_OPTIONS)(entry)
    module = llvm.parse_assembly(dispatcher.inspect_llvm(block_type))
    numbas_name = dispatcher.overloads[block_type].fndesc.llvm_func_name
    # Numba numbers its names anew in each process, so those of two modules may clash.
    for defined in *module.functions, *module.global_variables:
        if defined.name == numbas_name:
            defined.name = name
        elif not defined.is_declaration and not defined.name.startswith("llvm."):
            defined.linkage = "internal"
    return module


def _type_of(kind: Any) -> Any:
    match kind:
        case (dtype, dimensions, contiguous):
            return types.Array(numba.from_dtype(dtype), dimensions, "C" if contiguous else "A")
        case (tuple_class, members):
            return types.BaseTuple.from_types([_type_of(member) for member in members], tuple_class)
    return _SCALARS[kind]


def _word(builder: Any, block: Any, place: int) -> Any:
    return builder.gep(block, [ir.IntType(64)(place)])


def _word_at(builder: Any, address: Any, place: int) -> Any:
    return builder.load(_word(builder, builder.inttoptr(address, ir.IntType(64).as_pointer()), place))


def _unpacked(context: Any, builder: Any, kind: Any, next_word: Callable[[], Any]) -> Any:
    """Generates the code that undoes `pack`."""
    if isinstance(kind, types.BaseTuple):
        return context.make_tuple(
            builder, kind, [_unpacked(context, builder, member, next_word) for member in kind]
        )
    if isinstance(kind, types.Array):
        array = context.make_array(kind)(context, builder)
        address = next_word()
        data = builder.inttoptr(_word_at(builder, address, _DATA), array.data.type)
        lists = (_word_at(builder, address, member) for member in (_DIMENSIONS, _STRIDES))
        shape, strides = ([_word_at(builder, first, axis) for axis in range(kind.ndim)] for first in lists)
        size = context.get_abi_sizeof(context.get_data_type(kind.dtype))
        context.populate_array(array, data=data, shape=shape, strides=strides, itemsize=size, meminfo=None)
        return array._getvalue()
    if kind == types.float64:
        return builder.bitcast(next_word(), ir.DoubleType())
    return context.cast(builder, next_word(), types.int64, kind)


@intrinsic
def _store(_typing_context: Any, block: Any, result: Any) -> Any:
    def generate(context: Any, builder: Any, _signature: Any, values: Any) -> Any:
        parts = [] if result == types.none else [(values[1], result)]
        if isinstance(result, types.BaseTuple):
            parts = [(builder.extract_value(values[1], at), kind) for at, kind in enumerate(result)]
        for place, (value, kind) in enumerate(parts):
            builder.store(context.cast(builder, value, kind, types.int64), _word(builder, values[0], place))
        return context.get_dummy_value()

    return types.none(block, result), generate


def _type_of_subroutine(subroutine: Any, _context: Any) -> Any:
    """How Numba sees a `@compiled` function that compiled code calls."""
    if subroutine not in _subroutines:
        dispatcher = numba.njit(subroutine.__wrapped__, forceinline=True, **_OPTIONS)
        # Integers arrive as int64, so that mixed arithmetic on them stays whole. One version in place of
        # one for each width also compiles 6% faster.
        template = dispatcher.get_call_template
        dispatcher.get_call_template = lambda types, keywords: template(tuple(map(_widened, types)), keywords)
        _subroutines[subroutine] = dispatcher
    return numba.typeof(_subroutines[subroutine])


def _widened(argument: Any) -> Any:
    argument = types.unliteral(argument)
    narrow = isinstance(argument, types.Integer) and argument.bitwidth < 64
    return types.int64 if narrow or isinstance(argument, types.IntEnumMember) else argument
