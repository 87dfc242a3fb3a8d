"""Forgets subjects: shows what a tenant has of them, takes that out, and keeps them out."""

import secrets
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from datetime import UTC, datetime
from uuid import uuid4

import polars as pl

from intakt.archive.archive import PREPARED, Archive
from intakt.archive.store import Store
from intakt.db.statements import Connection
from intakt.ledger import catalog, forgotten, mask_key
from intakt.ledger.catalog import Tenant
from intakt.ledger.derived import step_of
from intakt.ledger.entries import ForgottenEntry, RedactionEntry, RemovedRows, Subject
from intakt.lifecycle.erasure import stale_views
from intakt.privacy import derived, messages, redaction, stored
from intakt.privacy.edits import Edit
from intakt.privacy.findings import Findings
from intakt.privacy.matching import key_of
from intakt.privacy.parsings import Parsing
from intakt.privacy.request import Request, author
from intakt.privacy.rewriting import Left, Rewriter
from intakt.privacy.search import ScanCache, Search
from intakt.privacy.tracing import Trail
from intakt.schema.spec import DatasetSpec
from intakt.transform.steps.state import datasets_of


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
        self.request = Request(db, self._archive, tenant, dataset, subjects)

    def survey(self, declared: Mapping[str, DatasetSpec], *, removes_unreadable: bool) -> ForgetReport:
        """Change nothing. `declared` are the datasets of the configuration."""
        self.request.check_columns()
        trail, subjects = self.request.trail(mask_key.find(self._db) or secrets.token_hex(32), declared)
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
        self.request.check_columns()
        with redaction.turn(db, self._store, [tenant]) as earlier_doubts:
            key = mask_key.use(db, tenant, notices := list[str]())
            self._prepare(self._search(self.request.trail(key, declared)[0], removes_unreadable), key)
            with redaction.alone(db, [tenant], on_wait):
                trail, subjects = self.request.trail(key, declared)
                self._prepare(found := self._search(trail, removes_unreadable), key)
                report = self._report(found, subjects)
                done = redaction.Redaction(db, self._store, tenant, self._entry(found, report))
                with db.transaction():
                    at, by, values = datetime.now(UTC), author(db, by), list(trail.values())
                    forgotten.record(db, tenant, ForgottenEntry(at=at, by=by, subjects=subjects, values=values))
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
            notices=[*_absent(subjects, found), *_sheared(edits), *stale_views(db, tables)],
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

    def _still_stored(self, trail: Trail, found: Findings) -> Iterator[str]:
        """As when a pipeline takes the subject from a source in which no field could be matched."""
        db, names = self._db, sorted(found.revisions.keys() - found.inseparable.keys())
        for table in filter(None, (catalog.find_table(db, name) for name in names)):
            hits = stored.hits(db, table, self._tenant, trail.matcher(table.dataset), trail.values_of(table.name))
            if hits["is_firm"].any():
                yield f"{table.name} still has records of the subject. Forget them in what it is made from"

    def _mentions(self, found: Findings, leaving: list[RemovedRows], computed_anew: list[str]) -> Iterator[str]:
        """In all of the tenant's datasets, whether they are declared to refer to the subject or not."""
        db, names = self._db, set(datasets_of(self._db, self._tenant)) - set(computed_anew)
        for name in sorted(names) if found.naming else ():
            table = catalog.find_table(db, name)
            if place := table and stored.mentions(db, table, self._tenant, found.naming, leaving):
                origin = f", from delivery {place[1]}" if place[1] else ""
                yield (
                    f"{name} has the subject's value in {place[0]!r}{origin}. "
                    "Forget that record too, or declare that it refers to the subject"
                )


def _absent(subjects: list[Subject], found: Findings) -> Iterator[str]:
    numbers = [str(number) for number, each in enumerate(subjects, 1) if each.id not in found.subjects]
    if numbers and found.subjects:
        named = ", ".join(numbers[:10]) + " and others" * (len(numbers) > 10)
        yield f"nothing is stored of subject {named} in the order given; check the values"


def _sheared(edits: Mapping[Parsing, Edit]) -> Iterator[str]:
    for name in dict.fromkeys(each.delivery.name for each, edit in edits.items() if edit.is_sheared and not edit.rows):
        yield f"{name} names the subject outside its rows, so what was never loaded of it goes, such as other sheets"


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
