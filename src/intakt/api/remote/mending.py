"""Re-parsing and withdrawing."""

from collections.abc import Mapping
from dataclasses import replace
from datetime import datetime

from msgspec.structs import replace as replace_fields

from intakt.access.caller import Person
from intakt.api.amendments import Amendments, ReplayError, ReplayReport
from intakt.api.remote.host import Host
from intakt.api.remote.scope import remote_options
from intakt.db.statements import Statements
from intakt.errors import UsageError
from intakt.queue.progress import silent
from intakt.replay.selection import Selection
from intakt.runtime import job_control
from intakt.schema.options import parse_options
from intakt.sync import feeds, forms, setup

SQL = Statements(__file__)
NAMED = 20


def reparse(
    host: Host, person: Person, selection: Selection, options: Mapping[str, str], *, dry_run: bool
) -> list[ReplayReport]:
    """A preview is worked out at once. The real thing is left to the workers."""
    _check(person, selection)
    reading = parse_options(remote_options(options))
    with host.site.session() as db:
        reports = Amendments(db, host.site, silent, dry_run=dry_run, queued=True, by=person.name).reparse(
            selection, reading
        )
    return [as_seen_by(person, report) for report in reports]


def withdraw(host: Host, person: Person, selection: Selection, *, dry_run: bool) -> list[ReplayReport]:
    _check(person, selection)
    with host.site.session() as db:
        reports = Amendments(db, host.site, silent, dry_run=dry_run, queued=True, by=person.name).withdraw(selection)
    return [as_seen_by(person, report) for report in reports]


def settle_correction(host: Host, person: Person, feed_id: int, *, reparses: bool, dry_run: bool) -> list[ReplayReport]:
    """Read a feed's earlier deliveries with its corrected options, or keep them."""
    with host.site.session() as db:
        name = feeds.tenant_of(db, feed_id)
        tenant = person.require("sources.manage", name, f"feed {feed_id}")
        found, reports = feeds.sync_feed(db, feed_id), []
        options = forms.reading_options(found.options if found else {}, {})
        # These first: one that is written meanwhile is then among the others.
        waiting = setup.waiting_before_correction(db, feed_id) if reparses else {}
        for job in () if dry_run else waiting:
            job_control.give_options(db, job, options, person.name)
        if reparses and (deliveries := setup.read_before_correction(db, feed_id)):
            selection = Selection(delivery=deliveries, tenant=tenant.name)
            amendments = Amendments(db, host.site, silent, dry_run=dry_run, queued=True, by=person.name)
            try:
                reports = amendments.reparse(selection, options)
            except ReplayError as error:
                if not dry_run:
                    raise
                reports = error.reports
        if not dry_run:
            setup.settle_correction(db, feed_id)
    reports = [as_seen_by(person, report) for report in reports]
    if found and (ids := [id_ for each in waiting.values() for id_ in each]):
        notices = ["these are not yet written, and get the new options before they are"]
        reports.append(
            ReplayReport(feed=found.feed.name, tenant=tenant.name, deliveries=ids, status="queued", notices=notices)
        )
    return reports


def now(host: Host) -> datetime:
    """By the clock that stamps deliveries."""
    with host.session() as db:
        moment: datetime = SQL.value(db, "now")
    return moment


def file_names(host: Host, reports: list[ReplayReport]) -> dict[int, str]:
    """Of each report's first deliveries."""
    with host.session() as db:
        return dict(SQL.run(db, "names", ids=[id_ for each in reports for id_ in each.deliveries[:NAMED]]).fetchall())


def _check(person: Person, selection: Selection) -> None:
    person.require("jobs.operate", selection.tenant)
    if not selection.delivery and selection.run is None and selection.feed is None:
        raise UsageError("say which deliveries: by their numbers, their run or their feed.")


def as_seen_by(person: Person, report: ReplayReport) -> ReplayReport:
    if person.may("records.read", report.tenant):
        return report
    return replace(report, differences={}, notices=[], skips=[replace_fields(s, text=None) for s in report.skips])
