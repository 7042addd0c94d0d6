"""What the comments at the top of a text say of the recording, as `perf script --header` prints them."""

import contextlib
import re
from datetime import datetime

from bperf_gui.formats.perf.command import cpus_recorded
from bperf_gui.formats.reader import Recording
from bperf_gui.support.commands import perf_command

_LINE = re.compile(r"^# (arch|hostname|os release|captured on|cmdline|nrcpus online) *: (.*\S)", re.MULTILINE)


def stated_in(head: bytes) -> tuple[str | None, Recording]:
    """The architecture, and the rest."""
    stated = dict(reversed(_LINE.findall(head.decode(errors="replace").replace("\r", "\n"))))
    date = None
    with contextlib.suppress(KeyError, ValueError):
        date = datetime.strptime(stated["captured on"], "%a %b %d %H:%M:%S %Y").isoformat()
    words, online = stated.get("cmdline", "").split(), stated.get("nrcpus online", "")
    cpus = cpus_recorded(int(online), words) if re.fullmatch("[0-9]{1,5}", online) else None
    recording = Recording(stated.get("hostname"), stated.get("os release"), date, perf_command(words), cpus)
    return stated.get("arch"), recording
