"""A report as plain data. The terminal, the window, the PDF, the web page and Markdown each show one.

All text is plain, but that what stands between backticks is code. Titles and cells are plain throughout.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from enum import StrEnum
from typing import TYPE_CHECKING, NamedTuple

from bperf_gui.inference.findings.finding import Example, Verdict
from bperf_gui.inference.findings.plots import AnyPlot

if TYPE_CHECKING:
    from bperf_gui.behaviour.flames.tree import Flame

VERDICT_WORDS = {
    Verdict.DETECTED: "Detected",
    Verdict.NOT_DETECTED: "Not detected",
    Verdict.CANNOT_TELL: "Cannot tell",
}


class Tone(StrEnum):
    ALARM = "alarm"
    GOOD = "good"
    MUTED = "muted"


class Table(NamedTuple):
    columns: list[str]
    rows: list[list[str]]


class Fact(NamedTuple):
    label: str
    text: str


class Answer(NamedTuple):
    """One thing that was found, or that nothing was."""

    tone: Tone
    kind: str
    """A few words above the title, such as the antipattern's name."""
    title: str
    """A sentence."""
    facts: list[Fact]
    id: str = ""
    """The indicator's, for `--fail-on`."""
    example: Example | None = None
    stretch: Example | None = None
    """Of an incident: all of its time."""


class ShownRequest(NamedTuple):
    title: str
    caption: str
    example: Example
    """With its path."""
    span_ns: int | None = None
    """The length of its time axis, where that is not its own."""


class Section(NamedTuple):
    """Its parts are shown in this order. A form that cannot draw leaves out the plots and the flame graph."""

    id: str
    title: str = ""
    sentences: Sequence[str] = ()
    plots: Sequence[AnyPlot] = ()
    table: Table | None = None
    text_columns: int = 1
    """The table's first so many columns hold words, and the others figures."""
    kinds: Sequence[str] = ()
    """Where each row is a kind of request: its name."""
    examples: Sequence[Example | None] = ()
    """By row, where they have any: a request that shows it."""
    requests: Sequence[ShownRequest] = ()
    """To choose from. Where there is little room, the first stands for all."""
    flame: "Flame | None" = None
    notes: Sequence[str] = ()
    """Small print."""


class Chapter(NamedTuple):
    """A card in the window, a fold on the web page, and a heading elsewhere."""

    id: str
    title: str
    sections: Sequence[Section]
    gist: str = ""
    """Stands for it while it is folded."""
    verdict: Verdict | None = None


@dataclass(frozen=True)
class Document:
    kind: str
    """Such as "Performance report"."""
    title: str
    scope: str
    """What was analysed, in a line."""
    answers: Sequence[Answer]
    """The weightiest first. There is always one."""
    chart: AnyPlot | None = None
    """It goes with the first answer."""
    cautions: Sequence[str] = ()
    """What changes the meaning of the answers."""
    warnings: Sequence[str] = ()
    evidence: Sequence[Chapter] = ()
    closing: str = ""
    """What else was checked."""
    appendix: Sequence[Chapter] = ()
    checks: Sequence[Chapter] = ()
    """The indicators that found nothing, or cannot tell. Print gives only each one's gist."""
    origin: Sequence[str] = ()
    """When and where it was recorded."""
    notes: Sequence[str] = ()
    """The user's, by paragraph."""
    lossy_loads: frozenset[int] = frozenset()
    """Plots mark them."""
    gate: Answer | None = None
    """A file begins with it. In a terminal it comes last, where a log ends."""


def facts_of(*pairs: tuple[str, str]) -> list[Fact]:
    """Those that have a text."""
    return [Fact(label, text) for label, text in pairs if text]


def joined(*sentences: str | None) -> str:
    return " ".join(filter(None, sentences))


def capitalised(text: str) -> str:
    return text[:1].upper() + text[1:]


def checks_by_reason(document: Document, verdict: Verdict) -> list[Fact]:
    """Indicators that say the same share a line."""
    titles: dict[str, list[str]] = {}
    for check in document.checks:
        if check.verdict == verdict:
            titles.setdefault(check.gist, []).append(check.title)
    return [Fact(", ".join(names), reason) for reason, names in titles.items()]
