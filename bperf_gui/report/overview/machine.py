"""The overview of the machine: who uses the CPUs, who waits for them, and who waits for whom."""

from bperf_gui.behaviour.projections.machine import CpuUser, Machine
from bperf_gui.behaviour.projections.wait_for import CPUS, DISK, NETWORK, Party, WaitFor
from bperf_gui.inference.findings.plots import Edge, Graph, Node, Part, StackedBars
from bperf_gui.inference.findings.wording import listed
from bperf_gui.report.document import Section, Table
from bperf_gui.support.thresholds.settable import Thresholds
from bperf_gui.support.units import milliseconds, number, percent, plural

_LISTED_SHARE, _SAID_SHARE = 0.01, 0.1
_UNNAMED = "unnamed threads"
_NO_WAKE_UPS = (
    "Wake-ups were not recorded, so only the waits after a preemption count, and the trace does not say who "
    "ends a sleep. Add `-e sched:sched_waking`."
)


def machine_sentences(machine: Machine, limits: Thresholds) -> list[str]:
    busy = machine.use * machine.cpus
    users = [
        f"{percent(min(user.cpus / busy, 1))} is {user.process or _UNNAMED}"
        for user in machine.users
        if user.cpus >= _SAID_SHARE * busy > 0
    ]
    are = "CPU is" if machine.cpus == 1 else f"{machine.cpus} CPUs are"
    full = "full: " if machine.use >= limits.cpu_saturation else ""
    use = f"The {are} {full}{percent(machine.use)} busy"
    if not machine.is_whole:
        of_all = f" of the machine's {machine.cpus}" if machine.knows_cpus else ""
        use = f"The recorded programs keep {plural(busy, 'CPU')}{of_all} busy"
    said = [f"{use} over {number(machine.seconds)} s."]
    if users:
        said.append(f"Of that, {listed(users)}.")
    waiter = max(machine.users, key=lambda user: user.waiting or 0)
    if waiter.waiting and waiter.waiting >= _SAID_SHARE * max(waiter.cpus, 1):
        said.append(
            f"On average {number(waiter.waiting)} of the {plural(waiter.threads, 'thread')} of "
            f"{waiter.process or 'no name'} wait for a CPU: {milliseconds(waiter.mean_wait_ms or 0)} "
            f"at a time, and up to {milliseconds(waiter.longest_wait_ms or 0)}."
        )
    if hot := [f"{percent(code.share)} in {code.function} ({code.process})" for code in machine.hot_code[:3]]:
        said.append(f"Of the CPU samples, {listed(hot)}. The flame graph has their callers.")
    return said


def cpu_section(machine: Machine) -> Section:
    users = _worth_listing(machine)
    columns = ["Program", "Threads", "CPUs in use", "Share of all CPUs"]
    rows = [
        [user.process or _UNNAMED, number(user.threads), number(user.cpus), percent(user.cpus / machine.cpus)]
        for user in users
    ]
    if not machine.knows_cpus:
        columns, rows = columns[:-1], [row[:-1] for row in rows]
    note = "These figures come from CPU samples, which do not show who waits."
    if machine.waiting is not None:
        columns += ["Threads waiting for one", "Mean wait", "Longest wait"]
        for row, user in zip(rows, users, strict=True):
            waits = user.mean_wait_ms or 0, user.longest_wait_ms or 0
            row += [number(user.waiting or 0), *map(milliseconds, waits)]
        note = "" if machine.has_wake_ups else _NO_WAKE_UPS
    return Section("cpus", "Who uses the CPUs", ([note] if note else []), table=Table(columns, rows))


def _worth_listing(machine: Machine) -> list[CpuUser]:
    least = _LISTED_SHARE * machine.use * machine.cpus
    return [user for user in machine.users if user.cpus + (user.waiting or 0) >= least] or machine.users


def cpu_chart(machine: Machine) -> StackedBars:
    users = _worth_listing(machine)
    parts = [Part("on a CPU", [user.cpus for user in users], "running")]
    if machine.waiting is not None:
        parts.append(Part("waiting for a CPU", [user.waiting or 0 for user in users], "preempted"))
    names = [user.process or _UNNAMED for user in users]
    cpus = plural(machine.cpus, "CPU") if machine.knows_cpus else "CPUs"
    return StackedBars(f"Who wants the {cpus}", "", "Threads, on average", names, parts)


def code_section(machine: Machine) -> Section:
    rows = [[code.function, code.process, percent(code.share)] for code in machine.hot_code]
    unnamed = any(code.function.startswith("[") and code.function != "[kernel]" for code in machine.hot_code)
    note = "Code without symbols goes by its file. `--symfs DIR` gives the traced machine's binaries."
    table = Table(["Code", "Program", "Share of the samples"], rows)
    return Section("code", "Where the CPU time goes", [note] * unnamed, table=table, text_columns=2)


def knot_sentence(graph: WaitFor) -> str:
    names = [party.name for party in graph.knot]
    programs = listed([party.name for party in graph.knot if party.threads])
    if not names:
        return "No thread waits long for another or for a CPU, as far as the trace shows."
    if CPUS in names:
        busy = f", which are busy with {programs}" if programs else ""
        return f"The waiting ends at the CPUs{busy}."
    if names == [NETWORK]:
        return "The waiting ends at the network: threads are idle, or wait for a peer that was not traced."
    if names == [DISK]:
        return "The waiting ends at the disk."
    if len(names) > 1:
        return f"The waiting ends at {programs}, which wait for each other."
    within = any(wait.waiter == wait.awaited and graph.parties[wait.waiter].in_knot for wait in graph.waits)
    how = "whose threads wait for each other" if within else "which waits for nobody"
    return f"The waiting ends at {programs}, {how}."


def wait_for_section(graph: WaitFor, machine: Machine) -> Section:
    def node(party: Party) -> Node:
        if party.name == CPUS:
            return Node(
                plural(machine.cpus, "CPU"), [f"{percent(machine.use)} busy"], machine.use, party.in_knot
            )
        lines = [
            plural(party.threads, "thread"),
            f"{number(party.running)} running, {number(party.asleep)} asleep",
        ]
        return Node(party.name, lines if party.threads else [], marked=party.in_knot)

    def name(party: int) -> str:
        return graph.parties[party].name + " (knot)" * graph.parties[party].in_knot

    edges = [Edge(wait.waiter, wait.awaited, number(wait.threads), wait.threads) for wait in graph.waits]
    # Edges from the CPUs lead back to their users, and must not decide the layout.
    edges = [
        edge._replace(label="busy with", weight=0) if graph.parties[edge.source].name == CPUS else edge
        for edge in edges
    ]
    plot = Graph(
        "Who waits for whom",
        [node(party) for party in graph.parties],
        edges,
        "threads waiting, on average",
        "use",
        "the knot, where the waiting ends",
    )
    rows = [
        [name(wait.waiter), name(wait.awaited), number(wait.threads)]
        for wait in sorted(graph.waits, key=lambda wait: -wait.threads)
        if graph.parties[wait.waiter].threads
    ]
    table = Table(["Waiter", "Waits for", "Threads, on average"], rows)
    return Section("wait-for", plot.title, plots=[plot], table=table, text_columns=2)
