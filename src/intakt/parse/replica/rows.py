"""Hands the rows of a replica's delivery to the ledger, for a live write and a replay alike. No value is looked at."""

import io
from collections.abc import Iterator, Mapping, Sequence
from contextlib import closing
from typing import IO

import polars as pl

from intakt.archive.archive import Archive, chunks_of
from intakt.background import ahead
from intakt.db.statements import Connection
from intakt.errors import InputError
from intakt.formats.replica import file
from intakt.formats.replica.file import Section
from intakt.ledger.change import Change
from intakt.ledger.producer import Destination
from intakt.ledger.scope import Scope
from intakt.limits import MIB
from intakt.parse.replica.unchanged import MARK, completed
from intakt.queue.jobs import Delivery
from intakt.queue.progress import Progress, silent
from intakt.schema.batch import DELETED, POSITION
from intakt.schema.plan import Plan

CHUNK_BYTES = 4 * MIB


def write_tables(
    db: Connection,
    archive: Archive,
    destination: Destination,
    delivery: Delivery,
    plans: Mapping[str, Plan],
    progress: Progress = silent,
) -> None:
    """Apply a change to each of the destination's tables that has a plan."""
    by_table = {plan.table: name for name, plan in plans.items() if name in destination.tables}
    with archive.open(delivery.sha256) as stream:
        sections, line = file.read_head(stream).sections, 2
        for section in sections:
            if name := by_table.get(section.table.name):
                plan = plans[name]
                scope = Scope(snapshot=section.is_whole, is_log=section.has_marks, restates=plan.restates)
                change = destination.change(name, scope, section.rows)
                for done in _add(db, change, section, _columns(section, plan), stream, line, delivery.id):
                    progress("writing", done, sum(each.rows for each in sections))
                change.apply()
            else:
                for _ in file.chunks(stream, section.size, CHUNK_BYTES):
                    pass
            line += section.rows + len(section.removed)
        for _ in chunks_of(stream):  # its end checks it against its hash
            pass


def _columns(section: Section, plan: Plan) -> list[str]:
    names = {route.field: name for name, route in plan.routes.items()}
    return [names[column.name] for column in section.table.columns]


def _add(
    db: Connection, change: Change, section: Section, columns: list[str], stream: IO[bytes], line: int, delivery: int
) -> Iterator[int]:
    """Yield how many of the file's rows are done."""
    key, added = change.table.dataset.key_columns, 0
    frames = numbered_rows(stream, section, columns, line)
    if section.unchanged:
        lacking = [columns[number] for number in section.unchanged]
        with completed(db, change.table, frames, columns, lacking) as (rows, size):
            for frame in _frames(rows, size, [POSITION, MARK, *columns]):
                added += _add_changes(change, frame.cast({POSITION: pl.Int64}), delivery)
    else:
        with closing(ahead(frames)) as prepared:
            for frame in prepared:
                if section.has_marks:  # of a key's changes only the last counts, so the others need not travel
                    last = frame.unique(key, keep="last", maintain_order=True) if key else frame
                    added += _add_changes(change, last, delivery)
                else:
                    change.add(frame.with_columns(_delivery=delivery))
                    added += frame.height
                yield frame[POSITION][-1] - 1
    change.supersede(section.rows - added)


def _add_changes(change: Change, frame: pl.DataFrame, delivery: int) -> int:
    is_deletion = (pl.col(MARK) == file.DELETE.decode()).alias(DELETED)
    change.add(frame.with_columns(is_deletion, _delivery=delivery).drop(MARK))
    return frame.height


def _frames(stream: IO[bytes], size: int, names: Sequence[str]) -> Iterator[pl.DataFrame]:
    """The values stay escaped."""
    # Under a header, no first row can be taken for a byte-order mark or for the start of a compressed file.
    header = "\t".join(f"c{number}" for number in range(len(names))).encode() + b"\n"
    for chunk in file.chunks(stream, size, CHUNK_BYTES):
        frame = pl.read_csv(
            io.BytesIO(header + chunk),
            separator="\t",
            quote_char=None,
            null_values=file.NULL.decode(),
            empty_string_is_null=False,
            infer_schema=False,
        )
        if chunk.count(b"\t") != frame.height * (len(names) - 1):
            raise _misshapen()
        frame.columns = list(names)
        yield frame


def numbered_rows(stream: IO[bytes], section: Section, columns: Sequence[str], first: int) -> Iterator[pl.DataFrame]:
    """With POSITION and, where the section has one, MARK."""
    # How many rows are left before each that was removed.
    before, done = pl.Series([at - first - n for n, at in enumerate(section.removed)], dtype=pl.Int64), 0
    for frame in _frames(stream, section.size, [MARK] * section.has_marks + list(columns)):
        numbers = pl.int_range(done, done + frame.height, dtype=pl.Int64, eager=True)
        numbers = numbers + before.search_sorted(numbers, side="right") if len(before) else numbers
        yield frame.with_columns((numbers + first).alias(POSITION))
        done += frame.height
    if done != section.rows:
        raise _misshapen()


def _misshapen() -> InputError:
    return InputError("its rows do not have the columns that its first line describes. Report this bug.")
