"""Runs the command line."""

import json
import os
import subprocess
import sys
from typing import NamedTuple

from bperf_gui.cli.main import run


class Outcome(NamedTuple):
    status: int
    out: str
    err: str

    @property
    def json(self):
        assert self.status == 0, self.err
        return json.loads(self.out)

    @property
    def refusal(self):
        """The one line with which bad input ends."""
        lines = [line for line in self.err.splitlines() if not line.startswith("Compiling")]
        assert (self.status, self.out, len(lines)) == (2, "", 1), self
        return lines[0]


def in_this_process(capsys, *arguments):
    capsys.readouterr()
    return Outcome(run([str(argument) for argument in arguments]), *capsys.readouterr())


def in_a_new_process(*arguments, **variables):
    """With no display."""
    hidden = ("DISPLAY", "WAYLAND_DISPLAY", "QT_QPA_PLATFORM")
    environment = {name: value for name, value in os.environ.items() if name not in hidden} | variables
    command = [sys.executable, "-m", "bperf_gui", *map(str, arguments)]
    done = subprocess.run(command, env=environment, capture_output=True, text=True, timeout=300)
    return Outcome(done.returncode, done.stdout, done.stderr)
