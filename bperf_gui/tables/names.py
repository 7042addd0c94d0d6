"""The tables of names. They are empty unless `--names` or a load tester's log gave some."""

from bperf_gui.tables.schema import Column, declare, flag, instant, quantity, row_of, text


def _figures(what: str) -> dict[str, Column]:
    return {
        "failed": quantity("i8", "How many failed; null if no status was seen", nullable=True),
        "mean_ms": Column("f8", f"The mean latency of the {what} that did not fail"),
        "p50_ms": Column("f8", "Their median"),
        "p95_ms": Column("f8", "Their 95th percentile"),
        "limit_share": Column("f8", "Its share of the resource that is blamed; null if none is"),
    }


NAMED_REQUEST = declare(
    "named_requests",
    "Each request of any tier that has a name or a status.",
    start=instant("Its arrival"),
    end=instant("Its answer"),
    request=row_of("requests", "The request"),
    root=row_of("requests", "The request of the load that it is, or that it is made for"),
    name=text("Its endpoint; in a database, its statement"),
    status=text("Such as `200`, `UNAVAILABLE` or `40P01`"),
    failed=flag("Its status is a failure"),
)

NAMED_CALL = declare(
    "named_calls",
    "Each query, and each call to another service. A pipeline has several in one round trip.",
    start=instant("When it is sent"),
    end=instant("When its answer has come"),
    request=row_of("requests", "The request that makes it"),
    root=row_of("requests", "The request of the load that it is made for"),
    round_trip=row_of("round_trips", "Its round trip"),
    name=text("The statement, command or endpoint"),
    endpoint=text("The name of its root"),
    status=text("Its status"),
    failed=flag("That is a failure"),
)

ENDPOINT = declare(
    "endpoints",
    "Each endpoint of the program under study.",
    name=text("Its name"),
    requests=quantity("i8", "How many it served"),
    **_figures("requests"),
    calls_per_request=Column("f8", "The queries and calls that one of its requests makes"),
)

QUERY = declare(
    "queries",
    "Each query, and each call to another service, by its name.",
    name=text("The statement, command or endpoint"),
    peer=text("The back end"),
    calls=quantity("i8", "How often it is made"),
    **_figures("calls"),
    endpoint=text("The endpoint that makes most of them"),
    calls_per_request=Column("f8", "How often a request of that endpoint makes it"),
)
