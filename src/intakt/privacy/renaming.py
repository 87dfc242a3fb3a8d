"""Notices that a source may have renamed a field which is masked, or by which forgotten subjects are recognised."""

from collections import defaultdict
from collections.abc import Collection, Mapping
from functools import reduce
from operator import or_

import polars as pl

from intakt.db.statements import Connection
from intakt.errors import InputError
from intakt.intake.instructions import DEFAULT_ADAPTER
from intakt.ledger import catalog
from intakt.privacy import replica_files
from intakt.privacy.parsings import Parsing
from intakt.schema.batch import PRESENT, Batch, Values, first_filled, no_texts
from intakt.schema.declaring import with_declared_columns
from intakt.schema.derived import DERIVED, path_steps
from intakt.schema.masks import Place, is_named
from intakt.schema.matching import ignored_fields, match_fields
from intakt.schema.names import normalised, snake_case
from intakt.schema.spec import DatasetSpec
from intakt.schema.spellings import FREE_FORMS

_FREE = (*FREE_FORMS, "records")


class RenamedFieldError(InputError):
    def __init__(self, cause: str) -> None:
        super().__init__(f"it was not stored, since it {cause}.")


class FieldWatch:
    """Looks at each batch of a delivery for what stands in the rows that lack a guarded field."""

    def __init__(self, guarded: Mapping[str, Collection[str]]) -> None:
        """`guarded` has the names that each may have, by what it is to be called in a message."""
        self._guarded, self._met = guarded, set[str]()
        self._fields, self._rivals = set[str](), defaultdict[str, set[str]](set)
        self._formats: set[str | None] = set()

    def note(self, batch: Batch, format_: str | None) -> None:
        filled = {
            name: first_filled([each.texts for each in kinds]).is_not_null()
            for name, kinds in batch.by_field().items()
            if name != PRESENT
        }
        self._fields.update(filled)
        self._formats.add(format_)
        for role, names in self._guarded.items():
            own = [field for field in filled if any(is_named(name, field) for name in names)]
            self._met.update([role] if own else [])
            if format_ not in _FREE:
                self._rivals[role].update(() if own else filled)
                continue
            lacking = ~reduce(or_, (filled[field] for field in own), pl.repeat(False, len(batch), eager=True))
            alike = (field for field in filled if field not in own and any(_is_like(name, field) for name in names))
            self._rivals[role].update(field for field in alike if (filled[field] & lacking).any())

    def note_table(self, fields: Collection[str]) -> None:
        self.note(Batch(pl.Series(dtype=pl.Int64), [Values(each, "text", no_texts(0)) for each in fields]), None)

    def suspicion(self, db: Connection, parsing: Parsing, dataset: str) -> str | None:
        """Messages, pages and a program's records often lack a field. There, only a like name is a sign."""
        is_sparse = parsing.delivery.is_page or "records" in self._formats
        for role in self._guarded:
            fields = self._rivals[role] if is_sparse or role in self._met else self._fields
            new = _new_fields(db, parsing, dataset, sorted(fields)) if fields else []
            if rivals := [each for each in new if not each.startswith(DERIVED)]:
                return (
                    f"has no field for {role}. If one of {', '.join(map(repr, rivals))} is that, declare it as the "
                    "column's `source`; else declare each"
                )
        return None


def watch_of_masks(places: Collection[Place]) -> FieldWatch:
    columns = dict.fromkeys(each.column for each in places)
    return FieldWatch(
        {f"the masked column {name}": {each.steps[0] for each in places if each.column == name} for name in columns}
    )


def replica_fields(db: Connection, parsing: Parsing, dataset: str, guarded: Collection[str]) -> list[str]:
    """The columns of the source's table. Refuse one of `guarded` that has given its name to another column."""
    columns, table = replica_files.described(parsing)[dataset].columns, catalog.find_table(db, dataset)
    was = {each.source_id: each.source or "" for each in table.dataset.columns if each.source_id} if table else {}
    for each in (each for each in columns if each.id in was and each.name in was.values()):
        if was[each.id] in guarded and each.name not in guarded:
            raise RenamedFieldError(
                f"gives {was[each.id]} of {dataset} the name of {each.name}. Declare both names as its `source`"
            )
    return [each.name for each in columns]


def _new_fields(db: Connection, parsing: Parsing, name: str, fields: list[str]) -> list[str]:
    is_replica = parsing.instructions.is_replica
    if parsing.source or (parsing.instructions.adapter != DEFAULT_ADAPTER and not is_replica):
        return fields
    table = catalog.find_table(db, name)
    spec = next((each.spec for each in parsing.instructions.targets.values() if each.dataset == name), DatasetSpec())
    if is_replica:
        known = [*spec.columns, *(each.source or "" for each in (table.dataset.columns if table else ()))]
        return [each for each in fields if not any(is_named(other, each) for other in known)]
    dataset = with_declared_columns(name, spec, table.dataset if table else None)
    unused = ignored_fields(fields, dataset) | {
        spec.delete_flag,
        *(path_steps(each)[0] for each in (*(spec.children or ()), *spec.spread)),
    }
    return [each for each in match_fields(fields, dataset).unmatched if each not in unused]


def _is_like(name: str, field: str) -> bool:
    """As `email` and `mail_address` are like `mail`."""
    shorter, longer = sorted(map(normalised, (name, field)), key=len)
    words = set(snake_case(name).split("_")) & set(snake_case(field).split("_"))
    return (len(shorter) > 2 and shorter in longer) or any(len(each) > 2 for each in words)
