"""The `load` method. The command uses it without the rest of `Intakt`, which would slow its start."""

from collections.abc import Callable, Mapping, Sequence
from typing import Any

from intakt.api.inputs import inputs_of
from intakt.api.load import Load, Request
from intakt.api.report import LoadError, LoadReport
from intakt.api.site import AtSite
from intakt.db.failures import translate_errors
from intakt.queue.progress import Progress, silent
from intakt.schema.options import parse_options
from intakt.schema.spec import Mode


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
        on_progress: Progress | None = None,
        on_report: Callable[[LoadReport], None] | None = None,
    ) -> list[LoadReport]:
        """Load a path, glob, binary stream, bytes, Arrow table or data frame, or a list of them, each as one write.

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
            together=together,
            dry_run=dry_run,
            strict=strict,
            force=force,
            queue=queue,
        )
        load, reports = Load(self._site, request, on_progress or silent), []
        with translate_errors():
            inputs = inputs_of(source, name)
        for report in load.run(inputs):
            reports.append(report)
            if on_report:
                on_report(report)
        if any(report.error for report in reports):
            raise LoadError(reports)
        return reports
