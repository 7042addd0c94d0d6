"""Control groups and containers' names: noted from the runtimes' files, stored, and found again."""

import json
import shutil

import numpy as np
import pytest

from bperf_gui.inputs.sources import Source
from bperf_gui.recording import containers
from bperf_gui.recording.plan import RecordingPlan
from bperf_gui.recording.run import record
from bperf_gui.state.containers import Containers, load_containers
from bperf_gui.tables.schema import MISSING
from bperf_gui.tables.state import PROCESS
from tests.recording.fakes import write

ID = "ab12" * 16
UID = "0f3c9a1e-77d2-4b1a-9c55-2f6e8d0a1b34"
DOCKER = f"/system.slice/docker-{ID}.scope"
POD = f"/kubepods.slice/kubepods-pod{UID.replace('-', '_')}.slice/cri-containerd-{ID}.scope"
DOCKER_FILE = json.dumps({"ID": ID, "Name": "/web", "Config": {"Env": ["PASSWORD=hunter2"]}})
PODMAN_FILE = json.dumps([{"id": "0" * 64}, {"id": ID, "names": ["web"]}])
FORMAT_1 = {"format": 1, "groups": [{"path": DOCKER, "container": "web", "pids": [70]}]}


def noted(trace):
    return load_containers(Source(str(trace), "", (trace,), ""))


def recorded(tmp_path, script="true", tracer="ftrace"):
    record(RecordingPlan((1,), tmp_path / "s", ("sh", "-c", script), tracer=tracer, stacks=False))
    return noted(
        tmp_path / "s" / {"ftrace": "load-1.txt", "perf": "load-1.data"}.get(tracer, "load-1/kernel")
    )


@pytest.mark.parametrize(
    ("group", "files", "name"),
    [
        (DOCKER, {f"var/lib/docker/containers/{ID}/config.v2.json": DOCKER_FILE}, "web"),
        (
            f"/docker/{ID}",
            {
                "etc/docker/daemon.json": '{\n "data-root": "/big disk"\n}',
                f"big disk/containers/{ID}/config.v2.json": DOCKER_FILE,
            },
            "web",
        ),
        (
            f"/user.slice/libpod-{ID}.scope/container",
            {"home/ann/.local/share/containers/storage/overlay-containers/containers.json": PODMAN_FILE},
            "web",
        ),
        (
            f"/machine.slice/libpod-conmon-{ID}.scope",
            {"var/lib/containers/storage/overlay-containers/containers.json": PODMAN_FILE},
            None,
        ),
        (
            f"/system.slice/nerdctl-{ID}.scope",
            {
                f"run/containerd/io.containerd.runtime.v2.task/default/{ID}/config.json": json.dumps(
                    {"annotations": {"nerdctl/name": "web"}}
                )
            },
            "web",
        ),
        (POD, {f"var/log/containers/cart-7d9f_shop_side-car-{ID}.log": ""}, "cart-7d9f/side-car"),
        (POD, {f"var/log/pods/shop_cart-7d9f_{UID}/app": ""}, "cart-7d9f"),
        (DOCKER, {f"var/lib/docker/containers/{ID}/config.v2.json": "{cut"}, ID[:12]),
        ("/system.slice/nginx.service", {}, None),
    ],
)
def test_a_container_has_the_name_that_its_runtime_gave_it(fake, tmp_path, group, files, name):
    write(fake.proc / "70/cgroup", f"0::{group}\n")
    for path, text in files.items():
        write(fake.root / path, text)

    found = recorded(tmp_path)

    assert (found.groups, found.name_of(group)) == ({70: group}, name)
    assert "hunter2" not in (tmp_path / "s/containers/load-1.json").read_text()


@pytest.mark.parametrize("tracer", ["lttng", "perf"])
def test_else_it_has_its_host_name_unless_that_is_the_machines(fake, tmp_path, tracer):
    write(fake.bin / "nsenter", '#!/bin/sh\n[ "$2" = 70 ] && echo db || echo machine').chmod(0o755)
    write(fake.proc / "70/cgroup", "5:memory:/\n4:cpu,cpuacct:/lxc.payload.1\n0::/init.scope\n")
    write(fake.proc / "71/cgroup", "0::/system.slice/sandboxed.service\n")

    found = recorded(tmp_path, tracer=tracer)

    assert found.names == {"/lxc.payload.1": "db"}
    assert [found.name_of(f"/lxc.payload.1{tail}") for tail in ("/cron.service", "0")] == ["db", None]


def test_a_container_that_comes_and_goes_within_the_run_is_noted(fake, tmp_path, monkeypatch):
    monkeypatch.setattr(containers, "_BETWEEN_LOOKS_S", 0)
    write(fake.bin / "nsenter", '#!/bin/sh\n[ "$2" = 70 ] && touch "$FAKE/seen" && echo k6').chmod(0o755)
    script = f"""cd "$FAKE"; mkdir proc/70; echo 0::{DOCKER} >proc/70/cgroup
        until [ -e seen ]; do sleep 0.02; done; rm -r proc/70"""

    assert recorded(tmp_path, script) == Containers({DOCKER: "k6"}, {70: DOCKER})


def test_pids_from_inside_a_namespace_are_not_passed_off_as_the_hosts(fake, tmp_path):
    write(fake.bin / "readlink", "#!/bin/sh\necho 'pid:[4026532201]'").chmod(0o755)
    write(fake.proc / "70/cgroup", f"0::{DOCKER}\n")
    write(fake.root / f"var/lib/docker/containers/{ID}/config.v2.json", DOCKER_FILE)

    assert recorded(tmp_path) == Containers({DOCKER: "web"}, {})


def test_perf_records_containers_as_far_as_it_can(fake, tmp_path):
    write(fake.root / "refuse--namespaces", "")
    recorded(tmp_path, tracer="perf")
    assert {"--all-cgroups", "--namespaces"} & set(fake.calls()[0].split()) == {"--all-cgroups"}


def test_a_process_has_the_traces_group_else_the_noted_one_else_its_parents():
    processes = np.zeros(4, PROCESS)
    processes["pid"], processes["parent"] = [90, 70, 71, 5], [1, -1, -1, -1]
    processes["born"] = [10, MISSING, MISSING, MISSING]
    found = Containers({}, {70: "/a", 71: "/b"}).groups_of(processes, ["", "", "/c", ""])
    assert found == ["/a", "/a", "/c", ""]


def test_format_1_is_found_beside_its_trace_and_is_no_trace_itself(sample, tmp_path, bperf):
    shutil.copytree(sample("olb") / "load-1", tmp_path / "load-1")
    write(tmp_path / "containers/load-1.json", json.dumps(FORMAT_1))

    assert noted(tmp_path / "load-1/kernel") == Containers({DOCKER: "web"}, {70: DOCKER})
    assert "containers" not in bperf("info", tmp_path).err


@pytest.mark.parametrize("text", ["", "[]", '{"format": 2}', '{"format": 1, "groups": [{"path": 1}]}'])
def test_a_file_that_cannot_be_understood_gives_a_warning_and_no_names(tmp_path, text):
    write(tmp_path / "containers/load-1.json", text)
    found = noted(tmp_path / "load-1.data")
    assert (found.names, len(found.warnings)) == ({}, 1)
