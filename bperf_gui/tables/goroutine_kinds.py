"""What the probes in a Go program see. The recorder needs these too, and does without NumPy."""

from enum import IntEnum


class Primitive(IntEnum):
    """What a goroutine blocks on."""

    SEMAPHORE = 0  # the runtime's own, beneath mutexes and wait groups
    CHANNEL = 1
    CONDITION = 2
    SLEEP = 3
    DESCRIPTOR = 4


class Happening(IntEnum):
    PARK = 0
    WAKE = 1
    RUN = 2  # it has read or written, or a signal has come
