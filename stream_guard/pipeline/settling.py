"""The start-up check of a guard that settles dead letters itself, for `order` or `replay.on_change`."""

from collections.abc import Iterator, Mapping

import structlog

from stream_guard.contract import Contract
from stream_guard.deadletter.ledger import transactional_id
from stream_guard.kafka.cluster import Cluster, Denied, TopicConfig

log = structlog.get_logger()


def settling_problems(
    cluster: Cluster, contract: Contract, configs: Mapping[str, TopicConfig]
) -> Iterator[str]:
    if not (contract.holds_keys or contract.replays_on_change):
        return
    topics, key = contract.topics, "order: per_key" if contract.holds_keys else "replay.on_change"
    needs = {topic: ["Read"] for topic in (*contract.mirrors, topics.dead_letter)}
    needs[topics.ledger] = ["Read", "Write"]
    described = cluster.describe(needs, permissions=True)
    lacking = [
        f"{operation} on the topic {topic}"
        for topic, operations in needs.items()
        if (found := described[topic]) is not None
        for operation in operations
        if isinstance(found, Denied) or not found.allows(operation)
    ]
    # No request tells whether an id is allowed, but the one that takes it from a running replay.
    of_id = f"Write on the transactional id {transactional_id(contract)}"
    if lacking:
        yield f"`{key}` needs more permissions; grant this user {', '.join(lacking)}, and {of_id}"
    else:
        log.info("this guard settles dead letters itself", contract=contract.name, because=key, needs=of_id)
    if contract.holds_keys:
        _warn_of_losses(contract, configs)


def _warn_of_losses(contract: Contract, configs: Mapping[str, TopicConfig]) -> None:
    letters = contract.topics.dead_letter
    if configs[letters].expires:
        log.warning(
            "retention can delete held records, which are good records",
            contract=contract.name,
            topic=letters,
            fix="set retention.ms=-1 and retention.bytes=-1",
        )
    if contract.cdc and (compacted := [topic for topic in contract.mirrors if configs[topic].compacted]):
        log.warning(
            "a compacted topic cannot take a truncate, and would be stale after one",
            contract=contract.name,
            topics=compacted,
        )
