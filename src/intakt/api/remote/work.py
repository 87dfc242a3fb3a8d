"""Runs and jobs."""

from collections.abc import Mapping
from dataclasses import replace
from functools import partial
from typing import Literal

from msgspec.structs import replace as replace_fields

from intakt.access.caller import Capability, Person
from intakt.api.amendments import ReplayReport
from intakt.api.declared import redeclared
from intakt.api.dry_run import latest_differences, rehearsing
from intakt.api.remote import mending
from intakt.api.remote.host import Host
from intakt.api.remote.paging import PAGE, Page, page_of, place_at
from intakt.api.remote.scope import ids, remote_options, tenants_in_view
from intakt.db.statements import Statements
from intakt.ledger import catalog
from intakt.ledger.query import with_exact_json
from intakt.queue import listing
from intakt.queue.listing import JobInfo, RunInfo
from intakt.runtime import job_control
from intakt.schema.options import parse_options

SQL = Statements(__file__)
State = listing.State
Remedy = Literal["retry", "force", "give-up"]


def runs(
    host: Host,
    person: Person,
    *,
    tenant: str | None = None,
    feed: str | None = None,
    state: State | None = None,
    after: str | None = None,
    limit: int = PAGE,
) -> Page[RunInfo]:
    """Newest first."""
    tenants, before = ids(tenants_in_view(person, None, tenant)), place_at(after, int)
    with host.session() as db:
        found = listing.runs(db, tenants=tenants, feed=feed, state=state, before=before, limit=limit + 1)
    return page_of(found, limit, lambda each: each.run)


def run(host: Host, person: Person, id_: int) -> RunInfo:
    with host.session() as db:
        found = listing.runs(db, id_=id_)
    person.require(None, found[0].tenant if found else None, f"run {id_}")
    return found[0]


def jobs(
    host: Host,
    person: Person,
    *,
    tenant: str | None = None,
    feed: str | None = None,
    state: State | None = None,
    after: str | None = None,
    limit: int = PAGE,
) -> Page[JobInfo]:
    """Newest first."""
    tenants, before = ids(tenants_in_view(person, None, tenant)), place_at(after, int)
    with host.session() as db:
        rows = SQL.run(db, "jobs", tenants=tenants, feed=feed, state=state, before=before, limit=limit + 1)
        found = sorted(listing.jobs(db, ids=[id_ for (id_,) in rows]), key=lambda each: -each.job)
    return page_of([_as_seen_by(person, each) for each in found], limit, lambda each: each.job)


def jobs_of(host: Host, person: Person, found: RunInfo) -> list[JobInfo]:
    with host.session() as db:
        return [_as_seen_by(person, each) for each in listing.jobs(db, ids=found.jobs[:PAGE])]


def job(host: Host, person: Person, id_: int, needed: Capability | None = None) -> JobInfo:
    with host.session() as db:
        found = listing.jobs(db, ids=[id_])
    person.require(needed, found[0].tenant if found else None, f"job {id_}")
    return _as_seen_by(person, found[0])


def remedy(host: Host, person: Person, id_: int, how: Remedy, options: Mapping[str, str]) -> JobInfo:
    job(host, person, id_, "jobs.operate")
    if how == "give-up":
        return _as_seen_by(person, host.intakt.give_up_job(id_, by=person.name))
    retried = host.intakt.retry_job(id_, force=how == "force", options=remote_options(options), by=person.name)
    return _as_seen_by(person, retried)


def preview(host: Host, person: Person, id_: int, options: Mapping[str, str], *, force: bool) -> ReplayReport:
    """What a retry would change."""
    found = job(host, person, id_, "jobs.operate")
    with host.site.session() as db, rehearsing(with_exact_json(db), host.site.store) as store:
        how = job_control.Retry(force, parse_options(remote_options(options)), redeclare=partial(redeclared, host.site))
        outcome = job_control.rehearse(db, store, id_, how)
        differences = {name: latest_differences(db, catalog.existing_table(db, name)) for name in outcome.datasets}
    told = {name: getattr(outcome, name) for name in ("status", "datasets", "skips", "notices", "error")}
    deliveries = [each.delivery for each in found.deliveries]
    report = ReplayReport(feed=found.feed, tenant=found.tenant, deliveries=deliveries, differences=differences, **told)
    return mending.as_seen_by(person, report)


def _as_seen_by(person: Person, found: JobInfo) -> JobInfo:
    """A skip's text is a record's value."""
    if found.outcome is None or person.may("records.read", found.tenant):
        return found
    skips = [replace_fields(skip, text=None) for skip in found.outcome.skips]
    return replace(found, outcome=replace_fields(found.outcome, skips=skips, notices=[]))
