"""The one place where a user's text file is given an encoding."""

import codecs
import json
from typing import Any

STRAYS_AS_CP1252 = "bperf.cp1252"
"""For `errors=`. An invalid byte most likely comes from a Windows editor. The others are unaffected."""


def _as_cp1252(error: Any) -> tuple[str, int]:
    return error.object[error.start : error.end].decode("cp1252", "replace"), error.end


codecs.register_error(STRAYS_AS_CP1252, _as_cp1252)


def encoding_of(head: bytes) -> str:
    """UTF-8, UTF-16 or UTF-32, with or without a byte-order mark."""
    return json.detect_encoding(head)


def decoded(data: bytes, errors: str = STRAYS_AS_CP1252) -> str:
    return data.decode(encoding_of(data), errors)
