"""Where a request's time went."""

import collections

import numpy as np

from bperf_gui.behaviour.names.table import names_of
from bperf_gui.behaviour.program import Behaviour
from bperf_gui.behaviour.projections import memory
from bperf_gui.behaviour.waits.groups import group_of
from bperf_gui.behaviour.waits.paths import breakdown, lengths, sums
from bperf_gui.behaviour.waits.resources import LOCKS, Resource
from bperf_gui.gui.details.page import DetailsSection, Fact, Page
from bperf_gui.gui.model.describe import exact_time
from bperf_gui.gui.tables.locks import threads_in_words
from bperf_gui.gui.tables.measure import Scope
from bperf_gui.inference.findings.waterfall import GUESS_NOTE, has_waterfall, waterfall
from bperf_gui.inference.findings.wording import distinct_name, holder_activity
from bperf_gui.names.brief import brief
from bperf_gui.report.palette import PATH_STATES
from bperf_gui.state.endpoints import peer_name
from bperf_gui.support.units import duration, number, percent, plural, size
from bperf_gui.tables.arrays import rows_at
from bperf_gui.tables.kinds import Kind
from bperf_gui.tables.requests import PathState
from bperf_gui.tables.schema import MISSING, NULL
from bperf_gui.tables.state import State

TIME_TITLE = "Where the time goes"

_MOST_LISTED = 6
_BOUNDS = {"Arrival": "arrived", "Start": "start", "End": "end", "Answer": "answered"}


def share_of(time: float, whole: float) -> str:
    return f"{duration(time)} · {percent(time / max(whole, 1))}"


def request_page(behaviour: Behaviour, row: int, waits: DetailsSection) -> Page:
    """`waits` comes from `wait_section`, which takes longer than the rest."""
    trace, request = behaviour.trace, behaviour.requests[row]
    thread = int(request["thread"])
    if trace.records(Kind.SWITCH):
        time = [waits, *_tiers(behaviour, row), *_path_sections(behaviour, row), _cpus(behaviour, request)]
    else:
        time = [DetailsSection("Time", remark="This trace has no sched_switch events to tell where it went.")]
    bounds = [
        Fact(trace.thread_label(thread), "serves it", thread=thread),
        *(
            Fact(label, exact_time(trace, request[name]))
            for label, name in _BOUNDS.items()
            if request[name] != MISSING
        ),
        Fact("Start to end", duration(int(behaviour.responses[row]))),
    ]
    if client := peer_name(trace, int(request["descriptor"])):
        bounds.append(Fact("Peer", client))
    lost = request["unknown"] and len(trace.losses)
    span = "From arrival to answer." if request["answered"] != MISSING else "From start to end."
    return Page(
        f"Request {request['id']}: {duration(int(behaviour.latencies[row]))}",
        _title(behaviour, row) + span + (" Events were lost during it." if lost else ""),
        [
            *time[:1],
            *_queries(behaviour, row),
            *time[1:],
            _memory(behaviour, row),
            _messages(behaviour, row),
            DetailsSection("Bounds", bounds),
        ],
    )


def _title(behaviour: Behaviour, row: int) -> str:
    names, request = names_of(behaviour.service), behaviour.rows[row]
    status = names.spelt_statuses(names.status_of_requests[[request]])[0]
    said = ", ".join(filter(None, [names.text(names.of_requests[request]), status and f"answered {status}"]))
    return f"{said}. " if said else ""


def _queries(behaviour: Behaviour, row: int) -> list[DetailsSection]:
    """With their whole text, by which they are found in the code."""
    names = names_of(behaviour.service)
    calls = names.calls[behaviour.front_rows(names.calls["request"]) == row]
    calls = calls[calls["name"] != names.of_requests[behaviour.rows[row]]]
    facts = []
    for name, time in list(sums(calls["name"], calls).items())[:_MOST_LISTED]:
        statuses = calls["status"][calls["name"] == name]
        failures = collections.Counter(names.spelt_statuses(statuses[names.are_failures(statuses)]).tolist())
        failed = "".join(f", {count} failed with {status}" for status, count in failures.items())
        facts.append(Fact(plural(len(statuses), "call") + failed, duration(time), names.text(name)))
    return [DetailsSection("Queries and calls", facts)] if facts else []


def part_fact(resource: Resource, time: float, whole: float, subject: str | None, note: str = "") -> Fact:
    colour = PATH_STATES[group_of(resource).look.label]
    return Fact(distinct_name(resource, subject), share_of(time, whole), note, colour)


def wait_section(behaviour: Behaviour, row: int) -> DetailsSection:
    """The latency by resource. The parts add up to it."""
    resources, segments = behaviour.service.resources, behaviour.path(row)
    whole, totals = int(behaviour.latencies[row]), sums(segments["resource"], segments)
    facts = [
        part_fact(
            resources[number],
            time,
            whole,
            behaviour.subject.process,
            _behind(behaviour, resources[number], segments[segments["resource"] == number]),
        )
        for number, time in list(totals.items())[:_MOST_LISTED]
    ]
    if rest := list(totals.values())[_MOST_LISTED:]:
        facts.append(Fact(plural(len(rest), "other part"), share_of(sum(rest), whole)))
    return DetailsSection(TIME_TITLE, facts)


def _behind(behaviour: Behaviour, resource: Resource, segments: np.ndarray) -> str:
    """Who has a resource while the request queues for it, and what they do."""
    service, held = behaviour.service, segments[segments["behind"] != NULL]
    if not len(held):
        return ""
    doing: collections.Counter[str] = collections.Counter()
    for behind, time in sums(held["behind"], held).items():
        doing[holder_activity(service.resources[behind], resource)] += time
    whole = max(int(lengths(segments).sum()), 1)
    said = ", ".join(f"{percent(time / whole)} {words}" for words, time in doing.most_common(2))
    own = held[
        service.resources.program_of[held["thread"]] == service.resources.programs.index(resource.process)
    ]
    who = threads_in_words(behaviour.trace, own["thread"], lengths(own))
    verb = "held by" if resource.kind in LOCKS else "behind"
    return f"{verb} {who or 'others'}: {said}"


def _tiers(behaviour: Behaviour, row: int) -> list[DetailsSection]:
    rows = waterfall(behaviour, row) if has_waterfall(behaviour, row) else []
    facts = []
    for tier_row in rows[: 2 * _MOST_LISTED]:
        own, unread = (
            sum(piece.end_ns - piece.start_ns for piece in pieces)
            for pieces in (tier_row.pieces, [piece for piece in tier_row.pieces if piece.in_socket])
        )
        note = f"adds {duration(own)}" + (f", {duration(unread)} of it in the socket" if unread else "")
        label = "› " * tier_row.depth + tier_row.label
        notes = brief(tier_row.name), note if tier_row.is_traced else "not traced"
        facts.append(Fact(label, duration(tier_row.time_ns), ": ".join(filter(None, notes))))
    return (
        [DetailsSection("Tiers", facts, GUESS_NOTE * any(tier_row.guessed for tier_row in rows))]
        if rows[1:]
        else []
    )


def _path_sections(behaviour: Behaviour, row: int) -> list[DetailsSection]:
    parts = breakdown(behaviour.path(row))
    whole = sum(time for _, _, time in parts)
    by_state: dict[PathState, int] = {}
    by_thread: dict[int, list[tuple[PathState, int]]] = {}
    for thread, state, time in parts:
        by_state[state] = by_state.get(state, 0) + time
        by_thread.setdefault(thread, []).append((state, time))
    causes = [
        Fact(state.label, share_of(time, whole), colour=PATH_STATES[state.label])
        for state, time in sorted(by_state.items(), key=lambda item: -item[1])
    ]
    totals = sorted(
        ((sum(time for _, time in own), thread) for thread, own in by_thread.items()), reverse=True
    )
    threads = [
        Fact(
            behaviour.trace.thread_label(thread),
            share_of(total, whole),
            ", ".join(f"{state.label} {duration(time)}" for state, time in by_thread[thread][:2]),
            thread=thread,
        )
        for total, thread in totals[:_MOST_LISTED]
    ]
    if rest := totals[_MOST_LISTED:]:
        threads.append(
            Fact(plural(len(rest), "other thread"), share_of(sum(time for time, _ in rest), whole))
        )
    return [
        DetailsSection("Critical path by cause", causes),
        DetailsSection("Critical path by thread", threads),
    ]


def _cpus(behaviour: Behaviour, request: np.void) -> DetailsSection:
    times: dict[int, int] = {}
    for who, begin, end in ("starter", "start", "handover"), ("thread", "handover", "end"):
        scope = Scope(behaviour, int(request[begin]), int(request[end]), False)
        spans = behaviour.trace.spans.between(int(request[who]), scope.start_ns, scope.end_ns)
        running = spans["state"] == State.RUNNING
        for cpu, time in enumerate(np.bincount(spans["cpu"][running], scope.inside(spans)[running]).tolist()):
            times[cpu] = times.get(cpu, 0) + int(time)
    facts = [
        Fact(behaviour.trace.hosts.cpu_label(cpu), duration(time))
        for cpu, time in sorted(times.items())
        if time
    ]
    return DetailsSection("Ran on", facts, "" if facts else "No CPU, as far as the trace tells.")


def _memory(behaviour: Behaviour, row: int) -> DetailsSection:
    request = behaviour.requests[row]
    if request["allocations"] == NULL:
        return DetailsSection("Memory", remark="Its allocations were not recorded.")
    facts = [
        Fact(
            "Allocations", f"{number(int(request['allocations']))} · {size(int(request['bytes_allocated']))}"
        )
    ]
    blocks = rows_at(behaviour.trace.blocks, np.flatnonzero(behaviour.block_requests == row))
    if len(blocks):
        facts.append(Fact("On a reused address", percent(blocks["reused"].mean())))
        facts.append(Fact("Never freed", number(int((blocks["end"] == MISSING).sum()))))
    if len(lives := memory.lifetimes(blocks)):
        facts.append(Fact("Median life", duration(float(np.median(lives)))))
    return DetailsSection("Memory", facts)


def _messages(behaviour: Behaviour, row: int) -> DetailsSection:
    if behaviour.requests["sends"][row] == NULL:
        return DetailsSection("Messages", remark="Its messages were not recorded.")
    messages = rows_at(behaviour.trace.messages, np.flatnonzero(behaviour.message_requests == row))

    def total(label: str, sizes: np.ndarray) -> Fact:
        known = len(sizes) and (sizes >= 0).all()
        return Fact(label, f"{len(sizes):,} · {size(int(sizes.sum()))}" if known else f"{len(sizes):,}")

    sent = messages["sent"]
    return DetailsSection(
        "Messages", [total("Sends", messages["size"][sent]), total("Receives", messages["size"][~sent])]
    )
