"""What runs on another machine, and the files that name its stacks. All goes through its shell."""

import contextlib
import re
import shlex
from collections import Counter
from pathlib import Path

from bperf_gui.recording.code.nameless import remedy_for_runtime
from bperf_gui.recording.processes import MappedFile, mapped_files
from bperf_gui.recording.shell import Refused, Shell
from bperf_gui.support.progress import Progress

_JVM_FLAG = "+PreserveFramePointer"
_SAMPLED = {"Python": r"/(lib)?python\d[^/]*$", "Ruby": r"/(lib)?ruby[\d.-]*(\.so[\d.]*)?$"}
_RUNTIMES = r"/(lib)?(python[0-9]|ruby|jvm\.so|node|coreclr|php|beam\.smp)[^/]*$"


class RemoteCode:
    """Made before a run."""

    def __init__(self, host: str, shell: Shell, progress: Progress, proc: Path = Path("/proc")) -> None:
        self.host, self._shell, self.progress, self._proc = host, shell, progress, proc
        self._times = self._cpu_times()

    def _ask(self, script: str) -> str:
        there = f"(cd {shlex.quote(str(self._proc))} && {{ {script}\n}}) 2>/dev/null; :"
        return self._shell.run(there, self.progress)

    def _cpu_times(self) -> Counter[int]:
        times: Counter[int] = Counter()
        # A glob of all threads could be too long for one command.
        listed = self._ask("printf '%s\\n' [0-9]*/task/*/schedstat | xargs grep -H ''")
        for pid, ns in re.findall(r"^(\d+)/task/\d+/schedstat:(\d+)", listed, re.MULTILINE):
            times[int(pid)] += int(ns)
        return times

    def that_ran(self) -> list[int]:
        return [pid for pid, ns in self._cpu_times().items() if ns != self._times[pid]]

    def files(self, pid: int) -> list[MappedFile]:
        return mapped_files(self._ask(f"cat {pid}/maps"))

    def kernel_symbols(self) -> str:
        return self._ask("cat kallsyms")

    def fetch(self, pid: int, places: list[str], target: Path) -> bool:
        """The first of these that is an ELF file. They are paths from the process's folder."""
        script = f"""for file in {shlex.join(f"{pid}/{place}" for place in places)}; do
          [ -f "$file" ] && head -c 4 "$file" | grep -q ELF && printf '%s' "$PWD/$file" && break
        done"""
        with contextlib.suppress(Refused):
            if found := self._ask(script):
                self._shell.fetch(Path(found), target, self.progress)
                return True
        return False

    def _map_script(self, pid: int) -> str:
        own_pid = f"sed -n 's/^NSpid:.*[^0-9]//p' {pid}/status"
        return f'map={pid}/root/tmp/perf-$({own_pid}).map; [ -f "$map" ] && [ ! -h "$map" ]'

    def _keeps_frame_pointers(self, pid: int) -> bool:
        return bool(self._ask(f"grep -lF -e {_JVM_FLAG} {pid}/cmdline {pid}/environ"))

    def jit_map(self, pid: int, is_jvm: bool) -> str:
        """A JVM that was not started for profiling is left alone."""
        if is_jvm and self._keeps_frame_pointers(pid):
            self._ask(f"jcmd {pid} Compiler.perfmap")
        return self._ask(f'{self._map_script(pid)} && cat "$map"')

    def nameless(self) -> dict[str, str]:
        """By a program's name: why the stacks will not name its own functions, and the remedy."""
        remedies, runtimes = {}, self._ask(f"grep -lE '{_RUNTIMES}' [0-9]*/maps")
        for pid in map(int, re.findall(r"^(\d+)/maps$", runtimes, re.MULTILINE)):
            if remedy := self._remedy(pid, [file.path for file in self.files(pid)]):
                remedies[self._ask(f"cat {pid}/comm").strip()] = remedy
        return {name: remedy for name, remedy in remedies.items() if not name.startswith("perf")}

    def _remedy(self, pid: int, paths: list[str]) -> str | None:
        for language, interpreter in _SAMPLED.items():
            if any(re.search(interpreter, path) for path in paths):
                return f"{language} is sampled only where bperf record itself runs; run it there"
        if any(path.endswith("/libjvm.so") for path in paths):
            if self._keeps_frame_pointers(pid) and self._ask("command -v jcmd"):
                return None
            return f"run bperf record there; or start it with -XX:{_JVM_FLAG}, with jcmd on the PATH"
        return remedy_for_runtime(paths, bool(self._ask(f"{self._map_script(pid)} && echo found")))
