"""The record by which a cache entry is known to be whole.

Each file has a stamp (size, times, inode) and a checksum. An unchanged stamp is trusted, so that
opening reads no data. After a restart it is not: nothing is synced, and a power cut can leave a file
of the right size with the wrong bytes.
"""

import contextlib
import functools
import json
import os
import stat
import tempfile
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import xxhash

CONTENT = "content"
"""The folder, in an entry, that the seal covers."""
_SEAL = "seal"
_VERSION = 1
_CHUNK = 1 << 20
_LONG_AGO_NS = 10**18


def write_seal(entry: Path, notes: dict[str, Any], checksums: Mapping[str, str]) -> int:
    """Seals the entry with `notes`, and returns its size. `checksums` are those known already."""
    content = entry / CONTENT
    names = _stamps(content)
    for name in names:
        # Clocks tick coarsely: a change just after the writing would leave a fresh time as it is.
        os.utime(content / name, ns=(_LONG_AGO_NS, _LONG_AGO_NS), follow_symlinks=False)
    sums = {name: checksums.get(name) or _checksum(content / name) for name in names}
    seal = {"version": _VERSION, "notes": notes, "checksums": sums}
    _save(entry, seal, _stamps(content))
    return size_of(entry)


def read_notes(entry: Path) -> dict[str, Any] | None:
    """The notes, with no look at the content."""
    seal = _read(entry)
    return seal and seal["notes"]


def verified_notes(entry: Path) -> dict[str, Any] | None:
    """The notes, if the content is exactly what was sealed."""
    if (seal := _read(entry)) is None:
        return None
    content, same_boot = entry / CONTENT, seal["boot"] == _boot()
    try:
        stamps = _stamps(content)
        if stamps.keys() != seal["stamps"].keys():
            return None
        doubted = [name for name in stamps if not same_boot or stamps[name] != seal["stamps"][name]]
        if any(_checksum(content / name) != seal["checksums"][name] for name in doubted):
            return None
    except OSError:
        return None
    if doubted:
        with contextlib.suppress(OSError):
            _save(entry, seal, stamps)
    return seal["notes"]


def size_of(folder: Path) -> int:
    sizes = {}
    for parent, _, names in os.walk(folder):
        for name in names:
            with contextlib.suppress(OSError):
                status = Path(parent, name).lstat()
                sizes[status.st_ino] = status.st_size
    return sum(sizes.values())


def _stamps(content: Path) -> dict[str, list[int]]:
    stamps, pending = {}, [""]
    while pending:
        prefix = pending.pop()
        with os.scandir(content / prefix) as children:
            for child in children:
                if child.is_dir(follow_symlinks=False):
                    pending.append(f"{prefix}{child.name}/")
                else:
                    status = child.stat(follow_symlinks=False)
                    stamp = [status.st_size, status.st_mtime_ns, status.st_ctime_ns, status.st_ino]
                    stamps[prefix + child.name] = stamp
    return stamps


def _checksum(file: Path) -> str:
    mode = file.lstat().st_mode
    if not stat.S_ISREG(mode):
        return f"link to {file.readlink()}" if stat.S_ISLNK(mode) else "special"
    digest = xxhash.xxh3_128()
    with file.open("rb", buffering=0) as stream:
        while chunk := stream.read(_CHUNK):
            digest.update(chunk)
    return digest.hexdigest()


@functools.cache
def _boot() -> str:
    try:
        return Path("/proc/sys/kernel/random/boot_id").read_text().strip()
    except OSError:
        return ""


def _save(entry: Path, seal: dict[str, Any], stamps: dict[str, list[int]]) -> None:
    body = json.dumps(seal | {"stamps": stamps, "boot": _boot()}).encode()
    descriptor, draft = tempfile.mkstemp(dir=entry)
    try:
        with os.fdopen(descriptor, "wb") as stream:
            stream.write(xxhash.xxh3_128_hexdigest(body).encode() + b"\n" + body)
        Path(draft).replace(entry / _SEAL)
    finally:
        Path(draft).unlink(missing_ok=True)


def _read(entry: Path) -> dict[str, Any] | None:
    try:
        checksum, _, body = (entry / _SEAL).read_bytes().partition(b"\n")
    except OSError:
        return None
    if checksum != xxhash.xxh3_128_hexdigest(body).encode():
        return None
    seal = json.loads(body)
    return seal if seal["version"] == _VERSION else None
