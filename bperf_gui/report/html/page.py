"""The page: its answers, and a fold for each chapter."""

import base64
import hashlib
from collections.abc import Iterator, Sequence
from importlib import resources

from bperf_gui import __version__
from bperf_gui.report.document import VERDICT_WORDS, Answer, Chapter, Document, Section
from bperf_gui.report.html.charts import chart_html
from bperf_gui.report.html.flames import flame_html
from bperf_gui.report.html.markup import paragraph, plain, prose
from bperf_gui.report.html.requests import request_anchor, requests_html
from bperf_gui.support.units import plural

MOST_BYTES = 5_000_000
_MOST_ROWS, _MOST_POINTS, _MOST_BARS, _MOST_FRAMES = 500, 3000, 600, 20_000
_LONGEST_CELL = 400


def html_of(document: Document) -> str:
    """Where it would be too large, tables, plots, waterfalls and flame graphs lose their least parts."""
    detail = 1.0
    while len((page := "".join(_Page(document, detail).parts())).encode()) >= MOST_BYTES and detail > 1e-4:
        detail /= 3
    return page


def _asset(name: str) -> str:
    return resources.files(__package__).joinpath(name).read_text(encoding="utf-8")


class _Page:
    def __init__(self, document: Document, detail: float) -> None:
        self._document = document
        self._rows, self._points, self._bars, self._frames = (
            max(int(most * detail), 1) for most in (_MOST_ROWS, _MOST_POINTS, _MOST_BARS, _MOST_FRAMES)
        )
        self._anchors = {
            request_anchor(request.example)
            for chapter in document.evidence
            for section in chapter.sections
            for request in section.requests
        }

    def parts(self) -> Iterator[str]:
        document, script = self._document, _asset("page.js")
        digest = base64.b64encode(hashlib.sha256(script.encode()).digest()).decode()
        # Should a name ever slip through as markup, it can still run nothing and fetch nothing.
        policy = (
            f"default-src 'none'; style-src 'unsafe-inline'; script-src 'sha256-{digest}'; "
            "base-uri 'none'; form-action 'none'"
        )
        yield (
            '<!DOCTYPE html>\n<html lang="en"><head><meta charset="utf-8">'
            f'<meta http-equiv="Content-Security-Policy" content="{policy}">'
            '<meta name="viewport" content="width=device-width, initial-scale=1">'
            f"<title>{plain(document.title)} · B-Perf</title><style>{_asset('page.css')}</style></head>"
            f'<body><main><header><p class="kind">B-Perf · {document.kind}</p>'
            f"<h1>{plain(document.title)}</h1>"
            f'<p class="note">{plain(" ".join([f"{document.scope}.", *document.origin]))}</p>'
        )
        yield from (paragraph(note, "own") for note in self._first(document.notes))
        yield "</header>"
        yield from self._body()
        yield f'<footer class="note">Made by B-Perf {__version__}.</footer></main>'
        yield f"<script>{script}</script></body></html>\n"

    def _first(self, texts: Sequence[str]) -> list[str]:
        left_out = len(texts) - self._rows
        return [*texts[: self._rows], *([f"And {left_out:,} more."] if left_out > 0 else [])]

    def _body(self) -> Iterator[str]:
        document = self._document
        first, *others = document.answers
        yield from map(self._answer, filter(None, [document.gate, first]))
        if document.chart:
            yield chart_html(document.chart, document.lossy_loads, self._points, wide=True)
        yield from map(self._answer, others)
        yield from (
            paragraph(text, "caution") for text in self._first([*document.cautions, *document.warnings])
        )
        for chapter in document.evidence:
            yield from self._chapter(chapter, is_open=True)
        for title, chapters in ("Appendix", document.appendix), ("Other checks", document.checks):
            if chapters:
                yield f"<h2>{title}</h2>"
            if chapters is document.checks and document.closing:
                yield paragraph(document.closing, "note")
            for chapter in chapters:
                yield from self._chapter(chapter, is_open=False)

    def _answer(self, answer: Answer) -> str:
        facts = "".join(
            f"<dt>{plain(label)}</dt><dd>{prose(text)}</dd>" for label, text in answer.facts[: self._rows + 8]
        )
        return (
            f'<section class="answer {answer.tone}"><p class="kind">{plain(answer.kind)}</p>'
            f"<h2>{prose(answer.title)}</h2><dl>{facts}</dl></section>"
        )

    def _chapter(self, chapter: Chapter, is_open: bool) -> Iterator[str]:
        verdict = chapter.verdict
        yield (
            f"<details{' open' if is_open else ''}><summary>"
            + (f'<span class="verdict {verdict}">{VERDICT_WORDS[verdict]}</span>' if verdict else "")
            + f"<strong>{plain(chapter.title)}</strong>"
            + f'<span class="gist">{prose(chapter.gist)}</span></summary>'
        )
        for section in chapter.sections:
            yield from self._section(section)
        yield "</details>"

    def _section(self, section: Section) -> Iterator[str]:
        if section.title:
            yield f"<h3>{plain(section.title)}</h3>"
        yield from map(paragraph, self._first(section.sentences))
        if section.plots:
            lossy = self._document.lossy_loads
            plots = (
                chart_html(plot, lossy, self._points, wide=not section.plots[1:]) for plot in section.plots
            )
            yield f'<div class="plots">{"".join(plots)}</div>'
        yield from self._table(section)
        if section.requests:
            yield requests_html(section.requests, self._bars)
        if section.flame:
            yield flame_html(section.flame, self._frames)
        yield from (paragraph(note, "note") for note in self._first(section.notes))

    def _table(self, section: Section) -> Iterator[str]:
        if not section.table:
            return
        columns, rows = section.table

        def cells(tag: str, texts: Sequence[str]) -> str:
            looks = ("" if at < section.text_columns else ' class="figure"' for at in range(len(texts)))
            pairs = zip(looks, texts, strict=True)
            return "".join(f"<{tag}{look}>{plain(text, _LONGEST_CELL)}</{tag}>" for look, text in pairs)

        anchors = [example and request_anchor(example) for example in section.examples]
        yield f'<div class="scroll"><table><thead><tr>{cells("th", columns)}</tr></thead><tbody>'
        for at, row in enumerate(rows[: self._rows]):
            yield f"<tr>{cells('td', row)}"
            if anchors[at:] and anchors[at] in self._anchors:
                link = f'<button type="button" data-show="{anchors[at]}">Show one</button>'
                yield f'<td class="figure">{link}</td>'
            yield "</tr>"
        yield "</tbody></table></div>"
        if left_out := len(rows[self._rows :]):
            yield paragraph(f"Left out: {plural(left_out, 'more row')}.", "note")
