"""The functions that requests were sampled in, for a program that does not log its calls."""

import numpy as np

from bperf_gui.behaviour.program import Behaviour
from bperf_gui.behaviour.projections.entities import FUNCTION, Entity, Invocations
from bperf_gui.tables.interning import nearest_marked
from bperf_gui.tables.origin import Origin
from bperf_gui.tables.schema import NULL


def sampled_functions(behaviour: Behaviour) -> Invocations | None:
    """A sample counts for the program's innermost function, or else for the innermost with a name."""
    stacks = behaviour.trace.stacks
    samples = stacks.samples.rows
    samples = samples[(samples["call_site"] != NULL) & behaviour.members[samples["thread"]]]
    if not len(samples):
        return None
    frames = stacks.frames[stacks.call_sites["frame"]]
    is_named = (frames["function"] != NULL) & (frames["origin"] != Origin.KERNEL)
    own, named = (
        nearest_marked(stacks.call_sites["caller"], marked)[samples["call_site"]]
        for marked in (is_named & (frames["origin"] == Origin.PROGRAM), is_named)
    )
    sites, requests = (
        np.where(own != NULL, own, named),
        behaviour.request_at(samples["thread"], samples["start"]),
    )
    counted = (sites != NULL) & (requests != NULL)
    names, entity = np.unique(frames["function"][sites[counted]], return_inverse=True)
    entities = [Entity(FUNCTION, stacks.texts[name]) for name in names.tolist()]
    return Invocations(entities, entity, requests[counted], np.rint(samples["ns"][counted]).astype(np.int64))
