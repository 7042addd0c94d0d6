"""The abstract event. It is a reader's row, a `Kind`, and these meanings of the row's slots."""

from enum import IntEnum
from typing import NamedTuple

import numpy as np


class Kind(IntEnum):
    OTHER = 0
    SWITCH = 1
    WAKING = 2  # in the waker's context
    WAKEUP = 3  # often on the target's CPU, where the current thread is a bystander
    BIRTH = 4
    EXEC = 5
    EXIT = 6
    RENAME = 7
    THREAD_INFO = 8
    IRQ_ENTRY = 9
    SOFTIRQ_ENTRY = 10
    TIMER_ENTRY = 11
    IRQ_EXIT = 12
    SOFTIRQ_EXIT = 13
    TIMER_EXIT = 14
    SOFTIRQ_RAISE = 15
    PACKET_OUT = 16
    PACKET_IN = 17
    DISK_DONE = 18
    CALL_ENTRY = 19
    CALL_EXIT = 20
    ALLOCATE = 21
    FREE = 22
    PAGE_FALLBACK = 23
    FUNCTION_ENTRY = 24
    FUNCTION_EXIT = 25
    BINARY_INFO = 26
    DESCRIPTOR_INFO = 27
    SOCKET_SEND = 28
    SOCKET_STATE = 29
    RETRANSMIT = 30


class Leaving(IntEnum):
    """How a thread leaves its CPU."""

    RUNNABLE = 0
    SLEEPING = 1
    UNINTERRUPTIBLE = 2
    DEAD = 3


class Op(IntEnum):
    """What a system call does. Those from ACCEPT on concern a descriptor."""

    OTHER = 0
    FUTEX_WAIT = 1
    FUTEX_WAKE = 2
    SLEEP = 3
    POLL = 4
    YIELD = 5
    WAIT_CHILD = 6
    NEW_THREAD = 7
    NEW_PROCESS = 8
    NEW_TASK = 9  # either of the two
    EXIT = 10
    ACCEPT = 11
    SOCKET = 12
    OPEN = 13
    OPEN_OTHER = 14
    PIPE = 15
    SOCKET_PAIR = 16
    DUPLICATE = 17
    CLOSE = 18
    CONNECT = 19
    LISTEN = 20
    SOCKET_CONTROL = 21
    SEND = 22
    RECEIVE = 23
    WRITE = 24
    READ = 25
    SYNC = 26
    FILE_LOCK = 27
    FILE_UNLOCK = 28


# SWITCH
PREV, NEXT, LEAVING, PREV_NAME, NEXT_NAME = range(5)
# WAKING, WAKEUP, BIRTH, EXEC, EXIT, RENAME, THREAD_INFO
TARGET, TARGET_NAME, TARGET_PID = range(3)
PARENT, CLONE_FLAGS = 3, 4  # BIRTH
OLD_TID = 3  # EXEC
FILE_TABLE = 3  # THREAD_INFO, DESCRIPTOR_INFO
FD, FILE_NAME = 0, 1  # DESCRIPTOR_INFO, which has TARGET_PID too
# IRQ_ENTRY, SOFTIRQ_ENTRY, SOFTIRQ_RAISE
NUMBER, IRQ_NAME = range(2)
# CALL_ENTRY, CALL_EXIT. CALL is an index into the names of calls, or -1. SUBJECT is a descriptor or a futex.
CALL, OP, SUBJECT, DETAIL, VALUE = range(5)
RESULT = VALUE
# PACKET_*, ALLOCATE, FREE, FUNCTION_*, BINARY_INFO, SOCKET_*, RETRANSMIT
ADDRESS, SIZE = range(2)
COUNT, OLD_ADDRESS = 2, 3  # ALLOCATE
PATH, IS_RELOCATED = 2, 3  # BINARY_INFO
NEW_STATE, LOCAL_PORT, PEER_PORT = 1, 2, 3  # SOCKET_STATE, RETRANSMIT
# PAGE_FALLBACK
ASKED_ORDER, FALLBACK_ORDER = range(2)

# Row flags, beside the reader's own.
AFTER_GAP = 4  # kernel events of this CPU may be missing just before this one
VIRTUAL_IDS = 8  # tid and pid are those of a pid namespace

CLONE_THREAD = 0x10000


class Batch(NamedTuple):
    rows: np.ndarray
    kinds: np.ndarray
