"""The contributions that stand, kept as an index of the journal so that a mending reads only those that it needs."""

from collections.abc import Collection, Iterable, Iterator
from functools import cached_property
from itertools import groupby
from typing import Any

import msgspec
from msgspec import Struct, field
from msgspec.structs import replace
from psycopg.types.json import Json

from intakt.batches.state import Assignment
from intakt.db.statements import Connection, Statements
from intakt.errors import IntaktError
from intakt.intake.instructions import Instructions
from intakt.ledger import journal
from intakt.ledger.catalog import Table, Tenant
from intakt.ledger.entries import SchemaEntry
from intakt.parse.contribution import Contribution
from intakt.parse.old_readings import completed
from intakt.schema.dataset import renamed_dataset
from intakt.schema.memory import Tally, given_in
from intakt.schema.options import Options
from intakt.schema.plan import Plan

SQL = Statements(__file__)
PAGE = 200
LAST = 2**63 - 1


class _Document(Struct, kw_only=True, frozen=True):
    """What most of a feed's contributions have in common."""

    feed: str
    instructions: Instructions
    adapter_version: str
    release: str | None
    readings: list[Options]
    plan: Plan
    answers: dict[str, Any]
    keeps_removed_versions: bool
    renames: int
    """How many of the dataset's renamings the plan has taken in."""
    read_by: int = 0
    """In format 10, the id of the write that last read it."""


class Evidence(Struct, frozen=True, omit_defaults=True):
    """What a contribution adds to its feed's memory."""

    given: dict[str, Any] = field(default_factory=dict)
    proofs: Tally = field(default_factory=dict)
    conventions: dict[str, Any] = field(default_factory=dict)
    regiven: dict[str, int] = field(default_factory=dict)

    @classmethod
    def of(cls, contribution: Contribution, plan: Plan) -> "Evidence":
        return cls(given_in(contribution.instructions.options), plan.proofs, plan.conventions, contribution.regiven)


class Contributions:
    """Those of one tenant to some datasets. They come in the order of their first writes."""

    def __init__(self, db: Connection, tenant: Tenant, datasets: Collection[str]) -> None:
        self._db, self._tenant, self._datasets = db, tenant, list(datasets)
        self._scope = {"tenant": tenant.id, "datasets": self._datasets}

    def __len__(self) -> int:
        return int(SQL.value(self._db, "count", **self._scope))

    def __iter__(self) -> Iterator[Contribution]:
        return self.before(LAST)

    def before(self, write_id: int) -> Iterator[Contribution]:
        after = 0
        while ids := SQL.value(self._db, "page", after=after, before=write_id, count=PAGE, **self._scope):
            yield from self.with_write_ids(ids)
            after = ids[-1]

    def latest(self) -> Contribution | None:
        return next(self.with_write_ids(SQL.value(self._db, "latest", **self._scope)), None)

    def with_deliveries(self, deliveries: Collection[int]) -> list[Contribution]:
        ids = SQL.value(self._db, "of_deliveries", deliveries=list(deliveries), **self._scope)
        return [each for each in self.with_write_ids(ids) if not each.readings.keys().isdisjoint(deliveries)]

    def with_write_ids(self, write_ids: Iterable[int]) -> Iterator[Contribution]:
        ids = sorted(set(write_ids))
        for start in range(0, len(ids), PAGE):
            rows = SQL.run(self._db, "by_write_id", ids=ids[start : start + PAGE], **self._scope).fetchall()
            for _, own in groupby(rows, lambda row: row[0]):
                first, *others = (self._contribution(*row) for row in own)
                plans = {name: plan for each in (first, *others) for name, plan in each.plans.items()}
                batches = {name: batch for each in (first, *others) for name, batch in each.batches.items()}
                yield replace(first, plans=plans, batches=batches)

    def put(self, contribution: Contribution, table: Table) -> None:
        """Add it, or take its new reading. It may bear on any record until its statements are noted."""
        name, plan = table.name, contribution.plans[table.name]
        document = _Document(
            feed=contribution.feed,
            instructions=contribution.instructions,
            adapter_version=contribution.adapter_version,
            release=contribution.release,
            readings=list(contribution.readings.values()),
            plan=replace(plan, notices=[], proofs={}, conventions={}),
            answers=contribution.answers,
            keeps_removed_versions=contribution.keeps_removed_versions,
            renames=len(self._renames.get(name, ())),
        )
        SQL.run(
            self._db,
            "put",
            tenant=self._tenant.id,
            dataset=table.id,
            write=contribution.write_id,
            job=contribution.job,
            deliveries=list(contribution.readings),
            is_snapshot=contribution.is_snapshot_of(name),
            document=msgspec.to_builtins(document),
            evidence=msgspec.to_builtins(Evidence.of(contribution, plan)),
            batches=Json(msgspec.to_builtins(batches)) if (batches := contribution.batches.get(name)) else None,
        )

    def withdraw(self, deliveries: Collection[int], tables: Iterable[Table]) -> None:
        for each in self.with_deliveries(deliveries):
            rest = replace(each, readings={id_: each.readings[id_] for id_ in each.readings if id_ not in deliveries})
            for table in (table for table in tables if table.name in each.plans):
                if rest.readings:
                    self.put(rest, table)
                else:
                    SQL.run(self._db, "delete", tenant=self._tenant.id, dataset=table.id, write=each.write_id)

    def forget(self, table: Table) -> None:
        """A write is about to restate every record, so that none of them counts any more."""
        SQL.run(self._db, "forget", tenant=self._tenant.id, dataset=table.id)

    @cached_property
    def _renames(self) -> dict[str, list[SchemaEntry]]:
        found: dict[str, list[SchemaEntry]] = {}
        for entry in journal.entries_about(self._db, self._tenant, self._datasets, SchemaEntry):
            if entry.action == "rename":
                found.setdefault(entry.dataset, []).append(entry)
        return found

    def _contribution(
        self, write_id: int, job: int, dataset: str, deliveries: list[int], batches: Any, stored: str, noted: str
    ) -> Contribution:
        document, evidence = msgspec.json.decode(stored, type=_Document), msgspec.json.decode(noted, type=Evidence)
        if len(deliveries) != len(document.readings):
            raise IntaktError(f"the ledger has lost deliveries of job {job}. Restore it, or run `intakt rebuild` anew.")
        plan = replace(document.plan, proofs=evidence.proofs, conventions=evidence.conventions)
        for rename in self._renames.get(dataset, [])[document.renames :]:
            routes = {rename.to if name == rename.column else name: route for name, route in plan.routes.items()}
            plan = replace(plan, dataset=renamed_dataset(plan.dataset, rename.column, rename.to), routes=routes)
        return Contribution(
            job=job,
            write_id=write_id,
            feed=document.feed,
            instructions=document.instructions,
            adapter_version=document.adapter_version,
            release=document.release,
            readings=completed(dict(zip(deliveries, document.readings, strict=True)), document.read_by),
            plans={dataset: plan},
            batches={dataset: msgspec.convert(batches, Assignment, str_keys=True)} if batches else {},
            answers=document.answers,
            regiven=evidence.regiven,
            keeps_removed_versions=document.keeps_removed_versions,
        )
