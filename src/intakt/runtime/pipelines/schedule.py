"""Starts each pipeline when it is due. Any number of processes may do so: the database gives a turn to one."""

import logging
import time
from collections.abc import Callable, Sequence
from contextlib import suppress
from datetime import datetime
from functools import partial
from threading import Event, Thread

from intakt.archive.store import Store
from intakt.db.connection import Database
from intakt.db.statements import Connection, Statements
from intakt.ledger import catalog
from intakt.runtime.pipelines import runs
from intakt.runtime.pipelines.definition import Pipeline
from intakt.runtime.pipelines.report import GOOD, UNDER_WAY, PipelineRun, Trigger
from intakt.runtime.pipelines.run import BusyError, PipelineRunner
from intakt.runtime.scheduler import run_when_due

SQL = Statements(__file__)
log = logging.getLogger("intakt.pipelines")
AT_ONCE = 4  # each run holds two database sessions
GRACE_SECONDS = 10


def database_time(db: Connection) -> datetime:
    now: datetime = SQL.value(db, "now")
    return now


class Timetable:
    def __init__(
        self,
        database: Database,
        store: Store,
        pipelines: Sequence[Pipeline],
        clock: Callable[[Connection], datetime] = database_time,
    ) -> None:
        self._database, self._store, self._clock = database, store, clock
        self._pipelines = [each for each in pipelines if each.schedule]
        self._threads: dict[Thread, float] = {}
        """With the moment at which each stalls, and gives up its place."""

    def run(self, halt: Event, once: bool) -> None:
        clock, began = self._clock, list[datetime]()

        def stopped_clock(db: Connection) -> datetime:
            began[:] = began or [clock(db)]
            return began[0]

        def is_under_way(db: Connection) -> bool:
            self.tick(db)
            return bool(self._threads)

        if once:  # or a pipeline that is slower than its schedule would never let it end
            self._clock = stopped_clock
        run_when_due(self._database, is_under_way, halt, once=once)
        self.wait(GRACE_SECONDS)

    def tick(self, db: Connection) -> list[PipelineRun]:
        """Start what is due, each on a thread of its own."""
        self._threads = {thread: limit for thread, limit in self._threads.items() if thread.is_alive()}
        # In this order, a run that another instance starts meanwhile has moved its schedule past what was seen.
        now, served = self._clock(db), served_through(db)
        latest, started = runs.latest(db, self._pipelines), []
        for pipeline in self._pipelines:
            if (seen := served.get((pipeline.tenant, pipeline.name))) is None:
                tenant = catalog.tenant_named(db, pipeline.tenant)
                SQL.run(db, "enrol", tenant=tenant.id, pipeline=pipeline.name, now=now)
            elif (turn := _turn(pipeline, seen, now, latest.get(pipeline.name))) and self._has_room():
                with suppress(BusyError):
                    started.append(self._start(pipeline, *turn, partial(_take_turn, pipeline, seen, now)))
        return started

    def wait(self, seconds: float) -> None:
        deadline = time.monotonic() + seconds
        for thread in self._threads:
            thread.join(max(deadline - time.monotonic(), 0))

    def _has_room(self) -> bool:
        return sum(limit > time.monotonic() for limit in self._threads.values()) < AT_ONCE

    def _start(
        self, pipeline: Pipeline, trigger: Trigger, due_at: datetime | None, take_turn: Callable[[Connection], bool]
    ) -> PipelineRun:
        running = PipelineRunner(self._database, self._store, pipeline).start(trigger, None, due_at, take_turn)
        self._threads[finish_aside(running)] = time.monotonic() + pipeline.expected.total_seconds()
        return running.run


def finish_aside(running: PipelineRunner) -> Thread:
    def finish() -> None:
        run = running.finish()
        facts = {"tenant": run.tenant, "pipeline": run.pipeline, "run": run.id, "state": run.state, "write": run.write}
        level, cause = (logging.INFO, "") if run.state in GOOD else (logging.ERROR, f": {run.error}")
        log.log(level, "pipeline %s: %s%s", run.pipeline, run.state, cause, extra={"facts": facts})

    thread = Thread(target=finish, daemon=True)
    thread.start()
    return thread


def served_through(db: Connection) -> dict[tuple[str, str], datetime]:
    """By tenant and pipeline."""
    return {(tenant, pipeline): moment for tenant, pipeline, moment in SQL.run(db, "served")}


def _turn(
    pipeline: Pipeline, served: datetime, now: datetime, last: PipelineRun | None
) -> tuple[Trigger, datetime | None] | None:
    """However many times were missed, they are one turn. A run that was cut off is repeated, but only once."""
    assert pipeline.schedule
    if last and last.state in UNDER_WAY:
        return None
    if (due_at := pipeline.schedule.next_after(served)) <= now:
        return "schedule", due_at
    return ("retry", last.due_at) if last and (last.state, last.trigger) == ("interrupted", "schedule") else None


def _take_turn(pipeline: Pipeline, seen: datetime, now: datetime, db: Connection) -> bool:
    return bool(SQL.run(db, "take_turn", tenant=pipeline.tenant, pipeline=pipeline.name, seen=seen, now=now).rowcount)
