"""The model's resources, and changes to them, in words."""

import math
from collections.abc import Sequence

from bperf_gui.behaviour.waits.resources import LOCKS, Resource, ResourceKind
from bperf_gui.inference.blame.assessment import Assessment
from bperf_gui.inference.findings.finding import Blame
from bperf_gui.inference.findings.wording import describe
from bperf_gui.inference.prediction.model import Change, Model
from bperf_gui.inference.prediction.stations import Holding
from bperf_gui.support.units import number, percent, plural


def _on_host(cpus: Resource) -> str:
    return f" on {cpus.name}" if cpus.name else ""


class Names:
    def __init__(self, model: Model, assessment: Assessment, blames: Sequence[Blame]) -> None:
        self._stations = {
            station.resource: station
            for station in sorted(model.stations, key=lambda station: not station.is_dispatcher)
        }
        self._symbols = {blame.resource.address: blame.symbol for blame in blames if blame.resource}
        self._assessment = assessment

    def process(self, resource: Resource) -> str:
        """For the CPUs, the program that uses them most."""
        return self._assessment.program_of(resource)

    def _worker(self, pool: Resource) -> str:
        queue = self._assessment.queues.get(pool)
        return "helper thread" if queue and queue.helps == pool.process else "worker"

    def of(self, resource: Resource) -> str:
        station, where = self._stations.get(resource), f" in {resource.process}" if resource.process else ""
        if station and station.holding == Holding.TURNS:
            one_loop = station.is_loop and station.lanes == 1
            return f"the only thread{where}" if one_loop else f"the {self._worker(resource)}s{where}"
        if station and station.holding == Holding.COMPUTING:
            return f"the interpreter's lock{where}"
        if (queue := self._assessment.queues.get(resource)) and queue.code and (pool := queue.code.pool):
            return f"{pool.name}'s pool{where}"
        if resource.kind == ResourceKind.RUNTIME:
            return f"the limit inside {resource.process or 'the runtime'}"
        if resource.kind == ResourceKind.LOCK:
            return f"the {'pool or semaphore' if station and station.lanes > 1 else 'lock'}{where}"
        return describe(resource, None, self._symbols.get) + where

    def needs_instances(self, resource: Resource) -> bool:
        """No setting gives it more lanes: an event loop's only thread, or an interpreter's lock."""
        station = self._stations.get(resource)
        if not station:
            return False
        return station.holding == Holding.COMPUTING or (station.is_loop and station.lanes == 1)

    def sized(self, resource: Resource, lanes: float) -> str:
        """Such as "the 3 workers in java"."""
        where = f" in {resource.process}" if resource.process else ""
        if resource.kind == ResourceKind.CPU:
            return ("the one CPU" if lanes == 1 else f"the {number(lanes)} CPUs") + _on_host(resource)
        if resource.kind == ResourceKind.QUOTA:
            return f"the quota of {plural(lanes, 'CPU')}{where}"
        if self.needs_instances(resource) and lanes > 1:
            return f"{self.of(resource)}, in each of {number(lanes)} instances"
        if resource.kind == ResourceKind.THREAD and not resource.name:
            return (
                f"the only thread{where}"
                if lanes == 1
                else f"the {number(lanes)} {self._worker(resource)}s{where}"
            )
        if resource.kind == ResourceKind.CONNECTIONS:
            return f"the {self._connections(resource, lanes)}"
        return self.of(resource) + (f" ({number(lanes)} at a time)" if lanes > 1 else "")

    def change(self, change: Change) -> str:
        """Completes "With …"."""
        parts = [self._lanes(*item) for item in change.lanes.items()]
        parts += [self._hold(*item) for item in change.holds.items()]
        return " and ".join(parts) or "no change"

    def _lanes(self, resource: Resource, lanes: float) -> str:
        where = f" in {resource.process}" if resource.process else ""
        if math.isinf(lanes) and resource.kind == ResourceKind.QUOTA:
            return f"no CPU quota{where}"
        if self.needs_instances(resource) and lanes > 1:
            count = "enough" if math.isinf(lanes) else number(lanes)
            return f"{count} instances of {resource.process or 'the program'} that share the load"
        if math.isinf(lanes):
            return f"no queue for {self.of(resource)}"
        if resource.kind == ResourceKind.CPU:
            return plural(lanes, "CPU") + _on_host(resource)
        if resource.kind == ResourceKind.QUOTA:
            return f"a quota of {plural(lanes, 'CPU')}{where}"
        if resource.kind == ResourceKind.THREAD and not resource.name:
            return f"{plural(lanes, self._worker(resource))}{where}"
        if resource.kind == ResourceKind.CONNECTIONS:
            return self._connections(resource, lanes)
        station = self._stations.get(resource)
        if resource.kind in LOCKS and station and station.lanes == 1 and lanes > 1:
            return f"{self.of(resource)} split in {number(lanes)}"
        return f"{self.of(resource)} serving {number(lanes)} at a time"

    def _connections(self, pool: Resource, lanes: float) -> str:
        return f"{plural(lanes, 'connection')} from {pool.process} to {pool.name or 'its back end'}"

    def _hold(self, resource: Resource, factor: float) -> str:
        part = "half" if factor == 0.5 else f"{percent(factor)} of"
        if resource.kind == ResourceKind.CPU or resource.kind == ResourceKind.QUOTA:
            return f"{part} the computing" + (
                f" in {resource.process}" if resource.process else _on_host(resource)
            )
        return f"{part} the {'hold of' if resource.kind in LOCKS else 'time with'} {self.of(resource)}"
