import datetime
import re
from dataclasses import replace
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

from bperf_gui.study.manifest import Manifest, read_manifest, write_manifest
from bperf_gui.support.errors import BperfError

FORMAT_1 = Path(__file__).parent / "fixtures/format-1.toml"
EXPECTED = Manifest(
    name="Shop, before the fix",
    process="shop",
    requests="events:begin,end,id",
    symbols="../build/shop.nm",
    loads={"quiet": 1, "busy/run 1": 16, "busiest.txt.gz": 64},
    thresholds={"share": 0.25, "count": 3.0},
    recording={
        "tracer": "lttng",
        "command": ["ab", "-c", "{load}"],
        "started": datetime.datetime(2026, 3, 14, 9, 15),
        "buffers": {"kernel": 4194304},
    },
)


@pytest.fixture
def file(tmp_path):
    return tmp_path / "study.toml"


def test_format_1_opens():
    manifest = read_manifest(FORMAT_1)
    assert (manifest, manifest.warnings) == (EXPECTED, ())


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "cp1252"])
@pytest.mark.parametrize("newline", ["\r\n", "\r"])
def test_as_editors_save_it(file, encoding, newline):
    file.write_text(FORMAT_1.read_text().replace("Shop", "Café"), encoding, newline=newline)
    assert read_manifest(file) == replace(EXPECTED, name="Café, before the fix")


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("", Manifest()),
        ("process = 812", Manifest(process="812")),
        ("```toml\nprocess =\xa0812\n```", Manifest(process="812")),
        ('Process = " shop "\nname = ""', Manifest(process="shop")),
        ('loads = [1, "2", 4.0]', Manifest(loads_in_order=(1, 2, 4))),
        ('loads = "1, 2,4"', Manifest(loads_in_order=(1, 2, 4))),
        ("loads = 8", Manifest(loads_in_order=(8,))),
        ('[loads]\na.txt = "4"\n"./b/" = 8', Manifest(loads={"a.txt": 4, "b": 8})),
        ('format = "1"\n[thresholds]\nshare = "0.5"', Manifest(thresholds={"share": 0.5})),
    ],
)
def test_as_people_type_it(file, text, expected):
    file.write_text(text)
    assert read_manifest(file) == expected


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("format = 2\nloads = true", "has format 2.*update B-Perf"),
        ("\nprocess = shop", 'line 2.*in quotes: "shop"'),
        ("process = “shop”", "line 1.*plain quotes"),
        ("process: shop", "line 1.*key = value"),
        ("loads = 1,2,4", r"line 1.*\[1, 2, 4\]"),
        ("[loads]\n16 users = 16", 'line 2.*"16 users"'),
        ("[loads]\na = 1\na = 2\n", "line 3.*twice"),
        ('name = "a"\nName = "b"', "twice"),
        ('symbols = "C:\\shop\\x"', "line 1.*single quotes"),
        ('name = "open', "line 1"),
        ("[loads]\na = 0", "load of 'a' must be a whole number"),
        ("[loads]\na = 1.5", "load of 'a' must be a whole number"),
        ("[loads]\na = true", "load of 'a' must be a whole number"),
        ('[loads]\na = 1\nprocess = "shop"', r"process stands under \[loads\]"),
        ("[thresholds]\nshare = nan", "threshold 'share' must be a plain number"),
        ("thresholds = 3", "thresholds must be a table"),
        ('process = ["a", "b"]', "process must be one text"),
        pytest.param("a = " + "[" * 5000, "nested too deeply", id="nested"),
        pytest.param("#" * (2 << 20), "larger than 1 MiB", id="huge"),
    ],
)
def test_a_mistake_is_named_with_its_fix(file, text, message):
    file.write_text(text)
    with pytest.raises(BperfError, match=f"^{re.escape(str(file))}: .*{message}"):
        read_manifest(file)


def test_a_mistyped_key_gets_the_near_one(file):
    file.write_text('proces = "shop"')
    (warning,) = read_manifest(file).warnings
    assert "'proces'" in warning and "did you mean 'process'" in warning


def test_a_new_file_states_its_format(file):
    write_manifest(file, EXPECTED)
    assert file.read_text().startswith("format = 1\n")
    assert read_manifest(file) == EXPECTED
    assert list(file.parent.iterdir()) == [file]


def test_saving_keeps_comments_and_unknown_keys(file):
    text = 'ticket = "OPS-7"\n' + FORMAT_1.read_text() + "\n[later]\nkey = 1\n"
    file.write_text(text)
    write_manifest(file, replace(EXPECTED, process="till", loads=EXPECTED.loads | {"quiet": 2}))
    assert file.read_text() == text.replace('"shop"', '"till"').replace("quiet = 1", "quiet = 2")


@pytest.mark.parametrize("text", ["format = 2", "process = shop"])
def test_what_is_not_understood_is_not_overwritten(file, text):
    file.write_text(text)
    with pytest.raises(BperfError, match="not overwritten"):
        write_manifest(file, EXPECTED)
    assert file.read_text() == text


def test_saving_where_there_is_no_folder(file):
    with pytest.raises(BperfError, match="cannot be written"):
        write_manifest(file / "study.toml", EXPECTED)


NAMES = st.text('ab."\\ é=#\x1b\n[', min_size=1, max_size=5).map(lambda name: f"x{name}x")
MANIFESTS = st.builds(
    Manifest,
    name=st.none() | NAMES,
    process=st.none() | NAMES,
    loads=st.dictionaries(NAMES | st.just("a.txt"), st.integers(1, 999), max_size=3),
    thresholds=st.dictionaries(NAMES, st.floats(-1e30, 1e30), max_size=2),
    recording=st.dictionaries(
        NAMES, NAMES | st.dictionaries(NAMES, st.lists(NAMES, max_size=2), max_size=2), max_size=2
    ),
)


@pytest.mark.parametrize(
    "start",
    [
        "",
        "loads = [1, 2]\n[Thresholds]\na = 1",
        "loads = {a.txt = 1}\nPROCESS = 7",
        "loads.a = 1\n[recording.x]\na = 1\n[thresholds]\nb = 2\n[recording.y]\na = 2",
        "[loads]\na.txt = 1\na.dat = 2\n[other]\nb = 1",
    ],
)
@given(manifests=st.lists(MANIFESTS, min_size=1, max_size=2))
def test_what_is_saved_is_read_back(tmp_path_factory, start, manifests):
    file = tmp_path_factory.getbasetemp() / "saved-again.toml"
    file.write_text(start)
    for manifest in manifests:
        write_manifest(file, manifest)
        assert read_manifest(file) == manifest


def test_what_could_not_be_read_back_is_not_saved(file):
    with pytest.raises(BperfError, match="not saved: the load of 'idle'"):
        write_manifest(file, Manifest(loads={"idle": 0}))
    assert not file.exists()


@pytest.mark.parametrize(
    ("text", "loads"),
    [
        ("loads = [\n  1,  # idle\n  # the usual\n  4,  # busy\n]\n", {"loads_in_order": (1, 8)}),
        ('[loads]\na.txt = 1  # idle\n"./b/" = 4  # busy\n', {"loads": {"a.txt": 1, "b": 8}}),
    ],
)
def test_a_changed_load_keeps_its_comment(file, text, loads):
    file.write_text(text := "format = 1\n" + text)
    write_manifest(file, Manifest(**loads))
    assert file.read_text() == text.replace("4", "8")


def test_comments_outlive_a_value_that_takes_another_form(file):
    file.write_text('name = "# none"\nloads = [\n  1,  # idle\n  4,  # busy\n]\n')
    write_manifest(file, Manifest(loads={"a": 1}))
    assert re.findall("#.*", file.read_text()) == ["# idle", "# busy"]
    assert read_manifest(file) == Manifest(loads={"a": 1})


def test_a_stray_byte_spoils_nothing_and_stays(file):
    file.write_bytes(content := 'format = 1\r\nname = "Café"\r\nprocess = "a" # '.encode() + b"\xb5s\r\n")
    assert read_manifest(file).name == "Café"
    write_manifest(file, Manifest(name="Café", process="b"))
    assert file.read_bytes() == content.replace(b'"a"', b'"b"')


def test_a_read_only_file_is_not_replaced(file):
    file.write_text("")
    file.chmod(0o444)
    with pytest.raises(BperfError, match="not saved: it is read-only"):
        write_manifest(file, EXPECTED)
    assert file.read_text() == ""
