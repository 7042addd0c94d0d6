"""Which requests failed, by their messages or by the load tester's rows."""

from typing import NamedTuple

import numpy as np

from bperf_gui.behaviour.names.table import names_of
from bperf_gui.behaviour.program import Behaviour
from bperf_gui.tables.schema import NULL


class Statuses(NamedTuple):
    """Each by request."""

    known: np.ndarray
    failed: np.ndarray
    surely_failed: np.ndarray
    """Of two that end together, it may be unsure which one failed. The totals hold all the same."""


def statuses_of(behaviour: Behaviour) -> Statuses:
    names, clients, rows = names_of(behaviour.service), behaviour.service.clients, behaviour.rows
    known, failed = names.status_of_requests[rows] != NULL, names.failed[rows]
    if not clients or not clients.pairing or not clients.results.tells_failures:
        return Statuses(known, failed, failed)
    is_paired = clients.pairing.rows[rows] >= 0
    return Statuses(known | is_paired, failed | (is_paired & ~known & clients.column("failed")[rows]), failed)
