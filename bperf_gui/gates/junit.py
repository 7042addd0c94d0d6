"""A ruling as JUnit XML, which CI servers show as test results."""

from xml.etree import ElementTree

from bperf_gui.gates.ruling import Outcome, Ruling
from bperf_gui.support.units import printable

# JUnit's "skipped" would show as green, so what could not be judged is an error.
_TAGS = {Outcome.FAILED: "failure", Outcome.CANNOT_JUDGE: "error"}


def junit_xml(ruling: Ruling) -> str:
    counts = {f"{tag}s": str(len(ruling.with_outcome(outcome))) for outcome, tag in _TAGS.items()}
    counts["tests"] = str(len(ruling.checks))
    suites = ElementTree.Element("testsuites", counts, name="bperf")
    suite = ElementTree.SubElement(suites, "testsuite", counts, name=printable(ruling.subject), skipped="0")
    for check in ruling.checks:
        detail = printable(check.detail)
        case = ElementTree.SubElement(
            suite, "testcase", classname=f"bperf.{check.group}", name=printable(check.name), time="0"
        )
        if check.outcome == Outcome.PASSED:
            ElementTree.SubElement(case, "system-out").text = detail
        else:
            ElementTree.SubElement(
                case, _TAGS[check.outcome], message=detail, type=check.outcome
            ).text = detail
    ElementTree.SubElement(suite, "system-out").text = "\n".join(map(printable, ruling.notes))
    ElementTree.indent(suites)
    return '<?xml version="1.0" encoding="UTF-8"?>\n' + ElementTree.tostring(suites, "unicode") + "\n"
