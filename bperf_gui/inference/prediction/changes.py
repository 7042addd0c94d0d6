"""From what a user types to a change of the model."""

from bperf_gui.behaviour.waits.resources import Resource, ResourceKind
from bperf_gui.inference.findings.wording import name_of
from bperf_gui.inference.prediction.model import Change
from bperf_gui.inference.prediction.predictor import Predictor
from bperf_gui.support.errors import BperfError


def _keys(resource: Resource) -> list[str]:
    """The shortest first."""
    if resource.kind == ResourceKind.CPU:
        return [str(resource.kind)]
    whole = f"{resource.process}:{resource.kind}"
    return [str(resource.kind), whole, f"{whole}:{resource.site or resource.name or name_of(resource)}"]


def key_of(predictor: Predictor, resource: Resource) -> str:
    """`PROCESS:KIND`, with `:NAME` where that is not enough."""
    others = {key for other in predictor.lanes if other != resource for key in _keys(other)}
    keys = _keys(resource)
    return next((key for key in keys[1:] if key not in others), keys[-1])


def find_resource(predictor: Predictor, key: str) -> Resource:
    found = [resource for resource in predictor.lanes if key in _keys(resource)]
    if len(found) == 1:
        return found[0]
    choices = ", ".join(key_of(predictor, resource) for resource in found or predictor.lanes)
    trouble = "several resources are" if found else "the model has no resource"
    raise BperfError(f"{predictor.name}: {trouble} called {key!r}; choose from {choices}")


def change_of(
    predictor: Predictor,
    load: int,
    fix: bool = False,
    lanes: float | None = None,
    hold: float | None = None,
    cpus: int | None = None,
    resource: str | None = None,
) -> Change:
    """`fix` removes the blamed queue. `lanes` and `hold` are for `resource`, by default the blamed one."""
    subject = predictor.subject(load)
    named = None if resource is None else find_resource(predictor, resource)
    if named and lanes is None and hold is None:
        if not fix:
            raise BperfError(f"{predictor.name}: say what to do to {resource}: a fix, its lanes or its hold")
        subject = named
    chosen = named or subject
    if not chosen and (lanes is not None or hold is not None):
        choices = ", ".join(key_of(predictor, changed) for changed in predictor.lanes)
        raise BperfError(f"{predictor.name}: no resource is blamed, so name the one to change: {choices}")
    enough = predictor.without_queue(subject, load) if fix and subject else None
    counts = [(subject, enough), (chosen, lanes), (predictor.model.cpus.resource, cpus)]
    given = [(changed, count) for changed, count in counts if changed and count is not None]
    if len(dict(given)) < len(given):
        raise BperfError(f"{predictor.name}: a resource's lanes are given twice; a fix gives it any number")
    return Change(dict(given), {chosen: hold} if chosen and hold is not None else {})
