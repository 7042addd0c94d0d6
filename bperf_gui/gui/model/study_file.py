"""Saves what the window shows of a study's settings as its `study.toml`."""

import dataclasses
import os
from pathlib import Path
from typing import Any

from bperf_gui.gui.model.loading import Reading
from bperf_gui.gui.model.samples import is_sample
from bperf_gui.study.manifest import Manifest, read_manifest, write_manifest
from bperf_gui.support.errors import BperfError
from bperf_gui.support.thresholds.settable import Thresholds


def save_study_file(reading: Reading) -> Path:
    """What was edited in the file since it was read stays: every change in the window reads it anew."""
    study, analysis = reading.study, reading.analysis
    assert study and analysis
    if is_sample(study.paths[0]):
        raise BperfError(f"{study.name} is a bundled sample; copy it from {study.paths[0]} to keep settings")
    if not (folder := study.layout.folder):
        raise BperfError(
            f"{study.name} has no folder of its own for a study.toml, and B-Perf never writes into a trace "
            "or an archive; put the traces side by side in a folder, and open that"
        )
    file = folder / "study.toml"
    stored = read_manifest(file) if file.exists() else Manifest()
    opened = study.layout.manifest
    loads, in_order = stored.loads, stored.loads_in_order
    if (given := reading.options.loads) and in_order == opened.loads_in_order:
        named = {trace.name: trace.load for trace in study.layout.traces if trace.load}
        if len(in_order) > len(named):
            raise BperfError(f"{file}: lists loads for traces that are not open; open the whole study")
        if len(in_order) == len(given):
            in_order = tuple(given)
        else:
            loads = _merged(opened.loads, stored.loads, named)
    usual, symbols = Thresholds(), reading.options.symbols
    thresholds = {
        name: value
        for name, value in dataclasses.asdict(analysis.thresholds).items()
        if value != getattr(usual, name) or name in opened.thresholds
    }
    shown = {
        "process": study.options.process or analysis.process,
        "container": study.subject and study.subject.container,
        "port": analysis.port,
        "requests": analysis.request_rule,
        "symbols": os.path.relpath(symbols, folder) if symbols else stored.symbols,
    }
    merged = Manifest(**_merged(vars(opened), vars(stored), shown))
    thresholds = _merged(opened.thresholds, stored.thresholds, thresholds)
    write_manifest(
        file, dataclasses.replace(merged, loads=loads, loads_in_order=in_order, thresholds=thresholds)
    )
    return file


def _merged(opened: dict[str, Any], stored: dict[str, Any], shown: dict[str, Any]) -> dict[str, Any]:
    return stored | {key: value for key, value in shown.items() if stored.get(key) == opened.get(key)}
