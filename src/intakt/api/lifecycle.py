"""Data out, data gone, and the archive's upkeep."""

import os
from collections.abc import Callable, Sequence
from dataclasses import replace
from datetime import timedelta
from typing import Any

from intakt.api.site import AnyPath, AtSite
from intakt.archive import lifecycle
from intakt.archive.location import Bucket, locate, store_at
from intakt.errors import UsageError
from intakt.ledger.query import At
from intakt.lifecycle.erasure import Erasure, ErasureReport
from intakt.lifecycle.export import Export, ExportFormat, Manifest
from intakt.lifecycle.join import Join, JoinReport
from intakt.lifecycle.sweep import GRACE, Sweep, SweepReport
from intakt.schema.names import label


class LifecycleApi(AtSite):
    def export(
        self,
        dataset: str,
        to: AnyPath,
        *,
        format: ExportFormat = "parquet",
        at: At | None = None,
        since: At | None = None,
        tenant: str | None = None,
        partition_by: str | Sequence[str] | None = None,
        verbatim: bool = False,
    ) -> Manifest:
        """Write a dataset as it stood `at` a write, or its changes `since` another, to an empty folder or prefix."""
        if isinstance(partition_by, str):
            partition_by = [name.strip() for name in partition_by.split(",") if name.strip()]
        export = Export(
            dataset=dataset,
            to=os.fspath(to),
            format=format,
            at=at,
            since=since,
            tenant=tenant,
            partition_by=partition_by,
            verbatim=verbatim,
        )
        with self._site.session() as db:
            return export.run(db)

    def erase(self, tenant: str, *, dry_run: bool = False, on_wait: Callable[[], None] = lambda: None) -> ErasureReport:
        """Remove a tenant for good, without asking. `on_wait` is called if its running work must end first."""
        with self._site.session() as db:
            erasure = Erasure(db, self._site.store, label("tenant", tenant))
            report = erasure.survey()
            if dry_run or report.finished_at:
                return report
            finished_at, notices = erasure.carry_out(on_wait)
            return replace(report, finished_at=finished_at, notices=report.notices + notices)

    def sweep(self, *, grace: timedelta = GRACE, dry_run: bool = False) -> SweepReport:
        """Delete the uploads that are older than `grace` and were never committed."""
        with self._site.session() as db:
            return Sweep(db, self._site.store, grace, dry_run=dry_run).run()

    def join_archives(self, *others: AnyPath, accept_loss: bool = False) -> JoinReport:
        """Move this database's files out of other archives into its own, and make the two one pair again.

        With `accept_loss`, go on although raw files are missing, or the archive has entries that the database lacks.
        """
        stores = [store_at(os.fspath(other), "the other archive") for other in others]
        with self._site.session() as db:
            return Join(db, accept_loss=accept_loss).run(stores)

    def lifecycle(self, *, apply: bool = False) -> dict[str, Any]:
        """The bucket rules that move raw files to the archive class. With `apply`, also add them to the bucket."""
        bucket = self._site.archive_url and locate(self._site.archive_url)
        if not isinstance(bucket, Bucket):
            raise UsageError("a folder has no storage classes. Set INTAKT_ARCHIVE_URL to an s3:// or gs:// address.")
        if apply:
            lifecycle.apply(bucket)
        return lifecycle.configuration(bucket)
