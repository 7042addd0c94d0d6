"""From a trace's behaviour to the small summary that the trends use."""

import itertools
from concurrent.futures import ThreadPoolExecutor
from typing import Any, NamedTuple

import numpy as np

from bperf_gui.behaviour.checks import check_requests
from bperf_gui.behaviour.kinds.sample import sample_requests
from bperf_gui.behaviour.program import Behaviour
from bperf_gui.behaviour.projections import memory, messaging
from bperf_gui.behaviour.projections.failed_calls import failed_calls
from bperf_gui.behaviour.projections.machine import measure_machine
from bperf_gui.behaviour.waits.paths import lengths
from bperf_gui.behaviour.waits.resources import Resource, ResourceKind
from bperf_gui.inference.indicator import all_indicators
from bperf_gui.inference.levels.clients import with_clients
from bperf_gui.inference.levels.level import Run, Stats
from bperf_gui.inference.levels.overview import with_overview
from bperf_gui.inference.measures.observation import MS, Observation, share
from bperf_gui.support.cores import started
from bperf_gui.support.thresholds.settable import Thresholds
from bperf_gui.tables.arrays import rows_at
from bperf_gui.tables.kinds import Kind, Op
from bperf_gui.tables.requests import Stage
from bperf_gui.tables.schema import NULL

_RESOURCES_KEPT = 6

_EVENTS_OF: dict[str, tuple[Kind | Op, ...]] = {
    "schedule": (Kind.SWITCH,),
    "calls": tuple(Op),
    "messages": (Op.SEND, Op.WRITE, Kind.SOCKET_SEND),
    "interrupts": (Kind.SOFTIRQ_ENTRY,),
    "page-fallbacks": (Kind.PAGE_FALLBACK,),
    "retransmissions": (Kind.RETRANSMIT, Kind.SOCKET_STATE),
    "functions": (Kind.FUNCTION_ENTRY,),
}


def summarise(
    behaviour: Behaviour, index: int, name: str, load: int, limits: Thresholds, front: Behaviour | None = None
) -> Run:
    """Where `behaviour` is a tier behind the program under study, `front` is that program."""
    seen = Observation(behaviour, index, limits, front)
    trace, requests, busy_ns = seen.trace, seen.requests, int(seen.latencies.sum())
    recorded = {label for label, events in _EVENTS_OF.items() if trace.records(*events)}
    if trace.transfers["size"].any() and not trace.connections["unix"].all():
        recorded.add("tcp")
    if trace.stacks:
        recorded.add("stacks")
    heap, in_use = memory.heap_in_use(behaviour)
    if len(heap) and (not len(requests) or (requests["allocations"] != NULL).any() or len(trace.losses)):
        recorded.add("heap")
    blocks, block_rows = memory.request_blocks(behaviour)
    fallbacks = memory.page_fallbacks(behaviour)
    service = behaviour.service
    is_front = front is None
    with ThreadPoolExecutor(1, "helper") as helper:
        # The helper gets nothing that numbers a resource, which only one thread may do.
        execution = started(helper, lambda: _execution(seen, "schedule" in recorded))
        sent = started(helper, lambda: _sending(seen, recorded))
        residency = started(helper, lambda: {cpu: Stats.of(ns, MS) for cpu, ns in seen.residency.items()})
        serving = started(helper, lambda: _serving(behaviour))
        counts = started(helper, lambda: check_requests(behaviour) if is_front else {})
        failed = started(helper, lambda: failed_calls(behaviour) if is_front else ())
        machine = started(helper, lambda: measure_machine(behaviour) if is_front else None)
        sample = started(helper, lambda: sample_requests(behaviour) if is_front and len(requests) else None)
        measures, contention = _measures(seen, is_front), _contention(behaviour)
    sending, (threads, served_ns) = sent(), serving()
    programs, trips = service.resources.programs, service.round_trips.rows
    calls = trips[behaviour.includes(trips["callee"]) & (trips["callee"] >= service.front_count)]
    callers = service.resources.program_of[calls["thread"][np.unique(calls["callee"], return_index=True)[1]]]
    totals = {
        "heap_peak_bytes": ("heap", in_use.max(initial=0)),
        "heap_final_bytes": ("heap", in_use[-1:].sum()),
        "address_reuse": ("heap", blocks["reused"].mean() if len(blocks) else None),
        "page_fallbacks": ("page-fallbacks", len(fallbacks)),
        "sends_per_s": ("messages", sending.per_second),
        "small_message_ratio": ("messages", sending.small_share),
        "retransmissions": ("retransmissions", len(trace.retransmissions)),
    }
    run = Run(
        index=index,
        name=name,
        process=programs[np.bincount(service.program_of[behaviour.rows]).argmax()]
        if len(requests)
        else behaviour.subject.process or "",
        format=trace.format,
        load=load,
        events=trace.event_count,
        lost_events=int(behaviour.losses["count"].clip(0).sum()),
        has_gaps=bool(len(behaviour.losses)),
        lost_user_events=bool(trace.losses["user_space"].any()),
        start_ns=trace.start_ns,
        end_ns=trace.end_ns,
        requests=len(requests),
        active_s=behaviour.active.duration / 1e9,
        in_flight=share(busy_ns, behaviour.active.duration),
        unknown_share=_unknown_share(seen),
        cpus=len(seen.residency),
        cpu_use=seen.cpu_use,
        recorded=frozenset(recorded),
        execution=execution(),
        memory=_memory(seen, blocks, block_rows),
        messaging=sending.figures,
        residency_ms=residency(),
        contention_ms=contention,
        time_ms={
            resource: seen.per_request(total) / MS for resource, total in behaviour.account.totals.items()
        },
        tiers={
            tier.subject.process or "": summarise(tier, index, name, load, limits, behaviour)
            for tier in (behaviour.tiers() if is_front else ())
        },
        callers={programs[program]: count for program, count in _histogram(callers).items()},
        threads=threads,
        busy_threads=share(served_ns, behaviour.active.duration),
        totals={
            key: float(value) if needs in recorded and value is not None else None
            for key, (needs, value) in totals.items()
        },
        histograms={
            "allocation_bytes": size_histogram(blocks["size"]),
            "payload_bytes": sending.sizes,
            "asked_order": _histogram(fallbacks["asked_order"]),
            "fallback_order": _histogram(fallbacks["fallback_order"]),
        },
        measures=measures,
        binaries=[
            binary for binary in trace.binaries if binary.process < 0 or behaviour.processes[binary.process]
        ],
        warnings=trace.warnings,
        recording=trace.recording,
        hosts=trace.hosts,
        programs=service.resources.homes,
        counts=counts(),
        failed_calls=failed(),
        machine=machine(),
        sample=sample(),
    )
    return run if front else with_clients(with_overview(run, seen), seen)


def _serving(behaviour: Behaviour) -> tuple[int, int]:
    """How many threads serve the requests, helpers left out, and for how many nanoseconds in all."""
    service, stages = behaviour.service, behaviour.service.stages.rows
    is_served = (stages["kind"] == Stage.SERVED) & behaviour.includes(stages["request"])
    served = rows_at(stages, np.flatnonzero(is_served))
    served = served[~service.is_helper[served["thread"]]] if service.is_helper.any() else served
    return int(np.count_nonzero(np.bincount(served["thread"] + 1))), int(lengths(served).sum())


class _Sending(NamedTuple):
    figures: dict[str, Stats | None]
    per_second: float
    small_share: float | None
    sizes: dict[int, int]


def _sending(seen: Observation, recorded: set[str]) -> _Sending:
    own = messaging.own_messages(seen.behaviour)
    payloads = own["size"][own["sent"] & (own["size"] >= 0)]
    return _Sending(
        _messaging(seen, own, payloads, recorded),
        _sends_per_second(seen, own),
        (payloads < seen.limits.small_message_bytes).mean() if len(payloads) else None,
        size_histogram(payloads),
    )


def _measures(seen: Observation, is_front: bool) -> dict[str, Any]:
    return {
        indicator.id: indicator.measure(seen)
        for indicator in all_indicators()
        if is_front or indicator.in_every_tier
    }


def _contention(behaviour: Behaviour) -> dict[Resource, Stats | None]:
    account = behaviour.account
    waits = (
        resource
        for resource in account.totals
        if resource.kind not in (ResourceKind.RUNNING, ResourceKind.UNKNOWN)
    )
    return {
        resource: Stats.of(account.by_request(resource), MS)
        for resource in itertools.islice(waits, _RESOURCES_KEPT)
    }


def _histogram(values: np.ndarray) -> dict[int, int]:
    return {value: count for value, count in enumerate(np.bincount(values.clip(0)).tolist()) if count}


def size_histogram(sizes: np.ndarray) -> dict[int, int]:
    powers = np.frexp(sizes.clip(1) - 1)[1]
    return {1 << power: count for power, count in _histogram(powers).items()}


def _unknown_share(seen: Observation) -> float:
    """Of the requests' time; where there are none, a trace with gaps may have lost them all."""
    if not seen.trace.records(Kind.SWITCH) or not len(seen.requests):
        return float((~seen.trace.losses["user_space"]).any())
    return share(seen.requests["unknown"].sum(), seen.behaviour.responses.sum())


def _sends_per_second(seen: Observation, own: np.ndarray) -> float:
    sent = own["start"][own["sent"]]
    if len(seen.requests):
        return seen.per_second(seen.behaviour.active.holds(sent).sum())
    return share(len(sent) * 1e9, seen.trace.end_ns - seen.trace.start_ns)


def _recorded(values: np.ndarray, unit: float = 1) -> Stats | None:
    column = values.copy()  # Two passes over it are quicker than two over its table.
    return Stats.of(column[column != NULL], unit)


def _execution(seen: Observation, scheduled: bool) -> dict[str, Stats | None]:
    states = ("running", "preempted", "blocked", "unknown", "lock_wait")
    parts = {f"{state}_ms": _recorded(seen.requests[state], MS) if scheduled else None for state in states}
    latency = Stats.of(seen.latencies, MS) if seen.behaviour.has_arrivals else None
    return {"response_ms": Stats.of(seen.behaviour.responses, MS)} | parts | {"latency_ms": latency}


def _memory(seen: Observation, blocks: np.ndarray, rows: np.ndarray) -> dict[str, Stats | None]:
    logged = seen.requests["allocations"] != NULL
    return {
        "allocations": _recorded(seen.requests["allocations"]),
        "bytes_allocated": _recorded(seen.requests["bytes_allocated"]),
        "reused_allocations": Stats.of(seen.behaviour.tally(rows, blocks["reused"])[logged]),
        "allocation_bytes": Stats.of(blocks["size"]),
        "allocation_lifetime_ms": Stats.of(memory.lifetimes(blocks), MS),
    }


def _messaging(
    seen: Observation, own: np.ndarray, payloads: np.ndarray, recorded: set[str]
) -> dict[str, Stats | None]:
    behaviour = seen.behaviour
    logged = seen.requests["sends"] != NULL
    connections = messaging.connections(seen.trace, own, seen.limits.small_message_bytes)

    def where(needed: bool, values: np.ndarray, unit: float = 1) -> Stats | None:
        return Stats.of(values, unit) if needed else None

    cost, interrupts = seen.network_cost, "interrupts" in recorded
    return {
        "sends": _recorded(seen.requests["sends"]),
        "bytes_sent": _recorded(seen.requests["bytes_sent"]),
        "small_sends": Stats.of(seen.count_messages(seen.small_sends)[logged]),
        "receives": where("calls" in recorded, seen.count_messages(~seen.trace.messages["sent"])[logged]),
        "payload_bytes": Stats.of(payloads),
        "packets": where(seen.trace.records(Kind.PACKET_OUT), messaging.packets(behaviour)),
        "retransmissions": where("retransmissions" in recorded, messaging.retransmissions(behaviour)),
        "network_interrupts": where(interrupts, cost.interrupts),
        "network_interrupted_ms": where(interrupts, cost.interrupted_ns, MS),
        "network_preemptions": where({"schedule", "calls"} <= recorded, cost.preemptions),
        "connection_lifetime_ms": Stats.of(connections["end"] - connections["start"], MS),
        "connection_sends": Stats.of(connections["sends"]),
        "connection_bytes_sent": Stats.of(connections["bytes_sent"]),
    }
