"""Says of a running process why the stacks will not name its own functions, and the remedy."""

import os
import re
from pathlib import Path

from bperf_gui.recording import machine
from bperf_gui.recording.processes import Process
from bperf_gui.recording.runtimes.hotspot import code_cache, jvm_library
from bperf_gui.support.errors import BperfError
from bperf_gui.symbols.paths import is_packaged_server, is_program
from bperf_gui.symbols.search import Mapped, Search, SymbolOptions

_WITH_A_MAP = {
    r"node|nodejs|libnode\.so[\d.]*": "start it with --perf-basic-prof --interpreted-frames-native-stack",
    r"libcoreclr\.so": "start it with DOTNET_PerfMapEnabled=1",
    r"beam\.smp": "start it with +JPperf true",
}
_PHP = re.compile(r"php(-fpm|-cgi)?[\d.]*|libphp[\d.]*\.so")
# Go's own table has names and lines, also in a stripped file.
_GO_SECTIONS = {".gopclntab", ".data.rel.ro.gopclntab", ".go.buildinfo"}


def remedy_for_runtime(paths: list[str], has_map: bool) -> str | None:
    """By the files that a process has mapped. Python, Ruby and the JVM are read in other ways."""
    names = [Path(path).name for path in paths]
    if any(map(_PHP.fullmatch, names)):
        return "PHP's are not read; use its own profiler, or php-fpm's slow log"
    wanted = (
        remedy for files, remedy in _WITH_A_MAP.items() if any(re.fullmatch(files, name) for name in names)
    )
    return None if has_map else next(wanted, None)


def why_nameless(process: Process) -> str | None:
    files = process.files()
    if library := jvm_library(files):
        try:
            with code_cache(process, library):
                return None
        except BperfError as error:
            return str(error)
    has_map = os.path.lexists(process.jit_map)
    return remedy_for_runtime([file.path for file in files], has_map) or _why_stripped(process)


def _why_stripped(process: Process) -> str | None:
    link = machine.PROC / str(process.pid) / "exe"
    try:
        path = str(link.readlink()).removesuffix(" (deleted)")
    except OSError:
        return None
    if not is_program(path) or is_packaged_server(path):
        return None
    found = Search(SymbolOptions(root=process.root), link).binaries(Mapped(path))
    sections = {section for elf in found for section in elf.sections}
    if not found or sections & {".symtab", ".gnu_debugdata", *_GO_SECTIONS}:
        return None
    return f"{path} is stripped; install its debug symbols, or run a build that is not stripped"
