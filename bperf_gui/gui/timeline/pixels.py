"""Kernels that turn summaries into pixels."""

import functools

import numpy as np

from bperf_gui.support.compiled import kernel

DOT_PX = 7

_NEIGHBOUR_PX = 3


@kernel
def stack_columns(
    times: np.ndarray,
    edges: np.ndarray,
    owners: np.ndarray,
    depth: int,
    lines: int,
    least: int,
    tops: np.ndarray,
) -> None:
    """Fills `tops`: by ink and column, the line up to which it reaches. What is there gets `least` lines."""
    inks, columns = times.shape
    for column in range(columns):
        present, total = 0, 0
        for ink in range(inks):
            present += times[ink, column] > 0
            total += times[ink, column]
        if present == 1 and _is_seam(times, owners, column):
            present = 0
        if present == 0:
            for ink in range(inks):
                tops[ink, column] = 0
            continue
        whole = max(depth * (edges[column + 1] - edges[column]), total)
        each = min(least, lines // present)
        scale, passed, given = (lines - each * present) / whole, 0, 0
        for ink in range(inks):
            passed += times[ink, column]
            given += each * (times[ink, column] > 0)
            tops[ink, column] = given + int(passed * scale + 0.5)


@kernel
def _is_seam(times: np.ndarray, owners: np.ndarray, column: int) -> bool:
    """Whether two long intervals of one ink meet here, which would else look like one."""
    if not _NEIGHBOUR_PX <= column < len(owners) - _NEIGHBOUR_PX:
        return False
    before, after = owners[column - 1], owners[column + 1]
    if before < 0 or after < 0 or owners[column] == before:
        return False
    if owners[column - _NEIGHBOUR_PX] != before or owners[column + _NEIGHBOUR_PX] != after:
        return False
    for ink in range(len(times)):
        if times[ink, column] > 0:
            return times[ink, column - 1] > 0 and times[ink, column + 1] > 0
    return False


@kernel
def fill_columns(tops: np.ndarray, tiles: np.ndarray, pixels: np.ndarray) -> None:
    lines, plain = len(pixels), tiles.shape[1] - 1
    for column in range(tops.shape[1]):
        below = 0
        for ink in range(len(tops)):
            above = tops[ink, column]
            if above > below:
                across = column % plain if above - below == lines else plain
                for line in range(lines - above, lines - below):
                    pixels[line, column] = tiles[ink, across, line]
                below = above


@functools.lru_cache(maxsize=64)
def dot_sprite(rgba: int, hollow: bool, ratio: float) -> np.ndarray:
    """A smooth disc or ring, with its colour multiplied by its opacity."""
    size = round(DOT_PX * ratio) | 1
    x, y = np.ogrid[:size, :size]
    inside = (DOT_PX / 2 - 0.3) * ratio - np.hypot(x - size // 2, y - size // 2)
    cover = np.minimum(inside, 2.1 * ratio - inside if hollow else 1).clip(0, 1)
    channels = cover[:, :, None] * np.array([rgba], np.uint32).view(np.uint8)
    return channels.astype(np.uint8).view(np.uint32)[:, :, 0].copy()


@kernel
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
