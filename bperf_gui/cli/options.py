"""The flags that several commands share."""

from enum import StrEnum
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from bperf_gui.support.errors import BperfError

if TYPE_CHECKING:
    from bperf_gui.behaviour.requests.subject import Named
    from bperf_gui.study.study import Options


class ReaderChoice(StrEnum):
    AUTO = "auto"
    COMPILED = "compiled"
    BABELTRACE2 = "babeltrace2"


_TIME_LIMIT = 2**62

TracePath = Annotated[
    Path,
    typer.Argument(
        metavar="TRACE", help="An LTTng folder, a perf or ftrace file, or an archive of one.", readable=False
    ),
]
StudyPaths = Annotated[
    list[Path],
    typer.Argument(
        metavar="STUDY...", help="A folder or archive of traces, or several traces.", readable=False
    ),
]
Json = Annotated[bool, typer.Option("--json", help="Print one JSON document in place of tables.")]
Process = Annotated[
    str | None,
    typer.Option(
        metavar="NAME|PID", help="The program under study. Default: the one whose requests follow the load."
    ),
]
Container = Annotated[
    str | None, typer.Option(metavar="NAME|ID", help="Only the program in this container or pod.")
]
Port = Annotated[
    int | None,
    typer.Option(metavar="N", min=1, max=65535, help="Only the program that listens on this port."),
]
Kind = Annotated[
    str | None,
    typer.Option(
        metavar="TEXT", help="Only one endpoint or kind of request: its name, a URL, or its letter."
    ),
]
Rule = Annotated[
    str | None,
    typer.Option(
        "--requests",
        metavar="RULE",
        help="message, accept, connect, thread or events:START,END[,FIELD]. Default: the first that fits.",
    ),
]
OnlyProcess = Annotated[str | None, typer.Option(metavar="NAME|PID", help="Only this program's threads.")]
# Every command takes the common flags, so that a script can pass the same ones to all.
Unused = Annotated[str | None, typer.Option(hidden=True)]
UnusedRule = Annotated[str | None, typer.Option("--requests", hidden=True)]
Reader = Annotated[ReaderChoice, typer.Option(help="Which CTF reader.")]
NoCache = Annotated[bool, typer.Option("--no-cache", help="Neither read an earlier cache nor leave one.")]
Loads = Annotated[str | None, typer.Option(metavar="1,2,4", help="The load of each trace, in order.")]
Split = Annotated[
    bool, typer.Option("--split", help="Divide one trace into levels, by the load that is offered.")
]
Threshold = Annotated[
    list[str] | None,
    typer.Option("--threshold", metavar="NAME=VALUE", help="Change a threshold. May be repeated."),
]
Symbols = Annotated[
    Path | None,
    typer.Option(
        metavar="FILE", help="The output of nm, or an ELF file: names functions and locks.", readable=False
    ),
]
Symfs = Annotated[
    Path | None,
    typer.Option(
        metavar="DIR", help="A folder with the traced machine's binaries: names call stacks.", readable=False
    ),
]
Pdf = Annotated[Path | None, typer.Option(metavar="FILE", help="Write a PDF report.", readable=False)]
Html = Annotated[
    Path | None,
    typer.Option(
        metavar="FILE", help="Write the report as one web page that needs no network.", readable=False
    ),
]
Markdown = Annotated[
    Path | None,
    typer.Option(
        metavar="FILE", help="Write the report for a pull request or a job's summary.", readable=False
    ),
]
Full = Annotated[bool, typer.Option("--full", help="Add the appendix to the text, the PDF and the Markdown.")]
Title = Annotated[str, typer.Option(metavar="TEXT", help="The report's title.", show_default=False)]
Notes = Annotated[str, typer.Option(metavar="TEXT", help="Your notes, below the title.", show_default=False)]
From = Annotated[
    int | None,
    typer.Option(
        "--from", metavar="NS", min=-_TIME_LIMIT, max=_TIME_LIMIT, help="From this time on the trace's clock."
    ),
]
To = Annotated[
    int | None, typer.Option("--to", metavar="NS", min=-_TIME_LIMIT, max=_TIME_LIMIT, help="Up to this time.")
]


def named(process: str | None, container: str | None, port: int | None) -> "Named":
    from bperf_gui.behaviour.requests.subject import Named

    return Named(process, container, port)


def study_options(
    program: "Named",
    requests: str | None,
    reader: ReaderChoice,
    no_cache: bool,
    loads: str | None = None,
    split: bool = False,
    thresholds: list[str] | None = None,
    symbols: Path | None = None,
    symfs: Path | None = None,
    kind: str | None = None,
) -> "Options":
    from bperf_gui.study.naming import parse_loads
    from bperf_gui.study.study import Options

    return Options(
        process=program.process,
        container=program.container,
        port=program.port,
        requests=requests,
        loads=None if loads is None else parse_loads(loads),
        thresholds=dict(map(_threshold, thresholds or [])),
        symbols=symbols,
        symfs=symfs,
        kind=kind,
        split=split,
        reader=reader.value,
        cache=not no_cache,
    )


def _threshold(text: str) -> tuple[str, float]:
    name, _, value = text.partition("=")
    try:
        return name.strip().replace("-", "_"), float(value)
    except ValueError:
        raise BperfError(f"--threshold takes NAME=NUMBER, such as response_growth=2, not {text!r}") from None
