import errno
import gc
import os
import shutil
import subprocess
import sys
import textwrap
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

from bperf_gui.support.cache import seal as cache_seal
from bperf_gui.support.cache.store import Cache
from bperf_gui.support.errors import BperfError
from tests.support.unprivileged import as_plain_user, open_folder

RECORD = np.dtype([("time", "i8"), ("cpu", "i2"), ("slot", "i8", (3,)), ("name", "S5")], align=True)
NUMBERS = np.arange(50_000)


@pytest.fixture(autouse=True)
def root(tmp_path, monkeypatch):
    (tmp_path / "tmp").mkdir()
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "cache"))
    monkeypatch.setenv("TMPDIR", str(tmp_path / "tmp"))
    monkeypatch.delenv("BPERF_CACHE_LIMIT", raising=False)
    return tmp_path / "cache/bperf"


class Builder:
    def __init__(self, size=1000):
        self.calls, self.content = 0, b"x" * size

    def __call__(self, folder):
        self.calls += 1
        (folder / "inner").mkdir()
        (folder / "inner/file").write_bytes(self.content)


def in_child(code):
    start = "import os, numpy as np\nfrom bperf_gui.support.cache.store import Cache\ncache = Cache()\n"
    return subprocess.Popen([sys.executable, "-c", start + textwrap.dedent(code)])


def files_in(folder):
    return [file for file in folder.rglob("*") if file.is_file()]


def labels():
    return [entry.label for entry in Cache().usage().entries]


def test_tables_come_back_with_the_same_type_and_values(tmp_path):
    records = np.zeros(70_000, RECORD)
    records["time"], records["slot"][:, 2], records["name"] = np.arange(70_000), -7, b"abc"
    spilled = np.memmap(tmp_path / "spill", "u2", "w+", shape=999)
    spilled[:] = 3
    packed = np.ones(3, [("a", "u1"), ("b", [("c", "f8")])])
    tables = {"odd": np.ones(3, bool), "records": records, "column": records["time"], "packed": packed}
    tables |= {"spilled": spilled, "empty": records[:0]}
    Cache().store("key", {"names": ["caf\udce9"], "first_ns": 2**62 + 1}, tables)

    stored = Cache().load("key")

    assert stored.meta == {"names": ["caf\udce9"], "first_ns": 2**62 + 1}
    assert list(stored.tables) == list(tables)
    for name, table in stored.tables.items():
        assert type(table) is np.ndarray
        assert table.flags.writeable and table.flags.aligned and table.flags.c_contiguous
        assert table.dtype == tables[name].dtype
        assert table.dtype.isalignedstruct == tables[name].dtype.isalignedstruct
        assert np.array_equal(table, tables[name])


def test_only_empty_tables():
    Cache().store("key", {}, {"empty": np.zeros(0, RECORD)})
    table = Cache().load("key").tables["empty"]
    assert (table.shape, table.dtype, table.flags.writeable) == ((0,), RECORD, True)


def test_changing_a_loaded_table_leaves_the_entry_alone():
    Cache().store("key", {}, {"numbers": NUMBERS})
    Cache().load("key").tables["numbers"][:] = 0
    assert np.array_equal(Cache().load("key").tables["numbers"], NUMBERS)


def test_a_second_store_replaces_the_first():
    for version in 1, 2:
        Cache().store("key", {"version": version}, {})
    assert Cache().load("key").meta == {"version": 2}
    assert Cache().load("other") is None


def flip(file):
    before, data = file.stat(), bytearray(file.read_bytes())
    data[len(data) // 2] ^= 1
    file.write_bytes(data)
    return before


SPOILERS = {
    "cut": lambda file: os.truncate(file, 100),
    "emptied": lambda file: os.truncate(file, 0),
    "removed": lambda file: file.unlink(),
    "one bit": flip,
}


@pytest.mark.parametrize("spoil", SPOILERS.values(), ids=SPOILERS)
@pytest.mark.parametrize("which", [0, 1])
def test_spoiled_tables_are_absent_and_can_be_stored_again(root, spoil, which):
    Cache().store("key", {}, {"numbers": NUMBERS})
    spoil(sorted(files_in(root))[which])
    assert Cache().load("key") is None
    Cache().store("key", {}, {"numbers": NUMBERS})
    assert np.array_equal(Cache().load("key").tables["numbers"], NUMBERS)


@pytest.mark.parametrize(
    "spoil", [*SPOILERS.values(), lambda file: file.with_name("extra").touch()], ids=[*SPOILERS, "added"]
)
def test_a_spoiled_folder_is_built_again(spoil):
    build = Builder()
    with Cache() as cache:
        file = cache.folder("key", build) / "inner/file"
    spoil(file)
    for _ in range(2):
        with Cache() as cache:
            assert [file.read_bytes() for file in files_in(cache.folder("key", build))] == [build.content]
    assert build.calls == 2


def test_data_is_read_only_when_its_stamp_cannot_be_trusted(root, tmp_path, monkeypatch):
    read, checksum = [], cache_seal._checksum
    monkeypatch.setattr(cache_seal, "_checksum", lambda file: read.append(file) or checksum(file))
    Cache().store("key", {}, {"numbers": NUMBERS})
    assert Cache().load("key") and not read

    root.rename(tmp_path / "backup")
    shutil.copytree(tmp_path / "backup", root)
    assert Cache().load("key") and Cache().load("key") and len(read) == 1

    monkeypatch.setattr(cache_seal, "_boot", lambda: "after a power cut")
    assert Cache().load("key") and Cache().load("key") and len(read) == 2


def test_a_disabled_cache_neither_reads_nor_leaves_anything(root, tmp_path):
    build = Builder()
    with Cache(enabled=False) as cache:
        assert cache.folder("key", build) == cache.folder("key", build)
        cache.store("key", {}, {"numbers": NUMBERS})
        assert cache.scratch() != cache.scratch()
    assert build.calls == 1
    assert not root.exists() and not list((tmp_path / "tmp").iterdir())
    Cache().store("key", {}, {})
    assert Cache(enabled=False).load("key") is None


def test_scratch_goes_with_a_forgotten_cache():
    cache = Cache()
    scratch = cache.scratch()
    assert scratch.is_dir()
    del cache
    gc.collect()
    assert not scratch.exists()


def test_an_unwritable_cache_still_gives_folders(monkeypatch):
    with open_folder() as home:
        home.chmod(0o555)
        monkeypatch.setenv("XDG_CACHE_HOME", str(home))
        monkeypatch.delenv("TMPDIR")
        with as_plain_user(), Cache() as cache:
            folder = cache.folder("key", Builder())
            assert (folder / "inner/file").exists() and home not in folder.parents
            cache.store("key", {}, {"numbers": NUMBERS})
            assert cache.load("key") is None
            assert (cache.usage().total, cache.clear()) == (0, 0)


def test_a_failed_build_leaves_nothing(root):
    def build(folder):
        Builder()(folder)
        raise BperfError("bad archive")

    cache = Cache()
    with pytest.raises(BperfError, match="bad archive"):
        cache.folder("key", build)
    assert not files_in(root)


def test_a_build_that_fills_the_disk_is_tried_elsewhere(root):
    def build(folder, full=root):
        if full in folder.parents:
            raise OSError(errno.ENOSPC, "No space left on device")
        Builder()(folder)

    with Cache() as cache:
        assert (cache.folder("key", build) / "inner/file").exists()
        with pytest.raises(BperfError, match=r"a\.zip.*No space left.*XDG_CACHE_HOME"):
            cache.folder("other", lambda folder: build(folder, root.parents[-1]), label="a.zip")


def test_a_write_that_fails_half_way_leaves_no_entry(root):
    child = in_child("""
        import resource
        resource.setrlimit(resource.RLIMIT_FSIZE, (100_000, 100_000))
        cache.store("key", {}, {"numbers": np.arange(50_000)})
    """)
    assert child.wait() == 0
    assert not files_in(root)


def test_what_a_killed_process_leaves_is_ignored_and_swept(root):
    child = in_child("""
        def build(folder):
            (folder / "half").write_text("half")
            os.kill(os.getpid(), 9)
        cache.folder("key", build)
    """)
    assert child.wait() == -9
    (half,) = files_in(root)
    with Cache() as cache:
        assert [file.name for file in files_in(cache.folder("key", Builder()))] == ["file"]
    assert not half.exists()


def test_scratch_in_use_is_not_swept():
    with Cache() as one, Cache() as other:
        scratch = one.scratch()
        other.scratch()
        other.clear()
        assert scratch.is_dir()


def test_threads_share_one_build():
    build = Builder()
    with Cache() as cache, ThreadPoolExecutor(8) as pool:
        assert len(set(pool.map(lambda _: cache.folder("key", build), range(32)))) == 1
    assert build.calls == 1


def test_processes_that_build_evict_and_clear_at_once_all_read_right(monkeypatch):
    monkeypatch.setenv("BPERF_CACHE_LIMIT", "20K")
    code = """
        for turn in range(150):
            key = turn % 4
            with Cache() as cache:
                folder = cache.folder(str(key), lambda into: (into / "file").write_text(str(key) * 5000))
                cache.store(str(key), {}, {"numbers": np.full(600, key)})
                stored = cache.load(str(key))
                if turn % 7 == 0:
                    cache.clear()
                assert stored is None or stored.tables["numbers"].tolist() == [key] * 600
                assert (folder / "file").read_text() == str(key) * 5000
    """
    children = [in_child(code) for _ in range(3)]
    assert [child.wait() for child in children] == [0, 0, 0]


def test_the_least_recently_used_goes_first(monkeypatch):
    monkeypatch.setenv("BPERF_CACHE_LIMIT", "1.3M")
    cache = Cache()
    for key in "abc":
        cache.store(key, {}, {"numbers": NUMBERS}, label=key)
    for entry in cache.usage().entries:
        os.utime(entry.path, (0, ord(entry.label)))
    cache.load("a")
    cache.store("d", {}, {"numbers": NUMBERS}, label="d")
    assert sorted(labels()) == ["a", "c", "d"]
    assert 3 * NUMBERS.nbytes < cache.usage().total <= cache.usage().limit


def test_what_is_larger_than_the_limit_serves_and_evicts_nothing(monkeypatch):
    monkeypatch.setenv("BPERF_CACHE_LIMIT", "10k")
    with Cache() as cache:
        cache.store("small", {}, {}, label="small")
        cache.store("large", {}, {"numbers": NUMBERS})
        assert (cache.folder("large", Builder(20_000)) / "inner/file").exists()
    assert labels() == ["small"]


def test_clearing_spares_compiled_code_and_what_is_in_use(root):
    (root / "kernels").mkdir(parents=True)
    (root / "kernels/code.nbc").write_bytes(bytes(77))
    with Cache() as user:
        user.folder("key", Builder(), label="in use")
        user.store("key", {}, {"numbers": NUMBERS})
        stored = user.load("key")
        assert Cache().clear() > NUMBERS.nbytes
        assert labels() == ["in use"]
    assert np.array_equal(stored.tables["numbers"], NUMBERS)
    Cache().clear()
    assert (Cache().usage().total, Cache().usage().compiled_code) == (0, 77)


@pytest.mark.parametrize(
    ("text", "size"), [("500M", 500 << 20), (" 2 GiB", 2 << 30), ("1.5kb", 1536), ("0", 0), ("", 10 << 30)]
)
def test_the_limit_as_people_write_it(monkeypatch, text, size):
    monkeypatch.setenv("BPERF_CACHE_LIMIT", text)
    assert Cache().limit == size


def test_a_limit_that_is_no_size(monkeypatch):
    monkeypatch.setenv("BPERF_CACHE_LIMIT", "lots")
    with pytest.raises(BperfError, match="BPERF_CACHE_LIMIT is 'lots'"):
        Cache()
