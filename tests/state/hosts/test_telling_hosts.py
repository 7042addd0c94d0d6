import pytest

from bperf_gui.study.layout import find_levels
from bperf_gui.study.manifest import read_manifest, write_manifest
from bperf_gui.support.cache.store import Cache
from bperf_gui.support.progress import Progress
from tests.state.hosts.machines import two_tiers

BOTH = ["back", "front"]


def runs(*paths, loads=None):
    with Cache(False) as cache:
        layout = find_levels(paths, loads, cache, Progress())
    found = [(one.name, one.load, sorted(name for name, _ in one.source.hosts)) for one in layout.traces]
    return found, layout.warnings


def write(folder, front_at, back_at, loads=(1, 4), **options):
    for machine, pattern in zip(two_tiers(requests=9, **options), (front_at, back_at), strict=True):
        for load in loads:
            machine.write(folder / pattern.format(load))
    return folder


@pytest.mark.parametrize("names", [("web", "db"), (None, None), ("localhost", "localhost")])
def test_machines_are_told_by_their_names_or_addresses(tmp_path, names):
    write(tmp_path, "load-{}/front.txt", "load-{}/back.txt", names=names)
    assert runs(tmp_path) == ([("load-1", 1, BOTH), ("load-4", 4, BOTH)], [])
    assert runs(tmp_path, loads=[2, 3])[0] == [("load-1", 2, BOTH), ("load-4", 3, BOTH)]
    assert runs(tmp_path / "load-4")[0] == runs(*(tmp_path / "load-4").iterdir())[0] == [("load-4", 4, BOTH)]


def test_numbered_machines_and_folders_of_their_own(tmp_path):
    write(tmp_path, "load-{}/web1/perf.txt", "load-{}/web2/perf.txt")
    assert runs(tmp_path)[0] == [("load-1", 1, ["web1", "web2"]), ("load-4", 4, ["web1", "web2"])]


@pytest.mark.parametrize(("first", "second"), [("a", "b"), ("1", "2"), ("run-1", "run-2")])
@pytest.mark.parametrize("host", ["front", None])
def test_repeats_stay_repeats(tmp_path, first, second, host):
    for name in first, second:
        two_tiers(requests=9, names=(host, None))[0].write(tmp_path / "load-4" / f"{name}.txt")
    assert runs(tmp_path) == ([(f"load-4/{name}.txt", 4, []) for name in (first, second)], [])


def test_runs_on_different_machines_are_repeats_if_they_are_called_so(tmp_path):
    write(tmp_path, "load-{}/run-1.txt", "load-{}/run-2.txt", loads=[4])
    assert [hosts for _, _, hosts in runs(tmp_path)[0]] == [[], []]


def test_a_level_that_lacks_a_host_is_named(tmp_path):
    (write(tmp_path, "load-{}/front.txt", "load-{}/back.txt") / "load-1/back.txt").unlink()
    assert runs(tmp_path) == ([("load-1", 1, []), ("load-4", 4, BOTH)], ["load-1 has no trace of back"])


@pytest.mark.parametrize("pattern", ["{}/load-{{}}.txt", "load-{{}}-{}.txt", "load-{{}}/{}.txt"])
def test_the_table_names_machines_in_any_layout(tmp_path, pattern):
    write(tmp_path, pattern.format("web01"), pattern.format("db"))
    (file := tmp_path / "study.toml").write_text('format = 1\n[hosts]\nfront = "web01"\nback = "db"\n')
    assert runs(tmp_path) == ([("load-1", 1, BOTH), ("load-4", 4, BOTH)], [])
    write_manifest(tmp_path / "copy.toml", read_manifest(file))
    assert read_manifest(tmp_path / "copy.toml").hosts == {"front": "web01", "back": "db"}


def test_loads_may_be_listed_for_each_hosts_trace(tmp_path):
    write(tmp_path, "busy/front.txt", "busy/back.txt")
    (tmp_path / "study.toml").write_text('[loads]\n"busy/front.txt" = 6\n"busy/back.txt" = 6\n')
    assert runs(tmp_path) == ([("busy", 6, BOTH)], [])


def test_what_the_recorder_says_is_believed(tmp_path):
    for name in "here", "back":
        two_tiers(requests=9)[0].write(tmp_path / "load-2" / f"{name}.txt")
    (tmp_path / "study.toml").write_text('[loads]\nload-2 = 2\n[recording]\nother_hosts = {back = "perf"}\n')
    assert runs(tmp_path)[0] == runs(tmp_path / "load-2")[0] == [("load-2", 2, ["back", "here"])]
