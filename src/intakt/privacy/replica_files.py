"""Searches and edits a replica's delivery, which has several tables and always stays in its own format."""

import tempfile
from collections.abc import Iterator
from typing import IO

import msgspec
import polars as pl
from msgspec.structs import replace

from intakt.archive.archive import chunks_of
from intakt.formats.archived import opened
from intakt.formats.replica import copy_text, file
from intakt.formats.replica.file import Section
from intakt.parse.replica.rows import numbered_rows
from intakt.parse.replica.unchanged import MARK
from intakt.privacy.edits import Edit
from intakt.privacy.parsings import Parsing
from intakt.schema.batch import POSITION, Batch, Values, no_texts
from intakt.schema.keyed_hash import Key, hashed
from intakt.schema.masks import is_named
from intakt.schema.spec import Mask

_DELETE, _MOVE, _UNCHANGED = (each.decode() for each in (file.DELETE, file.MOVE, file.UNCHANGED))


def batches(parsing: Parsing, dataset: str) -> Iterator[tuple[Batch, pl.Series | None, pl.Series]]:
    """Each with its rows' partners, where a key changed, and with which of them leave values as they were."""
    with _open(parsing) as stream:
        for name, section, frames in _sections(parsing, stream):
            held = None
            for frame in frames if name == dataset else ():
                frame = frame if held is None else pl.concat([held, frame])
                held = frame.tail(1).filter(pl.col(MARK) == _DELETE) if section.has_marks else None
                texts = [frame[f"c{number}"] for number in range(len(section.table.columns))]
                left_out = [each.eq_missing(_UNCHANGED) for each in texts]
                columns = [
                    Values(column.name, "text", copy_text.unescaped(each.set(is_left_out, None)))
                    for column, each, is_left_out in zip(section.table.columns, texts, left_out, strict=True)
                ]
                leans = pl.select(pl.any_horizontal(map(pl.lit, left_out))).to_series()
                yield Batch(frame[POSITION], columns), _partners(frame) if section.has_marks else None, leans


def edited(parsing: Parsing, edit: Edit, key: Key) -> Iterator[bytes]:
    with _open(parsing) as stream, tempfile.TemporaryFile() as body:
        sections = []
        for name, section, frames in _sections(parsing, stream):
            masks = [_mask_of(column.name, edit, name) or column.mask for column in section.table.columns]
            start, rows, removed = body.tell(), 0, list(section.removed)
            for frame in frames:
                gone = edit.removed | (set() if section.has_marks else edit.emptied.keys())
                is_gone = frame[POSITION].is_in(pl.Series(list(gone), dtype=pl.Int64).implode()) | (
                    name in edit.cleared
                )
                removed.extend(frame[POSITION].filter(is_gone))
                kept = _masked(_emptied(frame.filter(~is_gone), section, edit), masks, key)
                rows += kept.height
                body.write(copy_text.lines(kept.drop(POSITION), is_escaped=True))
            columns = tuple(
                replace(column, mask=mask, type="text" if mask == "hash" else column.type)
                for column, mask in zip(section.table.columns, masks, strict=True)
            )
            facts = {"rows": rows, "size": body.tell() - start, "removed": tuple(sorted(removed))}
            sections.append(replace(section, table=replace(section.table, columns=columns), **facts))
        with _open(parsing) as again:
            yield msgspec.json.encode(replace(file.read_head(again), sections=sections)) + b"\n"
        body.seek(0)
        yield from chunks_of(body)


def described(parsing: Parsing) -> dict[str, file.Table]:
    """By dataset."""
    with _open(parsing) as stream:
        tables = [section.table for section in file.read_head(stream).sections]
    return {parsing.instructions.targets[table.name].dataset: table for table in tables}


def _open(parsing: Parsing) -> IO[bytes]:
    return opened(parsing.archive, parsing.delivery.sha256, parsing.dataset)[0].open()


def _sections(parsing: Parsing, stream: IO[bytes]) -> Iterator[tuple[str, Section, Iterator[pl.DataFrame]]]:
    """Columns are named by their numbers, and values stay escaped."""
    line = 2
    for section in file.read_head(stream).sections:
        frames = numbered_rows(stream, section, [f"c{number}" for number in range(len(section.table.columns))], line)
        yield parsing.instructions.targets[section.table.name].dataset, section, frames
        for _ in frames:
            pass
        line += section.rows + len(section.removed)
    for _ in chunks_of(stream):  # its end checks it against its hash
        pass


def _partners(frame: pl.DataFrame) -> pl.Series:
    is_move, row = pl.col(MARK) == _MOVE, pl.int_range(pl.len())
    partner = pl.when(is_move & (row > 0)).then(row - 1).when(is_move.shift(-1)).then(row + 1).otherwise(row)
    return frame.select(partner).to_series()


def _mask_of(field: str, edit: Edit, dataset: str) -> Mask | None:
    return next((each.mask for each in edit.places.get(dataset, ()) if is_named(each.steps[0], field)), None)


def _emptied(frame: pl.DataFrame, section: Section, edit: Edit) -> pl.DataFrame:
    if not (edit.emptied and section.has_marks):
        return frame
    is_emptied, table = pl.col(POSITION).is_in(list(edit.emptied)), section.table
    others = [f"c{number}" for number, column in enumerate(table.columns) if column.name not in table.key]
    mark = pl.when(is_emptied).then(pl.lit(_DELETE)).otherwise(MARK).alias(MARK)
    return frame.with_columns(mark, *(pl.when(~is_emptied).then(name).alias(name) for name in others))


def _masked(frame: pl.DataFrame, masks: list[Mask | None], key: Key) -> pl.DataFrame:
    for number, mask in enumerate(masks):
        if mask:
            texts = frame[f"c{number}"]
            is_left_out = texts.eq_missing(_UNCHANGED)
            plain = copy_text.unescaped(texts.set(is_left_out, None))
            values = hashed(plain, key) if mask == "hash" else no_texts(len(texts))
            frame = frame.with_columns(texts.zip_with(is_left_out, values).alias(texts.name))
    return frame
