"""Where a request's time went."""

import numpy as np

from bperf_gui.behaviour import memory
from bperf_gui.behaviour.program import Behaviour
from bperf_gui.behaviour.waits.paths import breakdown
from bperf_gui.behaviour.waits.resources import LOCKS, ResourceKind
from bperf_gui.gui.details.page import Fact, Page, Section
from bperf_gui.gui.model.describe import exact_time
from bperf_gui.gui.tables.measures import Scope, wakers_in_words
from bperf_gui.inference.wording import describe
from bperf_gui.report.palette import PATH_STATES
from bperf_gui.support.units import duration, number, percent, plural, size
from bperf_gui.tables.arrays import rows_at
from bperf_gui.tables.kinds import Kind
from bperf_gui.tables.requests import PathState
from bperf_gui.tables.schema import MISSING, NULL
from bperf_gui.tables.state import State

WAITS_TITLE = "Waited for"

_MOST_LISTED = 6


def share_of(time: float, whole: float) -> str:
    return f"{duration(time)} · {percent(time / max(whole, 1))}"


def request_page(behaviour: Behaviour, row: int, waits: Section) -> Page:
    """`waits` comes from `wait_section`, which takes longer than the rest."""
    trace, request = behaviour.trace, behaviour.requests[row]
    thread, start, end = int(request["thread"]), int(request["start"]), int(request["end"])
    if trace.records(Kind.SWITCH):
        time = [waits, *_path_sections(behaviour, row), _cpus(behaviour, request)]
    else:
        time = [Section("Time", remark="This trace has no sched_switch events to tell where it went.")]
    bounds = [
        Fact(trace.thread_label(thread), "serves it", thread=thread),
        Fact("Start", exact_time(trace, start)),
        Fact("End", exact_time(trace, end)),
    ]
    return Page(
        f"Request {request['id']}: {duration(int(behaviour.latencies[row]))}",
        "Events were lost during it." if request["unknown"] and len(trace.losses) else "",
        [*time, _memory(behaviour, row), _messages(behaviour, row), Section("Bounds", bounds)],
    )


def wait_section(behaviour: Behaviour, row: int) -> Section:
    trace, facts = behaviour.trace, []
    scope = Scope(behaviour, *behaviour.life(row), False)
    account = behaviour.account_of(np.array([row]))
    totals = {one: time for one, time in account.totals.items() if one.kind != ResourceKind.RUNNING}
    for resource, time in list(totals.items())[:_MOST_LISTED]:
        waits = rows_at(trace.spans.rows, behaviour.service.spans_on(resource, account))
        blocked = waits[waits["state"] == State.BLOCKED]
        wakers = wakers_in_words(trace, blocked, scope.inside(blocked))
        verb = "last held by" if resource.kind in LOCKS else "ended by"
        name = describe(resource, behaviour.subject.process)
        facts.append(Fact(name, share_of(time, scope.end_ns - scope.start_ns), wakers and f"{verb} {wakers}"))
    others = len(totals) - len(facts)
    remark = f"and {others:,} more" if others else "" if facts else "Nothing, as far as the trace tells."
    return Section(WAITS_TITLE, facts, remark)


def _path_sections(behaviour: Behaviour, row: int) -> list[Section]:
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
    return [Section("Critical path by cause", causes), Section("Critical path by thread", threads)]


def _cpus(behaviour: Behaviour, request: np.void) -> Section:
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
    return Section("Ran on", facts, "" if facts else "No CPU, as far as the trace tells.")


def _memory(behaviour: Behaviour, row: int) -> Section:
    request = behaviour.requests[row]
    if request["allocations"] == NULL:
        return Section("Memory", remark="Its allocations were not recorded.")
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
    return Section("Memory", facts)


def _messages(behaviour: Behaviour, row: int) -> Section:
    if behaviour.requests["sends"][row] == NULL:
        return Section("Messages", remark="Its messages were not recorded.")
    messages = rows_at(behaviour.trace.messages, np.flatnonzero(behaviour.message_requests == row))

    def total(label: str, sizes: np.ndarray) -> Fact:
        known = len(sizes) and (sizes >= 0).all()
        return Fact(label, f"{len(sizes):,} · {size(int(sizes.sum()))}" if known else f"{len(sizes):,}")

    sent = messages["sent"]
    return Section(
        "Messages", [total("Sends", messages["size"][sent]), total("Receives", messages["size"][~sent])]
    )
