"""The start-up check: can these contracts run on these topics?"""

from collections.abc import Iterator, Sequence

import structlog

from stream_guard.contract import Contract
from stream_guard.errors import KafkaUnavailable, StreamGuardError, UsageError
from stream_guard.kafka.cluster import Cluster, Unreachable
from stream_guard.pipeline.settling import settling_problems

MIN_MESSAGE_BYTES = 1024
"""Under this, not even a pointer dead letter is sure to fit."""
DEAD_LETTER_RETENTION_MS = 30 * 86_400_000

_BROKER_DEFAULT = -1
_HEADER_ROOM = 16 * 1024
_INHERITED = ("cleanup.policy", "retention.ms")

log = structlog.get_logger()


def check_topics(cluster: Cluster, contracts: Sequence[Contract], create: bool) -> None:
    """Raises UsageError, naming all that is wrong at once, or KafkaUnavailable."""
    problems = []
    for contract in contracts:
        if create:
            _create_missing(cluster, contract)
        problems += [f"{contract.name}: {problem}" for problem in _problems(cluster, contract)]
    if problems:
        raise UsageError("\n".join(problems))


def create_in_order(cluster: Cluster, contracts: Sequence[Contract]) -> None:
    """One contract's clean topic may be the next one's raw. What fails is left to each contract's check."""
    for contract in contracts:
        try:
            _create_missing(cluster, contract)
        except Unreachable:
            return
        except StreamGuardError:
            continue


def _problems(cluster: Cluster, contract: Contract) -> Iterator[str]:
    raw, dead_letter = contract.topics.raw, contract.topics.dead_letter
    counts = {topic: cluster.partition_count(topic) for topic in (raw, *contract.written_topics)}
    for topic, count in counts.items():
        if count is None:
            yield f"the topic {topic} does not exist; create it, or pass --create-topics"
    if contract.mode == "watch":
        return
    for topic in contract.mirrors:
        if (ours := counts[topic]) and (theirs := counts[raw]) and ours != theirs:
            yield (
                f"the topic {topic} has {ours} partitions and {raw} has {theirs}, but a record keeps its "
                f"partition number; give {topic if ours < theirs else raw} {max(ours, theirs)} partitions"
            )
    configs = {topic: cluster.config(topic) for topic, count in counts.items() if count}
    if unchecked := [topic for topic, config in configs.items() if not config.values]:
        log.warning(
            "topic settings unchecked; grant DescribeConfigs", contract=contract.name, topics=unchecked
        )
    if dead_letter in configs and configs[dead_letter].compacted:
        yield (
            f"the dead-letter topic {dead_letter} is compacted, so one dead letter would erase another "
            "with its key; set its cleanup.policy to delete"
        )
    if all(counts.values()):
        yield from settling_problems(cluster, contract, configs)
    wanted = (configs[raw].max_message_bytes if raw in configs else None) or MIN_MESSAGE_BYTES
    for topic, config in configs.items():
        if topic == raw or (limit := config.max_message_bytes) is None:
            continue
        if limit < MIN_MESSAGE_BYTES:
            yield (
                f"the size limit of the topic {topic} is too small: its max.message.bytes is {limit}; "
                f"raise it to {max(wanted, MIN_MESSAGE_BYTES) + _HEADER_ROOM}"
            )
        elif limit < wanted:
            log.warning(
                "size limit is smaller than the raw topic's",
                contract=contract.name,
                topic=topic,
                effect=f"larger records become {'pointers' if topic == dead_letter else 'UNDELIVERABLE'}",
                fix=f"raise max.message.bytes from {limit} to {wanted + _HEADER_ROOM}",
            )


def _create_missing(cluster: Cluster, contract: Contract) -> None:
    def create(topic: str, partitions: int, config: dict[str, str]) -> None:
        if cluster.partition_count(topic) is not None:
            return
        try:
            cluster.create(topic, partitions, config)
        except KafkaUnavailable:
            if "max.message.bytes" not in config:
                raise
            # A managed service may allow no larger limit than the raw topic has.
            cluster.create(topic, partitions, config | {"max.message.bytes": str(raw.max_message_bytes)})
        log.info("created topic", contract=contract.name, topic=topic)

    topics = contract.topics
    if contract.mode == "watch":
        create(topics.raw, _BROKER_DEFAULT, {})
        return
    create(topics.raw, cluster.partition_count(topics.clean) or _BROKER_DEFAULT, {})
    partitions, raw = cluster.require(topics.raw), cluster.config(topics.raw)
    size = (
        {"max.message.bytes": str(min(raw.max_message_bytes + _HEADER_ROOM, 2**31 - 1))}
        if raw.max_message_bytes
        else {}
    )
    for topic in contract.mirrors:
        create(
            topic, partitions, size | {name: raw.values[name] for name in _INHERITED if name in raw.values}
        )
    retention = {"cleanup.policy": "delete", "retention.ms": str(DEAD_LETTER_RETENTION_MS)}
    if contract.order == "per_key":
        retention |= {"retention.ms": "-1", "retention.bytes": "-1"}  # Held records are good records.
    create(topics.dead_letter, partitions, size | retention)
    create(topics.ledger, 1, {"cleanup.policy": "compact"})
