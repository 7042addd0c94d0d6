"""Compiled functions that turn summaries into pixels."""

import functools

import numpy as np

from bperf_gui.support.compiled import compiled

DOT_RADIUS_PX, RING_RADIUS_PX = 2.8, 4.1

_NEIGHBOUR_PX = 3
_EMPTY, _MIXED = -1, -2


@compiled
def stack_columns(
    times: np.ndarray,
    edges: np.ndarray,
    owners: np.ndarray,
    depth: int,
    lines: int,
    least: int,
    tops: np.ndarray,
) -> None:
    """Fills `tops`: by style and column, the line that it reaches. What is there gets `least` lines."""
    bar_styles, columns = times.shape
    for column in range(columns):
        present, total = 0, 0
        for bar_style in range(bar_styles):
            present += times[bar_style, column] > 0
            total += times[bar_style, column]
        if present == 1 and _is_seam(times, owners, column):
            present = 0
        whole = max(depth * (edges[column + 1] - edges[column]), total)
        sole = _EMPTY if present == 0 else _MIXED
        if present and present + (total < whole) == 2 and depth == 1:
            sole = _at_border(times, edges, column, total)
        if sole != _MIXED:
            for bar_style in range(bar_styles):
                tops[bar_style, column] = lines if 0 <= sole <= bar_style else 0
            continue
        each = min(least, lines // present)
        scale, passed, given = (lines - each * present) / whole, 0, 0
        for bar_style in range(bar_styles):
            passed += times[bar_style, column]
            given += each * (times[bar_style, column] > 0)
            tops[bar_style, column] = given + int(passed * scale + 0.5)


@compiled
def _sole_bar_style(times: np.ndarray, edges: np.ndarray, column: int) -> int:
    if not 0 <= column < times.shape[1]:
        return _MIXED
    for bar_style in range(len(times)):
        if times[bar_style, column] > 0:
            return bar_style if times[bar_style, column] >= edges[column + 1] - edges[column] else _MIXED
    return _EMPTY


@compiled
def _at_border(times: np.ndarray, edges: np.ndarray, column: int, total: int) -> int:
    """A column that only its two neighbours share goes to one of them, so that long bars end squarely."""
    left, right = _sole_bar_style(times, edges, column - 1), _sole_bar_style(times, edges, column + 1)
    if left == right or min(left, right) == _MIXED:
        return _MIXED
    width = edges[column + 1] - edges[column]
    of_left = width - total if left == _EMPTY else times[left, column]
    of_right = width - total if right == _EMPTY else times[right, column]
    return _MIXED if of_left + of_right < width else left if of_left > of_right else right


@compiled
def _is_seam(times: np.ndarray, owners: np.ndarray, column: int) -> bool:
    """Whether two long intervals of one style meet here, which would else look like one."""
    if not _NEIGHBOUR_PX <= column < len(owners) - _NEIGHBOUR_PX:
        return False
    before, after = owners[column - 1], owners[column + 1]
    if before < 0 or after < 0 or owners[column] == before:
        return False
    if owners[column - _NEIGHBOUR_PX] != before or owners[column + _NEIGHBOUR_PX] != after:
        return False
    for bar_style in range(len(times)):
        if times[bar_style, column] > 0:
            return times[bar_style, column - 1] > 0 and times[bar_style, column + 1] > 0
    return False


@compiled
def split_running(times: np.ndarray, has_states: bool, calls: np.ndarray, owners: np.ndarray) -> None:
    """`times` has rows for system calls, running, and then the waits. A call's owner is -2 - row."""
    for column in range(len(owners)):
        if has_states and times[0, column]:
            # Of the time in calls, that which is left after the waits is on a CPU.
            on_cpu = times[0, column]
            for wait in range(2, len(times)):
                on_cpu -= times[wait, column]
            times[0, column] = min(max(on_cpu, 0), times[1, column])
            times[1, column] -= times[0, column]
        if times[0, column] > 0:
            owners[column] = -2 - calls[column] if calls[column] >= 0 else -1


@compiled
def fill_columns(tops: np.ndarray, tiles: np.ndarray, pixels: np.ndarray) -> None:
    lines, plain = len(pixels), tiles.shape[1] - 1
    for column in range(tops.shape[1]):
        below = 0
        for bar_style in range(len(tops)):
            above = tops[bar_style, column]
            if above > below:
                across = column % plain if above - below == lines else plain
                for line in range(lines - above, lines - below):
                    pixels[line, column] = tiles[bar_style, across, line]
                below = above


@compiled
def fill_between(tops: np.ndarray, bottoms: np.ndarray, colour: int, pixels: np.ndarray) -> None:
    for line in range(len(pixels)):
        for column in range(len(tops)):
            pixels[line, column] = colour * ((tops[column] <= line) & (line < bottoms[column]))


@functools.lru_cache(maxsize=64)
def dot_sprite(rgba: int, hollow: bool, ratio: float) -> np.ndarray:
    """A smooth disc or ring, with its colour multiplied by its opacity."""
    radius = (RING_RADIUS_PX if hollow else DOT_RADIUS_PX) * ratio
    size = 2 * int(radius + 0.5) + 1
    x, y = np.ogrid[:size, :size]
    inside = radius + 0.5 - np.hypot(x - size // 2, y - size // 2)
    cover = np.minimum(inside, 1 + 1.1 * ratio - inside if hollow else 1).clip(0, 1)
    channels = cover[:, :, None] * np.array([rgba], np.uint32).view(np.uint8)
    return channels.astype(np.uint8).view(np.uint32)[:, :, 0].copy()


@compiled
def stamp(
    columns: np.ndarray, lines: np.ndarray, sprite: np.ndarray, done: np.ndarray, pixels: np.ndarray
) -> None:
    for at in range(len(columns)):
        left, top = columns[at], lines[at]
        if not done[top, left]:
            done[top, left] = True
            for down in range(len(sprite)):
                for across in range(len(sprite)):
                    # Opacity is the highest byte, so the more opaque of two is the greater.
                    pixels[top + down, left + across] = max(
                        pixels[top + down, left + across], sprite[down, across]
                    )
