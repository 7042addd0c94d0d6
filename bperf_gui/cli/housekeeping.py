"""`bperf cache`, `bperf desktop` and the window's own command."""

import sys
from pathlib import Path
from typing import Annotated

import typer

from bperf_gui.cli import options as flags
from bperf_gui.cli.output import print_json, print_table, print_text
from bperf_gui.support.errors import BperfError
from bperf_gui.support.units import size


def window(
    paths: Annotated[
        list[Path] | None, typer.Argument(metavar="[PATH]...", help="A study, or traces.", readable=False)
    ] = None,
    demo: Annotated[bool, typer.Option("--demo", help="Open the bundled studies.")] = False,
    loads: flags.Loads = None,
    split: flags.Split = False,
    threshold: flags.Threshold = None,
    symbols: flags.Symbols = None,
    symfs: flags.Symfs = None,
    process: flags.Process = None,
    container: flags.Container = None,
    port: flags.Port = None,
    requests: flags.Rule = None,
    reader: flags.Reader = flags.ReaderChoice.AUTO,
    no_cache: flags.NoCache = False,
) -> None:
    """Open the window. The word `open` may be left out: `bperf [PATH]...`, `bperf --demo`."""
    from bperf_gui.gui.shell.preflight import check_desktop

    for path in paths or []:
        if not any(place.exists() and (place is path or place.is_file()) for place in (path, *path.parents)):
            raise BperfError(
                f"{path}: there is no such file, folder or command; `bperf --help` lists the commands"
            )
    check_desktop()
    from bperf_gui.gui.shell.app import run_window

    options = flags.study_options(
        flags.named(process, container, port),
        requests,
        reader,
        no_cache,
        loads,
        split,
        threshold,
        symbols,
        symfs,
    )
    raise typer.Exit(run_window(paths or [], options, demo))


def cache(
    action: Annotated[str, typer.Argument(metavar="[show|clear]", show_default=False)] = "show",
    clear: Annotated[bool, typer.Option("--clear", help="The same as `clear`.")] = False,
    as_json: flags.Json = False,
) -> None:
    """Show the cache, or clear it. BPERF_CACHE_LIMIT sets its size, such as 500M."""
    from bperf_gui.support.cache.store import Cache

    if action not in ("show", "clear"):
        raise BperfError(f"`bperf cache` can show or clear, not {action!r}")
    with Cache() as store:
        freed = store.clear() if clear or action == "clear" else None
        usage = store.usage()
    if as_json:
        entries = [{"label": entry.label, "bytes": entry.size} for entry in usage.entries]
        facts = {
            "path": str(usage.path),
            "limit_bytes": usage.limit,
            "bytes": usage.total,
            "freed_bytes": freed,
        }
        return print_json(facts | {"entries": entries})
    if freed is not None:
        print_text(f"Freed {size(freed)}.")
    print_text(f"{usage.path}: {size(usage.total)} of at most {size(usage.limit)}")
    if usage.compiled_code:
        print_text(f"Beside that, {size(usage.compiled_code)} of compiled code, which is kept.")
    if usage.entries:
        print_table(["size", "of"], ([size(entry.size), entry.label] for entry in usage.entries), left=(1,))
    return None


def _quoted(argument: str) -> str:
    """As the Desktop Entry Specification wants an argument of `Exec`."""
    escaped = "".join(f"\\{c}" if c in '"`$\\' else c for c in argument)
    return '"' + escaped.replace("\\", "\\\\").replace("%", "%%") + '"'


def desktop(
    remove: Annotated[bool, typer.Option("--remove", help="Take it out again.")] = False,
) -> None:
    """Put B-Perf, with its icon, in your desktop's menu."""
    import platformdirs

    from bperf_gui.support.bundled import RESOURCES

    data = platformdirs.user_data_path()
    entry = (
        (RESOURCES / "bperf.desktop")
        .read_text()
        .replace("Exec=bperf", f"Exec={_quoted(sys.executable)} -m bperf_gui")
    )
    files = {
        data / "applications/bperf.desktop": entry,
        data / "icons/hicolor/scalable/apps/bperf.svg": (RESOURCES / "bperf.svg").read_text(),
    }
    for file, content in files.items():
        if remove:
            file.unlink(missing_ok=True)
        else:
            file.parent.mkdir(parents=True, exist_ok=True)
            file.write_text(content)
        print_text(f"{'Removed' if remove else 'Wrote'} {file}")
