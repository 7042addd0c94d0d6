"""B-Perf finds performance antipatterns in Linux kernel traces taken under rising load.

The names in `__all__`, with their public methods, are the whole Python API. They keep working in every
later release; everything else in the package may change.
"""

import importlib
from typing import TYPE_CHECKING, Any

from bperf_gui.support.errors import BperfError
from bperf_gui.support.imports import import_in_turns

if TYPE_CHECKING:
    from bperf_gui.api.predictions import Model
    from bperf_gui.api.studies import Analysis, Comparison, analyze, compare
    from bperf_gui.api.traces import Trace, open_trace

__version__ = "1.0.0"
__all__ = ["Analysis", "BperfError", "Comparison", "Model", "Trace", "analyze", "compare", "open_trace"]

import_in_turns()


def __getattr__(name: str) -> Any:
    """The API is imported on first use, so that the command line starts quickly."""
    if name not in __all__:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    home = {"Trace": "traces", "open_trace": "traces", "Model": "predictions"}.get(name, "studies")
    return getattr(importlib.import_module(f"{__name__}.api.{home}"), name)


def __dir__() -> list[str]:
    return [*__all__, "__version__"]
