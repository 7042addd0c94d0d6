"""The probes in one Go process, and the records that they write."""

import contextlib
import errno
import os
import struct
from collections.abc import Iterable

from bperf_gui.recording.runtimes import bpf
from bperf_gui.recording.runtimes.go_sites import R14, Site
from bperf_gui.state.stacks.goroutine_file import DEEPEST, NONE, GoEvents
from bperf_gui.tables.goroutine_kinds import Happening, Primitive

_HEAD = struct.Struct("QI4xQQBB6x")
"""The time, the thread, the goroutine, the one that it wakes, and which event it is. Its stack follows."""
_TIME, _IDS, _GOROUTINE, _WOKEN, _KIND, _STACK = range(-bpf.STACK_BYTES, -bpf.STACK_BYTES + 48, 8)
# The counters begin with each primitive's events.
_LOST, _HOST_PID = len(Primitive), len(Primitive) + 1
_CALL_NUMBER = 120  # In `pt_regs`.
# read, write, readv, writev, sendfile, connect, sendto, recvfrom, sendmsg and recvmsg
_TRANSFERS = 0, 1, 19, 20, 40, 42, 44, 45, 46, 47
_SIGNAL_RETURN = -1  # It shows who ran until the runtime preempted it.
_USER_STACK, _NO_WAKE_UP = 1 << 8, 1


class Probes:
    """Raises OSError where the kernel refuses. They only read, and end with `close` or this process."""

    def __init__(self, pid: int, file: int, sites: Iterable[Site], ring_bytes: int) -> None:
        self._attached: dict[Primitive, list[int]] = {primitive: [] for primitive in Primitive}
        with contextlib.ExitStack() as held:
            self.ring = held.enter_context(bpf.Ring(ring_bytes))
            self._counters = held.enter_context(bpf.Counters())
            held.callback(self.detach, *Primitive)
            for site in sites:
                probe = bpf.attach_at_instruction(self._at_site(site), pid, file, site.offset)
                self._attached[site.primitive].append(probe)
            self._attached[Primitive.DESCRIPTOR].append(
                bpf.attach_at_tracepoint(self._at_calls(), "sys_exit")
            )
            self.close = held.pop_all().close

    def counts(self) -> list[int]:
        """The events so far, by primitive."""
        return [self._counters[primitive] for primitive in Primitive]

    @property
    def lost(self) -> int:
        return self._counters[_LOST]

    def detach(self, *primitives: Primitive) -> None:
        for primitive in primitives:
            while self._attached[primitive]:
                os.close(self._attached[primitive].pop())

    def _at_site(self, site: Site) -> bpf.Code:
        code = bpf.Code()
        code.copy(6, 1)
        code.load(1, 6, R14)
        code.store(bpf.FRAME, _GOROUTINE, 1)
        code.compute(1, bpf.MOVE, 0)
        for register in site.way_to_woken[:1]:
            code.load(1, 6, register)
        for offset in site.way_to_woken[1:]:
            _read(code, bpf.READ_USER, _WOKEN, 1, offset)
        code.store(bpf.FRAME, _WOKEN, 1)
        # This process may know the other by an id of its own namespace, so the kernel's is noted here.
        code.call(bpf.CURRENT_IDS)
        code.compute(0, bpf.SHIFT_RIGHT, 32)
        code.map(1, self._counters.descriptor, 8 * _HOST_PID)
        code.store(1, 0, 0)
        self._write(code, site.happening, site.primitive)
        return code

    def _at_calls(self) -> bpf.Code:
        """A goroutine whose descriptor is not ready goes on to park, and this sees it without a trap."""
        code = bpf.Code()
        code.copy(6, 1)
        code.call(bpf.CURRENT_IDS)
        code.compute(0, bpf.SHIFT_RIGHT, 32)
        code.map(1, self._counters.descriptor, 8 * _HOST_PID)
        code.load(1, 1, 0)
        code.jump_if_unequal("other", 0, 1)
        code.load(7, 6, 0)
        _read(code, bpf.READ_KERNEL, _WOKEN, 7, _CALL_NUMBER)
        for number in (*_TRANSFERS, _SIGNAL_RETURN):
            code.jump("transfer", 1, bpf.EQUAL, number)
        code.label("other")
        code.end()
        code.label("transfer")
        code.copy(8, 1)
        _read(code, bpf.READ_KERNEL, _GOROUTINE, 7, R14)
        code.jump("runs", 8, bpf.EQUAL, _SIGNAL_RETURN)
        code.load(1, 6, 8)
        for unready in errno.EAGAIN, errno.EINPROGRESS:
            code.jump("unready", 1, bpf.EQUAL, -unready)
        code.label("runs")
        self._write(code, Happening.RUN, Primitive.DESCRIPTOR)
        code.label("unready")
        self._write(code, Happening.PARK, Primitive.DESCRIPTOR)
        return code

    def _write(self, code: bpf.Code, happening: Happening, primitive: Primitive) -> None:
        """Ends the program. Its context is in register 6."""
        for helper, place in (bpf.TIME, _TIME), (bpf.CURRENT_IDS, _IDS):
            code.call(helper)
            code.store(bpf.FRAME, place, 0)
        code.compute(1, bpf.MOVE, happening | primitive << 8)
        code.store(bpf.FRAME, _KIND, 1)
        code.count(self._counters, primitive)
        code.compute(3, bpf.MOVE, _HEAD.size)
        if happening != Happening.RUN:
            code.copy(1, 6)
            code.copy(2, bpf.FRAME, _STACK)
            code.compute(3, bpf.MOVE, 8 * DEEPEST)
            code.compute(4, bpf.MOVE, _USER_STACK)
            code.call(bpf.GET_STACK)
            code.compute(3, bpf.MOVE, _HEAD.size)
            code.jump("without a stack", 0, bpf.ABOVE, 8 * DEEPEST)
            code.copy(3, 0, _HEAD.size)
            code.label("without a stack")
        code.map(1, self.ring.descriptor)
        code.copy(2, bpf.FRAME, _TIME)
        code.compute(4, bpf.MOVE, _NO_WAKE_UP)
        code.call(bpf.RING_OUTPUT)
        code.jump(f"{happening.name} written", 0, bpf.EQUAL, 0)
        code.count(self._counters, _LOST)
        code.label(f"{happening.name} written")
        code.end()


def _read(code: bpf.Code, helper: int, place: int, pointer: int, offset: int) -> None:
    """A word, into that place of the record and into register 1. It is 0 if it cannot be read."""
    code.copy(3, pointer, offset)
    code.copy(1, bpf.FRAME, place)
    code.compute(2, bpf.MOVE, 8)
    code.call(helper)
    code.load(1, bpf.FRAME, place)


def decoded(records: Iterable[bytes], code: range, offset: int) -> tuple[list[list[int]], GoEvents | None]:
    """Stacks and events. `code` is where the program's code is mapped, from that offset of its file on.

    No address of data is kept: goroutines get numbers, and a stack ends where it leaves the code.
    """
    goroutines: dict[int, int] = {}
    numbers: dict[bytes, int] = {}
    stacks: list[list[int]] = []
    rows = []
    for record in records:
        time, tid, goroutine, woken, happening, primitive = _HEAD.unpack_from(record)
        if (chain := record[_HEAD.size :]) not in numbers:
            stack = []
            for (address,) in struct.iter_unpack("Q", chain):
                if address not in code:
                    break
                stack.append(address - code.start + offset)
            numbers[chain] = len(stacks) if stack else NONE
            stacks += [stack] if stack else []
        goroutine = goroutines.setdefault(goroutine, len(goroutines))
        woken = goroutines.setdefault(woken, len(goroutines)) if happening == Happening.WAKE else NONE
        rows.append((time, tid, goroutine, woken, numbers[chain], happening, primitive))
    return stacks, GoEvents(*zip(*sorted(rows), strict=True)) if rows else None
