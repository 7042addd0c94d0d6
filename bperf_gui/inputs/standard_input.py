"""`-` as a trace: what is piped in is kept in a temporary file, as every reader goes through it twice."""

import os
import sys
from pathlib import Path
from weakref import WeakKeyDictionary

import xxhash

from bperf_gui.inputs.places import Place
from bperf_gui.support.cache.store import Cache
from bperf_gui.support.errors import BperfError
from bperf_gui.support.progress import Progress

STANDARD_INPUT = Path("-")
_SHOWN = Path("standard input")
_BLOCK = 1 << 20

_kept: WeakKeyDictionary[Cache, Place] = WeakKeyDictionary()


def piped_in(cache: Cache, progress: Progress) -> Place:
    if cache not in _kept:
        if sys.stdin is None or sys.stdin.isatty():
            raise BperfError(f"{_SHOWN}: nothing is piped in; try `perf record -o - … | bperf info -`")
        file, digest = cache.scratch() / "piped", xxhash.xxh3_128()
        try:
            with file.open("wb") as copy:
                while block := os.read(sys.stdin.fileno(), _BLOCK):
                    progress.report(f"Reading {_SHOWN}", 0)
                    copy.write(block)
                    digest.update(block)
        except OSError as error:
            raise BperfError(f"{_SHOWN}: cannot be copied to {file.parent} ({error.strerror})") from error
        _kept[cache] = Place(file, STANDARD_INPUT.absolute(), _SHOWN, origin=digest.hexdigest())
    return _kept[cache]
