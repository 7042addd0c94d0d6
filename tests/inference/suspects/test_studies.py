import json
import subprocess
import sys

import numpy as np
import pytest

from bperf_gui.behaviour.projections.entities import FUNCTION, SYSCALL, find_invocations
from bperf_gui.study.study import Options, Study
from bperf_gui.study.suspects import find_suspects
from bperf_gui.study.symbols import function_namer
from bperf_gui.support.bundled import SAMPLE_TRACES
from bperf_gui.support.errors import BperfError
from bperf_gui.support.progress import Progress


def of_kind(ranking, kind):
    return [suspect for suspect in ranking.suspects if suspect.kind == kind]


def bperf(*arguments):
    return subprocess.run([sys.executable, "-m", "bperf_gui", *arguments], capture_output=True, text=True)


def test_the_costly_function_and_its_system_call_stand_out_alone(analysed, costly_symbols):
    ranking = find_suspects(*analysed("costly-function", symbols=costly_symbols), Progress())
    assert [one.name for one in ranking.suspects if one.stands_out] == ["check_access", "newfstatat"]
    assert (ranking.suspects[0].order, ranking.suspects[0].most_calls) == (1, 8)
    assert (ranking.requests, ranking.slow_requests, ranking.notes) == (300, 75, [])


def test_each_request_counts_a_function_as_often_as_the_system_call_inside_it(analysed, costly_symbols):
    study, analysis = analysed("costly-function", symbols=costly_symbols)
    behaviour = study.behaviour(analysis.runs[0], Progress())
    found = find_invocations(
        behaviour, function_namer(study.options.symbols, behaviour.trace), lambda _: None
    )

    def counts(kind, name):
        entities, entity, request, _ = found[kind]
        return behaviour.tally(request[entity == [one.name for one in entities].index(name)]).tolist()

    for function, call in ("check_access", "newfstatat"), ("parse_header", "getppid"):
        assert counts(FUNCTION, function) == counts(SYSCALL, call)
        assert set(counts(FUNCTION, function)) == set(range(9))


def test_a_functions_own_time_leaves_out_its_callees(analysed):
    study, analysis = analysed("costly-function")
    behaviour = study.behaviour(analysis.runs[0], Progress())
    frames, request = behaviour.trace.frames.rows[:4].copy(), behaviour.requests[0]
    frames["thread"], frames["address"], frames["depth"] = request["thread"], [1, 2, 3, 2], [0, 1, 2, 1]
    frames["start"], frames["end"] = request["handover"] + np.array([[0, 10, 20, 60], [100, 50, 25, 70]])
    behaviour.trace.frames = behaviour.trace.frames._replace(rows=frames)
    found = find_invocations(behaviour, lambda _, address: str(address), lambda _: None)
    assert found[FUNCTION].own_ns.tolist() == [50, 35, 5, 10]


def test_without_symbols_the_ranking_says_why_it_shows_addresses(without_symbols):
    with Study([without_symbols], Options(), Progress()) as study:
        ranking = find_suspects(study, study.analyse(Progress()), Progress())
    assert ranking.suspects[0].name == "0x4025d3"
    assert "/opt/instrumented/subject is missing" in ranking.notes[0]


@pytest.mark.parametrize("name", ["olb", "three-lanes", "olb-perf-script", "three-lanes-ftrace-text"])
def test_the_first_lock_is_the_one_that_serialization_blames(analysed, name):
    study, analysis = analysed(name)
    ranking = find_suspects(study, analysis, Progress())
    assert of_kind(ranking, "lock")[0].name == analysis.finding("execution-serialization").resources[0].name
    assert "Functions were not recorded" in ranking.notes[-1]


def test_a_lock_gets_its_symbol_and_counts_those_who_waited(analysed, tmp_path):
    (symbols := tmp_path / "nm").write_text("00000000005062a0 0000000000000028 b bridge\n")
    (lock,) = of_kind(find_suspects(*analysed("olb", symbols=symbols), Progress()), "lock")
    # Four rounds at each of the loads 1, 2, 4, 8 and 16, and in each round all but one wait.
    assert (lock.label, lock.requests) == ("0x5062a0 (bridge)", 4 * (1 + 3 + 7 + 15))


def test_in_a_healthy_program_nothing_stands_out(analysed):
    ranking = find_suspects(*analysed("olb-baseline"), Progress())
    assert ranking.suspects
    assert not any(suspect.stands_out for suspect in ranking.suspects)
    assert ranking.notes[0].startswith("No suspect stands out")


@pytest.mark.parametrize(("limit", "which"), [(1, "Every one"), (10_000, "None")])
def test_a_limit_that_divides_nothing_says_so(analysed, limit, which):
    ranking = find_suspects(*analysed("olb"), Progress(), slow_ms=limit)
    assert not ranking.suspects
    assert ranking.notes[0].startswith(f"{which} of the 124 requests is slow")


@pytest.mark.parametrize("limit", [0, -1, float("nan"), float("inf")])
def test_a_senseless_limit_is_refused(analysed, limit):
    with pytest.raises(BperfError, match="--slow-ms"):
        find_suspects(*analysed("olb"), Progress(), slow_ms=limit)


def test_requests_that_lost_events_are_left_out(analysed, monkeypatch):
    study, analysis = analysed("costly-function")
    behaviour = study.behaviour(analysis.runs[0], Progress())
    loss = behaviour.trace.losses = np.zeros(1, behaviour.trace.losses.dtype)
    loss["start"], loss["end"] = behaviour.requests["start"][10] + 1, behaviour.requests["start"][12] + 1
    monkeypatch.setattr(study, "behaviour", lambda *_: behaviour)
    ranking = find_suspects(study, analysis, Progress())
    assert (ranking.requests, ranking.notes[0]) == (297, "Lost events leave 3 requests out of the count.")


def test_the_command_prints_json_in_order_of_the_chosen_score(sample, costly_symbols):
    flags = "--variant", "rate", "--slow-ms", "15", "--top", "6", "--json"
    printed = json.loads(
        bperf("suspects", sample("costly-function"), "--symbols", costly_symbols, *flags).stdout
    )
    scores = [one["score"] for one in printed["suspects"]]
    assert scores == sorted((one["scores"]["rate"] for one in printed["suspects"]), reverse=True)
    assert (len(scores), printed["suspects"][0]["name"]) == (6, "check_access")
    assert printed["slow_means"] == "A request is slow if it takes over 15 ms."


def test_the_command_names_the_culprit_by_the_symbols_in_an_archive():
    printed = bperf("suspects", SAMPLE_TRACES / "costly-function.tar.xz").stdout
    assert "The more often a request calls check_access, the slower it is: about 2.66 ms" in printed


def test_the_command_refuses_bad_symbols_even_where_it_needs_none(sample, tmp_path):
    done = bperf("suspects", sample("olb-baseline"), "--symbols", tmp_path / "absent")
    assert (done.returncode, done.stdout) == (2, "")
    assert done.stderr.endswith("absent: cannot read the symbols: No such file or directory\n")
