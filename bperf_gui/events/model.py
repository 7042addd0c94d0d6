"""The abstract event. It is a reader's row, a `Kind`, and these meanings of the row's slots."""

from enum import IntEnum
from typing import NamedTuple

import numpy as np


class Leaving(IntEnum):
    """How a thread leaves its CPU."""

    RUNNABLE = 0
    SLEEPING = 1
    UNINTERRUPTIBLE = 2
    DEAD = 3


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
# A reader puts the fourth argument in OP, and the first three after it.
CALL, OP, SUBJECT, DETAIL, VALUE = range(5)
RESULT = VALUE
# PACKET_*, ALLOCATE, FREE, FUNCTION_*, BINARY_INFO, SOCKET_*, RETRANSMIT
ADDRESS, SIZE = range(2)
COUNT, OLD_ADDRESS = 2, 3  # ALLOCATE
PATH, IS_RELOCATED = 2, 3  # BINARY_INFO
NEW_STATE, LOCAL_PORT, PEER_PORT = 1, 2, 3  # SOCKET_STATE, RETRANSMIT
ERROR = 1  # RETRANSMIT: new kernels also log those that failed
# CONTROL_GROUP
GROUP_PATH = 0
# RING_*. The value is the opcode, the descriptor or the result.
RING, OPERATION, USER_DATA, RING_VALUE = range(4)
# PAGE_FALLBACK
ASKED_ORDER, FALLBACK_ORDER = range(2)

# Row flags, beside the reader's own.
AFTER_GAP = 4  # kernel events of this CPU may be missing just before this one
VIRTUAL_IDS = 8  # tid and pid are those of a pid namespace

CLONE_THREAD = 0x10000


class Batch(NamedTuple):
    rows: np.ndarray
    kinds: np.ndarray
