"""Work that the loading thread does for the tables, so that the first click is quick."""

import contextlib

from bperf_gui.formats.texts import key_of
from bperf_gui.gui.model.focus import OpenLevel
from bperf_gui.support.errors import BperfError


def prepare_level(level: OpenLevel) -> None:
    """For a worker thread. All that it leaves behind belongs to the level's own trace and behaviour."""
    trace, behaviour = level.trace, level.behaviour
    _ = trace.process_names, behaviour.block_requests, behaviour.message_requests
    _ = trace.stacks, behaviour.account
    key_of("")
    if len(behaviour.requests):
        behaviour.path(0)
    if len(trace.events):
        # This opens the trace's files again. If they are gone, the table says so in each row.
        with contextlib.suppress(BperfError):
            trace.event_fields(trace.events[0])
