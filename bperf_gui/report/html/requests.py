"""Requests' waterfalls, one at a time, with a button for each."""

from collections.abc import Iterator, Sequence

from bperf_gui.inference.findings.finding import Example
from bperf_gui.report.document import ShownRequest
from bperf_gui.report.html.markup import legend, paragraph, plain
from bperf_gui.report.palette import PATH_STATES
from bperf_gui.report.plots.figure import Key, Look
from bperf_gui.report.plots.lanes import DARK_STATES, Bar, Lane, lanes_of
from bperf_gui.support.units import duration

_SHORTEST_CAPTION = 0.08


def request_anchor(example: Example) -> str:
    return f"{example.run}-{example.request}"


def requests_html(requests: Sequence[ShownRequest], most_bars: int) -> str:
    buttons = "".join(
        f'<button type="button" data-request="{request_anchor(example)}">{plain(title, 80)} '
        f"<small>{duration(example.end_ns - example.start_ns)}</small></button>"
        for title, _, example, _ in requests
    )
    waterfalls = "".join(part for request in requests for part in _waterfall(request, most_bars))
    return f'<div class="requests"><div class="choices">{buttons}</div>{waterfalls}</div>'


def _waterfall(request: ShownRequest, most_bars: int) -> Iterator[str]:
    lanes = lanes_of(request.example, request.span_ns)
    yield f'<div class="waterfall"><p>{plain(request.caption)}</p>'
    for lane in lanes.lanes:
        yield from _lane(lane, most_bars)
    ticks = "".join(f'<span style="left:{place:.2%}">{text}</span>' for place, text in lanes.ticks)
    yield f'<div class="ticks"><div></div><div class="track">{ticks}<em>{lanes.axis}</em></div></div>'
    yield legend([Key(words, Look(PATH_STATES[state])) for words, state in lanes.keys.items()])
    yield '<p class="picked" aria-live="polite"></p>'
    yield paragraph(" ".join([*lanes.notes, "Click a bar for its time."]), "note")
    yield "</div>"


def _place(bar: Bar) -> str:
    return f"left:{bar.left:.2%};width:{bar.right - bar.left:.2%}"


def _lane(lane: Lane, most_bars: int) -> Iterator[str]:
    label = plain(lane.label, 80)
    yield (
        f'<div class="lane" data-name="{label}"><div style="padding-left:{lane.depth * 10}px">'
        f'<span title="{label}">{label}</span><small>{lane.took}</small></div><div>'
    )
    if lane.name:
        yield f'<code style="margin-left:{min(lane.calls[0].left, 0.6):.2%}">{plain(lane.name, 200)}</code>'
    yield '<div class="track">'
    for call in lane.calls[:: len(lane.calls) // most_bars + 1]:
        yield f'<s style="{_place(call)}"></s>'
    for bar in sorted(lane.bars, key=lambda bar: -bar.time_ns)[:most_bars]:
        tip = f"{plain(bar.words, 120)}: {duration(bar.time_ns)}"
        yield f'<b style="{_place(bar)};background:{PATH_STATES[bar.state]}" title="{tip}"></b>'
    for caption in lane.captions:
        if caption.right - caption.left >= _SHORTEST_CAPTION:
            ink = "#fff" if caption.state in DARK_STATES else "#1b1f24"
            yield f'<u style="{_place(caption)};color:{ink}">{plain(caption.words, 120)}</u>'
    yield "</div></div></div>"
