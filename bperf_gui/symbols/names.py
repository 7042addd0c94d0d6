"""Functions' names as their programmers wrote them, and whose code they are."""

import re
from pathlib import PurePosixPath
from typing import NamedTuple

from bperf_gui.symbols.paths import is_program, is_runtime
from bperf_gui.tables.origin import Origin


class Function(NamedTuple):
    name: str | None
    file: str | None = None
    line: int | None = None
    origin: Origin = Origin.UNKNOWN


_LANGUAGE_NAMESPACE = re.compile(
    r"<?(std|__gnu_cxx|__cxxabiv1|core|alloc)::|_[_A-Z]|_start$|(start_thread|clone3?)$"
)
_GO_LIBRARY = re.compile(
    r"(runtime|internal|sync|syscall|net|os|io|bufio|bytes|strings|strconv|time|fmt|sort|slices|maps|reflect"
    r"|regexp|encoding|crypto|compress|context|database|errors|hash|html|log|math|mime|path|text|unicode"
    r"|vendor)(/[\w/.-]+)?\.(?!(isra|part|cold|constprop)\b)[\w(]"
)
_RUNTIME_SOURCE = re.compile(
    r"/include/(.*/)?c\+\+/|^/rustc/|/lib(64)?/((python|pypy)[\d.]+t?|ruby)/|/share/ruby/|^<frozen |^node:"
)
_LIBRARY_SOURCE = re.compile(
    r"^/usr/(local/)?include/|/(site|dist)-packages/|/node_modules/|/pkg/mod/|/\.cargo/registry/|/vendor/"
    r"|/gems/|/(vendor|site)_ruby/"
)
_CLONE = re.compile(r"(\.(isra|part|constprop|cold|lto_priv|llvm|abi0)\.?\d*)+$| \(\.[\w.]+\)$| \[clone .*")
_RUST_HASH = re.compile(r"::h[0-9a-f]{16}$")
_RUST_ESCAPES = {"LT": "<", "GT": ">", "RF": "&", "BP": "*", "LP": "(", "RP": ")", "C": ",", "SP": "@"}
_OPERATOR = re.compile(r"operator(\(\)|<=>|<<=?|>>=?|->\*?|[<>]=?| [\w ]+)|\(anonymous namespace\)")

_JAVA_METHOD = re.compile(
    r"(?:\S+ )?(?P<name>[\w$./]+\.[\w$<>]+)\(.*\)|L(?P<agent>[\w$/]+);(?:::|\.)?(?P<method>[\w$<>]+).*"
)
_JAVA_RUNTIME = re.compile(r"(java|javax|jdk|sun|com\.sun|kotlin|scala|clojure|groovy)\.|.*\$\$Lambda")
# Compiled code does not say which jar it is from, so libraries go by their packages.
_JAVA_LIBRARY = re.compile(
    r"(org\.(apache|springframework|hibernate|eclipse|glassfish|jboss|wildfly|xnio|postgresql|mariadb|h2|sqlite"
    r"|hsqldb|slf4j|jooq|jdbi|mybatis|aspectj|codehaus|json|yaml|bouncycastle|thymeleaf|redisson|bson|jruby"
    r"|graalvm|reactivestreams|elasticsearch|quartz|joda|jctools|ehcache|http4k|http4s|asynchttpclient)"
    r"|com\.(zaxxer|mysql|mongodb|fasterxml|google|mchange|alibaba|amazonaws|azure|microsoft\.sqlserver|oracle"
    r"|datastax|rabbitmq|squareup|netflix|hazelcast|lmax|codahale|typesafe|newrelic|linecorp\.armeria|nimbusds"
    r"|github\.benmanes)"
    r"|io\.(netty|grpc|vertx|quarkus|micronaut|undertow|micrometer|opentelemetry|prometheus|lettuce|reactivex"
    r"|smallrye|agroal|r2dbc|ktor|javalin|helidon|dropwizard|jsonwebtoken|sentry|github\.resilience4j)"
    r"|jakarta|kotlinx|reactor|akka|play|cats|zio|okhttp3|okio|retrofit2|feign|graphql|freemarker|datadog"
    r"|oracle|ch\.qos|redis\.clients|net\.(bytebuddy|sf)|software\.amazon)\."
    r"|.*(\$\$(SpringCGLIB|\w+ByCGLIB|\w+BySpringCGLIB)\$\$|\$HibernateProxy|_ClientProxy\.)"
)
_JAVASCRIPT = re.compile(
    r"(?:JS|LazyCompile|Function|Script|Eval|InterpretedFunction):[~^*+]?'?(?P<name>.*?) "
    r"(?P<file>(?:/|node:|file:).*?|\S*?)(?::(?P<line>\d+)(?::\d+)?)?"
)
_PYTHON = re.compile(r"py::(?P<name>.+?):(?P<file>.*)")
_DOTNET = re.compile(r".*?\[(?P<assembly>[\w.]+)\] (?P<name>[^(]+)\(.*")


def origin_of_file(path: str) -> Origin:
    if is_runtime(path):
        return Origin.RUNTIME
    return Origin.PROGRAM if is_program(path) else Origin.LIBRARY if path.startswith("/") else Origin.UNKNOWN


def native_function(name: str, holder: Origin, file: str | None = None, line: int | None = None) -> Function:
    """A program's own file also holds templates, inlined code and whatever was linked statically."""
    name = plain_name(name)
    if holder == Origin.PROGRAM:
        if _LANGUAGE_NAMESPACE.match(name) or _GO_LIBRARY.match(name):
            holder = Origin.RUNTIME
        elif file:
            holder = _origin_of_source(file)
    return Function(name, file, line, holder)


def jit_function(symbol: str) -> Function:
    """From a line of `perf-PID.map`. What has no language's form is the runtime's own stub."""
    if script := _JAVASCRIPT.fullmatch(symbol):
        file, line = script["file"].removeprefix("file://"), int(script["line"] or 0) or None
        name = script["name"] or f"(anonymous, {PurePosixPath(file).name}:{line})"
        return Function(
            name, file or None, line, _origin_of_source(file) if file[:1] == "/" else Origin.RUNTIME
        )
    if python := _PYTHON.fullmatch(symbol):
        return Function(python["name"], python["file"], None, _origin_of_source(python["file"]))
    if method := _JAVA_METHOD.fullmatch(symbol):
        name = method["name"] or f"{method['agent'].replace('/', '.')}.{method['method']}"
        name = re.sub(r"(\$\d+)?/0x[0-9a-f]+", "", name)  # A lambda's class has another name in each run.
        return Function(name, origin=origin_of_class(name))
    if dotnet := _DOTNET.fullmatch(symbol):
        is_shipped = dotnet["assembly"].startswith(("System.", "Microsoft."))
        return Function(dotnet["name"], origin=Origin.RUNTIME if is_shipped else Origin.PROGRAM)
    return Function(symbol, origin=Origin.RUNTIME)


def origin_of_class(method: str) -> Origin:
    """Of a method on the JVM, with its package and class."""
    if _JAVA_RUNTIME.match(method):
        return Origin.RUNTIME
    return Origin.LIBRARY if _JAVA_LIBRARY.match(method) else Origin.PROGRAM


def origin_of_script(file: str) -> Origin:
    """Of a Python or Ruby file. A launcher, such as `bin/gunicorn`, is outermost in all its stacks."""
    if file.startswith("<"):
        return Origin.RUNTIME
    return Origin.LIBRARY if re.search(r"/s?bin/[^/.]+$", file) else _origin_of_source(file)


def _origin_of_source(file: str) -> Origin:
    if _LIBRARY_SOURCE.search(file) and "/c++/" not in file:
        return Origin.LIBRARY
    return Origin.RUNTIME if _RUNTIME_SOURCE.search(file) else Origin.PROGRAM


def demangle(name: str) -> str:
    """A C++ or Rust name as it was written. Any other comes back as it is."""
    if not name.startswith(("_Z", "_R")):
        return name
    import pycxxfilt

    try:
        written = pycxxfilt.demangle(name) or name
    except ValueError:
        return name
    if not _RUST_HASH.search(bare := _CLONE.sub("", written)):
        return written
    bare = re.sub(r"(^|::)_\$", r"\1$", _RUST_HASH.sub("", bare)).replace("..", "::")
    return re.sub(r"\$(u[0-9a-f]{2}|[A-Z]{1,2})\$", _unescaped, bare)


def _unescaped(escape: re.Match[str]) -> str:
    return chr(int(escape[1][1:], 16)) if escape[1][0] == "u" else _RUST_ESCAPES.get(escape[1], escape[0])


def plain_name(symbol: str) -> str:
    """Without its version, the compiler's suffixes, its result, parameters and template arguments."""
    symbol = _CLONE.sub("", re.sub(r"@@?[A-Z][\w.]*$", "", symbol)).removeprefix("__GI_")
    name = demangle(symbol)
    if name.startswith("<") or not (symbol.startswith("_Z") or "::" in name):
        return name
    kept, depth, at = "", 0, 0
    while at < len(name):
        if not depth and (operator := _OPERATOR.match(name, at)):
            kept, at = kept + operator[0], operator.end()
            continue
        letter = name[at]
        if letter in "<(":
            depth += 1
        elif letter in ">)":
            depth = max(depth - 1, 0)
        elif letter == " " and not depth:
            if re.fullmatch(r"( const| volatile| &&?)+", name[at:]):
                break
            kept = kept if name.startswith(" const::", at) else ""
            at += len("const") * name.startswith(" const::", at)
        elif not depth:
            kept += letter
        at += 1
    return kept.lstrip("*&") or name
