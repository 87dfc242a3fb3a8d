"""Ties syncs to an installation, and their chores to `intakt run`."""

from collections.abc import Callable
from contextlib import AbstractContextManager
from functools import partial
from threading import Event

from intakt.api.load import Load, Request
from intakt.api.site import Site
from intakt.db.statements import Connection
from intakt.intake.feeds import Feed
from intakt.intake.instructions import Instructions
from intakt.queue.progress import silent
from intakt.runtime import sync_upkeep
from intakt.runtime.scheduler import Tolerant, run_when_due
from intakt.runtime.service import Service, TaskStatus
from intakt.schema.options import Options
from intakt.sync import feeds, pulling
from intakt.sync.context import SyncContext

PULLS_AT_ONCE = 2


def sync_context(site: Site, session: Callable[[], AbstractContextManager[Connection]] | None = None) -> SyncContext:
    def instructions(db: Connection, feed: Feed, adapter: str, options: Options) -> Instructions:
        request = Request(
            adapter=adapter,
            tenant=feed.tenant.name,
            feed=feed.name,
            options=options,
            queue=True,
        )
        return Load(site, request, silent).instructions(db)

    vendors = site.config.vendors
    return SyncContext(
        session=session or site.session, store=site.store, home=site.home, vendors=vendors, instructions=instructions
    )


def services(site: Site) -> list[Service]:
    return [_Upkeep(site), *(_Pulls(site) for _ in range(PULLS_AT_ONCE if site.config.vendors else 0))]


class _Upkeep(Service):
    def __init__(self, site: Site) -> None:
        self._site, self._once, self._runs = site, False, False

    def run(self, halt: Event, once: bool) -> None:
        self._once, self._runs = once, True
        run_when_due(self._site.database, sync_upkeep.Upkeep(sync_context(self._site)).round, halt, once=once)

    def status(self, db: Connection) -> list[TaskStatus]:
        """One farm's wrong password must not make a long-running process unhealthy, but it fails a single round.

        Asked from outside, as by `intakt status`, it is every sync feed whose state is not healthy.
        """
        if not self._runs:
            return [
                TaskStatus(kind=kind, name=name, healthy=False, state=known.state, cause=known.detail)
                for kind, name, known in feeds.troubled_syncs(db)
            ]
        return [
            TaskStatus(kind="pull", name=f"{tenant}/{name}", healthy=not self._once, state="failing", cause=error)
            for tenant, name, error in (pulling.failing(db) if self._site.config.vendors else ())
        ]


class _Pulls(Service):
    def __init__(self, site: Site) -> None:
        self._site = site

    def run(self, halt: Event, once: bool) -> None:
        syncs, attempt = sync_context(self._site), Tolerant()
        run_when_due(
            self._site.database, lambda db: attempt(db, partial(pulling.pull_due, syncs, db, halt)), halt, once=once
        )
