"""nginx on one emulated machine, gunicorn on another.

`full-cpus` is perf with stacks on both; eight workers compute on the back's two CPUs. In `mixed`, the front
has perf and the back LTTng, whose clock counts from 1970; two workers each sleep for 200 ms.
"""

from pathlib import Path

import pytest

FIXTURES = Path(__file__).parent / "fixtures"


def test_the_back_ends_cpus_get_the_blame(bperf):
    report = bperf("analyze", FIXTURES / "full-cpus.tar.xz", "--json").json
    (found,) = (one for one in report["indicators"] if one["verdict"] == "detected")
    blamed = {key: found["resources"][0][key] for key in ("kind", "process", "host", "lanes")}
    assert blamed == {"kind": "cpu", "process": "gunicorn", "host": "back", "lanes": 2}
    assert "the 2 CPUs of back" in found["summary"]
    tiers = [(tier["process"], tier["host"]) for tier in report["levels"][-1]["tiers"]]
    assert tiers == [("nginx", "front"), ("gunicorn", "back")]


def test_the_flame_graph_has_the_other_machines_stacks(bperf):
    lines = [line.rsplit(" ", 1) for line in bperf("flame", FIXTURES / "full-cpus.tar.xz").out.splitlines()]
    in_script = sum(int(time) for stack, time in lines if "gunicorn;" in stack and "python3" in stack)
    assert in_script > 0.6 * sum(int(time) for _, time in lines)


def test_perf_and_lttng_mix(bperf):
    report = bperf("analyze", FIXTURES / "mixed.tar.xz", "--requests", "message", "--json").json
    (level,) = report["levels"]
    parts = {(part["process"], part["kind"]): part["ms"] for part in level["time_ms"]}
    assert (report["process"], level["load"], level["requests"]) == ("nginx", 4, 16)
    assert parts["gunicorn", "timer"] == pytest.approx(200, abs=3) and parts["gunicorn", "thread"] > 150
    assert parts["nginx", "link"] < 12 and ("nginx", "quota") not in parts
    front, back = level["hosts"]
    assert (front["format"], back["format"], back["packets"]) == ("perf-data", "ctf1", 48)
    assert back["offset_ns"] < -(10**18) and 0 < back["error_ns"] < 3 * 10**6
    assert "Hosts front, back; their packets bring the clocks together to within 1." in " ".join(
        bperf("analyze", FIXTURES / "mixed.tar.xz", "--full").out.split()
    )
