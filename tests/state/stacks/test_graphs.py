"""The tree of a flame graph, its layout, and the files that it goes out as."""

import gzip
from xml.etree import ElementTree

import numpy as np
import pytest

from bperf_gui.behaviour.flames.threads import Time, flame_of_threads
from bperf_gui.behaviour.flames.tree import ROOT, Flame, FrameRole, Label
from bperf_gui.report.flames.files import write_flame
from bperf_gui.report.flames.folded import folded_lines
from bperf_gui.report.flames.layout import FlameLayout
from tests.state.stacks.printing import Script

MS = 1e6


@pytest.fixture
def flame(tmp_path, opened):
    """From stacks, outermost first, and their milliseconds."""

    def make(times):
        script, stacks = Script(), [stack for stack, count in times.items() for _ in range(count)]
        for at, stack in enumerate(stacks):
            script.sample(1000 * at, 11, *stack.split(",")[::-1])
        file = tmp_path / f"{len(list(tmp_path.iterdir()))}.txt"
        return flame_of_threads(opened(script.write(file)), Time.ON_CPU)

    return make


def table(flame, functions):
    return {flame.labels[one.label].name: (one.total / MS, one.own / MS) for one in functions}


def test_a_recursive_function_counts_once(flame):
    graph = flame({"main,walk,walk,hash": 3, "main,walk": 2, "main,hash": 1})
    assert table(graph, graph.functions()) == {"shop": (6, 0), "main": (6, 0), "walk": (5, 2), "hash": (4, 4)}
    walk, hashing = ([label.name for label in graph.labels].index(name) for name in ("walk", "hash"))
    assert table(graph, graph.callers(hashing)) == {"walk": (3, 3), "main": (1, 1)}
    assert table(graph, graph.callees(walk)) == {"hash": (3, 3)}


def test_what_grew_is_as_wide_as_its_growth_and_fits_its_caller(flame):
    before, after = flame({"main,parse": 4, "main,gone": 2}), flame({"main,parse": 5, "main,lock": 9})
    grown = after.against(before)
    assert list(folded_lines(grown)) == [
        "shop;main;gone 2000000 0",
        "shop;main;lock 0 9000000",
        "shop;main;parse 4000000 5000000",
    ]
    boxes = FlameLayout(grown).boxes(ROOT, 100)
    assert [(grown.label_of(box.node).name, round(box.left), round(box.right)) for box in boxes[2:]] == [
        ("main", 0, 100),
        ("lock", 0, 90),
        ("parse", 90, 100),
    ]
    assert FlameLayout(before.against(after)).is_empty


def test_what_grew_inside_a_frame_that_shrank_takes_no_room(flame):
    before = flame({"main,old,a": 6, "main,new,b,c": 1})
    after = flame({"main,old,x,y": 2, "main,new,b,c": 9})
    grown = after.against(before)
    assert [grown.label_of(box.node).name for box in FlameLayout(grown).boxes(ROOT, 100)][3:] == [
        "new",
        "b",
        "c",
    ]


def test_the_boxes_of_a_million_stacks_follow_the_width():
    count = 1_000_000
    parents = np.full(count + 1, -1)
    parents[1:1001] = ROOT
    parents[1001:] = np.arange(count - 1000) % 1000 + 1
    own = np.append(np.zeros(1001), np.ones(count - 1000))
    layout = FlameLayout(
        Flame(
            [Label("f", FrameRole.PROGRAM)], parents, np.zeros(count + 1, int), np.zeros(count + 1, int), own
        )
    )
    assert len(layout.boxes(ROOT, 2500, 2)) == 1 + 1000
    assert len(layout.boxes(500, 2500, 2)) == 2 + 999
    assert len(layout.boxes(ROOT, 1000, 2)) == 1


def test_text_from_a_trace_stays_text(flame, tmp_path):
    graph = flame({"main,<script>&a;b\x1b": 4})
    write_flame(graph, "<b>", tmp_path / "flame.svg")
    picture = ElementTree.parse(tmp_path / "flame.svg")
    assert "<script>&a;b�" in [one.text for one in picture.iterfind(".//{*}text")]
    assert list(folded_lines(graph)) == ["shop;main;<script>&a:b� 4000000"]


def numbers(data):
    value = shift = 0
    for byte in data:
        value, shift = value | (byte & 0x7F) << shift, shift + 7
        if byte < 0x80:
            yield value
            value = shift = 0


def message(data):
    fields, stream = {}, iter(data)
    for tag in numbers(stream):
        value = next(numbers(stream))
        fields.setdefault(tag >> 3, []).append(
            bytes(next(stream) for _ in range(value)) if tag & 7 else value
        )
    return fields


def test_a_profile_for_pprof_has_each_stack_innermost_first(flame, tmp_path):
    write_flame(flame({"main,parse": 4, "main": 1}), "", tmp_path / "cpu.pb.gz")
    profile = message(gzip.decompress((tmp_path / "cpu.pb.gz").read_bytes()))
    strings = [text.decode() for text in profile[6]]
    functions = {one[1][0]: strings[one[2][0]] for one in map(message, profile[5])}
    locations = {one[1][0]: functions[message(one[4][0])[1][0]] for one in map(message, profile[4])}
    samples = {
        tuple(locations[at] for at in numbers(one[1][0])): list(numbers(one[2][0]))
        for one in map(message, profile[2])
    }
    assert samples == {("parse", "main", "shop"): [4 * MS], ("main", "shop"): [MS]}
    assert [strings[0], strings[message(profile[1][0])[2][0]]] == ["", "nanoseconds"]
