"""JSON: an array of objects, one object, or several of either. A row's position is its number among the records."""

import codecs
import re
from collections.abc import Callable, Iterable, Iterator
from itertools import groupby
from typing import Any

from intakt.errors import InputError
from intakt.formats.base import Content, Format
from intakt.formats.excerpt import Excerpt, with_members_as_fields
from intakt.formats.json import arcgis
from intakt.formats.json.cursor import Cursor
from intakt.formats.json.flat_lines import FEWEST_OBJECTS, LONGEST_OBJECT, flat_batch, joint_of
from intakt.formats.json.geojson import GeoJson, is_feature_collection
from intakt.formats.json.members import around_features, attach, stated_systems
from intakt.formats.json.records import Item, holders, text_at
from intakt.formats.json.shape import holds_lines
from intakt.formats.text import decoded
from intakt.schema import jsontext
from intakt.schema.batch import Batch
from intakt.schema.objects import BATCH_BYTES, BATCH_ROWS, batches_of
from intakt.schema.options import Options
from intakt.schema.reading import Reading

_OPENING = re.compile(r'\s*(?:\[\s*\]\s*$|(?:\[\s*)?\{\s*(?:\}|"(?:[^"\\]|\\.)*"\s*:))')
_WRAPPING_DEPTH = 4


class Json(Format):
    def read(self, content: Content, reading: Reading) -> Iterator[Batch]:
        if _is_arcgis(reading):
            return batches_of(arcgis.records(content, reading), reading)
        return _batches(content, reading)

    def recognises(self, head: bytes) -> bool:
        text = head.removeprefix(codecs.BOM_UTF8).decode(errors="replace")
        return bool(_OPENING.match(text)) and not holds_lines(text) and not GeoJson().recognises(head)

    def closer_format(self, content: Content, options: Options) -> str | None:
        if options.records_path:
            return None
        if is_feature_collection(content, options):
            return "geojson"
        return "jsonl" if holds_lines(next(decoded(content, options), "")) else None

    def original(self, content: Content, reading: Reading, position: int) -> str | None:
        if _is_arcgis(reading):
            return text_at((feature[:2] for feature in arcgis.features(content, reading)), position)
        return text_at(_items(content, reading, _one_by_one), position)

    def excerpt(self, content: Content, reading: Reading, position: int) -> Excerpt:
        row = super().excerpt(content, reading, position)
        return with_members_as_fields(row, "attributes") if _is_arcgis(reading) else row


def _is_arcgis(reading: Reading) -> bool:
    return arcgis.LAYOUT.items() <= reading.options.extra.items()


def _items(content: Content, reading: Reading, of_array: Callable[[Cursor], Iterator[Item]]) -> Iterator[Item]:
    for number, cursor in enumerate(holders(content, reading)):
        if cursor.peek() == "[":
            yield from of_array(cursor)
            continue
        value, text = cursor.value()
        if number == 0 and cursor.peek() in ("", ",", "}"):
            _notice_wrapping(value, reading)
        yield value, text


def _one_by_one(cursor: Cursor) -> Iterator[Item]:
    return (cursor.value() for _ in cursor.items())


def _in_runs(cursor: Cursor) -> Iterator[Item]:
    """A run of flat objects comes as one item, whose value is a batch with positions from 1."""
    next_try = FEWEST_OBJECTS
    for index in cursor.items():
        if index >= next_try:
            texts, length = _run_ahead(cursor)
            if batch := flat_batch(1, texts) if len(texts) >= FEWEST_OBJECTS else None:
                cursor.advance(length)
                yield batch, ""
                continue
            next_try = index + max(len(texts), BATCH_ROWS)
        yield cursor.value()


def _run_ahead(cursor: Cursor) -> tuple[list[str], int]:
    """The texts of the next items, if those are flat objects, and their length with what lies between them."""
    if not (joint := joint_of(cursor.ahead(LONGEST_OBJECT))) or "\0" in (text := cursor.ahead(BATCH_BYTES)):
        return [], 0
    length = text.rfind(joint) + 1
    return text[:length].replace(joint, "}\0{").split("\0"), length


def _batches(content: Content, reading: Reading) -> Iterator[Batch]:
    systems = stated_systems(content, reading.options) if around_features(reading.options) else {}
    position = objects = 0

    def records(items: Iterable[Item]) -> Iterator[tuple[int, dict[str, Any], int]]:
        nonlocal position, objects
        for value, text in items:
            position += 1
            if isinstance(value, dict):
                objects += 1
                if systems:
                    attach(value.get("geometry"), systems)
                yield position, value, len(text)
            else:
                reading.skip_row(position, "not_an_object", text)

    for is_run, items in groupby(_items(content, reading, _in_runs), lambda item: isinstance(item[0], Batch)):
        if not is_run:
            yield from batches_of(records(items), reading)
            continue
        for batch, _ in items:
            yield Batch(batch.positions + position, batch.columns)
            position, objects = position + len(batch), objects + len(batch)
    if position and not objects:
        raise InputError(
            "none of its records is a JSON object, so there are no field names. "
            "Check --records-path and --format, or make each record an object."
        )


def _notice_wrapping(value: Any, reading: Reading) -> None:
    paths = list(_arrays_of_objects(value, _WRAPPING_DEPTH))
    if len(paths) == 1:
        steps = [step if re.fullmatch(r'[^.\[\]"]+', step) else f'"{step}"' for step in paths[0]]
        path = ".".join(filter(None, [reading.options.records_path, *steps]))
        reading.notice(f"It is one object, read as one record. For a record an item, add --records-path {path}.")


def _arrays_of_objects(value: Any, depth: int) -> Iterator[tuple[str, ...]]:
    if isinstance(value, dict) and depth:
        for key, member in value.items():
            yield from ((key, *path) for path in _arrays_of_objects(member, depth - 1))
    elif isinstance(value, list) and not isinstance(value, jsontext.Repeated) and set(map(type, value)) == {dict}:
        yield ()
