import shutil

import pytest

from scripts.src.kafka.ports import free_ports
from tests.deploy.cluster import CHART, Namespace, helm, running_cluster, succeeded


@pytest.fixture(scope="session")
def example(tmp_path_factory):
    """The producer's chart, with its dependency built in a copy."""
    copy = shutil.copytree(CHART.parent, tmp_path_factory.mktemp("charts") / "helm") / "examples/checkout"
    succeeded(helm("dependency", "update", "--skip-refresh", copy))
    return copy


@pytest.fixture(scope="session")
def cluster(tmp_path_factory):
    with running_cluster(tmp_path_factory.mktemp("cluster")) as cluster:
        yield cluster


@pytest.fixture
def namespace(cluster):
    return Namespace(cluster)


@pytest.fixture
def local(kafka):
    """Values that keep a guard on loopback, and in a group of the test's own."""
    return {
        "kafka": {"bootstrapServers": kafka.address},
        "group": f"{kafka.prefix}.{{contract}}",
        "http": {"host": "127.0.0.1", "port": free_ports(1)[0]},
    }
