"""Notices that a source may have renamed a field which is masked, or by which forgotten subjects are recognised."""

from collections.abc import Collection, Iterator, Mapping
from dataclasses import dataclass, field
from functools import reduce
from operator import or_

import polars as pl

from intakt.db.statements import Connection
from intakt.errors import InputError
from intakt.intake.instructions import PLAIN_ADAPTERS
from intakt.ledger import catalog
from intakt.privacy import replica_files
from intakt.privacy.nested_keys import Path, new_paths, paths_by_rows, plain, spelling
from intakt.privacy.parsings import Parsing
from intakt.schema.batch import PRESENT, Batch, Values, first_filled, no_texts
from intakt.schema.declaring import with_declared_columns
from intakt.schema.derived import DERIVED, path_steps
from intakt.schema.masks import Place, is_named
from intakt.schema.matching import ignored_fields, match_fields
from intakt.schema.missing import tidied
from intakt.schema.names import normalised, snake_case
from intakt.schema.nesting import ITEM
from intakt.schema.spec import DatasetSpec
from intakt.schema.spellings import FREE_FORMS

_FREE = (*FREE_FORMS, "records")
Nested = list[tuple[set[Path], pl.Series]]


class RenamedFieldError(InputError):
    def __init__(self, cause: str) -> None:
        super().__init__(f"it was not stored, since it {cause}.")


@dataclass
class _Guarded:
    """One field, and the other values of the rows that have it and of those that lack it."""

    paths: Collection[Path]
    beside: set[Path] = field(default_factory=set)
    instead: set[Path] = field(default_factory=set)
    is_met: bool = False
    has_addresses: set[bool] = field(default_factory=set)
    """Whether its values had an @."""

    def covers(self, path: Path) -> bool:
        return any(
            is_named(own[0], path[0])
            and any(spelling(own[1:]) == spelling(path[1:end]) for end in range(1, len(path) + 1))
            for own in self.paths
        )

    def note(self, stated: Mapping[Path, pl.Series], nested: Nested, count: int, *, by_value: bool = False) -> None:
        """`stated` says which of `count` rows have each field or, `by_value`, a value in it."""
        own = [rows for path, rows in stated.items() if self.covers(path)]
        has_it = reduce(or_, own, pl.repeat(False, count, eager=True))
        for rows in (rows for paths, rows in nested if any(map(self.covers, paths))):
            has_it = has_it.scatter(rows, True)
        if own and not (by_value or has_it.any()):  # a field whose values are all null is there too
            has_it = ~has_it
        self.is_met |= has_it.any()
        groups = [({path}, has_it.filter(rows)) for path, rows in stated.items()]
        for paths, found in (*groups, *((paths, has_it.gather(rows)) for paths, rows in nested)):
            self.beside.update(paths if found.any() else ())
            self.instead.update(paths if not found.all() else ())

    def update(self, other: "_Guarded") -> None:
        self.beside |= other.beside
        self.instead |= other.instead
        self.has_addresses |= other.has_addresses
        self.is_met |= other.is_met

    def strangers(self, declared: Collection[str], with_addresses: Collection[str]) -> set[Path]:
        """What never stands beside it, and may be it. Any keys may come in another field that is `declared`."""
        own = [path[0] for path in self.paths]

        def may_be_it(name: str, *keys: str) -> bool:
            if keys:
                return any(is_named(each, name) for each in own) or not any(is_named(each, name) for each in declared)
            return self.has_addresses != {True} or name in with_addresses

        return {path for path in self.instead - self.beside if may_be_it(*path)}

    def namesakes(self) -> set[Path]:
        return {path for path in self.instead if any(_is_like(own[-1], path[-1]) for own in self.paths)}


class FieldWatch:
    """Looks at each batch of a delivery for what stands in the rows that lack a guarded field."""

    def __init__(self, guarded: Mapping[str, Collection[Path]]) -> None:
        """`guarded` has the paths that each may have, by what it is to be called in a message."""
        self._guarded = {role: _Guarded(paths) for role, paths in guarded.items()}
        self._by_value = {role: _Guarded(paths) for role, paths in guarded.items()}
        """A source may go on sending the old field, empty."""
        self._formats: set[str | None] = set()
        self._filled, self._with_addresses = set[str](), set[str]()

    def note(self, batch: Batch, format_: str | None, *, is_redacted: bool = False) -> None:
        """In a file that `is_redacted`, a field may be empty because of its mask."""
        if format_ not in _FREE and not len(batch):  # its header still says which fields it has
            batch = Batch(pl.Series([0]), [each._replace(texts=no_texts(1)) for each in batch.columns])
        self._formats.add(format_)
        kinds = {name: own for name, own in batch.by_field().items() if name != PRESENT and self._guarded}
        texts = {name: first_filled([each.texts for each in own]) for name, own in kinds.items()}
        self._filled.update(name for name, own in texts.items() if own.count())
        nested = [each for name, own in texts.items() for each in paths_by_rows(name, own)]
        is_table = format_ not in _FREE  # then every row has every field
        stated: dict[Path, pl.Series] = {(name,): own.is_not_null() | is_table for name, own in texts.items()}
        filled: dict[Path, pl.Series] = {(name,): (own != "").fill_null(False) for name, own in texts.items()}
        filled |= {path: tidied(texts[path[0]]).is_not_null() for path in filled.keys() - self._unguarded({*filled})}
        for role, guarded in self._guarded.items():
            guarded.note(stated, [(paths, rows) for paths, _, rows in nested], len(batch))
            if not is_redacted:
                self._by_value[role].note(filled, [each[1:] for each in nested], len(batch), by_value=True)
            for name, own in texts.items():
                if guarded.covers((name,)):
                    guarded.has_addresses.update(_has_address(own))
                elif (name,) in guarded.instead and True in _has_address(own):
                    self._with_addresses.add(name)

    def update(self, other: "FieldWatch") -> None:
        """With what the same fields' watch saw in another file."""
        self._with_addresses |= other._with_addresses
        for ours, theirs in ((self._guarded, other._guarded), (self._by_value, other._by_value)):
            for role, guarded in theirs.items():
                ours.setdefault(role, _Guarded(guarded.paths)).update(guarded)

    def note_table(self, fields: Collection[str]) -> None:
        self.note(Batch(pl.Series(dtype=pl.Int64), [Values(each, "text", no_texts(0)) for each in fields]), None)

    def suspicion(self, db: Connection, parsing: Parsing, dataset: str) -> str | None:
        """A new field or key may be a guarded one if it never stands beside that, or is named like it.

        The first messages, pages or records of a dataset have only new fields, and may just lack an optional one.
        """
        table, specs = catalog.find_table(db, dataset), parsing.instructions.specs
        is_sparse = parsing.delivery.is_page or "records" in self._formats
        declared = [name for spec in specs for name in (*spec.ignore, *spec.columns)]
        for role, guarded in self._guarded.items():
            suspects = guarded.namesakes()
            if table or guarded.is_met or not is_sparse:
                suspects |= guarded.strangers(declared, self._with_addresses)
            by_value = self._by_value[role]
            if table and _has_known_fields(parsing):
                suspects |= by_value.strangers(declared, ())
            elif table:
                suspects |= by_value.strangers(declared, ()) & by_value.namesakes()
            suspects = self._unguarded(suspects)
            fields = sorted(path[0] for path in suspects if not path[1:] and not path[0].startswith(DERIVED))
            rivals = _new_fields(db, parsing, dataset, fields, self._filled) if fields else []
            if inner := {path for path in suspects if path[1:] and not path[0].startswith(DERIVED)}:
                rivals += map(".".join, new_paths(db, specs, table, inner))
            if rivals:
                return (
                    f"has rows with no value for {role}. If one of {', '.join(map(repr, rivals))} is that, declare it "
                    "as the column's `source` or `path`; else declare each, or the field that holds it"
                )
        return None

    def rivals_in_history(self, db: Connection, specs: Collection[DatasetSpec]) -> Iterator[str]:
        """For a mask that comes later. Every field is known by then, so only a declaration clears one."""
        declared = [name for spec in specs for name in (*spec.ignore, *spec.columns)]
        for role, guarded in self._guarded.items():
            suspects, by_value = guarded.strangers(declared, self._with_addresses), self._by_value[role]
            suspects = self._unguarded(suspects | (by_value.strangers(declared, ()) if by_value.is_met else set()))
            if rivals := new_paths(db, specs, None, [path for path in suspects if path[0] not in declared or path[1:]]):
                yield (
                    f"{', '.join(repr('.'.join(each)) for each in rivals)} came only in rows that lack {role}, and may "
                    "be the same under another name. Declare each as a column, with a mask if so, and run this again"
                )

    def _unguarded(self, paths: set[Path]) -> set[Path]:
        return {path for path in paths if not any(each.covers(path) for each in self._guarded.values())}


def _has_address(texts: pl.Series) -> list[bool]:
    return texts.filter(texts != "").str.contains("@", literal=True).unique().to_list()


def watch_of_masks(places: Collection[Place]) -> FieldWatch:
    guarded: dict[str, set[Path]] = {f"the masked column {each.column}": set() for each in places}
    for each in places:
        path = (each.steps[0], *plain(each.steps[1:]))
        guarded[f"the masked column {each.column}"] |= {path, path[:-1]} if path[1:] and path[-1] == ITEM else {path}
    return FieldWatch(guarded)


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


def _has_known_fields(parsing: Parsing) -> bool:
    """Whether its dataset's columns tell which fields have come before."""
    return not parsing.source and parsing.instructions.adapter in PLAIN_ADAPTERS


def _new_fields(db: Connection, parsing: Parsing, name: str, fields: list[str], filled: Collection[str]) -> list[str]:
    """An inferred column that is `filled` for the first time is as good as new."""
    is_replica = parsing.instructions.is_replica
    if not _has_known_fields(parsing):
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
    empty = [each.name for each in dataset.columns if not each.settled and each.name not in dataset.spec.columns]
    first = [each for each in fields if each in filled and any(is_named(name, each) for name in empty)]
    return [each for each in (*match_fields(fields, dataset).unmatched, *first) if each not in unused]


def _is_like(name: str, field: str) -> bool:
    """As `email` and `mail_address` are like `mail`."""
    shorter, longer = sorted(map(normalised, (name, field)), key=len)
    words = set(snake_case(name).split("_")) & set(snake_case(field).split("_"))
    return (len(shorter) > 2 and shorter in longer) or any(len(each) > 2 for each in words)
