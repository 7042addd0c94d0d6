"""What the window hears when the process that draws a PDF fails."""

import os
from functools import partial

import pytest
from PySide6.QtCore import QThread

import bperf_gui
from bperf_gui.report.files import check_writable
from bperf_gui.report.pdf.child import draw_in_child
from bperf_gui.support.errors import BperfError


def test_its_refusal_comes_back_whole(tmp_path):
    file = tmp_path / "nö where" / "report.pdf"
    with pytest.raises(BperfError) as refusal:
        draw_in_child(file, partial(check_writable, file))
    assert str(refusal.value) == f"{file}: cannot be written, as there is no folder {file.parent}"


def test_its_death_names_the_file(tmp_path):
    with pytest.raises(BperfError, match=r"report\.pdf: not written.* status 9"):
        draw_in_child(tmp_path / "report.pdf", partial(os._exit, 9))


def test_a_qt_thread_of_the_users_has_a_child_draw(sample, tmp_path, qtbot, monkeypatch):
    monkeypatch.setattr("bperf_gui.report.pdf.pages.render", lambda *_: pytest.fail("drawn in this process"))
    with bperf_gui.analyze(sample("olb") / "load-1") as analysis:

        class Writer(QThread):
            def run(self):
                analysis.write_pdf(tmp_path / "report.pdf")

        writer = Writer()
        with qtbot.waitSignal(writer.finished, timeout=120_000):
            writer.start()
        writer.wait()
    assert (tmp_path / "report.pdf").read_bytes().startswith(b"%PDF")
