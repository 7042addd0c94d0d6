"""The reports that an analysis and a comparison can both write."""

from pathlib import Path
from typing import Protocol

from bperf_gui.api.arguments import PathLike, as_path
from bperf_gui.report.document import Document
from bperf_gui.report.forms import Cover, Form, with_cover, write_forms


class _Reportable(Protocol):
    def _document(self, file: Path, with_appendix: bool) -> Document:
        """Refuses a file that cannot be written."""


def write_pdf(
    self: _Reportable, file: PathLike, *, title: str = "", notes: str = "", full: bool = False
) -> None:
    """With `full`, it has the appendix."""
    _write(self, Form.PDF, as_path(file), Cover(title, notes), full)


def write_html(self: _Reportable, file: PathLike, *, title: str = "", notes: str = "") -> None:
    _write(self, Form.HTML, as_path(file), Cover(title, notes), full=True)


def write_markdown(
    self: _Reportable, file: PathLike, *, title: str = "", notes: str = "", full: bool = False
) -> None:
    _write(self, Form.MARKDOWN, as_path(file), Cover(title, notes), full)


def _write(self: _Reportable, form: Form, file: Path, cover: Cover, full: bool) -> None:
    write_forms(with_cover(self._document(file, full), cover), {form: file}, full)
