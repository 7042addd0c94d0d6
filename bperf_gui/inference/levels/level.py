"""What is kept of each trace for the trends: small, so that no level's events stay in memory."""

import dataclasses
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple, TypeVar

import numpy as np

from bperf_gui.behaviour.counters import Counts, Doubt, in_words, is_raised
from bperf_gui.behaviour.kinds.sample import RequestSample
from bperf_gui.behaviour.names.figures import NameFigures
from bperf_gui.behaviour.projections.failed_calls import FailedCalls
from bperf_gui.behaviour.projections.machine import Machine
from bperf_gui.behaviour.projections.wait_for import WaitFor
from bperf_gui.behaviour.requests.programs import Program
from bperf_gui.behaviour.waits.resources import Resource, ResourceKind
from bperf_gui.formats.reader import Recording
from bperf_gui.inference.measures.incidents import Incident
from bperf_gui.results.model import Results, pooled
from bperf_gui.state.functions import Binary
from bperf_gui.state.machines import Hosts

Measure = TypeVar("Measure")

_SAMPLE_SIZE = 2001


@dataclass(frozen=True)
class Stats:
    count: int
    mean: float
    p50: float
    p95: float
    p99: float
    deviation: float
    sample: np.ndarray = dataclasses.field(repr=False, compare=False)
    """The values in order; of many, evenly spaced ones."""

    @staticmethod
    def of(values: np.ndarray, unit: float = 1) -> "Stats | None":
        if not len(values):
            return None
        ordered = np.sort(values) / unit
        last = len(ordered) - 1
        picks = np.linspace(0, last, min(len(ordered), _SAMPLE_SIZE)).round().astype(int)
        p50, p95, p99 = (_between(ordered, last * share) for share in (0.5, 0.95, 0.99))
        return Stats(len(ordered), float(ordered.mean()), p50, p95, p99, float(ordered.std()), ordered[picks])

    @staticmethod
    def merged(parts: Sequence["Stats | None"]) -> "Stats | None":
        """Exact while each part's sample holds all its values; else the percentiles are within 0.05%."""
        known = [part for part in parts if part]
        if len(known) < 2:
            return known[0] if known else None
        counts = np.array([part.count for part in known])
        mean = float(np.average([part.mean for part in known], weights=counts))
        variance = np.average([part.deviation**2 + (part.mean - mean) ** 2 for part in known], weights=counts)
        scale = min(1.0, 50 * _SAMPLE_SIZE / counts.sum())
        spread = [
            part.sample[
                np.linspace(0, len(part.sample) - 1, max(1, round(part.count * scale))).round().astype(int)
            ]
            for part in known
        ]
        merged = Stats.of(np.concatenate(spread))
        assert merged
        return dataclasses.replace(
            merged, count=int(counts.sum()), mean=mean, deviation=float(np.sqrt(variance))
        )


def _between(ordered: np.ndarray, place: float) -> float:
    below = int(place)
    return float(
        ordered[below] + (place - below) * (ordered[min(below + 1, len(ordered) - 1)] - ordered[below])
    )


class ClientFigures(NamedTuple):
    results: Results
    """Without its rows."""
    latency: Stats | None
    """Of the rows that succeeded."""
    paired: int
    """Our requests that have a row."""


@dataclass(frozen=True)
class Run:
    """One trace of a study, or with `--split` one part of a trace."""

    index: int
    """Unique within the analysis."""
    name: str
    process: str
    """The program that serves most of its requests."""
    format: str
    load: int
    events: int
    lost_events: int
    has_gaps: bool
    """Events are missing, whether or not the tracer counted them."""
    lost_user_events: bool
    start_ns: int
    end_ns: int
    requests: int
    active_s: float
    """From the first request's start to the last one's end, less the lulls before and after the load."""
    in_flight: float
    """The mean number of requests under way."""
    unknown_share: float
    cpus: int
    """Those that its requests ran on."""
    cpu_use: float | None
    recorded: frozenset[str]
    """Of: schedule, calls, messages, tcp, interrupts, heap, page-fallbacks, retransmissions, functions."""
    execution: dict[str, Stats | None]
    memory: dict[str, Stats | None]
    messaging: dict[str, Stats | None]
    """Each projection's components; None where the events were not recorded."""
    residency_ms: dict[int, Stats | None]
    contention_ms: dict[Resource, Stats | None]
    """The few that matter most, longest first."""
    time_ms: dict[Resource, float]
    """Where the mean latency goes, the largest part first."""
    tiers: dict[str, "Run"]
    """The programs behind this one, each with the requests that it serves for these."""
    callers: dict[str, int]
    """By program: how many of these requests it makes."""
    threads: int
    """Those that serve its requests."""
    busy_threads: float
    """The mean number of them that have a request."""
    totals: dict[str, float | None]
    histograms: dict[str, dict[int, int]]
    """Sizes by the power of two at or above them, and page fallbacks by order."""
    measures: dict[str, Any]
    """By indicator."""
    binaries: list[Binary]
    warnings: list[str]
    recording: Recording
    hosts: Hosts
    """Empty where one machine was traced."""
    programs: dict[str, Program]
    """By the name that resources and tiers go by."""
    counts: Counts
    machine: Machine | None = None
    wait_for: WaitFor | None = None
    """Only where system calls show no requests."""
    sample: RequestSample | None = None
    failed_calls: Sequence[FailedCalls] = ()
    incidents: Sequence[Incident] = ()
    names: NameFigures | None = None
    """None where no request or call has a name."""
    whole: "Run | None" = None
    """Where this has only one kind of request: the run with all of them."""
    clients: ClientFigures | None = None
    reasons: dict[Doubt, str] = dataclasses.field(default_factory=dict)
    """For the counters on which the clients' figures tell more than their general meaning."""
    shares_connections: bool = False
    """In this run or another of its study, so that the trace gives no latency."""
    without_failures: "Run | None" = None
    """Where some requests failed: the same with the count, the latency and its parts of the others."""
    latency_has_failures: bool = False
    """Of such a run: only the number of failures is known, and not which requests they are."""

    def raises(self, doubt: Doubt) -> bool:
        return is_raised(doubt, self.counts)

    def doubt(self, doubt: Doubt) -> str:
        """What a counter says of this run, and what to do about it."""
        return self.reasons.get(doubt) or f"At load {self.load}, {in_words(doubt, self.counts[doubt])}"

    @property
    def is_inseparable(self) -> bool:
        """It serves requests, but they cannot be told apart, so it has none."""
        return Doubt.INSEPARABLE_REQUESTS in self.counts

    @property
    def throughput(self) -> float:
        return self.requests / self.active_s if self.active_s else 0.0

    @property
    def has_arrivals(self) -> bool:
        return self.execution["latency_ms"] is not None

    @property
    def latency(self) -> Stats | None:
        """From arrival to answer; where the trace has neither, the response time."""
        return self.execution["latency_ms"] or self.execution["response_ms"]

    def off_cpu_ms(self, process: str) -> float:
        """For each request: the time in this tier and those behind it, less this tier's computing."""
        own = self.tiers.get(process, self)
        on_cpu = sum(
            time
            for resource, time in own.time_ms.items()
            if resource.process == process and resource.kind in (ResourceKind.RUNNING, ResourceKind.CPU)
        )
        return (sum(own.time_ms.values()) - on_cpu) * own.requests / max(self.requests, 1)


@dataclass(frozen=True)
class Level:
    """All runs at one load."""

    load: int
    runs: list[Run]

    @property
    def main(self) -> Run:
        """The run that stands for it."""
        return max(self.runs, key=lambda run: (not run.has_gaps, run.requests))

    @property
    def requests(self) -> int:
        return sum(run.requests for run in self.runs)

    @property
    def succeeded(self) -> "Level":
        """For the throughput and the latency that are reported. Resources are used by all requests."""
        return Level(self.load, [run.without_failures or run for run in self.runs])

    @property
    def clients(self) -> Results | None:
        """What the load tester saw. None unless each run has it."""
        parts = [run.clients.results for run in self.runs if run.clients]
        return pooled(parts) if len(parts) == len(self.runs) else None

    @property
    def clients_latency(self) -> Stats | None:
        """None for a summary."""
        return Stats.merged([run.clients and run.clients.latency for run in self.runs])

    @property
    def goes_by_clients(self) -> bool:
        """Requests cannot be told apart, so the latency that is reported is the load tester's."""
        return self.main.shares_connections and self.clients is not None

    @property
    def lost_events(self) -> int:
        return sum(run.lost_events for run in self.runs)

    @property
    def has_gaps(self) -> bool:
        return any(run.has_gaps for run in self.runs)

    @property
    def throughput(self) -> float:
        """Requests a second."""
        seconds = sum(run.active_s for run in self.runs)
        return self.requests / seconds if seconds else 0.0

    @property
    def response(self) -> Stats | None:
        """In milliseconds."""
        return self.stats("response_ms")

    @property
    def has_arrivals(self) -> bool:
        return self.requests > 0 and all(run.has_arrivals for run in self.runs if run.requests)

    @property
    def latency(self) -> Stats | None:
        """In milliseconds, from arrival to answer; where the traces have neither, the response time."""
        return Stats.merged([run.latency for run in self.runs])

    @property
    def time_ms(self) -> dict[Resource, float]:
        """Where the mean latency goes, the largest part first."""
        parts: dict[Resource, float] = {}
        for run in self.runs:
            for resource, time in run.time_ms.items():
                parts[resource] = parts.get(resource, 0) + time * run.requests / self.requests
        return dict(sorted(parts.items(), key=lambda part: -part[1]))

    def stats(self, component: str) -> Stats | None:
        return Stats.merged([(run.execution | run.memory | run.messaging)[component] for run in self.runs])

    def mean(self, figure: Callable[[Run], float | None]) -> float:
        """Over the runs that have the figure, by their number of requests. 0 where none has."""
        known = [(value, max(run.requests, 1)) for run in self.runs if (value := figure(run)) is not None]
        return sum(value * weight for value, weight in known) / max(sum(weight for _, weight in known), 1)

    def pooled(self, indicator: str, kind: type[Measure]) -> Measure:
        """An indicator's measure: the main run's, with each float the mean of all runs'."""
        main = self.main.measures[indicator]
        assert isinstance(main, kind)
        names = [name for name, value in vars(main).items() if isinstance(value, float)]
        means = {
            name: self.mean(lambda run, name=name: getattr(run.measures[indicator], name))  # type: ignore[misc]
            for name in names
        }
        return dataclasses.replace(main, **means)  # type: ignore[type-var]


def levels_of(runs: Sequence[Run]) -> list[Level]:
    loads = sorted({run.load for run in runs})
    return [Level(load, [run for run in runs if run.load == load]) for load in loads]


# The blame goes by the heaviest load, and no figure of a lighter one rests on these.
_OF_THE_BLAME = Doubt.UNSEEN_HOLDS, Doubt.UNEXPLAINED_CPU


def counter_warnings(runs: Sequence[Run]) -> list[str]:
    """Each counter that is raised, at the heaviest load that raises it."""
    top = max((run.load for run in runs), default=0)
    heaviest = {
        doubt: run
        for run in sorted(runs, key=lambda run: run.load)
        for doubt in run.counts
        if run.raises(doubt) and (run.load == top or doubt not in _OF_THE_BLAME)
    }
    return [f"{run.doubt(doubt)} [{doubt}]" for doubt, run in heaviest.items()]
