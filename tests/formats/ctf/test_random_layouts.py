import random

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from tests.formats.ctf.random_traces import random_trace
from tests.formats.ctf.reading import assert_same, compiled, everything, reference
from tests.formats.ctf.writer import OFFSET_NS

seeds = st.integers(0, 2**32)


def leaves_of(value, name=""):
    if isinstance(value, dict):
        for key, inner in value.items():
            yield from leaves_of(inner, f"{name}.{key}" if name else key)
    elif isinstance(value, str):
        yield name, value
    elif isinstance(value, int):
        yield name, value - 2**64 if value >= 2**63 else value


def elements_of(value, name):
    """The value of `outer.inner[2]`, or None."""
    path, _, index = name.partition("[")
    for key in path.split("."):
        value = (value or {}).get(key)
    return dict(leaves_of(value[int(index[:-1])])).get("") if len(value or ()) > int(index[:-1]) else None


@pytest.mark.parametrize("version", [1, 2])
@settings(max_examples=150)
@given(seed=seeds)
def test_a_random_layout_decodes_to_what_was_written(tmp_path_factory, version, seed):
    folder = tmp_path_factory.mktemp("random")
    _, written = random_trace(random.Random(seed), version, folder)

    reader = compiled(folder)
    events = everything(reader)

    assert (reader.format, reader.warnings, reader.losses) == (f"ctf{version}", [], [])
    for seen, (cpu, event) in zip(events, written, strict=True):
        assert (seen.time, seen.cpu, seen.kind.name) == (OFFSET_NS + event.time, cpu, f"event{event.id}")
        assert seen.fields == event.values
        plain = dict(leaves_of(event.values))
        assert plain.keys() <= seen.leaves.keys()
        for name, value in seen.leaves.items():
            assert value == (elements_of(event.values, name) if "[" in name else plain.get(name)), name
        assert seen.slots == [*(seen.leaves[name] for name in seen.kind.fields), *[None] * 5][:5]


@settings(max_examples=20)
@given(seed=seeds)
def test_babeltrace_agrees_on_a_random_layout(tmp_path_factory, seed):
    folder = tmp_path_factory.mktemp("random")
    random_trace(random.Random(seed), 1, folder)

    with reference(folder, tmp_path_factory.mktemp("scratch")) as other:
        assert_same(everything(compiled(folder)), everything(other))
