"""Unpacks zip and tar archives and compressed files, within limits and never outside the given folder."""

import contextlib
import errno
import json
import os
import posixpath
import stat
import tarfile
import zipfile
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import IO, NamedTuple

from bperf_gui.inputs.packing import (
    DATA_FAULTS,
    Salvaged,
    chunks_of,
    decompressed,
    head_of,
    packing_of,
    tar_members,
)
from bperf_gui.support.errors import BperfError
from bperf_gui.support.progress import Progress

MAX_UNPACKED = 128 << 30
MAX_RATIO = 500
"""Traces shrink some tens of times. An archive may unpack to this many times its size..."""
ALWAYS_ALLOWED = 1 << 30
"""...or to this size, if that is more."""
MAX_MEMBERS = 100_000
_DEEPEST = 64
_PREVIEW_MEMBERS = 200
_PREVIEW_BYTES = 16 << 20
_TREE, _FILE, _FAULTS = "tree", "file", "faults.json"
_ENCRYPTED = 1
_ZIP_FAULTS = (zipfile.BadZipFile, NotImplementedError, ValueError, *DATA_FAULTS)
_NAME_FAULTS = (errno.ENAMETOOLONG, errno.EEXIST, errno.EISDIR, errno.ENOTDIR, errno.EINVAL, errno.EILSEQ)


class Fault(NamedTuple):
    member: str
    """Where in the archive; empty for all of it."""
    text: str
    """Reads on from the archive's name."""


class Unpacked(NamedTuple):
    path: Path
    """A folder, or the content of a single compressed file."""
    faults: list[Fault]


@dataclass
class Allowance:
    """What an archive and the archives inside it may still unpack to."""

    size: int
    members: int

    @classmethod
    def of(cls, packed_bytes: int) -> "Allowance":
        return cls(min(MAX_UNPACKED, max(ALWAYS_ALLOWED, MAX_RATIO * packed_bytes)), MAX_MEMBERS)


def unpacks_too_far(shown_as: str, remedy: str) -> BperfError:
    excess = f"unpacks to more than {MAX_RATIO} times its size, or {MAX_UNPACKED >> 30} GiB"
    return BperfError(f"{shown_as}: {excess}; if it is a real trace, {remedy}")


def unpack(file: Path, shown_as: str, into: Path, allowance: Allowance, progress: Progress) -> None:
    """Fills the empty folder `into`, for `unpacked`. What precedes a cut or a damaged spot is kept."""
    with file.open("rb") as raw:
        writer = _Writer(raw, shown_as, into, allowance, progress)
        packing = packing_of(raw.read(tarfile.BLOCKSIZE)) or ""
        if packing == "zip":
            _unpack_zip(raw, writer)
        elif _holds_tar(raw, packing):
            _unpack_tar(decompressed(raw, packing), writer)
        else:
            stream = decompressed(raw, packing)
            writer.copy(chunks_of(stream), (into / _FILE).open("wb"))
            if stream.fault:
                text = f"is {stream.fault}; only its first {stream.position:,} bytes could be unpacked"
                writer.faults.append(Fault("", text))
        writer.make_links()
    (into / _FAULTS).write_text(json.dumps(writer.faults))


def unpacked(folder: Path) -> Unpacked:
    faults = [Fault(*fault) for fault in json.loads((folder / _FAULTS).read_text())]
    if (folder / _FILE).exists():
        return Unpacked(folder / _FILE, faults)
    return Unpacked(folder / _TREE, faults)


def preview(file: Path, size: int) -> Iterator[bytes]:
    """The first `size` bytes of the first few members. Raises `BperfError` if these are damaged."""
    with file.open("rb") as raw:
        packing = packing_of(raw.read(tarfile.BLOCKSIZE)) or ""
        try:
            if packing == "zip":
                with zipfile.ZipFile(raw) as archive:
                    members = [member for member in archive.infolist() if member.file_size]
                    for member in members[:_PREVIEW_MEMBERS]:
                        with archive.open(member) as data:
                            yield data.read(size)
            elif _holds_tar(raw, packing):
                yield from _preview_tar(decompressed(raw, packing))
            else:
                yield head_of(stream := decompressed(raw, packing), size)
                if stream.fault:
                    raise EOFError
        except (tarfile.TarError, RuntimeError, *_ZIP_FAULTS) as error:
            causes = "damaged, cut short or encrypted" if packing == "zip" else "damaged or cut short"
            raise BperfError(f"this {packing} file is {causes}") from error


def holds_one_file(file: Path) -> bool:
    with file.open("rb") as raw:
        packing = packing_of(raw.read(tarfile.BLOCKSIZE)) or ""
        return packing != "zip" and not _holds_tar(raw, packing)


def _preview_tar(stream: Salvaged) -> Iterator[bytes]:
    for number, (member, data) in enumerate(tar_members(stream)):
        if member.isfile():
            yield next(data, b"")
        if number >= _PREVIEW_MEMBERS or member.offset_data + member.size > _PREVIEW_BYTES:
            return


def _holds_tar(raw: IO[bytes], packing: str) -> bool:
    return packing_of(head_of(decompressed(raw, packing), tarfile.BLOCKSIZE)) == "tar"


class _Writer:
    """Writes plain files only. Links come last, so that nothing is ever written through one."""

    def __init__(
        self, raw: IO[bytes], shown_as: str, into: Path, allowance: Allowance, progress: Progress
    ) -> None:
        self.shown_as = shown_as
        self.faults: list[Fault] = []
        self._raw, self._allowance, self._progress = raw, allowance, progress
        self._packed_size = max(1, os.fstat(raw.fileno()).st_size)
        self._tree = into / _TREE
        self._tree.mkdir()
        self._links: list[tuple[Path, Path]] = []

    def require(self, size: int, members: int) -> None:
        remedy = "unpack it and open that"
        if size > self._allowance.size:
            raise unpacks_too_far(self.shown_as, remedy)
        if members > self._allowance.members:
            excess = f"has more than {MAX_MEMBERS:,} members"
            raise BperfError(f"{self.shown_as}: {excess}; if it is a real trace, {remedy}")

    def admit(self, size: int) -> None:
        self.require(size, 1)
        self._allowance.members -= 1
        self._progress.check()

    def copy(self, chunks: Iterable[bytes], output: IO[bytes] | None) -> None:
        with output or contextlib.nullcontext():
            for chunk in chunks:
                self.require(len(chunk), 0)
                self._allowance.size -= len(chunk)
                if output:
                    output.write(chunk)
                self._progress.report(f"Unpacking {self.shown_as}", self._raw.tell() / self._packed_size)

    def folder(self, name: str) -> None:
        with self._placing(name):
            if place := self._place(name):
                place.mkdir(exist_ok=True)

    def file(self, name: str, chunks: Iterable[bytes]) -> None:
        output = None
        with self._placing(name):
            if place := self._place(name):
                place.unlink(missing_ok=True)  # It may be a hard link.
                output = place.open("wb")
        self.copy(chunks, output)

    def hard_link(self, name: str, target: str) -> None:
        with self._placing(name):
            place, original = self._place(name), self._place(target)
            if place and original and original.is_file() and not place.exists():
                place.hardlink_to(original)

    def symbolic_link(self, name: str, target: str) -> None:
        inside = posixpath.normpath(posixpath.join(posixpath.dirname(name.strip("/")), target))
        if inside.partition("/")[0] in ("", ".."):
            self.faults.append(Fault(name, f"has a link that leads outside it, which is left out: {name!r}"))
            return
        with self._placing(name):
            if (place := self._place(name)) and (original := self._place(inside)):
                self._links.append((place, original))

    def make_links(self) -> None:
        for place, original in self._links:
            with contextlib.suppress(FileExistsError):
                place.symlink_to(os.path.relpath(original, place.parent))

    def _place(self, name: str) -> Path | None:
        """Where a member goes, with the folders above it made. None for one that is not wanted."""
        parts = [part for part in name.split("/") if part not in ("", ".")]
        if not parts or "__MACOSX" in parts or parts[-1].startswith("._"):
            return None
        if ".." in parts or "\0" in name or len(parts) > _DEEPEST:
            raise OSError(errno.EINVAL, "bad path")
        place = self._tree.joinpath(*parts)
        place.parent.mkdir(parents=True, exist_ok=True)
        return place

    @contextlib.contextmanager
    def _placing(self, name: str) -> Iterator[None]:
        try:
            yield
        except OSError as error:
            if error.errno not in _NAME_FAULTS:
                raise
            text = f"has a member with an unsafe or impossible path, which is left out: {name[-80:]!r}"
            self.faults.append(Fault(name, text))


def _unpack_tar(stream: Salvaged, writer: _Writer) -> None:
    name = ""
    try:
        for member, data in tar_members(stream):
            name = member.name
            writer.admit(member.size)
            if member.isdir():
                writer.folder(name)
            elif member.issym():
                writer.symbolic_link(name, member.linkname)
            elif member.islnk():
                writer.hard_link(name, member.linkname)
            elif member.isfile():
                writer.file(name, data)
    except tarfile.TarError:
        where = f"at {name!r}; what follows is missing" if name else "at its start"
        writer.faults.append(Fault(name, f"is {stream.fault or 'cut short or damaged'} {where}"))
        return
    writer.copy(chunks_of(stream), None)  # The checksum comes last.
    if stream.fault:
        writer.faults.append(Fault("", f"is {stream.fault}: its checksum is wrong or missing"))


def _unpack_zip(raw: IO[bytes], writer: _Writer) -> None:
    try:
        archive = zipfile.ZipFile(raw)
    except _ZIP_FAULTS as error:
        raise BperfError(f"{writer.shown_as}: this zip file is damaged or cut short") from error
    members = archive.infolist()
    writer.require(sum(member.file_size for member in members), len(members))
    if any(member.flag_bits & _ENCRYPTED for member in members):
        raise BperfError(f"{writer.shown_as}: this zip file is encrypted; unpack it and open that")
    for member in members:
        name = member.filename.replace("\\", "/")  # As Windows PowerShell writes them.
        writer.admit(member.file_size)
        data = _zip_data(archive, member, name, writer)
        if name.endswith("/"):
            writer.folder(name)
        elif stat.S_ISLNK(member.external_attr >> 16):
            writer.symbolic_link(name, os.fsdecode(next(data, b"")))
        else:
            writer.file(name, data)


def _zip_data(
    archive: zipfile.ZipFile, member: zipfile.ZipInfo, name: str, writer: _Writer
) -> Iterator[bytes]:
    try:
        with archive.open(member) as data:
            yield from chunks_of(data)
    except NotImplementedError as error:
        text = "this zip file is compressed in a way that cannot be read here; unpack it and open that"
        raise BperfError(f"{writer.shown_as}: {text}") from error
    except _ZIP_FAULTS:
        writer.faults.append(Fault(name, f"is damaged in {name!r}, which may be cut short or wrong"))
