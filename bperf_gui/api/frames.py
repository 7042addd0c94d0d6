"""Tables as pandas frames, under the names that the JSON has."""

from collections.abc import Iterable, Mapping
from typing import Any

import pandas as pd

from bperf_gui.behaviour.program import Behaviour
from bperf_gui.report.records import name_columns, request_columns
from bperf_gui.tables.schema import NULL


def requests_frame(behaviour: Behaviour) -> pd.DataFrame:
    """A figure that the trace cannot give is NA."""
    columns = {name: values.astype("int64") for name, values in request_columns(behaviour).items()}
    frame = pd.DataFrame(
        {name: pd.arrays.IntegerArray(values, values == NULL) for name, values in columns.items()}
    )
    frame.insert(4, "response_ms", behaviour.responses / 1e6)
    frame["latency_ms"] = behaviour.latencies / 1e6 if behaviour.has_arrivals else float("nan")
    return frame.assign(**name_columns(behaviour))


def frame_of(records: Iterable[Mapping[str, Any]], **kinds: str) -> pd.DataFrame:
    """Has these columns even when it is empty. An integer never passes through a float."""
    rows = list(records)
    return pd.DataFrame(
        {name: pd.Series([row[name] for row in rows], dtype=kind) for name, kind in kinds.items()}
    )
