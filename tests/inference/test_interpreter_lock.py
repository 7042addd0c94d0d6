"""Ruby's global lock, in traces without stacks."""

import functools

import pytest

from tests.simulator import MS, Lock, analysed, indicator


@pytest.mark.parametrize(
    ("name", "work", "is_global"),
    [("puma", "compute", True), ("puma", "sleep", False), ("shop", "compute", False)],
)
def test_only_a_lock_under_which_ruby_computes_is_its_global_one(tmp_path, name, work, is_global):
    def program(machine):
        machine.start = functools.partial(machine.start, name=name)
        lock = Lock(0x7000)
        return lambda thread, *_: lock.hold(thread, getattr(thread, work)(20 * MS))

    finding = indicator(analysed(tmp_path, program, loads=(1, 2, 4)), "execution-serialization")
    assert (finding["verdict"], "interpreter" in finding["summary"]) == ("detected", is_global)
