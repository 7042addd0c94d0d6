import pytest

from bperf_gui.state.trace import Trace


def test_a_path_runs_from_arrival_to_answer(bperf, sample):
    level = next(sample("node-sync").glob("load-8*"))
    request = bperf("requests", level, "--json").json["requests"][40]
    whole = bperf("path", level, "--request", 41, "--json").json["segments"]
    assert (whole[0]["start_ns"], whole[-1]["end_ns"]) == (request["arrived_ns"], request["answered_ns"])
    queued = sum(one["end_ns"] - one["start_ns"] for one in whole if one["resource_kind"] == "thread")
    assert queued > 0.8 * (request["answered_ns"] - request["arrived_ns"])
    assert {one["resource_process"] for one in whole} == {"node"}
    assert "latency  computing" in bperf("requests", level).out


@pytest.mark.parametrize("command", ["suspects", "analyze"])
def test_with_no_cache_each_level_is_opened_once(bperf, sample, tmp_path, monkeypatch, qapp, command):
    opened, original = [], Trace.__init__

    def counted(self, source, *rest):
        opened.append(source.shown_as)
        original(self, source, *rest)

    monkeypatch.setattr(Trace, "__init__", counted)
    levels = sorted(sample("olb").glob("load-[12]"))
    bperf(command, *levels, "--no-cache", *["--pdf", tmp_path / "a.pdf"] * (command == "analyze"))
    assert sorted(opened) == [str(level) for level in levels]
