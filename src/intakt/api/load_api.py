"""The `load` method. The command uses it without the rest of `Intakt`, which would slow its start."""

from collections.abc import Callable, Mapping, Sequence
from typing import TYPE_CHECKING, Any

from intakt.api.inputs import inputs_of
from intakt.api.load import Load, Request
from intakt.api.report import LoadError, LoadReport
from intakt.api.site import AtSite
from intakt.ledger import catalog
from intakt.queue.progress import Progress, silent
from intakt.schema.options import parse_options
from intakt.schema.spec import Mode

if TYPE_CHECKING:
    from intakt.api.cursor import Cursor


class LoadApi(AtSite):
    def load(
        self,
        source: Any,
        into: str | None = None,
        *,
        key: str | Sequence[str] | None = None,
        mode: Mode | None = None,
        version: str | None = None,
        adapter: str | None = None,
        tenant: str | None = None,
        feed: str | None = None,
        name: str | None = None,
        options: Mapping[str, object] | None = None,
        together: bool = False,
        dry_run: bool = False,
        strict: bool = False,
        force: bool = False,
        queue: bool = False,
        cursor: "Cursor | None" = None,
        on_progress: Progress | None = None,
        on_report: Callable[[LoadReport], None] | None = None,
    ) -> list[LoadReport]:
        """Load a path, glob, address, stream, bytes, table or iterable of records. Each file is one write.

        Return a report for each. If any failed or was held, raise LoadError once the others are done.
        """
        request = Request(
            into=into,
            key=None if key is None else tuple(map(str.strip, key.split(",")) if isinstance(key, str) else key),
            mode=mode,
            version=version,
            adapter=adapter,
            tenant=tenant,
            feed=feed,
            options=parse_options(options or {}),
            together=together or bool(cursor),
            dry_run=dry_run,
            strict=strict,
            force=force,
            queue=queue,
            cursor=cursor,
        )
        load, reports = Load(self._site, request, on_progress or silent), []
        for report in load.run(inputs_of(source, name)):
            reports.append(report)
            if on_report:
                on_report(report)
        if any(report.error for report in reports):
            raise LoadError(reports)
        return reports

    def cursor(self, into: str, *, initial: Any = None, tenant: str | None = None, feed: str | None = None) -> "Cursor":
        """The place that the last `load` into this dataset was given as `cursor`, or else `initial`."""
        from intakt.api.cursor import Cursor

        with self._site.session() as db:
            dataset = catalog.canonical_name(db, into)
            return Cursor(db, tenant or catalog.DEFAULT_TENANT, feed or dataset, dataset, initial)
