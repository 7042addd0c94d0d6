"""The PDF reports, as poppler reads them."""

import dataclasses
import functools
import itertools
import os
import re
import subprocess
import sys
import xml.etree.ElementTree as ElementTree
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest
from PySide6.QtGui import QColor, QImage, QPalette

import bperf_gui
from bperf_gui.inference.analysis import infer
from bperf_gui.inference.comparison.studies import compare_analyses
from bperf_gui.inference.findings.finding import PathStep
from bperf_gui.inference.findings.plots import Band, Histogram, Mark, Part, Plot, Series, StackedBars
from bperf_gui.inference.levels.level import levels_of
from bperf_gui.report.palette import PATH_STATES
from bperf_gui.report.pdf.document import write_comparison_pdf, write_pdf
from bperf_gui.study.comparing import compare_studies
from bperf_gui.study.study import Options, Study
from bperf_gui.study.suspects import find_suspects
from bperf_gui.support.errors import BperfError
from bperf_gui.support.progress import Progress

pytestmark = pytest.mark.usefixtures("qapp")

MARKUP = "<b>x</b>&amp;"


@pytest.fixture(scope="module")
def found(sample):
    @functools.cache
    def analyse(name):
        with Study([sample(name)], Options(), Progress()) as study:
            analysis = study.analyse(Progress())
            return analysis, find_suspects(study, analysis, Progress())

    return analyse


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


def with_first_finding(analysis, **changes):
    first, *rest = analysis.findings
    return dataclasses.replace(analysis, findings=[dataclasses.replace(first, **changes), *rest])


def test_page_one_gives_the_finding_its_cost_and_its_remedy(found, pdf):
    analysis, suspects = found("olb")
    write_pdf(analysis, pdf, suspects)
    finding, first = analysis.detected[0], pages(pdf)[0]
    said = [
        "and 344 ms at load 16",
        "From load 2, requests queue for",
        "What it costs About 302 ms of a request's 344 ms at load 16 (88%)",
        f"What to change {finding.remedy}",
        "What that gains With",
        "Known as One-Lane Bridge on futex 0x",
        "Where the time goes",
    ]
    places = [first.index(words) for words in said]
    assert places == sorted(places)
    recording = analysis.runs[0].recording
    assert f"on host {recording.host}, under Linux {recording.kernel}" in first
    assert_well_set(pdf)


def test_a_finding_comes_with_its_plots_evidence_and_path(found, pdf):
    analysis, suspects = found("olb")
    write_pdf(analysis, pdf, suspects)
    finding, text = analysis.detected[0], " ".join(pages(pdf)[1:])
    for words in (
        *finding.evidence,
        *(f"{check.what} {check.measured} {check.needed} yes" for check in finding.checks),
        *(" ".join(row) for row in finding.table.rows),
        *(series.label for plot in finding.plots for series in plot.series),
        *(step.thread for step in finding.example.path),
        "knee at 2",
        "Time since the request arrived (ms)",
        "other threads, waiting for a timer: ",
        f"Waiting for futex {finding.resources[0].name}",
        "malloc and free calls were not recorded",
        "subject (chosen by B-Perf)",
    ):
        assert words in text
    assert len(poppler("pdfimages", "-list", pdf).splitlines()) == 2, "only its heading: all is vectors"
    assert len(pages(pdf)) <= 8


def test_churn_shows_its_mallocs_and_no_path_and_says_that_it_costs_little(found, pdf):
    write_pdf(found("eda")[0], pdf)
    first, second, *rest = pages(pdf)
    assert "What it costs Little: at most" in first
    assert "malloc and free in request" in second
    assert "Time since the request" not in second
    assert "Condition Measured Needed Met" in " ".join(rest).split("Tables")[1]


def test_a_request_that_crosses_tiers_is_a_waterfall(found, pdf):
    write_pdf(found("three-tiers-hot-row")[0], pdf)
    drawn = next(text for text in pages(pdf) if "Each row is a tier's part" in text)
    assert re.search(
        r"nginx [\d.]+ m?s .*gunicorn [\d.]+ m?s .*postgres [\d.]+ m?s waiting for a lock", drawn
    )
    assert_well_set(pdf)


def test_page_one_explains_a_queue_in_front_of_the_blamed_lock_and_gives_the_command(found, pdf):
    write_pdf(found("java-two-limits")[0], pdf)
    first = pages(pdf)[0]
    assert "48.3 ms in its own queue, and the rest in the queues" in first
    assert "Command: perf record … -- clients" in first
    assert "The next limit is" in first


def test_the_path_is_drawn_in_its_states_colours(found, pdf):
    write_pdf(found("olb")[0], pdf)
    page = next(at for at, text in enumerate(pages(pdf), 1) if "Time since the request" in text)
    image, timer = picture(pdf, page), QColor(PATH_STATES["timer"]).rgb()
    columns = {x for x in range(image.width()) for y in range(image.height()) if image.pixel(x, y) == timer}
    assert len(columns) > image.width() / 2


def test_findings_are_numbered_in_their_order(found, pdf):
    analysis = found("olb")[0]
    bridge = analysis.findings[0]
    many = [dataclasses.replace(bridge, headline=f"Problem {letter}") for letter in "ABCDEFGHIJ"]
    write_pdf(dataclasses.replace(analysis, findings=many), pdf)
    text = " ".join(pages(pdf))
    places = [text.index(f"{at}. {finding.headline} ") for at, finding in enumerate(many, 1)]
    assert places == sorted(places)
    assert "10 problems were found" in text
    assert_well_set(pdf)


def test_one_level_with_a_suspect(found, pdf):
    analysis, suspects = found("costly-function")
    write_pdf(analysis, pdf, suspects)
    first, *rest = pages(pdf)
    assert "cannot tell about: execution serialization" in first
    assert f"First suspect The more often a request calls {suspects.suspects[0].name}" in first
    assert f"1 {suspects.suspects[0].name} function" in " ".join(rest)
    assert "Calls in one request" in " ".join(rest)
    assert_well_set(pdf)


def test_lost_events_and_no_requests_are_no_clean_bill(found, pdf):
    analysis, suspects = found("lossy")
    write_pdf(analysis, pdf, suspects)
    first = pages(pdf)[0]
    assert "None could be judged" in first
    assert "No antipattern" not in first
    assert f"{analysis.levels[0].lost_events:,} !" in " ".join(pages(pdf))
    assert "Events were lost at load" in first
    assert_well_set(pdf)


def test_long_tables_repeat_their_heads(found, pdf):
    analysis = found("olb")[0]
    runs = [dataclasses.replace(analysis.runs[-1], index=at, load=1000 + at) for at in range(60)]
    levels = levels_of(runs)
    write_pdf(
        dataclasses.replace(
            analysis, runs=runs, levels=levels, findings=infer(levels, analysis.thresholds, lambda _: None)
        ),
        pdf,
    )
    texts = pages(pdf)
    for run in runs:
        assert "Load Requests Mean Median" in next(text for text in texts if f" {run.load} 64 344 ms" in text)
    assert_well_set(pdf)


def test_long_names_markup_and_many_threads_stay_text_within_the_page(found, pdf):
    analysis = found("olb")[0]
    example, long = analysis.findings[0].example, "W" * 300
    names = [MARKUP, long, "new\nline\x1b", *(f"worker {at}" for at in range(97))]
    steps = [PathStep(name, "running", at * 1000, at * 1000 + 1000) for at, name in enumerate(names)]
    example = dataclasses.replace(
        example, start_ns=0, end_ns=100_000, path=steps, path_time=[(long, "running", 999)]
    )
    odd = with_first_finding(analysis, example=example, headline=long, what=f"{MARKUP} {long} " * 20)
    write_pdf(dataclasses.replace(odd, name=MARKUP + long, paths=["/" + long * 13], warnings=[long]), pdf)
    drawn = next(text for text in pages(pdf) if "Time since the request" in text)
    for words in f" {MARKUP} ", "W…W", "87 other threads":
        assert words in drawn
    assert_well_set(pdf, runs_on=True)


@pytest.mark.parametrize("values", [[], [5.0], [0.0, 0.0], [float("nan"), float("inf"), -3.0], [1e-9, 1e15]])
def test_any_series_can_be_plotted(found, pdf, values):
    x = [float(at) for at in range(len(values))]
    plot = Plot(
        "Odd", "Across", "Up", [Series("odd one", x, values)], [Band("band", x, values, values)], 1, False
    )
    write_pdf(with_first_finding(found("olb")[0], plots=[plot]), pdf)
    assert "odd one" in pages(pdf)[1]
    assert_well_set(pdf)


def test_stacked_bars_and_histograms(found, pdf):
    parts = [Part("at work", [10, 10], "running"), Part("in the queue", [0, 30])]
    plots = [
        StackedBars("Where the time goes", "Load", "ms", ["light", "heavy"], parts),
        Histogram("Latency", "ms", "Requests", [0.1, 10, 1000], parts, [Mark("median", 7)], logarithmic=True),
        StackedBars("No bars", "", "", [], []),
        Histogram("No bins", "", "", [], []),
    ]
    write_pdf(with_first_finding(found("olb")[0], plots=plots), pdf)
    for words in "at work in the queue", "light heavy", "75%", "0.1 1 10 100 1,000", "median", "No bins":
        assert words in pages(pdf)[1]
    assert_well_set(pdf)


def test_no_heading_ends_a_page_and_no_option_is_divided(found, pdf):
    analysis = found("olb")[0]
    bridge = dataclasses.replace(analysis.findings[0], example=None, table=None, checks=[], plots=[])
    many = [
        dataclasses.replace(bridge, headline="Heading", what="i " * 23 * at + "`--some-option` " * 9)
        for at in range(20)
    ]
    write_pdf(dataclasses.replace(analysis, findings=many), pdf)
    texts = [page.split(" B-Perf · olb Page")[0] for page in pages(pdf)]
    assert not any(re.search(r"(\d\. Heading|Tables)$", text) for text in texts)
    assert " ".join(texts).count("--some-option") == 2 * 20 * 9


def test_a_worker_thread_writes_dark_on_white_under_a_dark_theme(found, pdf, qapp):
    usual, analysis = qapp.palette(), found("olb")[0]
    write_pdf(analysis, pdf)
    light = picture(pdf, 2)
    qapp.setPalette(QPalette(QColor("black")))
    try:
        with ThreadPoolExecutor() as pool:
            pool.submit(write_pdf, analysis, pdf).result()
    finally:
        qapp.setPalette(usual)
    assert picture(pdf, 2) == light
    assert light.pixelColor(1, 1) == QColor("white")


@pytest.mark.parametrize(
    ("before", "after", "outcome", "change"),
    [
        ("olb", "olb-baseline", "An improvement", "faster"),
        ("olb-baseline", "olb", "A regression", "slower"),
        ("olb", "olb", "No change beyond noise", "same"),
    ],
)
def test_a_comparison(sample, pdf, before, after, outcome, change):
    comparison = compare_studies([sample(before)], [sample(after)], Options(opened_again=True), Progress())
    write_comparison_pdf(comparison, pdf)
    texts = pages(pdf)
    for words in f"{before} → {after}", outcome, comparison.summary, "Where the time goes at load 16":
        assert words in texts[0]
    assert f" {change} 95th percentile" in " ".join(texts)
    assert "The mean latency at load 16" in " ".join(texts)
    assert "Detected: One-Lane Bridge" in " ".join(texts)
    assert [text.count("Time since the request") for text in texts if "Time since" in text] == [2]
    assert_well_set(pdf)


def test_a_comparison_with_nothing_in_common(found, pdf):
    write_comparison_pdf(compare_analyses(found("olb")[0], found("lossy")[0]), pdf)
    assert "No load in common" in pages(pdf)[0]
    assert_well_set(pdf)


def test_a_file_in_no_folder_is_refused(found, tmp_path):
    with pytest.raises(BperfError, match="there is no folder"):
        write_pdf(found("olb")[0], tmp_path / "nowhere" / "a.pdf")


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


def test_page_one_says_how_well_the_hosts_clocks_agree(pdf):
    bperf_gui.analyze(Path(__file__).parents[2] / "tests/state/hosts/fixtures/full-cpus.tar.xz").write_pdf(
        pdf
    )
    assert "bring the clocks together to within" in pages(pdf)[0]


@pytest.mark.parametrize(("study", "has_arrivals"), [("few-workers", True), ("olb", False)])
def test_the_tables_tell_latency_from_response_time_where_both_are_shown(found, pdf, study, has_arrivals):
    write_pdf(found(study)[0], pdf)
    assert ("Response time runs from its start to its end" in " ".join(pages(pdf))) == has_arrivals
