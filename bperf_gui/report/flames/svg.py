"""A flame graph as an SVG picture, with a tooltip on each frame and no script."""

from collections.abc import Iterator
from html import escape

from bperf_gui.behaviour.flames.tree import ROOT, Flame
from bperf_gui.report.flames.layout import (
    COLOURS,
    INK,
    ROLE_NAMES,
    FlameLayout,
    description,
    is_qualified,
    name_of,
    time_of,
)
from bperf_gui.support.units import printable

_WIDTH, _MARGIN, _ROW, _HEAD = 1200, 10, 18, 56
_LETTER = 7.25


def svg_lines(flame: Flame, title: str) -> Iterator[str]:
    boxes = FlameLayout(flame).boxes(ROOT, _WIDTH, 0.5)
    width, height = (
        _WIDTH + 2 * _MARGIN,
        _HEAD + _ROW * (max((box.depth for box in boxes), default=0) + 1) + _MARGIN,
    )
    yield (
        f'<svg xmlns="http://www.w3.org/2000/svg" width="{width}" height="{height}" '
        f'viewBox="0 0 {width} {height}" font-family="monospace" font-size="12" fill="{INK}">'
    )
    yield f'<rect width="{width}" height="{height}" fill="#ffffff"/>'
    heading = escape(f"{printable(title)}: {time_of(flame, ROOT)}")
    yield f'<text x="{_MARGIN}" y="22" font-size="15">{heading}</text>'
    left, present = float(_MARGIN), {flame.label_of(box.node).role for box in boxes}
    for role in (role for role in COLOURS if role in present):
        yield f'<rect x="{left:.1f}" y="34" width="12" height="12" fill="{COLOURS[role]}"/>'
        yield f'<text x="{left + 16:.1f}" y="44">{ROLE_NAMES[role]}</text>'
        left += 32 + _LETTER * len(ROLE_NAMES[role])
    for node, depth, left, right in boxes:
        x, y, name = _MARGIN + left, _HEAD + _ROW * depth, name_of(flame, node)
        room = int((right - left - 6) / _LETTER)
        shown = name if len(name) <= room else _shortened(name, room)
        yield (
            f'<g><title>{escape(description(flame, node))}</title><rect x="{x:.1f}" y="{y}" '
            f'width="{max(right - left - 0.5, 0.5):.1f}" height="{_ROW - 1}" '
            f'fill="{COLOURS[flame.label_of(node).role]}"/>'
            + (f'<text x="{x + 3:.1f}" y="{y + 13}">{escape(shown)}</text></g>' if shown else "</g>")
        )
    yield "</svg>"


def _shortened(name: str, letters: int) -> str:
    return (
        "" if letters <= 2 else f"…{name[1 - letters :]}" if is_qualified(name) else f"{name[: letters - 1]}…"
    )
