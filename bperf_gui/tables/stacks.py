"""The tables of call stacks. Each distinct frame and each distinct stack is stored once."""

from enum import IntEnum

from bperf_gui.tables.arrays import record
from bperf_gui.tables.goroutine_kinds import Happening, Primitive
from bperf_gui.tables.origin import Origin
from bperf_gui.tables.schema import TABLES, Column, declare, flag, instant, one_of, quantity, raw, row_of


class Cut(IntEnum):
    """Why a stack ends before it reaches the start of its thread."""

    WHOLE = 0
    NO_FRAME_POINTERS = 1
    AT_JIT_CODE = 2
    COPY_TOO_SMALL = 3
    NO_BINARY = 4
    KERNEL_ONLY = 5
    TRACERS_LIMIT = 6  # the tracer records no more frames
    TOO_DEEP = 7  # deeper than DEEPEST


DEEPEST = 1024
"""No more frames of a stack are read from a text, or unwound."""


class Occasion(IntEnum):
    """Why a stack was taken."""

    NONE = 0
    CPU_SAMPLE = 1
    SWITCH = 2
    WAKE_UP = 3
    CALL = 4
    ALLOCATION = 5
    BUILD_ID = 6  # no stack, but LTTng's note of a binary


STACK_TEXT = ": a place among the texts of the stacks"
_declared_before = set(TABLES)


def _text(about: str) -> Column:
    return quantity("i4", about + STACK_TEXT, nullable=True)


MAPPING = declare(
    "mappings",
    "Each file, kernel or process's JIT code that a stack has a frame in.",
    path=_text("Its path on the traced machine"),
    build_id=_text("Its build id, in hexadecimal"),
    unnamed=_text("Why its frames have no names"),
    origin=one_of(Origin, "Whose code it is"),
    is_jit=flag("Its code was compiled while the program ran"),
)

STACK_FRAME = declare(
    "stack_frames",
    "Each distinct frame. One address has several where functions were inlined.",
    address=raw("The offset in its file; the address itself for the kernel and JIT code"),
    mapping=row_of("mappings", "What holds its code"),
    function=_text("Its function, demangled"),
    file=_text("Its source file"),
    line=quantity("i4", "Its source line", nullable=True),
    origin=one_of(Origin, "Whose code it is"),
    inlined=flag("It was inlined into its caller"),
)

CALL_SITE = declare(
    "call_sites",
    "Each distinct stack: its innermost frame, and the stack of that frame's caller.",
    caller=row_of("call_sites", "The rest of the stack; always an earlier row"),
    frame=row_of("stack_frames", "The innermost frame"),
    cut=one_of(Cut, "Why the stack's outer frames are missing"),
)

_TAKEN = {
    "start": instant("When it was taken"),
    "thread": row_of("threads", "Whose stack it is"),
    "call_site": row_of("call_sites", "The stack"),
}
CPU_SAMPLE = declare(
    "cpu_samples",
    "Each sample of a running thread's stack.",
    **_TAKEN,
    ns=quantity("f8", "The running time that it stands for, by its period", "ns"),
)
CALL_STACK = declare("call_stacks", "Each stack that was taken at a system call's entry.", **_TAKEN)
ALLOCATION_STACK = declare("allocation_stacks", "Each stack that was taken at an allocation.", **_TAKEN)
WAKING_STACK = declare("waking_stacks", "Each stack of a thread as it wakes another.", **_TAKEN)
BY_THREAD = {
    "cpu_samples": Occasion.CPU_SAMPLE,
    "call_stacks": Occasion.CALL,
    "allocation_stacks": Occasion.ALLOCATION,
    "waking_stacks": Occasion.WAKE_UP,
}

SPAN_STACK = declare(
    "span_stacks",
    "For the span of the same key: where its thread is while off the CPU, and where its waker was.",
    call_site=row_of("call_sites", "The stack of the thread's last switch-out"),
    waker_site=row_of("call_sites", "The waker's stack at the wake-up"),
    native_site=row_of("call_sites", "The stack of the switch-out, without an interpreter's sampled frames"),
    is_borrowed=flag("Only a sample of the waits has stacks, and the switch-out's is that of a like wait"),
    is_waker_borrowed=flag("The same for the waker's stack"),
)

GOROUTINE_EVENT = declare(
    "goroutine_events",
    "Each time that a goroutine parks, wakes another, or is seen to run.",
    start=instant("When it happens"),
    end=instant("When the wait that it begins is over", nullable=True),
    thread=row_of("threads", "The thread that runs the goroutine"),
    goroutine=quantity("i4", "Its number, which a later goroutine may inherit"),
    call_site=row_of("call_sites", "Its stack"),
    waker=row_of("goroutine_events", "The wake-up that ends the wait"),
    happening=one_of(Happening, "What it does"),
    primitive=one_of(Primitive, "On what"),
    is_whole=flag("All its process's events of that primitive were recorded"),
)

STACK_TABLES = tuple(name for name in TABLES if name not in _declared_before)

STACK_EVENT = record(time="i8", place="i8", thread="i4", woken="i4", type="i4", cpu="i2", occasion="u1")
"""An event that may have a stack. Stacks are read from its place when they are first asked for."""
