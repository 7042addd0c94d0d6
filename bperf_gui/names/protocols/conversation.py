"""Cuts the two streams of a connection into messages, also where it began earlier or has gaps."""

import struct
from abc import ABC, abstractmethod
from collections import deque
from dataclasses import dataclass
from typing import ClassVar, TypeVar

from bperf_gui.names.file import Miss, Name, Protocol, Status
from bperf_gui.names.log import Ends, Log
from bperf_gui.support.thresholds.names import MESSAGE_BYTES, MOST_OPEN_ON_A_CONNECTION

OK = Status("OK", False)
LOGIN = "(logging in)"
UNFRAMED = -1
"""What follows a message has no known length, so the next one is looked for at the start of each packet."""
INCOMPLETE = 0

Key = TypeVar("Key")
Value = TypeVar("Value")


class Malformed(ValueError):
    pass


@dataclass(slots=True)
class _Stream:
    in_step: bool = False
    held: bytes = b""
    """The start of a message whose rest has not come."""
    to_skip: int = 0


class Conversation(ABC):
    protocol: ClassVar[Protocol]

    def __init__(self, log: Log, ends: Ends) -> None:
        self.log, self.ends = log, ends
        self.is_over = False
        """The connection goes on in another protocol."""
        self.waiting: deque[int] = deque(maxlen=MOST_OPEN_ON_A_CONNECTION)
        """The exchanges that have no answer yet, the oldest first."""
        self._streams = _Stream(), _Stream()

    @staticmethod
    @abstractmethod
    def recognises(packet: bytes) -> bool:
        """Whether only a client of this protocol would send this."""

    @abstractmethod
    def resumes(self, from_client: bool, packet: bytes) -> bool:
        """Whether it seems to begin with a message."""

    @abstractmethod
    def measure(self, from_client: bool, data: bytes, at: int) -> int:
        """The length of the message that begins at `at`, or INCOMPLETE."""

    @abstractmethod
    def read(self, from_client: bool, message: bytes) -> int:
        """Gets at most MESSAGE_BYTES of it. Gives the length of a body that follows, or UNFRAMED."""

    def lose_track(self, from_client: bool) -> None:
        """Messages have passed unread, so it is not known which question the next answer is for."""
        self.waiting.clear()

    def ask(self, text: str) -> int:
        return self.log.ask(self.ends, Name(text, self.protocol))

    def skip(self, from_client: bool, count: int) -> None:
        """So many bytes were not captured."""
        stream = self._streams[from_client]
        if count <= stream.to_skip:
            stream.to_skip -= count
        else:
            self._fall_out(from_client, Miss.GAPS)

    def feed(self, from_client: bool, packet: bytes) -> None:
        stream = self._streams[from_client]
        try:
            stream.in_step = stream.in_step or self.resumes(from_client, packet)
            if stream.in_step:
                self._cut(from_client, stream, packet)
            elif not from_client:
                self.lose_track(from_client)
        except (ValueError, IndexError, struct.error):  # The last two: it is shorter than its fields.
            self._fall_out(from_client, Miss.MALFORMED)

    def _fall_out(self, from_client: bool, why: Miss) -> None:
        stream = self._streams[from_client]
        self.log.counters[why] += stream.in_step
        stream.in_step, stream.held, stream.to_skip = False, b"", 0
        self.lose_track(from_client)

    def _cut(self, from_client: bool, stream: _Stream, packet: bytes) -> None:
        data, at = stream.held + packet, stream.to_skip
        stream.held, stream.to_skip = b"", 0
        while at < len(data):
            length = self.measure(from_client, data, at)
            if length == INCOMPLETE or len(data) - at < min(length, MESSAGE_BYTES):
                if len(data) - at >= MESSAGE_BYTES:
                    raise Malformed
                stream.held = data[at:]
                return
            body = self.read(from_client, data[at : at + min(length, MESSAGE_BYTES)])
            if body == UNFRAMED:
                stream.in_step = False
                return
            at += length + body
        stream.to_skip = at - len(data)


def remember(known: dict[Key, Value], key: Key, value: Value) -> None:
    known[key] = value
    if len(known) > MOST_OPEN_ON_A_CONNECTION:
        del known[next(iter(known))]
