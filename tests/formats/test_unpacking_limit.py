"""What is compressed within a trace may unpack no further than an archive may."""

import gzip
import zlib

import pytest

from bperf_gui.formats.perf import abi
from bperf_gui.inputs import archives
from bperf_gui.inputs.packing import zstd_module
from bperf_gui.support.errors import BperfError
from tests.formats.perf.writer import Recording, busy
from tests.formats.test_perfetto import WHOLE, serialized
from tests.formats.text.reading import ftrace
from tests.opening import state_of

LIMIT = 4 << 20


def perf(size):
    recording = busy()
    recording.records += [Recording().record(abi.ID_INDEX + 1, bytes(60_000))] * (size // 60_000)
    recording.compress(piece=1 << 24)
    return recording.as_file(27)


def perfetto(size, field="compressed_packets", compress=zlib.compress):
    packets = serialized({"synchronization_marker": bytes(size // 8)})
    return WHOLE + serialized({field: compress(packets)}) * 8


def atrace(size):
    return b"TRACE:\n" + zlib.compress(ftrace("e: x=1").encode() + b" " * size + b"\n", 9)


MAKERS = {
    "perf.data": perf,
    "perfetto": perfetto,
    "perfetto with zstd": lambda size: perfetto(size, "zstd_compressed_packets", zstd_module().compress),
    "perfetto of empty packets": lambda size: (
        WHOLE + serialized({"compressed_packets": zlib.compress(b"\x0a\x00" * (size // 256))})
    ),
    "atrace": atrace,
}


@pytest.fixture(autouse=True)
def low_limit(monkeypatch):
    monkeypatch.setattr(archives, "ALWAYS_ALLOWED", LIMIT)


@pytest.mark.parametrize("make", MAKERS.values(), ids=MAKERS)
def test_a_trace_past_the_limit_is_refused(tmp_path, make):
    (tmp_path / "within").write_bytes(make(LIMIT // 2))
    assert state_of(tmp_path / "within").event_count
    (tmp_path / "past").write_bytes(make(2 * LIMIT))
    with pytest.raises(BperfError, match="past: unpacks to more than 500 times its size"):
        state_of(tmp_path / "past")


def test_packing_it_again_does_not_multiply_the_limit(tmp_path):
    padded = perfetto(2 * LIMIT) + serialized({"synchronization_marker": bytes(LIMIT // 100)})
    (tmp_path / "plain").write_bytes(padded)
    assert state_of(tmp_path / "plain").event_count
    (tmp_path / "packed").write_bytes(gzip.compress(padded))
    with pytest.raises(BperfError, match="unpacks to more than"):
        state_of(tmp_path / "packed")
