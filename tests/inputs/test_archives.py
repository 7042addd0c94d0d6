import bz2
import gzip
import lzma
import random
import tarfile

import pytest

from bperf_gui.inputs import archives
from bperf_gui.inputs.sources import locate
from bperf_gui.support.cache.store import Cache
from bperf_gui.support.errors import BperfError, Cancelled
from bperf_gui.support.progress import Progress
from tests.formats.shelves import METADATA, STREAM, TEXT, ctf_members, put, tar_of, zip_of

PACKERS = {
    "zip": zip_of,
    "tar": tar_of,
    **{kind: lambda *what, kind=kind: tar_of(*what, f"w:{kind}") for kind in ("gz", "xz", "bz2")},
}
COMPRESSORS = [gzip.compress, lzma.compress, bz2.compress]


@pytest.fixture
def cache(tmp_path, monkeypatch):
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "cache"))
    with Cache() as cache:
        yield cache


@pytest.fixture
def find(cache):
    return lambda path: locate(path, cache, Progress())


def content_of(source):
    return {file.name: file.read_bytes() for file in source.parts[0].iterdir()}


@pytest.mark.parametrize("pack", PACKERS.values(), ids=PACKERS)
def test_an_archive_of_a_session(find, tmp_path, pack):
    litter = {"__MACOSX/s/load-4/kernel/metadata": METADATA, "s/load-4/kernel/._metadata": b"\0\5\x16\7"}
    source = find(pack(tmp_path / "s.dat", ctf_members("s/load-4") | litter))
    assert content_of(source) == {"metadata": METADATA, "channel_0": STREAM}
    assert (source.shown_as, source.warnings) == (f"{tmp_path}/s.dat/load-4", ())
    assert source.explain(f"{source.parts[0]}/channel_0: cut") == f"{source.shown_as}/kernel/channel_0: cut"


@pytest.mark.parametrize("compress", [*COMPRESSORS, lambda data: gzip.compress(lzma.compress(data))])
def test_a_compressed_file(find, tmp_path, compress):
    source = find(put(tmp_path / "trace", compress(TEXT)))
    assert (source.format, source.parts[0].read_bytes()) == ("ftrace-text", TEXT)
    assert source.explain(f"{source.parts[0]}: line 3") == f"{tmp_path}/trace: line 3"


def test_a_zip_made_on_windows(find, tmp_path):
    members = {name.replace("/", "\\"): data for name, data in ctf_members("load-4").items()}
    assert content_of(find(zip_of(tmp_path / "s.zip", members)))["channel_0"] == STREAM


def test_an_archive_is_unpacked_once_and_again_when_it_changes(find, tmp_path):
    archive, reports = zip_of(tmp_path / "s.zip", {"trace": TEXT}), []
    first = find(archive)
    with Cache() as later, Cache(enabled=False) as disabled:
        assert locate(archive, later, Progress(lambda *report: reports.append(report))) == first
        assert not reports
        assert locate(archive, disabled, Progress()).fingerprint == first.fingerprint
    changed = find(zip_of(archive, {"trace": TEXT * 2}))
    assert changed.fingerprint != first.fingerprint and changed.parts[0].read_bytes() == TEXT * 2


def test_cancelled_unpacking_leaves_nothing(cache, tmp_path):
    progress = Progress(lambda *_: progress.cancel())
    with pytest.raises(Cancelled):
        locate(tar_of(tmp_path / "s.tar", ctf_members("s")), cache, progress)
    assert not [file for file in cache.path.rglob("*") if file.is_file()]


def test_no_member_of_a_tar_lands_or_leads_outside(find, tmp_path):
    outside = put(tmp_path / "outside/precious", b"mine").parent
    climbing = "../" * 20 + str(outside)[1:]
    members = {
        f"{outside}/absolute": b"x",
        f"{climbing}/climbing": b"x",
        "door": (tarfile.SYMTYPE, str(outside)),
        "door/through": b"x",
        "back": (tarfile.SYMTYPE, climbing),
        "here": (tarfile.SYMTYPE, "."),
        "here/up": (tarfile.SYMTYPE, ".."),
        "chain": (tarfile.SYMTYPE, "here/here/../.."),
        "hard": (tarfile.LNKTYPE, f"{outside}/precious"),
        "harder": (tarfile.LNKTYPE, f"{climbing}/precious"),
        "./hard": b"x",
        "device": (tarfile.CHRTYPE, ""),
        "pipe": (tarfile.FIFOTYPE, ""),
        "n" * 300: b"x",
    }
    source = find(tar_of(tmp_path / "s.tar", members | ctf_members("t")))
    assert {file.name: file.read_bytes() for file in outside.iterdir()} == {"precious": b"mine"}
    tree = source.parts[0].parents[1]
    for path in tree.rglob("*"):
        assert path.resolve().is_relative_to(tree) and (path.is_file() or path.is_dir())


def test_no_member_of_a_zip_lands_outside(find, tmp_path):
    climbing = "../" * 20 + str(tmp_path)[1:]
    names = f"{tmp_path}/escaped", f"{climbing}/escaped", f"{climbing}/escaped".replace("/", "\\")
    assert find(zip_of(tmp_path / "s.zip", dict.fromkeys(names, b"x") | ctf_members("t"))).format == "ctf"
    assert not (tmp_path / "escaped").exists()


def test_links_within_an_archive_are_followed(find, tmp_path):
    members = {
        "t/kernel/metadata": (tarfile.SYMTYPE, "../../.kept/metadata"),
        ".kept/metadata": METADATA,
        "t/kernel/channel_0": STREAM,
        "t/kernel/channel_1": (tarfile.LNKTYPE, "t/kernel/channel_0"),
    }
    source = find(tar_of(tmp_path / "s.tar", members))
    assert content_of(source) == {"metadata": METADATA, "channel_0": STREAM, "channel_1": STREAM}


@pytest.mark.parametrize("compress", [gzip.compress, lzma.compress])
def test_a_cut_file_keeps_its_start_with_a_warning(find, tmp_path, compress):
    packed = compress(TEXT)
    source = find(put(tmp_path / "trace", packed[: len(packed) * 3 // 4]))
    kept = source.parts[0].read_bytes()
    assert TEXT.startswith(kept) and len(kept) > len(TEXT) // 4
    assert source.warnings == (
        f"{tmp_path}/trace is cut short; only its first {len(kept):,} bytes could be unpacked",
    )


@pytest.mark.parametrize("kind", ["tar", "gz", "xz"])
def test_a_cut_tar_keeps_its_start_with_a_warning(find, tmp_path, kind):
    archive = PACKERS[kind](tmp_path / "s", ctf_members("t"))
    source = find(put(archive, archive.read_bytes()[:4000]))
    kept = content_of(source)["channel_0"]
    assert STREAM.startswith(kept) and len(kept) > 2000
    assert "cut short" in source.warnings[0] and "t/kernel/channel_0" in source.warnings[0]


@pytest.mark.parametrize("size", [1024, 1100])
def test_a_tar_cut_between_members_is_not_taken_for_whole(find, tmp_path, size):
    archive = tar_of(tmp_path / "s", ctf_members("t"))
    assert "cut short" in find(put(archive, archive.read_bytes()[:size])).warnings[0]


def test_a_wrong_checksum_is_told(find, tmp_path):
    packed = gzip.compress(tar_of(tmp_path / "s", ctf_members("t")).read_bytes(), compresslevel=0)
    source = find(put(tmp_path / "s", packed.replace(STREAM[100:110], bytes(10))))
    assert "checksum" in source.warnings[0]


def test_what_cannot_be_unpacked_gets_one_line(find, tmp_path):
    whole = zip_of(tmp_path / "s.zip", ctf_members("t")).read_bytes()
    entry = whole.index(b"PK\x01\x02")
    cases = {
        "damaged or cut short": whole[:3000],
        "encrypted": whole[: entry + 8] + b"\1" + whole[entry + 9 :],
        "cannot be read here": whole[: entry + 10] + b"\x09" + whole[entry + 11 :],
        "is damaged": b"\x1f\x8b\x08" + bytes(7) + b"\xff" * 50,
        "not a trace": gzip.compress(b"Dear diary"),
        "more than 3 deep": gzip.compress(gzip.compress(gzip.compress(gzip.compress(TEXT)))),
    }
    for number, (cause, data) in enumerate(cases.items()):
        with pytest.raises(BperfError, match=f"{number}.zip.*{cause}"):
            find(put(tmp_path / f"{number}.zip", data))


@pytest.mark.parametrize("pack", [*PACKERS.values(), lambda file, _: put(file, lzma.compress(TEXT * 60))])
def test_too_large_an_archive_is_refused(find, tmp_path, monkeypatch, pack):
    monkeypatch.setattr(archives, "MAX_UNPACKED", 1 << 20)
    with pytest.raises(BperfError, match="unpacks to more than"):
        find(pack(tmp_path / "s", {"a": bytes(600_000), "b": bytes(600_000)}))


def test_a_member_that_claims_to_be_huge_is_refused_unread(find, tmp_path):
    member = tarfile.TarInfo("huge")
    member.size = 4 << 30
    with pytest.raises(BperfError, match="unpacks to more than"):
        find(put(tmp_path / "s.tar.gz", gzip.compress(member.tobuf())))


@pytest.mark.parametrize("pack", [zip_of, tar_of])
def test_too_many_members_are_refused(find, tmp_path, monkeypatch, pack):
    monkeypatch.setattr(archives, "MAX_MEMBERS", 10)
    with pytest.raises(BperfError, match="more than 10 members"):
        find(pack(tmp_path / "s", {str(number): b"x" for number in range(11)}))


def test_an_unrelated_archive_in_the_folder_is_not_unpacked(cache, find, tmp_path):
    put(tmp_path / "t/trace")
    zip_of(tmp_path / "t/results.xlsx", {"sheet.xml": b"<row/>"})
    tar_of(tmp_path / "t/source.tar.gz", {"main.c": b"int main;"}, "w:gz")
    assert find(tmp_path / "t").format == "ftrace-text"
    assert not cache.usage().entries


@pytest.mark.parametrize("pack", PACKERS.values(), ids=PACKERS)
def test_rotten_archives_give_a_trace_or_a_refusal(tmp_path, pack):
    chance, refusals = random.Random(1), 0
    whole = pack(tmp_path / "whole", ctf_members("é" * 60)).read_bytes().rstrip(b"\0")
    for _ in range(40):
        data = bytearray(whole)
        for _ in range(chance.randint(1, 3)):
            data[chance.randrange(-300, 600)] = chance.randrange(256)
        file = put(tmp_path / "folder/rotten", data)
        with Cache(enabled=False) as cache:
            try:
                assert locate(chance.choice([file, file.parent]), cache, Progress()).format == "ctf"
            except BperfError as error:
                assert "folder" in str(error) and "\n" not in str(error)
                refusals += 1
    assert refusals
