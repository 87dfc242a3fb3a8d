"""Forgetting a person, and masks for what is stored."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Mapping
from typing import TYPE_CHECKING, Any

from intakt.api.pipeline_runs import configured
from intakt.api.site import AtSite
from intakt.db.statements import Connection, Statements
from intakt.errors import IntaktError, UsageError
from intakt.ledger import catalog, derived, forgotten, journal, registered
from intakt.ledger.catalog import Tenant
from intakt.ledger.forgotten import ForgetRequest
from intakt.schema.names import label, storable
from intakt.schema.spec import DatasetSpec

if TYPE_CHECKING:
    from intakt.privacy.forgetting import ForgetReport, Forgetting
    from intakt.privacy.whole_datasets import RedactionReport

SQL = Statements(__file__)
Subjects = Mapping[str, Any] | Iterable[Mapping[str, Any]]
BEYOND_REACH = [
    "the sources, a sync client's folder, exports, and tables that you filled from a dataset",
    "backups, the write-ahead log, and logs that quote an error",
    "free space in PostgreSQL's files, until it is overwritten or VACUUM FULL rewrites the table",
]


class RemnantsError(IntaktError):
    """All that could be removed is gone, and `report.doubts` says where values may still be."""

    def __init__(self, report: ForgetReport | RedactionReport) -> None:
        super().__init__(f"all else is done, but values may be left: {'; '.join(report.doubts)}.")
        self.report = report


class PrivacyApi(AtSite):
    def forget(
        self,
        dataset: str,
        subjects: Subjects,
        *,
        tenant: str | None = None,
        dry_run: bool = False,
        remove_unreadable: bool = False,
        by: str | None = None,
        on_wait: Callable[[], None] = lambda: None,
    ) -> ForgetReport:
        """Take each subject, named by its columns' values, out of tables, history and archive, without asking.

        Raise RemnantsError if any of their values may be left.
        """
        from intakt.runtime import attend

        with self._site.session() as db:
            forgetting, own = self._forgetting(db, dataset, subjects, tenant)
            if dry_run:
                report = forgetting.survey(self._declared(db), removes_unreadable=remove_unreadable)
            else:
                report = forgetting.carry_out(self._declared(db), by, on_wait, removes_unreadable=remove_unreadable)
                report.doubts += attend.run_steps(db, self._site.store, own, report.derived)
                journal.copy_after_commit(db)
        report.notices += [f"beyond Intakt's reach: {each}" for each in BEYOND_REACH]
        if report.doubts and not dry_run:
            raise RemnantsError(report)
        return report

    def lift_forgetting(
        self, dataset: str, subjects: Subjects, *, tenant: str | None = None, by: str | None = None
    ) -> list[str]:
        """Let later deliveries bring these subjects again. Return the ids of their requests."""
        with self._site.session() as db:
            lifted = self._forgetting(db, dataset, subjects, tenant)[0].request.lift(by)
            journal.copy_after_commit(db)
        return lifted

    def forget_requests(self) -> list[ForgetRequest]:
        """The record of each, oldest first. It has no value."""
        with self._site.session() as db:
            return forgotten.requests(db)

    def apply_masks(self, dataset: str, *, dry_run: bool = False) -> RedactionReport:
        """Give the dataset's records, history and raw files the masks that are declared for it."""
        from intakt.privacy.whole_datasets import apply_masks, apply_source_masks

        with self._site.session() as db:
            name, store = catalog.canonical_name(db, dataset), self._site.store
            if derived.step_of(db, name) == derived.PIPELINES:
                report = apply_source_masks(db, store, name, self._sources_of(db, name), dry_run=dry_run)
            else:
                report = apply_masks(db, store, dataset, self._declared(db), dry_run=dry_run)
            return self._concluded(db, report, dry_run=dry_run)

    def drop_with_files(self, dataset: str, *, dry_run: bool = False) -> RedactionReport:
        """As `drop_dataset`, and its raw files go too. It may have been dropped before."""
        from intakt.privacy.whole_datasets import drop_with_files

        with self._site.session() as db:
            return self._concluded(db, drop_with_files(db, self._site.store, dataset, dry_run=dry_run), dry_run=dry_run)

    def _concluded(self, db: Connection, report: RedactionReport, *, dry_run: bool) -> RedactionReport:
        from intakt.runtime import attend

        for tenant in () if dry_run else SQL.run(db, "tenants", name=report.dataset).fetchall():
            report.notices += attend.run_steps(db, self._site.store, Tenant(*tenant), [report.dataset])
            journal.copy_after_commit(db)
        report.notices += [f"beyond Intakt's reach: {each}" for each in BEYOND_REACH]
        if report.doubts and not dry_run:
            raise RemnantsError(report)
        return report

    def _declared(self, db: Connection) -> dict[str, DatasetSpec]:
        written = {catalog.canonical_name(db, name): spec for name, spec in self._site.config.datasets.items()}
        return written | {name: spec for name in catalog.dataset_names(db) if (spec := registered.spec_of(db, name))}

    def _sources_of(self, db: Connection, target: str) -> dict[str, DatasetSpec]:
        from intakt.privacy.parsings import source_name

        return {
            source_name(pipeline.name, stage.name): stage.reading.spec
            for pipeline in configured(self._site).values()
            if target in (catalog.canonical_name(db, each.target.dataset) for each in pipeline.stages if each.target)
            for stage in pipeline.stages
            if stage.reading
        }

    def _forgetting(
        self, db: Connection, dataset: str, subjects: Subjects, tenant: str | None
    ) -> tuple[Forgetting, Tenant]:
        from intakt.privacy.forgetting import Forgetting

        each = [subjects] if isinstance(subjects, Mapping) else list(subjects)
        if not each or not all(isinstance(one, Mapping) and one and None not in one.values() for one in each):
            raise UsageError("name each subject by a column and its value, like id=7.")
        name = catalog.canonical_name(db, dataset)
        own = _tenant(db, name, tenant)
        texts = [{column: storable(str(value)) for column, value in one.items()} for one in each]
        return Forgetting(db, self._site.store, own, name, texts), own


def _tenant(db: Connection, dataset: str, given: str | None) -> Tenant:
    """The same id is another person in each tenant."""
    from intakt.privacy.candidates import all_deliveries

    every = [Tenant(*row) for row in SQL.run(db, "every_tenant").fetchall()]
    own = [Tenant(*row) for row in SQL.run(db, "tenants", name=dataset)]
    own = own or [each for each in every if all_deliveries(db, each, dataset)]
    if given is not None:
        table = catalog.find_table(db, dataset)
        named = [each for each in every if each.name == label("tenant", given)]
        if not named or (table and table.tenant_id not in (None, named[0].id)):
            raise UsageError(f"{dataset} has no tenant {given}. Choose from: {', '.join(each.name for each in own)}.")
        return named[0]
    if len(own) > 1:
        raise UsageError(
            f"{dataset} has several tenants. Name one with --tenant: {', '.join(each.name for each in own[:10])}."
        )
    return own[0] if own else catalog.tenant_named(db, catalog.DEFAULT_TENANT)
