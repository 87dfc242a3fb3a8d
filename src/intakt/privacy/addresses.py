"""Looks for forgotten subjects' mail addresses in a later delivery, outside the rows that are known as theirs.

An address names one person wherever it stands, so this covers every field of every dataset.
"""

from collections.abc import Iterator

import polars as pl

from intakt.db.statements import Connection
from intakt.errors import InputError
from intakt.ledger import catalog, forgotten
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
from intakt.schema.masks import is_named

_FOUND = pl.Schema({"position": pl.Int64, "field": pl.String, "text": pl.String, "is_whole": pl.Boolean})
# Scripts that put no space between words.
_UNSPACED = r"\p{Han}\p{Hiragana}\p{Katakana}\p{Hangul}\p{Thai}"
_LEADING = rf"^[^@]*?[_=/&?#%!$*^~{_UNSPACED}]'?([^@]+@.*)$"
_TRAILING = rf"^(.*@[^.]+\..+?)(?:[-_][^-_.]*|\.[^-_.]{{3,}}|\.[0-9]+|[{_UNSPACED}]+)$"  # but not .uk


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
        masker = edit.masker(self._key)
        gone, kept = list(edit.rows), set[tuple[str, str]]()
        for dataset, part in _parts(parsing):
            if isinstance(part, pl.DataFrame):
                edit.blanked.update({*part["position"].gather(self._known(part["text"])["row"])} - edit.removed)
                continue
            self._check_names(list(part.by_field()), "the name of one of its fields")
            matched = [] if parsing.source else self._matched_fields(part, dataset)
            suspects = self._in_batch(part, matched).filter(~pl.col("position").is_in(gone))["position"]
            if suspects.is_empty():
                continue
            rows = masker.masked(part.filter(part.positions.is_in(suspects.to_list())))
            found = self._in_batch(rows, matched).sort("position")
            edit.removed.update(self._of_targets_subjects(found, dataset) if parsing.source else ())
            for position, field, address, _ in found.filter(~pl.col("position").is_in(list(edit.removed))).rows():
                if (dataset, address) not in kept and not self._is_stored(parsing, dataset, address):
                    raise AddressError(f"{field!r} at position {position}", self._remedy(dataset))
                kept.add((dataset, address))

    def _of_targets_subjects(self, found: pl.DataFrame, target: str) -> Iterator[int]:
        """A pipeline's source has no rule for a subject whom none of its files had when they were forgotten."""
        for rule, known in forgotten.rules(self._db, self._tenant, [target]).items():
            is_known = names_subject(found["text"], naming_digests({rule: known}), self._key())
            rows = found.filter(is_known, "is_whole").select("position", "field").rows()
            yield from (position for position, field in rows if is_named(rule.fields[0], field))

    def _check_names(self, names: list[str], place: str) -> None:
        texts = pl.Series([f" {each}" for each in names if "@" in each], dtype=pl.String)  # a name is no bare address
        if len(texts) and self._known(pl.concat([texts, without_suffix(texts)])).height:
            raise AddressError(place, "Rename that")

    def _in_batch(self, batch: Batch, matched: list[str]) -> pl.DataFrame:
        found = [pl.DataFrame(schema=_FOUND)]
        for field, _, texts in batch.columns:
            if (hits := self._known(texts.set(is_bare_address(texts), None) if field in matched else texts)).height:
                positions = batch.positions.gather(hits["row"]).cast(pl.Int64)
                is_whole = texts.gather(hits["row"]).str.strip_chars().str.to_lowercase() == hits["text"]
                found.append(hits.select(position=positions, field=pl.lit(field), text="text", is_whole=is_whole))
        return pl.concat(found)

    def _matched_fields(self, batch: Batch, dataset: str) -> list[str]:
        """If all subjects were named by one column, its bare addresses have just been compared with theirs."""
        rule, *others = self._rules
        if others or rule.dataset != dataset:
            return []
        return fields_for(self._datasets[dataset], rule.fields[0], batch.by_field())

    def _known(self, texts: pl.Series) -> pl.DataFrame:
        found = _possible_addresses(texts)
        return found.filter(names_subject(found["text"], self._naming, self._key())) if found.height else found

    def _is_stored(self, parsing: Parsing, dataset: str, address: str) -> bool:
        """Then the forgetting has named it as a doubt, and a person chose to keep it, as for an invoice."""
        names = [dataset] if parsing.instructions.is_replica else parsing.instructions.datasets
        tables = filter(None, (catalog.find_table(self._db, name) for name in names))
        return any(stored.mentions(self._db, each, self._tenant, Mentions([address])) for each in tables)

    def _remedy(self, dataset: str) -> str:
        there = f"forget it in {dataset} too, or " * bool(catalog.find_table(self._db, dataset))
        return (
            f"If that record is theirs, {there}declare the column's `references` in {dataset} and forget them again. "
            "Otherwise take the address out at the source, or give the column a mask"
        )


def _parts(parsing: Parsing) -> Iterator[tuple[str, Batch | pl.DataFrame]]:
    if not parsing.instructions.is_replica:
        return ((parsing.dataset, part) for part in parsing.parts(parsing.reading()))
    return ((name, found[0]) for name in parsing.datasets for found in replica_files.batches(parsing, name))


def _possible_addresses(texts: pl.Series) -> pl.DataFrame:
    """In user=ann@example.org_2024.pdf, nothing says where the address begins and ends, so each way is tried."""
    rows = texts.str.contains_any(["@", "%40"]).arg_true()
    small = texts.gather(rows).str.to_lowercase()
    is_bare = is_bare_address(small)
    others = small.filter(~is_bare).str.replace_many({"%40": "@", "%2b": "+"})
    inner = addresses_in(others.str.replace_all(r"%[0-9a-f]{2}|\\[nrt]", " "))
    inner = inner.with_columns(
        row=rows.filter(~is_bare).gather(inner["row"]),
        text=pl.col("text").str.extract(r"[^@]{1,64}@.{1,255}", 0),  # the longest that a mail server takes
    )
    bare = pl.DataFrame({"row": rows, "text": small}).filter(is_bare)
    return _with_shorter(pl.concat([bare, _with_shorter(inner, _LEADING)]), _TRAILING)


def _with_shorter(found: pl.DataFrame, pattern: str) -> pl.DataFrame:
    every, text = [found], pl.col("text")
    while (longer := every[-1].filter(text.str.contains(pattern))).height:
        every.append(longer.with_columns(text.str.extract(pattern)))
    return pl.concat(every)
