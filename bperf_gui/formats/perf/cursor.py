"""Reads the parts of a header one after another."""

import struct


class Overrun(Exception):
    """A part claims more bytes than there are."""


class Cursor:
    def __init__(self, data: bytes, order: str, at: int = 0) -> None:
        """`order` is `<` or `>`."""
        self.data, self.order, self.at = data, order, at

    def take(self, size: int) -> bytes:
        if not 0 <= size <= len(self.data) - self.at:
            raise Overrun
        self.at += size
        return self.data[self.at - size : self.at]

    def numbers(self, layout: str) -> tuple[int, ...]:
        return struct.unpack(self.order + layout, self.take(struct.calcsize(self.order + layout)))

    def number(self, layout: str) -> int:
        return self.numbers(layout)[0]

    def words(self, count: int) -> list[int]:
        """Of 64 bits, as two's complement."""
        return [word for (word,) in struct.iter_unpack(self.order + "q", self.take(8 * count))]

    def sized_text(self, layout: str = "I") -> str:
        return text_of(self.take(self.number(layout)))

    def text(self) -> str:
        """Up to the next NUL."""
        return text_of(self.take(self.data.find(b"\0", self.at) + 1 - self.at))


def text_of(data: bytes) -> str:
    return data.partition(b"\0")[0].decode(errors="replace")
