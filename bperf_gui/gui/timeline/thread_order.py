"""The order of the threads: each under its host and process, the program first, and then the busiest."""

import numpy as np

from bperf_gui.behaviour.program import Behaviour
from bperf_gui.behaviour.projections.hosts import serving_threads
from bperf_gui.tables.schema import MISSING
from bperf_gui.tables.state import State


class ThreadOrder:
    """The arrays have an item for each thread that did anything, in the order in which they are shown."""

    def __init__(self, behaviour: Behaviour) -> None:
        trace = behaviour.trace
        threads, spans = trace.threads, trace.spans.rows
        processes = threads["process"]
        running = np.where(spans["state"] == State.RUNNING, spans["end"] - spans["start"], 0)
        busy = np.bincount(processes[spans["thread"]], running, len(trace.processes))
        # Processes of one name stay together, in order of birth.
        _, name = np.unique(np.array(trace.process_names, str), return_inverse=True)
        busy = np.bincount(name, busy)[name] if len(name) else busy
        hosts = trace.hosts.of_threads(np.arange(len(threads)))
        # On a back end's machine, its tier stands where the program does on its own.
        leads = behaviour.processes.copy()
        if trace.hosts:
            leads[processes[serving_threads(behaviour.service)]] = True
        order = np.lexsort(
            (
                processes,
                name[processes],
                -busy[processes],
                ~behaviour.processes[processes],
                ~leads[processes],
                hosts,
            )
        )
        active = behaviour.members[: len(threads)].copy()
        for table in trace.spans, trace.calls, trace.frames:
            active[np.flatnonzero(np.diff(table.offsets))] = True
        self.threads = order[active[order]]
        self.processes = processes[self.threads]
        self.hosts = hosts[self.threads] if trace.hosts else None
        self.has_company = np.bincount(self.processes)[self.processes] > 1
        self.place = np.full(len(threads), -1)
        """By thread: where it is in `threads`, or -1."""
        self.place[self.threads] = np.arange(len(self.threads))
        self.born = threads["born"][self.threads]
        ended = np.maximum(threads["exited"], threads["died"])[self.threads]
        self.ended = np.where(ended == MISSING, trace.end_ns, ended)
        columns = (
            self.threads,
            threads["tid"][self.threads],
            self.processes,
            trace.processes["pid"][self.processes],
        )
        self._words = [
            f"{trace.thread_names[thread]} {tid}\n{trace.process_names[process]} {pid}\n"
            f"{trace.hosts.name_of_thread(thread)}".casefold()
            for thread, tid, process, pid in zip(*(column.tolist() for column in columns), strict=True)
        ]

    def matching(self, text: str) -> np.ndarray:
        """Whether its name and id, its process's, or its host hold any of these comma-separated texts."""
        wanted = [part.strip().casefold() for part in text.split(",") if part.strip()]
        found = np.full(len(self.threads), not wanted)
        for part in wanted:
            found |= np.fromiter((part in words for words in self._words), bool, len(found))
        return found
