"""Follows slow requests to the innermost thing that they wait for, and to whoever keeps that busy."""

from typing import NamedTuple

import numpy as np

from bperf_gui.behaviour.coverage import Coverage
from bperf_gui.behaviour.program import Behaviour
from bperf_gui.behaviour.service import Service
from bperf_gui.behaviour.waits.paths import Paths, lengths, sums
from bperf_gui.behaviour.waits.resources import QUEUES, Resource, ResourceKind
from bperf_gui.state.endpoints import peer_name
from bperf_gui.state.trace import Trace
from bperf_gui.support.thresholds import incidents as limits
from bperf_gui.tables.arrays import column_at
from bperf_gui.tables.schema import NULL
from bperf_gui.tables.state import State, Wait


class Culprit(NamedTuple):
    program: str | None
    """The one whose request or job it is. None where a request came from outside the trace."""
    thread: str
    """The one that does its work."""
    served_by: str | None = None
    """Of a request: the program that it is sent to."""
    sent_from: str = ""
    request_ns: int | None = None
    request: int | None = None
    """Its id, where it is one of the load's."""


class IncidentCause(NamedTuple):
    resource: Resource
    share: float
    """Of the slow requests' time."""
    in_front: list[Resource]
    """The queues that fill up because of it."""
    doing: Resource | None
    """What its holder mostly does."""
    culprit: Culprit | None
    is_from_outside: bool
    """The culprit is neither a request of the load nor the work of a program that serves it."""


def find_cause(behaviour: Behaviour, rows: np.ndarray, start_ns: int, end_ns: int) -> IncidentCause:
    service, resources = behaviour.service, behaviour.service.resources
    paths = behaviour.sample_paths(rows[:: len(rows) // limits.REQUESTS_FOLLOWED + 1])
    segments, held = paths.segments, _innermost_waits(paths)
    origins = _origins(service, service.request_at(segments["thread"], segments["end"] - 1))
    is_foreign = (held != NULL) & ((origins == NULL) | (origins >= service.front_count))
    # Blame the resource that a background job holds, and not what the job itself waits for meanwhile.
    counts_itself = (held == NULL) | (resources.are(*QUEUES)[segments["activity"]] & ~is_foreign)
    innermost = np.where(counts_itself, segments["activity"], held)
    number, time = next(iter(sums(innermost, segments).items()))
    chosen, resource = np.flatnonzero(innermost == number), resources[number]
    outer = sums(segments["resource"][chosen], segments[chosen])
    in_front = [
        resources[other] for other, ns in outer.items() if other != number and ns >= limits.NOTABLE * time
    ]
    beneath = chosen[~counts_itself[chosen]]
    doing = _most_of(segments["activity"][beneath], segments[beneath], time)
    if resource.kind == ResourceKind.CPU:
        culprit = _on_cpus(behaviour, np.arange(len(behaviour.trace.threads)), start_ns, end_ns)
    elif resource.kind == ResourceKind.QUOTA:
        fellows = _in_groups_of(behaviour.trace, segments["thread"][segments["activity"] == number])
        culprit = _on_cpus(behaviour, fellows, start_ns, end_ns)
    elif resource.kind == ResourceKind.DISK:
        culprit = _on_disk(behaviour, start_ns, end_ns)
    elif resource.kind == ResourceKind.COLLECTOR:
        culprit = None
    else:
        culprit = _holder(service, segments[beneath], origins[beneath], time)
        if culprit and culprit.request_ns is None:
            # The resource's own program needs no fork in the trace to be known as a job.
            owner = None if _serves_load(service, resource.process) else resource.process
            job = _job_above(service, paths, beneath, time) or owner
            culprit = culprit._replace(program=job or culprit.program)
    share = time / int(lengths(segments).sum())
    activity = None if doing is None else resources[doing]
    return IncidentCause(resource, share, in_front, activity, culprit, _is_from_outside(service, culprit))


def _serving_programs(service: Service) -> np.ndarray:
    """Those that work on the load's requests."""
    return np.unique(service.program_of[service.roots != NULL])


def _serves_load(service: Service, program: str | None) -> bool:
    serving = _serving_programs(service).tolist()
    return program in (service.resources.programs[number] for number in serving)


def _is_from_outside(service: Service, culprit: Culprit | None) -> bool:
    if not culprit or culprit.request is not None:
        return False
    return culprit.request_ns is not None or not _serves_load(service, culprit.program)


def _innermost_waits(paths: Paths) -> np.ndarray:
    """By segment: the last queue through whose holder the path has come to it, or NULL."""
    links, held = paths.segments["link"].copy(), np.full(len(paths.segments), NULL)
    while len(rows := np.flatnonzero((links != NULL) & (held == NULL))):
        held[rows], links[rows] = (paths.links[column][links[rows]] for column in ("resource", "parent"))
    return held


def _origins(service: Service, requests: np.ndarray) -> np.ndarray:
    """For requests of any tier: the one that no other is known to have made."""
    for _ in range(limits.DEEPEST_CALL):
        callers = column_at(service.requests["caller"], requests)
        if (callers == NULL).all():
            break
        requests = np.where(callers == NULL, requests, callers)
    return requests


def _most_of(keys: np.ndarray, segments: np.ndarray, whole_ns: int) -> int | None:
    key, time = next(iter(sums(keys, segments).items()), (NULL, 0))
    return key if key >= 0 and time >= limits.CULPRIT_SHARE * whole_ns else None


def _job_above(service: Service, paths: Paths, rows: np.ndarray, whole_ns: int) -> str | None:
    """A holder from beside the load answers for the commands that it waits for meanwhile."""
    links = paths.links[paths.segments["link"][rows]]
    waiters = service.resources.program_of[links["thread"]]
    is_job = (links["resource"] == NULL) & ~np.isin(waiters, _serving_programs(service))
    program = _most_of(np.where(is_job, waiters, NULL), paths.segments[rows], whole_ns)
    return None if program is None else service.resources.programs[program]


def _holder(service: Service, segments: np.ndarray, origins: np.ndarray, whole_ns: int) -> Culprit | None:
    """The culprit: one request, else a program's requests from outside the load, else its background work."""
    trace, requests, programs = service.trace, service.requests, service.resources.programs
    questions = column_at(requests["question"], origins)
    askers = column_at(trace.messages["thread"], column_at(trace.messages["source"], questions))
    actors = np.where(origins == NULL, segments["thread"], askers)
    program_of = np.where(actors < 0, NULL, service.resources.program_of[actors])
    if (row := _most_of(origins, segments, whole_ns)) is not None:
        own = origins == row
    else:
        is_foreign = (origins == NULL) | (origins >= service.front_count)
        program = _most_of(np.where(is_foreign, program_of, NULL), segments, whole_ns)
        if program is None:
            return None
        own = is_foreign & (program_of == program)
    first, worker = own.argmax(), next(iter(sums(segments["thread"][own], segments[own])))
    culprit = Culprit(programs[program_of[first]] if actors[first] >= 0 else None, trace.thread_label(worker))
    if row is None:
        return culprit
    return culprit._replace(
        served_by=programs[service.program_of[row]],
        sent_from=peer_name(trace, int(requests["descriptor"][row])),
        request_ns=int(service.departures[row] - service.arrivals[row]),
        request=int(requests["id"][row]) if row < service.front_count else None,
    )


def _in_groups_of(trace: Trace, threads: np.ndarray) -> np.ndarray:
    """All threads of their control groups. None where the trace has no groups."""
    groups = np.array(trace.control_groups, object)[trace.threads["process"]]
    return np.flatnonzero(np.isin(groups, groups[np.unique(threads)]) & (groups != ""))


def _on_cpus(behaviour: Behaviour, threads: np.ndarray, start_ns: int, end_ns: int) -> Culprit | None:
    """The program that uses the CPUs most, of these threads. None if it serves the load's own requests."""
    trace, service = behaviour.trace, behaviour.service
    if not len(threads):
        return None
    coverage = Coverage(trace.spans, threads, np.full(len(threads), start_ns), np.full(len(threads), end_ns))
    running = coverage.total(trace.spans.rows["state"] == State.RUNNING)
    program_of = service.resources.program_of[threads]
    by_program = np.bincount(program_of, running)
    program = int(by_program.argmax())
    serves_load = _serves_load(service, service.resources.programs[program])
    if serves_load or by_program[program] < limits.CULPRIT_SHARE * by_program.sum():
        return None
    busiest = int(threads[np.where(program_of == program, running, -1).argmax()])
    return Culprit(service.resources.programs[program], trace.thread_label(busiest))


def _on_disk(behaviour: Behaviour, start_ns: int, end_ns: int) -> Culprit | None:
    """The program beside the load that does I/O for most of the stretch.

    Its fellow victims wait as long, but they get less done than at other times. Kernel threads make no calls.
    """
    trace, service, spans = behaviour.trace, behaviour.service, behaviour.trace.spans.rows
    waits = spans[(spans["state"] == State.BLOCKED) & (spans["wait"] == Wait.DISK) & (spans["call"] != NULL)]
    programs = service.resources.program_of[waits["thread"]]
    is_beside = ~np.isin(programs, _serving_programs(service))
    during = is_beside * (np.minimum(waits["end"], end_ns) - np.maximum(waits["start"], start_ns)).clip(0)
    by_program, length = np.bincount(programs, during, 1), end_ns - start_ns
    program = int(by_program.argmax())
    if by_program[program] <= limits.CULPRIT_SHARE * max(length, by_program.sum()):
        return None
    own = programs == program
    inside, outside = np.count_nonzero(own & (during > 0)), np.count_nonzero(own & (during == 0))
    if inside * (behaviour.active.duration - length) < limits.BURST_FACTOR * outside * length:
        return None
    busiest = int(np.bincount(waits["thread"][own], during[own]).argmax())
    return Culprit(service.resources.programs[program], trace.thread_label(busiest))
