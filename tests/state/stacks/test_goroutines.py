"""Goroutines' waits, in recordings of stripped Go servers in containers.

`mutex` is of Go 1.19, and sleeps while it holds one. The others are of `source/`, built by Go 1.26. Their
tables of functions are blanked where no stack leads.
"""

import json
import shutil
import subprocess
from pathlib import Path

import numpy as np
import pytest

from bperf_gui.behaviour.program import Behaviour
from bperf_gui.behaviour.requests.rules import parse_rule
from bperf_gui.behaviour.requests.subject import Subject
from bperf_gui.behaviour.waits.resources import Resource, ResourceKind
from bperf_gui.inference.measures.code import code_of_queue
from bperf_gui.tables.goroutine_kinds import Primitive
from tests.opening import state_of


@pytest.fixture(scope="module")
def go(tmp_path_factory):
    folder = tmp_path_factory.mktemp("go")
    subprocess.run(["tar", "-xf", Path(__file__).with_name("go.tar.xz"), "-C", folder], check=True)
    return folder / "go"


def serialization(bperf, path):
    findings = bperf("analyze", path, "--json").json["indicators"]
    return next(finding for finding in findings if finding["id"] == "execution-serialization")


def changed(study, tmp_path, change):
    copy = Path(shutil.copytree(study, tmp_path / "study"))
    for file in (copy / "goroutines").iterdir():
        document = json.loads(file.read_text())
        change(document)
        file.write_text(json.dumps(document))
    return copy


def test_a_mutex_has_its_waiter_and_its_holder(go, bperf):
    (blamed,) = serialization(bperf, go / "mutex/load-4.data")["resources"]
    assert (blamed["kind"], blamed["lanes"], blamed["site"]) == ("lock", 1, "main.main.func2")
    assert (Path(blamed["site_file"]).name, blamed["site_line"]) == ("ledger.go", 18)
    assert "sync.(*Mutex).Lock" in blamed["waits_in"]
    assert blamed["holder_in"][:2] == ["time.Sleep", "main.main.func2"]


def test_a_channel_that_is_handed_on_is_a_pool(go, bperf):
    (blamed,) = serialization(bperf, go / "pool")["resources"]
    assert (blamed["kind"], blamed["lanes"]) == ("lock", 2)
    assert (blamed["site"], blamed["site_line"]) == ("shop/store.Render", 13)
    assert "main.fetchRate" in blamed["holder_in"]


def test_the_flame_graph_goes_on_from_the_waiter_into_the_holder(go, bperf):
    stacks = dict(line.rsplit(" ", 1) for line in bperf("flame", go / "pool").out.splitlines())
    longest = max((int(ns), stack) for stack, ns in stacks.items() if "holder]" in stack)[1]
    waiter, holder = longest.split("[behind the lock's holder]")
    assert "shop/store.Render;runtime.chanrecv1" in waiter
    assert "shop/store.Render;main.fetchRate" in holder


def test_a_larger_pool_is_predicted(go, bperf):
    predicted = bperf("predict", go / "pool", "--resource", "shop26-s:lock", "--lanes", 4, "--json").json
    assert predicted["throughput_per_s"] == pytest.approx(2 * 96, rel=0.1)


def test_the_healthy_twin_raises_nothing(go, bperf):
    findings = bperf("analyze", go / "healthy", "--json").json["indicators"]
    assert [finding["id"] for finding in findings if finding["verdict"] == "detected"] == []
    assert serialization(bperf, go / "healthy")["verdict"] == "not-detected"


def test_a_queue_that_no_path_shows_is_named_by_where_the_handlers_wait(go):
    behaviour = Behaviour(state_of(go / "mutex/load-4.data"), Subject(None, parse_rule("message")))
    program = next(iter(behaviour.account.totals)).process
    code = code_of_queue(behaviour, Resource(ResourceKind.CONNECTIONS, program), *np.zeros((2, 0), int))
    assert (code.site.function, code.site.line) == ("main.main.func2", 18)


def test_a_wait_group_is_no_lock_but_the_lock_of_its_goroutines_is_named(go):
    behaviour = Behaviour(state_of(go / "children/load-2.data"), Subject("shop26-s", parse_rule("message")))
    parked = next(iter(behaviour.account.totals))
    code = code_of_queue(behaviour, parked, *np.zeros((2, 0), int))
    assert (parked.kind, code.site.function) == ("runtime", "shop/store.Update")
    assert "main.fetchRate" in code.holder.functions


def test_waits_of_which_some_are_missing_stay_in_the_runtime(go, bperf, tmp_path):
    def taken_out(document):
        document["processes"][0]["partial"] = [Primitive.CHANNEL]

    (blamed,) = serialization(bperf, changed(go / "pool", tmp_path, taken_out))["resources"]
    assert (blamed["kind"], blamed["lanes"], blamed["site"]) == ("runtime", 2, "shop/store.Render")


@pytest.mark.parametrize(
    "damage",
    [
        lambda document: document.update(format=2),
        lambda document: document["processes"][0]["events"]["stack"].__setitem__(0, 10**6),
        lambda document: document["processes"][0]["events"]["time"].pop(),
        lambda document: document["processes"][0].update(stacks=[["text"]]),
    ],
)
def test_a_file_that_cannot_be_used_gives_a_note_and_no_waits(go, tmp_path, damage):
    stacks = state_of(changed(go / "mutex", tmp_path, damage) / "load-4.data").stacks
    assert len(stacks.of_goroutines) == 0
    assert "goroutines/load-4.json" in stacks.go_notes[0]
