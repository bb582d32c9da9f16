"""Judges the messages of one writer for one reader."""

from functools import cached_property

from stream_guard.formats.base import Options, Reading
from stream_guard.formats.draft import Draft
from stream_guard.formats.protobuf._scan import MessagePair, Plan, Runner, judge
from stream_guard.formats.protobuf._values import Decoder, split_fields
from stream_guard.formats.protobuf.encoding import encode_draft
from stream_guard.formats.protobuf.indexes import Unframed
from stream_guard.formats.protobuf.model import Message
from stream_guard.formats.protobuf.plans import Planner, decoder
from stream_guard.formats.protobuf.schema import ProtoSchema
from stream_guard.framing import Framing
from stream_guard.verdict import Fault, Reason


class _Event(MessagePair):
    """With the further plans that repairs need."""

    def __init__(self, written: Message, read: Message, index: bytes, options: Options) -> None:
        self._policies = options.unknown_fields, options.dropped_fields
        prefix = None if options.prefix is None else options.prefix + index
        selected = None if options.selection is None else decoder(read, options.selection)
        super().__init__(written, read, Planner(*self._policies).plan(written, read), prefix, selected)

    @cached_property
    def writer_plan(self) -> Plan:
        return Planner().plan(self.written, None)

    @cached_property
    def draft_decoder(self) -> Decoder:
        return decoder(self.written, keeps_undeclared=True)

    @cached_property
    def draft_plan(self) -> Plan:
        return Planner(*self._policies, for_drafts=True).plan(self.written, self.read)


class _OpenDraft(Draft):
    event: _Event
    body: tuple[bytes, int]


class ProtoResolver:
    """Finds each body's message by its index, and judges it by a plan that is made on first use."""

    def __init__(self, writer: ProtoSchema, reader: ProtoSchema, options: Options) -> None:
        self._indexes = writer.indexes(options.framing)
        self._declared = {each.name: each for each in writer.types.declared}
        self._reader = reader
        self._options = options
        self._repaired = {path[0] for path in options.repaired}
        self._events: dict[Message, _Event | Fault] = {}
        usual = next(filter(reader.event_for, writer.types.declared), writer.events[0])
        self._usual_length = len(self._indexes.of(usual))
        self._usual: dict[bytes, _Event] = {}
        """By index, for those of the usual length."""
        self.run = Runner(self._usual, self._usual_length, self._event).run

    def open(self, data: bytes, start: int, /) -> Draft | Fault:
        found = self._event(data, start)
        if isinstance(found, Fault):
            return found
        event, start = found
        judged = judge(event.writer_plan, event.written, data, start)
        if isinstance(judged, Fault):
            return judged
        draft = _OpenDraft(event.draft_decoder.decode(*judged[1:]), event.read.name)
        draft.event, draft.body = event, judged[1:]
        return draft

    def close(self, draft: Draft, /) -> Reading | Fault:
        assert isinstance(draft, _OpenDraft)
        opened = draft.event.written
        event = self._event_of(self._declared[opened.name])
        assert isinstance(event, _Event)
        edited = {opened.named[name].number for name in self._repaired & opened.named.keys()}
        written = {
            number: piece for number, piece in split_fields(*draft.body).items() if number not in edited
        }
        marked = encode_draft(event.written, event.read, draft.record, written, self._repaired)
        if isinstance(marked, Fault):
            return marked
        scan = event.draft_plan.check(marked, 0)
        if scan.fault:
            return scan.fault
        fields = event.draft_plan.prune(marked, 0)
        record = event.decoder and event.decoder.decode(fields, 0)
        if self._options.framing is Framing.NONE and event.read is not self._reader.events[0]:
            return Unframed.of(event.read, fields), record, event.read.name, scan.warnings
        return (event.prefix or b"") + fields, record, event.read.name, scan.warnings

    def _event(self, data: bytes, start: int) -> tuple[_Event, int] | Fault:
        found = self._indexes.read(data, start, self._reader.event_for)
        if isinstance(found, Fault):
            return found
        written, end = found
        event = self._event_of(written)
        if isinstance(event, Fault):
            return event
        index = data[start:end]
        if len(index) == self._usual_length and type(data) is bytes and not self._indexes.is_ambiguous(index):
            self._usual[index] = event
        return event, end

    def _event_of(self, written: Message) -> _Event | Fault:
        if (event := self._events.get(written)) is None:
            event = self._events[written] = self._match(written)
        return event

    def _match(self, written: Message) -> _Event | Fault:
        if (read := self._reader.event_for(written)) is None:
            return Fault(Reason.TYPE_MISMATCH, "$", other_message(written, self._reader))
        index = self._reader.indexes(self._options.framing).of(read)
        return _Event(written, read, index, self._options)


def other_message(written: Message, reader: ProtoSchema) -> str:
    accepted = " or ".join(event.name for event in reader.events)
    return f"the record is a {written.name}, but the reader expects {accepted}"
