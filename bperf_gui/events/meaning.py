"""How a tracer's table says what one of its events means."""

from collections.abc import Sequence
from typing import NamedTuple

from bperf_gui.events.syscalls import plain_name
from bperf_gui.formats.reader import WeightedSum
from bperf_gui.tables.kinds import Kind


class Meaning(NamedTuple):
    kind: Kind
    slots: tuple[str | WeightedSum, ...] = ()
    """The field for each slot. Alternatives are joined by `|`; an empty string leaves the slot out."""
    call: str | None = None
    """The system call's name; None where its number is in slot CALL, or the event does not tell."""


def field_for(slot: str | WeightedSum, fields: Sequence[str]) -> str | WeightedSum | None:
    return slot if isinstance(slot, WeightedSum) else first_present(slot, fields)


def first_present(alternatives: str, fields: Sequence[str]) -> str | None:
    for name in alternatives.split("|") if fields and alternatives else ():
        if name in fields:
            return name
    return None


def call_entry(name: str, arguments: Sequence[str]) -> Meaning:
    """The entry of a call whose arguments are fields, in order. LTTng moves some, and leaves out buffers."""
    first, second, third = (*arguments, "", "", "")[:3]
    fourth = "flags" if plain_name(name) in ("recv", "recvfrom", "recvmmsg") else ""
    if name in ("open", "openat", "openat2", "creat"):
        first = "filename|pathname"
    elif name == "connect":
        second = "dport"
    elif plain_name(name) in ("poll", "ppoll"):
        second = "nfds"
    return Meaning(Kind.CALL_ENTRY, ("", fourth, first, second, third), name)


def call_exit(name: str | None) -> Meaning:
    return Meaning(Kind.CALL_EXIT, ("", "", "fildes[0]|socket[0]", "fildes[1]|socket[1]", "ret"), name)


NUMBERED_ENTRY = Meaning(Kind.CALL_ENTRY, ("id", "args[3]", "args[0]", "args[1]", "args[2]"))
NUMBERED_EXIT = Meaning(Kind.CALL_EXIT, ("id", "", "", "", "ret"))
