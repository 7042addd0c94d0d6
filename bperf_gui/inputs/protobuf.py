"""Tells a Perfetto trace by its framing, as it has no magic number."""

PACKET_TAG = 0x0A
LONGEST_FIELD_HEAD = 11

_VARINT, _SIZED = 0, 2
_FIXED_BYTES = {1: 8, 5: 4}
_ENOUGH_PACKETS = 4
# Events, or a compressed row of packets.
_LARGE_FIELDS = (1, 50, 133)
# Every packet that Perfetto writes has its sequence; a converted trace has at least events or a time.
_TELLING_FIELDS = (8, 10, *_LARGE_FIELDS)
_LARGEST_FIELD_NUMBER = 4095


def varint(data: bytes, at: int) -> tuple[int, int]:
    """The value and its end, which lies past `data` if it is cut."""
    value = 0
    for index, byte in enumerate(data[at : at + 10]):
        value |= (byte & 0x7F) << 7 * index
        if byte < 0x80:
            return value, at + index + 1
    return value, len(data) + 1


def _field_numbers(head: bytes, at: int, end: int) -> list[int] | None:
    """Those of the message from `at` to `end`, as far as `head` has it. None if it is no message."""
    numbers = []
    while at < min(end, len(head) - 2 * LONGEST_FIELD_HEAD * (end > len(head))):
        tag, at = varint(head, at)
        number, wire_type = divmod(tag, 8)
        if wire_type in (_VARINT, _SIZED):
            value, at = varint(head, at)
            at += value * (wire_type == _SIZED)
        elif wire_type in _FIXED_BYTES:
            at += _FIXED_BYTES[wire_type]
        else:
            return None
        if at > end or not 0 < number <= _LARGEST_FIELD_NUMBER:
            return None
        numbers.append(number)
    return numbers


def is_perfetto(head: bytes) -> bool:
    at, numbers = 0, list[int]()
    for _ in range(_ENOUGH_PACKETS):
        if head[at : at + 1] != bytes([PACKET_TAG]):
            break
        size, start = varint(head, at + 1)
        if (found := _field_numbers(head, start, start + size)) is None:
            break
        at = start + size
        numbers += found if at <= len(head) else [number for number in found if number in _LARGE_FIELDS]
    # Text that starts with a blank line can pass for a packet or two, but has no control characters.
    is_binary = any(byte < 9 or 13 < byte < 27 for byte in head[: min(at, 4096)])
    return is_binary and any(number in _TELLING_FIELDS for number in numbers)
