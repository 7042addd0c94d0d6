"""Why a level's figures cannot be trusted, as a clause that names the study and the load."""

from bperf_gui.inference.comparison.flaws import Defect, Flaw
from bperf_gui.support.units import plural


def flaw_words(flaw: Flaw) -> str:
    where = f"load {flaw.level.load} of {flaw.study}"
    match flaw.cause:
        case Defect.EVENTS_LOST:
            return f"too many events are missing at {where}"
        case Defect.TOO_FEW_REQUESTS:
            return f"{where} has only {plural(flaw.level.requests, 'request')}"
        case Defect.DISTURBED:
            return f"{where} took far more CPU time for each request than lighter loads, and may be disturbed"
    return f"{where} raises the counter {flaw.cause.value}, so its latency is not the clients'"
