import json
import sys
from types import SimpleNamespace

import pytest

from stream_guard.cli.main import main


@pytest.fixture
def fake(fake, monkeypatch):
    monkeypatch.setenv("STREAM_GUARD_REGISTRY_TIMEOUT", "60")
    return fake


@pytest.fixture
def run(monkeypatch, capsys, tmp_path):
    """Run a command in this process, with `tmp_path` as the working folder."""
    monkeypatch.chdir(tmp_path)

    def run(*arguments):
        monkeypatch.setattr(sys, "argv", ["stream-guard", *map(str, arguments)])
        with pytest.raises(SystemExit) as ended:
            main()
        out, err = capsys.readouterr()
        document = json.loads(out) if "--json" in arguments and out else None
        return SimpleNamespace(code=ended.value.code, out=out, err=err, json=document)

    return run
