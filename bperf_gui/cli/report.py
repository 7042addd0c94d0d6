"""A document in the terminal."""

from bperf_gui.cli.output import print_table, print_text
from bperf_gui.inference.findings.finding import Verdict
from bperf_gui.report.document import VERDICT_WORDS, Answer, Chapter, Document, Tone, checks_by_reason
from bperf_gui.report.text.charts import chart_lines
from bperf_gui.report.text.sections import told_chapters

_COLOURS = {Tone.ALARM: 31, Tone.GOOD: 32, Tone.MUTED: None}


def print_document(document: Document, full: bool) -> None:
    """Its warnings are left to standard error, and its gate to the caller."""
    print_text(f"{document.title}: {document.scope}")
    for note in document.notes:
        print_text(note)
    first, *others = document.answers
    print_answer(first)
    if lines := chart_lines(document.chart):
        _print_heading(lines[0])
        print("\n".join(f"  {line}" for line in lines[1:]))
    for answer in others:
        print_answer(answer)
    for caution in document.cautions:
        print()
        print_text(caution, bold=True)
    for chapter, _ in told_chapters(document, full):
        _print_chapter(chapter)
    for verdict in (Verdict.NOT_DETECTED, Verdict.CANNOT_TELL) if full else ():
        if checks := checks_by_reason(document, verdict):
            _print_heading(VERDICT_WORDS[verdict])
            for label, text in checks:
                print_text(f"{label}: {text}", 2)
    if not full:
        print()
        print_text(f"{document.closing} For the rest: `--full`, or `--html FILE`.".strip())


def _print_heading(title: str) -> None:
    print()
    print_text(title, bold=True)


def print_answer(answer: Answer) -> None:
    print()
    kind = f"{answer.kind}  [{answer.id}]" if answer.id else answer.kind
    print_text(kind, bold=True, colour=_COLOURS[answer.tone])
    print_text(answer.title, bold=True)
    width = max((len(fact.label) for fact in answer.facts), default=0)
    for label, text in answer.facts:
        print_text(text, 2, label=f"{label:<{width}}  ")


def _print_chapter(chapter: Chapter) -> None:
    _print_heading(chapter.title)
    for place, section in enumerate(chapter.sections):
        if place:
            print()
        if section.title:
            print_text(section.title, 2, bold=True)
        for sentence in section.sentences:
            print_text(sentence, 2)
        if section.table:
            print_table(*section.table, range(section.text_columns), 2)
        for note in section.notes:
            print_text(note, 2)
