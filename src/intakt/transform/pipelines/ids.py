"""Gives each source id the id that it keeps for ever. A registry is a dataset, and the journal has every assignment."""

from dataclasses import dataclass, field

import polars as pl
from psycopg import sql

from intakt.db.statements import Connection, Statements, all_of
from intakt.errors import SchemaError
from intakt.ledger import catalog
from intakt.ledger.catalog import Tenant
from intakt.schema.dataset import Dataset, StoredColumn, effective_spec
from intakt.schema.spec import DatasetSpec
from intakt.transform.pipelines.recipe import Ids
from intakt.transform.pipelines.runs import Assigned
from intakt.transform.pipelines.workspace import Workspace, temporary

SQL = Statements(__file__)
TYPES = {"kind": "text", "source_id": "text", "id": "bigint"}


@dataclass
class Usage:
    """What some writes need of their registries when they are repeated. Each is a registry, a kind and a source id."""

    drawn: dict[tuple[str, str, str], int] = field(default_factory=dict)
    """With the ids that they gave at the time."""
    needed: set[tuple[str, str, str]] = field(default_factory=set)
    lacking: set[tuple[str, str, str]] = field(default_factory=set)
    """Those of the needed that have no id."""


class Registries:
    """Ids are drawn under no lock. The write checks that nobody has drawn any since, or else the run is repeated."""

    def __init__(
        self, db: Connection, tenant: Tenant, recorded: Assigned | None = None, usage: Usage | None = None
    ) -> None:
        """With `recorded`, no other id is drawn: a later write of the journal may have it. Such rows are left out."""
        self._db, self._tenant, self._draws = db, tenant, recorded is None
        self.assigned: Assigned = dict(recorded or {})
        self._sizes, self._usage = dict[str, int](), usage

    def give(self, space: Workspace, step: str, ids: Ids) -> None:
        if ids.column in space.types(step):
            raise SchemaError(f"it has a column {ids.column} already. Give `ids` another `column`.")
        parts = [
            sql.SQL("trim_scale({})::text" if type_ == "numeric" else "{}::text").format(sql.Identifier("t", name))
            for name, type_ in space.columns(step, *ids.source).items()
        ]
        pieces = {
            "table": temporary(step),
            "kind": sql.Literal(ids.kind),
            "source_id": parts[0] if len(parts) == 1 else SQL.compose("joined", parts=sql.SQL(", ").join(parts)),
        }
        if ids.registry not in self._sizes:
            self._sizes[ids.registry] = self._size(ids.registry)
            if not catalog.find_table(self._db, ids.registry):
                self.assigned.setdefault(ids.registry, [])
        if self._draws and (new := SQL.run(self._db, "unknown", known=self._known(ids.registry), **pieces).fetchall()):
            drawn = [(ids.kind, source_id, highest + n) for n, (source_id, highest) in enumerate(new, start=1)]
            self.assigned.setdefault(ids.registry, []).extend(drawn)
        if usage := self._usage:
            for source_id, has_id in SQL.run(self._db, "needed", known=self._known(ids.registry), **pieces):
                usage.needed.add(need := (ids.registry, ids.kind, source_id))
                usage.lacking.update(() if has_id else [need])
        SQL.run(self._db, "give", known=self._known(ids.registry), column=sql.Identifier(ids.column), **pieces)

    def are_current(self) -> bool:
        """Ask under the registries' locks."""
        return not self._draws or all(self._size(name) == self._sizes[name] for name in self.assigned)

    def _size(self, registry: str) -> int:
        table = catalog.find_table(self._db, registry)
        return catalog.record_count(self._db, table, self._tenant) if table else 0

    def _known(self, registry: str) -> sql.Composed:
        stored = SQL.compose("none")
        if table := catalog.find_table(self._db, registry):
            shape(registry, table.shared, table.dataset)
            mine = all_of([sql.SQL("_tenant = {}").format(sql.Literal(self._tenant.name))] * table.shared)
            stored = SQL.compose("stored", registry=table.current, mine=mine)
        kinds, sources, ids = ([row[n] for row in self.assigned.get(registry, [])] for n in range(3))
        lists = {"kinds": sql.Literal(kinds), "sources": sql.Literal(sources), "ids": sql.Literal(ids)}
        return SQL.compose("known", stored=stored, **lists)


def shape(name: str, shared: bool, stored: Dataset | None) -> Dataset:
    if stored and stored.types != TYPES:
        raise SchemaError(f"{name} is a dataset, and no registry of ids. Give `ids` another `registry`.")
    spec = effective_spec(name, None, DatasetSpec(key=("kind", "source_id")), shared)
    return stored or Dataset(name=name, spec=spec, columns=tuple(StoredColumn(*each) for each in TYPES.items()))


def as_records(assigned: list[tuple[str, str, int]]) -> pl.DataFrame:
    rows = [(kind, source_id, str(id_)) for kind, source_id, id_ in assigned]
    return pl.DataFrame(rows, schema=dict.fromkeys(TYPES, pl.String), orient="row")
