"""A file or folder as it lies on disk and as the user knows it, which differ inside an archive."""

import hashlib
import os
from dataclasses import dataclass, replace
from pathlib import Path

from bperf_gui.inputs.archives import Allowance


@dataclass(frozen=True)
class Place:
    real: Path
    known: Path
    """Absolute, and leading through archives as if they were folders."""
    shown: Path
    """The same, starting as the user typed it."""
    origin: str = ""
    """Inside an archive: that archive's fingerprint."""
    allowance: Allowance | None = None
    nesting: int = 0
    """How many archives are around it."""

    @classmethod
    def of(cls, path: Path) -> "Place":
        absolute = Path(os.path.realpath(path)) if ".." in path.parts else path.absolute()
        return cls(absolute, absolute, path if path.name else absolute)

    def child(self, name: str) -> "Place":
        return replace(self, real=self.real / name, known=self.known / name, shown=self.shown / name)

    @property
    def parent(self) -> "Place":
        shown = self.shown.parent if self.shown.parent.name and self.shown.name != ".." else self.known.parent
        return replace(self, real=self.real.parent, known=self.known.parent, shown=shown)

    def fingerprint(self) -> str:
        """Changes whenever the file, or a file directly in the folder, may have."""
        facts: list[object] = [str(self.known), self.origin]
        if not self.origin:  # The cache checks unpacked files itself; their times are those of the unpacking.
            folder = self.real.is_dir()
            for file in sorted(self.real.iterdir()) if folder else [self.real]:
                if file.is_file() and not (folder and file.name.startswith(".")):
                    status = file.stat()
                    facts += [file.name, status.st_size, status.st_mtime_ns, status.st_ctime_ns]
                    facts.append(status.st_ino)
        return digest_of(facts)


def digest_of(facts: object) -> str:
    return hashlib.sha256(ascii(facts).encode()).hexdigest()[:32]
