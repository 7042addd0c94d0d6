"""What the clients saw of a run, and our own figures for the requests that succeeded."""

import dataclasses

import numpy as np

from bperf_gui.inference.levels import ClientFigures, Run, Stats
from bperf_gui.inference.observation import MS, Observation
from bperf_gui.results.model import left_out


def with_clients(run: Run, seen: Observation) -> Run:
    behaviour = seen.behaviour
    clients, failed = behaviour.clients, behaviour.failed
    if clients and clients.misfit:
        run = dataclasses.replace(
            run, warnings=[*run.warnings, left_out(clients.results.file, clients.misfit)]
        )
    elif clients:
        rows = clients.results.rows
        waits = None if rows is None else Stats.of((rows["end"] - rows["start"])[~rows["failed"]], MS)
        paired = int(np.count_nonzero(clients.pairing.rows >= 0)) if clients.pairing else 0
        results = dataclasses.replace(clients.results, rows=None, names=())
        run = dataclasses.replace(
            run, clients=ClientFigures(results, waits, paired), recorded=run.recorded | {"statuses"}
        )
    if failed is not None and failed.any():
        return dataclasses.replace(run, without_failures=_of_requests(run, seen, np.flatnonzero(~failed)))
    if failed is None and run.clients and run.clients.results.failed:
        # Which of ours failed is not known, so only the throughput can leave them out.
        results = run.clients.results
        share = (results.requests - results.failed) / max(results.answered, 1)
        count = round(run.requests * min(share, 1))
        execution = run.execution if count else dict.fromkeys(run.execution)
        fewer = dataclasses.replace(run, requests=count, execution=execution, latency_has_failures=True)
        return dataclasses.replace(run, without_failures=fewer)
    return run


def _of_requests(run: Run, seen: Observation, rows: np.ndarray) -> Run:
    times = {
        "response_ms": Stats.of(seen.responses[rows], MS),
        "latency_ms": Stats.of(seen.latencies[rows], MS) if run.has_arrivals else None,
    }
    totals = seen.behaviour.account_of(rows).totals if len(rows) else {}
    time_ms = {resource: total / len(rows) / MS for resource, total in totals.items()}
    return dataclasses.replace(run, requests=len(rows), execution=run.execution | times, time_ms=time_ms)
