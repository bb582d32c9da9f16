"""The contract: what a topic's readers need, and what to do with records that fall short."""

import re
from collections import Counter
from collections.abc import Iterable
from datetime import timedelta
from glob import glob
from pathlib import Path
from typing import Annotated, Any, Literal, Self, TypeAlias
from uuid import UUID

from pydantic import (
    AfterValidator,
    BaseModel,
    BeforeValidator,
    ConfigDict,
    Field,
    PrivateAttr,
    ValidationInfo,
    WithJsonSchema,
    field_validator,
    model_validator,
)

from stream_guard.framing import Framing, IdKind
from stream_guard.shape import parse_path
from stream_guard.verdict import Reason

FormatName: TypeAlias = Literal["avro", "json", "protobuf", "csv"]
UnknownFields: TypeAlias = Literal["ignore", "warn", "reject"]
DroppedFields: TypeAlias = Literal["default", "warn", "reject"]
OnUnreadable: TypeAlias = Literal["wait", "reject"]
RedactWith: TypeAlias = Literal["drop", "nullify", "hash", "mask"]
Compatibility: TypeAlias = Literal[
    "BACKWARD", "BACKWARD_TRANSITIVE", "BACKWARD_ALL",
    "FORWARD", "FORWARD_TRANSITIVE", "FORWARD_ALL",
    "FULL", "FULL_TRANSITIVE", "FULL_ALL",
    "NONE", "DISABLED",
]  # fmt: skip

_SPAN_PART = r"(\d{1,9}(?:\.\d+)?)\s*(ms|s|m|h|d|w)\s*"
_SECONDS = {"ms": 0.001, "s": 1, "m": 60, "h": 3600, "d": 86_400, "w": 604_800}


def parse_span(text: object) -> timedelta:
    """Read a span of time such as `90s`, `24h` or `1h30m`. Raises ValueError."""
    if not isinstance(text, str) or not re.fullmatch(f"(?:{_SPAN_PART})+", text):
        raise ValueError("write a span of time with its unit, such as 500ms, 60s, 15m, 24h or 7d")
    seconds = sum(float(count) * _SECONDS[unit] for count, unit in re.findall(_SPAN_PART, text))
    if seconds > timedelta.max.total_seconds() / 2:
        raise ValueError("this span of time is too long")
    return timedelta(seconds=seconds)


def _beside_contract(path: Path, info: ValidationInfo) -> Path:
    folder: Path = info.context["folder"] if info.context else Path()
    return folder / path


def _existing(path: Path) -> Path:
    if not path.is_file():
        raise ValueError(f"there is no file {path}; paths are relative to the contract file")
    return path


def _expanded(patterns: tuple[Path, ...], info: ValidationInfo) -> tuple[Path, ...]:
    folder = _beside_contract(Path(), info)
    files: list[Path] = []
    for pattern in patterns:
        matches = sorted(glob(str(pattern), root_dir=folder, recursive=True))  # noqa: PTH207
        if not matches:
            raise ValueError(f"no file matches {pattern}; paths are relative to the contract file")
        files += [folder / match for match in matches if (folder / match).is_file()]
    return tuple(dict.fromkeys(files))


def _topic_name(name: str) -> str:
    if not re.fullmatch(r"[A-Za-z0-9._-]{1,249}", name) or name in (".", ".."):
        raise ValueError("a Kafka topic's name is 1 to 249 letters, digits, dots, dashes and underscores")
    return name


def _contract_name(name: str) -> str:
    if not re.fullmatch(r"[A-Za-z0-9][A-Za-z0-9._-]{0,99}", name):
        raise ValueError("a name is up to 100 ASCII letters, digits, dots, dashes and underscores")
    return name


def _schema_id(value: object) -> int | UUID:
    text = str(value)
    if re.fullmatch("[0-9]{1,10}", text) and int(text) < 2**31:
        return int(text)
    try:
        return UUID(text)
    except ValueError:
        raise ValueError("an id is a whole number from 0 to 2147483647, or a UUID") from None


def _field_path(text: str) -> str:
    parse_path(text)
    return text.removeprefix("$.")


def _rooted(path: str) -> str:
    return path if path.startswith("$") else f"$.{path}"


def _one_or_many(value: object) -> object:
    if value is None:
        return ()
    return [value] if isinstance(value, str) else value


def _refuse_repeats(what: str, names: Iterable[object]) -> None:
    for name, count in Counter(names).items():
        if count > 1 and name is not None:
            raise ValueError(f"the {what} {name} is used twice; give each its own")


Many = BeforeValidator(_one_or_many)
Span = Annotated[timedelta, BeforeValidator(parse_span), WithJsonSchema({"type": "string"})]
Location = Annotated[Path, AfterValidator(_beside_contract)]
File = Annotated[Location, AfterValidator(_existing)]
Files = Annotated[tuple[Path, ...], Many, AfterValidator(_expanded)]
Name = Annotated[str, Field(min_length=1, max_length=200)]
Line = Annotated[str, Field(max_length=500), AfterValidator(lambda text: " ".join(text.split()))]
Names = Annotated[tuple[Name, ...], Many]
Topic = Annotated[str, AfterValidator(_topic_name)]
FieldName = Annotated[str, AfterValidator(_field_path)]
Id = Annotated[int | UUID, BeforeValidator(_schema_id)]
Share = Annotated[float, Field(gt=0, le=1)]


class Section(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True, coerce_numbers_to_str=True, defer_build=True)


class Topics(Section):
    raw: Topic = Field(description="What producers write to.")
    clean: Topic = Field(default="", description="Where valid records go. Only `mode: watch` does without.")
    dead_letter: Topic = Field(
        default="", description="Where rejected records go. Only `mode: watch` does without."
    )
    ledger: Topic = Field(
        default="", description="What was replayed or discarded. Default: DEAD_LETTER.ledger."
    )

    @model_validator(mode="before")
    @classmethod
    def _default_ledger(cls, data: Any) -> Any:
        if isinstance(data, dict) and "dead_letter" in data:
            return {"ledger": f"{data['dead_letter']}.ledger", **data}
        return data

    @property
    def absent(self) -> str | None:
        """The first destination that is not named. Its name is then empty."""
        return next((key for key in ("clean", "dead_letter") if not getattr(self, key)), None)


class Version(Section):
    """A schema that producers write."""

    file: File
    id: Id | None = Field(default=None, description="Its id in messages. Ignored when a registry is used.")
    content_id: Annotated[int, Field(ge=0, lt=2**31)] | None = Field(
        default=None, description="Its content id in Apicurio. With it, `id` is its global id only."
    )
    references: Files = Field(default=(), description="Files or globs that hold the types it refers to.")
    message: Name | None = Field(
        default=None, description="The Protobuf message of unframed records and samples."
    )
    samples: Annotated[tuple[Location, ...], Many] = Field(
        default=(), description="Records for `check` to try."
    )


class Reader(Section):
    """A pinned schema: a file, or one version of a registry subject."""

    file: File | None = None
    references: Files = ()
    message: Name | None = Field(
        default=None, description="The Protobuf messages to read, comma-separated. Default: the first."
    )
    subject: Name | None = None
    version: Annotated[int, Field(ge=1)] | None = None

    @model_validator(mode="before")
    @classmethod
    def _from_file_name(cls, data: Any) -> Any:
        return {"file": data} if isinstance(data, str) else data

    @field_validator("version", mode="before")
    @classmethod
    def _pinned(cls, version: Any) -> Any:
        if version == "latest":
            raise ValueError("a reader is pinned and never follows the producers; give a version number")
        return version

    @model_validator(mode="after")
    def _one_source(self) -> Self:
        if (self.file is None) == (self.subject is None) or (self.subject is None) != (self.version is None):
            raise ValueError("a reader is either a file, or a subject with a version")
        return self


Versions = Annotated[tuple[Version, ...], Many]


class Key(Section):
    """What a message's key must be. Keys are judged, never re-encoded."""

    required: bool = False
    format: FormatName | Literal["string"] | None = Field(
        default=None, description="Default: the contract's format. `string` is plain UTF-8 text."
    )
    framing: Framing | None = None
    schemas: Versions = ()
    subjects: Names = ()
    reader: Reader | None = Field(default=None, description="Default: the last of the key's schemas.")

    @model_validator(mode="after")
    def _text_has_no_schema(self) -> Self:
        framed = self.framing not in (None, Framing.NONE)
        if self.format == "string" and (framed or self.schemas or self.subjects or self.reader):
            raise ValueError("a key of `format: string` is plain text, with no framing, schema or subject")
        return self


class Apicurio(Section):
    """For serializers that do not run with Apicurio's defaults."""

    id: IdKind | None = Field(
        default=None,
        description="What an id before the body is. Default: contentId in 4 bytes, globalId in 8.",
    )
    id_bytes: Literal[4, 8] | None = Field(default=None, description="Default: told from the id itself.")
    type_ref: bool = Field(default=True, description="Whether a Protobuf body opens with its message's name.")


class Rule(Section):
    name: Name
    expr: str = Field(
        description="CEL over `record`, `key`, `headers` and `received_at`; true if all is well."
    )
    message: Line | None = Field(default=None, description="The detail of a record that fails it.")
    on_fail: Literal["reject", "warn"] = "reject"
    types: Names = Field(default=(), description="The event types that it applies to. Default: all.")


class MustReject(Section):
    """Bad records, of which `check` demands that the guard reject each."""

    samples: Location
    reason: Reason | None = None
    rule: Name | None = None
    path: Annotated[str, AfterValidator(_rooted)] | None = None
    writer: Location | None = Field(default=None, description="Their version. Default: the likeliest.")
    messages: bool = Field(default=False, description="The file holds whole messages, with keys and headers.")

    @model_validator(mode="before")
    @classmethod
    def _from_file_name(cls, data: Any) -> Any:
        return {"samples": data} if isinstance(data, str) else data

    @model_validator(mode="after")
    def _one_writer(self) -> Self:
        if self.messages and self.writer:
            raise ValueError("Kafka messages name their own writer; leave out `writer`")
        return self


class Repair(Section):
    field: FieldName = Field(description="The reader's field, such as after.items[*].qty.")
    cast: bool = Field(default=False, description="Convert to the reader's type, exactly or not at all.")
    rename_from: Name | None = Field(default=None, description="The field's name in the written record.")
    set: str | None = Field(default=None, description="A CEL expression over the record as written.")
    when: Literal["always", "missing", "is_null"] = "always"
    choice: str | None = Field(default=None, description="make_cols, make_struct or project:TYPE.")
    writers: Files = Field(default=(), description="The writer schemas that it applies to. Default: all.")
    types: Names = Field(default=(), description="The event types that it applies to. Default: all.")

    @field_validator("set", mode="before")
    @classmethod
    def _boolean_as_cel(cls, value: Any) -> Any:
        return str(value).lower() if isinstance(value, bool) else value

    @model_validator(mode="after")
    def _one_action(self) -> Self:
        actions = [self.cast, self.rename_from is not None, self.set is not None, self.choice is not None]
        if sum(actions) != 1:
            raise ValueError(
                "a repair has exactly one of cast, rename_from, set and choice; list one for each"
            )
        if "when" in self.model_fields_set and self.set is None:
            raise ValueError("`when` goes with `set` only")
        if self.choice is not None and not re.fullmatch(r"make_cols|make_struct|project:\s*\S+", self.choice):
            raise ValueError("choice is make_cols, make_struct or project:TYPE")
        return self


class Redaction(Section):
    field: FieldName = Field(description="The reader's field, such as people[*].mail.")
    action: RedactWith = Field(alias="with")


class EventType(Section):
    header: Name = Field(description="The header that names the record's type, such as ce_type.")
    values: dict[str, Name] = Field(
        default={}, description="The reader's type for each value of the header that is not its name."
    )


class EventTime(Section):
    field: FieldName
    max_lateness: Span | None = Field(
        default=None, description="Measured against the record's Kafka timestamp."
    )
    on_late: Literal["warn", "reject"] = "warn"


class PauseWhen(Section):
    reject_ratio: Share
    window: Span = timedelta(seconds=60)
    min_records: Annotated[int, Field(ge=1)] = 1000


class Replay(Section):
    on_change: bool = Field(
        default=False, description="A guard that loads the contract replays the dead letters that now pass."
    )
    rate: Annotated[float, Field(ge=1, le=1e9)] = Field(
        default=1000, description="The most records a second that one process replays by itself."
    )


class Alerts(Section):
    """The thresholds of this contract's Prometheus alerts."""

    reject_ratio: Annotated[float, Field(ge=0, le=1)] = Field(
        default=0.05, description="The share of rejected records above which it alerts. 1 never does."
    )
    min_records: Annotated[int, Field(ge=1, le=2**53)] = Field(
        default=100, description="The fewest records in 5 minutes for which that share counts."
    )
    pending_for: Span = Field(default=timedelta(days=1), description="How long a dead letter may be pending.")
    expires_within: Span = Field(
        default=timedelta(days=3), description="How long before retention may delete a pending one."
    )


class DriftThresholds(Section):
    """How far each statistic may move from the baseline before it is flagged."""

    distribution: Share = 0.2
    null_rate: Share = 0.1
    distinct: Share = 0.5
    hot_key_share: Share = 0.2
    partition_skew: Share = 0.2
    lateness: Share = 0.3


class Drift(Section):
    baseline: Location = Field(description="The file that `profile` writes.")
    fields: Annotated[tuple[FieldName, ...], Many] = ()
    thresholds: DriftThresholds = DriftThresholds()
    window: Span = timedelta(minutes=5)
    min_records: Annotated[int, Field(ge=1)] = 200


class Producer(Section):
    name: Name
    owner: Name | None = None
    reads: Names = ()


class Consumer(Section):
    name: Name
    owner: Name | None = None
    group: Name | None = None
    reader: Reader | None = None
    writes: Names = ()
    topic: Topic | None = Field(
        default=None, description="Makes it a view: each record, in its reader's shape."
    )
    id: Id | None = Field(
        default=None, description="The id that a view's records carry when no registry is used."
    )

    @model_validator(mode="after")
    def _view_has_reader(self) -> Self:
        if self.topic and not self.reader:
            raise ValueError("a consumer with a topic is a view, and needs a reader")
        return self


class Contract(Section):
    """A stream-guard contract."""

    version: Literal[1] = Field(description="The version of this file's format.")
    name: Annotated[str, AfterValidator(_contract_name)]
    owner: Name | None = None
    format: FormatName
    topics: Topics
    schemas: Versions = Field(default=(), description="The versions that producers write, oldest first.")
    reader: Reader
    subjects: Names = Field(
        default=(), description="The subjects that writers must be in. Default: RAW-value."
    )
    framing: Framing = Field(default=Framing.CONFLUENT, description="Default: none for json and csv.")
    apicurio: Apicurio = Apicurio()
    on_unreadable_schema: OnUnreadable = Field(
        default="wait", description="For records of a registered schema that the guard cannot judge by."
    )
    output: Literal["original", "reader"] = "original"
    mode: Literal["enforce", "observe", "watch"] = "enforce"
    unknown_fields: UnknownFields = "ignore"
    dropped_fields: DroppedFields = Field(
        default="default", description="For a later writer that lacks a field which a default would fill."
    )
    tombstones: Literal["pass", "reject"] = "pass"
    cdc: Literal["debezium"] | None = Field(
        default=None, description="Debezium's change events. Implies `order` and `dropped_fields`."
    )
    key: Key = Key()
    order: Literal["none", "per_key"] = Field(
        default="none", description="With per_key, a key's later records wait behind its dead letter."
    )
    replay: Replay = Replay()
    compatibility: Compatibility = "BACKWARD"
    open_content: Literal["strict", "lenient"] = Field(
        default="strict", description="With lenient, an open JSON object may gain an optional property."
    )
    must_reject: Annotated[tuple[MustReject, ...], Many] = ()
    rules: Annotated[tuple[Rule, ...], Many] = ()
    repairs: Annotated[tuple[Repair, ...], Many] = ()
    redact: Annotated[tuple[Redaction, ...], Many] = ()
    event_type: EventType | None = None
    event_time: EventTime | None = None
    pause_when: PauseWhen | None = None
    alerts: Alerts = Alerts()
    producer_header: Line | None = Field(
        default=None, description="The header that names the producer. `dlq summary` shows its values."
    )
    drift: Drift | None = None
    producers: Annotated[tuple[Producer, ...], Many] = ()
    consumers: Annotated[tuple[Consumer, ...], Many] = ()

    _file: Path = PrivateAttr(Path("contract.yaml"))

    def model_post_init(self, context: Any) -> None:
        if context:
            self._file = context["file"]

    @property
    def file(self) -> Path:
        return self._file

    @property
    def views(self) -> tuple[Consumer, ...]:
        return tuple(consumer for consumer in self.consumers if consumer.topic)

    @property
    def mirrors(self) -> list[str]:
        """The topics that get valid records, each in its raw partition: the clean one, then the views."""
        return [topic for topic in (self.topics.clean, *(view.topic for view in self.views)) if topic]

    @property
    def destination_topics(self) -> list[str]:
        return [*self.mirrors, self.topics.dead_letter]

    @property
    def written_topics(self) -> list[str]:
        """Those that `run` writes records to."""
        return [] if self.mode == "watch" else self.destination_topics

    @property
    def holds_keys(self) -> bool:
        """Whether `run` keeps records back. It does not while it only observes or watches."""
        return self.order == "per_key" and self.mode == "enforce"

    @property
    def replays_on_change(self) -> bool:
        return self.replay.on_change and self.mode != "watch"

    @property
    def value_part(self) -> "Part":
        return Part(
            name="value",
            format=self.format,
            framing=self.framing,
            schemas=self.schemas,
            subjects=self.subjects or (f"{self.topics.raw}-value",),
            reader=self.reader,
            apicurio=self.apicurio,
            on_unreadable_schema=self.on_unreadable_schema,
        )

    @property
    def key_part(self) -> "Part | None":
        """None if the key has no schema: it is plain text, or the contract leaves its content alone."""
        key = self.key
        if key.format == "string" or not key.model_fields_set - {"required"}:
            return None
        format_name = key.format or self.format
        inherited = self.framing if format_name == self.format else default_framing(format_name)
        return Part(
            name="key",
            format=format_name,
            framing=key.framing or inherited,
            schemas=key.schemas,
            subjects=key.subjects or (f"{self.topics.raw}-key",),
            reader=key.reader,
            apicurio=self.apicurio,
            on_unreadable_schema=self.on_unreadable_schema,
        )

    @field_validator("version", mode="before")
    @classmethod
    def _known_version(cls, version: Any) -> Any:
        if str(version) not in ("1", "1.0"):
            raise ValueError(
                "this is the file's format, and must be 1; a later one needs a newer stream-guard"
            )
        return 1

    @model_validator(mode="before")
    @classmethod
    def _default_framing(cls, data: Any) -> Any:
        return {"framing": default_framing(data.get("format")), **data} if isinstance(data, dict) else data

    @model_validator(mode="before")
    @classmethod
    def _defaults_of_cdc(cls, data: Any) -> Any:
        if isinstance(data, dict) and data.get("cdc"):
            return {"order": "per_key", "dropped_fields": "reject", **data}
        return data

    @model_validator(mode="after")
    def _consistent(self) -> Self:
        if self.format == "csv" and self.cdc:
            raise ValueError("Debezium writes no CSV; use avro, protobuf or json, or remove `cdc`")
        if self.format == "csv" and self.dropped_fields != "default":
            raise ValueError(
                "a CSV row does not tell a dropped column from an empty cell; "
                "list the column under the reader's `required`, and remove `dropped_fields`"
            )
        if self.repairs and self.output != "reader":
            raise ValueError("repairs change a record's bytes, so they need `output: reader`")
        if self.redact and self.mode == "observe":
            raise ValueError(
                "`mode: observe` forwards every record as it came, so `redact` would hide nothing; "
                "use `mode: watch`, which writes no record, or `mode: enforce`"
            )
        if self.redact and self.output != "reader":
            raise ValueError("`redact` changes a record's bytes, so it needs `output: reader`")
        _refuse_repeats("redacted field", (each.field for each in self.redact))
        _refuse_repeats("rule name", (rule.name for rule in self.rules))
        _refuse_repeats("consumer name", (consumer.name for consumer in self.consumers))
        if self.mode != "watch" and (absent := self.topics.absent):
            raise ValueError(
                f"topics: the key `{absent}` is required; add it, or write no records with `mode: watch`"
            )
        topics = [*filter(None, self.topics.model_dump().values()), *(view.topic for view in self.views)]
        if topics.count(self.topics.raw) > 1:
            raise ValueError(f"the topics form a loop: {self.topics.raw} is read and written; rename one")
        _refuse_repeats("topic", topics)
        parts = list(filter(None, (self.value_part, self.key_part)))
        if self.apicurio != Apicurio() and all(part.framing is not Framing.APICURIO for part in parts):
            raise ValueError("the key `apicurio` goes with `framing: apicurio`; add that, or remove the key")
        for part in parts:
            _refuse_repeats(f"{part.name} schema id", (version.id for version in part.schemas))
            _refuse_repeats(f"{part.name} content id", (version.content_id for version in part.schemas))
            if part.framing is Framing.SINGLE_OBJECT and part.format != "avro":
                raise ValueError("single_object framing is Avro's; use confluent, apicurio, glue or none")
            if part.framing is Framing.CONNECT_JSON and part.format != "json":
                raise ValueError("connect_json framing is JSON's; write `format: json`")
        return self


class Part(Section):
    """How one half of a message, its key or its value, is written and read."""

    name: Literal["key", "value"]
    format: FormatName
    framing: Framing
    schemas: tuple[Version, ...]
    subjects: tuple[str, ...]
    reader: Reader | None
    apicurio: Apicurio = Apicurio()
    on_unreadable_schema: OnUnreadable = "wait"


def default_framing(format_name: object) -> Framing:
    return Framing.NONE if format_name in ("json", "csv") else Framing.CONFLUENT
