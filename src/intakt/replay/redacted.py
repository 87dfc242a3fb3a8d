"""What a rebuild must know beforehand of the journal's redactions, since the archive has only what they left."""

from collections import defaultdict
from typing import Any

import msgspec
from msgspec.structs import replace

from intakt.archive.journal_files import StoredEntry
from intakt.db.statements import Connection, Statements
from intakt.ledger import catalog, guard
from intakt.ledger.entries import RedactionEntry, SchemaEntry, WriteEntry
from intakt.replay import schema_changes
from intakt.schema.changes import with_mask
from intakt.schema.dataset import Dataset
from intakt.schema.spec import Mask

SQL = Statements(__file__)


class Redactions:
    def __init__(self) -> None:
        # Each has the id of the last entry that it holds for.
        self._touched: dict[tuple[str, str], int] = {}
        self._rewritten: dict[tuple[str, str], int] = {}
        self._restated: dict[tuple[str, str], int] = {}
        self._derived: dict[tuple[str, str], int] = {}
        self._masks: dict[str, list[tuple[int, dict[str, Mask]]]] = defaultdict(list)
        self._writes: set[int] = set()

    def note(self, stored: StoredEntry, entry: RedactionEntry) -> None:
        self._touched |= {(stored.tenant, name): stored.id for name in entry.datasets}
        self._derived |= {(stored.tenant, name): stored.id for name in entry.derived}
        self._rewritten |= {(stored.tenant, name): stored.id for name in entry.datasets if entry.writes is None}
        self._restated |= {(stored.tenant, name): stored.id for name in entry.restated}
        self._writes.update(entry.writes or ())
        for name, masks in () if entry.is_finished else entry.masks.items():
            self._masks[name].append((stored.id, masks))

    def is_derived(self, stored: StoredEntry, dataset: str) -> bool:
        return stored.id < self._derived.get((stored.tenant, dataset), 0)

    def differs(self, stored: StoredEntry, first: WriteEntry, again: WriteEntry | None) -> bool:
        """Whether a write changed other records than it did the first time. Those of format 10 have only counts."""
        now = again.datasets if again else {}
        for name, then in first.datasets.items():
            is_touched = stored.id < self._touched.get((stored.tenant, name), 0)
            is_rewritten = stored.id < self._rewritten.get((stored.tenant, name), 0) or first.write.id in self._writes
            if first.write.kind == "reparse" and stored.id < self._restated.get((stored.tenant, name), 0):
                continue  # it mended what deleting had left, and a rebuild has nothing to mend
            if name not in now:
                return True
            if self.is_derived(stored, name) or (is_touched and is_rewritten):
                continue
            if then.digest not in (None, now[name].digest) or not (is_touched or then.counts == now[name].counts):
                return True
        return False

    def restore_counts(self, db: Connection, stored: StoredEntry, entry: WriteEntry) -> None:
        """They go on saying what the write read at the time."""
        for name, then in entry.datasets.items():
            if stored.id < self._touched.get((stored.tenant, name), 0) and not self.is_derived(stored, name):
                guard.admit(db)
                SQL.run(db, "put_counts", write=entry.write.id, dataset=name, **vars(then.counts))

    def as_masked(self, db: Connection, stored: StoredEntry) -> StoredEntry:
        """The entry as if later masks had always been there. A table from a backup takes them first."""
        later = {
            name: [m for id_, m in each if id_ > stored.id]
            for name, each in self._masks.items()
            if name in stored.datasets
        }
        if not any(later.values()):
            return stored
        for name, masks in later.items():
            if (table := catalog.find_table(db, name)) and (wanted := _masked(table.dataset, masks)) != table.dataset:
                kept = {
                    column: each
                    for column, each in table.native_types.items()
                    if wanted.spec.masks.get(column) != "hash"
                }
                with db.transaction():
                    schema_changes.repeat(
                        db, SchemaEntry(dataset=name, action="convert", definition=wanted, native_types=kept)
                    )
        return replace(stored, body=_with_masks(stored.body, later))


def _with_masks(value: Any, later: dict[str, list[dict[str, Mask]]]) -> Any:
    if isinstance(value, list):
        return [_with_masks(each, later) for each in value]
    if not isinstance(value, dict):
        return value
    if "spec" in value and "columns" in value and later.get(value.get("name", "")):
        return msgspec.to_builtins(_masked(msgspec.convert(value, Dataset), later[value["name"]]))
    return {name: _with_masks(each, later) for name, each in value.items()}


def _masked(dataset: Dataset, masks: list[dict[str, Mask]]) -> Dataset:
    for field, mask in (pair for each in masks for pair in each.items()):
        if dataset.has_column(field) and dataset.spec.masks.get(name := dataset.column_named(field)) != "drop":
            dataset = with_mask(dataset, name, mask)
    return dataset
