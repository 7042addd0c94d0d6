"""Kept apart from the tables of stacks, since the recorder needs it and does without NumPy."""

from enum import IntEnum


class Origin(IntEnum):
    """Whose code it is."""

    UNKNOWN = 0
    PROGRAM = 1
    LIBRARY = 2
    RUNTIME = 3  # libc, an interpreter or virtual machine, a language's standard library
    KERNEL = 4
