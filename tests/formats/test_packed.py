"""Traces in zstd and lz4 files."""

import io
import random
import tarfile

import lz4.frame
import pytest

from bperf_gui.inputs.packing import zstd_module
from tests.formats.binary_fuzzing import mutated
from tests.formats.text.reading import ftrace

TEXT = "".join(ftrace(f"e: x={time}", time) for time in range(9000)).encode()


def in_a_tar(data):
    with tarfile.open(fileobj=(buffer := io.BytesIO()), mode="w") as archive:
        (member := tarfile.TarInfo("trace.txt")).size = len(data)
        archive.addfile(member, io.BytesIO(data))
    return buffer.getvalue()


@pytest.mark.parametrize("compress", [zstd_module().compress, lz4.frame.compress], ids=["zstd", "lz4"])
class TestPacked:
    def test_whole(self, bperf, tmp_path, compress):
        forms = compress(TEXT), compress(in_a_tar(TEXT)), compress(TEXT[:999]) + compress(TEXT[999:])
        for number, data in enumerate(forms):
            (file := tmp_path / str(number)).write_bytes(data)
            facts = bperf("info", file, "--json").json
            assert (facts["events"], facts["warnings"]) == (9000, [])

    def test_cut(self, bperf, tmp_path, compress):
        (file := tmp_path / "cut").write_bytes(compress(TEXT)[:-200])
        facts = bperf("info", file, "--json").json
        assert 4000 < facts["events"] < 9000
        assert any("is cut short; only its first" in warning for warning in facts["warnings"])

    def test_mutated(self, bperf, tmp_path, compress):
        for seed in range(20):
            (file := tmp_path / str(seed)).write_bytes(mutated(compress(TEXT[:5000]), random.Random(seed)))
            assert bperf("info", file).status in (0, 2)
