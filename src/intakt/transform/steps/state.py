"""The state of a tenant's datasets, and which steps that leaves out of date."""

from collections.abc import Iterable
from dataclasses import dataclass

import msgspec
from msgspec import Struct

from intakt.db.statements import Connection, Statements
from intakt.ledger.catalog import Table, Tenant
from intakt.schema.dataset import Dataset
from intakt.transform.steps.graph import Installed

SQL = Statements(__file__)


class Computed(Struct, frozen=True):
    """What an output was last computed from."""

    version: str
    input_write: int
    first_writes: dict[str, int]


@dataclass(frozen=True)
class DatasetState:
    table: Table
    step: str | None
    first_write: int | None
    last_change: int
    """The last write that changed any of the tenant's records."""
    records: int
    computed: Computed | None


class State:
    def __init__(self, db: Connection, tenant: Tenant, datasets: Iterable[str]) -> None:
        self.tenant = tenant
        self.write = 0
        self.datasets: dict[str, DatasetState] = {}
        for self.write, id_, definition, *rest in SQL.run(db, "standing", tenant=tenant.id, names=list(datasets)):
            if id_ is not None:
                table = Table(id_, msgspec.convert(definition, Dataset), *rest[:3])
                step, first, last, records, computed = rest[3:]
                computed = msgspec.convert(computed, Computed | None)
                self.datasets[table.name] = DatasetState(table, step, first, last, records, computed)

    @classmethod
    def of(cls, db: Connection, tenant: Tenant, steps: Iterable[Installed]) -> "State":
        return cls(db, tenant, {name for step in steps for name in (*step.reads, *step.writes)})

    def readable(self, dataset: str) -> DatasetState | None:
        """Another tenant's own dataset is, for this one, not there."""
        found = self.datasets.get(dataset)
        return found if found and found.table.tenant_id in (None, self.tenant.id) else None

    def first_writes(self, step: Installed) -> dict[str, int]:
        return {name: first for name in step.reads if (found := self.readable(name)) and (first := found.first_write)}

    def computed(self, step: Installed) -> Computed | None:
        """None unless all its outputs stand, as today's version made them from the inputs that are there today."""
        each = [found.computed if (found := self.datasets.get(name)) else None for name in step.outputs]
        last = each[0]
        is_sound = last and (last.version, last.first_writes) == (step.step.version, self.first_writes(step))
        return last if is_sound and all(other == last for other in each) else None

    def is_due(self, step: Installed) -> bool:
        if any(each.spec is None and not self.readable(each.dataset) for each in step.step.inputs.values()):
            return False
        if computed := self.computed(step):
            return any(self.changed_since(name, computed.input_write) for name in step.reads)
        has_run = any(found.computed for name in step.outputs if (found := self.datasets.get(name)))
        return bool(has_run or self.first_writes(step) or not step.reads)

    def changed_since(self, dataset: str, write: int) -> bool:
        found = self.readable(dataset)
        return bool(found and found.last_change > write)


def note_computed(db: Connection, tenant: Tenant, outputs: Iterable[str], computed: Computed) -> None:
    SQL.run(db, "note_computed", tenant=tenant.id, names=list(outputs), **msgspec.structs.asdict(computed))


def datasets_of(db: Connection, tenant: Tenant) -> list[str]:
    return [name for (name,) in SQL.run(db, "datasets_of", tenant=tenant.id)]
