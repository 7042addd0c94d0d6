"""A call's arguments as one block of 64-bit words, and their types as a signature."""

import struct
import typing
from collections.abc import Callable
from typing import Any

import numpy as np

Signature = tuple[Any, ...]
"""For each argument: a scalar type, (dtype, dimensions, is contiguous), or (tuple class, signature)."""

_BOOLEANS, _INTEGERS, _FLOATS = (bool, np.bool_), (int, np.integer), (float, np.floating)
_DOUBLE, _WORD = struct.Struct("d"), struct.Struct("q")


def pack(arguments: tuple[Any, ...], words: list[int]) -> Signature:
    """Adds them to `words`. An array gives the address of its object."""
    signature: list[Any] = []
    for value in arguments:
        if isinstance(value, np.ndarray):
            words.append(id(value))
            signature.append((value.dtype, value.ndim, value.flags.c_contiguous))
        elif isinstance(value, tuple):
            signature.append((type(value), pack(value, words)))
        elif isinstance(value, _BOOLEANS):
            words.append(int(value))
            signature.append(bool)
        elif isinstance(value, _INTEGERS):
            words.append(int(value))
            signature.append(int)
        elif isinstance(value, _FLOATS):
            words += _WORD.unpack(_DOUBLE.pack(value))
            signature.append(float)
        else:
            raise TypeError(f"compiled code takes no {type(value).__name__}")
    return tuple(signature)


def result_types(function: Callable[..., Any]) -> tuple[type, ...]:
    """Results come back in the block's first words."""
    result = function.__annotations__.get("return", int)
    return () if result is None else typing.get_args(result) or (result,)
