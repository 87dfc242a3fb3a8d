"""What is particular to a replica's feed: each delivery names its datasets, and none may be left out."""

from collections.abc import Collection, Mapping
from typing import IO

from msgspec.structs import replace

from intakt.db.statements import Connection, Statements
from intakt.errors import SchemaError
from intakt.formats.replica.file import POSITION, Section, read_head
from intakt.intake import cursors, deliveries
from intakt.intake.feeds import Feed
from intakt.intake.instructions import Instructions, Target
from intakt.ledger import catalog
from intakt.schema.names import NAME_BYTES, shortened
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
    targets, stored, into = {}, dict(SQL.run(db, "masked").fetchall()), instructions.into
    sections = read_head(file).sections
    specs = {
        catalog.canonical_name(db, name): spec
        for name, spec in (declared or {}).items()
        if name.lower().startswith(f"{into}.".lower())
    }
    by_dataset = {dataset_of(db, into, each.table.name): each for each in sections}
    _refuse_unguarded(db, by_dataset, specs, stored)
    for name, table in ((name, section.table.name) for name, section in by_dataset.items()):
        own = specs.get(name, DatasetSpec())
        columns = {column: Column(mask=each.mask, source=each.source) for column, each in own.columns.items()}
        for column, each in stored.get(name, {}).items():
            columns[column] = replace(given := columns.get(column, Column()), mask=given.mask or each["mask"])
        targets[table] = Target(name, DatasetSpec(columns=columns), "upsert")
    return replace(instructions, targets=targets)


def _refuse_unguarded(
    db: Connection, sections: Mapping[str, Section], declared: Mapping[str, DatasetSpec], masked: Collection[str]
) -> None:
    """A new table may be one with masks or forgotten subjects, which was renamed or is declared by a wrong name."""
    gone = {name for name, each in sections.items() if not each.table.columns}
    copied = {name for name, each in sections.items() if each.is_whole} - gone
    awaited = {name for name, spec in declared.items() if spec.masks} - sections.keys()
    if not (copied or awaited):
        return
    known = set(catalog.dataset_names(db))
    new, is_behind = copied - known, sections.keys() - known - copied  # the first copy is not yet written
    for name in () if is_behind else sorted(awaited - known):
        raise SchemaError(f"{name} has a mask, and the source has no such table. Mend its name in intakt.yaml.")
    guarded = gone & {*masked, *SQL.value(db, "with_forgotten")}
    for name, other in zip(sorted(guarded), sorted(new - declared.keys()), strict=False):
        raise SchemaError(
            f"{name} has masks or forgotten subjects, and its table has gone while that of {other} has come. Declare "
            f"{other} under `datasets`. If it is the same table, give it the masks, and forget those subjects in it."
        )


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
