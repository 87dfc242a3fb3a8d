"""Looks for forgotten subjects' mail addresses in a later delivery, outside the rows that are known as theirs.

An address names one person wherever it stands, so this covers every field of every dataset.
"""

from collections.abc import Iterator

import polars as pl

from intakt.db.statements import Connection
from intakt.errors import InputError
from intakt.ledger import catalog
from intakt.ledger.catalog import Tenant
from intakt.ledger.forgotten import Rules
from intakt.privacy import replica_files, stored
from intakt.privacy.edits import Edit
from intakt.privacy.matching import addresses_in, fields_for, is_bare_address, names_subject, naming_digests, type_of
from intakt.privacy.mentions import Mentions, without_suffix
from intakt.privacy.parsings import Parsing
from intakt.privacy.tracing import definition
from intakt.schema.batch import Batch
from intakt.schema.keyed_hash import Key
from intakt.schema.masks import Masker

_FOUND = pl.Schema({"position": pl.Int64, "field": pl.String, "text": pl.String})


class AddressError(InputError):
    def __init__(self, place: str, remedy: str) -> None:
        super().__init__(f"it was not stored, since {place} has a forgotten subject's mail address. {remedy}.")


class AddressSearch:
    def __init__(self, db: Connection, tenant: Tenant, rules: Rules, key: Key) -> None:
        """`rules` are those of the datasets in which subjects were forgotten."""
        self._db, self._tenant, self._key = db, tenant, key
        self._datasets = {name: definition(db, name, ()) for name in {rule.dataset for rule in rules}}
        self._rules = {
            rule: known
            for rule, known in rules.items()
            if rule.is_firm and known and [type_of(self._datasets[rule.dataset], f) for f in rule.fields] == ["text"]
        }
        self._naming = naming_digests(self._rules)

    def check(self, parsing: Parsing, edit: Edit) -> None:
        """Raise AddressError for a name or a record that has one. An unreadable row loses its text, through `edit`."""
        if not self._rules:
            return
        self._check_names([parsing.delivery.name], "its name")
        masker = Masker([place for places in edit.places.values() for place in places], self._key)
        gone, kept = list(edit.rows), set[tuple[str, str]]()
        for dataset, part in _parts(parsing):
            if isinstance(part, pl.DataFrame):
                edit.blanked.update({*part["position"].gather(self._known(part["text"])["row"])} - edit.removed)
                continue
            self._check_names(list(part.by_field()), "the name of one of its fields")
            suspects = self._in_batch(part, dataset).filter(~pl.col("position").is_in(gone))["position"]
            if suspects.is_empty():
                continue
            rows = masker.masked(part.filter(part.positions.is_in(suspects.to_list())))
            for position, field, address in self._in_batch(rows, dataset).sort("position").rows():
                if (dataset, address) not in kept and not self._is_stored(parsing, dataset, address):
                    raise AddressError(f"{field!r} at position {position}", _remedy(dataset))
                kept.add((dataset, address))

    def _check_names(self, names: list[str], place: str) -> None:
        if suspects := [each.replace("/", " ") for each in names if "@" in each]:
            texts = pl.Series(suspects)
            if self._known(pl.concat([texts, without_suffix(texts)])).height:
                raise AddressError(place, "Rename that")

    def _in_batch(self, batch: Batch, dataset: str) -> pl.DataFrame:
        found, matched = [pl.DataFrame(schema=_FOUND)], self._matched_fields(batch, dataset)
        for field, _, texts in batch.columns:
            if (hits := self._known(texts.set(is_bare_address(texts), None) if field in matched else texts)).height:
                positions = batch.positions.gather(hits["row"]).cast(pl.Int64)
                found.append(hits.select(position=positions, field=pl.lit(field), text="text"))
        return pl.concat(found)

    def _matched_fields(self, batch: Batch, dataset: str) -> list[str]:
        """If all subjects were named by one column, its bare addresses have just been compared with theirs."""
        rule, *others = self._rules
        if others or rule.dataset != dataset:
            return []
        return fields_for(self._datasets[dataset], rule.fields[0], batch.by_field())

    def _known(self, texts: pl.Series) -> pl.DataFrame:
        found = addresses_in(texts)
        return found.filter(names_subject(found["text"], self._naming, self._key())) if found.height else found

    def _is_stored(self, parsing: Parsing, dataset: str, address: str) -> bool:
        """Then the forgetting has named it as a doubt, and a person chose to keep it, as for an invoice."""
        names = [dataset] if parsing.instructions.is_replica else parsing.instructions.datasets
        tables = filter(None, (catalog.find_table(self._db, name) for name in names))
        return any(stored.mentions(self._db, each, self._tenant, Mentions([address])) for each in tables)


def _parts(parsing: Parsing) -> Iterator[tuple[str, Batch | pl.DataFrame]]:
    if not parsing.instructions.is_replica:
        return ((parsing.dataset, part) for part in parsing.parts(parsing.reading()))
    return ((name, found[0]) for name in parsing.datasets for found in replica_files.batches(parsing, name))


def _remedy(dataset: str) -> str:
    return (
        f"If that record is theirs, forget it in {dataset} too, or declare the column's `references` and forget them "
        "again. Otherwise take the address out at the source, or give the column a mask"
    )
