"""Renamed parts of sessions that an LTTng before 2.11 recorded, which names no session in its metadata."""

import struct

import pytest

from bperf_gui.inputs.finder import search
from bperf_gui.inputs.sources import traces_in
from bperf_gui.support.cache.store import Cache
from bperf_gui.support.progress import Progress


def part(folder, domain, boot, times, has_instance):
    folder.mkdir()
    header = "trace { packet.header := struct { u64 stream_instance_id; }; };" if has_instance else ""
    clock = f'clock {{ name = "monotonic"; uuid = "{boot}"; }};'
    (folder / "metadata").write_text(f'/* CTF 1.8 */ {header} env {{ domain = "{domain}"; }}; {clock}')
    start = struct.pack("<I20x", 0xC1FC1FC1) + bytes(8 if has_instance else 0)
    packets = (start + struct.pack("<4Q", begin, end, 1024, 1024) for begin, end in times)
    (folder / "channel_0").write_bytes(b"".join(packet.ljust(128, b"\0") for packet in packets))


@pytest.mark.parametrize("has_instance", [False, True])
def test_user_space_joins_the_kernel_trace_of_its_boot_and_its_time(tmp_path, has_instance):
    parts = {
        "first": ("kernel", "a", [(100, 150), (150, 200)]),
        "second": ("kernel", "a", [(300, 400)]),
        "with-first": ("ust", "a", [(180, 250)]),
        "with-second": ("ust", "a", [(290, 390)]),
        "later": ("ust", "a", [(500, 600)]),
        "other-boot": ("ust", "b", [(100, 200)]),
        "throughout": ("ust", "a", [(100, 400)]),
    }
    for name, described in parts.items():
        part(tmp_path / name, *described, has_instance)
    found = traces_in(search(tmp_path, Cache(enabled=False), Progress()))
    assert sorted(sorted(folder.name for folder in trace.source.parts) for trace in found) == [
        ["first", "with-first"],
        ["later"],
        ["other-boot"],
        ["second", "with-second"],
        ["throughout"],
    ]
