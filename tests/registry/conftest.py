import pytest

from stream_guard.registry.connect import connect_if_given


@pytest.fixture
def connected(monkeypatch):
    def connected(url, **variables):
        for name, value in {"TIMEOUT": 60, **variables}.items():
            monkeypatch.setenv(f"STREAM_GUARD_REGISTRY_{name}", str(value))
        return connect_if_given(url)

    return connected
