"""The overview's tables of endpoints and of queries."""

from collections.abc import Sequence

from bperf_gui.behaviour.names.figures import UNNAMED, NameFigures, Query, Tally
from bperf_gui.inference.findings.finding import Blame
from bperf_gui.inference.levels.kinds import RequestKind
from bperf_gui.inference.levels.level import Run
from bperf_gui.inference.levels.named_limit import Basis, LimitUse, limit_use
from bperf_gui.names.brief import brief
from bperf_gui.report.document import Section, Table
from bperf_gui.report.overview.kinds import kind_title, kinds_section, mostly
from bperf_gui.support.units import milliseconds, number, percent, plural

_MOST_ROWS = 15
_NONE = "–"
_SHARE_OF = {
    Basis.CPU_TIME: "the CPU time that requests take",
    Basis.HOLDING: "the time that requests wait behind it",
    Basis.WAITING: "the time that requests wait for the limit",
}


def name_sections(kinds: Sequence[RequestKind], run: Run, limit: Blame | None) -> list[Section]:
    figures = run.names
    if not figures:
        return []
    use = limit_use(figures, limit)
    sections = [_endpoints(figures, use, kinds, run)] if set(figures.endpoints) != {UNNAMED} else []
    return [*sections, _queries(figures, use)] if figures.queries else sections


def _failed(tally: Tally) -> str:
    if not tally.failed:
        return _NONE if tally.failed is None else "0"
    first, *others = tally.failures
    return f"{number(tally.failed)} ({first}{', …' if others else ''})"


def _figures(tally: Tally) -> list[str]:
    times = (_NONE if ms is None else milliseconds(ms) for ms in (tally.mean_ms, tally.p95_ms))
    return [number(tally.number), _failed(tally), *times]


def _notes(figures: NameFigures, listed: int, basis: Basis | None) -> list[str]:
    notes = [f"“Of the limit” is its share of {_SHARE_OF[basis]}."] if basis else []
    if listed > _MOST_ROWS:
        notes.append(f"These {_MOST_ROWS} take the most time; JSON and SQL list {number(listed)}.")
    if figures.is_sampled:
        notes.append("There was too much traffic to name it all, so the counts are those of a sample.")
    return notes


def _endpoints(figures: NameFigures, use: LimitUse | None, kinds: Sequence[RequestKind], run: Run) -> Section:
    places = {
        kind.name: place for place, kind in enumerate(kinds) if kind.is_named and run.load in kind.levels
    }
    shares, rows, shown = use.endpoints if use else {}, [], list(figures.endpoints)[:_MOST_ROWS]
    own = {name: kinds[place].levels[run.load] for name, place in places.items()}
    for name in shown:
        rows.append(
            [
                kind_title(kinds, places[name]) if name in places else brief(name),
                mostly(own[name].time_ms, own[name].latency.mean, run.process) if name in own else "",
                *_figures(figures.endpoints[name]),
                number(sum(figures.calls_per_request(name).values())),
                *([percent(shares.get(name, 0))] if use else []),
            ]
        )
    subject = "Statement" if figures.serves_queries else "Endpoint"
    columns = [subject, "Its time goes to", "Requests", "Failed", "Mean", "p95", "Calls in each"]
    return Section(
        "endpoints",
        f"{subject}s",
        (),
        kinds_section(kinds, run).plots if len(places) > 1 else (),
        Table([*columns, "Of the limit"] if use else columns, rows),
        2,
        notes=_notes(figures, len(figures.endpoints), use.basis if use else None),
        kinds=shown if len(shown) > 1 else (),
        examples=[own[name].example if name in own else None for name in shown],
    )


def _queries(figures: NameFigures, use: LimitUse | None) -> Section:
    shares = use.queries if use else {}

    def cells(query: Query, tally: Tally) -> list[str]:
        callers = figures.callers(query)
        caller, each = next(iter(callers.items()), (UNNAMED, 0))
        others = f", and {plural(len(callers) - 1, 'other')}" if len(callers) > 1 else ""
        return [
            ("request" if caller == UNNAMED else brief(caller)) + others,
            f"{number(each)} × {brief(query.text)}",
            query.peer,
            *_figures(tally),
            *([percent(shares.get(query, 0))] if use else []),
        ]

    rows = [cells(*item) for item in list(figures.queries.items())[:_MOST_ROWS]]
    columns = ["For each", "Query or call", "Back end", "Calls", "Failed", "Mean", "p95"]
    basis = use and (Basis.WAITING if use.awaited_in else use.basis)
    return Section(
        "queries",
        "Queries and calls",
        notes=_notes(figures, len(figures.queries), basis or None),
        table=Table([*columns, "Of the limit"] if use else columns, rows),
        text_columns=3,
    )
