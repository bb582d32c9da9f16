"""The topics that a contract writes to."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import cached_property

from stream_guard.contract import Contract


@dataclass(frozen=True)
class Destinations:
    """Those of one contract, with what is known of them on one cluster."""

    contract: Contract
    partitions: Mapping[str, int] = field(default_factory=dict)
    """By topic. Empty until the cluster has been asked."""

    @cached_property
    def mirrors(self) -> dict[str | None, str]:
        """The topics that get valid records: the clean one under None, then each view's under its name."""
        views: dict[str | None, str] = {view.name: view.topic for view in self.contract.views if view.topic}
        return {None: self.contract.topics.clean, **views}

    def lacking(self, partition: int, consumer: str | None = None) -> list[str]:
        """The topics that need this partition and do not have it, for every record or for one view's."""
        needed = self.mirrors.values() if consumer is None else [self.mirrors[consumer]]
        return [topic for topic in needed if partition >= self.partitions.get(topic, partition + 1)]
