import struct

import pytest

from bperf_gui.formats.ctf.errors import UnsupportedLayout
from bperf_gui.formats.ctf.metadata import MAX_METADATA_BYTES
from bperf_gui.support.errors import BperfError
from bperf_gui.support.progress import Progress
from tests.formats.ctf.reading import assert_same, compiled, everything, reference
from tests.formats.ctf.writer import Trace, in_packets, ticks

PLAIN = """/* CTF 1.8 */
typealias integer { size = 8; } := u8;
trace { major = 1; minor = 8; byte_order = le; };
"""
TSDL, CTF2 = Trace().metadata(), Trace(version=2).metadata()
DOUBLING = "".join(f"struct s{n + 1} {{ struct s{n} a; struct s{n} b; }};" for n in range(40))
CHAIN = "".join(f"struct s{n + 1} {{ struct s{n} a; }};" for n in range(2000))


def trace_of(folder, metadata, data):
    folder.mkdir(exist_ok=True)
    (folder / "metadata").write_bytes(metadata.encode() if isinstance(metadata, str) else metadata)
    (folder / "stream").write_bytes(data)
    return folder


def event(members):
    return f'{PLAIN} event {{ name = "e"; fields := struct {{ {members} }}; }};'


FORMS = {
    "bare": TSDL.removeprefix("/* CTF 1.8 */"),
    "no newline after the signature": TSDL.replace("*/\n", "*/"),
    "CRLF and a byte-order mark": "\ufeff" + TSDL.replace("\n", "\r\n"),
    "packets": in_packets(TSDL),
    "big-endian packets": in_packets(TSDL, big=True),
    "packets and zeros": in_packets(TSDL) + bytes(5000),
    "CTF 2 in packets": in_packets(CTF2, major=2),
}


@pytest.mark.parametrize("form", FORMS)
def test_metadata_is_read_in_each_form(tmp_path, form):
    (seen,) = everything(compiled(trace_of(tmp_path, FORMS[form], Trace().packet(ticks([5])))))

    assert seen.fields == {"number": 5, "note": "tick"}


def test_the_rarer_syntax_of_tsdl_means_what_it_means_to_babeltrace(tmp_path):
    metadata = r"""/* CTF 1.8 */
    typealias integer { size = 0x10; /* } */ align = 010; signed = TRUE; } := unsigned short; // native
    typealias integer { size = 8; signed = false; } := int;
    trace { major = 1; minor = 8; byte_order = network; };
    env { note = "/* no comment */ integer { \" }"; };
    typedef int pair[2];
    enum kind { small, "large" = 5 ... 6, last, };
    variant either { int small; unsigned short large; string last; };
    struct point { int x, y; };
    event {
        name = "odd\tname"; loglevel = 3; model.emf.uri = "x";
        context := struct { int count; };
        fields := struct {
            typealias int := local;
            enum kind _tag;
            variant either <_tag> value;
            pair grid[event.context.count];
            struct point inner;
            local counted[inner.y];
            floating_point { exp_dig = 8; mant_dig = 24; align = 8; } real;
        };
    };"""
    folder = trace_of(
        tmp_path / "trace", metadata, bytes([2, 6, 255, 254, 1, 2, 3, 4, 9, 1, 7, 0x7F, 0x80, 0, 0])
    )

    (seen,) = events = everything(compiled(folder))

    assert seen.kind.name == "odd\tname"
    assert seen.fields == {
        "count": 2, "tag": 6, "value": {"large": -2}, "grid": [[1, 2], [3, 4]],
        "inner": {"x": 9, "y": 1}, "counted": [7], "real": "inf",
    }  # fmt: skip
    with reference(folder, tmp_path / "scratch") as other:
        assert_same(events, everything(other))


def test_perfs_converter_gives_the_machine_and_each_events_cpu(tmp_path):
    wide = "integer { size = 64; align = 1; map = clock.perf_clock.value; }"
    metadata = f"""{PLAIN} env {{ machine = "armv7l"; tracer_name = "perf"; }};
        clock {{ name = perf_clock; }};
        stream {{ event.header := struct {{ u8 id; {wide} timestamp; }}; }};
        event {{ name = "sched:a"; id = 3; fields := struct {{ u8 perf_tid; u8 perf_cpu; }}; }};"""
    reader = compiled(trace_of(tmp_path, metadata, struct.pack("<BQBBBQBB", 3, 10, 7, 2, 3, 20, 8, 5)))

    assert (reader.architecture, *reader.census(Progress())[1:]) == ("armv7l", 10, 20, [2, 5])
    assert [(one.cpu, one.thread[0]) for one in everything(reader)] == [(2, 7), (5, 8)]


def test_countless_empty_elements_do_not_hang_the_decoder(tmp_path):
    metadata = event("integer { size = 64; } n; struct { } none[n][n][n];")

    assert compiled(trace_of(tmp_path, metadata, b"\x7f" * 80)).census(Progress()).counts.tolist() == [10]


UNUSABLE = {
    "it is empty": b"",
    "is empty": bytes(4096),
    "ends in the middle": TSDL[:700],
    "cut short at byte 700": in_packets(TSDL)[:700],
    "packet at byte 512 is damaged": in_packets(TSDL)[:512] + b"x" * 512,
    "cut short or is not JSON": CTF2[:700],
    "nested more than": "/* CTF 1.8 */ typealias " + "struct { " * 200_000,
    "types are nested": "typealias " + "enum : " * 5000,
    "are nested more": "\x1e" + "[" * 200_000,
    "48 deep": f"{PLAIN} struct s0 {{ u8 a; }}; {CHAIN}",
    "more than 10,000 fields": f"{PLAIN} struct s0 {{ u8 a; }}; {DOUBLING}",
    "'u9' is not declared": event("u9 a;"),
    "two fields are named": event("u8 a; u8 a;"),
    "not a power of two": event("integer { size = 8; align = 3; } a;"),
    "repeated": TSDL + 'event { name = "again"; id = 0; };',
    "frequency": TSDL.replace("freq = 1000000000", "freq = 0"),
    "one trace block": "env { a = 1; };",
}


@pytest.mark.parametrize("cause", UNUSABLE)
def test_unusable_metadata_gets_one_line_with_the_file_and_the_cause(tmp_path, cause):
    with pytest.raises(BperfError) as raised:
        compiled(trace_of(tmp_path, UNUSABLE[cause], b"data"))

    said = str(raised.value)
    assert said.startswith(str(tmp_path / "metadata")) and cause in said and "\n" not in said
    assert not isinstance(raised.value, UnsupportedLayout)


def test_huge_metadata_is_refused_unread(tmp_path):
    with (trace_of(tmp_path, TSDL, b"data") / "metadata").open("r+b") as file:
        file.truncate(MAX_METADATA_BYTES + 1)

    with pytest.raises(BperfError, match="larger than 32 MiB"):
        compiled(tmp_path)


def test_a_layout_that_the_interpreter_lacks_is_left_to_babeltrace(tmp_path):
    stream = "stream { packet.context := struct { u8 size; }; };"
    metadata = event("u8 data[stream.packet.context.size];").replace("event {", f"{stream} event {{")
    folder = trace_of(tmp_path / "trace", metadata, bytes([2, 8, 9]))

    with pytest.raises(UnsupportedLayout, match=r"metadata: .*'size'"):
        compiled(folder)
    with reference(folder, tmp_path / "scratch") as other:
        assert [one.fields for one in everything(other)] == [{"data": [8, 9]}]
