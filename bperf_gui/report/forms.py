"""Writes a document into files."""

import dataclasses
import re
from collections.abc import Mapping
from enum import StrEnum
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple

from bperf_gui.report.files import text_file

if TYPE_CHECKING:
    from bperf_gui.report.document import Document


class Form(StrEnum):
    """Each value is a file's usual suffix."""

    PDF = "pdf"
    HTML = "html"
    MARKDOWN = "md"


class Cover(NamedTuple):
    """What the user adds to a report."""

    title: str = ""
    notes: str = ""


def with_cover(document: "Document", cover: Cover) -> "Document":
    """The study's name moves below the user's title. A blank line in the notes begins a paragraph."""
    notes = [
        " ".join(paragraph.split()) for paragraph in re.split(r"\n\s*\n", cover.notes) if paragraph.strip()
    ]
    document = dataclasses.replace(document, notes=notes)
    if title := " ".join(cover.title.split()):
        return dataclasses.replace(document, title=title, scope=f"{document.title}: {document.scope}")
    return document


def write_forms(document: "Document", files: Mapping[Form, Path], full: bool = False) -> None:
    """A web page always has the appendix, folded. The others have it if `full`."""
    for form, file in files.items():
        if form == Form.PDF:
            from bperf_gui.report.pdf.writing import write_pdf

            write_pdf(document, file, full)
            continue
        if form == Form.HTML:
            from bperf_gui.report.html.page import html_of

            text = html_of(document)
        else:
            from bperf_gui.report.text.markdown import markdown_of

            text = markdown_of(document, full)
        with text_file(file) as stream:
            stream.write(text)
