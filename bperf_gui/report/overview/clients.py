"""The clients' figures beside ours, at each load."""

from collections.abc import Sequence

from bperf_gui.inference.levels.disagreement import comparable_ms
from bperf_gui.inference.levels.level import Level
from bperf_gui.report.document import Section, Table
from bperf_gui.results.model import Results
from bperf_gui.support.units import milliseconds, number, percent


def clients_section(levels: Sequence[Level]) -> Section | None:
    told = [(level, clients) for level in levels if (clients := level.clients)]
    if not told:
        return None
    rows = [
        [
            str(level.load),
            number(clients.requests),
            "–" if level.main.is_inseparable else number(level.requests),
            _failed(clients),
            *(
                "–" if mean is None else milliseconds(mean)
                for mean in (clients.latency_ms, comparable_ms(level))
            ),
        ]
        for level, clients in told
    ]
    level, clients = told[-1]
    said = []
    if clients.in_transactions:
        each = number(level.requests / clients.requests)
        said.append(f"It counts transactions, and the trace has {each} requests for each.")
    if any(clients.latency_has_failures for _, clients in told):
        said.append("Both means include the requests that failed, as a summary does not say which those are.")
    elif any(clients.failed for _, clients in told):
        is_mixed = level.succeeded.main.latency_has_failures
        said.append(f"{'Its mean is' if is_mixed else 'The means are'} of the requests that succeeded.")
    if level.goes_by_clients:
        said.append("Requests share their connections, so the latency that is reported is its own.")
    said += {doubt: reason for level, _ in told for doubt, reason in level.main.reasons.items()}.values()
    columns = ["Load", "Its requests", "In the trace", "Failed", "Its mean", "In the trace"]
    return Section("clients", f"What {clients.tester} saw", said, table=Table(columns, rows), text_columns=0)


def _failed(clients: Results) -> str:
    if clients.failed:
        return f"{number(clients.failed)} ({percent(clients.failed / clients.requests)})"
    return "0" if clients.tells_failures else "–"
