"""A segment of a broker's messages. A message's position is its number there, from 1."""

import json
from collections.abc import Collection, Iterator, Sequence
from datetime import UTC, datetime, timedelta

import polars as pl

from intakt import limits
from intakt.formats.base import Content, Format
from intakt.formats.excerpt import Excerpt, json_cells, with_members_as_fields
from intakt.formats.segment import facts as segment_facts
from intakt.formats.segment import file
from intakt.formats.segment.file import Envelope, Message
from intakt.formats.segment.framing import Framing
from intakt.formats.segment.keys import tombstones
from intakt.formats.segment.values import MessageValues, shown, skip
from intakt.schema.batch import Batch, interleaved
from intakt.schema.options import MessageColumns
from intakt.schema.reading import Reading
from intakt.schema.updates import with_fields_listed

BATCH_MESSAGES = 10_000  # one odd message sends no more than these the slow way


class Segment(Format):
    def read(self, content: Content, reading: Reading) -> Iterator[Batch]:
        envelope, messages = _opened(content)
        framing, wanted = Framing(reading.options, envelope), reading.options.message_columns or MessageColumns()
        framing.bind(message.value for message in messages)
        reading.partitions = _partitions(messages)
        for batch in _batches(messages, envelope.removed, framing, wanted, reading):
            yield _with_facts(batch, messages, envelope, framing, wanted, reading)

    def recognises(self, head: bytes) -> bool:
        return head.startswith(file.MAGIC)

    def describe(self, position: int) -> str:
        return f"message {position}"

    def original(self, content: Content, reading: Reading, position: int) -> str | None:
        message = _opened(content)[1][position - 1]
        facts = {
            "topic": message.topic,
            "partition": message.partition,
            "offset": message.offset,
            "key": None if message.key is None else shown(message.key),
            "id": message.id,
            "time": _moment(message.time),
        }
        where = " ".join(f"{n}={json.dumps(v, ensure_ascii=False)}" for n, v in facts.items() if v is not None)
        return f"{where}: {'(tombstone)' if message.value is None else shown(message.value)}"

    def excerpt(self, content: Content, reading: Reading, position: int) -> Excerpt:
        text, value = self.original(content, reading, position) or "", _opened(content)[1][position - 1].value
        body = "" if value is None else shown(value)
        row = Excerpt(self.describe(position), text, cells=json_cells(body, len(text) - len(body)))
        if reading.options.change_events:
            return with_members_as_fields(with_members_as_fields(row, "payload"), "after")
        return row


def _opened(content: Content) -> tuple[Envelope, list[Message]]:
    with content.open() as stream:
        return file.decode(stream.read())


def _partitions(messages: Sequence[Message]) -> pl.DataFrame | None:
    numbers = pl.Series([message.partition for message in messages], dtype=pl.Int64)
    if not numbers.count():
        return None
    names = pl.Series([message.topic for message in messages], dtype=pl.String) + "/" + numbers.cast(pl.String)
    return pl.DataFrame({"position": pl.int_range(1, len(messages) + 1, eager=True), "partition": names})


def _batches(
    messages: Sequence[Message], gone: Collection[int], framing: Framing, wanted: MessageColumns, reading: Reading
) -> Iterator[Batch]:
    if reading.options.change_events:
        from intakt.formats.segment.debezium import ChangeEvents

        yield from ChangeEvents(framing, wanted, reading).batches(messages, gone)
        return
    decoder = MessageValues(framing)
    size = len(messages) // (len(messages) // BATCH_MESSAGES + 1) + 1  # even parts leave no small one over
    for start in range(0, len(messages), size):
        if batch := _records(messages[start : start + size], start + 1, gone, framing, decoder, wanted, reading):
            yield batch


def _records(
    messages: Sequence[Message],
    first: int,
    gone: Collection[int],
    framing: Framing,
    decoder: MessageValues,
    wanted: MessageColumns,
    reading: Reading,
) -> Batch | None:
    values = [message.value for message in messages if message.value is not None]
    positions = list(range(first, first + len(messages)))
    removed: dict[int, bytes | None] = {}
    if len(values) < len(messages) or max(map(len, values)) > limits.RECORD_BYTES:
        positions, values, removed = _sorted_out(messages, first, gone, wanted, reading)
    parts = decoder.decode(positions, values, reading) if values else []
    if reading.options.lists_fields:  # the parts may have different schemas
        parts = list(map(with_fields_listed, parts))
    if removed:
        fields = {values.field: None for part in parts for values in part.columns}
        parts.append(tombstones(removed, framing, wanted, fields, reading))
    if not parts:
        return None
    batch = interleaved(parts)
    return Batch(batch.positions, batch.columns, batch.positions.is_in(list(removed)) if removed else None)


def _sorted_out(
    messages: Sequence[Message], first: int, gone: Collection[int], wanted: MessageColumns, reading: Reading
) -> tuple[list[int], list[bytes], dict[int, bytes | None]]:
    """The positions and values to decode, and the key of each tombstone."""
    values, removed = {}, {}
    for position, message in enumerate(messages, first):
        if position in gone:
            continue
        if message.value is None and wanted.keyed:
            removed[position] = message.key
        elif message.value is None:
            skip(reading, position, "tombstone_without_key", message.key or b"")
        elif len(message.value) > limits.RECORD_BYTES:
            skip(reading, position, "too_large", message.value)
        else:
            values[position] = message.value
    return list(values), list(values.values()), removed


def _with_facts(
    batch: Batch,
    messages: Sequence[Message],
    envelope: Envelope,
    framing: Framing,
    wanted: MessageColumns,
    reading: Reading,
) -> Batch:
    # A value's own `$topic` must not pass for the broker's.
    columns = [v._replace(field=v.field + "_") if v.field in wanted.facts else v for v in batch.columns]
    columns += segment_facts.absent_fields(wanted, batch)
    its_messages = [messages[position - 1] for position in batch.positions.to_list()] if wanted.facts else []
    for name in wanted.facts:
        columns += segment_facts.fact(name, its_messages, envelope, framing, batch.positions, reading)
    return Batch(batch.positions, columns, batch.deleted)


def _moment(milliseconds: int | None) -> str | int | None:
    try:
        return milliseconds and (datetime.fromtimestamp(0, UTC) + timedelta(milliseconds=milliseconds)).isoformat()
    except OverflowError:
        return milliseconds
