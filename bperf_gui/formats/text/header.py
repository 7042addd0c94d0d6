"""What the comments at the top of a text say of the recording, as `perf script --header` prints them."""

import contextlib
import re
from datetime import datetime

from bperf_gui.formats.reader import Recording
from bperf_gui.support.commands import perf_command

_LINE = re.compile(r"^# (arch|hostname|os release|captured on|cmdline) *: (.*\S)", re.MULTILINE)


def stated_in(head: bytes) -> tuple[str | None, Recording]:
    """The architecture, and the rest."""
    stated = dict(reversed(_LINE.findall(head.decode(errors="replace").replace("\r", "\n"))))
    date = None
    with contextlib.suppress(KeyError, ValueError):
        date = datetime.strptime(stated["captured on"], "%a %b %d %H:%M:%S %Y").isoformat()
    command = perf_command(stated.get("cmdline", "").split())
    recording = Recording(stated.get("hostname"), stated.get("os release"), date, command)
    return stated.get("arch"), recording
