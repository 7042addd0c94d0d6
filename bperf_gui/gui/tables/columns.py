"""Columns of threads and times, which several tables have."""

import numpy as np

from bperf_gui.gui.model.describe import exact_time
from bperf_gui.gui.tables.sheet import SheetColumn, ranks
from bperf_gui.state.trace import Trace
from bperf_gui.support.units import printable


def thread_column(trace: Trace, threads: np.ndarray, title: str = "Thread") -> SheetColumn:
    def keys() -> np.ndarray:
        places = ranks(list(zip(trace.thread_names, trace.threads["tid"].tolist(), strict=True)))
        return np.append(places, np.array([-1, -2], np.int32))[threads]

    return SheetColumn(
        title,
        lambda row: printable(trace.thread_label(int(threads[row]))),
        keys,
        {
            "tid": lambda row: int(trace.threads["tid"][threads[row]]) if threads[row] >= 0 else None,
            "thread": lambda row: trace.thread_names[threads[row]] if threads[row] >= 0 else None,
        },
        width=17,
        numeric=False,
    )


def time_column(trace: Trace, title: str, name: str, times: np.ndarray) -> SheetColumn:
    return SheetColumn(
        title,
        lambda row: exact_time(trace, int(times[row])),
        lambda: times,
        {name: lambda row: int(times[row])},
        width=len(exact_time(trace, trace.end_ns)) - 1,
        tip="From the start of the trace",
    )
