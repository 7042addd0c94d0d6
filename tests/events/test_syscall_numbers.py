import re

import numpy as np
import pytest

from bperf_gui.events.syscall_numbers import guess_architecture, syscall_names

FUTEX = {"x86_64": 202, "i386": 240, "i686": 240, "aarch64": 98, "armv7l": 240, "riscv64": 98}
FUTEX |= {"ppc64le": 221, "s390x": 238}
SERVER = ["accept4", "read", "write", "close", "futex", "epoll_pwait", "openat", "munmap", "sendto", "getpid"]


@pytest.mark.parametrize("architecture", FUTEX)
def test_each_architecture_has_its_own_numbers(architecture):
    assert syscall_names(architecture)[FUTEX[architecture]] == "futex"


def test_an_unknown_architecture_has_no_names():
    assert syscall_names("vax") == {}


@pytest.mark.parametrize("architecture", ["x86_64", "aarch64", "armv7l", "i686", "ppc64le", "s390x"])
def test_a_servers_calls_tell_its_architecture(architecture):
    number_of = {name: number for number, name in syscall_names(architecture).items()}
    assert guess_architecture(np.array([number_of[name] for name in SERVER] * 3 + [-1])) == architecture


def test_a_recording_is_told_from_its_first_calls(sample):
    text = (sample("olb-perf-script") / "load-4.txt").read_text()
    numbers = np.array(re.findall(r"sys_enter: NR (\d+)", text), np.int64)
    assert {guess_architecture(numbers[start : start + 30]) for start in range(0, len(numbers) - 30, 10)} == {
        "x86_64"
    }


@pytest.mark.parametrize(
    ("numbers", "architecture"), [([202], "x86_64"), ([98], "aarch64"), ([-1], None), ([], None)]
)
def test_little_evidence_still_decides(numbers, architecture):
    assert guess_architecture(np.array(numbers, np.int64)) == architecture
