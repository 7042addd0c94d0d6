"""Stripped Go binaries, one for each form of the table. Their code is blanked, but for the probed calls."""

import random
import shutil
import subprocess
from pathlib import Path

import numpy as np
import pytest

from bperf_gui.recording.runtimes.go_sites import CannotProbe, find_sites
from bperf_gui.symbols.code import Binary
from bperf_gui.symbols.elf import copy_without_code, read_elf
from bperf_gui.symbols.go_files import keep_go_table, kept_path, read_go_table
from bperf_gui.symbols.go_names import go_function
from bperf_gui.symbols.go_table import Source
from bperf_gui.symbols.search import Mapped
from bperf_gui.tables.goroutine_kinds import Happening, Primitive
from bperf_gui.tables.origin import Origin


@pytest.fixture(scope="module")
def binaries(tmp_path_factory):
    folder = tmp_path_factory.mktemp("go")
    subprocess.run(["tar", "-xf", Path(__file__).with_name("go-binaries.tar.xz"), "-C", folder], check=True)
    return folder / "go-binaries"


def kept(binary, folder):
    with binary.open("rb") as source, (folder / "copy").open("wb") as target:
        copy_without_code(source, target, True)
    keep_go_table(read_elf(binary), folder / "copy")
    return folder / "copy"


def last_functions(file, binary):
    """The program's own code comes last."""
    elf = read_elf(binary)
    (code,) = (segment for segment in elf.segments if segment.is_code)
    end = read_go_table(elf).text.stop - code.address + code.offset
    named = Binary(Mapped("/app"), [read_elf(file)]).functions(np.arange(end - 512, end))
    return {tuple((function.name, function.line, function.origin) for function in found) for found in named}


@pytest.mark.parametrize("version", ["1.15", "1.17", "1.19-pie", "1.26"])
def test_a_stripped_binary_and_its_copy_give_inlined_functions_and_lines(binaries, version, tmp_path):
    found = last_functions(binaries / version, binaries / version)
    locking = [stack for stack in found if len(stack) > 1 and stack[-2][0] == "sync.(*Mutex).Lock"]
    assert {(stack[-2][2], stack[-1]) for stack in locking} == {
        (Origin.RUNTIME, ("main.add", 9, Origin.PROGRAM))
    }
    assert last_functions(kept(binaries / version, tmp_path), binaries / version) == found


def test_without_its_inlined_calls_a_function_gets_no_line_of_another(binaries, tmp_path):
    content, trees = (binaries / "1.26").read_bytes(), read_go_table(read_elf(binaries / "1.26")).data.trees
    (tmp_path / "app").write_bytes(content.replace(trees, bytes(len(trees))))
    found = last_functions(tmp_path / "app", binaries / "1.26")
    assert {len(stack) for stack in found if stack} == {1}
    assert {stack[0][1] for stack in found if stack and stack[0][0] == "main.add"} <= {None, *range(8, 13)}


def test_a_damaged_table_never_raises(binaries, tmp_path):
    chance, content = random.Random(1), bytearray((binaries / "1.17").read_bytes())
    table = read_go_table(read_elf(binaries / "1.17"))
    start = content.index(table.data.table)
    for _ in range(3000):
        content[start + 64 + chance.randrange(len(table.data.table) - 64)] = chance.randrange(256)
    (tmp_path / "app").write_bytes(content)
    copy = kept(binaries / "1.17", tmp_path)
    kept_path(copy).write_bytes(kept_path(copy).read_bytes()[:-9])
    assert last_functions(tmp_path / "app", binaries / "1.17")
    assert last_functions(copy, binaries / "1.17") == {()}


@pytest.mark.parametrize(
    ("function", "file", "root", "origin"),
    [
        ("net/http.serve", "/usr/local/go/src/net/http/server.go", "/usr/local/go/src/", Origin.RUNTIME),
        ("net/http.serve", "net/http/server.go", "", Origin.RUNTIME),
        ("shop/store.Get", "shop/store/store.go", "", Origin.PROGRAM),
        ("shop/log.Print", "/src/shop/log/log.go", "/usr/local/go/src/", Origin.PROGRAM),
        ("example.com/db.Query", "/go/pkg/mod/example.com/db@v1.2.3/db.go", "/go/src/", Origin.LIBRARY),
        ("example.com/db.Query", "example.com/db@v0.0.0-20240101-abc/db.go", "", Origin.LIBRARY),
        ("example.com/db.Query", "/src/vendor/example.com/db/db.go", "/go/src/", Origin.LIBRARY),
        ("example.com/shop/api.Get", "example.com/shop/api/get.go", "", Origin.PROGRAM),
    ],
)
def test_the_standard_library_and_modules_are_not_the_programs_own(function, file, root, origin):
    assert go_function(Source(function, file, 1), root).origin == origin


def sites_in(path):
    with path.open("rb") as file:
        return find_sites(read_elf(path), file)


@pytest.mark.parametrize("version", ["1.19-pie", "1.26"])
def test_probes_go_only_on_calls(binaries, version):
    sites, content = sites_in(binaries / version), (binaries / version).read_bytes()
    assert {content[site.offset] for site in sites} == {0xE8}
    assert {(site.primitive, site.happening) for site in sites} == {
        (primitive, happening)
        for primitive in (Primitive.SEMAPHORE, Primitive.CHANNEL)
        for happening in (Happening.PARK, Happening.WAKE)
    }


def test_a_runtime_that_differs_is_not_probed_at_all(binaries, tmp_path):
    path = Path(shutil.copy(binaries / "1.26", tmp_path))
    content = bytearray(path.read_bytes())
    content[sites_in(path)[0].offset + 1] ^= 1
    path.write_bytes(content)
    with pytest.raises(CannotProbe, match="semacquire1"):
        sites_in(path)
