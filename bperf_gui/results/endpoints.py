"""From a column of URLs to masked names, without masking each of a million different ones."""

import re
from collections import Counter
from typing import Any

import numpy as np
import pandas as pd

from bperf_gui.names.routes import generalised
from bperf_gui.results.totals import masked

_QUERY = re.compile(r"[?#][^\0]*")
# Numbers, UUIDs and hashes are masked in any case, so that one of them can stand for all.
_PLAIN_ID = re.compile(r"/(?:\d+|[0-9a-fA-F-]{16,})(?=[/\0])")


def masked_column(methods: Any, urls: Any) -> tuple[np.ndarray, tuple[str, ...]]:
    """By row, the place of its name among the names. Both are columns of text; `methods` may be None."""
    url_codes, distinct = pd.factorize(np.asarray(urls, object))
    joined = "\0".join(distinct) + "\0"
    if joined.count("\0") > len(distinct):
        joined = "\0".join(url.replace("\0", " ") for url in distinct) + "\0"
    # A password that was not escaped may hold a question mark, which only `endpoint_name` can tell.
    joined = _PLAIN_ID.sub("/0", joined if "@" in joined else _QUERY.sub("", joined))
    path_codes, paths = pd.factorize(np.array(joined.split("\0")[:-1], object))
    method_codes, verbs = (0, [""]) if methods is None else pd.factorize(np.asarray(methods, object))
    codes, pairs = pd.factorize(path_codes[url_codes] * len(verbs) + method_codes)
    names = [masked(verbs[pair % len(verbs)], paths[pair // len(verbs)]) for pair in pairs.tolist()]
    uses: Counter[str] = Counter()
    for name, count in zip(names, np.bincount(codes).tolist(), strict=True):
        uses[name] += count
    general = generalised(uses)
    name_codes, kept = pd.factorize(np.array([general[name] for name in names], object))
    return name_codes[codes], tuple(kept)
