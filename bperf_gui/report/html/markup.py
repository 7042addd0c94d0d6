"""All text reaches the page through these functions."""

import html
import re

from bperf_gui.report.plots.figure import Key
from bperf_gui.support.units import printable

_LONGEST_TEXT = 4000
_CODE = re.compile("`([^`]+)`")


def plain(text: str, longest: int = _LONGEST_TEXT) -> str:
    """Safe in an element, and in an attribute in quotes."""
    return html.escape(printable(text if len(text) <= longest else f"{text[:longest]}…"))


def prose(text: str) -> str:
    return _CODE.sub(r"<code>\1</code>", plain(text))


def paragraph(text: str, look: str = "") -> str:
    return f'<p class="{look}">{prose(text)}</p>' if look else f"<p>{prose(text)}</p>"


def legend(keys: list[Key]) -> str:
    def sample(key: Key) -> str:
        colour, width, dash, corners, opacity = key.look
        if width:
            line = "solid" if dash == "solid" else "dotted" if dash == "dotted" else "dashed"
            return f'<i style="height:0;border-top:2px {line} {colour}"></i>'
        shape = ";width:8px;height:8px;border-radius:50%" if corners else ""
        return f'<i style="background:{colour};opacity:{opacity}{shape}"></i>'

    items = "".join(f"<li>{sample(key)}{plain(key.text, 200)}</li>" for key in keys)
    return f'<ul class="legend">{items}</ul>'
