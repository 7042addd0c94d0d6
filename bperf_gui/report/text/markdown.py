"""A document as GitHub's Markdown, for a pull request or a job's summary."""

import re
from collections.abc import Iterator

from bperf_gui.inference.findings.finding import Verdict
from bperf_gui.report.document import VERDICT_WORDS, Answer, Chapter, Document, Table, Tone, checks_by_reason
from bperf_gui.report.text.charts import chart_lines
from bperf_gui.report.text.sections import told_chapters
from bperf_gui.support.units import printable

_MARKS = {Tone.ALARM: "🔴", Tone.GOOD: "🟢", Tone.MUTED: "⚪"}
# Markup anywhere; what would begin a link; and what would begin a list.
_MARKUP = re.compile(r"[\\`*_\[\]<>&|#~$]|:(?=//)|(?<=www)\.|^[-+=]|(?<=^\d)[.)](?= )", re.IGNORECASE)
_CODE = re.compile("`([^`]+)`")


def markdown_of(document: Document, full: bool = False) -> str:
    return "\n\n".join(_blocks(document, full)) + "\n"


def _plain(text: str) -> str:
    # No backslash stops a forge from notifying the user of that name.
    return _MARKUP.sub(r"\\\g<0>", printable(text).strip()).replace("@", "@\N{ZERO WIDTH SPACE}")


def _prose(text: str) -> str:
    def piece(part: str) -> str:
        """It keeps the blanks at its ends."""
        return part.replace(part.strip(), _plain(part), 1) if part.strip() else part

    parts = _CODE.split(printable(text).strip())
    # Two spans that touched would make a longer fence, and the second could then escape it.
    return "".join(
        f"`{part}`" if at % 2 else piece(part) or (" " if 0 < at < len(parts) - 1 else "")
        for at, part in enumerate(parts)
    )


def _blocks(document: Document, full: bool) -> Iterator[str]:
    yield f"## {_plain(document.title)}"
    yield _plain(f"{document.scope}.")
    yield from (f"> {_prose(note)}" for note in document.notes)
    if document.gate:
        yield from _answer(document.gate)
    first, *others = document.answers
    yield from _answer(first)
    if lines := chart_lines(document.chart):
        fence = "`" * max(3, 1 + max(map(len, re.findall("`+", "".join(lines))), default=0))
        yield "\n".join([f"{fence}text", *lines, fence])
    for answer in others:
        yield from _answer(answer)
    yield from (f"**Caution:** {_prose(said)}" for said in (*document.cautions, *document.warnings))
    chapters = list(told_chapters(document, full))
    for chapter in (chapter for chapter, is_appendix in chapters if not is_appendix):
        yield f"#### {_plain(chapter.title)}"
        yield from _sections(chapter)
    if document.closing:
        yield _prose(document.closing)
    if document.origin:
        yield f"<sub>{_plain(' '.join(document.origin))}</sub>"
    if full:
        yield "<details><summary>Appendix</summary>"
        for chapter in (chapter for chapter, is_appendix in chapters if is_appendix):
            yield f"#### {_plain(chapter.title)}"
            yield from _sections(chapter)
        for verdict in Verdict.NOT_DETECTED, Verdict.CANNOT_TELL:
            if checks := checks_by_reason(document, verdict):
                yield f"#### {VERDICT_WORDS[verdict]}"
                yield "\n".join(f"- **{_plain(label)}:** {_prose(text)}" for label, text in checks)
        yield "</details>"


def _answer(answer: Answer) -> Iterator[str]:
    yield f"### {_MARKS[answer.tone]} {_plain(answer.kind)}" + (f" (`{answer.id}`)" if answer.id else "")
    yield f"**{_prose(answer.title)}**"
    if answer.facts:
        yield "\n".join(f"- **{label}:** {_prose(text)}" for label, text in answer.facts)


def _sections(chapter: Chapter) -> Iterator[str]:
    for section in chapter.sections:
        if section.title:
            yield f"**{_plain(section.title)}**"
        yield from map(_prose, section.sentences)
        if section.table:
            yield _table(section.table, section.text_columns)
        yield from map(_prose, section.notes)


def _table(table: Table, text_columns: int) -> str:
    rule = ["---" if at < text_columns else "--:" for at in range(len(table.columns))]
    rows = [list(map(_plain, table.columns)), rule, *(list(map(_plain, row)) for row in table.rows)]
    return "\n".join(f"| {' | '.join(row)} |" for row in rows)
