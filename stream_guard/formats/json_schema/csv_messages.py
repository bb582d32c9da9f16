"""Judges CSV messages: a header and any number of rows, which pass or fail together."""

import io
from collections.abc import Callable
from functools import cached_property
from typing import Any, Literal

from stream_guard.errors import ContractError
from stream_guard.formats.base import Options, Reading, Source
from stream_guard.formats.draft import Draft, Repaired
from stream_guard.formats.json_schema._scan import cell_may_pass_limit, csv_is_too_large
from stream_guard.formats.json_schema.cells import ambiguity
from stream_guard.formats.json_schema.flaws import as_fault
from stream_guard.formats.json_schema.header import Header
from stream_guard.formats.json_schema.judge import Judge
from stream_guard.formats.json_schema.repaired import without_marks
from stream_guard.formats.json_schema.schema import JsonSchema
from stream_guard.formats.json_schema.table import Columns, Row, Table, write_csv
from stream_guard.formats.json_schema.text import Flaw, dump, load, with_integers
from stream_guard.framing import Framing
from stream_guard.shape import EACH, Rows
from stream_guard.verdict import MAX_ITEMS, Fault, Reason

_NOT_UTF8 = Flaw(Reason.MALFORMED_PAYLOAD, None, "the CSV is not UTF-8 text; save it as UTF-8")
_TOO_LARGE = Flaw(Reason.LIMIT_EXCEEDED, None, f"the CSV has more than {MAX_ITEMS:,} rows or columns")


class CsvSchema(JsonSchema):
    """A JSON Schema of one row."""

    def __init__(self, source: Source, role: Literal["writer", "reader"]) -> None:
        super().__init__(source, role)
        if not any("object" in variant.types for variant in self.runnable.variants):
            raise ContractError(f"{source.origin} must describe one row of the CSV, as `type: object`")

    @cached_property
    def _columns(self) -> Columns:
        return Columns([self.shape])

    def encode(self, sample: Any, framing: Framing) -> bytes | Fault:
        """A sample is one row, or a list of rows."""
        rows = sample if isinstance(sample, list) else [sample]
        if not all(isinstance(row, dict) for row in rows):
            return Fault(Reason.TYPE_MISMATCH, "$", "a row of CSV is an object of named cells")
        body = _written(rows, [] if any(rows) else list(self._columns.declared))
        return as_fault(body, ()) if isinstance(body, Flaw) else body

    def decode(self, data: bytes, start: int, framing: Framing) -> tuple[Any, Fault | None]:
        table = _table(data[start:], self._columns)
        if isinstance(table, Flaw):
            return None, as_fault(table, [self.runnable])
        rows = Rows()
        for _, row in table.rows():
            if isinstance(row, Flaw):
                return rows, _in_row(as_fault(row, [self.runnable]), len(rows))
            rows.append(row)
        return rows, None


class CsvResolver:
    """Types the cells of each row, and hands the row to the judge that JSON has."""

    def __init__(self, writer: JsonSchema | None, reader: JsonSchema, options: Options) -> None:
        self._judge = Judge(writer, reader, options)
        self._options = options
        shapes = [schema.shape for schema in (writer, reader) if schema]
        self._repaired = {path[0] for path in options.repaired if path}
        self._columns = Columns(shapes, self._repaired, options.renamed)
        self._reader_columns = Columns([reader.shape])

    def run(self, data: bytes, start: int, /) -> Reading | Fault:
        options, judge = self._options, self._judge
        read = self._read(data[start:], judge.view if options.project else self._checked)
        if isinstance(read, Fault):
            return read
        header, rows = read
        if not rows and (fault := self._lacking(header)):
            return fault
        if options.project:
            return self._rewritten(rows, [name for name in header.columns if self._is_kept(name)])
        if not rows and (absent := [name for name in judge.reader.required if name not in header.columns]):
            # Repairs would have given each row these columns.
            return self._rewritten(rows, [*header.columns, *absent])
        return self._reading(data if options.prefix is None else options.prefix + data[start:], rows)

    def open(self, data: bytes, start: int, /) -> Draft | Fault:
        read = self._read(data[start:], lambda row: self._judge.as_written(row) or row)
        return read if isinstance(read, Fault) else Draft(read[1], self._event_type(read[1]))

    def close(self, draft: Draft, /) -> Reading | Fault:
        rows = Rows()
        for index, marked in enumerate(draft.record):
            row = without_marks(marked)
            if flaw := row if isinstance(row, Flaw) else self._judge.as_read(row, marked):
                return self._fault(flaw, index, row)
            rows.append(row)
        return self._rewritten(rows, [])

    def _checked(self, row: Row) -> Row | Flaw:
        return self._judge.whole(row) or row

    def _read(self, body: bytes, check: Callable[[Row], Any]) -> tuple[Header, Rows] | Fault:
        if cell_may_pass_limit(body) and (fault := self._past_a_limit(body)):
            return fault
        table = _table(body, self._columns)
        if isinstance(table, Flaw):
            return self._judge.fault(table)
        assert isinstance(table.header, Header)
        rows = Rows()
        for _, row in table.rows():
            checked = row if isinstance(row, Flaw) else check(row)
            if isinstance(checked, Flaw):
                return self._fault(checked, len(rows), row, table.header)
            rows.append(checked)
        return table.header, rows

    def _past_a_limit(self, body: bytes) -> Fault | None:
        """As in JSON, limits come before all else, so that a refusal does not wait for a million rows."""
        table = _table(body, self._columns)
        if isinstance(table, Flaw) or not (found := table.first_past_a_limit()):
            return None
        assert isinstance(table.header, Header)
        index, flaw = found
        return self._fault(flaw, index, flaw, table.header)

    def _rewritten(self, rows: Rows, first_columns: list[str]) -> Reading | Fault:
        body = _written(rows, first_columns)
        if isinstance(body, Flaw):
            return self._judge.fault(body)
        # An empty cell stands for null, "" and absent alike, so judge the rows as they will be read.
        table = Table(io.StringIO(body.decode(), newline=""), self._reader_columns)
        for index, (_, row) in enumerate(table.rows()):
            if flaw := row if isinstance(row, Flaw) else self._judge.as_read(row, Repaired(row)):
                return self._fault(flaw, index, row)
        return self._reading((self._options.prefix or b"") + body, rows)

    def _reading(self, message: bytes, rows: Rows) -> Reading:
        warnings: dict[str | None, Fault] = {}
        for index, row in enumerate(rows):
            for warning in self._judge.warnings(row):
                if warning.path not in warnings:
                    warnings[warning.path] = _in_row(warning, index)
        if self._options.selection is None:
            return message, None, None, tuple(warnings.values())
        return message, Rows(map(with_integers, rows)), self._event_type(rows), tuple(warnings.values())

    def _event_type(self, rows: Rows) -> str | None:
        names = set(map(self._judge.event_type, rows))
        return names.pop() if len(names) == 1 else None

    def _is_kept(self, column: str) -> bool:
        return self._judge.reader.everything.knows(column)

    def _lacking(self, header: Header) -> Fault | None:
        """Without this, any one line of text would pass as a header with no rows."""
        for name in self._judge.reader.required:
            if name not in header.columns and name not in self._repaired:
                return Fault(Reason.MISSING_FIELD, f"$.{name}", f"the header has no column {name}")
        if self._columns.declared and not any(map(self._columns.names.matches, header.columns)):
            return Fault(Reason.MALFORMED_PAYLOAD, None, "the first line names none of the schema's columns")
        return None

    def _fault(self, flaw: Flaw, index: int, row: Row | Flaw, header: Header | None = None) -> Fault:
        fault = self._judge.fault(flaw)
        if not flaw.steps:
            return _in_row(fault, index)
        column = str(flaw.steps[0])
        cell = None if isinstance(row, Flaw) else row.get(column)
        detail = fault.detail
        if flaw.reason is Reason.MISSING_FIELD and header and len(flaw.steps) == 1:
            detail = "the cell is empty" if column in header.columns else "the header has no such column"
        elif flaw.reason is Reason.TYPE_MISMATCH and isinstance(cell, str) and (why := ambiguity(cell)):
            detail = f"{detail}: {why}"
        if (fault.path or "").startswith(f"${EACH}"):
            column = str(header.columns.index(column) + 1) if header else "without a declared name"
        return _in_row(fault._replace(detail=detail), index, f", column {column}")


def _table(body: bytes, columns: Columns) -> Table | Flaw:
    if csv_is_too_large(body):
        return _TOO_LARGE
    try:
        text = body.decode("utf-8-sig")
    except UnicodeDecodeError:
        return _NOT_UTF8
    table = Table(io.StringIO(text, newline=""), columns)
    return table.header if isinstance(table.header, Flaw) else table


def _written(rows: list[Row], first_columns: list[str]) -> bytes | Flaw:
    """Values that JSON could not hold, or that pass a limit, have no place in a cell either."""
    text = dump(rows)
    flaw = text if isinstance(text, Flaw) else load(text)
    return flaw if isinstance(flaw, Flaw) else write_csv(rows, first_columns)


def _in_row(fault: Fault, index: int, column: str = "") -> Fault:
    def moved(path: str) -> str:
        return f"$[{index}]{path[1:]}"

    return fault._replace(
        path=moved(fault.path or "$"),
        detail=f"row {index + 1}{column}: {fault.detail}",
        revealed_path=fault.revealed_path and moved(fault.revealed_path),
    )
