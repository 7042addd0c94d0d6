"""The commands that look into one trace."""

import contextlib
from collections.abc import Iterator
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from bperf_gui.cli import options as flags
from bperf_gui.cli.output import print_json, print_json_list, print_table, print_text, progress_bar, warn
from bperf_gui.support.errors import BperfError
from bperf_gui.support.units import duration, number, percent, plural

if TYPE_CHECKING:
    from bperf_gui.behaviour.program import Behaviour
    from bperf_gui.state.trace import Trace

AUTO = flags.ReaderChoice.AUTO


def _name_on_host(record: dict[str, Any]) -> str:
    return record["name"] + (f" on {record['host']}" if record.get("host") else "")


def _range(trace: "Trace", start: int | None, end: int | None) -> tuple[int, int]:
    if start is not None and end is not None and start > end:
        raise BperfError(f"--from {start} is later than --to {end}")
    if (end is not None and end < trace.start_ns) or (start is not None and start > trace.end_ns):
        span = f"from {trace.start_ns} to {trace.end_ns}"
        warn([f"{trace.source.shown_as} runs {span}; the range lies outside it"])
    return trace.start_ns if start is None else start, trace.end_ns if end is None else end


def _print_subject(behaviour: "Behaviour", process: str | None, rule: str | None) -> None:
    from bperf_gui.behaviour.requests.choice import left_to_choose
    from bperf_gui.cli.output import subject_line

    print_text(subject_line(behaviour.program, str(behaviour.subject.rule), left_to_choose(process, rule)))


def info(
    path: flags.TracePath,
    process: flags.Unused = None,
    container: flags.Unused = None,
    port: flags.Unused = None,
    requests: flags.UnusedRule = None,
    reader: flags.Reader = AUTO,
    no_cache: flags.NoCache = False,
    as_json: flags.Json = False,
) -> None:
    """Say what a trace holds."""
    from bperf_gui.study.overview import trace_info

    with progress_bar() as progress:
        facts = trace_info(path, reader, not no_cache, progress)
    warn(facts["warnings"])
    if as_json:
        return print_json(facts)
    on_cpus = f" on {plural(facts['cpus'], 'CPU')}" if facts["cpus"] else ""
    print_text(
        f"{facts['format']}: {plural(facts['events'], 'event')}{on_cpus}, {number(facts['lost_events'])} lost"
    )
    print_text(
        f"From {facts['first_ns']} to {facts['last_ns']} ns "
        f"({duration(facts['last_ns'] - facts['first_ns'])})"
    )
    print()
    return print_table(
        ["events", "name"], ([number(n), name] for name, n in facts["events_by_name"].items()), left=(1,)
    )


def threads(
    path: flags.TracePath,
    start: flags.From = None,
    end: flags.To = None,
    process: flags.OnlyProcess = None,
    container: flags.Container = None,
    port: flags.Port = None,
    requests: flags.UnusedRule = None,
    reader: flags.Reader = AUTO,
    no_cache: flags.NoCache = False,
    as_json: flags.Json = False,
) -> None:
    """List the threads with their time on a CPU, and the system calls with their latency."""
    from bperf_gui.report.listings import call_records, thread_records
    from bperf_gui.study.opening import opened_trace

    with progress_bar() as progress, opened_trace(path, reader, not no_cache, False, progress) as trace:
        stretch = _range(trace, start, end)
        named = flags.named(process, container, port)
        listed, calls = thread_records(trace, named, *stretch), call_records(trace, named, *stretch)
    warn(trace.warnings)
    if as_json:
        return print_json({"threads": listed, "syscalls": calls, "warnings": trace.warnings})
    listed.sort(key=lambda thread: -(thread["on_cpu_ns"] or 0))
    rows = (
        [
            thread["tid"],
            thread["pid"],
            thread["on_cpu_ns"] and duration(thread["on_cpu_ns"]),
            _name_on_host(thread),
        ]
        for thread in listed
    )
    print_table(["tid", "pid", "on CPU", "name"], rows, left=(3,))
    print()
    times = ("min_ns", "max_ns", "total_ns")
    rows = (
        [call["name"], number(call["count"]), *(duration(call[time]) for time in times)] for call in calls
    )
    return print_table(["system call", "count", "shortest", "longest", "total"], rows, left=(0,))


def events(
    path: flags.TracePath,
    name: Annotated[str, typer.Option(metavar="GLOB", help="Only events with such a name.")] = "*",
    start: flags.From = None,
    end: flags.To = None,
    limit: Annotated[int | None, typer.Option(metavar="N", min=0, help="At most this many.")] = None,
    process: flags.OnlyProcess = None,
    container: flags.Container = None,
    port: flags.Port = None,
    requests: flags.UnusedRule = None,
    reader: flags.Reader = AUTO,
    no_cache: flags.NoCache = False,
    as_json: flags.Json = False,
) -> None:
    """List single events, with every field."""
    import json

    from bperf_gui.report.listings import event_records, named_types
    from bperf_gui.study.opening import opened_trace
    from bperf_gui.support.units import printable

    with contextlib.ExitStack() as stack:
        with progress_bar() as progress:
            trace = stack.enter_context(opened_trace(path, reader, not no_cache, True, progress))
        warn(trace.warnings)
        _range(trace, start, end)
        if not trace.type_counts[named_types(trace, name)].any():
            warn([f"{trace.source.shown_as} has no event named {name!r}; `bperf info` lists them"])
        records = event_records(trace, name, flags.named(process, container, port), start, end, limit)
        # A trace may hold millions, so they are printed as they are decoded.
        if as_json:
            print('{"events": [', end="")
            for count, record in enumerate(records):
                print(("," if count else ""), json.dumps(record), sep="\n", end="")
            print("]}")
            return
        for record in records:
            fields = " ".join(
                f"{key}={json.dumps(value, ensure_ascii=False)}" for key, value in record["fields"].items()
            )
            cpu, tid = ("-" if record[key] is None else record[key] for key in ("cpu", "tid"))
            print(printable(f"{record['time_ns']} {cpu:>3} {tid:>7} {record['name']}: {fields}"))


def requests(
    path: flags.TracePath,
    process: flags.Process = None,
    container: flags.Container = None,
    port: flags.Port = None,
    rule: flags.Rule = None,
    kind: flags.Kind = None,
    reader: flags.Reader = AUTO,
    no_cache: flags.NoCache = False,
    as_json: flags.Json = False,
) -> None:
    """List the requests, and where each one's time went."""
    from bperf_gui.report.records import request_records
    from bperf_gui.study.single import opened_behaviour

    with (
        progress_bar() as progress,
        opened_behaviour(
            path, flags.named(process, container, port), rule, reader, not no_cache, progress, kind
        ) as found,
    ):
        records = request_records(found)
    warn(found.trace.warnings)
    if as_json:
        subject = {"process": found.subject.process, "request_rule": str(found.subject.rule)}
        return print_json_list(subject, "requests", records)
    _print_subject(found, process, rule)
    return print_table(*_request_table(found, list(records)))


def _request_table(
    found: "Behaviour", records: list[dict[str, Any]]
) -> tuple[list[str], Iterator[list[Any]]]:
    from bperf_gui.behaviour.waits.groups import GROUPS, times_by_group
    from bperf_gui.names.brief import brief

    times = times_by_group(found.account, found.service.resources, len(records))
    used = times.sum(axis=0) > 0
    named = [name for name in ("status", "name") if any(record.get(name) for record in records)]
    titles = [group.name for group, is_used in zip(GROUPS, used, strict=True) if is_used]
    lives = zip(found.arrivals.tolist(), found.latencies.tolist(), found.responses.tolist(), strict=True)
    rows = (
        [record["id"], record["tid"], arrival, duration(latency)]
        + [time and duration(time) for time in parts]
        + [duration(response), record["allocations"], record["sends"], record["bytes_sent"]]
        + [record[name] and brief(record[name]) for name in named]
        for record, (arrival, latency, response), parts in zip(
            records, lives, (row.tolist() for row in times[:, used]), strict=True
        )
    )
    since = "arrival (ns)" if found.has_arrivals else "start (ns)"
    return [
        "id",
        "tid",
        since,
        "latency",
        *titles,
        "response",
        "allocations",
        "sends",
        "bytes sent",
        *named,
    ], rows


def path(
    trace_path: flags.TracePath,
    request: Annotated[int | None, typer.Option(metavar="ID", help="Of this request.")] = None,
    thread: Annotated[
        int | None, typer.Option(metavar="TID", help="Of this thread, over its life or the range.")
    ] = None,
    start: flags.From = None,
    end: flags.To = None,
    process: flags.Process = None,
    container: flags.Container = None,
    port: flags.Port = None,
    rule: flags.Rule = None,
    reader: flags.Reader = AUTO,
    no_cache: flags.NoCache = False,
    as_json: flags.Json = False,
) -> None:
    """Show the critical path of a request or a thread."""
    from bperf_gui.behaviour.service import Service, path_of_tid
    from bperf_gui.behaviour.waits.paths import breakdown, sums
    from bperf_gui.inference.findings.wording import part_label
    from bperf_gui.report.segments import path_records
    from bperf_gui.study.opening import opened_trace
    from bperf_gui.study.single import opened_behaviour

    if (request is None) == (thread is None):
        raise BperfError("give either --request ID or --thread TID")
    if request is not None and (start, end) != (None, None):
        raise BperfError("--from and --to go with --thread; a request has its own range")
    found = None
    with progress_bar() as progress:
        if request is not None:
            with opened_behaviour(
                trace_path, flags.named(process, container, port), rule, reader, not no_cache, progress
            ) as found:
                trace, service = found.trace, found.service
                segments = found.path(found.row_of(request))
        elif thread is not None:
            with opened_trace(trace_path, reader, not no_cache, False, progress) as trace:
                _range(trace, start, end)
                service = Service(trace)
                segments = path_of_tid(service, thread, start, end)
    warn(trace.warnings)
    records = path_records(service, segments)
    if as_json:
        return print_json({"segments": records})
    if found:
        _print_subject(found, process, rule)
    rows = (
        [
            s["start_ns"],
            duration(s["end_ns"] - s["start_ns"]),
            s["tid"],
            _name_on_host(s),
            s["state"],
            s["resource_name"],
        ]
        for s in records
    )
    print_table(["start (ns)", "length", "tid", "name", "state", "spent on"], rows, left=(3, 4, 5))
    print()
    parts = breakdown(segments)
    total = sum(time for _, _, time in parts)
    rows = (
        [percent(time / total), duration(time), trace.thread_label(who), state.label]
        for who, state, time in parts
    )
    print_table(["share", "time", "thread", "state"], rows, left=(2, 3))
    print()
    rows = (
        [percent(time / total), duration(time), part_label(service.resources[resource])]
        for resource, time in sums(segments["resource"], segments).items()
    )
    return print_table(["share", "time", "spent on"], rows, left=(2,))


def export(
    trace_path: flags.TracePath,
    output: Annotated[
        Path, typer.Option("--output", "-o", metavar="FILE", help="The JSON file to write.", readable=False)
    ],
    process: flags.Process = None,
    container: flags.Container = None,
    port: flags.Port = None,
    rule: flags.Rule = None,
    reader: flags.Reader = AUTO,
    no_cache: flags.NoCache = False,
    as_json: flags.Json = False,
) -> None:
    """Write a level's threads, requests and critical paths as Trace Event JSON, for Perfetto."""
    from bperf_gui.report.files import check_writable
    from bperf_gui.report.trace_events import MOST_PATHS, write_trace_events
    from bperf_gui.study.single import opened_behaviour

    check_writable(output, trace_path)
    with (
        progress_bar() as progress,
        opened_behaviour(
            trace_path, flags.named(process, container, port), rule, reader, not no_cache, progress
        ) as found,
    ):
        progress.report("Writing", 1)
        write_trace_events(found, output)
    count = len(found.requests)
    warn(found.trace.warnings)
    if as_json:
        return print_json({"file": str(output), "requests": count, "paths": min(count, MOST_PATHS)})
    _print_subject(found, process, rule)
    paths = "their" if count <= MOST_PATHS else f"the slowest {number(MOST_PATHS)}'s"
    return print_text(f"Wrote {output}: the threads, {plural(count, 'request')} and {paths} critical paths.")
