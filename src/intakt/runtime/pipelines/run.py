"""One run of a pipeline: fetches its sources, hands them in as one job, and attends that."""

import io
import time
from collections.abc import Callable
from contextlib import AbstractContextManager, nullcontext, suppress
from dataclasses import replace
from datetime import UTC, datetime
from uuid import uuid4

import msgspec
import psycopg

from intakt.archive.store import Store
from intakt.db.connection import Database
from intakt.db.failures import translate_errors
from intakt.db.statements import Connection, Statements
from intakt.errors import IntaktError, UnavailableError, UnexpectedError
from intakt.intake import feeds
from intakt.intake.submit import Submission
from intakt.ledger import catalog, journal, pairing
from intakt.ledger.catalog import Tenant
from intakt.ledger.counts import Counts
from intakt.privacy.submission import submitting
from intakt.queue import jobs
from intakt.queue.outcome import Outcome
from intakt.runtime import attend
from intakt.runtime.pipelines import runs
from intakt.runtime.pipelines.definition import Pipeline, instructions_for
from intakt.runtime.pipelines.fetch import Fetched, Fetcher
from intakt.runtime.pipelines.report import GOOD, UNDER_WAY, PipelineRun, StepRun, TargetRun, Trigger
from intakt.schema.names import storable
from intakt.secret_values import scrubbed
from intakt.transform.pipelines import table_extras
from intakt.transform.pipelines.recipe import STEP, Manifest, Recipe

SQL = Statements(__file__)
Rehearsal = Callable[[Connection, Store], AbstractContextManager[Store]]


class BusyError(IntaktError):
    """Another run of the pipeline is under way, or has taken this turn."""


class PipelineRunner:
    """Call `start`, and then `finish` on any thread. A rehearsal is not recorded, and needs no start."""

    def __init__(self, database: Database, store: Store, pipeline: Pipeline, *, force: bool = False) -> None:
        pipeline.require_sound()
        self._database, self._store, self._pipeline, self._force = database, store, pipeline, force
        steps = [StepRun(name=stage.name) for stage in pipeline.stages]
        self.run = PipelineRun(pipeline=pipeline.name, tenant=pipeline.tenant, started_at=_now(), steps=steps)
        self._fetched: dict[str, Fetched] = {}
        self._entered = time.monotonic()
        # The work's session is in a transaction for long, so another one tells how far it has come.
        self._progress_db: Connection | None = None
        with translate_errors():
            self._db = database.connect()

    def start(
        self,
        trigger: Trigger,
        by: str | None = None,
        due_at: datetime | None = None,
        take_turn: Callable[[Connection], bool] = lambda _: True,
    ) -> "PipelineRunner":
        db, run = self._db, self.run
        run.trigger, run.requested_by, run.due_at = trigger, by, due_at
        try:
            with translate_errors(), db.transaction():
                pairing.require(db)
                tenant = catalog.tenant_named(db, run.tenant)
                run.id = runs.start(db, tenant, self._pipeline, run) if take_turn(db) else None
                if run.id is None:
                    raise BusyError(f"pipeline {run.pipeline} is running already. `intakt pipeline runs` shows where.")
        except BaseException:
            db.close()
            raise
        return self

    def finish(self, rehearsal: Rehearsal | None = None) -> PipelineRun:
        """A failure is recorded and returned."""
        db, run = self._db, self.run
        try:
            try:
                with translate_errors(), feeds.turn_at(db, run.tenant, self._pipeline.feed):
                    self._note()
                    with rehearsal(db, self._store) if rehearsal else nullcontext(self._store) as store:
                        self._work(store)
            except Exception as error:
                cause = str(error if isinstance(error, IntaktError) else UnexpectedError(error))
                cause = f"step {run.step}: {cause}" if run.step and not cause.startswith("step ") else cause
                if run.state in GOOD:
                    run.notices.append(scrubbed(f"after the commit, {cause}"))
                else:
                    run.state, run.error = "failed", cause
            return self._ended()
        finally:
            for session in filter(None, (db, self._progress_db)):
                session.close()

    def _work(self, store: Store) -> None:
        db, run = self._db, self.run
        feed = feeds.feed_named(db, catalog.tenant_named(db, run.tenant), self._pipeline.feed)
        jobs.abandon_interrupted(db, feed)
        recipe = self._pipeline.recipe(db)
        with submitting(db, store, feed, [each.reading.spec for each in recipe.stages if each.reading]) as submission:
            job = self._hand_in(submission, feed, recipe)
        is_real = run.id is not None
        if job is None:
            outcome = self._as_last_time()
        else:
            run.job = job if is_real else None
            self._note()
            outcome = attend.run_through(db, store, feed, job, self._progress, numbered=is_real)
        run.state, run.write, run.error = outcome.status, outcome.write, outcome.error
        run.skips, run.notices = outcome.skips, outcome.notices
        if run.state in GOOD:
            run.targets = [self._measured(feed.tenant, name, outcome.datasets.get(name)) for name in recipe.targets]
        if is_real:
            run.notices += attend.run_steps(db, store, feed.tenant, outcome.datasets if job else ())
            run.notices += journal.copy_after_commit(db)

    def _as_last_time(self) -> Outcome:
        """A duplicate runs no step. The targets still lack what the last good run skipped, so it says so again."""
        outcome = Outcome(status="unchanged")
        if last := runs.latest(self._db, [self._pipeline], good=True).get(self._pipeline.name):
            outcome.skips = last.skips
            for each in last.targets:
                outcome.datasets[each.dataset] = Counts(
                    read=each.read,
                    unchanged=each.new + each.changed + each.unchanged,
                    superseded=each.superseded,
                    skipped=each.skipped,
                    skipped_values=each.skipped_values,
                )
        return outcome

    def _hand_in(self, submission: Submission, feed: feeds.Feed, recipe: Recipe) -> int | None:
        """Return the job, or None if the run is a duplicate."""
        db = self._db
        self._fetch(submission, feed, recipe)
        files = {name: [offer.name for offer in fetched.offers] for name, fetched in self._fetched.items()}
        manifest = Manifest(recipe=recipe, files=files, postgis=bool(table_extras.postgis_schema(db)))
        content = io.BytesIO(msgspec.json.format(msgspec.json.encode(manifest)))
        first = submission.store(content, f"{recipe.pipeline}.pipeline.json")
        facts = {"tenant": feed.tenant.id, "version": recipe.version, "datasets": list(recipe.targets)}
        has_ids = all(catalog.find_table(db, stage.ids.registry) for stage in recipe.stages if stage.ids)
        if self._force or not has_ids or not SQL.value(db, "rests_on_files", **facts):
            first = replace(first, place=uuid4().hex)  # the same bytes may now give other records
        offers = [first, *(offer for fetched in self._fetched.values() for offer in fetched.offers)]
        instructions = instructions_for(recipe, force=self._force)
        run = SQL.value(db, "add_run", id=self.run.id, tenant=feed.tenant.id)
        return submission.deliver(run, offers, instructions, attended=True).job

    def _fetch(self, submission: Submission, feed: feeds.Feed, recipe: Recipe) -> None:
        last = runs.last_fetched(self._db, feed.tenant, recipe.pipeline)
        fetching = Fetcher(submission, feed.name, feed.tenant.name, self._note)
        for stage in recipe.stages:
            if stage.reading:
                self._enter(stage.name)
                source, limit = self._pipeline.sources[stage.name], stage.reading.options.max_unpacked_bytes
                self._fetched[stage.name] = fetching.fetch(source, last.get(stage.name), limit)
                self._leave().state = "fetched"

    def _measured(self, tenant: Tenant, name: str, counts: Counts | None) -> TargetRun:
        table = catalog.existing_table(self._db, name)
        records = catalog.record_count(self._db, table, tenant)
        if counts and self.run.id is None:
            records += counts.new - counts.removed
        size = SQL.value(self._db, "size", table=table.current.as_string(self._db))
        return TargetRun(dataset=name, records=records, bytes=size, **vars(counts or Counts()))

    def _progress(self, stage: str, done: int, total: int | None) -> None:
        if stage.startswith(STEP) and total is None:
            self._enter(stage.removeprefix(STEP))
        elif stage.startswith(STEP):
            step = self._leave()
            step.state, step.rows = "done", done
            self._note()

    def _enter(self, name: str) -> None:
        step = next(step for step in self.run.steps if step.name == name)
        step.state, step.started_at, self._entered = "running", step.started_at or _now(), time.monotonic()
        self._note()

    def _leave(self) -> StepRun:
        step = next(step for step in self.run.steps if step.state == "running")
        step.seconds = round(step.seconds + time.monotonic() - self._entered, 3)
        return step

    def _note(self) -> None:
        if self.run.id and not runs.note(self._progress_session(), self.run):
            raise IntaktError("the run was cancelled, or lost the database.")

    def _progress_session(self) -> Connection:
        if self._progress_db is None or self._progress_db.closed:
            self._progress_db = self._database.connect()
        return self._progress_db

    def _ended(self) -> PipelineRun:
        run = self.run
        run.finished_at, run.error = _now(), run.error and storable(scrubbed(run.error))
        if run.step:
            self._leave().state = "failed"
        for step in run.steps if run.state in GOOD else ():
            step.state = "not needed" if step.state == "waiting" else step.state
        # A lost session may have hidden a commit, so the job's own state then decides.
        with suppress(psycopg.Error, UnavailableError):
            if run.id:
                session = self._progress_session()
                if run.state in GOOD or not self._db.closed:
                    runs.finish(session, run, self._fetched)
                told = runs.runs(session, [self._pipeline], 1, id_=run.id)
                return told[0] if told and told[0].state not in UNDER_WAY else run
        return run


def _now() -> datetime:
    return datetime.now(UTC)
