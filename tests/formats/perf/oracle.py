"""Holds the reader of perf.data to what `perf script` prints of the same file."""

import os
import subprocess

import numpy as np

from tests.formats.text.reading import Trace


def printed(file, *options):
    command = ["perf", "script", "--force", "--ns", "-F", "+pid", *options, "-i", file]
    environment = {**os.environ, "PERF_CONFIG": os.devnull, "DEBUGINFOD_URLS": ""}
    return subprocess.run(command, check=True, capture_output=True, env=environment).stdout


def differences(file, scratch):
    """Each (event, field, ours, perf's) that differs, over every field of every event."""
    (scratch / "oracle.txt").write_bytes(printed(file))
    ours, theirs = Trace(file, scratch), Trace(scratch / "oracle.txt", scratch)
    assert ours.names == theirs.names
    found = []
    for index, name in enumerate(ours.names):
        head, expected_head = ours.head(index), theirs.head(index)
        if head[:4] + head[5:] != expected_head[:4] + expected_head[5:]:  # Text has no flags.
            found.append((name, "head", head, expected_head))
        fields, expected = ours.fields(index), theirs.fields(index)
        for both in fields, expected:
            if "stack" in both:
                both["stack"] = len(both["stack"])
            if "period" in both and "text" in both:  # The sampled address, and perf's name for it.
                both["text"] = both["text"].split()[0]
        for field, value in expected.items():
            # perf names functions from the kernel that it runs on.
            is_symbol = field in ("function", "call_site") and isinstance(value, str)
            if fields.get(field) != value and not is_symbol:
                found.append((name, field, fields.get(field), value))
    return found + _slots_unlike_fields(ours)


def _slots_unlike_fields(trace):
    found = []
    for type_index in np.unique(trace.rows["type"]).tolist():
        kind, chosen = trace.reader.types[type_index], np.flatnonzero(trace.rows["type"] == type_index)
        events = [trace.fields(index) for index in chosen]
        for field in kind.fields:
            column = trace.reader.column(trace.rows["place"][chosen], type_index, field).tolist()
            for value, fields in zip(map(trace.value, column), events, strict=True):
                expected = fields.get(field)
                if value != expected and not (isinstance(value, int) and value % 2**64 == expected):
                    found.append((kind.name, field, value, expected))
    return found
