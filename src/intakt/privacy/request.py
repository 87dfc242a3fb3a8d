"""The subjects that a person has named: checks them, gives what is known of them, and lifts their forgetting."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from datetime import UTC, datetime
from uuid import uuid4

import polars as pl

from intakt.archive.archive import Archive
from intakt.db.statements import Connection, Statements
from intakt.errors import SchemaError, UsageError
from intakt.ledger import catalog, forgotten, mask_key
from intakt.ledger.catalog import Tenant
from intakt.ledger.derived import PIPELINES, step_of
from intakt.ledger.entries import ForgottenEntry, Link, Rule, Subject
from intakt.privacy import candidates
from intakt.privacy.matching import ADDRESS, ANY_STYLE, digests, field_of, joined, key_of, spelled, type_of
from intakt.privacy.parsings import parsings_of
from intakt.privacy.references import links_to
from intakt.privacy.tracing import Trail, definition
from intakt.schema.batch import Values
from intakt.schema.cast import cast
from intakt.schema.dataset import Dataset
from intakt.schema.spec import DatasetSpec
from intakt.schema.types import MOMENTS, UNTYPED

SQL = Statements(__file__)


class Request:
    def __init__(
        self, db: Connection, archive: Archive, tenant: Tenant, dataset: str, subjects: Sequence[Mapping[str, str]]
    ) -> None:
        self._db, self._archive, self._tenant, self._name = db, archive, tenant, dataset
        self._dataset = self._definition()
        self._given: dict[tuple[str, ...], list[list[str]]] = defaultdict(list)
        for each in subjects:
            named = dict(sorted((field_of(self._dataset, column), text) for column, text in each.items()))
            self._given[tuple(named)].append(list(named.values()))

    def lift(self, by: str | None) -> list[str]:
        """Return the ids of the requests. A key that only came with a request is freed by itself."""
        db, name, key = self._db, self._name, mask_key.find(self._db) or ""
        standing, own = forgotten.subjects(db, self._tenant, name), Rule(name, key_of(self._dataset))
        wanted = {(fields, digest): None for fields in self._given for digest in digests(self._values(fields), key)}
        keys = forgotten.rules(db, self._tenant, [name])[own]
        freed = [
            digest
            for fields, digest in wanted
            if (fields, digest) not in standing and fields == own.fields and digest in keys
        ]
        ids = [standing[each] for each in wanted if each in standing]
        if len(ids) + len(freed) < len(wanted):
            raise UsageError(
                f"{name} has no forgotten subject that was named so, and nothing was lifted. Give the columns "
                "and values of the request; `intakt forget --requests` lists the columns."
            )
        links = (link for link in forgotten.links(db, self._tenant) if (link.to, link.to_fields) == (name, own.fields))
        rules = [own, *(Rule(link.dataset, link.fields) for link in links)]
        released, by = [(rule, digest) for rule in rules for digest in freed], author(db, by)
        with db.transaction():
            forgotten.record(
                db, self._tenant, ForgottenEntry(at=datetime.now(UTC), by=by, lifted=ids, released=released)
            )
        return ids

    def _definition(self) -> Dataset:
        db, name = self._db, self._name
        if (step := step_of(db, name)) not in (None, PIPELINES):
            raise SchemaError(
                f"{name} is computed by the step {step}. Forget the subject in its inputs, and it follows."
            )
        ids = [] if catalog.find_table(db, name) else candidates.all_deliveries(db, self._tenant, name)
        self._unwritten = parsings_of(db, self._archive, self._tenant, ids)
        dataset = definition(db, name, self._unwritten) if ids else catalog.existing_table(db, name).dataset
        if parent := dataset.spec.parent:
            raise SchemaError(f"the items of {name} lie inside the records of {parent}. Forget those, and they follow.")
        return dataset

    def check_columns(self) -> None:
        """A column that was dropped or ignored is still in the files."""
        dataset = self._dataset
        left_out = {*dataset.dropped, *dataset.spec.ignore}
        for name in (name for fields in self._given for name in fields if name not in left_out and not self._unwritten):
            if dataset.declared(dataset.column_named(name)).mask == "drop":
                raise UsageError(f"{dataset.name}.{name} keeps no value, so it names nobody. Use another column.")

    def _values(self, fields: tuple[str, ...]) -> list[pl.Series]:
        parts = []
        for name, given in zip(fields, zip(*self._given[fields], strict=True), strict=True):
            type_, texts = type_of(self._dataset, name), pl.Series(given, dtype=pl.String)
            parts.append(values := spelled([Values(name, UNTYPED, texts)], type_))
            is_unclear = values.is_null() | cast(texts, UNTYPED, type_, ANY_STYLE).values.is_null()
            if (is_unclear := is_unclear | (~texts.str.contains(r"^\s*[0-9]{4}-") & (type_ in MOMENTS))).any():
                like = " Write a day like 1980-04-25." * (type_ in MOMENTS)
                which = f"value {is_unclear.arg_true()[0] + 1}" if len(texts) > 1 else "the value"
                raise UsageError(f"{which} for {name} is empty, or is no {type_}, so it names nobody.{like}")
        return parts

    def trail(self, key: str, declared: Mapping[str, DatasetSpec]) -> tuple[Trail, list[Subject]]:
        """A subject that was forgotten before keeps their request, and all that is known of them."""
        db, name = self._db, self._name
        self._dataset, subjects = self._definition(), []
        standing, links = forgotten.subjects(db, self._tenant, name), links_to(db, self._tenant, name, declared)
        for fields in self._given:
            for digest in digests(self._values(fields), key):
                id_ = standing.setdefault((fields, digest), str(uuid4()))
                subjects.append(Subject(id=id_, dataset=name, fields=fields, digest=digest, links=links))
        ids, rules = {each.id for each in subjects}, forgotten.Rules(dict)
        for rule, known in forgotten.rules(db, self._tenant, [name, *(link.dataset for link in links)]).items():
            rules[rule] = {digest: id_ for digest, id_ in known.items() if id_ in ids}
        trail = Trail(rules, links, key)
        for fields in self._given:
            own = pl.Series([each.id for each in subjects if each.fields == fields])
            trail.learn(Rule(name, fields), values := joined(self._values(fields)), own)
            if (is_address := values.str.contains(f"^{ADDRESS}$")).any():
                others = _in_other_capitals(values.filter(is_address), is_hashed=self._has_hashes(links))
                values, own = pl.concat([values, *others]), pl.concat([own, *[own.filter(is_address)] * len(others)])
                trail.learn(Rule(name, fields), values, own)
            for link in (link for link in links if (link.to, link.to_fields) == (name, fields)):
                trail.learn(Rule(link.dataset, link.fields), values, own)
        return trail, list({each.id: each for each in subjects}.values())

    def _has_hashes(self, links: Sequence[Link]) -> bool:
        datasets = [self._dataset, *(definition(self._db, link.dataset, ()) for link in links)]
        return any("hash" in each.spec.masks.values() for each in datasets)


def _in_other_capitals(addresses: pl.Series, *, is_hashed: bool) -> list[pl.Series]:
    """A plain address is compared in small letters. A hashed one is found only by trying the usual spellings."""

    def spellings(part: pl.Series) -> list[pl.Series]:
        capitalised = part.str.head(1).str.to_uppercase() + part.str.slice(1)
        return [part, capitalised, part.str.to_titlecase(), part.str.to_uppercase()]

    small = addresses.str.to_lowercase()
    names, domains = map(spellings, small.str.splitn("@", 2).struct.unnest())
    return [name + "@" + domain for name in names for domain in domains] if is_hashed else [small]


def author(db: Connection, given: str | None) -> str:
    return given or str(SQL.value(db, "role"))
