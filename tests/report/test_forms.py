"""The terminal's text, the web page and Markdown."""

import base64
import dataclasses
import hashlib
import json
from html.parser import HTMLParser

import pytest
from markdown_it import MarkdownIt

from bperf_gui.report.document import Chapter, Section, Table
from bperf_gui.report.html.page import MOST_BYTES, html_of
from bperf_gui.report.text.markdown import markdown_of
from bperf_gui.support.units import printable
from tests.report.hostile import NAMES, flame_of, hostile


class Page(HTMLParser):
    def __init__(self, source):
        super().__init__()
        self.tags, self.scripts, self.text, self._in_script = [], [], "", False
        self.feed(source)

    def handle_starttag(self, tag, attributes):
        self.tags.append((tag, dict(attributes)))
        self._in_script = tag == "script"

    def handle_endtag(self, tag):
        self._in_script = False

    def handle_data(self, data):
        if self._in_script:
            self.scripts.append(data)
        else:
            self.text += data

    def having(self, attribute):
        return [attributes[attribute] for _, attributes in self.tags if attribute in attributes]


def rendered(markdown):
    return Page(MarkdownIt("commonmark").enable("table").render(markdown))


def test_each_form_gives_the_same_answer_under_the_users_title(bperf, sample, document_of, tmp_path):
    html, markdown = tmp_path / "a.html", tmp_path / "a.md"
    cover = "--title", "Before the sale", "--notes", "On staging."

    done = bperf("analyze", sample("olb"), "--html", html, "--markdown", markdown, *cover)

    answer = document_of("olb").answers[0]
    said = ["Before the sale", "On staging.", answer.kind, answer.title, *(text for _, text in answer.facts)]
    for text in done.out.replace("`", ""), Page(html.read_text()).text, rendered(markdown.read_text()).text:
        places = [text.index(words.replace("`", "")) for words in said]
        assert places == sorted(places)


def test_the_text_is_short_and_full_adds_the_appendix(bperf, sample, document_of):
    short, full = (bperf("analyze", sample("olb"), *flags).out for flags in ([], ["--full"]))

    assert len(short.splitlines()) <= 35 and "█" in short
    for check in document_of("olb").checks:
        assert check.gist in full and check.gist not in short


def test_a_comparisons_markdown_begins_with_its_gate(bperf, sample, tmp_path):
    files = "--markdown", tmp_path / "a.md", "--html", tmp_path / "a.html"

    done = bperf("compare", sample("olb-baseline"), sample("olb"), "--fail-on", "regression", *files)

    assert done.status == 1
    for text in rendered(files[1].read_text()).text, Page(files[3].read_text()).text:
        assert text.index("Gate: FAILED") < text.index("A regression") < text.index("▲ slower")


def test_one_file_for_two_forms_is_refused(bperf, sample, tmp_path):
    done = bperf("analyze", sample("olb"), "--html", tmp_path / "a", "--markdown", tmp_path / "a")
    assert "two outputs" in done.refusal and not (tmp_path / "a").exists()


def test_the_page_has_waterfalls_a_flame_graph_and_nothing_to_fetch(document_of):
    page = Page(html_of(document_of("three-tiers-hot-row")))
    data, _with_libraries, script = page.scripts

    assert len(page.having("data-request")) == page.having("class").count("waterfall") >= 4
    assert {"nginx", "gunicorn", "postgres"} <= set(page.having("data-name"))
    frames = json.loads(data)["frames"]
    assert frames[0][:3] == [-1, 0, 1] and all(0 <= frame[0] < at for at, frame in enumerate(frames) if at)
    assert not page.having("src") and not page.having("href")
    digest = base64.b64encode(hashlib.sha256(script.encode()).digest()).decode()
    assert any("default-src 'none'" in text and digest in text for text in page.having("content"))


def test_hostile_names_stay_text_on_the_page(document_of):
    usual, page = Page(html_of(document_of("olb"))), Page(html_of(hostile(document_of("olb"))))

    assert all(printable(name) in page.text for name in NAMES)
    assert len(page.scripts) == 3 and NAMES[3] in json.loads(page.scripts[0])["texts"]
    assert "img" not in dict(page.tags) and not page.having("onerror")
    assert {tag for tag, _ in page.tags} <= {tag for tag, _ in usual.tags}


def test_hostile_names_stay_text_in_markdown(document_of):
    markdown = markdown_of(hostile(document_of("olb")))
    page = rendered(markdown)

    assert not {"a", "img", "script", "b", "i"} & {tag for tag, _ in page.tags}
    assert [tag for tag, _ in page.tags].count("td") == 2 * len(NAMES)
    assert all(printable(name) in page.text.replace("\u200b", "") for name in NAMES)
    assert "@team" not in markdown.rpartition("```\n")[2]


@pytest.mark.parametrize("part", ["flame", "table"])
def test_a_huge_study_loses_its_least_parts_and_says_so(document_of, part):
    names = [f"{at}{'<' * 150}" for at in range(6000)]
    table = Table(list("abcdef"), [[name * 2] * 6 for name in names[:1000]])
    section = Section("huge", flame=flame_of(names)) if part == "flame" else Section("huge", table=table)
    chapters = [Chapter("huge", "Huge", [section] * 2)]

    page = html_of(dataclasses.replace(document_of("olb"), evidence=chapters, appendix=[], checks=[]))

    assert 100_000 < len(page.encode()) < MOST_BYTES and "Left out" in page
