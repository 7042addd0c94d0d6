"""The overview of requests at one load: their latency, its parts, the resources and the tiers."""

import numpy as np

from bperf_gui.behaviour.waits.resources import ResourceKind
from bperf_gui.inference.findings import Table
from bperf_gui.inference.levels import Level, Run
from bperf_gui.inference.overview.fullness import Fullness
from bperf_gui.inference.overview.section import Section
from bperf_gui.inference.plots import Edge, Graph, Histogram, Mark, Node, Part
from bperf_gui.inference.queue_trends import queues_of
from bperf_gui.inference.queue_words import remedy, short_name
from bperf_gui.inference.queues import CPUS
from bperf_gui.inference.tiers import Tier, tiers_of
from bperf_gui.inference.wording import activity, describe, part_labels
from bperf_gui.support.units import milliseconds, number, percent, plural

_PARTS_LISTED, _PARTS_SAID = 6, 3
_PART_LISTED, _PART_SAID = 0.01, 0.1
_BINS, _WIDE_SPREAD = 30, 20


def latency_sentences(level: Level, process: str | None) -> list[str]:
    latency, whole = level.latency, sum(level.time_ms.values()) or 1
    assert latency
    said = [
        f"{process or 'The program'} serves {plural(level.throughput, 'request')} a second. "
        f"{'From arrival to answer, one' if level.has_arrivals else 'One'} takes "
        f"{milliseconds(latency.mean)} on average; the median is {milliseconds(latency.p50)}, and the 95th "
        f"percentile {milliseconds(latency.p95)}."
    ]
    parts = [
        f"{percent(time / whole)} {activity(one)}" + f" in {one.process}" * (one.process not in ("", process))
        for one, time in list(level.time_ms.items())[:_PARTS_SAID]
        if time >= _PART_SAID * whole
    ]
    return said + [f"That time is {listed(parts)}."] * (bool(parts) and "schedule" in level.main.recorded)


def listed(items: list[str]) -> str:
    return " and ".join(filter(None, [", ".join(items[:-1]), *items[-1:]]))


def resource_words(one: Fullness, subject: str | None) -> str:
    resource = one.resource
    words = short_name(resource, one.queue, one.queue.lanes or 1, describe(resource))
    return words + f" in {resource.process}" * (resource.process not in ("", subject))


def fullness_sentences(resources: list[Fullness], run: Run) -> list[str]:
    said = []
    for one in resources:
        words = resource_words(one, run.process)
        if one.is_full and one.resource == CPUS:
            users = [
                f"{user.process or 'unnamed threads'} uses {number(user.cpus)}"
                for user in (run.machine.users if run.machine else [])[:_PARTS_SAID]
                if user.cpus >= _PART_SAID * run.cpus
            ]
            are = "CPU is" if run.cpus == 1 else f"{run.cpus} CPUs are"
            said.append(
                f"The {are} full: {percent(one.use or 0)} busy" + f"; {listed(users)}" * bool(users) + "."
            )
        elif one.is_full and one.resource.kind == ResourceKind.CPU:
            said.append(f"The CPUs of {one.resource.name} are full: {percent(one.use or 0)} busy.")
        elif one.is_full:
            how = f": in use or waited for {percent(one.use)} of the time" if one.use else ""
            said.append(
                f"{words[0].upper()}{words[1:]} {'are' if words.endswith('loops') else 'is'} full{how}."
            )
        if one.holder and one.queue.hold_ms and (one.is_full or one.share >= _PART_SAID):
            held = "it" if one.is_full else words
            said.append(
                f"A request holds {held} for {milliseconds(one.queue.hold_ms)}, "
                f"{percent(one.holder[1])} of that {one.holder[0]}."
            )
    if resources and not any(one.is_full for one in resources):
        unknown = [resource_words(one, run.process) for one in resources if one.is_full is None]
        uses = {
            resource_words(one, None): one.use for one in resources if one.resource.kind == ResourceKind.CPU
        }
        cpus = listed([f"{words} are {percent(use)} busy" for words, use in uses.items() if use is not None])
        doubt = f"this load alone cannot tell whether requests queue for {listed(unknown)}" if unknown else ""
        said.append(f"Nothing is seen to be full: {'; '.join(filter(None, [cpus, doubt]))}.")
    return said


def time_section(level: Level) -> Section:
    whole = sum(level.time_ms.values()) or 1
    parts = [part for part in level.time_ms.items() if part[1] >= _PART_LISTED * whole][:_PARTS_LISTED]
    times = list(zip(part_labels([one for one, _ in parts]), dict(parts).values(), strict=True))
    if len(parts) < len(level.time_ms):
        times.append(("everything else", max(whole - sum(time for _, time in parts), 0)))
    rows = [[label, milliseconds(time), percent(time / whole)] for label, time in times]
    table = Table(["Spent on", "For each request", "Share"], rows)
    return Section("time", "Where the time goes", table=table, is_drawn=True)


def resources_section(resources: list[Fullness], run: Run, with_remedies: bool) -> Section:
    remedies = [
        f"To relieve {resource_words(one, run.process)}: {advice[0].lower()}{advice[1:]}"
        for one in resources
        if with_remedies and one.is_full and not one.is_symptom
        for advice in [remedy(one.resource, one.queue, one.queue.lanes or 1)]
    ]
    rows = [
        [
            resource_words(one, run.process),
            {True: "full", False: "has room", None: "cannot tell"}[one.is_full]
            + ", as a symptom" * bool(one.is_full and one.is_symptom),
            f"{one.holder[0]} ({percent(one.holder[1])})" if one.holder and one.queue.hold_ms else "–",
            "–" if one.use is None else percent(one.use),
            number(lanes) if (lanes := run.cpus if one.resource == CPUS else one.queue.lanes) else "–",
            milliseconds(one.wait_ms),
        ]
        for one in resources
    ]
    columns = ["Resource", "State", "Its holder is", "Use", "At once", "Wait for each request"]
    return Section(
        "resources", "Which resource is full", remedies, table=Table(columns, rows), text_columns=3
    )


def _served(run: Run, tier: Tier) -> int:
    return run.tiers.get(tier.process, run).requests


def _tier_name(run: Run, tier: Tier) -> str:
    hosts = ", ".join(queues_of(run).hosts.get(tier.process, ()))
    return (tier.process or "(unnamed)") + f" on {hosts}" * bool(hosts)


def tiers_section(run: Run) -> Section:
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
    return Section("tiers", "Tiers", table=Table(columns, rows), text_columns=2, is_drawn=True)


def tier_map(run: Run, resources: list[Fullness]) -> Graph:
    tiers = tiers_of(run)
    nodes = [Node("clients", [f"{number(run.in_flight)} under way"])]
    edges = [Edge(0, 1, f"{number(run.throughput)}/s", run.throughput)]
    place = {tier.process: at for at, tier in reversed(list(enumerate(tiers, 1)))}
    for at, tier in enumerate(tiers, 1):
        full = [one for one in resources if one.is_full and one.resource.process == tier.process]
        lines = [
            f"{plural(_served(run, tier), 'request')}, {milliseconds(tier.latency_ms)} each",
            f"adds {milliseconds(tier.own_ms)} ({milliseconds(tier.queue_ms)} queued)",
            f"{number(tier.busy_threads)} of {plural(tier.threads, 'thread')} busy",
            *(f"full: {resource_words(one, tier.process)}" for one in full[:1]),
        ]
        nodes.append(Node(_tier_name(run, tier), lines, tier.busy_threads / (tier.threads or 1), bool(full)))
        edges += [
            Edge(place[caller], at, f"{number(calls * run.throughput)}/s", calls * run.throughput)
            for caller, calls in tier.callers.items()
            if caller in place
        ]
    for one in resources:
        if one.resource.kind == ResourceKind.NETWORK and one.resource.process in place:
            edges.append(Edge(place[one.resource.process], len(nodes), "", 0))
            lines = ["its requests are not seen", f"adds {milliseconds(one.wait_ms)}"]
            nodes.append(Node(one.resource.name or "a peer", lines, marked=bool(one.is_full)))
    return Graph(f"Tiers at load {run.load}", nodes, edges, "requests", "threads busy", "has a full resource")


def latency_histogram(level: Level) -> Histogram:
    latency = level.latency
    assert latency
    low, high = float(latency.sample[0]), float(latency.sample[-1])
    logarithmic = low > 0 and high >= _WIDE_SPREAD * low
    edges = np.geomspace(low, high, _BINS + 1) if logarithmic else np.linspace(0, 1.05 * high or 1, _BINS + 1)
    counts = (np.histogram(latency.sample, edges)[0] * (latency.count / len(latency.sample))).round()
    return Histogram(
        f"{'Latency' if level.has_arrivals else 'Response time'} at load {level.load}",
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
