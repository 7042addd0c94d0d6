"""`study.toml`: what the user has said about a study. Every later release must open what this one writes."""

import contextlib
import difflib
import json
import math
import os
import re
import shutil
import stat
import tomllib
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

from bperf_gui.study.naming import MAX_LOAD
from bperf_gui.support.decoding import STRAYS_AS_CP1252, decoded
from bperf_gui.support.errors import BadManifest, BperfError
from bperf_gui.support.plain_files import has_content, read_up_to

FORMAT = 1
MAX_SIZE = 1 << 20
GATE_KEYS = ("budgets", "max_slowdown", "skip_loads")
_LAST_PORT = 65535
_TEXTS = ("name", "process", "requests", "symbols", "container")
_KEYS = ("format", *_TEXTS, "port", "loads", "hosts", "thresholds", "gate", "recording")


@dataclass(frozen=True)
class Manifest:
    name: str | None = None
    process: str | None = None
    requests: str | None = None
    symbols: str | None = None
    """As written: a relative path starts at the folder of the `study.toml`."""
    loads: dict[str, int] = field(default_factory=dict)
    """By the trace's path from that folder."""
    thresholds: dict[str, float] = field(default_factory=dict)
    recording: dict[str, Any] = field(default_factory=dict)
    loads_in_order: tuple[int, ...] = ()
    """`loads = [1, 2, 4]`, for the traces in natural order. `loads` takes its place where both are set."""
    warnings: tuple[str, ...] = field(default=(), compare=False)
    hosts: dict[str, str] = field(default_factory=dict)
    """By a machine's name: the word that marks the paths of its traces."""
    container: str | None = None
    port: int | None = None
    gate: dict[str, Any] = field(default_factory=dict)
    """As written. `gates/` reads it, so that a mistake in it does not keep the study from opening."""


class _Mistake(Exception):
    pass


def read_manifest(file: Path, shown_as: str | None = None) -> Manifest:
    shown_as = shown_as or str(file)
    try:
        manifest = _interpret(_parse(_as_text(_read_bytes(file))))
    except _Mistake as mistake:
        raise BadManifest(f"{shown_as}: {mistake}") from mistake
    if manifest.symbols and _could_block(file.parent / manifest.symbols):
        unread = f"symbols names {manifest.symbols!r}, which is empty, a pipe or a device; it is not read"
        manifest = replace(manifest, symbols=None, warnings=(*manifest.warnings, unread))
    return replace(manifest, warnings=tuple(f"{shown_as}: {warning}" for warning in manifest.warnings))


def _could_block(path: Path) -> bool:
    return os.path.exists(path) and not has_content(path) and not path.is_dir()  # noqa: PTH110


def write_manifest(file: Path, manifest: Manifest) -> None:
    """Changes only what differs from the file that is there: comments and unknown keys stay."""
    from bperf_gui.study.toml_editing import edited

    try:
        stored = _read_bytes(file) if file.exists() else b""
        before = _values(_interpret(_parse(_as_text(stored))))
    except _Mistake as mistake:
        raise BperfError(f"{file}: not overwritten, as it cannot be understood: {mistake}") from mistake
    changes = {key: value for key, value in _values(manifest).items() if value != before[key]}
    try:
        if file.exists() and not (os.access(file, os.W_OK) and file.stat().st_mode & stat.S_IWUSR):
            raise _Mistake("it is read-only")
        # Bytes that are no UTF-8 may stay in the file, but none may be added.
        json.dumps(changes, ensure_ascii=False, default=str).encode()
        plain = {"loads": lambda name: _trace_name(name.strip()), "thresholds": str.strip}
        text = edited(_as_text(stored, "surrogateescape"), changes, {"format": FORMAT}, plain)
        content = text.replace("\n", "\r\n" if b"\r\n" in stored else "\n").encode(errors="surrogateescape")
        _interpret(_parse(_as_text(content)))
        _replace(Path(os.path.realpath(file)), content)
    except _Mistake as mistake:
        raise BperfError(f"{file}: not saved: {mistake}") from mistake
    except UnicodeEncodeError as error:
        raise BperfError(f"{file}: cannot hold a name that is not valid UTF-8; rename the trace") from error
    except OSError as error:
        raise BperfError(f"{file}: cannot be written ({error.strerror})") from error


def _values(manifest: Manifest) -> dict[str, Any]:
    return {key: getattr(manifest, key) for key in (*_TEXTS, "port")} | {
        "loads": manifest.loads or list(manifest.loads_in_order),
        "hosts": manifest.hosts,
        "thresholds": manifest.thresholds,
        "recording": _without_none(manifest.recording),
    }


def _without_none(value: Any) -> Any:
    """TOML has no null."""
    if isinstance(value, dict):
        return {key: _without_none(item) for key, item in value.items() if item is not None}
    if isinstance(value, list | tuple):
        return [_without_none(item) for item in value if item is not None]
    return value


def _replace(file: Path, content: bytes) -> None:
    draft = file.with_name(f".{file.name}.{os.urandom(8).hex()}")
    try:
        with draft.open("xb") as stream:
            stream.write(content)
            stream.flush()
            os.fsync(stream.fileno())
        with contextlib.suppress(OSError):
            shutil.copymode(file, draft)
        draft.replace(file)
    finally:
        with contextlib.suppress(OSError):
            draft.unlink()


def _read_bytes(file: Path) -> bytes:
    try:
        if file.exists() and not file.is_file():
            raise _Mistake("not a regular file")
        data = read_up_to(file, MAX_SIZE + 1)
    except OSError as error:
        raise _Mistake(f"cannot be read ({error.strerror})") from error
    if len(data) > MAX_SIZE:
        raise _Mistake(f"larger than {MAX_SIZE >> 20} MiB, which is too large for a study.toml")
    return data


def _as_text(data: bytes, errors: str = STRAYS_AS_CP1252) -> str:
    text = re.sub(r"\r\n?", "\n", decoded(data, errors).lstrip("\ufeff"))
    try:
        _parse(text)
    except _Mistake:  # Pasted from a page or a chat, it may have hard spaces and a fence around it.
        return re.sub(r"(?m)^```\w* *$", "", text.replace("\xa0", " "))
    return text


def _parse(text: str) -> dict[str, Any]:
    try:
        return tomllib.loads(text)
    except tomllib.TOMLDecodeError as error:
        cause, _, where = str(error).partition(" (at ")
        lines = text.rstrip("\n").split("\n")
        stated = re.match(r"line (\d+)", where)
        number = min(int(stated[1]), len(lines)) if stated else len(lines)
        line = lines[number - 1].strip()
        raise _Mistake(f"line {number}, {line[:60]!r}: {_advice(line, cause)}") from error
    except (RecursionError, ValueError) as error:
        raise _Mistake("a value is too long or nested too deeply") from error


def _advice(line: str, cause: str) -> str:
    key, equals, value = (piece.strip() for piece in line.partition("="))
    if re.search("[“”‘’]", line):
        return 'write plain quotes (") for the curly ones'
    if "overwrite" in cause or "twice" in cause:
        return "this is given twice; keep one"
    if "\\" in line:
        return "write / for \\, or put the text in single quotes"
    if not equals and not line.startswith("["):
        return "write key = value, or start a comment with #"
    if equals and not re.fullmatch(r"""[A-Za-z0-9_.-]+|".*"|'.*'""", key):
        return f'put the name in quotes: "{key[:60]}"'
    if re.fullmatch(r"\d+(\s*,\s*\d+)+", value):
        return "write a list as [1, 2, 4], and a number with no separator and with a point for decimals"
    if value[:1].isalpha() or value[:1] in ("/", "~"):
        return f'put the text in quotes: "{value[:60]}"'
    return f"not valid TOML ({cause[:1].lower()}{cause[1:]})"


def _interpret(document: dict[str, Any]) -> Manifest:
    given = {key.strip().casefold(): value for key, value in document.items()}
    if len(given) < len(document):
        raise _Mistake("a key is given twice, in different case; keep one")
    version = _whole_number(given.get("format", FORMAT), "format")
    if version > FORMAT:
        raise _Mistake(f"has format {version}, and this B-Perf reads up to {FORMAT}; update B-Perf")
    warnings = [_unknown(key) for key in given if key not in _KEYS]
    loads = given.get("loads", {})
    if isinstance(loads, str):
        loads = loads.replace(",", " ").split()
    elif not isinstance(loads, dict | list):
        loads = [loads]
    named = _flat(loads) if isinstance(loads, dict) else {}
    in_order = loads if isinstance(loads, list) else []
    thresholds = _flat(_table(given, "thresholds"))
    for table, entries in ("loads", named), ("thresholds", thresholds):
        for key in _TEXTS:
            if isinstance(entries.get(key), str) and not entries[key].strip().isdecimal():
                raise _Mistake(f"{key} stands under [{table}]; move it above the first [table]")
    name, process, requests, symbols, container = (_text(given.get(key, ""), key) for key in _TEXTS)
    return Manifest(
        name,
        process,
        requests,
        symbols,
        {_trace_name(key): _whole_number(load, f"the load of {key!r}") for key, load in named.items()},
        {key: _number(value, f"the threshold {key!r}") for key, value in thresholds.items()},
        _table(given, "recording"),
        tuple(_whole_number(load, "each of loads") for load in in_order),
        tuple(warnings),
        {key: _text(mark, key) or key for key, mark in _flat(_table(given, "hosts")).items() if key},
        container,
        _port(given["port"]) if "port" in given else None,
        _table(given, "gate"),
    )


def _port(value: Any) -> int:
    if (port := _whole_number(value, "port")) > _LAST_PORT:
        raise _Mistake(f"port must be at most {_LAST_PORT}, and not {port}")
    return port


def _unknown(key: str) -> str:
    if difflib.get_close_matches(key, GATE_KEYS, n=1, cutoff=0.8):
        return f"the key {key!r} has no effect there; it belongs under [gate]"
    near = difflib.get_close_matches(key, _KEYS, n=1)
    hint = f"did you mean {near[0]!r}?" if near else f"the keys are {', '.join(_KEYS)}"
    return f"the key {key!r} is unknown and has no effect; {hint}"


def _table(given: dict[str, Any], key: str) -> dict[str, Any]:
    if not isinstance(table := given.get(key, {}), dict):
        raise _Mistake(f"{key} must be a table: write [{key}] on a line, and name = value below it")
    return table


def _flat(table: dict[str, Any]) -> dict[str, Any]:
    """To TOML, the unquoted `load-4.txt = 4` is a table inside a table."""
    flat, pending = {}, list(reversed(table.items()))
    while pending:
        key, value = pending.pop()
        if isinstance(value, dict):
            pending += [(f"{key}.{inner}", item) for inner, item in reversed(value.items())]
        else:
            flat[key.strip()] = value
    return flat


def _trace_name(key: str) -> str:
    return str(Path(key))


def _text(value: Any, key: str) -> str | None:
    if isinstance(value, bool) or not isinstance(value, str | int):
        raise _Mistake(f'{key} must be one text in quotes, as in {key} = "…", and not {_shown(value)}')
    if "\0" in str(value):
        raise _Mistake(f"{key} holds a NUL character")
    return str(value).strip() or None


def _number(value: Any, what: str) -> float:
    if not isinstance(value, bool):
        with contextlib.suppress(TypeError, ValueError, OverflowError):
            if math.isfinite(number := float(value)):
                return number
    raise _Mistake(f"{what} must be a plain number such as 4 or 0.5, and not {_shown(value)}")


def _whole_number(value: Any, what: str) -> int:
    with contextlib.suppress(_Mistake):
        if (number := _number(value, what)).is_integer() and 1 <= number <= MAX_LOAD:
            return int(number)
    raise _Mistake(f"{what} must be a whole number from 1 up, and not {_shown(value)}")


def _shown(value: Any) -> str:
    return repr(value)[:60]
