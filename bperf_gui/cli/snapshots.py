"""What `bperf watch` prints. Snapshots go to standard output, and the rest to standard error."""

import contextlib
import json
import os
import sys
import threading
import time

from bperf_gui.cli.output import print_text
from bperf_gui.support.units import duration, printable
from bperf_gui.watching.listener import Listener
from bperf_gui.watching.store import Snapshot
from bperf_gui.watching.triggers import Alarm


class Printer(Listener):
    """Watching goes on though the terminal has hung up, or the pipe's reader has gone."""

    def __init__(self, as_json: bool) -> None:
        self._as_json, self._lock = as_json, threading.Lock()

    def started(self, what: str) -> None:
        key = "Enter or " if os.isatty(0) else ""
        self._say(f"{what} {key}`kill -USR1 {os.getpid()}` takes a snapshot.")

    def warned(self, warning: str) -> None:
        self._say(f"warning: {warning}")

    def triggered(self, alarm: Alarm) -> None:
        self._say(f"{time.strftime('%F %T')}  Triggered: {alarm.reason}")

    def saved(self, snapshot: Snapshot) -> None:
        with self._lock, contextlib.suppress(OSError):
            if self._as_json:
                print(json.dumps(snapshot.as_json()))
            else:
                _print_snapshot(snapshot)
            sys.stdout.flush()
        for warning in snapshot.warnings:
            self.warned(f"{snapshot.folder.name}: {warning}")

    def _say(self, line: str) -> None:
        with self._lock, contextlib.suppress(OSError):
            print(printable(line), file=sys.stderr, flush=True)


def _print_snapshot(snapshot: Snapshot) -> None:
    print_text(f"Saved {duration(snapshot.seconds * 1e9)} in {snapshot.folder}")
    for incident in snapshot.incidents or ():
        print_text(f"INCIDENT  {incident['title']}", bold=True)
        print_text(incident["summary"], 2)
        print_text(f"Remedy: {incident['remedy']}", 2)
    if snapshot.incidents == []:
        print_text(f"No incident stands out in it. {snapshot.verdict}", 2)
