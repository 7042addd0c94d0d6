"""Tells archives and compressed files by their first bytes, and reads them as far as they are whole."""

import bz2
import gzip
import importlib
import io
import lzma
import re
import sys
import tarfile
import zlib
from collections.abc import Callable, Iterator
from typing import IO, Any, Self

_CHUNK = 1 << 18
_LONGEST_TAR_HEADER = 4 << 20
_ZSTD_LONGEST_WINDOW = 31  # bits, as `zstd --long=31` writes

DECOMPRESSORS: dict[str, Callable[[Any], Any]] = {
    "gzip": gzip.open,
    "xz": lzma.open,
    "bzip2": bz2.open,
    "zstd": lambda file: _open_zstd(file),
    "lz4": lambda file: importlib.import_module("lz4.frame").open(file),
}
READABLE = ("zip", "tar", *DECOMPRESSORS)
DATA_FAULTS = (EOFError, OSError, zlib.error, lzma.LZMAError)
_SIGNATURES = {
    "gzip": rb"\x1f\x8b\x08",
    "xz": rb"\xfd7zXZ\0",
    "bzip2": rb"BZh[1-9](1AY&SY|\x17rE8P)",
    "zip": rb"PK(\x03\x04|\x05\x06|\x07\x08)",
    "tar": rb"(?s).{257}ustar(\x0000|  \0)",
    "zstd": rb"(?s)(P\*M\x18\x04\0\0\0.{4})?\x28\xb5\x2f\xfd",  # pzstd starts with a frame to skip.
    "lz4": rb"\x04\x22\x4d\x18",
    "lz4's legacy format": rb"\x02\x21\x4c\x18",
    "7-Zip": rb"7z\xbc\xaf\x27\x1c",
    "RAR": rb"Rar!\x1a\x07",
}


def zstd_module() -> Any:
    return importlib.import_module("compression.zstd" if sys.version_info >= (3, 14) else "backports.zstd")


def _open_zstd(file: IO[bytes]) -> Any:
    zstd = zstd_module()
    return zstd.open(file, options={zstd.DecompressionParameter.window_log_max: _ZSTD_LONGEST_WINDOW})


def packing_of(head: bytes) -> str | None:
    """One of `READABLE`, or the name of a packing that we only recognise."""
    return next((name for name, signature in _SIGNATURES.items() if re.match(signature, head)), None)


class Salvaged(io.RawIOBase):
    """A stream that ends at its first fault, so that what came before is not lost with the exception."""

    def __init__(self, stream: Any) -> None:
        self._stream = stream
        self.fault: str | None = None
        self.position = 0
        self.stop_at: int | None = None

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: Any) -> int:
        if self.fault or (self.stop_at is not None and self.position >= self.stop_at):
            return 0
        try:
            data = self._stream.read1(len(buffer))
        except (*DATA_FAULTS, RuntimeError, zstd_module().ZstdError) as error:  # lz4's is a RuntimeError.
            if getattr(error, "errno", None):  # The disk's fault, which may pass, and not the file's.
                raise
            self.fault = "cut short" if isinstance(error, EOFError) else "damaged"
            return 0
        buffer[: len(data)] = data
        self.position += len(data)
        return len(data)


def decompressed(file: IO[bytes], packing: str) -> Salvaged:
    """The content of `file` from its start."""
    file.seek(0)
    return Salvaged(DECOMPRESSORS[packing](file) if packing in DECOMPRESSORS else file)


def head_of(stream: Salvaged, size: int) -> bytes:
    head = bytearray()
    while len(head) < size and (chunk := stream.read(size - len(head))):
        head += chunk
    return bytes(head)


def chunks_of(stream: Any) -> Iterator[bytes]:
    return iter(lambda: stream.read(_CHUNK), b"")


def tar_members(stream: Salvaged) -> Iterator[tuple[tarfile.TarInfo, Iterator[bytes]]]:
    """Each member with its data, in one pass. Raises `TarError` where the archive breaks off."""

    class Header(tarfile.TarInfo):
        @classmethod
        def fromtarfile(cls, archive: tarfile.TarFile) -> Self:
            # tarfile reads an extended header into memory, whatever size it claims.
            outer = stream.stop_at
            if outer is None:
                stream.stop_at = stream.position + _LONGEST_TAR_HEADER
            try:
                return super().fromtarfile(archive)
            except (tarfile.HeaderError, ValueError, IndexError, RecursionError) as error:
                if type(error).__name__ == "EOFHeaderError":
                    raise
                # Left to itself, tarfile takes a bad header for the end.
                raise tarfile.ReadError(str(error)) from error
            finally:
                stream.stop_at = outer

    with tarfile.open(fileobj=stream, mode="r|", tarinfo=Header, bufsize=1 << 16) as archive:
        for member in archive:
            yield member, _tar_data(archive, member)


def _tar_data(archive: tarfile.TarFile, member: tarfile.TarInfo) -> Iterator[bytes]:
    if member.issparse():
        yield from chunks_of(archive.extractfile(member))
        return
    left = member.size
    while left > 0:  # Not `extractfile`, which drops the last bytes of a truncated archive.
        if not (chunk := archive.fileobj.read(min(left, _CHUNK))):
            raise tarfile.ReadError("unexpected end of data")
        left -= len(chunk)
        yield chunk
