"""What perf's own command line says of its recording."""

import itertools
import re
from collections.abc import Sequence

from bperf_gui.formats.reader import MAX_CPUS

_CHOOSES_CPUS = re.compile(r"-[agq]*C|--cpu(=|$)")


def cpus_recorded(online: int, command: Sequence[str]) -> int | None:
    """A profile of one process names no CPU, and one of the machine need not name an idle one."""
    options = itertools.takewhile(lambda word: word != "--", command)
    return online if 0 < online <= MAX_CPUS and not any(map(_CHOOSES_CPUS.match, options)) else None
