"""What the clients saw of a run, and our own figures for the requests that succeeded."""

import dataclasses

import numpy as np

from bperf_gui.behaviour.names.statuses import statuses_of
from bperf_gui.inference.levels.level import ClientFigures, Run, Stats
from bperf_gui.inference.levels.outcomes import ID, Outcomes
from bperf_gui.inference.measures.observation import MS, Observation
from bperf_gui.results.model import NO_ANSWER, left_out
from bperf_gui.support.thresholds.results import JUDGED_SHARE


def with_clients(run: Run, seen: Observation) -> Run:
    clients, outcomes = seen.behaviour.clients, run.measures[ID].outcomes
    if clients and clients.misfit:
        run = dataclasses.replace(
            run, warnings=[*run.warnings, left_out(clients.results.file, clients.misfit)]
        )
    elif clients:
        rows = clients.results.rows
        waits = None if rows is None else Stats.of((rows["end"] - rows["start"])[~rows["failed"]], MS)
        paired = int(np.count_nonzero(clients.pairing.rows >= 0)) if clients.pairing else 0
        results = dataclasses.replace(clients.results, rows=None, names=())
        run = dataclasses.replace(run, clients=ClientFigures(results, waits, paired))
    if not outcomes or not outcomes.has_statuses:
        return run
    run = dataclasses.replace(run, recorded=run.recorded | {"statuses"})
    return dataclasses.replace(run, without_failures=_without_failures(run, seen, outcomes))


def _without_failures(run: Run, seen: Observation, outcomes: Outcomes) -> Run | None:
    statuses = statuses_of(seen.behaviour)
    if statuses.failed.any() and statuses.known.mean() >= JUDGED_SHARE:
        return _of_requests(run, seen, np.flatnonzero(~statuses.failed))
    # A request with no answer is not among ours in any case.
    refused = sum(count for failure, count in outcomes.failures.items() if failure.status != NO_ANSWER)
    if not refused or not run.requests:
        return None
    count = round(run.requests * (1 - refused / (outcomes.requests - outcomes.failed + refused)))
    execution = run.execution if count else dict.fromkeys(run.execution)
    return dataclasses.replace(run, requests=count, execution=execution, latency_has_failures=True)


def _of_requests(run: Run, seen: Observation, rows: np.ndarray) -> Run:
    times = {
        "response_ms": Stats.of((seen.requests["end"] - seen.requests["start"])[rows], MS),
        "latency_ms": Stats.of(seen.latencies[rows], MS) if run.has_arrivals else None,
    }
    totals = seen.behaviour.account_of(rows).totals if len(rows) else {}
    time_ms = {resource: total / len(rows) / MS for resource, total in totals.items()}
    return dataclasses.replace(run, requests=len(rows), execution=run.execution | times, time_ms=time_ms)
