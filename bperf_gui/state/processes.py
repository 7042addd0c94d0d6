"""Gathers threads into processes, once the whole trace has been seen."""

import re
from collections import Counter

import numpy as np

from bperf_gui.events.model import GROUP_PATH
from bperf_gui.support.compiled import compiled
from bperf_gui.tables.aliases import NoteRows, ProcessRows, ThreadRows
from bperf_gui.tables.kinds import Kind, Op
from bperf_gui.tables.schema import MISSING, NULL
from bperf_gui.tables.state import PROCESS

# Threads that only one runtime makes, as the kernel cuts their names, and that runtime's usual command.
_RUNTIME_THREADS = {
    "java": re.compile(
        r"VM Thread|VM Periodic Tas|C[12] CompilerThre|GC Thread#\d+|G1 (Service|Conc|Refine|Main).*"
    ),
    "node": re.compile(r"libuv-worker|(node-)?V8Worker"),
    "dotnet": re.compile(r"\.NET .*"),
    "beam.smp": re.compile(r"\d+_scheduler|erts_sched_\d+"),
}


def find_processes(threads: np.ndarray) -> np.ndarray:
    """The processes. Fills in each thread's."""
    processes = np.zeros(len(threads), PROCESS)
    return processes[: _gather(threads, processes)].copy()


def find_control_groups(
    notes: NoteRows, threads: ThreadRows, process_count: int, texts: dict[int, str]
) -> list[str]:
    """By process: the path of the last group that one of its threads was seen in, or an empty string."""
    paths = [""] * process_count
    seen = notes[(notes["kind"] == Kind.CONTROL_GROUP) & (notes["thread"] >= 0)]
    processes, keys = threads["process"][seen["thread"]].tolist(), seen["slot"][:, GROUP_PATH].tolist()
    for process, key in zip(processes, keys, strict=True):
        paths[process] = texts.get(key, "")
    return paths


def name_processes(threads: ThreadRows, processes: ProcessRows, thread_names: list[str]) -> list[str]:
    """Each one's main thread's name. A main thread that never runs may have none: then the others tell."""
    names = [thread_names[main] for main in processes["main"].tolist()]
    others: dict[int, Counter[str]] = {}
    by_age = np.lexsort((threads["tid"], threads["born"]))
    for thread, process in zip(by_age.tolist(), threads["process"][by_age].tolist(), strict=True):
        if not names[process] and thread_names[thread]:
            others.setdefault(process, Counter())[thread_names[thread]] += 1
    for process, counts in others.items():
        runtimes = (name for name, own in _RUNTIME_THREADS.items() if any(map(own.fullmatch, counts)))
        # Threads inherit the program's name, so the most usual one is likely it; of equals, the oldest's.
        names[process] = next(runtimes, counts.most_common(1)[0][0])
    return names


@compiled
def _gather(threads: ThreadRows, processes: ProcessRows) -> int:
    for index in range(len(threads)):
        thread = threads[index]
        thread.process = NULL
        if thread.leader == NULL:
            # clone3 hides its flags, and glibc makes threads with it as well as children that exec.
            hidden = thread.origin != Op.NEW_PROCESS and not thread.has_execed
            shares = thread.parent != NULL and (thread.origin == Op.NEW_THREAD or hidden)
            thread.leader = threads[thread.parent].leader if shares else index
    count = 0
    for index in range(len(threads)):
        thread = threads[index]
        leader = threads[thread.leader]
        if leader.process == NULL:
            leader.process = count
            process = processes[count]
            count += 1
            process.pid, process.main = leader.tid, thread.leader
            process.born, process.died = leader.born, 0
            process.parent = threads[leader.parent].process if leader.parent != NULL else NULL
        if thread.process == NULL:
            thread.process = leader.process
        process = processes[thread.process]
        if thread.tid == process.pid and thread.last_seen > threads[process.main].last_seen:
            process.main = index
        ended = max(thread.exited, thread.died)
        process.died = MISSING if MISSING in (ended, process.died) else max(process.died, ended)
    return count
