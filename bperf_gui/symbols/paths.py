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
_SYSTEM_PROGRAMS = re.compile(r"(/usr)?/(s?bin|lib(64|exec)?)/|/opt/bitnami/|/snap/")
_SERVERS = re.compile(
    r"postgres|postmaster|pgbouncer|pgpool|mysqld|mariadbd|proxysql|mongo[ds]|(redis|valkey|keydb|nats)-server"
    r"|redis-check-rdb|memcached|nginx|httpd|apache2|haproxy|envoy|varnishd|caddy|traefik|etcd|clickhouse"
    r"|cockroach|minio|uwsgi|docker-proxy"
)


def is_packaged_server(path: str, has_source: bool = False) -> bool:
    """A program that its user runs and did not write: a known one, or the system's and without lines."""
    if _SERVERS.fullmatch(PurePosixPath(path).name):
        return True
    return not has_source and bool(_SYSTEM_PROGRAMS.match(path))


def is_runtime(path: str) -> bool:
    """libc and its kin, or a language's interpreter or virtual machine."""
    return bool(_RUNTIME_FILE.fullmatch(PurePosixPath(path).name) or _RUNTIME_FOLDER.search(path))


def is_program(path: str) -> bool:
    """An executable that interprets no language, or a shared object that no package has installed."""
    is_library = _SHARED_OBJECT.search(path) and _INSTALLED.search(path)
    return path.startswith("/") and not is_library and not is_runtime(path)
