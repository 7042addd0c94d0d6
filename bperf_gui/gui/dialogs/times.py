"""A time as the user types it."""

import re
from decimal import Decimal

from bperf_gui.support.errors import BperfError
from bperf_gui.support.units import duration

_UNITS_NS = {"s": 10**9, "ms": 10**6, "us": 10**3, "µs": 10**3, "μs": 10**3, "ns": 1}
_TIME = re.compile(rf"\+?([0-9]{{1,30}}\.?[0-9]{{0,30}}|\.[0-9]{{1,30}})({'|'.join(_UNITS_NS)})?")
_THOUSANDS = re.compile(r"[1-9][0-9]{0,2}(,[0-9]{3})+(\.[0-9]*)?[^0-9,]*")


def parse_time(text: str, start_ns: int, end_ns: int) -> int:
    """From the trace's start, in seconds unless a unit follows; or else a timestamp of the trace's clock."""
    bare = re.sub(r"[\s_]", "", text).lower()
    bare = bare.replace(",", "" if _THOUSANDS.fullmatch(bare) else ".")
    if not (match := _TIME.fullmatch(bare)):
        raise BperfError("That is not a time. Write it like 1.5 s, 250 ms or 40 us.")
    value, unit = Decimal(match[1]), match[2]
    scaled = int(value * _UNITS_NS[unit or "s"])
    for time_ns in (start_ns + scaled, scaled, *([] if unit else [int(value)])):
        if start_ns <= time_ns <= end_ns:
            return time_ns
    raise BperfError(f"That is outside this trace, which lasts {duration(end_ns - start_ns)}.")
