"""Facts as plain data, and as the rich text that shows them. Only this file writes markup."""

import html
import re
from collections.abc import Callable, Sequence
from typing import NamedTuple

from PySide6.QtGui import QFontMetrics

from bperf_gui.gui.widgets.theme import Colours
from bperf_gui.support.units import printable

TO_WAKER = "waker"
"""The target of the link to a wait's waker. A target that is a number is a thread."""

_LONGEST_VALUE = 2000
_MARK_PX, _GAP_PX = 14, 14
_BEFORE_UNIT = re.compile(r"(?<=\d) (?=.?s\b)")


class Fact(NamedTuple):
    label: str
    value: str = ""
    note: str = ""
    """A quieter line below."""
    colour: str = ""
    """Of a mark before the label."""
    thread: int | None = None
    """The label is a link to this thread."""


class Link(NamedTuple):
    target: str
    text: str


class DetailsSection(NamedTuple):
    title: str
    facts: Sequence[Fact] = ()
    remark: str = ""
    grid: Sequence[Sequence[str]] = ()
    """A row of headings, and then rows of a label and a figure under each heading."""
    links: Sequence[Link] = ()


class Page(NamedTuple):
    title: str
    subtitle: str
    sections: Sequence[DetailsSection]
    waker: str = ""
    """The thread that ended the wait that the page is about."""


def as_html(pages: Sequence[Page], colours: Colours, metrics: QFontMetrics, width: int) -> str:
    def fits(fact: Fact) -> bool:
        needed = metrics.horizontalAdvance(fact.label + fact.value) + _GAP_PX
        return needed + (_MARK_PX if fact.colour else 0) <= width

    return "<hr>".join(
        f'<div style="font-size:large; font-weight:600">{_text(page.title)}</div>'
        f'<div style="color:{colours.muted}">{_text(page.subtitle)}</div>'
        + (_link(Link(TO_WAKER, f"Go to {page.waker}, which ended it"), colours) if page.waker else "")
        + "".join(_section(section, colours, fits) for section in page.sections)
        for page in pages
    )


def _text(text: str) -> str:
    return html.escape(printable(text if len(text) <= _LONGEST_VALUE else f"{text[:_LONGEST_VALUE]}…"))


def _link(link: Link, colours: Colours) -> str:
    anchor = f'<a href="{link.target}" style="color:{colours.accent}">{_text(link.text)}</a>'
    return f'<div style="margin-top:4px; margin-bottom:4px">{anchor}</div>'


def _section(section: DetailsSection, colours: Colours, fits: Callable[[Fact], bool]) -> str:
    title = f'<div style="margin-top:10px; margin-bottom:2px; font-weight:600">{_text(section.title)}</div>'
    # The parts of one whole are read as a list, so they are all set alike.
    parts_fit = all(fits(fact) for fact in section.facts if fact.colour)
    tables = "".join(_fact(fact, colours, parts_fit and fits(fact)) for fact in section.facts)
    tables += _table(_grid(section.grid, colours))
    remark = f'<div style="color:{colours.muted}">{_text(section.remark)}</div>'
    links = "".join(_link(link, colours) for link in section.links)
    return (title if section.title else "") + tables + (remark if section.remark else "") + links


def _fact(fact: Fact, colours: Colours, in_one_line: bool) -> str:
    """A label never wraps beside its value: that goes below it instead."""
    label, value = _text(fact.label), _text(fact.value)
    if fact.thread is not None and fact.thread >= 0:
        label = f'<a href="{fact.thread}" style="color:{colours.accent}; text-decoration:none">{label}</a>'
    mark = f'<td width="{_MARK_PX - 2}" style="color:{fact.colour}">■</td>' if fact.colour else ""
    if in_one_line:
        rows = _table(
            f'<tr>{mark}<td>{label}</td><td align="right" style="white-space:nowrap">{value}</td></tr>'
        )
    else:
        rows = _table(f"<tr>{mark}<td>{label}</td></tr>") + _indented(value, colours.text)
    return rows + _indented(_BEFORE_UNIT.sub("&nbsp;", _text(fact.note)), colours.muted)


def _indented(text: str, colour: str) -> str:
    return _table(
        f'<tr><td style="padding-left:{_MARK_PX + 1}px; color:{colour}">{text}</td></tr>' if text else ""
    )


def _table(rows: str) -> str:
    """Each fact has its own, as a long note would otherwise narrow the column of the labels."""
    return f'<table width="100%" cellspacing="0" cellpadding="1">{rows}</table>' if rows else ""


def _grid(grid: Sequence[Sequence[str]], colours: Colours) -> str:
    if not grid:
        return ""
    headings, *rows = grid

    def cells(texts: Sequence[str], colour: str) -> str:
        style = f"color:{colour}; font-size:small; white-space:nowrap"
        return "".join(f'<td align="right" style="{style}">{_text(text)}</td>' for text in texts)

    return f"<tr>{cells(headings, colours.muted)}</tr>" + "".join(
        f'<tr><td colspan="{len(headings)}">{_text(label)}</td></tr><tr>{cells(values, colours.text)}</tr>'
        for label, *values in rows
    )
