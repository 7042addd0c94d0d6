"""Finds where a text or a number may be in a trace's files, which is far quicker than decoding them."""

from collections.abc import Collection, Iterable, Iterator, Sequence

import numpy as np

from bperf_gui.formats.ctf.decoding import read_bytes
from bperf_gui.formats.ctf.model import Array, FieldClass, Integer, Struct, Text, Variant
from bperf_gui.formats.ctf.packets import Packet
from bperf_gui.formats.ctf.parts import Channel
from bperf_gui.support.compiled import compiled
from bperf_gui.support.progress import Progress

MOST_SIGHTINGS = 20_000
_WINDOW_BYTES = 1 << 20
_SMALL_LETTER = 0x20


def sightings(
    packets: Sequence[Packet], types: Collection[int], text: str, number: int | None, progress: Progress
) -> np.ndarray | None:
    """The places of bytes that spell the text in any case, or the number in either byte order.

    None if there are too many, or if events of these types could hold it in another form.
    """
    packed = _widest_packed({packet.channel for packet in packets}, types)
    if not text.isascii() or packed > 64 or (number is not None and abs(number) < 2**packed):
        return None
    patterns = [(text.lower().encode(), _SMALL_LETTER)]
    if number is not None:
        size = (number.bit_length() + 7) // 8 if number > 0 else (~number).bit_length() // 8 + 1
        little = number.to_bytes(size, "little", signed=number < 0)
        patterns += [(little, 0), (little[::-1], 0)]
    overlap = max(len(pattern) for pattern, _ in patterns)
    window, found, count = np.empty(_WINDOW_BYTES + overlap, np.uint8), np.empty(MOST_SIGHTINGS, np.int64), 0
    for packet in packets:
        end = (packet.end + 7) // 8
        for start in range(packet.start // 8, end, _WINDOW_BYTES):
            progress.check()
            read_bytes(packet, start, data := window[: end - start])
            for pattern, ignored in patterns:
                wanted = np.frombuffer(bytearray(pattern), np.uint8)
                count = _find(data, wanted, ignored, packet.place + 8 * start, found, count)
            if count == MOST_SIGHTINGS:
                return None
    return found[:count]


@compiled
def _find(
    data: np.ndarray, pattern: np.ndarray, ignored: int, place: int, found: np.ndarray, count: int
) -> int:
    """Adds to `found` while it has room. The bits of `ignored` do not count in any byte."""
    first, last = np.uint8(pattern[0] | ignored), np.uint8(pattern[-1] | ignored)
    mask, reach = np.uint8(ignored), len(pattern) - 1
    for block in range(0, len(data) - reach, 256):
        heads = data[block : min(block + 256, len(data) - reach)]
        tails = data[block + reach :]
        # This loop has no branch, so it is compiled to vector instructions.
        likely = False
        for at in range(len(heads)):
            likely |= (np.uint8(heads[at] | mask) == first) & (np.uint8(tails[at] | mask) == last)
        for at in range(block, block + len(heads) * likely):
            same = 0
            while same <= reach and data[at + same] | mask == pattern[same] | mask:
                same += 1
            if same > reach and count < len(found):
                found[count] = place + 8 * at
                count += 1
    return count


def _widest_packed(channels: Iterable[Channel], types: Collection[int]) -> int:
    """In bits, of the integers that do not lie in whole bytes. More than 64 if a text does not."""
    scopes = [
        scope
        for channel in channels
        for number, event in channel.layout.events.items()
        if channel.types.get(number) in types
        for scope in (channel.layout.event_context, event.context, event.payload)
    ]
    return max((bits for scope in scopes for bits in _packed_widths(scope)), default=0)


def _packed_widths(field: FieldClass | None) -> Iterator[int]:
    if isinstance(field, Integer) and (field.size is None or field.size % 8 or field.align % 8):
        yield field.size or 64
    elif isinstance(field, Text) and field.align % 8:
        yield 65
    elif isinstance(field, Array):
        yield from _packed_widths(field.element)
    elif isinstance(field, Struct | Variant):
        for part in field.members if isinstance(field, Struct) else field.options:
            yield from _packed_widths(part.type)
