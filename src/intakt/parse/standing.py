"""Reads the journal for the contributions that stand, as re-parses, withdrawals and renames have left them."""

from collections.abc import Collection, Iterable
from dataclasses import dataclass, field
from typing import Any

import msgspec
from msgspec.structs import replace

from intakt.db.statements import Connection
from intakt.ledger import journal
from intakt.ledger.catalog import Tenant
from intakt.parse.contribution import Contribution
from intakt.parse.old_readings import completed
from intakt.schema.renaming import renamed_dataset


@dataclass
class Standing:
    """The contributions to some datasets of one tenant."""

    datasets: Collection[str]
    by_job: dict[int, Contribution] = field(default_factory=dict)

    @property
    def contributions(self) -> list[Contribution]:
        """In the order of their first writes."""
        standing = (each for each in self.by_job.values() if each.readings and each.plans)
        return sorted(standing, key=lambda each: each.write_id)

    def add(self, contributions: Iterable[Contribution]) -> None:
        self.by_job.update((each.job, self._relevant(each)) for each in contributions)

    def amend(self, amended: Iterable[Contribution], withdrawn: Collection[int]) -> None:
        for newer in amended:
            # There is no older one where a newer adapter has begun to write the dataset.
            older = self.by_job.get(newer.job, newer)
            self.add([replace(newer, plans=older.plans | newer.plans)])
        for job, each in self.by_job.items():
            if not each.readings.keys().isdisjoint(withdrawn):
                readings = {id_: options for id_, options in each.readings.items() if id_ not in withdrawn}
                self.by_job[job] = replace(each, readings=readings)

    def take(self, kind: str, body: dict[str, Any]) -> None:
        """Take in the next journal entry."""
        if kind == "write":
            self._take_write(completed(body))
        elif kind == "schema":
            self._take_schema_change(body)

    def _take_write(self, body: dict[str, Any]) -> None:
        if "contribution" in body:
            self.add([msgspec.convert(body["contribution"], Contribution, str_keys=True)])
        elif "amended" in body:
            self.amend(msgspec.convert(body["amended"], list[Contribution], str_keys=True), set(body["withdrawn"]))

    def _take_schema_change(self, body: dict[str, Any]) -> None:
        name = body["dataset"]
        for job, each in self.by_job.items():
            if name in each.plans and body["action"] == "drop":
                self.by_job[job] = replace(each, plans={other: p for other, p in each.plans.items() if other != name})
            elif name in each.plans and body["action"] == "rename":
                self.by_job[job] = _with_column_renamed(each, name, body["column"], body["to"])

    def _relevant(self, contribution: Contribution) -> Contribution:
        return replace(contribution, plans={name: p for name, p in contribution.plans.items() if name in self.datasets})


def read_standing(db: Connection, tenant: Tenant, datasets: Collection[str]) -> Standing:
    standing = Standing(datasets)
    for kind, body in journal.entries_about(db, tenant, datasets):
        standing.take(kind, body)
    return standing


def _with_column_renamed(contribution: Contribution, dataset: str, old: str, new: str) -> Contribution:
    plan = contribution.plans[dataset]
    routes = {new if name == old else name: route for name, route in plan.routes.items()}
    plan = replace(plan, dataset=renamed_dataset(plan.dataset, old, new), routes=routes)
    return replace(contribution, plans={**contribution.plans, dataset: plan})
