"""The overview of requests at one load: their latency, its parts, the resources and the tiers."""

import math

import numpy as np

from bperf_gui.behaviour.waits.resources import ResourceKind
from bperf_gui.inference.blame.queues import queues_of
from bperf_gui.inference.findings.plots import AnyPlot, Edge, Graph, Histogram, Mark, Node, Part
from bperf_gui.inference.findings.wording import activity_seen_from, describe, listed, part_labels, time_title
from bperf_gui.inference.levels.level import Level, Run
from bperf_gui.inference.levels.tiers import Tier, tiers_of
from bperf_gui.report.document import Fact, Section, Table, facts_of
from bperf_gui.report.findings.limits import short_name, with_container
from bperf_gui.report.overview.resources import Fullness
from bperf_gui.support.units import milliseconds, number, percent, plural

_PARTS_LISTED, _PARTS_SAID = 6, 3
_PART_LISTED, _PART_SAID = 0.01, 0.1
_BINS, _WIDE_SPREAD = 30, 20


def latency_facts(level: Level, process: str | None) -> list[Fact]:
    failed, level = level.requests - level.succeeded.requests, level.succeeded
    latency, whole = level.latency, sum(level.time_ms.values()) or 1
    if not latency:
        return [Fact("Latency", "Every request fails.")]
    besides = f", and fails {number(failed / sum(run.active_s for run in level.runs))} more" if failed else ""
    said = (
        f"{process or 'The program'} serves {plural(level.throughput, 'request')} a second{besides}. "
        f"{'From arrival to answer' if level.has_arrivals else 'Once it has begun'}, one takes "
        f"{milliseconds(latency.mean)} on average; the median is {milliseconds(latency.p50)}, and the 95th "
        f"percentile {milliseconds(latency.p95)}."
    )
    parts = [
        f"{percent(time / whole)} {activity_seen_from(resource, process)}"
        for resource, time in list(level.time_ms.items())[:_PARTS_SAID]
        if time >= _PART_SAID * whole
    ]
    is_known = parts and "schedule" in level.main.recorded
    return facts_of(("Latency", said), ("Time", f"That time is {listed(parts)}." if is_known else ""))


def time_section(level: Level, chart: AnyPlot | None) -> Section:
    whole = sum(level.time_ms.values()) or 1
    parts = [part for part in level.time_ms.items() if part[1] >= _PART_LISTED * whole][:_PARTS_LISTED]
    times = list(zip(part_labels([resource for resource, _ in parts]), dict(parts).values(), strict=True))
    if len(parts) < len(level.time_ms):
        times.append(("everything else", max(whole - sum(time for _, time in parts), 0)))
    rows = [[label, milliseconds(time), percent(time / whole)] for label, time in times]
    table = Table(["Spent on", "For each request", "Share"], rows)
    return Section("time", "Where the time goes", plots=[chart] if chart else [], table=table)


def _served(run: Run, tier: Tier) -> int:
    return run.tiers.get(tier.process, run).requests


def _tier_name(run: Run, tier: Tier) -> str:
    hosts = ", ".join(queues_of(run).hosts.get(tier.process, ()))
    return (with_container(tier.process, run) or "(unnamed)") + (f" on {hosts}" if hosts else "")


def tiers_section(run: Run, resources: list[Fullness]) -> Section:
    rows = [
        [
            _tier_name(run, tier),
            ", ".join(tier.callers) or "clients",
            number(_served(run, tier)),
            milliseconds(tier.latency_ms),
            milliseconds(tier.own_ms),
            milliseconds(tier.queue_ms),
            f"{number(tier.busy_threads)} of {tier.threads}",
        ]
        for tier in tiers_of(run)
    ]
    columns = ["Tier", "Called by", "Requests", "Each takes", "Adds to the latency", "Queued", "Threads busy"]
    graph = _tier_map(run, resources)
    # A map of the clients and one program says nothing new.
    plots = [graph] if graph.nodes[2:] else []
    return Section("tiers", "Tiers", plots=plots, table=Table(columns, rows), text_columns=2)


def _limit_line(full: Fullness) -> str:
    return f"limit: {short_name(full.resource, full.queue, full.queue.lanes or 1, describe(full.resource))}"


def _is_consumer_of(program: str, broker: str, resources: list[Fullness]) -> bool:
    return any(full.program == program and full.queue.helps == broker for full in resources)


def _tier_map(run: Run, resources: list[Fullness]) -> Graph:
    tiers = tiers_of(run)
    nodes = [
        Node("clients", [f"{number(run.in_flight)} {'under way' if run.has_arrivals else 'being served'}"])
    ]
    edges = [Edge(0, 1, f"{number(run.throughput)}/s", run.throughput)]
    place = {tier.process: at for at, tier in reversed(list(enumerate(tiers, 1)))}
    for tier in tiers:
        limits = [full for full in resources if full.is_limit and full.program == tier.process]
        pools = (full.queue.lanes for full in limits if full.resource.kind == ResourceKind.THREAD)
        # Threads that only read or write for a full pool do not add to its size.
        threads = max(min(next(pools, None) or tier.threads, tier.threads), math.ceil(tier.busy_threads))
        home, hosts = run.programs.get(tier.process), ", ".join(queues_of(run).hosts.get(tier.process, ()))
        lines = [
            *([f"container {home.container}"] if home and home.container else []),
            f"{plural(_served(run, tier), 'request')}, {milliseconds(tier.latency_ms)} each",
            f"adds {milliseconds(tier.own_ms)} ({milliseconds(tier.queue_ms)} queued)",
            f"{number(tier.busy_threads)} of {plural(threads, 'thread')} busy",
            *(_limit_line(full) for full in limits[:1]),
        ]
        name = ((home.name if home else tier.process) or "(unnamed)") + (f" on {hosts}" if hosts else "")
        nodes.append(Node(name, lines, tier.busy_threads / (threads or 1), bool(limits)))
    for full in resources:
        if (broker := full.queue.helps) in place and full.program not in place:
            place[full.program] = len(nodes)
            edges.append(Edge(place[broker], len(nodes), "tasks", 0))
            lines = [plural(full.queue.lanes or 1, "consumer"), f"{milliseconds(full.wait_ms)} queued"]
            nodes.append(
                Node(
                    full.program,
                    lines + ([_limit_line(full)] if full.is_limit else []),
                    full.use,
                    full.is_limit,
                )
            )
    for at, tier in enumerate(tiers, 1):
        edges += [
            Edge(place[caller], at, f"{number(calls * run.throughput)}/s", calls * run.throughput)
            for caller, calls in tier.callers.items()
            if caller in place and not _is_consumer_of(caller, tier.process, resources)
        ]
    for full in resources:
        if full.resource.kind == ResourceKind.NETWORK and full.program in place:
            edges.append(Edge(place[full.program], len(nodes), "", 0))
            lines = ["its requests are not seen", f"adds {milliseconds(full.wait_ms)}"]
            nodes.append(Node(full.resource.name or "a peer", lines, marked=full.is_limit))
    return Graph(f"Tiers at load {run.load}", nodes, edges, "requests", "threads busy", "has the limit")


def latency_histogram(level: Level) -> Histogram:
    latency = level.latency
    assert latency
    low, high = float(latency.sample[0]), float(latency.sample[-1])
    logarithmic = low > 0 and high >= _WIDE_SPREAD * low
    edges = np.geomspace(low, high, _BINS + 1) if logarithmic else np.linspace(0, 1.05 * high or 1, _BINS + 1)
    counts = (np.histogram(latency.sample, edges)[0] * (latency.count / len(latency.sample))).round()
    return Histogram(
        f"{time_title(level.has_arrivals)} at load {level.load}",
        "ms",
        "Requests",
        edges.tolist(),
        [Part("", counts.tolist())],
        [
            Mark(f"median {milliseconds(latency.p50)}", latency.p50),
            Mark(f"95th percentile {milliseconds(latency.p95)}", latency.p95),
        ],
        logarithmic,
    )
