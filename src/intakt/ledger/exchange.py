"""Changes datasets' tables while their readers go on: the work is done on staged tables, which then take their place.

Until then the catalog gives this transaction the staged table for a dataset, so that writes go there. Only the exchange
locks readers out, and it reads and writes no row.
"""

from psycopg import sql

from intakt.db.locks import lock_out_readers
from intakt.db.statements import Connection, Statements
from intakt.ledger import catalog, guard
from intakt.ledger.catalog import Table
from intakt.ledger.dependents import Dependents
from intakt.ledger.replacement import Replacement
from intakt.ledger.users_sql import refusing

SQL = Statements(__file__)


class Exchange:
    """Use it inside one transaction. Number its writes after `complete`, since that may wait for a reader."""

    def __init__(self, db: Connection) -> None:
        self._db = db
        self._replacements: list[Replacement] = []

    def stage(self, table: Table) -> Replacement:
        """Make the dataset's staged tables, empty. Call it with the dataset locked."""
        guard.check(self._db, table)
        SQL.run(self._db, "no_compiling")
        replacement = Replacement(self._db, table)
        Dependents(self._db, table.name, replacement.relations, []).refuse_others()
        with refusing(f"{table.name} cannot change"):
            replacement.create()
        self._replacements.append(replacement)
        return replacement

    def complete(self) -> None:
        db, replacements = self._db, self._replacements
        if not replacements:
            return
        name = replacements[0].real.name
        staged_names = {real: staged for each in replacements for real, staged in each.staged_names.items()}
        for each in replacements:
            each.finish(staged_names)
        changed = [Table(**vars(catalog.existing_table(db, each.real.name))) for each in replacements]
        relations = [id_ for each in replacements for id_ in each.relations]
        retyped = [
            new.name
            for old, new in zip(replacements, changed, strict=True)
            if old.real.sql_types.items() - new.sql_types.items()
        ]
        known = Dependents(db, name, relations, retyped)
        made_ahead = known.make_ahead(staged_names, replacements[0].staged.schemas[0])
        present = [relation for each in changed for relation in (each.current, each.history)]
        schemas = [*made_ahead.values(), *(schema for each in replacements for schema in each.staged.schemas)]

        def exchange() -> None:
            dependents = Dependents(db, name, relations, retyped)  # anew, since views may have changed meanwhile
            handovers = [each.read_handover() for each in replacements]
            dependents.drop()
            with refusing(f"{name} cannot change"):
                SQL.run(db, "drop", tables=sql.SQL(", ").join(present))
                for each, handover, table in zip(replacements, handovers, changed, strict=True):
                    each.move(handover, table)
            dependents.make_anew(made_ahead)
            SQL.run(db, "discard", schemas=sql.SQL(", ").join(map(sql.Identifier, schemas)))

        lock_out_readers(db, present, then=exchange, also=known.relations)
        self._replacements = []
