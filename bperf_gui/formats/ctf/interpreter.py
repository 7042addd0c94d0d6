"""The compiled decoder: it runs a flat program (see `plan`) over a window of one packet.

Positions are bits from the packet's start. Nothing is read past `Cursor.window_end`, but for the `SLACK`
bytes that the caller keeps behind it.
"""

import numpy as np

from bperf_gui.formats.reader import MAX_CPUS, MISSING, SLOTS
from bperf_gui.formats.texts import TextNotes, text_key
from bperf_gui.support.compiled import Record, kernel

# Every step first aligns the position, adds `skip`, and makes sure that `size` more bits are there.
STEP = np.dtype(
    [
        ("code", "i2"),
        ("signed", "?"),
        ("big_endian", "?"),
        ("jump", "i4"),  # counted from the next step
        ("target", "u4"),  # a register
        ("source", "u4"),
        ("align_mask", "i8"),
        ("skip", "i8"),
        ("size", "i8"),
        ("low", "i8"),
        ("high", "i8"),
    ],
    align=True,
)
READ = 0  # target = the integer here
READ_CLOCK = 1  # the integer here replaces the clock's low bits
READ_ELEMENT = 2  # target = the integer of `high` bits that lies `low` bits on, if source > jump
UNLESS_WITHIN = 3  # jump unless low <= source <= high
DISPATCH = 4  # go to the program of the event class in the ID register
END = 5
TEXT = 6  # target = the text of `size` bits here
STRING = 7  # pass a text that ends in a NUL; target = that text, unless it is NOWHERE
COUNTED_TEXT = 8  # the same for one of `source` bytes
PASS_ELEMENTS = 9  # pass `source` elements, `low` bits apart, less `high` bits of padding after the last
LEB128 = 10  # pass an integer of variable length; target = that integer
COPY = 11  # target = source
SET = 12  # target = low
REPEAT = 13  # count target down and jump when it is spent; the next register notes the position
JUMP = 14
FAIL = 15

# Registers. The first are the row's slots.
TID, PID, COMM, CPU, ID, CLOCK, NOWHERE, FIRST_FREE = range(SLOTS, SLOTS + 8)

# A hash table with linear probing, whose length is a power of two. A free entry has no program.
EVENT_CLASS = np.dtype([("id", "i8"), ("program", "i4"), ("type", "i4")], align=True)
NO_PROGRAM = 0

CURSOR = np.dtype(
    [
        ("position", "i8"),
        ("end", "i8"),  # of the packet's events
        ("window_start", "i8"),
        ("window_end", "i8"),
        ("place", "i8"),  # of the packet
        ("cpu", "i8"),
        ("clock", "i8"),  # this and the next two are in cycles
        ("earliest", "i8"),  # also the time of the last event
        ("latest", "i8"),
        ("frequency", "i8"),
        ("offset_cycles", "i8"),
        ("offset_ns", "i8"),
        ("rows", "i8"),  # how many are filled
        ("keep_rows", "?"),  # if not, every event after the first overwrites the second row
        ("zeros_are_damage", "?"),
    ],
    align=True,
)

# Why decoding stopped.
DONE, FULL, OVERRUN, UNKNOWN_ID, BAD_FIELD, BAD_TIME, ZEROS = range(0, -7, -1)

ZERO_RUN = 64
SLACK = ZERO_RUN + 16
_NS_PER_SECOND = 10**9


@kernel
def _word(data: np.ndarray, index: int) -> np.uint64:
    """Eight bytes, little-endian. With unsigned indexes, LLVM makes this one load."""
    word = np.uint64(0)
    for byte in range(8):
        word |= np.uint64(data[np.uint64(index) + np.uint64(byte)]) << np.uint64(8 * byte)
    return word


@kernel
def _integer(data: np.ndarray, bit: int, size: int, step: Record) -> np.int64:
    word, shift, spare = _word(data, bit >> 3), np.uint64(bit & 7), np.uint64(64 - size)
    ninth = np.uint64(data[np.uint64((bit >> 3) + 8)])
    if step.big_endian:
        swapped = np.uint64(0)
        for byte in range(8):
            swapped = swapped << np.uint64(8) | (word >> np.uint64(8 * byte)) & np.uint64(0xFF)
        at_top = swapped << shift | ninth >> (np.uint64(8) - shift)
    else:
        at_top = (word >> shift | ninth << np.uint64(1) << (np.uint64(63) - shift)) << spare
    return np.int64(at_top) >> np.int64(spare) if step.signed else np.int64(at_top >> spare)


@kernel
def _run_event(
    data: np.ndarray,
    steps: np.ndarray,
    classes: np.ndarray,
    registers: np.ndarray,
    notes: TextNotes,
    cursor: Record,
    position: int,
) -> tuple[int, int]:
    """Decodes one event into the registers. Gives its end, or else why it failed, and its type."""
    origin, limit = cursor.window_start, cursor.window_end
    for register in range(CPU + 1):
        registers[register] = MISSING
    registers[ID] = 0
    counter, kind = 0, 0
    while True:
        step = steps[np.uint64(counter)]
        counter += 1
        position = ((position + step.align_mask) & ~step.align_mask) + step.skip
        if position + step.size > limit:
            return OVERRUN, kind
        code, bit = step.code, position - origin
        if code == READ:
            registers[step.target] = _integer(data, bit, step.size, step)
        elif code == READ_CLOCK:
            low_bits = np.int64(~np.uint64(0) >> np.uint64(64 - step.size))
            elapsed = (_integer(data, bit, step.size, step) - registers[CLOCK]) & low_bits
            registers[CLOCK] += elapsed
        elif code == UNLESS_WITHIN:
            if np.uint64(registers[step.source] - step.low) > np.uint64(step.high - step.low):
                counter += step.jump
        elif code == DISPATCH:
            probe = registers[ID]
            found = classes[np.uint64(probe & (len(classes) - 1))]
            while found.id != registers[ID] and found.program != NO_PROGRAM:
                probe += 1
                found = classes[np.uint64(probe & (len(classes) - 1))]
            if found.program == NO_PROGRAM:
                return UNKNOWN_ID, kind
            counter, kind = found.program, found.type
        elif code == END:
            return position, kind
        elif TEXT <= code <= COUNTED_TEXT:
            start, room = bit >> 3, (limit - position) >> 3
            length = registers[step.source] if code == COUNTED_TEXT else step.size >> 3
            if code == STRING:
                while length < room and data[np.uint64(start + length)] != 0:
                    length += 1
                length += 1
            if not 0 <= length <= room:
                return OVERRUN, kind
            if step.target != NOWHERE:
                registers[step.target] = text_key(notes, data, start, start + length)
            if code != TEXT:
                position += length * 8
        elif code == PASS_ELEMENTS:
            count = registers[step.source]
            if not 0 <= count <= limit - position:
                return OVERRUN, kind
            position += max(count * step.low - step.high, 0)
        elif code == READ_ELEMENT:
            if registers[step.source] > step.jump and position + step.low + step.high <= limit:
                registers[step.target] = _integer(data, bit + step.low, step.high, step)
        elif code == LEB128:
            value, size, byte = 0, 0, 0x80
            while byte & 0x80:
                if size > 64 or position + 8 > limit:
                    return (BAD_FIELD if size > 64 else OVERRUN), kind
                byte = data[np.uint64((position - origin) >> 3)]
                value, size, position = value | (byte & 0x7F) << size, size + 7, position + 8
            registers[step.target] = (
                value - (1 << size) if step.signed and byte & 0x40 and size < 64 else value
            )
        elif code == COPY:
            registers[step.target] = registers[step.source]
        elif code == SET:
            registers[step.target] = step.low
        elif code == REPEAT:
            # An element of no bits would be followed by countless others like it.
            if registers[step.target] == 0 or registers[step.source] == position:
                counter += step.jump
            registers[step.target] -= 1
            registers[step.source] = position
        elif code == JUMP:
            counter += step.jump
        else:
            return BAD_FIELD, kind


@kernel
def _zeros_follow(data: np.ndarray, cursor: Record, position: int) -> bool:
    if not cursor.zeros_are_damage or position + 8 * ZERO_RUN > cursor.end:
        return False
    start, offset = (position - cursor.window_start) >> 3, 0
    while offset < ZERO_RUN and _word(data, start + offset) == 0:
        offset += 8
    return offset == ZERO_RUN


@kernel
def decode_events(
    data: np.ndarray,
    steps: np.ndarray,
    classes: np.ndarray,
    registers: np.ndarray,
    notes: TextNotes,
    cursors: np.ndarray,
    rows: np.ndarray,
    places: np.ndarray,
    counts: np.ndarray,
    cpus_seen: np.ndarray,
) -> int:
    """Fills rows with the events that follow the cursor, and counts them. Says why it stopped.

    Where `places` is not empty, each row is filled from the event at its place, whatever its time.
    """
    cursor, picking = cursors[0], len(places) > 0
    while cursor.rows < len(rows):
        start = places[cursor.rows] - cursor.place if picking else cursor.position
        if start >= cursor.end:
            return DONE
        registers[CLOCK] = cursor.clock
        end, kind = _run_event(data, steps, classes, registers, notes, cursor, start)
        if end <= start:
            return end if end < 0 else BAD_FIELD
        clock, zeros = registers[CLOCK], False
        if not picking:
            zeros = clock > 0 and _zeros_follow(data, cursor, end)
            if zeros and data[np.uint64((end - 1 - cursor.window_start) >> 3)] == 0:
                return ZEROS  # They may have begun inside this event.
            if not cursor.earliest <= clock <= cursor.latest:
                return BAD_TIME
        cursor.position, cursor.clock, cursor.earliest = end, clock, clock

        row = rows[np.uint64(cursor.rows)]
        cursor.rows = cursor.rows + 1 if cursor.keep_rows else 1
        time = clock + cursor.offset_cycles
        if cursor.frequency != _NS_PER_SECOND:
            seconds = time // cursor.frequency
            rest = time - seconds * cursor.frequency
            time = seconds * _NS_PER_SECOND + rest * _NS_PER_SECOND // cursor.frequency
        cpu = registers[CPU] if 0 <= registers[CPU] < MAX_CPUS else cursor.cpu
        row.time, row.place, row.type = time + cursor.offset_ns, cursor.place + start, kind
        row.cpu, row.flags, row.comm = cpu, 0, registers[COMM]
        row.tid = -1 if registers[TID] == MISSING else registers[TID]
        row.pid = -1 if registers[PID] == MISSING else registers[PID]
        for slot in range(SLOTS):
            row.slot[slot] = registers[slot]
        counts[np.uint64(kind)] += 1
        cpus_seen[np.uint64(cpu + 1)] = True
        if zeros:
            return ZEROS
    return FULL
