"""A machine on which all three tracers seem to work, so that no test traces the real kernel."""

import os
import shutil
import tempfile
import time
from pathlib import Path

from bperf_gui.recording import machine
from bperf_gui.recording.runtimes import bpf
from bperf_gui.recording.tracers import tracefs

# Sessions are files in $FAKE/sessions. A command fails if $FAKE/refuse-COMMAND exists.
LTTNG = r"""
while [ "${1#--}" != "$1" ]; do shift; done
echo "lttng $*" >>"$FAKE/calls"
[ -e "$FAKE/daemon" ] || { echo "Error: No session daemon is available" >&2; exit 1; }
[ ! -e "$FAKE/refuse-$1" ] || { echo "Error: refused" >&2; exit 1; }
case $1 in
  create) echo "${3#--output=}" >"$FAKE/sessions/$2"; echo "session=$2" >"${LTTNG_HOME:-$HOME}/.lttngrc" ;;
  start) trace=$(cat "$FAKE/sessions/$2"); mkdir -p "$trace/kernel"; echo trace >"$trace/kernel/metadata" ;;
  destroy) rm "$FAKE/sessions/$2" ;;
  list) echo "<discarded_events>${LOST:-0}</discarded_events>"
        for name in $(ls "$FAKE/sessions"); do echo "<session><name>$name</name></session>"; done ;;
esac
"""
SESSIOND = r"""
trap 'rm "$FAKE/daemon"; exit' TERM
echo $$ >"$FAKE/daemon"
while :; do sleep 0.02; done
"""
PERF = r"""
[ "$1" != --version ] || { echo "perf version 6.1"; exit; }
[ "$1" != version ] || { cat "$FAKE/build-options"; exit; }
case $* in *--event=dummy*) for word; do [ ! -e "$FAKE/refuse${word%%/*}" ] || exit 129; done; exit ;; esac
echo "perf $*" >>"$FAKE/calls"
[ ! -e "$FAKE/refuse-record" ] || { printf 'Error:\nrefused\n' >&2; exit 255; }
echo $$ >"$FAKE/perf-pid"
while [ "$1" != -- ]; do
  case $1 in
    --output=*) echo trace >"${1#--output=}" ;;
    --control=fd:*) cat "/proc/self/fd/${1#*:}" >>"$FAKE/orders" & ;;
  esac; shift
done
"$2"
[ -z "$LOST" ] || echo "Processed 900 events and lost $LOST chunks!" >&2
"""
SHELL_TOOLS = "cat", "grep", "id", "ls", "mkdir", "rm", "sed", "setsid", "sh", "sleep", "touch", "true"


class FakeMachine:
    def __init__(self, root, monkeypatch):
        self.root, self.bin, self.proc, self.tracefs = root, root / "bin", root / "proc", root / "tracing"
        self.settings = {}
        for folder in self.bin, root / "sessions", root / "home", self.tracefs / "instances":
            folder.mkdir(parents=True)
        for name, script in {
            "lttng": LTTNG,
            "lttng-sessiond": SESSIOND,
            "perf": PERF,
            "modinfo": "exit 1",
        }.items():
            write(self.bin / name, f"#!/bin/sh\n{script}").chmod(0o755)
        for name in SHELL_TOOLS:
            (self.bin / name).symlink_to(shutil.which(name))
        for name in *tracefs.TRACEPOINTS, *tracefs.RAW_SYSCALLS, "syscalls:sys_enter_read":
            write(self.tracefs / "events" / name.replace(":", "/") / "format", "")
        write(self.tracefs / "buffer_size_kb", "7 (expanded: 1408)\n")
        write(self.proc / "mounts", f"tracefs {self.tracefs} tracefs rw 0 0\n")
        write(self.proc / "filesystems", "nodev\ttracefs\n")
        write(self.proc / "meminfo", "MemAvailable: 900000000 kB\n")
        write(self.proc / "sys/kernel/perf_event_paranoid", "2\n")
        write(self.proc / "lttng", "")
        (self.proc / "net").symlink_to("/proc/net")
        monkeypatch.setenv("PATH", str(self.bin))
        monkeypatch.setenv("FAKE", str(root))
        monkeypatch.setenv("HOME", str(root / "home"))
        (root / "scratch").mkdir()
        monkeypatch.setenv("TMPDIR", str(root / "scratch"))
        monkeypatch.setattr(tempfile, "tempdir", None)
        monkeypatch.setattr(machine, "PROC", self.proc)
        monkeypatch.setattr(bpf, "UPROBES", root / "no-uprobes")
        monkeypatch.setattr(machine, "is_root", lambda: True)
        self._imitate_instances(monkeypatch)

    def _imitate_instances(self, monkeypatch):
        """The kernel fills an instance's folder when it is made, and lets it be removed though full."""
        mkdir, rmdir = Path.mkdir, Path.rmdir

        def make(folder, *arguments, **options):
            mkdir(folder, *arguments, **options)
            if folder.parent == self.tracefs / "instances":
                if (self.root / "forget-to-expand").exists():
                    write(self.tracefs / "buffer_size_kb", "7\n")
                if (self.tracefs / "syscall_user_buf_size").exists():
                    write(folder / "syscall_user_buf_size", "63\n")
                (folder / "trace").write_text("trace\n")
                write(folder / "per_cpu/cpu0/stats", f"entries: 9\noverrun: {os.environ.get('LOST', 0)}\n")
                if (self.root / "refuse-trace_clock").exists():
                    mkdir(folder / "trace_clock")

        def remove(folder):
            if folder.parent != self.tracefs / "instances":
                return rmdir(folder)
            self.settings = {
                file.name: file.read_text().strip() for file in folder.iterdir() if file.is_file()
            }
            return shutil.rmtree(folder)

        monkeypatch.setattr(Path, "mkdir", make)
        monkeypatch.setattr(Path, "rmdir", remove)

    def calls(self):
        return (self.root / "calls").read_text().splitlines()

    def leftovers(self):
        """Sessions, instances, daemons, tracers and settings that are still there."""
        left = [*(self.root / "sessions").iterdir(), *(self.tracefs / "instances").iterdir()]
        left += [*self.root.glob("daemon"), *(self.root / "home").iterdir()]
        left += [file for file in self.root.glob("*-pid") if is_alive(file)]
        return sorted(path.name for path in left)


def write(file, text):
    os.makedirs(file.parent, exist_ok=True)  # noqa: PTH103
    file.write_text(text)
    return file


def is_alive(pid_file):
    try:
        return Path("/proc", pid_file.read_text().strip(), "stat").read_text().rpartition(") ")[2][0] != "Z"
    except OSError:
        return False


def eventually(condition):
    for _ in range(3000):
        if condition():
            return
        time.sleep(0.02)
    raise AssertionError("it never happened")
