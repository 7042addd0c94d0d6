"""A flame graph as pprof's gzipped `profile.proto`. Its few messages need no protobuf compiler."""

import gzip
from collections.abc import Iterable

from bperf_gui.behaviour.flames.tree import Flame

# The fields of `Profile`.
_SAMPLE_TYPE, _SAMPLE, _LOCATION, _FUNCTION, _STRINGS, _COMMENT = 1, 2, 4, 5, 6, 13


def pprof_bytes(flame: Flame, title: str) -> bytes:
    """With two graphs, the sample types are `before`, `after` and `growth`; pprof shows the last."""
    strings = {"": 0}

    def string(text: str | None) -> int:
        return strings.setdefault(text or "", len(strings))

    kinds = ("time",) if flame.own_before is None else ("before", "after", "growth")
    parts = [_nested(_SAMPLE_TYPE, _numbers(string(kind), string("nanoseconds"))) for kind in kinds]
    locations: dict[tuple[int, int], int] = {}
    for path, own, before in flame.stacks():
        places = zip(flame.label[path].tolist(), flame.line[path].tolist(), strict=True)
        ids = [locations.setdefault(place, len(locations) + 1) for place in places][::-1]
        values = [own] if flame.own_before is None else [before, own, own - before]
        parts.append(_nested(_SAMPLE, _nested(1, _packed(ids)) + _nested(2, _packed(map(round, values)))))
    for (label, line), number in locations.items():
        parts.append(_nested(_LOCATION, _numbers(number) + _nested(4, _numbers(label + 1, max(line, 0)))))
    for number, (name, _, file, _) in enumerate(flame.labels, 1):
        parts.append(_nested(_FUNCTION, _numbers(number, string(name), 0, string(file))))
    parts.append(_nested(_COMMENT, _packed([string(title)])))
    parts += [_nested(_STRINGS, text.encode(errors="replace")) for text in strings]
    return gzip.compress(b"".join(parts), mtime=0)


def _packed(values: Iterable[int]) -> bytes:
    packed = bytearray()
    for value in values:
        value %= 2**64
        while value > 0x7F:
            packed.append(value & 0x7F | 0x80)
            value >>= 7
        packed.append(value)
    return bytes(packed)


def _numbers(*values: int) -> bytes:
    """A message whose fields 1, 2 and so on are these integers."""
    return b"".join(_packed([field << 3, value]) for field, value in enumerate(values, 1))


def _nested(field: int, content: bytes) -> bytes:
    return _packed([field << 3 | 2, len(content)]) + content
