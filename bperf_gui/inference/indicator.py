"""What an indicator is, and how it comes to a finding."""

import functools
import importlib
import pkgutil
from collections.abc import Callable
from typing import Any, NamedTuple

from bperf_gui.behaviour.counters import Doubt
from bperf_gui.inference.evidence import CannotTell, Evidence
from bperf_gui.inference.findings.finding import Finding, Verdict
from bperf_gui.inference.findings.wording import LockNamer
from bperf_gui.inference.levels.level import Level
from bperf_gui.inference.measures.observation import Observation
from bperf_gui.support.thresholds.settable import Thresholds

_NO_REQUESTS_TO_TRUST = Doubt.UNSEEN_SERVER, Doubt.UNEXPLAINED_BYTES


class Indicator(NamedTuple):
    """A file in `inference/indicators/` defines one, as `INDICATOR`. Its words are in `report/findings/`."""

    id: str
    order: int
    needs: tuple[str, ...]
    """Of `Run.recorded`."""
    measure: Callable[[Observation], Any]
    """Runs on each trace, and returns a small dataclass."""
    judge: Callable[[Evidence], Finding]
    """Runs on the study. It may raise `CannotTell`."""
    in_every_tier: bool = False
    """Whether the programs behind the one under study are measured and judged too."""
    depends_on: tuple[Doubt, ...] = ()
    """Where the heaviest run raises one of these counters, there is no verdict."""
    clears_without: tuple[Doubt, ...] = ()
    """Where it raises one of these, the antipattern may be detected, but not ruled out."""
    rests_on_traces: bool = True
    """Otherwise no level is left out for what its trace lacks, and `judge` sees to its `needs` itself."""

    def conclude(self, levels: list[Level], limits: Thresholds, lock_name: LockNamer) -> Finding:
        try:
            evidence = Evidence(
                self.id, levels, limits, lock_name, self.needs if self.rests_on_traces else ()
            )
            if self.rests_on_traces:
                evidence.require_none_of(*_NO_REQUESTS_TO_TRUST, *self.depends_on)
            finding = self.judge(evidence)
            if finding.verdict == Verdict.NOT_DETECTED and self.rests_on_traces:
                evidence.require_heaviest()
                evidence.require_none_of(*self.clears_without)
            return finding
        except CannotTell as missing:
            return Finding(self.id, Verdict.CANNOT_TELL, missing.seen, lack=str(missing))


@functools.cache
def all_indicators() -> list[Indicator]:
    package = importlib.import_module("bperf_gui.inference.indicators")
    names = (module.name for module in pkgutil.iter_modules(package.__path__))
    found = [importlib.import_module(f"{package.__name__}.{name}").INDICATOR for name in names]
    return sorted(found, key=lambda indicator: indicator.order)
