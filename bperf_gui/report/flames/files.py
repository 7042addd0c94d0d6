"""Writes a flame graph in the form that a file's name asks for."""

from pathlib import Path

from bperf_gui.behaviour.flames.tree import Flame
from bperf_gui.report.files import text_file
from bperf_gui.report.flames.folded import folded_lines
from bperf_gui.report.flames.pprof import pprof_bytes
from bperf_gui.report.flames.svg import svg_lines

SUFFIXES = ("svg", "folded", "pprof")


def write_flame(flame: Flame, title: str, file: Path, form: str | None = None) -> None:
    """`form` is one of `SUFFIXES`. A name that ends in none of them gets folded stacks."""
    form = form or ("pprof" if file.name.endswith(".pb.gz") else file.suffix[1:].lower())
    with text_file(file) as stream:
        if form == "pprof":
            stream.buffer.write(pprof_bytes(flame, title))
        else:
            stream.writelines(
                f"{line}\n" for line in (svg_lines(flame, title) if form == "svg" else folded_lines(flame))
            )
