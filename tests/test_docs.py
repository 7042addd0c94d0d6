"""The manual says what the program does."""

import dataclasses
import re
from pathlib import Path

from bperf_gui.inference.indicator import all_indicators
from bperf_gui.report.findings.topics import TOPICS
from bperf_gui.support.thresholds.settable import Thresholds

ROOT = Path(__file__).parent.parent
DOCS = ROOT / "docs"


def test_each_indicator_has_a_page_and_each_threshold_its_true_default():
    pages = {page.stem: page.read_text() for page in (DOCS / "indicators").iterdir()}
    assert (
        pages.keys() == {"README", *(indicator.id for indicator in all_indicators())} == {"README", *TOPICS}
    )
    listed = re.findall(r"^\| `(\w+)` \| ([\d.]+) \|", "".join(pages.values()), re.MULTILINE)
    assert {(name, float(value)) for name, value in listed} == set(dataclasses.asdict(Thresholds()).items())


def test_links_lead_somewhere():
    pages = [ROOT / "README.md", ROOT / "sample_traces/README.md", *DOCS.rglob("*.md")]
    links = [
        page.parent / to for page in pages for to in re.findall(r"\]\((?!http)([^)#]+)", page.read_text())
    ]
    assert len(links) > 20
    assert [link for link in links if not link.exists()] == []


def test_the_python_example_runs(monkeypatch, capsys):
    monkeypatch.chdir(ROOT)
    exec(re.search(r"```python\n(.*?)```", (DOCS / "python.md").read_text(), re.DOTALL)[1], {})
    printed = capsys.readouterr().out
    assert printed.startswith("detected")
    assert "The queue for a lock is gone" in printed


def test_the_readmes_finding_is_what_the_first_study_gives(bperf, sample):
    said = bperf("analyze", sample("containers-call-in-transaction")).out
    quoted = re.findall(r"(?m)^> (.*)", (ROOT / "README.md").read_text())
    assert quoted and [line for line in quoted if line.strip("*") not in said] == []
