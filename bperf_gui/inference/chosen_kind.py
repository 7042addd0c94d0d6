"""Finds the kind of request that a user names, and narrows a run to it."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any, NamedTuple

from bperf_gui.behaviour.kinds.grouping import Endpoints, KindRule
from bperf_gui.inference.blame.queues import ID, Queue, queues_of
from bperf_gui.inference.levels.kinds import kinds_of
from bperf_gui.inference.levels.level import Level, Run
from bperf_gui.names.routes import endpoint_name
from bperf_gui.support.errors import BperfError

_MOST_LISTED = 8
# These look at the program as a whole. In one kind alone, a wait behind others would pass for a pause.
_OF_THE_PROGRAM = "hiccups", "memory-leak", "fragmentation-pressure"


class ChosenKind(NamedTuple):
    name: str
    rule: KindRule


def kind_label(place: int) -> str:
    """For where there is no room for its name."""
    return chr(ord("A") + place)


def choose_kind(text: str, levels: Sequence[Level], study: str, given_as: str = "--kind") -> ChosenKind:
    """By its name, its letter in the overview, one of its URLs, or a part of its name that no other has."""
    kinds = kinds_of(levels)
    endpoints = (name for level in levels for run in level.runs if run.names for name in run.names.endpoints)
    rules: dict[str, KindRule] = {name: Endpoints(frozenset([name])) for name in endpoints}
    rules |= {kind.name: kind.rule for kind in kinds}
    wanted, route = " ".join(text.split()), endpoint_name("", text)
    for matches in (
        [name for name in rules if name == wanted],
        [kind.name for place, kind in enumerate(kinds) if kind_label(place) == wanted.upper()],
        [name for name in rules if "/" in route and route in (name, name.partition(" ")[2])],
        [name for name in rules if wanted and wanted.casefold() in name.casefold()],
    ):
        if len(matches) == 1:
            return ChosenKind(matches[0], rules[matches[0]])
        if matches:
            raise BperfError(f"{study}: {given_as} {text!r} could be {_listed(matches, 'or')}")
    known = f"it has {_listed(list(rules), 'and')}" if rules else "it has no requests"
    raise BperfError(f"{study}: has no kind of request {text!r}; {known}")


def _listed(names: list[str], last: str) -> str:
    shown = [repr(name) for name in names[:_MOST_LISTED]]
    if len(names) > _MOST_LISTED:
        shown.append(f"{len(names) - _MOST_LISTED} more")
    return f"{', '.join(shown[:-1])} {last} {shown[-1]}" if shown[1:] else shown[0]


def within_whole(part: Run, whole: Run) -> Run:
    """One kind's run. What is full, who uses it and what is in doubt can only be told from all requests."""
    own, shared = queues_of(part), queues_of(whole)

    def as_met(queue: Queue, met: Queue) -> Queue:
        return replace(queue, wait_ms=met.wait_ms, queued=met.queued, example=met.example)

    on = own.on | {
        resource: as_met(queue, own.on.get(resource, Queue(0, 0))) for resource, queue in shared.on.items()
    }
    queues = replace(
        own,
        on=dict(sorted(on.items(), key=lambda item: -item[1].wait_ms)),
        in_front=shared.in_front,
        generator=shared.generator,
        steps=None,
    )
    return replace(
        part,
        measures=part.measures | {ID: queues} | _of_the_program(whole),
        tiers={
            name: replace(tier, measures=tier.measures | _of_the_program(whole.tiers[name]))
            for name, tier in part.tiers.items()
        },
        whole=whole,
        counts=whole.counts,
        reasons=whole.reasons,
        cpu_use=whole.cpu_use,
        execution=part.execution if whole.has_arrivals else part.execution | {"latency_ms": None},
        names=part.names and whole.names and replace(part.names, uses=whole.names.uses),
    )


def _of_the_program(whole: Run) -> dict[str, Any]:
    """Their examples become stretches of time, as the request may be of another kind."""
    measures = {name: whole.measures[name] for name in _OF_THE_PROGRAM if name in whole.measures}
    return {
        name: replace(measure, example=measure.example and replace(measure.example, request=None))
        for name, measure in measures.items()
    }
