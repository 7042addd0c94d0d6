"""Saves what the window shows of a study's settings as its `study.toml`."""

import dataclasses
import os
from pathlib import Path

from bperf_gui.gui.model.loading import Reading
from bperf_gui.gui.model.samples import is_sample
from bperf_gui.inference.thresholds import Thresholds
from bperf_gui.study.manifest import Manifest, read_manifest, write_manifest
from bperf_gui.support.errors import BperfError


def save_study_file(reading: Reading) -> Path:
    """Whatever else the file says stays, also if that was written after the study was opened."""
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
    loads = {}
    if reading.options.loads:
        loads = {trace.name: trace.load for trace in study.layout.traces if trace.load}
        if len(stored.loads_in_order) > len(loads):
            raise BperfError(f"{file}: lists loads for traces that are not open; open the whole study")
    usual, symbols = Thresholds(), reading.options.symbols
    thresholds = {
        name: value
        for name, value in dataclasses.asdict(analysis.thresholds).items()
        if value != getattr(usual, name) or name in study.layout.manifest.thresholds
    }
    write_manifest(
        file,
        dataclasses.replace(
            stored,
            process=study.options.process or analysis.process,
            requests=analysis.request_rule,
            symbols=os.path.relpath(symbols, folder) if symbols else stored.symbols,
            loads=stored.loads | loads,
            thresholds=stored.thresholds | thresholds,
        ),
    )
    return file
