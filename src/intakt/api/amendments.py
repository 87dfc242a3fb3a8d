"""Asks for re-parses and withdrawals as jobs, and runs them at once or leaves them to the workers."""

from collections import defaultdict
from contextlib import nullcontext
from dataclasses import dataclass, field
from typing import Literal

from msgspec.structs import replace

from intakt import registry
from intakt.adapters.base import Adapter
from intakt.api.declared import declaration_of, with_children
from intakt.api.dry_run import latest_differences, rehearsing
from intakt.api.pipeline_runs import as_declared_now
from intakt.api.site import Site
from intakt.archive.store import Store
from intakt.db.statements import Connection
from intakt.errors import IntaktError
from intakt.intake import feeds
from intakt.intake.deliveries import add_job
from intakt.intake.given_options import check_names, with_options
from intakt.intake.instructions import Instructions, Target, overlaid
from intakt.ledger import catalog, journal
from intakt.ledger.counts import Counts
from intakt.ledger.query import with_exact_json
from intakt.ledger.revisions import Difference
from intakt.queue import jobs
from intakt.queue.outcome import SkipCount
from intakt.queue.progress import Progress
from intakt.replay import selection as selecting
from intakt.replay.selection import Found, Selection
from intakt.runtime import attend, job_control
from intakt.schema.dataset import effective_spec
from intakt.schema.options import Options
from intakt.schema.spec import checked


@dataclass(kw_only=True)
class ReplayReport:
    """The counts of a dataset are of all the tenant's records in it."""

    feed: str
    tenant: str
    deliveries: list[int]
    status: Literal["written", "unchanged", "queued", "held", "failed"]
    write: int | None = None
    job: int | None = None
    datasets: dict[str, Counts] = field(default_factory=dict)
    differences: dict[str, list[Difference]] = field(default_factory=dict)
    """In a dry run, the first 1,000 records of each dataset that would change."""
    skips: list[SkipCount] = field(default_factory=list)
    notices: list[str] = field(default_factory=list)
    error: str | None = None


class ReplayError(IntaktError):
    """A re-parse or withdrawal failed. `reports` tells of every feed."""

    def __init__(self, reports: list[ReplayReport]) -> None:
        super().__init__("\n".join(report.error for report in reports if report.error))
        self.reports = reports


class Amendments:
    def __init__(
        self, db: Connection, site: Site, progress: Progress, *, dry_run: bool, queued: bool, by: str | None = None
    ) -> None:
        self._db, self._site, self._progress = with_exact_json(db), site, progress
        self._dry_run, self._queue = dry_run, queued and not dry_run
        self._by = by
        self._to_give_up: list[Found] = []

    def reparse(self, selection: Selection, options: Options) -> list[ReplayReport]:
        reports, groups = [], _grouped(selecting.find(self._db, selection, ("written",)))
        is_whole = selection == Selection(dataset=selection.dataset, tenant=selection.tenant)
        for group in groups:
            # Deliveries that were parsed together make sense only together.
            deliveries = selecting.deliveries_of(self._db, [each.job for each in group if each.job])
            if _instructions(group[-1]).is_replica:
                whole = selection.dataset if is_whole and options == Options() else None
                declared = self._for_replica(group[-1], whole)
            else:
                declared = self._as_declared_now(group[-1], options, is_whole=is_whole)
            instructions = replace(declared, replays_all=is_whole)
            reports.append(self._run("reparse", group, deliveries, instructions))
        return _checked(reports)

    def withdraw(self, selection: Selection) -> list[ReplayReport]:
        found = selecting.find(self._db, selection, ("written", "held", "pending"))
        if selection.file and selection.run is None and selection.delivery is None:
            selecting.only_one(found)
        if any(each.state == "written" and _instructions(each).is_replica for each in found):
            raise IntaktError(
                "a replica's later changes rest on its earlier ones, so none of its deliveries can be withdrawn. "
                "Mend the source, or read the tables at an earlier write."
            )
        unwritten = {each.job: each for each in found if each.state != "written"}
        reports = [self._give_up(each) for each in unwritten.values()]
        for group in _grouped([each for each in found if each.state == "written"]):
            instructions = self._with_standing_targets(group[-1])
            # The rest of a snapshot would remove what the withdrawn part stated.
            snapshots = [each.job for each in group if each.job and _instructions(each).mode == "snapshot"]
            deliveries = sorted({*(each.id for each in group), *selecting.deliveries_of(self._db, snapshots)})
            reports.append(self._run("withdrawal", group, deliveries, instructions))
        for report in reports:
            report.notices += selecting.other_names(self._db, report.deliveries)
        return _checked(reports)

    def _give_up(self, found: Found) -> ReplayReport:
        assert found.job
        feed, notices = (
            feeds.feed_by_id(self._db, found.feed_id),
            [f"{found.name} was {found.state}, and never written"],
        )
        if self._dry_run:
            self._to_give_up.append(found)
        else:
            job_control.give_up(self._db, found.job, self._by)
            notices += journal.copy_after_commit(self._db)
        return ReplayReport(
            feed=feed.name, tenant=feed.tenant.name, deliveries=[found.id], status="unchanged", notices=notices
        )

    def _run(self, kind: str, group: list[Found], deliveries: list[int], instructions: Instructions) -> ReplayReport:
        db, feed = self._db, feeds.feed_by_id(self._db, group[0].feed_id)
        report = ReplayReport(feed=feed.name, tenant=feed.tenant.name, deliveries=deliveries, status="queued")
        store = self._site.store
        with feeds.turn_at(db, feed.tenant.name, feed.name):
            jobs.recover(db, feed=feed)
            with rehearsing(db, store) if self._dry_run else nullcontext(store) as store:
                for waiting in (each.job for each in self._to_give_up if each.feed_id == feed.id and each.job):
                    job_control.give_up(db, waiting)
                job = add_job(db, feed, kind, deliveries, instructions, attended=not self._queue)
                if self._by:
                    jobs.note(db, job, "asked for", with_options(instructions.options), self._by)
                if not self._queue:
                    self._attend(store, feed, job, report)
        if not self._dry_run:
            report.job = job
            report.notices += (
                attend.run_steps(db, store, feed.tenant, report.datasets, self._progress) if report.write else []
            )
            report.notices += journal.copy_after_commit(db)
        return report

    def _attend(self, store: Store, feed: feeds.Feed, job: int, report: ReplayReport) -> None:
        outcome = attend.run_through(self._db, store, feed, job, self._progress, not self._dry_run)
        for name in ("status", "write", "datasets", "skips", "notices", "error"):
            setattr(report, name, getattr(outcome, name))
        if self._dry_run:
            for name in outcome.datasets:
                report.differences[name] = latest_differences(self._db, catalog.existing_table(self._db, name))

    def _as_declared_now(self, latest: Found, options: Options, *, is_whole: bool) -> Instructions:
        first, targets = _instructions(latest), {}
        if first.is_pipeline:
            return as_declared_now(self._db, self._site, feeds.feed_by_id(self._db, latest.feed_id).name, options)
        adapter: Adapter = registry.create("adapter", first.adapter)
        check_names(options, replace(first, options=overlaid(first.options, options)))
        for written, declared in adapter.datasets(first.into, overlaid(first.options, options)).items():
            name = catalog.canonical_name(self._db, written)
            table = catalog.find_table(self._db, name)
            declared = declared or declaration_of(self._db, self._site, written, name)
            is_shared = any(target.spec.shared for target in first.targets.values())
            spec = effective_spec(
                name, table.dataset if table else None, declared and checked(name, declared), is_shared
            )
            assert spec.mode
            targets[written] = Target(name, spec, spec.mode)
        targets = with_children(self._db, self._site, targets)
        for each in targets.values() if not is_whole else ():
            if each.spec.parent and not catalog.find_table(self._db, each.dataset):
                raise IntaktError(
                    f"the child {each.dataset} is new, so re-parse all: give just --dataset {each.spec.parent}."
                )
        return Instructions(targets=targets, adapter=first.adapter, into=first.into, options=options)

    def _for_replica(self, latest: Found, dataset: str | None) -> Instructions:
        if dataset is None:
            raise IntaktError(
                "a replica's deliveries take no options, and are re-parsed only all together. Give just --dataset."
            )
        name, standing = catalog.canonical_name(self._db, dataset), self._with_standing_targets(latest)
        return replace(standing, targets={name: standing.targets[name]})

    def _with_standing_targets(self, latest: Found) -> Instructions:
        """A re-parse may have added datasets to those of the first parse, and a person may have dropped some."""
        first, names = _instructions(latest), feeds.datasets_of(self._db, latest.feed_id)
        tables = [catalog.existing_table(self._db, name) for name in names]
        targets = {t.name: Target(t.name, t.dataset.spec, t.dataset.spec.mode or "append") for t in tables}
        return replace(first, targets=targets, options=Options(), doubt=None)


def _instructions(found: Found) -> Instructions:
    assert found.instructions
    return found.instructions


def _grouped(found: list[Found]) -> list[list[Found]]:
    """By feed, and by the adapter and dataset that each was loaded with."""
    groups: dict[tuple[int, str, str | None], list[Found]] = defaultdict(list)
    for each in found:
        groups[each.feed_id, _instructions(each).adapter, _instructions(each).into].append(each)
    return list(groups.values())


def _checked(reports: list[ReplayReport]) -> list[ReplayReport]:
    if any(report.error for report in reports):
        raise ReplayError(reports)
    return reports
