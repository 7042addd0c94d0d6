"""Texts in integer columns: compiled code turns bytes into a key; Python learns each key's text once."""

from typing import NamedTuple

import numpy as np

from bperf_gui.support.compiled import compiled

# No id, size or address has this top byte. The lowest byte of a key is the text's first.
_TAG = 0x7E << 56
_HASH_BITS = (1 << 56) - 256
_FNV_PRIME = 0x100000001B3
_RECENT = 4096

_SIGHTING = np.dtype([("key", "i8"), ("start", "i8"), ("end", "i8")], align=True)


class TextNotes(NamedTuple):
    """One thread's notes of the texts that it has met."""

    recent: np.ndarray
    sightings: np.ndarray
    used: np.ndarray


def text_notes(capacity: int) -> TextNotes:
    """Notes with room for `capacity` calls of `text_key` between two of `learn_texts`."""
    return TextNotes(np.zeros(_RECENT, np.int64), np.empty(capacity, _SIGHTING), np.zeros(1, np.int64))


@compiled
def is_text(value: int) -> bool:
    return value >> 56 == _TAG >> 56


@compiled
def text_key(notes: TextNotes, data: np.ndarray, start: int, end: int) -> int:
    """The key of the bytes from `start` to `end` or the first NUL. The caller has checked those bounds."""
    mixed, at = 1, start
    while at < end and data[at] != 0:
        mixed = (mixed ^ data[at]) * _FNV_PRIME
        at += 1
    mixed = (mixed ^ (mixed >> 29)) * _FNV_PRIME
    key = _TAG | (mixed & _HASH_BITS) | (np.int64(data[start]) if at > start else 0)
    recent = (key >> 24) & (_RECENT - 1)
    if notes.recent[recent] != key and notes.used[0] < len(notes.sightings):
        notes.recent[recent] = key
        sighting = notes.sightings[notes.used[0]]
        sighting.key, sighting.start, sighting.end = key, start, at
        notes.used[0] += 1
    return key  # type: ignore[return-value]


def learn_texts(notes: TextNotes, data: np.ndarray, texts: dict[int, str]) -> None:
    """Adds the texts that were met in `data` to `texts`."""
    view = data.data
    for key, start, end in notes.sightings[: notes.used[0]].tolist():
        if key not in texts:
            texts[key] = str(view[start:end], errors="replace")
    notes.used[0] = 0


def key_of(text: str) -> int:
    """The key that `text_key` gives this text's UTF-8 bytes."""
    data = np.frombuffer(bytearray(text.encode(errors="replace")), np.uint8)
    return text_key(text_notes(0), data, 0, len(data))
