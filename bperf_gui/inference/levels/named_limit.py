"""Which endpoints and queries use the resource that limits a service, and a finding's words for that."""

from collections import Counter
from collections.abc import Callable, Hashable, Iterable, Sequence
from dataclasses import dataclass, replace
from enum import Enum, auto
from typing import TypeVar

from bperf_gui.behaviour.names.figures import UNNAMED, NameFigures, Query, Use
from bperf_gui.behaviour.waits.resources import Resource, ResourceKind
from bperf_gui.inference.findings.finding import Blame, Finding, Verdict
from bperf_gui.inference.levels.level import Level
from bperf_gui.names.brief import brief, is_statement
from bperf_gui.support.thresholds.names import (
    DOMINANT_SHARE,
    FEWEST_REPEATS,
    HELD_UP_SHARE,
    SHARE_WORTH_NAMING,
)
from bperf_gui.support.units import number, percent

_CHATTY = "chatty-round-trips"
_MOST_VICTIMS = 2

Key = TypeVar("Key", bound=Hashable)


class Basis(Enum):
    """What a share of the limit is a share of."""

    CPU_TIME = auto()
    HOLDING = auto()  # the time that others wait behind it
    WAITING = auto()  # where no holder is seen: its own time at the resource


@dataclass(frozen=True)
class LimitUse:
    basis: Basis
    parts: list[Use]
    """Each with the endpoint and the query that use the limit."""
    waits: list[Use]
    """The same of those that wait for it."""

    @property
    def endpoints(self) -> dict[str, float]:
        return _shares(self.parts, lambda use: use.endpoint)

    @property
    def queries(self) -> dict[Query | None, float]:
        """A database's lock is held between statements too, so it goes by the statement that waits for it."""
        return _shares(self.waits if self.awaited_in else self.parts, lambda use: use.query)

    @property
    def awaited_in(self) -> Query | None:
        shares = _shares(self.waits, lambda use: use.query)
        if self.basis != Basis.HOLDING or shares.get(None, 0) > 0.5:
            return None
        return next(filter(None, shares), None)


def _shares(uses: Iterable[Use], key: Callable[[Use], Key]) -> dict[Key, float]:
    """The largest first."""
    totals: Counter[Key] = Counter()
    for use in uses:
        totals[key(use)] += use.ms  # type: ignore[assignment]
    whole = totals.total()
    return {item: ms / whole for item, ms in totals.most_common() if ms}


def limit_of(findings: Sequence[Finding]) -> Blame | None:
    return next((finding.resources[0] for finding in findings if finding.resources), None)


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
    if _shares(waits, lambda use: use.holder is None).get(False, 0) > 0.5 and held:
        return LimitUse(Basis.HOLDING, held, waits)
    return LimitUse(Basis.WAITING, waits, waits) if waits else None


def _is_part_of(resource: Resource, limit: Resource) -> bool:
    return resource == limit or (resource.kind == limit.kind and not limit.process)


def quoted(name: str) -> str:
    return f"`{brief(name).replace('`', '')}`"


def _query_words(query: Query) -> str:
    return f"{query.peer}, in {quoted(query.text)}"


def with_names(finding: Finding, levels: Sequence[Level]) -> Finding:
    """Adds the endpoint and the query to a finding, where the heaviest level has names."""
    figures = next((level.main.names for level in reversed(levels) if level.requests), None)
    if not figures or finding.verdict != Verdict.DETECTED:
        return finding
    remedy = finding.remedy
    if finding.id == _CHATTY:
        said, details = _repeated_query(figures)
    elif use := limit_use(figures, limit_of([finding])):
        said, details = _limit_words(figures, use)
        if use.basis == Basis.CPU_TIME and is_statement(query := str(details["query"] or "")):
            remedy = f"Start with {quoted(query)}: `EXPLAIN` shows whether it lacks an index. {remedy}"
    else:
        return finding
    return replace(finding, whom=" ".join(said), remedy=remedy, details=finding.details | details)


def _repeated_query(figures: NameFigures) -> tuple[list[str], dict[str, object]]:
    for (endpoint, query), count in Counter(figures.calls).most_common():
        if (each := count / figures.endpoints[endpoint].number) >= FEWEST_REPEATS:
            who = "A request" if endpoint == UNNAMED else quoted(endpoint)
            return [f"{who} makes {number(each)} × {quoted(query.text)}."], _details(endpoint, query)
    return [], {}


def _details(endpoint: str, query: Query | None) -> dict[str, object]:
    return {"endpoint": None if endpoint == UNNAMED else endpoint, "query": query and query.text}


def _limit_words(figures: NameFigures, use: LimitUse) -> tuple[list[str], dict[str, object]]:
    shares = use.endpoints
    (top, share), *others = shares.items()
    if share < SHARE_WORTH_NAMING:  # Many endpoints may still share one query.
        top, share, others = UNNAMED, 1.0, []
    own = [part for part in use.parts if top in (UNNAMED, part.endpoint)]
    query, in_query = next(iter(_shares(own, lambda part: part.query).items()))
    query = query if in_query > 0.5 else None
    said = []
    if top != UNNAMED:
        said.append(_user_sentence(use.basis, top, share if others else None, query, own))
    elif query:
        doing = {Basis.CPU_TIME: "of the CPU time is", Basis.HOLDING: "of the time, the holder is"}
        said.append(f"{percent(in_query)} {doing.get(use.basis, 'of the wait is')} in {_query_words(query)}.")
    if share < DOMINANT_SHARE and others and others[0][1] >= SHARE_WORTH_NAMING and others[0][0] != UNNAMED:
        said.append(f"Next is {quoted(others[0][0])}, with {percent(others[0][1])}.")
    if use.awaited_in:
        said.append(f"Requests wait for it in {quoted(use.awaited_in.text)}.")
    if top != UNNAMED and share >= DOMINANT_SHARE and use.basis != Basis.WAITING:
        said += _victims(figures, top)
    return said, _details(top, use.awaited_in or query)


def _user_sentence(
    basis: Basis, endpoint: str, share: float | None, query: Query | None, own: list[Use]
) -> str:
    """`share` is None where no other endpoint uses the limit."""
    name, part = quoted(endpoint), "all" if share is None else percent(share)
    if basis == Basis.HOLDING:
        meanwhile = (
            f", which then mostly waits for {query.peer} to answer {quoted(query.text)}" if query else ""
        )
        return f"{part.capitalize()} of the wait is behind {name}{meanwhile}."
    if basis == Basis.WAITING:
        meanwhile = f", mostly in {_query_words(query)}" if query else ""
        return f"{part.capitalize()} of the wait is in {name}{meanwhile}."
    process, in_process = next(iter(_shares(own, lambda use: use.resource.process).items()))
    where = _query_words(query) if query else process if in_process > 0.5 else ""
    return f"{name} takes {part} of the requests' CPU time{f', mostly in {where}' if where else ''}."


def _victims(figures: NameFigures, culprit: str) -> list[str]:
    """The other endpoints that spend much of their time waiting for a CPU, or behind the culprit."""

    def is_held_up(use: Use) -> bool:
        return use.holder == culprit or use.resource.kind in (ResourceKind.CPU, ResourceKind.QUOTA)

    victims = [
        quoted(name)
        for name in figures.endpoints
        if name not in (culprit, UNNAMED)
        and _shares((use for use in figures.uses if use.endpoint == name), is_held_up).get(True, 0)
        >= HELD_UP_SHARE
    ]
    if len(victims) > _MOST_VICTIMS:
        victims[1:] = [f"{len(victims) - 1} other endpoints"]
    return [f"{' and '.join(victims)} {'queue' if victims[1:] else 'queues'} behind it."] if victims else []
