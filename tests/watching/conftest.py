import pytest

from tests.watching.rings import RingMachine


@pytest.fixture
def fake(tmp_path, monkeypatch):
    return RingMachine(tmp_path / "machine", monkeypatch)
