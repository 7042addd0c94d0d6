"""The `bperf` command. This is the one place that turns an error into a line and an exit status."""

import importlib
import os
import signal
import sys
from typing import Annotated

import typer

from bperf_gui import __version__
from bperf_gui.support.errors import BperfError, Cancelled
from bperf_gui.support.units import printable

BAD_INPUT = 2
_SIGNALLED = 128

_COMMANDS = {
    "open": "housekeeping.window",
    "analyze": "analyze.analyze",
    "suspects": "suspects.suspects",
    "flame": "flame.flame",
    "predict": "predict.predict",
    "compare": "analyze.compare",
    "record": "record.record",
    "watch": "watch.watch",
    "doctor": "record.doctor",
    "info": "trace_commands.info",
    "threads": "trace_commands.threads",
    "events": "trace_commands.events",
    "requests": "trace_commands.requests",
    "path": "trace_commands.path",
    "stretch": "stretch.stretch",
    "query": "query.query",
    "export": "trace_commands.export",
    "cache": "housekeeping.cache",
    "desktop": "housekeeping.desktop",
}
_OWN_FLAGS = ("-h", "--help", "--version", "--install-completion", "--show-completion")


def _print_version(asked: bool) -> None:
    if asked:
        print(f"bperf {__version__}")
        raise typer.Exit


def _bperf(
    version: Annotated[
        bool, typer.Option("--version", callback=_print_version, is_eager=True, help="Print the version.")
    ] = False,
) -> None:
    """Find out why a Linux program does not scale, from kernel traces taken under rising load.

    `bperf [PATH]...` opens the window, and `bperf --demo` opens it on the bundled studies.
    """


def app_for(first_argument: str) -> typer.Typer:
    """Each command takes some milliseconds to load, so only those that are needed are."""
    app = typer.Typer(
        pretty_exceptions_enable=False,
        rich_markup_mode=None,
        context_settings={"help_option_names": ["-h", "--help"]},
    )
    app.callback()(_bperf)
    needs_all = first_argument not in _COMMANDS or "_BPERF_COMPLETE" in os.environ
    for name in _COMMANDS if needs_all else [first_argument]:
        module, function = _COMMANDS[name].split(".")
        app.command(name)(getattr(importlib.import_module(f"{__package__}.{module}"), function))
    return app


def run(arguments: list[str]) -> int:
    if not arguments or arguments[0] not in (*_COMMANDS, *_OWN_FLAGS):
        arguments = ["open", *arguments]
    try:
        status = app_for(arguments[0])(arguments, prog_name="bperf", standalone_mode=False)
        sys.stdout.flush()
        return status or 0
    except BperfError as error:
        message = str(error)
    except (KeyboardInterrupt, Cancelled, typer.Abort):
        return _SIGNALLED + signal.SIGINT
    except (BrokenPipeError, SystemExit) as error:
        # Click turns a broken pipe into status 1, which here means that a gate failed.
        if isinstance(error, SystemExit) and not isinstance(error.__context__, BrokenPipeError):
            raise
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return _SIGNALLED + signal.SIGPIPE
    except OSError as error:
        message = f"{error.filename}: {error.strerror}" if error.filename else str(error)
    except MemoryError:
        message = "there is not enough memory for this trace"
    except Exception as error:
        # Typer's usage errors come from its own copy of Click in some releases, and from Click in others.
        if not hasattr(error, "format_message"):
            raise
        message = f"{error.format_message().rstrip('.')}. See `bperf {arguments[0]} --help`."
    print(f"bperf: {printable(message)}", file=sys.stderr)
    return BAD_INPUT


def main() -> None:
    # The regressions are tiny, and BLAS would start a spinning thread for each core.
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
    for stream in sys.stdout, sys.stderr:
        stream.reconfigure(errors="replace")  # type: ignore[union-attr]
    sys.exit(run(sys.argv[1:]))
