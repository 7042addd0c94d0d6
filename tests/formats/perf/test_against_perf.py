"""Real recordings, with `perf script` as the oracle."""

import lzma
from pathlib import Path

import pytest

from tests.formats.perf.oracle import differences, printed

DATA = Path(__file__).parent / "data"


@pytest.fixture
def recorded(tmp_path):
    def unpacked(name):
        (file := tmp_path / f"{name}.data").write_bytes(
            lzma.decompress((DATA / f"{name}.data.xz").read_bytes())
        )
        return file

    return unpacked


@pytest.mark.parametrize("name", sorted(file.name.partition(".")[0] for file in DATA.iterdir()))
def test_every_field_of_every_event(recorded, tmp_path, name):
    assert differences(recorded(name), tmp_path) == []


def test_the_jvm_is_named_from_the_recording_and_from_its_text(bperf, recorded, tmp_path):
    file, text = recorded("java-server"), tmp_path / "text.txt"
    text.write_bytes(printed(file, "--show-task-events"))
    for trace in file, text:
        assert {one["tid"]: one["name"] for one in bperf("threads", trace, "--json").json["threads"]}[
            1348
        ] == "java"
    assert (
        bperf("info", file, "--json").json["events_by_name"]
        == bperf("info", text, "--json").json["events_by_name"]
    )
