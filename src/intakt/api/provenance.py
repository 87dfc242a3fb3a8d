"""From a record back to the line that it came from, and a dataset's skips."""

import json
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from typing import Any

import msgspec
import psycopg

from intakt import registry
from intakt.archive.archive import Archive
from intakt.archive.store import Store
from intakt.db.statements import Connection, Statements
from intakt.errors import IntaktError, UsageError
from intakt.formats.excerpt import Excerpt
from intakt.ledger import mask_key, revisions
from intakt.ledger.catalog import Table
from intakt.ledger.revisions import Revision
from intakt.schema.names import storable
from intakt.schema.options import Options
from intakt.transform.steps.skips import skips_of

SQL = Statements(__file__)
Record = Mapping[str, Any] | Sequence[Any] | str | int


@dataclass(frozen=True, kw_only=True)
class Provenance(Revision):
    sha256: str | None = None
    place: str | None = None
    """The position in the format's own words, such as "line 12"."""
    original: str | None = None
    redacted_sha256: str | None = None
    """If values were taken out of the file: the hash of what is left."""


@dataclass(frozen=True, kw_only=True)
class Skip:
    file: str | None
    """None for a step's skip, as are `delivery` and `position`."""
    delivery: int | None
    write: int | None
    position: int | None
    scope: str
    """row, value or superseded."""
    reason: str
    dataset: str
    field: str | None
    column: str | None
    text: str | None
    row: str | None


@dataclass(frozen=True, kw_only=True)
class SkipTotal:
    scope: str
    reason: str
    column: str | None
    count: int


def history(db: Connection, table: Table, record: Record, tenant: str | None) -> list[Revision]:
    matching = _matching(table, record) | ({"_tenant": tenant} if tenant is not None and table.shared else {})
    masked = matching | _as_masked(db, table, matching)
    with suppress(psycopg.DataError):  # no record has a value that its column's type cannot hold
        if found := revisions.history(db, table, masked):
            return found
    named = ", ".join(f"{column}={value}" for column, value in matching.items())
    raise IntaktError(f"{table.name} never had a record with {named}. `intakt skips` shows rows that were not taken.")


def _matching(table: Table, record: Record) -> dict[str, str | None]:
    if isinstance(record, Mapping):
        own, named = table.own_columns, table.dataset.column_named
        if record:
            return {name if name in own else named(name): _text(value) for name, value in record.items()}
        record = []
    values = list(record) if isinstance(record, list | tuple) else [record]
    if not values or len(values) != len(table.dataset.key):
        key = f"by its key ({', '.join(table.dataset.key)}) or " if table.dataset.key else ""
        raise UsageError(f"name a record of {table.name} {key}as COLUMN=VALUE.")
    return dict(zip(table.dataset.key, map(_text, values), strict=True))


def _as_masked(db: Connection, table: Table, matching: dict[str, str | None]) -> dict[str, str | None]:
    if not (names := [name for name in matching if table.dataset.spec.masks.get(name) == "hash"]):
        return {}
    import polars as pl

    from intakt.schema.keyed_hash import hashed

    texts = pl.Series([matching[name] for name in names], dtype=pl.String)
    return dict(zip(names, hashed(texts, lambda: mask_key.required(db)), strict=True))


def _text(value: Any) -> str | None:
    return None if value is None else storable(str(value))


def why(db: Connection, store: Store, found: list[Revision], column: str | None, at: int) -> list[Provenance]:
    return [_with_original(db, store, revision) for revision in revisions_behind(found, column, at)]


def revisions_behind(found: list[Revision], column: str | None, at: int) -> list[Revision]:
    """For each record, the revision that stands at the write; for a column, the one that first gave it its value."""
    behind: dict[str, Revision] = {}
    for revision in (revision for revision in found if revision.write <= at):
        known = behind.get(repr(revision.key))
        same = column and known and known.values and revision.values and known.values[column] == revision.values[column]
        if not same:
            behind[repr(revision.key)] = revision
    if not behind:
        raise IntaktError(f"no such record existed yet at write {at}. `intakt history` shows when it came.")
    return list(behind.values())


def _with_original(db: Connection, store: Store, revision: Revision) -> Provenance:
    if revision.delivery is None or revision.position is None:
        return Provenance(**vars(revision))
    raw = RawFile(db, store, revision.delivery)
    original, place = raw.row(revision.position), raw.format.describe(revision.position)
    return Provenance(
        **vars(revision), sha256=raw.sha256, place=place, original=original, redacted_sha256=raw.redacted_sha256
    )


class RawFile:
    """A delivery that has been parsed, read as it was then."""

    def __init__(self, db: Connection, store: Store, delivery: int) -> None:
        from intakt.formats.archived import opened
        from intakt.formats.base import Format

        tenant, self._name, self.sha256, stored, dataset = SQL.run(db, "delivery", delivery=delivery).fetchall()[0]
        if stored is None:
            raise IntaktError(f"delivery {delivery} was never written, so its rows have no positions. Download it.")
        self.options = msgspec.convert(stored, Options)
        archive = Archive(store, tenant)
        self._content, stand_in = opened(archive, self.sha256, dataset)
        self.format: Format = stand_in or registry.create("format", self.options.format or "")
        self.redacted_sha256 = found.sha256 if (found := archive.redaction(self.sha256)) else None

    def row(self, position: int) -> str | None:
        from intakt.schema.reading import Reading

        return self.format.original(self._content, Reading(self._name, self.options), position)

    def excerpt(self, position: int) -> Excerpt:
        from intakt.schema.reading import Reading

        return self.format.excerpt(self._content, Reading(self._name, self.options), position)


def skip_totals(db: Connection, table: Table, write: int | None) -> list[SkipTotal]:
    rows = SQL.run(db, "skip_totals", dataset=table.name, write=write).fetchall()
    reasons = Counter((reason, column) for _, reason, _, _, column in skips_of(db, table, write))
    rows += [("value" if column else "row", reason, column, count) for (reason, column), count in reasons.most_common()]
    return [SkipTotal(scope=scope, reason=reason, column=column, count=count) for scope, reason, column, count in rows]


def skips(db: Connection, store: Store, table: Table, write: int | None) -> Iterator[Skip]:
    for key, delivery, file, number in SQL.run(db, "skip_files", dataset=table.name, write=write).fetchall():
        with store.open(key) as lines:
            for skip in map(json.loads, lines):
                if skip["dataset"] == table.name:
                    yield Skip(file=file, delivery=delivery, write=number, **skip)
    nowhere: dict[str, Any] = dict.fromkeys(("file", "delivery", "position", "field"))
    for number, reason, text, part, column in skips_of(db, table, write):
        facts: dict[str, Any] = {"scope": "value" if column else "row", "reason": reason, "dataset": table.name}
        yield Skip(write=number, column=column, text=text, row=part, **facts, **nowhere)
