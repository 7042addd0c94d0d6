"""A flame graph's frames as data, from which the page's script draws it."""

import json

import numpy as np

from bperf_gui.behaviour.flames.tree import ROOT, Flame
from bperf_gui.report.flames.layout import COLOURS, ROLE_NAMES, FlameLayout, name_of, source_of, time_of
from bperf_gui.report.html.markup import legend, paragraph
from bperf_gui.report.plots.figure import Key, Look
from bperf_gui.support.units import plural

_LONGEST_NAME = 160


def flame_html(flame: Flame, most_frames: int) -> str:
    layout = FlameLayout(flame)
    if layout.is_empty:
        return ""
    whole, present = layout.widths[ROOT], np.flatnonzero(layout.widths > 0)
    # No frame is wider than its caller, which comes first. So the widest frames make a whole tree.
    kept = np.sort(
        present[np.argsort(-(layout.widths[present] / whole).round(12), kind="stable")[:most_frames]]
    ).tolist()
    places: dict[int, int] = {}
    texts, frames = {"": 0}, list[list[float]]()

    def number(text: str | None) -> int:
        return texts.setdefault((text or "")[:_LONGEST_NAME], len(texts))

    for node in kept:
        if node == ROOT or int(flame.parents[node]) in places:
            places[node] = len(frames)
            frames.append(
                [
                    places.get(int(flame.parents[node]), -1),
                    float(f"{layout.starts[node] / whole:.8f}"),
                    float(f"{layout.widths[node] / whole:.5g}"),
                    number(COLOURS[flame.label_of(node).role]),
                    number(name_of(flame, node)),
                    number(source_of(flame, node)),
                    number(time_of(flame, node)),
                ]
            )
    # Within a script only "<" could end it, or begin a comment.
    data = json.dumps({"texts": list(texts), "frames": frames}, separators=(",", ":")).replace("<", "\\u003c")
    roles = {flame.label_of(node).role for node in places}
    left_out = len(present) - len(frames)
    return (
        '<div class="flame"><div class="choices">'
        '<input type="search" placeholder="Search the frames" aria-label="Search the frames">'
        '<button type="button">Zoom out</button><output></output></div>'
        '<div class="frames"></div><p class="picked">Click a frame to zoom in.</p>'
        f'<script type="application/json">{data}</script>'
        "<noscript>The flame graph needs JavaScript.</noscript></div>"
        + legend([Key(ROLE_NAMES[role], Look(COLOURS[role])) for role in COLOURS if role in roles])
        + (paragraph(f"Left out, as the narrowest: {plural(left_out, 'frame')}.", "note") if left_out else "")
    )
