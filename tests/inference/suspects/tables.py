"""Small request sets, tallied as a study's are."""

import numpy as np

from bperf_gui.behaviour.projections.entities import FUNCTION, Entity, Invocations
from bperf_gui.inference.suspects.model import Variant
from bperf_gui.inference.suspects.partitions import by_count, tally_run
from bperf_gui.inference.suspects.ranking import rank
from bperf_gui.inference.suspects.slowness import Yardstick
from bperf_gui.support.progress import Progress

FAST, LIMIT, SLOW = 1.0, 1.5, 2.0


def tally(counts, response_ms, run=0, limit=None, own_ns=None, counted=None, sample_size=50):
    """`counts` has each function's calls by request. The requests' ids are their places, from 1."""
    response_ms, rows = np.asarray(response_ms, float), np.arange(len(response_ms))
    request = np.concatenate([np.repeat(rows, calls) for calls in counts.values()])
    entity = np.repeat(np.arange(len(counts)), [sum(calls) for calls in counts.values()])
    own = np.array([(own_ns or {}).get(name, 1) for name in counts])[entity]
    invocations = {FUNCTION: Invocations([Entity(FUNCTION, name) for name in counts], entity, request, own)}
    yardstick = Yardstick(limit) if limit else Yardstick.of_level(np.sort(response_ms), False)
    counted = rows if counted is None else np.array(counted)
    return tally_run(run, rows + 1, response_ms, counted, invocations, yardstick, sample_size)


def ranked(*tallies, variant=Variant.WEIGHTED, relative=True):
    """By name, the most suspicious first."""
    return {suspect.name: suspect for suspect in rank(tallies, variant, relative, False, Progress())}


def labelled(table):
    """The tally of a function `f` from {count: (requests, slow ones among them)}."""
    counts = [count for count, (requests, _) in table.items() for _ in range(requests)]
    times = [SLOW if at < slow else FAST for requests, slow in table.values() for at in range(requests)]
    return tally({"f": counts}, times, limit=LIMIT)


def partitions(table):
    return by_count(labelled(table).partitions_of(np.array([0])))
