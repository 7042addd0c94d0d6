"""Results go to standard output; progress and warnings go to standard error."""

import contextlib
import itertools
import json
import os
import shutil
import sys
import textwrap
import threading
from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import Any

from bperf_gui.support import compiled
from bperf_gui.support.progress import Progress
from bperf_gui.support.units import printable

_COMPILING = "Compiling for this machine, once"
_WIDEST_TEXT = 110
_ITEMS_AT_ONCE = 1024


def print_json(document: object) -> None:
    print(
        json.dumps(document, indent=1 if sys.stdout.isatty() else None, allow_nan=False, check_circular=False)
    )


def print_json_list(document: dict[str, Any], key: str, items: Iterator[object]) -> None:
    """As `print_json`, with a long list as the last value. For a pipe, that is never whole in memory."""
    if sys.stdout.isatty():
        print_json(document | {key: list(items)})
        return
    sys.stdout.write(json.dumps(document | {key: []}).removesuffix("]}"))
    separator = ""
    while some := list(itertools.islice(items, _ITEMS_AT_ONCE)):
        sys.stdout.write(separator + json.dumps(some, allow_nan=False, check_circular=False)[1:-1])
        separator = ", "
    print("]}")


def warn(messages: Iterable[str]) -> None:
    for message in messages:
        print(f"warning: {printable(message)}", file=sys.stderr)


def print_text(
    text: str = "", indent: int = 0, bold: bool = False, label: str = "", colour: int | None = None
) -> None:
    """Wrapped for a terminal; in one line for a pipe, so that grep finds it whole.

    The text hangs beside its `label`. `colour` is an ANSI code, for bold text.
    """
    text, margin = printable(text), " " * indent + label
    if not sys.stdout.isatty():
        print(margin + text)
        return
    width = min(shutil.get_terminal_size().columns, _WIDEST_TEXT)
    lines = textwrap.fill(
        text, width, initial_indent=margin, subsequent_indent=" " * len(margin), break_on_hyphens=False
    )
    look = f"1;{colour}" if colour and not os.environ.get("NO_COLOR") else "1"
    print(f"\x1b[{look}m{lines}\x1b[0m" if bold else lines)


def subject_line(process: str | None, rule: str, chosen: tuple[str, ...]) -> str:
    how = f" ({' and '.join(chosen)} chosen; --process and --requests set them)" if chosen else ""
    return f"Process {process or '(all)'}, requests by {rule}{how}"


def print_table(
    columns: Sequence[str], rows: Iterable[Sequence[object]], left: Sequence[int] = (), indent: int = 0
) -> None:
    """Columns are set to the right, but for those in `left`. None is a dash."""
    cells = [columns, *(["-" if cell is None else str(cell) for cell in row] for row in rows)]
    widths = [max(map(len, column)) for column in zip(*cells, strict=True)]
    line = " " * indent + "  ".join(f"%{-width if at in left else width}s" for at, width in enumerate(widths))
    sys.stdout.writelines(printable(line % tuple(row)).rstrip() + "\n" for row in cells)


@contextlib.contextmanager
def progress_bar() -> Iterator[Progress]:
    """A bar on a terminal. Elsewhere, one line if there is compiling to wait for."""
    with contextlib.ExitStack() as stack:
        if sys.stderr.isatty():
            progress, on_compile = _live_bar(stack)
        else:
            progress, told = Progress(), threading.Event()

            def on_compile(_: str) -> None:
                if not told.is_set():
                    told.set()
                    print(f"{_COMPILING}...", file=sys.stderr)

        compiled.compilation_listeners.append(on_compile)
        stack.callback(compiled.compilation_listeners.remove, on_compile)
        yield progress


def _live_bar(stack: contextlib.ExitStack) -> tuple[Progress, Callable[[str], None]]:
    from rich import progress as bars
    from rich.console import Console

    columns = (
        bars.SpinnerColumn(),
        bars.BarColumn(),
        bars.TaskProgressColumn(),
        bars.TextColumn("{task.description}", markup=False),
    )
    bar = stack.enter_context(
        bars.Progress(*columns, console=Console(stderr=True), transient=True, redirect_stdout=False)
    )
    task = bar.add_task("Opening", total=1)
    return (
        Progress(lambda doing, fraction: bar.update(task, description=printable(doing), completed=fraction)),
        lambda name: bar.update(task, description=f"{_COMPILING}: {name.strip('_').replace('_', ' ')}"),
    )
