"""The endpoints and queries behind a finding, in words."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import replace

from bperf_gui.behaviour.names.figures import UNNAMED, NameFigures, Query, Use
from bperf_gui.behaviour.waits.resources import ResourceKind
from bperf_gui.inference.findings.finding import Finding
from bperf_gui.inference.levels.level import Level
from bperf_gui.inference.levels.named_limit import Basis, LimitUse, limit_use, shares_by
from bperf_gui.names.brief import brief, is_statement
from bperf_gui.names.file import UNSEEN_STATEMENT
from bperf_gui.report.findings.words import Words
from bperf_gui.support.thresholds.names import (
    DOMINANT_SHARE,
    FEWEST_REPEATS,
    HELD_UP_SHARE,
    SHARE_WORTH_NAMING,
)
from bperf_gui.support.units import number, percent

_CHATTY = "chatty-round-trips"
_MOST_VICTIMS = 2


def quoted(name: str) -> str:
    return f"`{brief(name).replace('`', '')}`"


def _query_words(query: Query) -> str:
    return f"{query.peer}, in {quoted(query.text)}" if query.text != UNSEEN_STATEMENT else query.peer


def with_names(words: Words, finding: Finding, levels: Sequence[Level]) -> Words:
    """Adds the endpoint and the query of a detected finding, where the heaviest level has names."""
    figures = next((level.main.names for level in reversed(levels) if level.requests), None)
    if not figures:
        return words
    remedy = words.remedy
    if finding.id == _CHATTY:
        said, details = _repeated_query(figures)
    elif use := limit_use(figures, next(iter(finding.resources), None)):
        said, details = _limit_words(figures, use)
        if use.basis == Basis.CPU_TIME and is_statement(str(details["query"] or "")):
            remedy = f"See with `EXPLAIN` whether that query lacks an index. {remedy}"
    else:
        return words
    return replace(
        words,
        whom="".join(said[:1]),
        further=[*said[1:], *words.further],
        remedy=remedy,
        details=words.details | details,
    )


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
    query, in_query = next(iter(shares_by(own, lambda part: part.query).items()))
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
        meanwhile = f", which then mostly waits for {query.peer}" if query else ""
        meanwhile += f" to answer {quoted(query.text)}" if query and query.text != UNSEEN_STATEMENT else ""
        return f"{part.capitalize()} of the wait is behind {name}{meanwhile}."
    if basis == Basis.WAITING:
        meanwhile = f", mostly in {_query_words(query)}" if query else ""
        return f"{part.capitalize()} of the wait is in {name}{meanwhile}."
    process, in_process = next(iter(shares_by(own, lambda use: use.resource.process).items()))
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
        and shares_by((use for use in figures.uses if use.endpoint == name), is_held_up).get(True, 0)
        >= HELD_UP_SHARE
    ]
    if len(victims) > _MOST_VICTIMS:
        victims[1:] = [f"{len(victims) - 1} other endpoints"]
    return (
        [f"{' and '.join(victims)} {'queue' if victims[1:] else 'queues'} behind {quoted(culprit)}."]
        if victims
        else []
    )
