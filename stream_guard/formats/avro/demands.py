"""Wraps a value's node in the test of a demand."""

from stream_guard.formats.avro import interpreter as nodes
from stream_guard.formats.avro.interpreter import Node
from stream_guard.formats.avro.model import Type
from stream_guard.formats.demand import Demand, Span

_LONGS = Span(-(2**63), 2**63 - 1)


def tested(node: Node, written: Type, taker: Type, demand: Demand) -> Node:
    """Neither type is a union. A pair whose bytes do not plainly show the value is always doubted."""
    if written.kind == "null":
        return node if demand.takes_null else nodes.Tested(node)
    if not demand.tests_value:
        return node
    if isinstance(node, nodes.Enum):
        symbols = (None if index is None else taker.symbols[index] for index in node.indexes)
        taken = frozenset(at for at, each in enumerate(symbols) if each and demand.takes_text(each))
        return nodes.TestedInteger(node, *_LONGS, taken)
    if written.kind in ("float", "double") and demand.number:
        return nodes.TestedReal(node, *demand.number)
    least, most = _LONGS & (demand.number or demand.size or Span())
    if least > most:
        return nodes.Tested(node)
    match taker.kind:
        case "int" | "long":
            return nodes.TestedInteger(node, least, most, demand.among, demand.excluded)
        case "string":
            return nodes.TestedText(node, least, most, _encoded(demand.among), _encoded(demand.excluded))
        case "bytes":
            return nodes.TestedBytes(node, least, most)
        case "array":
            return nodes.TestedArray(node, least, most)
    return nodes.Tested(node)


def _encoded(texts: frozenset[int | str] | None) -> frozenset[bytes] | None:
    return None if texts is None else frozenset(str(each).encode() for each in texts)
