"""Pipelines: running, listing and cancelling them."""

from __future__ import annotations

import getpass
from contextlib import suppress
from typing import TYPE_CHECKING

from intakt.api.dry_run import rehearsing
from intakt.api.jobs import check_range
from intakt.api.site import AtSite, Site
from intakt.db.statements import Connection
from intakt.errors import UsageError
from intakt.intake.instructions import Instructions
from intakt.schema.options import Options

if TYPE_CHECKING:
    from intakt.runtime.pipelines.definition import Pipeline
    from intakt.runtime.pipelines.listing import PipelineInfo
    from intakt.runtime.pipelines.report import PipelineRun
    from intakt.runtime.service import Service

RUNS, SECRET = 20, "intakt"


class PipelinesApi(AtSite):
    def run_pipeline(self, name: str, *, dry_run: bool = False, force: bool = False) -> PipelineRun:
        """Run it here and now. Raise PipelineError if it fails, is held or is cancelled."""
        from intakt.runtime.pipelines.report import GOOD, PipelineError
        from intakt.runtime.pipelines.run import PipelineRunner

        pipeline = pipeline_named(self._site, name)
        running = PipelineRunner(self._site.database, self._site.store, pipeline, force=force)
        run = running.finish(rehearsing) if dry_run else running.start("manual", _user()).finish()
        if run.state not in GOOD:
            raise PipelineError(run)
        return run

    def pipelines(self) -> list[PipelineInfo]:
        """Each pipeline with its steps, its next run and its last. One that cannot run has a `fault`."""
        from intakt.runtime.pipelines.listing import described

        pipelines = list(configured(self._site).values())
        with self._site.session() as db:
            return described(db, pipelines)

    def pipeline_runs(self, name: str | None = None, *, limit: int = RUNS) -> list[PipelineRun]:
        """The runs of one pipeline or of all, newest first. One that is under way has its query and blockers."""
        from intakt.runtime.pipelines import runs as run_records

        check_range("limit", limit, 1, 10**6)
        pipelines = list(configured(self._site).values()) if name is None else [pipeline_named(self._site, name)]
        with self._site.session() as db:
            return run_records.runs(db, pipelines, limit)[:limit]

    def cancel_pipeline(self, name: str) -> PipelineRun:
        """End the run that is under way, wherever it runs. Its targets stay as they were, unless it had committed."""
        from intakt.runtime.pipelines import runs as run_records

        pipeline = pipeline_named(self._site, name)
        with self._site.session() as db:
            return run_records.cancel(db, pipeline, _user())

    def cron_jobs(self, image: str, *, secret: str = SECRET, namespace: str | None = None) -> str:
        """YAML for Kubernetes, with a CronJob for each pipeline. The environment comes from the Secret named."""
        from intakt.runtime.pipelines.kubernetes import cron_jobs

        if not (pipelines := list(checked(self._site).values())):
            raise _no_pipelines()
        return cron_jobs(pipelines, image, secret, namespace)


def configured(site: Site) -> dict[str, Pipeline]:
    """As the files are now, with those that have a fault."""
    if not (site.config.pipelines or site.config_path.exists()):
        return {}
    from intakt.config.pipelines import read_pipelines

    return read_pipelines(site.config_path)


def checked(site: Site) -> dict[str, Pipeline]:
    """For whatever is about to run them all: raise the first fault."""
    pipelines = configured(site)
    for each in pipelines.values():
        each.require_sound()
    return pipelines


def pipeline_named(site: Site, name: str) -> Pipeline:
    if not (pipelines := configured(site)):
        raise _no_pipelines()
    if name not in pipelines:
        raise UsageError(f"there is no pipeline {name!r}. Choose from: {', '.join(pipelines)}.")
    return pipelines[name]


def services(site: Site) -> list[Service]:
    from intakt.runtime.pipelines.definition import Pipeline
    from intakt.runtime.pipelines.service import Pipelines

    try:
        pipelines = list(configured(site).values())
    except UsageError as error:  # the status must still tell of everything else
        pipelines = [Pipeline(name=site.config_path.name, tenant="", fault=str(error))]
    return [Pipelines(site.database, site.store, pipelines)] if pipelines else []


def as_declared_now(db: Connection, site: Site, feed: str, options: Options) -> Instructions:
    """For a re-parse: today's steps of the feed's pipeline."""
    from intakt.runtime.pipelines.definition import FEED_PREFIX, instructions_to_reparse

    if options != Options():
        raise UsageError("a pipeline's reading options are its steps'. Write them in intakt.yaml, then re-parse.")
    return instructions_to_reparse(pipeline_named(site, feed.removeprefix(FEED_PREFIX)).recipe(db))


def _no_pipelines() -> UsageError:
    return UsageError(
        "there are no pipelines. List them under `pipelines:` in intakt.yaml; see docs/reference/pipelines.md."
    )


def _user() -> str:
    with suppress(OSError, KeyError):  # a container's user may have no name
        return getpass.getuser()
    return "a local user"
