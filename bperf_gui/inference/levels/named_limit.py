"""Which endpoints and queries use the resource that limits a service."""

from collections import Counter
from collections.abc import Callable, Hashable, Iterable
from enum import Enum, auto
from typing import NamedTuple, TypeVar

from bperf_gui.behaviour.names.figures import UNNAMED, NameFigures, Query, Use
from bperf_gui.behaviour.waits.resources import Resource, ResourceKind
from bperf_gui.inference.findings.finding import Blame

Key = TypeVar("Key", bound=Hashable)


class Basis(Enum):
    """What a share of the limit is a share of."""

    CPU_TIME = auto()
    HOLDING = auto()  # the time that others wait behind it
    WAITING = auto()  # where no holder is seen: its own time at the resource


class LimitUse(NamedTuple):
    basis: Basis
    parts: list[Use]
    """Each with the endpoint and the query that use the limit."""
    waits: list[Use]
    """The same of those that wait for it."""

    @property
    def endpoints(self) -> dict[str, float]:
        return shares_by(self.parts, lambda use: use.endpoint)

    @property
    def queries(self) -> dict[Query | None, float]:
        """A database's lock is held between statements too, so it goes by the statement that waits for it."""
        return shares_by(self.waits if self.awaited_in else self.parts, lambda use: use.query)

    @property
    def awaited_in(self) -> Query | None:
        shares = shares_by(self.waits, lambda use: use.query)
        if self.basis != Basis.HOLDING or shares.get(None, 0) > 0.5:
            return None
        return next(filter(None, shares), None)


def shares_by(uses: Iterable[Use], key: Callable[[Use], Key]) -> dict[Key, float]:
    """The largest first."""
    totals: Counter[Key] = Counter()
    for use in uses:
        totals[key(use)] += use.ms  # type: ignore[assignment]
    whole = totals.total()
    return {item: ms / whole for item, ms in totals.most_common() if ms}


def limit_use(figures: NameFigures, blame: Blame | None) -> LimitUse | None:
    if not blame:
        return None
    uses = [use for use in figures.uses if not (figures.is_sampled and use.endpoint == UNNAMED)]
    if not (limit := blame.resource):
        # Requests queue for a pool before they begin, so each holds a place in it for all its life.
        return LimitUse(Basis.HOLDING, uses, []) if uses else None
    if limit.kind in (ResourceKind.CPU, ResourceKind.QUOTA):
        running = [use for use in uses if use.resource.kind == ResourceKind.RUNNING]
        # A quota is one program's, and of several machines the blamed program's is the full one.
        is_confined = limit.kind == ResourceKind.QUOTA or blame.host
        process = limit.process or blame.process
        parts = [use for use in running if not is_confined or use.resource.process == process]
        return LimitUse(Basis.CPU_TIME, parts, []) if parts else None
    waits = [use for use in uses if _is_part_of(use.resource, limit)]
    held = [
        use._replace(endpoint=use.holder, query=use.holder_query)
        for use in waits
        if use.holder and not (figures.is_sampled and use.holder == UNNAMED)
    ]
    if shares_by(waits, lambda use: use.holder is None).get(False, 0) > 0.5 and held:
        return LimitUse(Basis.HOLDING, held, waits)
    return LimitUse(Basis.WAITING, waits, waits) if waits else None


def _is_part_of(resource: Resource, limit: Resource) -> bool:
    return resource == limit or (resource.kind == limit.kind and not limit.process)
