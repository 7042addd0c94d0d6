"""The call stacks of an interval."""

from pathlib import PurePosixPath

from bperf_gui.behaviour.flames.typical import typical_stack
from bperf_gui.behaviour.flames.weights import taken_within
from bperf_gui.gui.details.page import DetailsSection, Fact
from bperf_gui.state.trace import Trace
from bperf_gui.support.units import plural
from bperf_gui.tables.origin import Origin
from bperf_gui.tables.state import State

_MOST_FRAMES = 40


def span_stacks(trace: Trace, row: int) -> list[DetailsSection]:
    stacks, span = trace.stacks, trace.spans.rows[row : row + 1]
    if not stacks:
        return []
    if span["state"][0] == State.RUNNING:
        samples = stacks.samples.rows[
            taken_within(stacks.samples, span["thread"], span["start"], span["end"])[1]
        ]
        places = typical_stack(trace, samples["call_site"], samples["ns"]).places
        facts = [Fact(place.function, note=place.source or "") for place in places[:_MOST_FRAMES]]
        return [DetailsSection(f"Mostly in, by {plural(len(samples), 'sample')}", facts)] if facts else []
    taken = stacks.of_spans[row]
    sites = (
        ("Stack of a similar wait" if taken["is_borrowed"] else "Stack", taken["call_site"]),
        (
            "Waker's stack in a similar wait" if taken["is_waker_borrowed"] else "Waker's stack",
            taken["waker_site"],
        ),
    )
    return [_section(trace, title, site) for title, site in sites if site >= 0]


def _section(trace: Trace, title: str, call_site: int) -> DetailsSection:
    """Innermost first. The kernel's frames are left out where there are others."""
    whole = trace.stacks.stack(call_site)
    frames = [frame for frame in whole if frame.origin != Origin.KERNEL] or whole
    facts = [
        Fact(name, note=f"{PurePosixPath(file).name}:{line}" if file and line else "")
        for name, file, line in ((frame.name, frame.file, frame.line) for frame in frames[:_MOST_FRAMES])
    ]
    more = len(frames) - _MOST_FRAMES
    return DetailsSection(title, facts, f"and {plural(more, 'outer frame')}" if more > 0 else "")
