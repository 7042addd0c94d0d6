"""A document in which every text is one that a traced program, or its client, might have chosen."""

import dataclasses

import numpy as np

from bperf_gui.behaviour.flames.tree import Flame, FrameRole, Label
from bperf_gui.inference.findings.finding import PathStep
from bperf_gui.inference.findings.plots import Edge, Graph, Node, Part, StackedBars
from bperf_gui.report.document import Chapter, Fact, Section, ShownRequest, Table

MARKUP = "<b>x</b>&amp;"
NAMES = [
    MARKUP,
    "W" * 300,
    "new\nline\x1b\u202e",
    "</script><script>window.hit=1</script><!--",
    "\"'><img src=x onerror=window.hit=1>",
    "a|b [link](http://shop.test) ![picture](x) www.shop.test @team",
    "`a``<i>b</i>` ``` **c**",
]


def flame_of(names):
    """Each name is called by the root."""
    labels = [Label("all", FrameRole.PROCESS), *(Label(name, FrameRole.PROGRAM, name) for name in names)]
    parents = np.array([-1] + [0] * len(names))
    own = np.array([0.0] + [1e6] * len(names))
    return Flame(labels, parents, np.arange(len(labels)), np.ones(len(labels), int), own)


def hostile(document):
    answer, all_of_them = document.answers[0], " ".join(NAMES)
    threads = [*NAMES, *(f"worker {at}" for at in range(100 - len(NAMES)))]
    steps = [PathStep(name, "running", at * 1000, at * 1000 + 1000) for at, name in enumerate(threads)]
    example = dataclasses.replace(answer.example, start_ns=0, end_ns=100_000, path=steps, waterfall=[])
    graph = Graph(MARKUP, [Node(name, [name]) for name in NAMES[2:5]], [Edge(0, 1, MARKUP)], MARKUP)
    sections = [
        Section("words", MARKUP, NAMES, [graph], Table([MARKUP, "Mean"], [[name, "1 ms"] for name in NAMES])),
        Section("request", requests=[ShownRequest(MARKUP, all_of_them, example)], notes=NAMES),
        Section("flame", flame=flame_of(NAMES)),
    ]
    return dataclasses.replace(
        document,
        title=MARKUP + NAMES[3],
        scope=all_of_them,
        notes=NAMES[3:],
        answers=[answer._replace(kind=MARKUP, title=NAMES[4], facts=[Fact("Why", all_of_them)])],
        chart=StackedBars(MARKUP, "", "ms", ["```"], [Part(name, [1.0]) for name in NAMES[3:]]),
        warnings=NAMES,
        evidence=[Chapter("hostile", NAMES[4], sections, all_of_them)],
    )
