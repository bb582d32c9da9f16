"""Consumer groups that Kafka knows of and the contracts do not."""

from collections.abc import Collection
from concurrent.futures import ThreadPoolExecutor
from typing import Literal, NamedTuple

from stream_guard.kafka.cluster import Cluster, Description
from stream_guard.kafka.groups import group_of
from stream_guard.kafka.settings import KafkaSettings
from stream_guard.lineage.graph import Graph, guarded_topics

_GROUPS_AT_ONCE = 16


class Stray(NamedTuple):
    group: str
    topic: str
    problem: Literal["undeclared", "bypasses_guard"]
    contract: str


def find_strays(
    graph: Graph, settings: KafkaSettings, guard_group: str, datasets: Collection[str]
) -> list[Stray]:
    """On the contracts' topics among `datasets`. Raises KafkaUnavailable."""
    if not graph.contracts:
        return []
    cluster = Cluster(settings)
    # If the broker cannot be reached, this look-up says why.
    cluster.partition_count(graph.contracts[0].topics.raw)
    guards = {
        (group_of(guard_group, each.name, watching), each.topics.raw)
        for each in graph.contracts
        for watching in (False, True)
    }
    ours = {topic for each in graph.contracts for topic in (each.topics.raw, *guarded_topics(each))}
    readings = sorted(_readings(cluster, ours.intersection(datasets)) - guards)
    strays = []
    for contract in graph.contracts:
        for group, topic in readings:
            if topic == contract.topics.raw and contract.mode != "watch":
                strays.append(Stray(group, topic, "bypasses_guard", contract.name))
            elif topic in guarded_topics(contract) and not any(
                group in job.groups for job in graph.readers[topic]
            ):
                strays.append(Stray(group, topic, "undeclared", contract.name))
    return strays


def _readings(cluster: Cluster, topics: Collection[str]) -> set[tuple[str, str]]:
    """Each group with each of these topics that it has committed an offset for, or is assigned now."""
    described = cluster.describe(topics).items() if topics else ()
    counts = {topic: each.partitions for topic, each in described if isinstance(each, Description)}
    if not counts:
        return set()
    assigned = cluster.assigned_topics()

    def read_by(group: str) -> set[tuple[str, str]]:
        committed = {topic for topic, _ in cluster.committed_in(group, counts)}
        return {(group, topic) for topic in committed | assigned[group] & counts.keys()}

    with ThreadPoolExecutor(_GROUPS_AT_ONCE) as threads:
        return set().union(*threads.map(read_by, assigned))
