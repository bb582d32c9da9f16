"""A program that calls `main` goes on after `run` has ended."""

import sys

import pytest

from tests.pipeline.orders import contract
from tests.support.sidecar import Sidecar

HOST = """
from stream_guard.cli.main import main
try:
    main()
except SystemExit as ending:
    print("the host goes on after", ending.code)
"""


@pytest.fixture(autouse=True)
def _embedded(monkeypatch):
    monkeypatch.setattr("tests.support.sidecar.COMMAND", [sys.executable, "-c", HOST])


def test_after_a_clean_stop(kafka, tmp_path):
    with Sidecar(contract(tmp_path, kafka.topics()), kafka) as guard:
        guard.await_ready()
        guard.stop()
        assert "the host goes on after 0" in guard.output


def test_after_a_refusal_to_start(kafka, tmp_path):
    topics = kafka.topics() | {"clean": f"{kafka.prefix}.missing"}
    with Sidecar(contract(tmp_path, topics), kafka) as guard:
        guard.wait()
        assert "does not exist" in guard.output and "the host goes on after 2" in guard.output
