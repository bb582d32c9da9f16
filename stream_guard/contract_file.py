"""Loads a contract, or all those under a folder."""

from collections.abc import Iterator, Sequence
from graphlib import CycleError, TopologicalSorter
from pathlib import Path

from stream_guard.contract import Contract
from stream_guard.contract_search import own_files, search
from stream_guard.errors import ContractError
from stream_guard.yaml_file import load_yaml


def load_contracts(location: Path, but: Path | None = None) -> list[Contract]:
    """Load a contract file, or every contract in a folder and those below it, `but` for one of those."""
    files = [
        each for each in contract_files(location) if not (but and but.resolve() in each.resolve().parents)
    ]
    contracts = [load_yaml(file, Contract) for file in files or contract_files(location)]
    refuse_clashes(contracts)
    return contracts


def load_contract(location: Path) -> Contract:
    """Like `load_contracts`, where only one will do. A folder's own contract comes before those below it."""
    files = own_files(location) or contract_files(location)
    if len(files) > 1:
        raise ContractError(f"{location} holds {len(files)} contracts; name one, such as {files[0].parent}")
    return load_yaml(files[0], Contract)


def contract_files(location: Path) -> list[Path]:
    if not location.exists():
        raise ContractError(f"there is no contract at {location}; give a contract file or its folder")
    if location.suffix in (".avsc", ".proto"):
        raise ContractError(f"{location} is a schema, not a contract; `stream-guard init` writes one for it")
    if not location.is_dir():
        return [location]
    if not (files := search(location) or own_files(location)):
        raise ContractError(f"no contract.yaml in {location} or its folders; `stream-guard init` writes one")
    return files


def refuse_clashes(contracts: Sequence[Contract]) -> None:
    """Raises ContractError for contracts that are each sound, and cannot all be in force."""
    by_name: dict[str, Contract] = {}
    for contract in contracts:
        if (twin := by_name.setdefault(contract.name, contract)) is not contract:
            raise ContractError(f"{twin.file} and {contract.file} are both named {contract.name}; rename one")
    upstream_first(contracts)
    readers: dict[str, list[Contract]] = {}
    for contract in contracts:
        if contract.mode != "watch":
            readers.setdefault(contract.topics.raw, []).append(contract)
    for raw in readers:
        _refuse_second_way(raw, readers)
    _refuse_mixing([contract for same_raw in readers.values() for contract in same_raw])


def upstream_first(contracts: Sequence[Contract]) -> list[Contract]:
    """Raises ContractError if records could go round for ever."""
    sorter: TopologicalSorter[str] = TopologicalSorter()
    for contract in contracts:
        sorter.add(contract.topics.raw)
        for topic in contract.written_topics:
            sorter.add(topic, contract.topics.raw)
    try:
        order = list(sorter.static_order())
    except CycleError as error:
        loop = error.args[1]
        last = next(
            each for each in contracts if each.topics.raw == loop[-2] and loop[-1] in each.written_topics
        )
        raise ContractError(
            f"the topics form a loop: {' > '.join(loop)}; let {last.file} write to another topic"
        ) from None
    return sorted(contracts, key=lambda contract: order.index(contract.topics.raw))


def _refuse_second_way(raw: str, readers: dict[str, list[Contract]]) -> None:
    """A record that can reach a topic by two ways is written to it twice."""
    writers: dict[str, Contract] = {}
    for topic, contract in _onward(raw, readers):
        if (first := writers.setdefault(topic, contract)) is not contract:
            raise ContractError(
                f"{first.file} and {contract.file} both bring the records of {raw} to {topic}, which would "
                "hold each twice; give one its own topic, or `mode: watch`"
            )


def _onward(raw: str, readers: dict[str, list[Contract]]) -> Iterator[tuple[str, Contract]]:
    """Each topic that its records are written to, and by whom, nearest first."""
    topics = [raw]
    for topic in topics:
        for contract in readers.get(topic, ()):
            topics += contract.mirrors
            yield from ((mirror, contract) for mirror in contract.mirrors)


def _refuse_mixing(contracts: Sequence[Contract]) -> None:
    clean = {topic: contract for contract in contracts for topic in contract.mirrors}
    for contract in contracts:
        for topic in (contract.topics.dead_letter, contract.topics.ledger):
            if topic in clean:
                raise ContractError(
                    f"{clean[topic].file} promises valid records on {topic}, and {contract.file} keeps its "
                    "dead letters or its ledger there; give one its own topic"
                )
