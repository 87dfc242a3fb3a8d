"""Hands what a pipeline's runs give to the ledger, as one write."""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from typing import Any

import msgspec
from msgspec.structs import replace
from psycopg import sql

from intakt.archive.archive import Archive
from intakt.db.statements import Connection, Statements, names
from intakt.intake import feeds
from intakt.ledger import derived, references, tables
from intakt.ledger.catalog import ScratchTable, Table, Tenant
from intakt.ledger.change import Change
from intakt.ledger.scope import Scope
from intakt.ledger.sender import Sender
from intakt.ledger.write import Recorded, Shape, Write, writing
from intakt.queue import jobs
from intakt.queue.jobs import Job
from intakt.queue.outcome import Outcome
from intakt.replay import amend
from intakt.transform.pipelines import fittings, ids
from intakt.transform.pipelines.account import Account
from intakt.transform.pipelines.compute import Computed
from intakt.transform.pipelines.recipe import OWNER, Stage

SQL = Statements(__file__)


class OvertakenError(Exception):
    """Another pipeline has drawn ids from a registry since these were drawn."""


class Commit:
    def __init__(
        self,
        db: Connection,
        archive: Archive,
        job: Job,
        account: Account,
        results: Mapping[str, list[Computed]],
        registries: ids.Registries,
    ) -> None:
        """`results` has, for each dataset but the registries, the runs whose records it takes."""
        self._db, self._archive, self._job, self._tenant = db, archive, job, job.feed.tenant
        self._account, self._results, self._registries = account, results, registries
        fresh = {run.job for run in account.runs}
        self._fresh = list({c.run.job: c for each in results.values() for c in each if c.run.job in fresh}.values())

    def write(
        self, shapes: Mapping[str, Shape], recorded: Recorded | None, *, numbered: bool, empty: bool = False
    ) -> Outcome:
        db, job, assigned = self._db, self._job, self._registries.assigned
        with writing(db, self._tenant, shapes, recorded, step=OWNER) as write:
            if not self._registries.are_current():
                raise OvertakenError
            with write.changing():
                for name, drawn in assigned.items():
                    change = write.change(name, None, len(drawn))
                    change.add(ids.as_records(drawn))
                    change.apply()
                    fittings.add_unique(db, change.table, "id")
                for name in self._results:
                    if empty:
                        write.change(name).apply()
                    elif self._account.amends:
                        self._restate(write, name)
                    else:
                        self._change(write, name, guarded=not (recorded or job.instructions.force))
                retired = self._finish_targets(write, is_replay=recorded is not None)
            self._keep_books(write)
            changed = [name for name, c in write.counts.items() if c.new or c.changed or c.removed]
            if changed and not recorded and derived.possible_steps(changed):
                derived.queue_steps(db, self._tenant)
            account = msgspec.to_builtins(replace(self._account, assigned=assigned, retired=retired))
            kind = OWNER if job.kind == "parse" else job.kind
            number = write.seal(kind, self._origin(), {"pipeline": account}, numbered=numbered)
            outcome = Outcome(
                status="written" if write.changes_anything else "unchanged",
                write=number,
                rows=sum(each.rows for each in self._fresh),
                datasets={name: write.counts[name] for name in (*self._results, *assigned)},
                skips=[skip for each in self._fresh for skip in each.skips],
                notices=[notice for each in self._fresh for notice in each.notices],
            )
            jobs.end(db, job, outcome, write.id if number else None)
        return outcome

    def _change(self, write: Write, name: str, *, guarded: bool) -> None:
        (result,) = self._results[name]
        target = result.run.target_of(name)
        assert target
        scope = Scope(snapshot=target.spec.mode == "snapshot", guarded=guarded and target.dataset == name)
        change = write.change(name, scope, result.records[name].rows)
        change.skipped(result.skipped_rows[name], result.skipped_values[name])
        for records in result.records[name].drain():
            change.add(records)
        change.apply()

    def _restate(self, write: Write, name: str) -> None:
        results = self._results[name]
        with folded(self._db, self._tenant, write.tables[name], results, self._account.withdrawn) as scratch:
            write.change(name).restate(scratch, [id_ for each in results for id_ in each.run.deliveries])

    def _finish_targets(self, write: Write, *, is_replay: bool) -> dict[str, list[str]]:
        """Later steps' targets come first, since they may refer to earlier ones."""
        db, retired = self._db, {}
        for name in reversed(list(self._results)):
            table, stage = write.tables[name], self._stage_of(name)
            if not (stage and stage.target):
                continue
            if stage.target.prunes and write.counts[name].removed:
                if is_replay:
                    references.delete_all_but(db, table, write.id, self._account.retired.get(name, []))
                else:
                    retired[name] = references.delete_unreferenced(db, table, write.id)
            if stage.ids and set(table.dataset.key) in ({*stage.ids.source}, {stage.ids.column}):
                fittings.add_unique(db, table, stage.ids.column)
            if stage.target.geometry:
                fittings.add_geometry(db, table, stage.target.geometry)
        return retired

    def _stage_of(self, name: str) -> Stage | None:
        stages = (stage for each in reversed(self._results[name]) for stage in each.run.recipe.stages)
        return next((stage for stage in stages if stage.target and stage.target.dataset == name), None)

    def _keep_books(self, write: Write) -> None:
        db, job, account = self._db, self._job, self._account
        if account.amends:
            reread = [id_ for run in account.runs for id_ in run.deliveries]
            amend.SQL.run(db, "retire_skips", deliveries=[*reread, *account.withdrawn], datasets=list(self._results))
            amend.SQL.run(db, "withdraw", deliveries=account.withdrawn)
        else:
            jobs.cancel_held_before(db, job)
        for name in self._results:
            # Not as a feed of snapshots: a pipeline that is renamed takes its targets along.
            feeds.join_dataset(db, job.feed, write.tables[name], snapshot=False)
        for result in self._fresh:
            for writer in result.writers:
                writer.store(db, self._archive, job.id, write.id)

    def _origin(self) -> dict[str, Any]:
        if not self._account.runs:
            return {"job": self._job.id}
        run = self._account.runs[-1]
        facts = {"pipeline": run.recipe.pipeline, "version": run.recipe.version, "input_write": run.input_write}
        return {"job": self._job.id, **facts}


@contextmanager
def folded(
    db: Connection, tenant: Tenant, table: Table, results: list[Computed], withdrawn: list[int] | None = None
) -> Iterator[ScratchTable]:
    """The dataset as these runs make it. With `withdrawn`, an unchanged record keeps any origin that still stands."""
    scratch, stored = tables.create_scratch(db, table), 0
    if withdrawn is not None:
        stored = SQL.run(
            db,
            "copy_standing",
            scratch=scratch.current,
            current=table.current,
            columns=names(table.columns),
            mine=table.rows_of(tenant),
            live=sql.SQL("not _retired" if table.retires else "true"),
            withdrawn=sql.Literal(withdrawn),
        ).rowcount
    spools = [each.records[table.name] for each in results]
    with Sender(db) as sender:
        rows = sum(spool.rows for spool in spools)
        change = Change(
            db, sender, scratch, tenant, 0, Scope(snapshot=True), expected_rows=rows, stored=stored, is_new=False
        )
        for records in (records for spool in spools for records in spool.drain()):
            change.add(records)
        change.apply()
    yield scratch
    tables.drop_scratch(db, scratch)
