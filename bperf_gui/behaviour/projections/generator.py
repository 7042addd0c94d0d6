"""The load generator, where it runs on the traced machine."""

from typing import NamedTuple

import numpy as np

from bperf_gui.behaviour.coverage import Coverage
from bperf_gui.behaviour.program import Behaviour
from bperf_gui.behaviour.projections.machine import loaded_range
from bperf_gui.tables.aliases import RequestRows
from bperf_gui.tables.requests import Role
from bperf_gui.tables.schema import NULL
from bperf_gui.tables.state import State

_SAMPLE = 4096


class Generator(NamedTuple):
    program: str
    threads: int
    """Those that send the questions."""
    busy: float
    """The share of the time under load in which such a thread is on a CPU or waits for one."""


def find_generator(behaviour: Behaviour) -> Generator | None:
    """The program that sends most questions. None if that is a server itself, or is not in the trace."""
    trace, service = behaviour.trace, behaviour.service
    requests = service.requests[:: len(service.requests) // _SAMPLE + 1]
    requests = requests[np.isin(requests["role"], (Role.LOAD, Role.INSEPARABLE))]
    on_connections = (
        np.isin(trace.messages["descriptor"], requests["descriptor"]) if _lack_questions(requests) else None
    )
    questions = requests["question"] if on_connections is None else np.flatnonzero(on_connections)
    sources = trace.messages["source"][questions[questions != NULL]]
    senders = trace.messages["thread"][sources[sources != NULL]]
    if not len(senders) or not len(trace.spans.rows):
        return None
    program = np.bincount(service.resources.program_of[senders]).argmax()
    if (service.program_of == program).any():
        return None
    threads, counts = np.unique(senders[service.resources.program_of[senders] == program], return_counts=True)
    start, end = loaded_range(behaviour)
    states = trace.spans.rows["state"]
    coverage = Coverage(trace.spans, threads, np.full(len(threads), start), np.full(len(threads), end))
    busy = coverage.total((states == State.RUNNING) | (states == State.PREEMPTED)) / max(end - start, 1)
    return Generator(
        service.resources.programs[program], len(threads), float(np.average(busy, weights=counts))
    )


def _lack_questions(requests: RequestRows) -> bool:
    """On a shared connection only the answers are known."""
    return bool(len(requests) and (requests["question"] == NULL).all() and (requests["answer"] != NULL).any())
