"""How each state looks. Each has a pattern as well as a colour: work is a full bar, a wait a line."""

import functools
from typing import NamedTuple

import numpy as np
from PySide6.QtGui import QColor

from bperf_gui.behaviour.waits.groups import GROUPS
from bperf_gui.gui.widgets.theme import Colours
from bperf_gui.report.palette import PATH_STATES, SERIES
from bperf_gui.tables.requests import PathState

TILE_PX = 12
BLUE, ORANGE, GREEN, PINK, SKY, VERMILION = SERIES


class BarStyle(NamedTuple):
    name: str
    colour: str
    strength: float = 1.0
    """How much of the colour is in the bar; the rest is the background."""
    pattern: str = ""
    """One of `/`, `\\`, `x`, `.` and `|`; or a line along the middle, as twelve of `#` and space."""

    @property
    def is_line(self) -> bool:
        return len(self.pattern) == TILE_PX


_WAIT = 0.27
STATES = {
    PathState.RUNNING: BarStyle("Running", PATH_STATES["running"]),
    PathState.PREEMPTED: BarStyle("Preempted", PATH_STATES["preempted"], 1, "/"),
    PathState.INTERRUPTED: BarStyle("Interrupt", PATH_STATES["interrupted"], 1, "x"),
    PathState.TIMER: BarStyle("Timer", PATH_STATES["timer"], _WAIT, "##  ##  ##  "),
    PathState.NETWORK: BarStyle("Network", PATH_STATES["network"], _WAIT, "########    "),
    PathState.BLOCK_DEVICE: BarStyle("Disk", PATH_STATES["block-device"], _WAIT, "######  ##  "),
    PathState.BLOCKED: BarStyle("Blocked", PATH_STATES["blocked"], _WAIT, "############"),
    PathState.UNKNOWN: BarStyle("Unknown", PATH_STATES["unknown"], _WAIT, "\\"),
}
GROUP_STYLES = tuple(BarStyle(group.name, PATH_STATES[group.look.label]) for group in GROUPS)
IN_CALL = BarStyle("System call", BLUE, 1, ".")
PROGRAM = STATES[PathState.RUNNING]._replace(name="The program")
OTHERS = BarStyle("Others", "#8794a5", 0.55, "|")
SOFTIRQ = BarStyle("Softirq", PINK, 1, "/")
FUNCTIONS = tuple(BarStyle("Function", colour, 0.45) for colour in SERIES)


def chosen(colours: Colours) -> BarStyle:
    """Black or white, as no further hue would stay distinct."""
    return BarStyle("Selected thread", colours.text, 0.9)


@functools.cache
def mixed(base: str, other: str, share: float) -> QColor:
    first, second = np.frombuffer(bytes.fromhex(base[1:] + other[1:]), np.uint8).reshape(2, 3).astype(float)
    return QColor(*np.rint(first + (second - first) * share).astype(int).tolist())


@functools.cache
def faded(colour: str, opacity: float = 1.0) -> QColor:
    made = QColor(colour)
    made.setAlphaF(opacity)
    return made


def fill_of(bar_style: BarStyle, colours: Colours) -> QColor:
    return mixed(colours.surface, bar_style.colour, bar_style.strength)


def pattern_colour(bar_style: BarStyle, colours: Colours) -> QColor:
    if bar_style.is_line:
        return mixed(bar_style.colour, "#ffffff", 0.25 if colours.dark else 0)
    return mixed(
        fill_of(bar_style, colours).name(), "#ffffff" if bar_style.strength == 1 else colours.text, 0.3
    )


@functools.cache
def text_on(bar_style: BarStyle, colours: Colours) -> QColor:
    return QColor("#ffffff" if fill_of(bar_style, colours).valueF() < 0.73 else "#14181d")


@functools.lru_cache(maxsize=256)
def tiles(bar_styles: tuple[BarStyle, ...], colours: Colours, height: int, ratio: float) -> np.ndarray:
    """Pixels by style, column and line, repeated along a bar. A style's last column is its plain fill."""
    dot = max(round(ratio), 1)
    x, y = np.ogrid[: TILE_PX * dot, :height]
    across, down = x // dot, y // dot
    patterns = {
        "": np.zeros((1, 1), bool),
        "/": (x + y) // dot % 6 == 0,
        "\\": (x - y) // dot % 6 == 0,
        "x": ((x + y) // dot % 6 == 0) | ((x - y) // dot % 6 == 0),
        ".": (across % 3 == 1) & (down % 3 == 1),
        "|": (across % 4 == 0) & (down >= 0),
    }
    thickness = 2 * dot if height > 8 * dot else dot
    middle = (y >= (height - thickness) // 2) & (y < (height + thickness) // 2)
    made = np.empty((len(bar_styles), TILE_PX * dot + 1, height), np.uint32)
    for tile, bar_style in zip(made, bar_styles, strict=True):
        marked = (
            (np.array(list(bar_style.pattern))[across] == "#") & middle
            if bar_style.is_line
            else patterns[bar_style.pattern]
        )
        tile[:] = fill_of(bar_style, colours).rgba()
        tile[:-1] = np.where(marked, pattern_colour(bar_style, colours).rgba(), tile[:-1])
    return made
