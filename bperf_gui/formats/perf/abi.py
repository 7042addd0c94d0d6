"""The numbers of the format."""

# Types of record. Those from 64 on are perf's own, and the others the kernel's.
MMAP, LOST, COMM, EXIT, THROTTLE = 1, 2, 3, 4, 5
FORK, SAMPLE, MMAP2 = 7, 9, 10
LOST_SAMPLES, SWITCH, SWITCH_CPU_WIDE = 13, 14, 15
CGROUP = 19
ATTR, TRACING_DATA, BUILD_ID, ID_INDEX, AUXTRACE = 64, 66, 67, 69, 71
EVENT_UPDATE, FEATURE, COMPRESSED, COMPRESSED2 = 78, 80, 81, 83
TYPE_LIMIT = 128
HEAD_BYTES = 8
"""A record starts with its type (4 bytes), `misc` (2) and its size (2)."""
LONGEST_RECORD = 1 << 16

# Bits of `misc`. What the high ones mean depends on the record.
CPU_MODE, IN_KERNEL = 7, 1
MMAP_DATA = COMM_EXEC = SWITCH_OUT = FORK_EXEC = 1 << 13
MMAP_BUILD_ID = SWITCH_PREEMPTED = 1 << 14
BUILD_ID_SIZE = FILTERED_BY_BPF = 1 << 15

# What a sample holds.
IP, TID, TIME, ADDR, READ, CALLCHAIN, ID, CPU, PERIOD, STREAM_ID, RAW = (1 << bit for bit in range(11))
BRANCH_STACK, REGS_USER, STACK_USER, IDENTIFIER = 1 << 11, 1 << 12, 1 << 13, 1 << 16
AUX, GROUP_ID, DATA_PAGE_SIZE, CODE_PAGE_SIZE = (1 << bit for bit in range(20, 24))
SAMPLE_ORDER = (IDENTIFIER, IP, TID, TIME, ADDR, ID, STREAM_ID, CPU, PERIOD)
TRAILER_ORDER = (TID, TIME, ID, STREAM_ID, CPU, IDENTIFIER)
"""What ends every other record of the kernel's."""

READ_TIME_ENABLED, READ_TIME_RUNNING, READ_ID, READ_GROUP, READ_LOST = (1 << bit for bit in range(5))
BRANCH_HW_INDEX, BRANCH_COUNTERS = 1 << 17, 1 << 19

HARDWARE, SOFTWARE, TRACEPOINT = 0, 1, 2
LOWEST_CHAIN_MARKER = -4095
