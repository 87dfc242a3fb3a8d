"""Debezium's change events: each becomes the row that it leaves, or a deletion."""

import base64
from collections.abc import Collection, Iterator, Sequence
from hashlib import md5
from typing import Any, NamedTuple
from uuid import UUID

import polars as pl

from intakt import limits
from intakt.errors import InputError
from intakt.formats.segment import connect_types
from intakt.formats.segment.connect_types import ConnectSchema, UnreadableError
from intakt.formats.segment.file import Message
from intakt.formats.segment.framing import Framing, Unframed
from intakt.formats.segment.keys import field_among
from intakt.formats.segment.schemas import AVRO_FAULTS, AvroSchema
from intakt.formats.segment.values import parsed, skip
from intakt.schema import jsontext
from intakt.schema.batch import PRESENT, SEPARATOR, Batch, Values
from intakt.schema.objects import BATCH_ROWS, as_json, batch_of
from intakt.schema.options import MessageColumns
from intakt.schema.reading import Reading

UNAVAILABLE = "__debezium_unavailable_value"
# What stands for a large value that an update left alone, in a column of text, bytes, arrays or hstore.
_PLACEHOLDERS = [
    UNAVAILABLE,
    UNAVAILABLE.encode(),
    base64.b64encode(UNAVAILABLE.encode()).decode(),
    [UNAVAILABLE],
    [UNAVAILABLE.encode()],
    [base64.b64encode(UNAVAILABLE.encode()).decode()],
    list(UNAVAILABLE.encode()),
    [str(byte) for byte in UNAVAILABLE.encode()],
    [str(UUID(bytes=md5(UNAVAILABLE.encode(), usedforsecurity=False).digest(), version=3))],
    {UNAVAILABLE: UNAVAILABLE},
    f'{{"{UNAVAILABLE}":"{UNAVAILABLE}"}}',
]
FEWEST_STRANGERS = 3


class _Struct(NamedTuple):
    values: dict[str, Any]
    schemas: dict[str, ConnectSchema] | None
    """Of its fields. None where the events come without."""


class _Change(NamedTuple):
    position: int
    record: dict[str, Any]
    is_deletion: bool
    unchanged: list[str]


class ChangeEvents:
    def __init__(self, framing: Framing, wanted: MessageColumns, reading: Reading) -> None:
        self._framing, self._wanted, self._reading = framing, wanted, reading
        self._is_replay = reading.options.extra_rows is not None
        self._declared: dict[str, str | None] = {}
        self._undeclared: dict[str, list[Any]] = {}
        self._avro: dict[AvroSchema, ConnectSchema] = {}
        self._strangers = 0

    def batches(self, messages: Sequence[Message], gone: Collection[int]) -> Iterator[Batch]:
        numbered = (each for each in enumerate(messages, start=1) if each[0] not in gone)
        changes = [change for each in numbered if (change := self._change(*each))]
        if not self._is_replay:
            self._ask_about_doubts(has_changes=bool(changes))
        # All of a delivery's rows list their fields, or none does.
        lists_fields = self._reading.options.lists_fields or any(change.unchanged for change in changes)
        for start in range(0, len(changes), BATCH_ROWS):
            part = changes[start : start + BATCH_ROWS]
            batch = batch_of([each.position for each in part], [each.record for each in part], self._reading)
            columns = [values for values in batch.columns if values.field != PRESENT]
            if lists_fields:
                stated = [[field for field in each.record if field not in each.unchanged] for each in part]
                columns.append(Values(PRESENT, "text", pl.Series([SEPARATOR.join(["", *each, ""]) for each in stated])))
            yield Batch(batch.positions, columns, pl.Series([each.is_deletion for each in part]))

    def _change(self, position: int, message: Message) -> _Change | None:
        key = self._key(message.key)
        if message.value is None:
            return self._deletion(position, key)
        is_too_large = len(message.value) > limits.RECORD_BYTES
        event = "too_large" if is_too_large else self._struct(self._framing.open(message.value))
        if not isinstance(event, str):
            operation, before, after = event.values.get("op"), _part(event, "before"), _part(event, "after")
            if operation == "d" and (before or key):
                return self._deletion(position, key or before)
            if operation in ("c", "r", "u") and after:
                return self._row(position, after, before, is_update=operation == "u")
            if operation == "t" and self._reading.options.change_truncates != "skip":
                raise InputError(
                    f"message {position} says that its table was truncated, and names no records. If the dataset "
                    "should be emptied too, withdraw the feed's earlier deliveries. Then retry with the option "
                    "change_truncates=skip."
                )
            self._strangers += operation is None and "ts_ms" not in event.values  # a heartbeat has only that
            event = "truncate" if operation == "t" else "not_a_change_event"
        skip(self._reading, position, event, message.value)
        return None

    def _row(self, position: int, after: _Struct, before: _Struct | None, *, is_update: bool) -> _Change:
        record, unchanged = {}, []
        for field, value in after.values.items():
            if _is_placeholder(value):
                value = before.values.get(field) if before else None
                if value is None or _is_placeholder(value):
                    value = None
                    if is_update:
                        unchanged.append(field)
                    else:  # the key has changed, and the value went with the old one
                        self._reading.skip_value(position, field, "unavailable_value", UNAVAILABLE)
            record[field] = self._value(position, field, value, after)
        return _Change(position, record, False, unchanged)

    def _deletion(self, position: int, named: _Struct | None) -> _Change:
        fields = [field for names in self._wanted.key if named and (field := field_among(names, named.values))]
        record = {field: self._value(position, field, named.values[field], named) for field in fields} if named else {}
        return _Change(position, record, True, [])

    def _key(self, key: bytes | None) -> _Struct | None:
        found = self._struct(self._framing.open_key(key) or (None, key)) if key else None
        if not isinstance(found, _Struct):
            return None
        own = {field_among(names, found.values) for names in self._wanted.key}
        if own and own != found.values.keys() and not self._is_replay:
            raise InputError(
                f"the events' key is {', '.join(found.values)}, and only that names a deleted row. "
                "Give the dataset the same key."
            )
        return found

    def _struct(self, found: Unframed | str) -> _Struct | str:
        """A text is the reason of a skip."""
        if isinstance(found, str):
            return found
        schema, data = found
        if isinstance(schema, AvroSchema):
            try:
                value, end = schema.decoder.value_from(data, 0)
            except AVRO_FAULTS:
                return schema.fault
            if schema not in self._avro:
                self._avro[schema] = connect_types.from_avro(schema.decoder.schema)
            is_sound = end == len(data) and isinstance(value, dict)
            return _Struct(value, _field_schemas(self._avro[schema])) if is_sound else schema.fault
        if schema:
            raise InputError(
                "change events are read in JSON and Avro, and these are in Protobuf. Use another converter."
            )
        try:
            value = parsed(data.decode())
        except UnicodeDecodeError:
            return "not_utf8"
        if isinstance(value, dict) and value.keys() == {"schema", "payload"} and isinstance(value["payload"], dict):
            return _Struct(value["payload"], _field_schemas(value["schema"]))
        return value if isinstance(value, str) else _Struct(value, None)

    def _value(self, position: int, field: str, value: Any, struct: _Struct) -> Any:
        if value is None:
            return None
        try:
            if struct.schemas is not None:
                return connect_types.by_schema(value, struct.schemas.get(field, {}))
            if field not in self._declared:
                types = (type_ for names, type_ in self._wanted.types if field_among(names, [field]))
                self._declared[field] = next(types, None)
            if self._declared[field] is None:
                self._undeclared.setdefault(field, []).append(value)
            return connect_types.by_declared_type(value, self._declared[field], self._reading.options.change_time_unit)
        except (ValueError, TypeError, KeyError, AttributeError, ArithmeticError, InputError) as error:
            reason = error.args[0] if isinstance(error, UnreadableError) else "wrongly_encoded"
            text = value if isinstance(value, str) else jsontext.dumps(as_json(value), as_found=True)
            self._reading.skip_value(position, field, reason, text)
            return None

    def _ask_about_doubts(self, *, has_changes: bool) -> None:
        if not has_changes and self._strangers >= FEWEST_STRANGERS:
            raise InputError(
                "none of its messages is a change event with `op` and `after`. If a transform has unwrapped them, "
                "take the option change_events away."
            )
        doubted = {
            field: each[0] for field, each in self._undeclared.items() if connect_types.looks_encoded(field, each)
        }
        if doubted:
            shown = ", ".join(f"{field} ({value})" for field, value in doubted.items())
            raise InputError(
                f"these events have no schema, and {shown} may be in Debezium's encoding. Declare the type that each "
                "has in the source, such as numeric(8,2), date, timestamp, text or bigint, and retry."
            )


def _part(event: _Struct, name: str) -> _Struct | None:
    if not isinstance(values := event.values.get(name), dict):
        return None
    return _Struct(values, None if event.schemas is None else _field_schemas(event.schemas.get(name)))


def _field_schemas(schema: Any) -> dict[str, ConnectSchema] | None:
    fields = schema.get("fields") if isinstance(schema, dict) else None
    return (
        {str(each.get("field")): each for each in fields if isinstance(each, dict)}
        if isinstance(fields, list)
        else None
    )


def _is_placeholder(value: Any) -> bool:
    return isinstance(value, str | bytes | list | dict) and len(value) <= 70 and value in _PLACEHOLDERS
