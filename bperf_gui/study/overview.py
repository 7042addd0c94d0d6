"""What a trace holds, found without building its state."""

import contextlib
from collections import Counter
from pathlib import Path
from typing import Any

from bperf_gui.formats.census import count_events
from bperf_gui.formats.registry import open_reader
from bperf_gui.inputs.sources import locate
from bperf_gui.support.cache.store import Cache
from bperf_gui.support.errors import BperfError
from bperf_gui.support.progress import Progress
from bperf_gui.support.units import plural


def trace_info(path: Path, reader_choice: str, cached: bool, progress: Progress) -> dict[str, Any]:
    with Cache(cached) as cache:
        source = locate(path, cache, progress)
        with contextlib.closing(open_reader(source, cache, reader_choice, progress)) as reader:
            try:
                census = count_events(reader, progress)
            except BperfError as error:
                raise BperfError(source.explain(str(error))) from error
    if census.first_ns is None:
        raise BperfError(f"{source.shown_as}: there are no events in it")
    by_name: Counter[str] = Counter()
    for event, count in zip(reader.types, census.counts.tolist(), strict=True):
        by_name[event.name] += 0 if event.is_note else count
    warnings = [source.explain(warning) for warning in reader.warnings]
    if lost := sum(loss.count or 0 for loss in reader.losses):
        warnings.append(
            f"{source.shown_as}: the tracer lost {plural(lost, 'event')}; record with larger buffers"
        )
    if uncounted := sum(loss.count is None for loss in reader.losses):
        warnings.append(
            f"{source.shown_as}: an unknown number of events is missing in {plural(uncounted, 'place')}"
        )
    return {
        "format": reader.format,
        "events": by_name.total(),
        "events_by_name": {name: count for name, count in by_name.most_common() if count},
        "first_ns": census.first_ns,
        "last_ns": census.last_ns,
        "lost_events": lost,
        "cpus": len(census.cpus),
        "cpu_ids": census.cpus,
        "warnings": warnings,
    }
