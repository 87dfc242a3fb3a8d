"""Notices that a source may have renamed a field which is masked, or by which forgotten subjects are recognised."""

import json
from collections import defaultdict
from collections.abc import Collection, Mapping
from functools import reduce
from operator import or_

import polars as pl
from psycopg import sql

from intakt.db.statements import Connection, Statements, names
from intakt.errors import InputError
from intakt.intake.instructions import DEFAULT_ADAPTER
from intakt.ledger import catalog
from intakt.ledger.catalog import Table
from intakt.privacy import replica_files
from intakt.privacy.parsings import Parsing
from intakt.schema.batch import PRESENT, Batch, Values, first_filled, no_texts
from intakt.schema.declaring import with_declared_columns
from intakt.schema.derived import DERIVED, path_steps
from intakt.schema.masks import Company, Place, is_named
from intakt.schema.matching import ignored_fields, match_fields
from intakt.schema.names import normalised, snake_case
from intakt.schema.spec import DatasetSpec
from intakt.schema.spellings import FREE_FORMS

SQL = Statements(__file__)
_FREE = (*FREE_FORMS, "records")


class RenamedFieldError(InputError):
    def __init__(self, cause: str) -> None:
        super().__init__(f"it was not stored, since it {cause}.")


class FieldWatch:
    """Looks at each batch of a delivery for what stands in the rows that lack a guarded field."""

    def __init__(self, guarded: Mapping[str, Collection[str]]) -> None:
        """`guarded` has the names that each may have, by what it is to be called in a message."""
        self._guarded, self._company = guarded, {role: Company() for role in guarded}
        self._alike = defaultdict[str, set[str]](set)
        self._formats: set[str | None] = set()
        self.nested: dict[str, Company] = {}
        """As a `Masker` gives them."""

    def note(self, batch: Batch, format_: str | None) -> None:
        filled = {
            name: first_filled([each.texts for each in kinds]).is_not_null()
            for name, kinds in batch.by_field().items()
            if name != PRESENT
        }
        self._formats.add(format_)
        for role, spellings in self._guarded.items():
            own, company = (
                [field for field in filled if any(is_named(name, field) for name in spellings)],
                self._company[role],
            )
            if format_ not in _FREE:
                company.note(filled, has_it=bool(own))
                self._alike[role].update(() if own else filled)
                continue
            has_it = reduce(or_, (filled[field] for field in own), pl.repeat(False, len(batch), eager=True))
            instead = [field for field, rows in filled.items() if field not in own and (rows & ~has_it).any()]
            company.note(instead, has_it=False)
            if own:
                company.note(
                    (field for field, rows in filled.items() if not has_it.any() or (rows & has_it).any()), has_it=True
                )
            self._alike[role].update(field for field in instead if any(_is_like(name, field) for name in spellings))

    def note_table(self, fields: Collection[str]) -> None:
        self.note(Batch(pl.Series(dtype=pl.Int64), [Values(each, "text", no_texts(0)) for each in fields]), None)

    def suspicion(self, db: Connection, parsing: Parsing, dataset: str) -> str | None:
        """A new field may be a guarded one if it never stands beside that, or is named like it.

        The first messages, pages or records of a dataset have only new fields, and may just lack an optional one.
        """
        table = catalog.find_table(db, dataset)
        is_sparse = parsing.delivery.is_page or "records" in self._formats
        for role, company in self._company.items():
            strangers = company.instead - company.beside if table or company.is_met or not is_sparse else set()
            fields = sorted(strangers | self._alike[role])
            new = _new_fields(db, parsing, dataset, fields) if fields else []
            if rivals := [each for each in new if not each.startswith(DERIVED)]:
                return _lacks(role, rivals, "`source`")
        for column, company in self.nested.items():
            keys = sorted(company.instead - company.beside) if table or company.is_met or not is_sparse else []
            if rivals := _new_keys(db, parsing, table, keys):
                return _lacks(f"the masked column {column} in a nested value", rivals, "`path` or `source`")
        return None


def _lacks(role: str, rivals: list[str], setting: str) -> str:
    listed = ", ".join(map(repr, rivals))
    return (
        f"has no field for {role}. If one of {listed} is that, declare it as the column's {setting}; else declare each"
    )


def _new_keys(db: Connection, parsing: Parsing, table: Table | None, keys: list[str]) -> list[str]:
    """Those that no column of the dataset or its children is named after, and that no stored value has."""
    if not keys:
        return []
    children = catalog.children_of(db, table.name) if table else []
    tables = [*filter(None, [table]), *(catalog.existing_table(db, name) for name in children)]
    known = [field for each in tables for name in each.dataset.types for field in each.dataset.fields_of(name)]
    for spec in parsing.instructions.specs:
        known += [*spec.columns, *spec.ignore, *(field for each in spec.columns.values() for field in each.sources)]
        paths = [*(each.path for each in spec.columns.values() if each.path), *(spec.children or ())]
        known += [step for path in paths for step in path_steps(path)]
    spelled = {f"_{snake_case(each)}" for each in known}
    unnamed = (key for key in keys if not any(name.endswith(f"_{snake_case(key)}") for name in spelled))
    return [key for key in unnamed if not any(_has_key(db, each, key) for each in tables)]


def _has_key(db: Connection, table: Table, key: str) -> bool:
    columns = [name for name, type_ in table.dataset.types.items() if type_ in ("jsonb", "text")]
    pieces = {
        "current": table.current,
        "columns": names(columns),
        "key": sql.Literal(json.dumps(key, ensure_ascii=False) + ":"),
    }
    return bool(columns and SQL.run(db, "has_key", **pieces).rowcount)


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
