"""Messages that need a schema: Avro and Protobuf, bare or behind a header that names it."""

from collections.abc import Mapping
from typing import Any

import polars as pl

from intakt.errors import InputError
from intakt.formats.avro.fingerprint import fingerprint
from intakt.formats.avro.records import MalformedError, RecordDecoder, TooLargeError, read_long
from intakt.formats.segment.values import has_confluent_header, skip
from intakt.formats.typed_rows import Column, typed_batch
from intakt.schema.batch import Batch
from intakt.schema.options import ANY_SCHEMA, Options
from intakt.schema.reading import Reading

_SINGLE_OBJECT = b"\xc3\x01"


class AvroValues:
    def __init__(self, options: Options) -> None:
        self._framing = options.message_framing or "none"
        if not (schemas := options.avro_schemas):
            raise InputError("Avro messages cannot be read without their schema. Give avro_schema_file.")
        self._decoders = {name: _avro_decoder(name, text) for name, text in schemas.items()}
        if self._framing == "single_object":
            self._decoders = {fingerprint(schemas[name]).hex(): each for name, each in self._decoders.items()}
        elif ANY_SCHEMA not in schemas and not (self._framing == "confluent" and all(map(str.isdecimal, schemas))):
            raise InputError(
                "a folder of schemas needs a message_framing that names one: single_object, or confluent with files "
                "named by their ids, such as 12.avsc."
            )

    def __call__(self, positions: list[int], values: list[bytes], reading: Reading) -> list[Batch]:
        rows: dict[RecordDecoder, dict[int, list[Any]]] = {}
        for position, value in zip(positions, values, strict=True):
            if not (header := self._header(value)):
                skip(reading, position, "not_framed", value)
            elif not (decoder := self._decoders.get(header[0]) or self._decoders.get(ANY_SCHEMA)):
                skip(reading, position, "unknown_schema", value)
            elif (row := _avro_row(decoder, value, header[1])) is None:
                skip(reading, position, "not_avro", value)
            else:
                rows.setdefault(decoder, {})[position] = row
        return [batch for decoder, its in rows.items() for batch in _batches(decoder.columns, its, reading)]

    def _header(self, value: bytes) -> tuple[str, int] | None:
        """The name of the message's schema, and where its data starts."""
        if self._framing == "confluent":
            return (str(int.from_bytes(value[1:5])), 5) if has_confluent_header(value) else None
        if self._framing == "single_object":
            return (value[2:10].hex(), 10) if value.startswith(_SINGLE_OBJECT) else None
        return ANY_SCHEMA, 0


def _avro_decoder(name: str, text: str) -> RecordDecoder:
    try:
        return RecordDecoder(text)
    except MalformedError as error:
        file = "avro_schema_file" if name == ANY_SCHEMA else f"{name}.avsc"
        raise InputError(f"{file} cannot be used: {error}. Mend it.") from None


def _avro_row(decoder: RecordDecoder, value: bytes, start: int) -> list[Any] | None:
    try:
        row, end, _ = decoder.decode_from(value, start)
    except (IndexError, MalformedError, TooLargeError, InputError):
        return None
    return row if end == len(value) else None


class ProtobufValues:
    def __init__(self, options: Options) -> None:
        from intakt.formats.protobuf.descriptors import message_class
        from intakt.formats.protobuf.messages import MessageDecoder

        self._framed = options.message_framing == "confluent"
        self._decoder = MessageDecoder(message_class(options))

    def __call__(self, positions: list[int], values: list[bytes], reading: Reading) -> list[Batch]:
        rows = {}
        for position, value in zip(positions, values, strict=True):
            if (data := _after_indexes(value) if self._framed else value) is None:
                skip(reading, position, "not_framed", value)
                continue
            try:
                rows[position] = self._decoder.decode(data, position, reading)[0]
            except InputError:
                skip(reading, position, "not_protobuf", value)
        return _batches(self._decoder.columns, rows, reading)


def _after_indexes(value: bytes) -> bytes | None:
    """Confluent follows a Protobuf schema's id with the place of the message type in it."""
    if not has_confluent_header(value):
        return None
    try:
        count, at = read_long(value, 5)
        for _ in range(count):
            at = read_long(value, at)[1]
    except (IndexError, MalformedError):
        return None
    return value[at:]


def _batches(columns: Mapping[str, Column], rows: dict[int, list[Any]], reading: Reading) -> list[Batch]:
    """A value that passes a limit only as it becomes a column is found by halving, with its skips held back."""
    trial = Reading(reading.name, reading.options)
    try:
        batch = typed_batch(columns, list(rows.values()), pl.Series(list(rows), dtype=pl.Int64), trial)
    except InputError:
        if len(rows) > 1:
            items = list(rows.items())
            halves = items[: len(items) // 2], items[len(items) // 2 :]
            return [batch for half in halves for batch in _batches(columns, dict(half), reading)]
        for position in rows:
            reading.skip_row(position, "too_nested", None)
        return []
    for skips in trial.take_skips():
        reading.add_skips(skips)
    for notice in trial.notices:
        reading.notice(notice)
    return [batch]
