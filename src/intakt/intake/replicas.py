"""What is particular to a replica's feed: each delivery names its datasets, and none may be left out."""

from collections.abc import Mapping
from typing import IO

from msgspec.structs import replace

from intakt.db.statements import Connection, Statements
from intakt.formats.replica.file import POSITION, read_head
from intakt.intake import cursors, deliveries
from intakt.intake.feeds import Feed
from intakt.intake.instructions import Instructions, Target
from intakt.ledger import catalog
from intakt.schema.names import NAME_BYTES, dataset_name, shortened
from intakt.schema.spec import Column, DatasetSpec

SQL = Statements(__file__)
INTO = "into"
"""The cursor that has the schema which the feed writes."""


def dataset_of(db: Connection, into: str, table: str) -> str:
    """The dataset of a table, by the name that it has in a delivery."""
    return catalog.canonical_name(db, f"{into}.{name_in(into, table)}")


def name_in(into: str, table: str) -> str:
    """That dataset's name less its schema."""
    return shortened(table, NAME_BYTES - len(into.encode()) - 1)


def with_targets(
    db: Connection, instructions: Instructions, file: IO[bytes], declared: Mapping[str, DatasetSpec] | None = None
) -> Instructions:
    """The feed's instructions, with the datasets of one delivery. The file describes them, but for their masks."""
    assert instructions.into
    targets, stored = {}, dict(SQL.run(db, "masked").fetchall())
    for table in (section.table.name for section in read_head(file).sections):
        name = dataset_of(db, instructions.into, table)
        own = (declared or {}).get(
            dataset_name(f"{instructions.into}.{name_in(instructions.into, table)}"), DatasetSpec()
        )
        columns = {column: Column(mask=each.mask, source=each.source) for column, each in own.columns.items()}
        for column, each in stored.get(name, {}).items():
            columns[column] = replace(given := columns.get(column, Column()), mask=given.mask or each["mask"])
        targets[table] = Target(name, DatasetSpec(columns=columns), "upsert")
    return replace(instructions, targets=targets)


def start_anew(db: Connection, feed: Feed, *more_cursors: str) -> None:
    """The datasets no longer follow from the deliveries, so the feed's reader must copy every table again."""
    with db.transaction():
        deliveries.lock_feed(db, feed)
        removed = cursors.read(db, feed, [POSITION, *more_cursors])
        cursors.move(db, feed, {name: (at, None) for name, at in removed.items()})


def note_schema(db: Connection, feed: Feed, into: str) -> None:
    """Another schema than last time has none of the tables yet."""
    with db.transaction():
        deliveries.lock_feed(db, feed)
        if (before := cursors.read(db, feed, [INTO]).get(INTO)) != into:
            cursors.move(db, feed, {INTO: (before, into)})
            start_anew(db, feed)
