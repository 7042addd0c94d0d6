"""Mutates small traces, and holds the reader to its promises on each.

For a long run, with bounds checks on: NUMBA_BOUNDSCHECK=1 python -m tests.formats.ctf.fuzzing CASES [FIRST]
"""

import json
import random
import re
import sys
import tempfile
import time
from collections import Counter
from pathlib import Path
from unittest import mock

import numpy as np

from bperf_gui.formats.ctf import decoding
from bperf_gui.formats.reader import MAX_CPUS
from bperf_gui.support.errors import BperfError
from bperf_gui.support.progress import Progress
from tests.formats.ctf.random_traces import random_trace
from tests.formats.ctf.reading import all_rows, compiled
from tests.formats.ctf.writer import in_packets

TARGETS = ("tsdl", "ctf2", "streams")
_CASES_FOR_EACH_TRACE = 50
_NUMBERS = (0, 1, -1, 7, 8, 63, 64, 65, 255, 2**20, 2**28, 2**31, 2**32, 2**63 - 1, 2**63, 2**64, 10**30)
_WORDS = (
    "typealias typedef struct variant enum string integer event stream trace clock align "
    ":= ... { } [ ] < > ; "
    '" /* \\ event.fields._f0 stream.packet.context.cpu_id id timestamp be native'
)
_JSON_VALUES = (*_NUMBERS, None, True, 1.5, "", "\ud800", "header", [], [None], [[1, 0]], {}, {"path": []})


def _mutate_bytes(chance, data):
    data = bytearray(data)
    for _ in range(chance.choice((1, 1, 2, 5))):
        at, length = chance.randrange(len(data) + 1), chance.choice((1, 2, 8, 70, 200))
        match chance.randrange(8):
            case 0:
                del data[at:]
            case 1:
                del data[at : at + length]
            case 2:
                data[at : at + length] = bytes([chance.choice((0, 0xFF))]) * length
            case 3:
                data[at:at] = data[chance.randrange(len(data) + 1) :][:length]
            case 4:
                number = chance.choice(_NUMBERS) % 2**64
                data[at // 8 * 8 : at // 8 * 8 + 8] = number.to_bytes(8, chance.choice(("little", "big")))
            case _:
                data[at : at + 1] = chance.randbytes(1)
    return bytes(data)


def _mutate_tsdl(chance, text):
    """Mostly like for like, so that the metadata stays valid and the decoder meets a layout that misfits."""
    tokens = re.findall(r"\w+|\W", text)
    for _ in range(chance.randint(1, 2)):
        pattern = chance.choice((r"\d+", r"\d+", r"_f\d+", r"\w+", r"\S"))
        places = [at for at, token in enumerate(tokens) if re.fullmatch(pattern, token)] or [0]
        others = _NUMBERS if pattern == r"\d+" else ("", *_WORDS.split())
        alike = tokens[chance.choice(places)]
        tokens[chance.choice(places)] = alike if chance.random() < 0.5 else str(chance.choice(others))
    return "".join(tokens)


def _json_places(holder):
    for key in holder if isinstance(holder, dict) else range(len(holder)):
        yield holder, key
        if isinstance(holder[key], dict | list):
            yield from _json_places(holder[key])


def _mutate_json(chance, text):
    fragments = [json.loads(fragment) for fragment in text.split("\x1e")[1:]]
    places = list(_json_places(fragments))
    holder, key = chance.choice(places)
    alike = [other[name] for other, name in places if name == key]
    if chance.random() < 0.15:
        del holder[key]
    else:
        holder[key] = json.loads(json.dumps(chance.choice(chance.choice((alike, _JSON_VALUES)))))
    return "".join(f"\x1e{json.dumps(fragment)}" for fragment in fragments)


def _mutated(chance, target, name, data):
    if name != "metadata":
        return _mutate_bytes(chance, data) if target == "streams" and chance.random() < 0.7 else data
    if target == "streams":
        return data
    if chance.random() < 0.25:
        return _mutate_bytes(chance, chance.choice((data, in_packets(data.decode()))))
    return (_mutate_tsdl if target == "tsdl" else _mutate_json)(chance, data.decode()).encode()


def _hold_promises(folder, chance):
    try:
        reader = compiled(folder)
        rows = all_rows(reader)
    except BperfError as error:
        assert str(folder) in str(error) and "\n" not in str(error)
        return "refused"
    assert (rows["time"][1:] >= rows["time"][:-1]).all()
    assert ((rows["cpu"] >= -1) & (rows["cpu"] < MAX_CPUS)).all()
    assert all(-(2**63) < loss.start_ns <= loss.end_ns < 2**63 for loss in reader.losses)
    census = reader.census(Progress())
    assert census.counts.tolist() == np.bincount(rows["type"], minlength=len(reader.types)).tolist()
    at = chance.randrange(len(rows))
    place, index = rows[["place", "type"]][at].item()
    for name in reader.types[index].fields[:1]:
        assert reader.column(np.array([place]), index, name)[0] == rows["slot"][at, 0]
    try:
        json.dumps(reader.fields(place, index), allow_nan=False, ensure_ascii=False).encode()
    except BperfError:
        return "read, with an event too large to show"
    return "read with warnings" if reader.warnings else "read"


def fuzz(target, seeds, folder):
    """How often each outcome came. A broken promise raises, with the seed in a note."""
    outcomes, files, family = Counter(), {}, None
    for seed in seeds:
        if family != seed // _CASES_FOR_EACH_TRACE:
            family = seed // _CASES_FOR_EACH_TRACE
            version = {"tsdl": 1, "ctf2": 2}.get(target, 1 + family % 2)
            random_trace(random.Random(family), version, folder)
            files = {file: file.read_bytes() for file in sorted(folder.iterdir())}
        chance, started = random.Random(seed), time.process_time()
        for file, data in files.items():
            file.write_bytes(_mutated(chance, target, file.name, data))
        # With a tiny window, a read beyond it is also beyond the buffer, where the bounds checks see it.
        with mock.patch.object(decoding, "_WINDOW_BYTES", chance.choice((16, 100, 4096))):
            try:
                outcomes[_hold_promises(folder, chance)] += 1
            except Exception as failure:
                failure.add_note(f"{target}, seed {seed}")
                raise
        outcomes["over a second"] += time.process_time() - started > 1
    return outcomes


if __name__ == "__main__":
    first = int(sys.argv[2]) if len(sys.argv) > 2 else 0
    for target in TARGETS:
        with tempfile.TemporaryDirectory() as scratch:
            seeds = range(first, first + -(-int(sys.argv[1]) // len(TARGETS)))
            print(target, dict(fuzz(target, seeds, Path(scratch))), flush=True)
