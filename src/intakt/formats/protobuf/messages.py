"""Decodes one Protobuf message. A field that can be unset and is, is NULL; any other zero is a zero."""

from collections.abc import Callable, Iterator
from operator import attrgetter
from typing import Any

import pyarrow as pa
from google.protobuf.descriptor import FieldDescriptor as Field
from google.protobuf.message import DecodeError
from google.protobuf.unknown_fields import UnknownFieldSet

from intakt import limits
from intakt.errors import InputError
from intakt.formats.typed_rows import VALUE_BYTES, Column, of_arrow_type, of_kind, of_ticks, one_moment, one_real
from intakt.schema.objects import Typed
from intakt.schema.reading import Reading
from intakt.schema.ticks import NANOSECONDS, duration_text

Convert = Callable[[Any], Any]

_ARROW_TYPES = {
    Field.CPPTYPE_INT32: pa.int64(), Field.CPPTYPE_INT64: pa.int64(), Field.CPPTYPE_UINT32: pa.int64(),
    Field.CPPTYPE_UINT64: pa.uint64(), Field.CPPTYPE_FLOAT: pa.float32(), Field.CPPTYPE_DOUBLE: pa.float64(),
    Field.CPPTYPE_BOOL: pa.bool_(),
}  # fmt: skip
_TIMESTAMP, _DURATION = "google.protobuf.Timestamp", "google.protobuf.Duration"
_WRAPPED = ("Double", "Float", "Int64", "UInt64", "Int32", "UInt32", "Bool", "String", "Bytes")
_WRAPPERS = {f"google.protobuf.{name}Value" for name in _WRAPPED}


class MessageDecoder:
    def __init__(self, message_class: Any) -> None:
        self._parse, self.name = message_class.FromString, str(message_class.DESCRIPTOR.full_name)
        self._converters: dict[str, Convert] = {}
        self._position = self._overhead = 0
        fields = _fields(message_class.DESCRIPTOR)
        limits.check_columns(len(fields))
        try:
            plans = [self._column(field) for field in fields]
        except RecursionError:
            raise limits.nested_too_deep() from None
        self.columns: dict[str, Column] = {_name(f): column for f, (_, column) in zip(fields, plans, strict=True)}
        self._values = _values(fields, [convert for convert, _ in plans])

    def decode(self, data: bytes, position: int, reading: Reading) -> tuple[list[Any], int]:
        """A value for each of `columns`, and the message's size. A field that the descriptor lacks is a skip."""
        try:
            message = self._parse(data)
        except DecodeError as error:
            if "depth" in str(error).lower():
                raise limits.nested_too_deep() from None
            raise InputError(
                f"message {position} is damaged, or is no {self.name}. Check --protobuf-message-type, "
                "and that each message follows its length as a varint."
            ) from None
        size = message.ByteSize()
        message.DiscardUnknownFields()
        if message.ByteSize() != size:  # far quicker than looking through every nested message
            for field, text in _unknown_fields(self._parse(data), ""):
                reading.skip_value(position, field, "unknown_field", text)
        self._position, self._overhead = position, 0
        return self._values(message), len(data) + self._overhead

    def _column(self, field: Any) -> tuple[Convert | None, Column]:
        """A field of one flat type is left as it was parsed, to be converted a column at a time."""
        type_name = field.message_type and field.message_type.full_name
        if field.is_repeated:
            return self._whole(field), of_kind("jsonb")
        if type_name == _TIMESTAMP:
            return _nanoseconds, of_ticks(NANOSECONDS, "timestamptz")
        if type_name in _WRAPPERS:
            return attrgetter("value"), self._column(field.message_type.fields_by_name["value"])[1]
        if field.cpp_type in _ARROW_TYPES:
            return None, of_arrow_type(_ARROW_TYPES[field.cpp_type])
        if field.type == Field.TYPE_BYTES:
            return None, of_arrow_type(pa.large_binary())
        is_text = type_name in (None, "google.protobuf.Value")
        kind = "text" if is_text else "interval" if type_name == _DURATION else "jsonb"
        return self._single(field), of_kind(kind)

    def _whole(self, field: Any) -> Convert | None:
        """Makes a field's value fit for JSON. None if it is already."""
        if not field.is_repeated:
            return self._single(field)
        if _is_map(field):
            convert = self._single(field.message_type.fields_by_name["value"]) or _same
            return lambda entries: {_key(key): convert(entries[key]) for key in entries}
        each = self._single(field)
        return list if each is None else lambda items: list(map(each, items))

    def _single(self, field: Any) -> Convert | None:
        if field.message_type:
            return self._converters.get(field.message_type.full_name) or self._message(field.message_type)
        if field.enum_type:
            if field.enum_type.full_name == "google.protobuf.NullValue":
                return lambda _: None
            names = {value.number: value.name for value in reversed(field.enum_type.values)}  # the first alias wins
            return lambda number: names.get(number) or str(number)
        if field.type == Field.TYPE_FLOAT:
            return one_real
        return _text if field.type == Field.TYPE_STRING else None

    def _message(self, type_: Any) -> Convert:
        name = type_.full_name
        if name == _TIMESTAMP:
            return lambda message: one_moment(_nanoseconds(message), per_second=NANOSECONDS, kind="timestamptz")
        if name == _DURATION:
            return lambda message: Typed("interval", duration_text(_nanoseconds(message)))

        def as_object(message: Any) -> Any:
            self._overhead += (len(names) + 1) * VALUE_BYTES
            if self._overhead > limits.RECORD_BYTES:
                raise limits.record_too_large(self._position)
            return dict(zip(names, values(message), strict=True))

        def as_its_content(message: Any) -> Any:
            return next((value for value in values(message) if value is not None), None)

        is_shell = name in _WRAPPERS or type_.file.name == "google/protobuf/struct.proto"
        self._converters[name] = as_its_content if is_shell else as_object  # before its fields, which may refer to it
        fields = _fields(type_)
        names, values = list(map(_name, fields)), _values(fields, list(map(self._whole, fields)))
        return self._converters[name]


def _fields(type_: Any) -> list[Any]:
    return [*type_.fields, *sorted(type_.file.pool.FindAllExtensions(type_), key=attrgetter("number"))]


def _name(field: Any) -> str:
    return str(field.full_name if field.is_extension else field.name)


def _is_map(field: Any) -> bool:
    return bool(field.message_type and field.message_type.GetOptions().map_entry)


def _values(fields: list[Any], converters: list[Convert | None]) -> Callable[[Any], list[Any]]:
    """Gives a message's value for each field. Only those that are set are visited, which is much quicker."""
    places = dict(zip(fields, enumerate(converters), strict=True))
    unset = [_unset(field, convert) for field, convert in zip(fields, converters, strict=True)]

    def values(message: Any) -> list[Any]:
        row = unset.copy()
        for field, value in message.ListFields():
            index, convert = places[field]
            row[index] = convert(value) if convert else value
        return row

    return values


def _unset(field: Any, convert: Convert | None) -> Any:
    if field.is_repeated:
        return {} if _is_map(field) else []
    return None if field.has_presence else (convert or _same)(field.default_value)


def _same(value: Any) -> Any:
    return value


def _text(value: str | bytes) -> str:
    """proto2 lets strings be other than UTF-8. Lone surrogates make a skip of those later."""
    return value if isinstance(value, str) else value.decode(errors="surrogateescape")


def _key(key: str | bytes | int) -> str:
    return str(key).lower() if isinstance(key, int) else _text(key)


def _nanoseconds(message: Any) -> int:
    return int(message.seconds * NANOSECONDS + message.nanos)


def _unknown_fields(message: Any, path: str) -> Iterator[tuple[str, str]]:
    """Each by its number, or by its name if it is known but its value is of another type or not in its enum."""
    for unknown in UnknownFieldSet(message):
        known = message.DESCRIPTOR.fields_by_number.get(unknown.field_number)
        yield path + (known.name if known else f"#{unknown.field_number}"), _wire_text(unknown.data)
    for field, value in message.ListFields():
        if _is_map(field):
            inner = list(value.values()) if field.message_type.fields_by_name["value"].message_type else []
        else:
            inner = [] if not field.message_type else value if field.is_repeated else [value]
        for each in inner:
            yield from _unknown_fields(each, f"{path}{_name(field)}.")


def _wire_text(data: Any) -> str:
    if isinstance(data, int):
        return str(data)
    if isinstance(data, bytes):
        return "\\x" + data.hex()
    return "{" + ", ".join(f"#{member.field_number}: {_wire_text(member.data)}" for member in data) + "}"
