"""A seeded mutation fuzzer for both texts. For a long run:

python -m tests.formats.text.fuzzing CASES FTRACE_TEXT PERF_TEXT
"""

import json

from bperf_gui.formats.reader import MAX_CPUS
from bperf_gui.inputs.signatures import sniff
from tests.formats.fuzzing import long_run, run_cases
from tests.formats.text import test_heads, test_payloads
from tests.formats.text.reading import Trace, ftrace, perf

TOKENS = [
    *(bytes([byte]) for byte in b' \t\r\n\0\xff:.,-=/#"\\()[]<>'),
    *(
        b"0x",
        b"9" * 25,
        b" pid=",
        b" x_comm=",
        b" -> ",
        b" <-",
        b" ==> ",
        b" 1.000000: ",
        b" [001] ",
        b"\xff\xfe",
    ),
    *(b"\nCPU:1 [LOST 5 EVENTS]\n", b"\n##### CPU 1 buffer started ####\n", b"PERF_RECORD_LOST lost 3"),
    b" ffffffff81c2a1b4 f ([kernel.kallsyms])",
]
WRITTEN = {
    "ftrace-text": [*map(ftrace, test_payloads.PAYLOADS | test_payloads.FTRACE_ONLY), *test_heads.FTRACE],
    "perf-script": [*map(perf, test_payloads.PAYLOADS), *test_heads.PERF],
}


def mutated(lines, chance):
    data = bytearray(b"".join(chance.choices(lines, k=chance.randint(1, 5))))
    for _ in range(chance.randint(1, 6)):
        at, other, length = chance.randint(0, len(data)), chance.randint(0, len(data)), chance.randint(1, 40)
        match chance.randrange(11):
            case 0:
                del data[at:]
            case 1 | 2:
                del data[at : at + length]
            case 3 | 4:
                data[at : at + 1] = chance.randbytes(1)
            case 5:
                data[at:at] = data[other : other + length] * chance.choice((1, 1, 1, 200))
            case _:
                data[at : at + chance.randrange(2)] = chance.choice(TOKENS)
    return bytes(data)


def check(trace, chance):
    rows = trace.rows
    assert rows["time"][0] >= 0
    assert (rows["time"][1:] >= rows["time"][:-1]).all()
    assert len(set(rows["place"].tolist())) == len(rows)
    assert ((rows["cpu"] >= -1) & (rows["cpu"] < MAX_CPUS) & (rows["tid"] >= -1)).all()
    assert all(loss.start_ns <= loss.end_ns for loss in trace.losses)
    index = chance.randrange(len(rows))
    assert isinstance(trace.head(index)[0], str | None)
    json.dumps(trace.fields(index))


def fuzz(texts, seeds, scratch):
    pools = []
    for text in texts:
        format = sniff(text)
        pools += [
            (format, text.splitlines(True)),
            (format, [f"{line}\n".encode() for line in WRITTEN[format]]),
        ]

    def read_one(chance, file):
        format, lines = chance.choice(pools)
        file.write_bytes(data := mutated(lines, chance))
        sniff(data)
        check(trace := Trace(file, file.parent, format=format), chance)
        return trace

    return run_cases(read_one, seeds, scratch)


if __name__ == "__main__":
    long_run(fuzz)
