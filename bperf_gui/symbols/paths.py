"""What a binary is, by its path."""

import re
from pathlib import PurePosixPath

_SHARED_OBJECT = re.compile(r"\.(so(\.\d+)*|node)$")
_INSTALLED = re.compile(
    r"^(/usr)?/lib(32|64|x32)?/|^/usr/local/lib(64)?/|^/nix/store/|/(site|dist)-packages/|/node_modules/|/gems/"
)
_RUNTIME_FILE = re.compile(
    r"(lib(c|m|dl|rt|pthread|stdc\+\+|c\+\+(abi)?|gcc_s|gomp|jemalloc|tcmalloc\w*|std-\w+|node|uv|v8\w*|perl"
    r"|python[\d.]*\w?|pypy[\w.-]*|ruby[\d.-]*|php[\d.]*|luajit[\d.-]*|coreclr|clrjit|System\.[\w.]*Native\w*)"
    r"(-[\d.]+)?\.so[\d.]*|ld-[\w.-]+\.so[\d.]*|ld\.so[\d.]*|\[vdso\]|\[vsyscall\]"
    r"|(python|pypy|ruby|perl|php|php-fpm|php-cgi|lua|luajit)[\d.]*|java|node|nodejs|deno|bun|dotnet|beam\.smp)"
)
_RUNTIME_FOLDER = re.compile(r"/lib-dynload/|/jvm/|/(jdk|jre|openjdk|java)[^/]*/(lib|bin)/|/libjvm\.so$")


def is_runtime(path: str) -> bool:
    """libc and its kin, or a language's interpreter or virtual machine."""
    return bool(_RUNTIME_FILE.fullmatch(PurePosixPath(path).name) or _RUNTIME_FOLDER.search(path))


def is_program(path: str) -> bool:
    """An executable that interprets no language, or a shared object that no package has installed."""
    is_library = _SHARED_OBJECT.search(path) and _INSTALLED.search(path)
    return path.startswith("/") and not is_library and not is_runtime(path)
