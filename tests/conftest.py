import os
from pathlib import Path

import pytest
from hypothesis import HealthCheck, settings

from tests.support.broker import Broker
from tests.support.kafka import Kafka
from tests.support.registry import FakeRegistry

settings.register_profile(
    "seeded", derandomize=True, database=None, deadline=None, suppress_health_check=list(HealthCheck)
)
settings.load_profile("seeded")


@pytest.fixture(scope="session")
def bootstrap(tmp_path_factory):
    """The address of real Apache Kafka: the one in STREAM_GUARD_TEST_KAFKA, or else one started here."""
    if address := os.environ.get("STREAM_GUARD_TEST_KAFKA"):
        yield address
        return
    with Broker(tmp_path_factory.mktemp("kafka")) as broker:
        yield broker.address


@pytest.fixture
def kafka(bootstrap):
    with Kafka(bootstrap) as client:
        yield client


@pytest.fixture
def fake():
    """A stand-in for Confluent's registry, which can be made to fail."""
    with FakeRegistry() as registry:
        yield registry


@pytest.fixture(scope="session")
def outside():
    """The folder of test sets that other projects publish, which are not kept in this one."""
    if not (folder := os.environ.get("STREAM_GUARD_OUTSIDE_SETS")):
        pytest.skip("STREAM_GUARD_OUTSIDE_SETS is not set")
    return Path(folder).resolve()
