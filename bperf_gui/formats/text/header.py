"""What the comments at the top of a text say of the recording, as `perf script --header` prints them."""

import contextlib
import re
from datetime import datetime

from bperf_gui.formats.reader import Recording

_LINE = re.compile(r"^# (arch|hostname|os release|captured on|cmdline) *: (.*\S)", re.MULTILINE)


def stated_in(head: bytes) -> tuple[str | None, Recording]:
    """The architecture, and the rest."""
    stated = dict(reversed(_LINE.findall(head.decode(errors="replace").replace("\r", "\n"))))
    date = None
    with contextlib.suppress(KeyError, ValueError):
        date = datetime.strptime(stated["captured on"], "%a %b %d %H:%M:%S %Y").isoformat()
    recording = Recording(stated.get("hostname"), stated.get("os release"), date, stated.get("cmdline"))
    return stated.get("arch"), recording
