"""What `bperf record` keeps of a JVM's compiled code: its names, lines and the sizes of its frames."""

import json
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

from bperf_gui.support.plain_files import read_up_to

FORMAT = 1
_MAX_SIZE = 256 << 20


class Method(NamedTuple):
    name: str
    """With its class, or the name of one of the JVM's own stubs."""
    file: str = ""
    """From the root of its packages. Empty if it is unknown."""


class Call(NamedTuple):
    """A place at which the JVM knows which methods are under way."""

    offset: int
    """From the start of the code to the return address."""
    methods: Sequence[int]
    """The innermost first. All but the last are inlined."""
    lines: Sequence[int]
    """Of each of those, or 0."""


class Blob(NamedTuple):
    """One compiled method or stub."""

    start: int
    size: int
    frame_bytes: int
    """With the return address. 0 if its frame has no fixed size."""
    frame_from: int
    """The offset at which its frame is built."""
    method: int
    calls: Sequence[Call]
    """In the order of their offsets."""


class JvmMap(NamedTuple):
    methods: Sequence[Method] = ()
    blobs: Sequence[Blob] = ()


def jvm_map_name(pid: int) -> str:
    return f"jvm-{pid}.json"


def write_jvm_map(file: Path, code: JvmMap) -> None:
    document = {"format": FORMAT, **code._asdict()}
    file.write_text(json.dumps(document, separators=(",", ":")) + "\n", encoding="utf-8")


def read_jvm_map(file: Path) -> JvmMap:
    """Empty if it is damaged, or of a newer format. Its blobs are in the order of their addresses."""
    try:
        document = json.loads(read_up_to(file, _MAX_SIZE))
        return _parsed(document) if document["format"] <= FORMAT else JvmMap()
    except (OSError, ValueError, TypeError, LookupError, RecursionError):
        return JvmMap()


def _parsed(document: dict) -> JvmMap:
    methods = [Method(*method) for method in document["methods"]]
    if not all(method.name and "".join(method).isprintable() for method in methods):
        raise ValueError
    blobs = [Blob(*blob) for blob in document["blobs"]]
    blobs = [blob._replace(calls=[Call(*call) for call in blob.calls]) for blob in blobs]
    for blob in blobs:
        _check([blob.start], 2**62)
        _check([blob.size, blob.frame_bytes, blob.frame_from], 2**31)
        _check([blob.method], len(methods))
        for call in blob.calls:
            _check([call.offset, *call.lines], 2**31)
            _check(call.methods, len(methods))
            if len(call.methods) != len(call.lines):
                raise ValueError
    return JvmMap(methods, sorted(blobs, key=lambda blob: blob.start))


def _check(numbers: Sequence[object], end: int) -> None:
    if not all(isinstance(number, int) and 0 <= number < end for number in numbers):
        raise ValueError
