"""Work that the loading thread does for the timeline."""

from bperf_gui.gui.focus import OpenLevel


def prepare_level(level: OpenLevel) -> None:
    level.trace.thread_names  # noqa: B018
