"""Forgets subjects: shows what a tenant has of them, takes that out, and keeps them out."""

import secrets
from collections import defaultdict
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from datetime import UTC, datetime
from uuid import uuid4

import polars as pl

from intakt.archive.archive import PREPARED, Archive
from intakt.archive.store import Store
from intakt.db.statements import Connection, Statements
from intakt.errors import SchemaError, UsageError
from intakt.ledger import catalog, forgotten, mask_key
from intakt.ledger.catalog import Tenant
from intakt.ledger.derived import PIPELINES, step_of
from intakt.ledger.entries import ForgottenEntry, RedactionEntry, RemovedRows, Rule, Subject
from intakt.lifecycle.erasure import stale_views
from intakt.privacy import candidates, derived, messages, redaction, stored
from intakt.privacy.edits import Edit
from intakt.privacy.findings import Findings
from intakt.privacy.matching import ANY_STYLE, digests, field_of, joined, key_of, spelled, type_of
from intakt.privacy.parsings import Parsing, parsings_of
from intakt.privacy.references import links_to
from intakt.privacy.rewriting import Left, Rewriter
from intakt.privacy.search import ScanCache, Search
from intakt.privacy.tracing import Trail, definition
from intakt.schema.batch import Values
from intakt.schema.cast import cast
from intakt.schema.dataset import Dataset
from intakt.schema.spec import DatasetSpec
from intakt.schema.types import MOMENTS, UNTYPED
from intakt.transform.steps.state import datasets_of

SQL = Statements(__file__)


@dataclass(frozen=True, kw_only=True)
class Found:
    dataset: str
    records: int
    """Those that are current."""
    revisions: int
    """All, the current ones too."""


@dataclass(kw_only=True)
class ForgetReport:
    tenant: str
    dataset: str
    subjects: int
    datasets: list[Found] = field(default_factory=list)
    derived: list[str] = field(default_factory=list)
    """The datasets of steps and pipelines that are computed anew, at each of their writes."""
    files: list[str] = field(default_factory=list)
    """The names of those that are redacted."""
    rows: int = 0
    """How many rows leave those."""
    doubts: list[str] = field(default_factory=list)
    """Where the subject may still be. With any, the forgetting has not succeeded."""
    notices: list[str] = field(default_factory=list)
    """Where values may live on, beyond Intakt's reach."""
    requests: list[str] = field(default_factory=list)
    """The ids of their records, once it is done."""


class Forgetting:
    def __init__(
        self, db: Connection, store: Store, tenant: Tenant, dataset: str, subjects: Sequence[Mapping[str, str]]
    ) -> None:
        self._db, self._store, self._tenant, self._name = db, store, tenant, dataset
        self._archive, self._cache = Archive(store, tenant.name), ScanCache()
        self._prepared: dict[str, tuple[object, Left]] = {}
        self._dataset = self._definition()
        self._given: dict[tuple[str, ...], list[list[str]]] = defaultdict(list)
        for each in subjects:
            named = dict(sorted((field_of(self._dataset, column), text) for column, text in each.items()))
            self._given[tuple(named)].append(list(named.values()))

    def survey(self, declared: Mapping[str, DatasetSpec], *, removes_unreadable: bool) -> ForgetReport:
        """Change nothing. `declared` are the datasets of the configuration."""
        self._check_columns()
        trail, subjects = self._trail(mask_key.find(self._db) or secrets.token_hex(32), declared)
        report = self._report(found := self._search(trail, removes_unreadable), subjects)
        report.doubts += self._mentions(found, _rows(found, found.edits), report.derived)
        return report

    def carry_out(
        self,
        declared: Mapping[str, DatasetSpec],
        by: str | None,
        on_wait: Callable[[], None],
        *,
        removes_unreadable: bool,
    ) -> ForgetReport:
        """The files are searched and redacted beside loads. Those wait while what has come since is, and the rest."""
        db, tenant = self._db, self._tenant
        self._check_columns()
        with redaction.turn(db, self._store, [tenant]) as earlier_doubts:
            key = mask_key.use(db, tenant, notices := list[str]())
            self._prepare(self._search(self._trail(key, declared)[0], removes_unreadable), key)
            with redaction.alone(db, [tenant], on_wait):
                self._dataset = self._definition()
                trail, subjects = self._trail(key, declared)
                self._prepare(found := self._search(trail, removes_unreadable), key)
                report = self._report(found, subjects)
                done = redaction.Redaction(db, self._store, tenant, self._entry(found, report))
                with db.transaction():
                    by = by or str(SQL.value(db, "role"))
                    request = ForgottenEntry(
                        at=datetime.now(UTC), by=by, subjects=subjects, values=list(trail.values())
                    )
                    forgotten.record(db, tenant, request)
                    done.commit()
                    self._remove_versions(trail)
                done.carry_out()
                report.doubts += self._still_stored(trail, found)
            report.doubts += [*earlier_doubts, *done.finish(), *messages.remnants(db, tenant, found.naming)]
            report.doubts += self._mentions(found, [], [])
            self._store.delete(
                self._archive.raw_key(each, PREPARED) for each in self._prepared.keys() - found.files.keys()
            )
        report.requests, report.notices = [each.id for each in subjects], notices + report.notices
        return report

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
        released, by = [(rule, digest) for rule in rules for digest in freed], by or str(SQL.value(db, "role"))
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

    def _check_columns(self) -> None:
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

    def _trail(self, key: str, declared: Mapping[str, DatasetSpec]) -> tuple[Trail, list[Subject]]:
        """A subject that was forgotten before keeps their request, and all that is known of them."""
        db, name = self._db, self._name
        standing, links, subjects = (
            forgotten.subjects(db, self._tenant, name),
            links_to(db, self._tenant, name, declared),
            [],
        )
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
            for link in (link for link in links if (link.to, link.to_fields) == (name, fields)):
                trail.learn(Rule(link.dataset, link.fields), values, own)
        return trail, list({each.id: each for each in subjects}.values())

    def _search(self, trail: Trail, removes_unreadable: bool) -> Findings:
        return Search(self._db, self._archive, self._tenant, trail, self._cache, removes_unreadable).run(self._name)

    def _prepare(self, found: Findings, key: str) -> None:
        rewriter = Rewriter(self._archive, PREPARED, lambda: key, found.naming)
        for sha256, edits in found.files.items():
            case = [(each.delivery.id, each.since, edit) for each, edit in edits.items()]
            if sha256 not in self._prepared or self._prepared[sha256][0] != case:
                self._prepared[sha256] = case, rewriter.rewrite(sha256, edits)
            if self._prepared[sha256][1].still_names and not found.doubts[sha256]:
                delivery = next(iter(edits)).delivery
                found.doubts[sha256].append(
                    f"{delivery.name} (delivery {delivery.id}) has the subject's value in a row of another dataset. "
                    "Forget them there too, or declare that it refers to this one"
                )

    def _report(self, found: Findings, subjects: list[Subject]) -> ForgetReport:
        db, tenant = self._db, self._tenant
        edits = found.edits
        later = derived.following(
            db, tenant, found.datasets, {each.delivery.id for each, edit in edits.items() if edit}
        )
        tables = [table for name in sorted({*found.datasets, *later}) if (table := catalog.find_table(db, name))]
        counts = [
            Found(dataset=each.name, **self._count(each, found, edits))
            for each in tables
            if each.name in found.datasets
        ]
        numbers = [str(number) for number, each in enumerate(subjects, 1) if each.id not in found.subjects]
        absent = numbers and f"subject {', '.join(numbers[:10])}{' and others' * (len(numbers) > 10)}"
        return ForgetReport(
            tenant=tenant.name,
            dataset=self._name,
            subjects=len(subjects),
            datasets=[each for each in counts if each.revisions],
            derived=later,
            files=found.names,
            rows=len({(each.delivery.sha256, each.part, at) for each, edit in edits.items() for at in edit.rows}),
            doubts=[
                *found.described_doubts(),
                *(
                    f"{name} was computed by a step that is not installed. Install that, or drop the dataset"
                    for name in derived.of_missing_steps(db, tenant)
                ),
            ],
            notices=[f"nothing is stored of {absent} in the order given; check the values"]
            * bool(absent and found.subjects)
            + stale_views(db, tables),
        )

    def _count(self, table: catalog.Table, found: Findings, edits: Mapping[Parsing, Edit]) -> dict[str, int]:
        if step_of(self._db, table.name) and (own := found.revisions.get(table.name)) is not None:
            return {"records": own["_until_id"].null_count(), "revisions": own.height}
        return stored.count(self._db, table, _rows(found, edits))

    def _entry(self, found: Findings, report: ForgetReport) -> RedactionEntry:
        return RedactionEntry(
            id=str(uuid4()),
            cause="forget",
            files={sha256: self._prepared[sha256][1].sha256 for sha256 in found.files},
            datasets=sorted(found.datasets),
            derived=report.derived,
            restated=sorted(found.restated),
            rows=_rows(found, found.edits),
            writes=[],
            jobs=messages.jobs_about(self._db, self._tenant, list(found.files), found.naming),
        )

    def _remove_versions(self, trail: Trail) -> None:
        for rule, values in trail.learned.items():
            if (table := catalog.find_table(self._db, rule.dataset)) and rule.fields == key_of(table.dataset):
                stored.remove_versions(self._db, table, self._tenant, list(values))

    def _still_stored(self, trail: Trail, found: Findings) -> list[str]:
        """As when a pipeline takes the subject from a source in which no field could be matched."""
        db, names = self._db, sorted(found.revisions.keys() - found.inseparable.keys())
        return [
            f"{table.name} still has records of the subject. Forget them in what it is made from"
            for table in filter(None, (catalog.find_table(db, name) for name in names))
            if stored.hits(db, table, self._tenant, trail.matcher(table.dataset), trail.values_of(table.name))[
                "is_firm"
            ].any()
        ]

    def _mentions(self, found: Findings, leaving: list[RemovedRows], computed_anew: list[str]) -> Iterator[str]:
        """In all of the tenant's datasets, whether they are declared to refer to the subject or not."""
        db, names = self._db, set(datasets_of(self._db, self._tenant)) - set(computed_anew)
        for name in sorted(names) if found.naming else ():
            with db.transaction(force_rollback=True):
                stored.list_rows(db, leaving)
                table = catalog.find_table(db, name)
                place = table and stored.mentions(db, table, self._tenant, found.naming)
            if place:
                origin = f", from delivery {place[1]}" if place[1] else ""
                yield (
                    f"{name} has the subject's value in {place[0]!r}{origin}. "
                    "Forget that record too, or declare that it refers to the subject"
                )


def _rows(found: Findings, edits: Mapping[Parsing, Edit]) -> list[RemovedRows]:
    """A revision goes even if its file is lost."""
    rows = [
        RemovedRows(
            each.delivery.id, each.since, each.until, sorted({*edit.removed, *edit.emptied}), sorted(edit.blanked)
        )
        for each, edit in edits.items()
        if edit.rows
    ]
    read = {each.delivery.id for each in edits}
    for revisions in found.revisions.values():
        origins = revisions.select("_delivery", "_position", "_write_id").drop_nulls().unique().sort(pl.all())
        rows += [RemovedRows(id_, write, write + 1, [at]) for id_, at, write in origins.rows() if id_ not in read]
    return rows
