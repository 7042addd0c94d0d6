"""What a finding costs a request, in words."""

from bperf_gui.inference.levels.level import Level
from bperf_gui.support.thresholds.fixed import SMALL_COST_SHARE
from bperf_gui.support.units import percent

UNQUEUED_SHARE = "Their share of the latency, without the wait for a free thread"


def share_sentence(of_latency: float, of_unqueued: float, level: Level) -> str:
    """The second share is of `Observation.unqueued_ns`."""
    whole = "latency" if level.has_arrivals else "time in the program"
    sentence = f"That is {percent(of_latency)} of its {whole} at load {level.load}"
    if of_unqueued - of_latency >= SMALL_COST_SHARE:
        sentence += f", or {percent(of_unqueued)} without the wait for a free thread"
    return f"{sentence}."
