"""The compiled decoder: it runs a flat program (see `plan`) over a window of one packet.

Positions are bits from the packet's start. Nothing is read past `Cursor.window_end`, but for the `SLACK`
bytes that the caller keeps behind it.
"""

import numpy as np

from bperf_gui.formats.reader import MAX_CPUS, SLOTS
from bperf_gui.formats.texts import TextNotes, text_key
from bperf_gui.support.compiled import Record, compiled
from bperf_gui.tables.schema import MISSING

# Every step first aligns the position, reads the integers in the next `skip` bits, passes those bits, and
# makes sure that `size` more are there. Its reads follow it in the program, as entries of the same type.
STEP = np.dtype(
    [
        ("code", "u1"),
        ("element", "u1"),
        ("signed", "?"),
        ("big_endian", "?"),
        ("jump", "i4"),  # counted from the next step
        ("reads", "u4"),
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
READ = 0  # not a step: target = the integer `skip` bits on
ADD = 1  # not a step: target, or 0 where it is MISSING, plus `low` times that integer
END = 2
DISPATCH = 3  # go to the program of the event class in the ID register
UNLESS_WITHIN = 4  # jump unless low <= source <= high
COPY = 5  # target = source
SET = 6  # target = low
REPEAT = 7  # count target down and jump when it is spent; source notes the position
JUMP = 8
FAIL = 9
HERE = 10  # target = the position
READ_CLOCK = 11  # the integer here replaces the clock's low bits
TEXT = 12  # target = the text of `size` bits here
STRING = 13  # pass a text that ends in a NUL; target = that text, unless it is NOWHERE
COUNTED_TEXT = 14  # the same for one of `source` bytes
READ_ELEMENT = 15  # if source > element, target = the integer of `high` bits that lies `low` bits on
PASS_ELEMENTS = 16  # pass `source` elements, `low` bits apart, less `high` bits of padding after the last
LEB128 = 17  # pass an integer of variable length; target = that integer

# Registers. The first are the row's slots.
TID, PID, COMM, CPU, ID, NOWHERE, FIRST_FREE = range(SLOTS, SLOTS + 7)

# LTTng's usual header, taken in one go: an id up to `last_id`, then a timestamp, in one little-endian word.
SHORT_HEADER = np.dtype([("id_bits", "i8"), ("time_bits", "i8"), ("last_id", "i8")], align=True)
NO_SHORT_HEADER = (0, 0, -1)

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
        ("clock", "i8"),  # this and the next three are in cycles
        ("clock_before", "i8"),  # one event earlier
        ("earliest", "i8"),  # also the time of the last event
        ("latest", "i8"),
        ("short_header", SHORT_HEADER),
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


@compiled
def _word(data: np.ndarray, index: int) -> np.uint64:
    """Eight bytes, little-endian. With unsigned indexes, LLVM makes this one load."""
    word = np.uint64(0)
    for byte in range(8):
        word |= np.uint64(data[np.uint64(index) + np.uint64(byte)]) << np.uint64(8 * byte)
    return word


@compiled
def _integer(data: np.ndarray, bit: int, size: int, step: Record) -> np.int64:
    word, shift, spare = _word(data, bit >> 3), np.uint64(bit & 7), np.uint64(64 - size)
    if step.big_endian:
        swapped = np.uint64(0)
        for byte in range(8):
            swapped = swapped << np.uint64(8) | (word >> np.uint64(8 * byte)) & np.uint64(0xFF)
        at_top = swapped << shift
        if shift > spare:
            at_top |= np.uint64(data[(bit >> 3) + 8]) >> (np.uint64(8) - shift)
    elif shift <= spare:
        at_top = word << (spare - shift)
    else:
        at_top = (word >> shift | np.uint64(data[(bit >> 3) + 8]) << (np.uint64(64) - shift)) << spare
    return np.int64(at_top) >> np.int64(spare) if step.signed else np.int64(at_top >> spare)


@compiled
def _read(data: np.ndarray, read: Record, registers: np.ndarray, bit: int) -> None:
    value = _integer(data, bit + read.skip, read.size, read)
    if read.code == ADD:
        so_far = registers[read.target]
        value = (0 if so_far == MISSING else so_far) + read.low * value
    registers[read.target] = value


@compiled
def _sized_step(
    data: np.ndarray, step: Record, registers: np.ndarray, notes: TextNotes, bit: int, room: int
) -> int:
    """Runs a step on a field whose size the data decide. Gives the bits to pass, or else why it failed."""
    start, count = bit >> 3, registers[step.source]
    if step.code == PASS_ELEMENTS:
        return max(count * step.low - step.high, 0) if 0 <= count <= room else OVERRUN
    if step.code == READ_ELEMENT:
        if count > step.element and step.low + step.high <= room:
            registers[step.target] = _integer(data, bit + step.low, step.high, step)
        return 0
    if step.code == LEB128:
        value, size, byte, passed = 0, 0, 0x80, 0
        while byte & 0x80:
            if size > 64 or passed + 8 > room:
                return BAD_FIELD if size > 64 else OVERRUN
            byte = data[start + (passed >> 3)]
            value, size, passed = value | (byte & 0x7F) << size, size + 7, passed + 8
        registers[step.target] = value - (1 << size) if step.signed and byte & 0x40 and size < 64 else value
        return passed
    length = count if step.code == COUNTED_TEXT else step.size >> 3
    if step.code == STRING:
        while length < room >> 3 and data[np.uint64(start + length)] != 0:
            length += 1
        length += 1
    if not 0 <= length <= room >> 3:
        return OVERRUN
    if step.target != NOWHERE:
        registers[step.target] = text_key(notes, data, start, start + length)
    return 0 if step.code == TEXT else length * 8


@compiled
def _event_class(classes: np.ndarray, number: int) -> Record:
    probe = number
    while True:
        found = classes[np.uint64(probe & (len(classes) - 1))]
        if found.id == number or found.program == NO_PROGRAM:
            return found
        probe += 1


@compiled
def _zeros_follow(data: np.ndarray, cursor: Record, position: int) -> bool:
    if not cursor.zeros_are_damage or position + 8 * ZERO_RUN > cursor.end:
        return False
    start, offset = (position - cursor.window_start) >> 3, 0
    while offset < ZERO_RUN and _word(data, start + offset) == 0:
        offset += 8
    return offset == ZERO_RUN


@compiled
def _fill_row(row: Record, registers: np.ndarray, cursor: Record, clock: int) -> None:
    time = clock + cursor.offset_cycles
    if cursor.frequency != _NS_PER_SECOND:
        frequency = np.uint64(cursor.frequency)
        seconds, rest = np.uint64(time) // frequency, np.uint64(time) % frequency
        time = np.int64(seconds * np.uint64(_NS_PER_SECOND) + rest * np.uint64(_NS_PER_SECOND) // frequency)
    row.time, row.flags, row.comm = time + cursor.offset_ns, 0, registers[COMM]
    row.cpu = registers[CPU] if 0 <= registers[CPU] < MAX_CPUS else cursor.cpu
    row.tid = -1 if registers[TID] == MISSING else registers[TID]
    row.pid = -1 if registers[PID] == MISSING else registers[PID]
    for slot in range(SLOTS):
        row.slot[slot] = registers[slot]


@compiled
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
    """Fills rows with the events that follow the cursor, or counts them. Says why it stopped.

    Where `places` is not empty, each row is filled from the event at its place, whatever its time.
    The loop over steps stays in here: as a call for each event, it would cost half as much again.
    """
    cursor, picking = cursors[0], len(places) > 0
    origin, limit, position, clock = cursor.window_start, cursor.window_end, cursor.position, cursor.clock
    short = cursor.short_header
    id_bits, last_id, header_bits = short.id_bits, short.last_id, short.id_bits + short.time_bits
    id_mask, time_mask = (1 << id_bits) - 1, (1 << short.time_bits) - 1
    while cursor.rows < len(rows):
        if picking:
            position = places[cursor.rows] - cursor.place
        if position >= cursor.end:
            return DONE
        for register in range(ID):
            registers[register] = MISSING
        registers[ID] = 0
        start, counter, kind = position, 0, 0
        word = np.int64(_word(data, (min(position, limit) - origin) >> 3))
        if word & id_mask <= last_id and position & 7 == 0 and position + header_bits <= limit:
            found = _event_class(classes, word & id_mask)
            if found.program == NO_PROGRAM:
                return UNKNOWN_ID
            counter, kind = found.program, found.type
            clock += ((word >> id_bits) - clock) & time_mask
            position += header_bits
        while True:
            step = steps[np.uint64(counter)]
            aligned = (position + step.align_mask) & ~step.align_mask
            position = aligned + step.skip
            if position + step.size > limit:
                return OVERRUN
            following = counter + 1 + step.reads
            counter += 1
            while counter < following:  # LLVM would unroll a `range`, which costs for so few turns.
                _read(data, steps[np.uint64(counter)], registers, aligned - origin)
                counter += 1
            if step.code == END:
                break
            if step.code == READ_CLOCK:
                low_bits = np.int64(~np.uint64(0) >> np.uint64(64 - step.size))
                clock += (_integer(data, position - origin, step.size, step) - clock) & low_bits
            elif step.code == DISPATCH:
                found = _event_class(classes, registers[ID])
                if found.program == NO_PROGRAM:
                    return UNKNOWN_ID
                counter, kind = found.program, found.type
            elif step.code == UNLESS_WITHIN:
                if np.uint64(registers[step.source] - step.low) > np.uint64(step.high - step.low):
                    counter += step.jump
            elif step.code >= TEXT:
                passed = _sized_step(data, step, registers, notes, position - origin, limit - position)
                if passed < 0:
                    return passed
                position += passed
            elif step.code == COPY:
                registers[step.target] = registers[step.source]
            elif step.code == SET:
                registers[step.target] = step.low
            elif step.code == REPEAT:
                # Elements of zero size would make this loop all but endless.
                if registers[step.target] == 0 or registers[step.source] == position:
                    counter += step.jump
                registers[step.target] -= 1
                registers[step.source] = position
            elif step.code == JUMP:
                counter += step.jump
            elif step.code == HERE:
                registers[step.target] = position
            else:
                return BAD_FIELD

        if position == start:
            return BAD_FIELD
        zeros = not picking and clock > 0 and _zeros_follow(data, cursor, position)
        if zeros and data[np.uint64((position - 1 - origin) >> 3)] == 0:
            return ZEROS  # The zeros may have begun inside this event.
        if not picking and not cursor.earliest <= clock <= cursor.latest:
            return BAD_TIME
        row = rows[np.uint64(cursor.rows)]
        _fill_row(row, registers, cursor, clock)
        row.place, row.type = cursor.place + start, kind
        if not cursor.keep_rows:
            counts[np.uint64(kind)] += 1
            cpus_seen[np.uint64(row.cpu + 1)] = True
        cursor.clock_before = cursor.clock
        cursor.position, cursor.clock, cursor.earliest = position, clock, clock
        cursor.rows = cursor.rows + 1 if cursor.keep_rows else 1
        if zeros:
            return ZEROS
    return FULL
