"""JSON Lines. A row's position is its line."""

import codecs
import json
from collections.abc import Iterator
from typing import Any

from intakt.background import ahead
from intakt.errors import InputError
from intakt.formats.base import Content, Format
from intakt.formats.json.document import Json
from intakt.formats.json.flat_lines import FEWEST_OBJECTS, flat_batch
from intakt.formats.json.shape import PADDING, holds_document, holds_lines
from intakt.formats.text import LINE_END, blocks, decoded, from_line, with_plain_line_ends
from intakt.schema import jsontext
from intakt.schema.batch import Batch
from intakt.schema.objects import BATCH_ROWS, batches_of
from intakt.schema.options import Options
from intakt.schema.reading import Reading


class JsonLines(Format):
    def read(self, content: Content, reading: Reading) -> Iterator[Batch]:
        if not _is_document(content, reading.options):
            return _batches(content, reading)
        reading.chose(format="json")
        return Json().read(content, reading)

    def recognises(self, head: bytes) -> bool:
        return holds_lines(head.removeprefix(codecs.BOM_UTF8).decode(errors="replace"))

    def describe(self, position: int) -> str:
        return f"line {position}"

    def original(self, content: Content, reading: Reading, position: int) -> str | None:
        if _is_document(content, reading.options):
            return Json().original(content, reading, position)
        return LINE_END.split(next(from_line(content, reading.options, position), ""), maxsplit=1)[0] or None


def _is_document(content: Content, options: Options) -> bool:
    return bool(options.records_path) or holds_document(next(decoded(content, options), ""))


def _batches(content: Content, reading: Reading) -> Iterator[Batch]:
    found, skipped_before = False, reading.skipped_rows
    runs = _runs_of_lines(content, reading.options)
    tried = ((at, lines, flat_batch(at, lines) if len(lines) >= FEWEST_OBJECTS else None) for at, lines in runs)
    for first, lines, flat in ahead(tried):
        for batch in [flat] if flat else batches_of(_objects(first, lines, reading), reading):
            found = True
            yield batch
    if reading.skipped_rows > skipped_before and not found:
        raise InputError("no line of it is a JSON object. Check --format and --encoding.")


def _runs_of_lines(content: Content, options: Options) -> Iterator[tuple[int, list[str]]]:
    for first, block in blocks(content, options):
        lines = with_plain_line_ends(block).removesuffix("\n").split("\n")
        run = len(lines) // (len(lines) // (2 * BATCH_ROWS) + 1) + 1  # even runs leave no small batch over
        for start in range(0, len(lines), run):
            yield first + start, lines[start : start + run]


def _objects(first: int, lines: list[str], reading: Reading) -> Iterator[tuple[int, dict[str, Any], int]]:
    for line, text in enumerate(lines, start=first):
        try:
            # Lines taken out of an array end in a comma. An indented one may be a part of a record instead.
            value = jsontext.loads(text.strip(PADDING).removesuffix("," if text[:1] == "{" else ""))
        except json.JSONDecodeError:
            if text.strip(PADDING).strip():
                reading.skip_row(line, "not_json", text)
            continue
        if isinstance(value, dict):
            yield line, value, len(text)
        else:
            reading.skip_row(line, "not_an_object", text)
