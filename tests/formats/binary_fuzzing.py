"""Mutates perf.data and Perfetto files. Each must be read, or refused with a message.

python -m tests.formats.binary_fuzzing 10000 perf.data trace.pftrace
"""

import json
import os
import random
import shutil
import sys
import tempfile
from collections import Counter
from pathlib import Path

from bperf_gui.formats.reader import MAX_CPUS
from bperf_gui.inputs.signatures import sniff
from bperf_gui.support.errors import BperfError
from tests.formats.text.reading import Trace

WORDS = [bytes(8), b"\xff" * 8, b"\xff\xff\xff\x7f", b"\x08\0", b"\x80", b"\x01", b"%", b"(", b'"', b"9999"]


def mutated(data, chance):
    data = bytearray(data)
    for _ in range(chance.choice((1, 1, 2, 5, 20))):
        at, other = chance.randrange(len(data) + 1), chance.randrange(len(data) + 1)
        match chance.randrange(20):
            case 0:
                del data[max(at, 9) :]
            case 1:
                del data[at : at + chance.randint(1, 40)]
            case 2 | 3 | 4:
                piece = data[other : other + chance.randint(1, 80)]
                data[at : at + len(piece)] = piece
            case 5 | 6 | 7 | 8 | 9 | 10:
                word = chance.choice(WORDS)
                at -= at % min(len(word), 8)
                data[at : at + len(word)] = word
            case _:
                data[at : at + 1] = chance.randbytes(1)
    return bytes(data)


def check(trace, chance):
    rows, reader = trace.rows, trace.reader
    assert all(loss.start_ns <= loss.end_ns and loss.cpu < MAX_CPUS for loss in trace.losses)
    assert (rows["time"][:1] >= 0).all()
    assert (rows["time"][1:] >= rows["time"][:-1]).all()
    assert ((rows["cpu"] >= -1) & (rows["cpu"] < MAX_CPUS) & (rows["tid"] >= -1)).all()
    for index in chance.choices(range(len(rows)), k=min(len(rows), 5)):
        assert isinstance(trace.head(index)[0], str | None)
        json.dumps(trace.fields(index))
        for field in reader.types[rows["type"][index]].fields:
            reader.column(rows["place"][index:][:1], int(rows["type"][index]), field)
    if reader.format == "perf-data":
        parts = reader.parts(rows["place"])
        for start, size in (parts["chain"], 8 * parts["chain_length"]), (parts["stack"], parts["stack_size"]):
            assert (start + size)[size > 0].max(initial=0) <= len(reader.data)
        json.dumps([reader.mappings(), reader.address_spaces(), reader.kernel_build_id])


def fuzz(files, seeds, scratch):
    outcomes = Counter()
    for seed in seeds:
        chance = random.Random(seed)
        whole = chance.choice(files)
        folder = Path(tempfile.mkdtemp(dir=scratch))
        (folder / "case").write_bytes(data := mutated(whole, chance))
        try:
            sniff(data[:4096])
            check(trace := Trace(folder / "case", folder, format=sniff(whole)), chance)
            outcomes.update(read=1, warned=bool(trace.warnings))
        except BperfError:
            outcomes["refused"] += 1
        except Exception as error:
            error.add_note(f"seed {seed}")
            raise
        shutil.rmtree(folder)
    return outcomes


if __name__ == "__main__":
    os.environ["NUMBA_BOUNDSCHECK"] = "1"
    with tempfile.TemporaryDirectory() as place:
        print(fuzz([Path(name).read_bytes() for name in sys.argv[2:]], range(int(sys.argv[1])), place))
