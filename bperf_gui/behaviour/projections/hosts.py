"""Where a service's programs run, when it was traced on several machines."""

import numpy as np

from bperf_gui.behaviour.service import Service
from bperf_gui.tables.schema import NULL


def serving_threads(service: Service) -> np.ndarray:
    """Those that serve the requests of the program under study, in any tier."""
    served = service.assignments.rows["request"]
    threads = np.repeat(np.arange(len(service.assignments.offsets) - 1), np.diff(service.assignments.offsets))
    return np.unique(threads[np.append(service.roots, NULL)[served] != NULL])


def hosts_of_programs(service: Service) -> dict[str, tuple[str, ...]]:
    """By program: the hosts on which it serves. Empty for the trace of one machine."""
    hosts, found = service.trace.hosts, dict[str, tuple[str, ...]]()
    if hosts:
        threads = serving_threads(service)
        pairs = zip(
            service.resources.program_of[threads].tolist(), hosts.of_threads(threads).tolist(), strict=True
        )
        for program, host in sorted(set(pairs)):
            name = service.resources.programs[program]
            found[name] = (*found.get(name, ()), hosts.name(host))
    return found


def cpus_of_host(service: Service, name: str) -> list[int]:
    """Those that the service ran on there: it may be confined to a few."""
    trace = service.trace
    serves = np.zeros(len(trace.threads) + 2, bool)
    serves[serving_threads(service)] = True
    slices = trace.slices.rows
    cpus = np.unique(slices["cpu"][serves[slices["thread"]]]).tolist()
    return [cpu for cpu in cpus if trace.hosts.name(trace.hosts.of_cpus(cpu)) == name]
