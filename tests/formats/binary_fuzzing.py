"""Mutates perf.data and Perfetto files. Each must be read, or refused with a message.

python -m tests.formats.binary_fuzzing 10000 perf.data trace.pftrace
"""

import json

from bperf_gui.formats.reader import MAX_CPUS
from bperf_gui.inputs.signatures import sniff
from tests.formats.fuzzing import long_run, run_cases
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
    def read_one(chance, file):
        whole = chance.choice(files)
        file.write_bytes(data := mutated(whole, chance))
        sniff(data[:4096])
        check(trace := Trace(file, file.parent, format=sniff(whole)), chance)
        return trace

    return run_cases(read_one, seeds, scratch)


if __name__ == "__main__":
    long_run(fuzz)
