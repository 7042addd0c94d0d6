"""The PDF reports, as poppler reads them."""

import dataclasses
import itertools
import os
import re
import subprocess
import sys
import xml.etree.ElementTree as ElementTree
from concurrent.futures import ThreadPoolExecutor

import pytest
from PySide6.QtGui import QColor, QImage, QPalette

from bperf_gui.inference.findings.plots import Band, Histogram, Mark, Part, Plot, Series, StackedBars
from bperf_gui.report.content.comparison import comparison_document
from bperf_gui.report.document import Chapter, Section, Table
from bperf_gui.report.forms import Cover, with_cover
from bperf_gui.report.html.page import html_of
from bperf_gui.report.palette import PATH_STATES
from bperf_gui.report.pdf.writing import write_pdf
from bperf_gui.report.text.markdown import markdown_of
from bperf_gui.study.study import Options
from bperf_gui.support.errors import BperfError
from bperf_gui.support.progress import Progress
from tests.opening import compare_studies
from tests.report.hostile import MARKUP, hostile

pytestmark = pytest.mark.usefixtures("qapp")


@pytest.fixture
def pdf(tmp_path):
    return tmp_path / "résumé 1.pdf"


def poppler(*command):
    return subprocess.run(command, capture_output=True, text=True, check=True).stdout


def pages(pdf):
    """Each as one line."""
    return [" ".join(page.split()) for page in poppler("pdftotext", "-layout", pdf, "-").split("\f")[:-1]]


def assert_well_set(pdf, runs_on=False):
    """Every page has its number, and every word is within the margins and clear of the others."""
    texts = pages(pdf)
    for place, text in enumerate(texts, 1):
        assert text.endswith(f"Page {place} of {len(texts)}")
    for page in ElementTree.fromstring(poppler("pdftotext", "-bbox", pdf, "-")).iterfind(".//{*}page"):
        boxes = [
            (word.text, *(float(word.get(edge)) for edge in ("xMin", "yMin", "xMax", "yMax")))
            for word in page
            # Where a paragraph runs on from the page before, Qt draws its last line again, clipped away.
            if not (runs_on and float(word.get("yMax")) < 41)
        ]
        assert [text for text, x0, y0, x1, y1 in boxes if x0 < 40 or x1 > 555 or y0 < 35 or y1 > 820] == []
        touching = [
            (a[0], b[0])
            for a, b in itertools.combinations(boxes, 2)
            if min(a[3], b[3]) - max(a[1], b[1]) > 1 and min(a[4], b[4]) - max(a[2], b[2]) > 4
        ]
        assert touching == []


def picture(pdf, page):
    poppler("pdftoppm", "-r", "50", "-f", str(page), "-singlefile", "-png", pdf, pdf.with_suffix(""))
    return QImage(str(pdf.with_suffix(".png")))


def with_evidence(document, *sections):
    chapters = [Chapter("odd", "Heading", [section]) for section in sections]
    return dataclasses.replace(document, evidence=chapters)


@pytest.mark.parametrize("study", ["olb", "eda", "three-tiers-hot-row", "costly-function", "lossy"])
def test_page_one_has_the_answer_and_three_pages_are_enough(document_of, pdf, study):
    document = document_of(study)
    write_pdf(document, pdf)
    texts, answer = pages(pdf), document.answers[0]
    said = [answer.kind, answer.title, *(f"{label} {text}" for label, text in answer.facts)]
    first = "".join(texts[0].split())
    places = [first.index("".join(words.replace("`", "").split())) for words in said]
    assert places == sorted(places) and len(texts) <= 3
    assert_well_set(pdf)


def test_the_users_title_and_notes_head_it_and_full_adds_the_appendix(document_of, pdf):
    document = with_cover(document_of("olb"), Cover("Before the sale", "One note.\n\nAnd another."))
    write_pdf(document, pdf, full=True)
    first, *rest = pages(pdf)
    assert re.search("Before the sale olb: .* One note. And another. One-Lane Bridge", first)
    appendix = " ".join(rest).partition("Appendix ")[2]
    assert all(chapter.title in appendix for chapter in (*document.appendix, *document.checks))
    assert len(poppler("pdfimages", "-list", pdf).splitlines()) == 2, "only its heading: all is vectors"
    assert_well_set(pdf)


def test_much_evidence_is_cut_down_to_three_pages_unless_it_is_full(document_of, pdf):
    document = document_of("three-tiers-hot-row")
    table = Table(["Endpoint", "Mean"], [[f"GET /{at}", "1 ms"] for at in range(90)])
    endpoints = Chapter("endpoints", "Endpoints", [Section("endpoints", plots=[document.chart], table=table)])
    document = dataclasses.replace(document, evidence=[*document.evidence, endpoints], appendix=[], checks=[])

    write_pdf(document, pdf)
    assert len(pages(pdf)) == 3 and "first 6 of 90 rows" in " ".join(pages(pdf))
    write_pdf(document, pdf, full=True)
    assert "GET /89" in " ".join(pages(pdf))


def test_a_request_that_crosses_tiers_is_a_waterfall(document_of, pdf):
    write_pdf(document_of("three-tiers-hot-row"), pdf)
    drawn = next(text for text in pages(pdf) if "Each row is a tier's part" in text)
    assert re.search(
        r"nginx [\d.]+ m?s .*gunicorn [\d.]+ m?s .*postgres [\d.]+ m?s waiting for a lock", drawn
    )


def test_the_path_is_drawn_in_its_states_colours(document_of, pdf):
    write_pdf(document_of("olb"), pdf)
    page = next(at for at, text in enumerate(pages(pdf), 1) if "Time since the request" in text)
    image, timer = picture(pdf, page), QColor(PATH_STATES["timer"]).rgb()
    columns = {x for x in range(image.width()) for y in range(image.height()) if image.pixel(x, y) == timer}
    assert len(columns) > image.width() / 2


def test_long_tables_repeat_their_heads(document_of, pdf):
    table = Table(["Load", "Mean"], [[str(load), "344 ms"] for load in range(1000, 1090)])
    write_pdf(with_evidence(document_of("olb"), Section("levels", table=table)), pdf)
    texts = pages(pdf)
    for row in table.rows:
        assert "Load Mean" in next(text for text in texts if " ".join(row) in text)
    assert_well_set(pdf)


def test_long_names_markup_and_many_threads_stay_text_within_the_page(document_of, pdf):
    write_pdf(hostile(document_of("olb")), pdf)
    drawn = next(text for text in pages(pdf) if "Time since the request" in text)
    assert MARKUP in pages(pdf)[0] and "W…W" in drawn and "87 other threads" in drawn
    assert_well_set(pdf, runs_on=True)


@pytest.mark.parametrize("values", [[], [5.0], [0.0, 0.0], [float("nan"), float("inf"), -3.0], [1e-9, 1e15]])
def test_any_series_can_be_plotted(document_of, pdf, values):
    x = [float(at) for at in range(len(values))]
    plot = Plot(
        "Odd", "Across", "Up", [Series("odd one", x, values)], [Band("band", x, values, values)], 1, False
    )
    document = dataclasses.replace(document_of("olb"), chart=plot, evidence=[], appendix=[], checks=[])
    write_pdf(document, pdf)
    assert "odd one" in pages(pdf)[0]
    assert_well_set(pdf)
    assert not re.search(r"\b(nan|inf)\b", html_of(document) + markdown_of(document))


def test_stacked_bars_and_histograms(document_of, pdf):
    parts = [Part("at work", [10, 10], "running"), Part("in the queue", [0, 30])]
    plots = [
        StackedBars("Where the time goes", "Load", "ms", ["light", "heavy"], parts),
        Histogram("Latency", "ms", "Requests", [0.1, 10, 1000], parts, [Mark("median", 7)], logarithmic=True),
        StackedBars("No bars", "", "", [], []),
        Histogram("No bins", "", "", [], []),
    ]
    write_pdf(document := with_evidence(document_of("olb"), Section("plots", plots=plots)), pdf)
    for words in "at work in the queue", "light heavy", "75%", "0.1 1 10 100 1,000", "median", "No bins":
        assert words in " ".join(pages(pdf))
    assert_well_set(pdf)
    assert "No bins" in html_of(document)


def test_no_heading_ends_a_page_and_no_option_is_divided(document_of, pdf):
    many = [Section("text", sentences=["i " * 23 * at + "`--some-option` " * 9]) for at in range(20)]
    write_pdf(with_evidence(document_of("olb"), *many), pdf)
    texts = [page.split(" B-Perf · olb Page")[0] for page in pages(pdf)]
    assert not any(text.endswith("Heading") for text in texts)
    assert " ".join(texts).count("--some-option") == 20 * 9


def test_a_worker_thread_writes_dark_on_white_under_a_dark_theme(document_of, pdf, qapp):
    usual, document = qapp.palette(), document_of("olb")
    write_pdf(document, pdf)
    light = picture(pdf, 2)
    qapp.setPalette(QPalette(QColor("black")))
    try:
        with ThreadPoolExecutor() as pool:
            pool.submit(write_pdf, document, pdf).result()
    finally:
        qapp.setPalette(usual)
    assert picture(pdf, 2) == light
    assert light.pixelColor(1, 1) == QColor("white")


def test_a_comparison_has_both_requests_on_one_page(sample, pdf):
    comparison = compare_studies(
        [sample("olb")], [sample("olb-baseline")], Options(opened_again=True), Progress()
    )
    write_pdf(document := comparison_document(comparison), pdf)
    texts = pages(pdf)
    for words in "olb → olb-baseline", "An improvement", document.answers[0].title, document.chart.title:
        assert words in texts[0]
    assert [text.count("Time since the request") for text in texts if "Time since" in text] == [2]
    assert len(texts) <= 3
    assert_well_set(pdf)


def test_a_file_in_no_folder_is_refused(document_of, tmp_path):
    with pytest.raises(BperfError, match="there is no folder"):
        write_pdf(document_of("olb"), tmp_path / "nowhere" / "a.pdf")


def without_a_display(sample, pdf, before="", after="", **variables):
    """Writes a PDF in a process of its own, whose desktop would ask for X11."""
    environment = {name: value for name, value in os.environ.items() if "DISPLAY" not in name}
    script = f"""
import sys, bperf_gui
{before}
try:
    bperf_gui.analyze(sys.argv[1]).write_pdf(sys.argv[2])
except bperf_gui.BperfError as error:
    sys.exit(str(error))
{after}
"""
    return subprocess.run(
        [sys.executable, "-c", script, sample("lossy"), pdf],
        env=environment | {"QT_QPA_PLATFORM": "xcb", "QT_QPA_PLATFORMTHEME": "gtk3"} | variables,
        capture_output=True,
        text=True,
    )


def test_it_needs_no_display_and_leaves_room_for_a_later_application(sample, pdf):
    arguments = ["", "-platform", "offscreen", "-platformtheme", "none"]
    later = f"from PySide6.QtWidgets import QApplication; QApplication({arguments})"
    done = without_a_display(sample, pdf, after=later)
    assert (done.returncode, done.stderr) == (0, "")
    assert "Performance report" in pages(pdf)[0]


def test_a_machine_with_no_fonts_gets_one_line(sample, pdf, tmp_path):
    (tmp_path / "fonts.conf").write_text(f"<fontconfig><cachedir>{tmp_path}</cachedir></fontconfig>")
    done = without_a_display(sample, pdf, FONTCONFIG_FILE=str(tmp_path / "fonts.conf"))
    assert done.stderr.count("\n") == 1
    assert "apt install fonts-" in done.stderr
    assert not pdf.exists()


def test_a_missing_library_gets_one_line(sample, pdf):
    done = without_a_display(sample, pdf, before="sys.modules['PySide6.QtGui'] = None")
    assert done.stderr.count("\n") == 1
    assert "apt install libegl1" in done.stderr
