"""All text reaches the page through these functions."""

import html
import re

from bperf_gui.report.plots.figure import Key, Look
from bperf_gui.support.units import printable

_LONGEST_TEXT = 4000
_CODE = re.compile("`([^`]+)`")
_DASHES = {"solid": "none", "dashed": "6 4", "dash-dot": "7 3 2 3", "dotted": "2 3"}


def plain(text: str, longest: int = _LONGEST_TEXT) -> str:
    """Safe in an element, and in an attribute in quotes."""
    return html.escape(printable(text if len(text) <= longest else f"{text[:longest]}…"))


def prose(text: str) -> str:
    return _CODE.sub(r"<code>\1</code>", plain(text))


def paragraph(text: str, look: str = "") -> str:
    return f'<p class="{look}">{prose(text)}</p>' if look else f"<p>{prose(text)}</p>"


def stroke(look: Look) -> str:
    return (
        f'style="fill:none;stroke:{look.colour};stroke-width:{look.width};'
        f'stroke-dasharray:{_DASHES[look.dash]};opacity:{look.opacity}"'
    )


def fill(look: Look) -> str:
    return f'style="fill:{look.colour};opacity:{look.opacity}"'


def legend(keys: list[Key]) -> str:
    def sample(key: Key) -> str:
        look = key.look
        if not look.width and not look.corners:
            return f'<rect y="1" width="20" height="10" {fill(look)}/>'
        marker = f'<circle cx="10" cy="6" r="3.2" {fill(look)}/>' if look.corners else ""
        return f'<path d="M0 6h20" {stroke(look)}/>{marker}'

    items = "".join(f"<li><svg>{sample(key)}</svg>{plain(key.text, 200)}</li>" for key in keys)
    return f'<ul class="legend">{items}</ul>'
