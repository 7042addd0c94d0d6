"""Words for the parts of a trace. They are plain text, and whoever shows them must keep them so."""

import errno

import numpy as np

from bperf_gui.behaviour.program import Behaviour
from bperf_gui.behaviour.requests.rules import RULE_WORDS
from bperf_gui.inference.levels.level import Run
from bperf_gui.state.endpoints import connection_name
from bperf_gui.state.trace import Trace
from bperf_gui.support.units import duration, plural, printable, size
from bperf_gui.tables.kinds import Op
from bperf_gui.tables.requests import Role
from bperf_gui.tables.schema import MISSING
from bperf_gui.tables.state import HAS_ENTRY, HAS_EXIT, Cause, FdKind, State, Wait

Facts = list[tuple[str, str]]
"""(what, value) pairs, the one that names the thing first."""

_FD_KIND_WORDS = {
    FdKind.UNKNOWN: "descriptor",
    FdKind.FILE: "file",
    FdKind.PIPE: "pipe",
    FdKind.OTHER: "descriptor",
    FdKind.LISTENER: "listening socket",
    FdKind.SOCKET: "socket",
    FdKind.ACCEPTED: "accepted connection",
    FdKind.CONNECTED: "outgoing connection",
}
WAITS = {
    Wait.OTHER: "",
    Wait.FUTEX: "futex",
    Wait.FILE_LOCK: "file lock",
    Wait.SEMAPHORE: "semaphore",
    Wait.JOIN: "join",
    Wait.SLEEP: "sleep",
    Wait.SOCKET: "socket",
    Wait.ACCEPT: "accept",
    Wait.POLL: "poll",
    Wait.DISK: "disk",
    Wait.PIPE: "pipe",
    Wait.CHILD: "child process",
}
_CAUSES = {
    Cause.NONE: "nothing in the trace",
    Cause.THREAD: "a thread that is not known",
    Cause.TIMER: "a timer",
    Cause.NETWORK: "the network",
    Cause.DISK: "the disk",
    Cause.INTERRUPT: "an interrupt",
}


def exact_time(trace: Trace, ns: int) -> str:
    """From the trace's start, to the nanosecond: `1.234 567 890 s`."""
    offset = int(ns) - trace.start_ns
    seconds, rest = divmod(abs(offset), 10**9)
    return f"{'−' if offset < 0 else ''}{seconds}.{f'{rest:011,}'.replace(',', ' ')} s"


def thread_name(trace: Trace, thread: int) -> str:
    return printable(trace.thread_label(int(thread)))


def cpu_name(trace: Trace, cpu: int) -> str:
    return printable(trace.hosts.cpu_label(int(cpu)))


def process_name(trace: Trace, process: int) -> str:
    pid = trace.processes["pid"][process]
    return printable(trace.process_names[process] or "process") + (f" {pid}" if pid >= 0 else "")


def why_no_requests(behaviour: Behaviour) -> str:
    process, rule = behaviour.program, behaviour.subject.rule
    if (behaviour.service.requests["role"] == Role.INSEPARABLE).any():
        return printable(f"The requests of {process} share their connections, and cannot be told apart.")
    lost = "Lost events may hide them; else choose" if len(behaviour.trace.losses) else "Choose"
    none = f"{process or 'This trace'} has no requests by the rule “{RULE_WORDS.get(str(rule), rule)}”."
    return printable(f"{none} {lost} another process or rule.")


def descriptor_name(trace: Trace, row: int) -> str:
    if not 0 <= row < len(trace.descriptors):
        return "a descriptor that is not known"
    descriptor = trace.descriptors[row]
    name = _FD_KIND_WORDS[FdKind(descriptor["kind"])]
    if descriptor["fd"] >= 0:
        name += f" {descriptor['fd']}" if name == "descriptor" else f", fd {descriptor['fd']}"
    return f"{name}, {printable(ends)}" if (ends := connection_name(trace, row)) else name


def call_name(trace: Trace, call: np.void) -> str:
    return printable(trace.call_names[call["name"]]) if call["name"] >= 0 else "system call"


def wait_name(trace: Trace, span: np.void) -> str:
    """What a blocked span waits on, in a word or two: `futex 0x404120`. Empty if nothing is known."""
    wait = int(span["wait"])
    if wait == Wait.FUTEX and (address := int(span["resource"])) != MISSING:
        return f"futex {address:#x}"
    if wait == Wait.OTHER and span["call"] >= 0:
        return call_name(trace, trace.calls.rows[span["call"]])
    return WAITS[Wait(wait)]


def state_name(trace: Trace, span: np.void) -> str:
    if span["state"] == State.RUNNING:
        return f"Running on CPU {span['cpu']}"
    if span["state"] == State.BLOCKED:
        wait = wait_name(trace, span)
        return f"Blocked: {wait}" if wait else "Blocked"
    return "Preempted: waiting for a CPU" if span["state"] == State.PREEMPTED else "Unknown"


def bar_name(trace: Trace, span: np.void) -> str:
    """What is written on a span: its system call where it waits in one."""
    state = int(span["state"])  # NumPy's own integers are slow to compare with an enum.
    if state == State.RUNNING:
        return f"CPU {trace.hosts.own_cpu(int(span['cpu']))}"
    if state != State.BLOCKED:
        return "preempted" if state == State.PREEMPTED else "unknown"
    if span["call"] >= 0 and int(span["wait"]) not in (Wait.FUTEX, Wait.JOIN):
        return call_name(trace, trace.calls.rows[span["call"]])
    return wait_name(trace, span)


def waker_name(trace: Trace, span: np.void) -> str:
    """Who or what ended a wait."""
    if span["waker"] < 0:
        return _CAUSES[Cause(span["cause"])]
    name = thread_name(trace, span["waker"])
    return f"a packet from {name}" if span["cause"] == Cause.NETWORK else name


def describe_stretch(trace: Trace, start_ns: int, end_ns: int) -> Facts:
    return [
        ("Start", exact_time(trace, start_ns)),
        ("End", exact_time(trace, end_ns)),
        ("Duration", duration(int(end_ns) - int(start_ns))),
    ]


def describe_thread(trace: Trace, thread: int) -> Facts:
    process = process_name(trace, int(trace.threads["process"][thread]))
    lifetime = describe_stretch(trace, *trace.lifetime(thread))
    return [("Thread", thread_name(trace, thread)), ("Process", process), *lifetime]


def describe_span(trace: Trace, row: int) -> Facts:
    span = trace.spans.rows[row]
    facts = [("State", state_name(trace, span)), ("Thread", thread_name(trace, span["thread"]))]
    if span["state"] == State.BLOCKED:
        if span["call"] >= 0:
            call = trace.calls.rows[span["call"]]
            facts.append(("In call", call_name(trace, call)))
            if call["descriptor"] >= 0 and call["op"] != Op.ACCEPT:
                facts.append(("On", descriptor_name(trace, int(call["descriptor"]))))
        facts.append(("Ended by", waker_name(trace, span)))
        if span["uninterruptible"]:
            facts.append(("Sleep", "uninterruptible"))
    facts += describe_stretch(trace, span["start"], span["end"])
    if span["inferred"]:
        facts.append(("Note", "one of its two switches is not in the trace"))
    return facts


def describe_call(trace: Trace, row: int) -> Facts:
    call = trace.calls.rows[row]
    facts = [("System call", call_name(trace, call)), ("Thread", thread_name(trace, call["thread"]))]
    if call["op"] in (Op.FUTEX_WAIT, Op.FUTEX_WAKE) and call["subject"] != MISSING:
        facts.append(("Waits on" if call["op"] == Op.FUTEX_WAIT else "Wakes", f"futex {call['subject']:#x}"))
    elif call["descriptor"] >= 0:
        facts.append(("On", descriptor_name(trace, int(call["descriptor"]))))
    if call["flags"] & HAS_EXIT and (result := int(call["result"])) != MISSING:
        error = errno.errorcode.get(-result)
        facts.append(
            ("Result", f"{result} ({error})" if error else f"{result:{'#x' if result >> 32 > 0 else ''}}")
        )
    facts += describe_stretch(trace, call["start"], call["end"])
    if missing := [
        end for end, flag in (("entry", HAS_ENTRY), ("exit", HAS_EXIT)) if not call["flags"] & flag
    ]:
        facts.append(("Note", f"the trace lacks its {' and its '.join(missing)}"))
    return facts


def describe_interrupt(trace: Trace, row: int) -> Facts:
    interrupt = trace.interrupts.rows[row]
    facts = [("Interrupt", printable(trace.interrupt_name(interrupt))), ("CPU", str(interrupt["cpu"]))]
    if (victim := trace.slices.at(int(interrupt["cpu"]), int(interrupt["start"]))) is not None:
        facts.append(("Interrupted", thread_name(trace, victim["thread"])))
    return facts + describe_stretch(trace, interrupt["start"], interrupt["end"])


def describe_message(trace: Trace, message: np.void) -> Facts:
    return [
        (
            "Sent" if message["sent"] else "Received",
            size(message["size"]) if message["size"] >= 0 else "a message",
        ),
        ("Thread", thread_name(trace, message["thread"])),
        ("On", descriptor_name(trace, int(message["descriptor"]))),
        ("Time", exact_time(trace, message["start"])),
    ]


def describe_loss(trace: Trace, loss: np.void) -> Facts:
    lost = plural(int(loss["count"]), "event") if loss["count"] > 0 else "an unknown number of events"
    where = "user space" if loss["user_space"] else "the kernel"
    where += f", CPU {loss['cpu']}" if loss["cpu"] >= 0 else ""
    return [("Lost", lost), ("From", where), *describe_stretch(trace, loss["start"], loss["end"])]


def describe_heap_event(trace: Trace, row: int) -> Facts:
    event = trace.heap_events[row]
    amount = size(abs(event["change"])) if event["is_known"] or not event["is_free"] else "an older block"
    facts = [("Freed" if event["is_free"] else "Allocated", amount)]
    if not event["is_free"]:
        at = int(trace.blocks["start"].searchsorted(event["time"]))
        if at < len(trace.blocks) and (block := trace.blocks[at])["thread"] == event["thread"]:
            facts.append(("Address", f"{block['address']:#x}{', used before' if block['reused'] else ''}"))
            facts.append(
                (
                    "Freed",
                    "never"
                    if block["end"] == MISSING
                    else f"after {duration(block['end'] - block['start'])}",
                )
            )
    return [
        *facts,
        ("Thread", thread_name(trace, event["thread"])),
        ("Time", exact_time(trace, event["time"])),
    ]


def lost_words(run: Run) -> str:
    return f"{plural(run.lost_events, 'event')} lost" if run.lost_events else "some events lost"
