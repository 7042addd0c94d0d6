"""What of a document can be told without drawing."""

from collections.abc import Iterator

from bperf_gui.report.document import Chapter, Document, Section


def told_chapters(document: Document, full: bool) -> Iterator[tuple[Chapter, bool]]:
    """Each with whether it is of the appendix. A request becomes a sentence, and only in a full report."""
    for chapters, is_appendix in (document.evidence, False), (document.appendix if full else (), True):
        for chapter in chapters:
            sections = [_in_words(section, full) for section in chapter.sections]
            if sections := [section for section in sections if section.sentences or section.table]:
                yield chapter._replace(sections=sections), is_appendix


def _in_words(section: Section, full: bool) -> Section:
    captions = [f"{request.title}. {request.caption}" for request in section.requests if full]
    return section._replace(sentences=[*section.sentences, *captions])
