"""Writes a perf.data, in any of its forms."""

import struct

from bperf_gui.formats.perf import abi
from bperf_gui.inputs.packing import zstd_module

SAMPLE_TYPE = abi.IDENTIFIER | abi.IP | abi.TID | abi.TIME | abi.CPU | abi.PERIOD
FORMAT = """name: probe
ID: 7
format:
\tfield:unsigned short common_type;\toffset:0;\tsize:2;\tsigned:0;
\tfield:unsigned char common_flags;\toffset:2;\tsize:1;\tsigned:0;
\tfield:int level;\toffset:8;\tsize:4;\tsigned:1;
\tfield:__data_loc char[] name;\toffset:12;\tsize:4;\tsigned:1;
\tfield:__u8 peer[28];\toffset:16;\tsize:28;\tsigned:0;
\tfield:__u16 state;\toffset:44;\tsize:2;\tsigned:0;
\tfield:unsigned long hidden;\toffset:48;\tsize:8;\tsigned:0;

print fmt: "level=%d name=%s peer=%pISpc state=%s", REC->level, __get_str(name), REC->peer, \
__print_symbolic(REC->state, { 1, "OPEN" }, { (1 << 1), "SHUT" })
"""


def padded(data):
    return data + bytes(-len(data) % 8)


class Recording:
    """Its events are the tracepoint `test:probe` (id 1), and `second` (id 2), which has call chains."""

    def __init__(
        self, order="<", attr_bytes=128, second="cpu-clock", second_type=abi.CALLCHAIN, with_cpu=True
    ):
        self.order, self.attr_bytes, self.second, self.with_cpu = order, attr_bytes, second, with_cpu
        common = SAMPLE_TYPE if with_cpu else SAMPLE_TYPE & ~abi.CPU
        self.attrs = [self._attr(2, 7, common | abi.RAW), self._attr(1, 0, common | second_type)]
        self.records = []

    def pack(self, layout, *values):
        return struct.pack(self.order + layout, *values)

    def record(self, kind, body, misc=0):
        return self.pack("IHH", kind, misc, 8 + len(body)) + body

    def _cpu(self, cpu):
        return self.pack("II", cpu, 0) * self.with_cpu

    def sample(self, time, cpu=0, tid=10, pid=10, an_id=2, rest=None, chain=()):
        rest = self.pack(f"Q{len(chain)}Q", len(chain), *chain) if rest is None else rest
        head = self.pack("QQiiQ", an_id, 0x401000, pid, tid, time) + self._cpu(cpu) + self.pack("Q", 1000)
        self.records.append(self.record(abi.SAMPLE, head + rest))

    def probe(self, time, cpu=0, level=0, name=b"", address=bytes(4), port=80, state=1, flags=0, **ids):
        family, gap = (2, b"") if len(address) == 4 else (10, bytes(4))
        peer = self.pack("H", family) + port.to_bytes(2) + gap + address
        raw = self.pack("HBxii", 7, flags, 10, level) + self.pack(
            "I28sH2xQ", len(name) + 1 << 16 | 56, peer, state, 9
        )
        raw = padded(bytes(4) + raw + name + b"\0")[4:]
        self.sample(time, cpu, an_id=1, rest=self.pack("I", len(raw)) + raw, **ids)

    def side(self, kind, body, time, cpu=0, tid=10, pid=10, misc=0):
        trailer = self.pack("iiQ", pid, tid, time) + self._cpu(cpu) + self.pack("Q", 1)
        self.records.append(self.record(kind, padded(body) + trailer, misc))

    def comm(self, time, tid, name, pid=None):
        self.side(abi.COMM, self.pack("ii", pid or tid, tid) + name + b"\0", time)

    def compress(self, kind=abi.COMPRESSED2, piece=50):
        """Records are split between the pieces, as perf splits them."""
        compressor, plain, self.records = zstd_module().ZstdCompressor(), b"".join(self.records), []
        for at in range(0, len(plain), piece):
            packed = compressor.compress(plain[at : at + piece], compressor.FLUSH_BLOCK)
            body = padded(self.pack("Q", len(packed)) + packed) if kind == abi.COMPRESSED2 else packed
            self.records += [self.record(kind, body), self.record(68, b"")]

    def _attr(self, source, config, sample_type):
        sample_id_all = (1 << 18).to_bytes(8, "little") if self.order == "<" else (1 << 63 - 18).to_bytes(8)
        head = self.pack("IIQQQQ", source, self.attr_bytes, config, 1, sample_type, 0) + sample_id_all
        return (head + self.pack("32xQ", 0b101)).ljust(self.attr_bytes, b"\0")[: self.attr_bytes]

    def _text(self, text):
        return self.pack("I", len(data := padded(text.encode() + b"\0"))) + data

    def _sections(self, *flags):
        empty, described = self.pack("Q", 0), self.pack("Q", len(FORMAT)) + FORMAT.encode()
        tracing = b"\x17\x08Dtracing0.6\0" + self.pack("BBI", self.order == ">", 8, 4096)
        tracing += b"header_page\0" + empty + b"header_event\0" + empty + self.pack("II", 0, 1)
        tracing += b"test\0" + self.pack("I", 1) + described + self.pack("IIQ", 0, 0, 0)
        names = self.pack("II", 2, self.attr_bytes)
        for an_id, name in (1, "test:probe"), (2, self.second):
            names += self.attrs[an_id - 1] + self.pack("I", 1) + self._text(name) + self.pack("Q", an_id)
        texts = {3: self._text("db1"), 4: self._text("6.12.0"), 6: self._text("s390x")}
        return {1: padded(tracing), **texts, 12: names, **dict.fromkeys(sorted(flags), bytes(24))}

    def as_file(self, *flags):
        """`flags` are further sections: 24 for a folder, 27 for compression."""
        sections, data = self._sections(*flags), b"".join(self.records)
        entries = b"".join(attr + self.pack("QQ", 104 + 8 * at, 8) for at, attr in enumerate(self.attrs))
        start, bitmap = 120 + len(entries), sum(1 << section for section in sections)
        header = self.pack(
            "9Q", 0x32454C4946524550, 104, self.attr_bytes + 16, 120, len(entries), start, len(data), 0, 0
        )
        table, at = b"", start + len(data) + 16 * len(sections)
        for section in sections.values():
            table, at = table + self.pack("QQ", at, len(section)), at + len(section)
        return (
            header
            + self.pack("6Q", bitmap, 0, 0, 0, 1, 2)
            + entries
            + data
            + table
            + b"".join(sections.values())
        )

    def as_pipe(self):
        sections = self._sections()
        start = [self.record(abi.ATTR, attr + self.pack("Q", at)) for at, attr in enumerate(self.attrs, 1)]
        start += [self.record(abi.TRACING_DATA, self.pack("II", len(sections[1]), 0)), sections.pop(1)]
        start += [
            self.record(abi.FEATURE, self.pack("Q", number) + data) for number, data in sections.items()
        ]
        return self.pack("QQ", 0x32454C4946524550, 16) + b"".join(start + self.records)


def busy(**options):
    """Two CPUs, whose buffers are written in turn."""
    recording = Recording(**options)
    recording.comm(0, 10, b"server")
    for turn in range(0, 40, 10):
        for cpu in 0, 1:
            for time in range(100 + turn + cpu, 110 + turn, 2):
                recording.probe(time, cpu, -time, b"n%d" % time, bytes([10, 0, cpu, time]), state=1 + cpu)
            recording.sample(time, cpu, chain=[2**64 - 512, 0x401000, 0x402000])
    return recording
