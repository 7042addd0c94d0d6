"""Figures as people read them."""

import math


def number(value: float) -> str:
    """Three significant digits, and all of a larger whole part."""
    if not math.isfinite(value):
        return "∞" if value > 0 else "−∞" if value < 0 else "–"
    if abs(value) >= 100 or value == int(value):
        return f"{value:z,.0f}"
    digits = min(2 - math.floor(math.log10(abs(value))), 6)
    return f"{value:z.{digits}f}".rstrip("0").rstrip(".")


def duration(nanoseconds: float) -> str:
    for unit, size in ("s", 1e9), ("ms", 1e6), ("µs", 1e3):
        if abs(nanoseconds) >= size * 0.9995:
            return f"{number(nanoseconds / size)} {unit}"
    return f"{number(round(nanoseconds))} ns"


def milliseconds(value: float) -> str:
    return duration(value * 1e6) if value else "0 ms"


def size(byte_count: float) -> str:
    for unit, scale in ("GB", 1e9), ("MB", 1e6), ("kB", 1e3):
        if abs(byte_count) >= scale * 0.9995:
            return f"{number(byte_count / scale)} {unit}"
    return f"{number(byte_count)} B"


def percent(share: float) -> str:
    return "<1%" if 0 < share < 0.005 else f"{share:z.0%}"


def plural(count: float, noun: str) -> str:
    return f"{number(count)} {noun}{'' if number(count) == '1' else 's'}"


def printable(text: str) -> str:
    """Text from a trace or a file name, without the control characters that would steer a terminal."""
    return text if text.isprintable() else "".join(c if c.isprintable() else "\ufffd" for c in text)
