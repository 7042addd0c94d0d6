"""Gathers threads into processes, once the whole trace has been seen."""

import numpy as np

from bperf_gui.support.compiled import compiled
from bperf_gui.tables.kinds import Op
from bperf_gui.tables.schema import MISSING, NULL
from bperf_gui.tables.state import PROCESS


def find_processes(threads: np.ndarray) -> np.ndarray:
    """The processes. Fills in each thread's."""
    processes = np.zeros(len(threads), PROCESS)
    return processes[: _gather(threads, processes)].copy()


@compiled
def _gather(threads: np.ndarray, processes: np.ndarray) -> int:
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
