import pytest

from tests.recording.fakes import FakeMachine


@pytest.fixture(autouse=True)
def no_sudo(monkeypatch):
    for variable in "SUDO_UID", "SUDO_GID", "PKEXEC_UID":
        monkeypatch.delenv(variable, raising=False)


@pytest.fixture
def fake(tmp_path, monkeypatch):
    return FakeMachine(tmp_path / "machine", monkeypatch)
