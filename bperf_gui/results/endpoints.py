"""From a column of URLs to masked names, without masking each of a million different ones."""

from collections import Counter

import numpy as np
import pandas as pd

from bperf_gui.names.routes import generalised
from bperf_gui.results.totals import masked
from bperf_gui.support.compiled import compiled

_SLASH, _SPACE, _DOT, _QUERY, _FRAGMENT = b"/ .?#"
_ZERO, _NINE, _UPPER_A, _UPPER_Z, _LOWER_A, _LOWER_Z = b"09AZaz"
_DIGITS_OF_A_VALUE, _LENGTH_OF_A_TOKEN = 5, 16
_PRIME, _VALUE = 1_099_511_628_211, 256
_ROWS_AT_ONCE = 20_000


@compiled
def _hash_routes(text: np.ndarray, hashes: np.ndarray) -> None:
    """Adds each URL, which ends with a NUL, to its row's hash: without its query and its plainest ids."""
    at, size = 0, len(text)
    for row in range(len(hashes)):
        whole, byte = hashes[row], _SLASH
        while at < size and byte in (_SLASH, _SPACE):
            part, extension, length, digits, has_upper, has_lower = 0, 0, 0, 0, False, False
            while at < size:
                byte = text[at]
                at += 1
                if byte in (0, _SLASH, _SPACE, _QUERY, _FRAGMENT):
                    break
                part, length = (part ^ byte) * _PRIME, length + 1
                extension = _DOT if byte == _DOT else extension and (extension ^ byte) * _PRIME
                digits += _ZERO <= byte <= _NINE
                has_upper |= _UPPER_A <= byte <= _UPPER_Z
                has_lower |= _LOWER_A <= byte <= _LOWER_Z
            is_token = length >= _LENGTH_OF_A_TOKEN and digits > 0 and has_upper and has_lower
            if is_token or digits >= _DIGITS_OF_A_VALUE or 0 < digits == length:
                part = extension ^ _VALUE
            whole = ((whole ^ part) * _PRIME ^ (byte == _SPACE)) * _PRIME + 1
        while at < size and byte != 0:
            byte = text[at]
            at += 1
        hashes[row] = whole


def _add_to(hashes: np.ndarray, column: np.ndarray) -> None:
    for first in range(0, len(column), _ROWS_AT_ONCE):
        texts = column[first : first + _ROWS_AT_ONCE].tolist()
        text = np.frombuffer("\0".join(texts).encode(errors="replace"), np.uint8)
        if len(text) - np.count_nonzero(text) >= len(texts):
            joined = "\0".join(cell.replace("\0", " ") for cell in texts)
            text = np.frombuffer(joined.encode(errors="replace"), np.uint8)
        _hash_routes(text, hashes[first : first + _ROWS_AT_ONCE])


def masked_column(methods: np.ndarray | None, urls: np.ndarray) -> tuple[np.ndarray, tuple[str, ...]]:
    """By row, the place of its name among the names. Of the URLs that are alike, one is masked for all."""
    hashes = np.zeros(len(urls), np.int64)
    for column in (urls,) if methods is None else (methods, urls):
        _add_to(hashes, column)
    codes, distinct = pd.factorize(hashes)
    examples = np.empty(len(distinct), np.int64)
    examples[codes] = np.arange(len(codes))
    names = [masked("" if methods is None else methods[row], urls[row]) for row in examples.tolist()]
    uses: Counter[str] = Counter()
    for name, count in zip(names, np.bincount(codes).tolist(), strict=True):
        uses[name] += count
    general = generalised(uses)
    name_codes, kept = pd.factorize(np.array([general[name] for name in names], object))
    return name_codes[codes], tuple(kept)
