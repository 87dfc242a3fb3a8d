"""Row-level security: whatever a query asks of a dataset, it gets the rows of the named tenants alone.

A table's owner passes every policy, and a policy that bound the owner would forbid COPY. So reads for a person are
made under a role that owns nothing. Other roles see all that they saw before.
"""

import zlib
from collections.abc import Iterator
from contextlib import contextmanager

from psycopg import sql

from intakt.db.locks import lock_out_readers
from intakt.db.statements import Connection, Statements
from intakt.errors import IntaktError
from intakt.ledger.catalog import Table, Tenant
from intakt.ledger.readers import enable_row_security

SQL = Statements(__file__)
PATIENCE_SECONDS = 2  # a person waits for a page


def ensure_role(db: Connection) -> None:
    name = _role_name(db)
    parts = {"role": sql.Identifier(name), "owner": sql.Identifier(db.role)}
    with db.transaction():
        SQL.run(db, "take_turn")
        if not SQL.value(db, "may_become", name=name):
            if not SQL.value(db, "may_create_roles"):
                statements = "; ".join(
                    SQL.compose(each, **parts).as_string(db) for each in ("create_role", "join_role")
                )
                raise IntaktError(
                    f"the server reads under a role of its own. Ask an administrator to run: {statements}"
                )
            if not SQL.value(db, "role_exists", name=name):
                SQL.run(db, "create_role", **parts)
            SQL.run(db, "join_role", **parts)
        SQL.run(db, "grant_books", **parts)


@contextmanager
def fenced(db: Connection, table: Table, tenants: list[Tenant]) -> Iterator[None]:
    """A read-only transaction in which the dataset, its history and its reads at a write hold only these tenants."""
    for relation in (table.current, table.history):
        if not _is_fenced(db, relation):
            _put_up(db, table, relation)
    with db.transaction(force_rollback=True):
        SQL.run(db, "enter", name=_role_name(db), tenants=[tenant.name for tenant in tenants])
        yield


def _is_fenced(db: Connection, relation: sql.Identifier) -> bool:
    return bool(SQL.value(db, "is_fenced", relation=relation.as_string(db), name=_role_name(db)))


def _put_up(db: Connection, table: Table, relation: sql.Identifier) -> None:
    """One table a transaction, so that it cannot deadlock with a write."""
    role = sql.Identifier(_role_name(db))
    tenant = sql.Identifier("_tenant") if table.shared else sql.Literal(SQL.value(db, "name", id=table.tenant_id))
    with db.transaction():
        SQL.run(db, "take_turn")
        if not SQL.value(db, "may_use_schema", name=_role_name(db), schema=table.schema_name):
            SQL.run(db, "grant_schema", schema=sql.Identifier(table.schema_name), role=role)
        lock_out_readers(db, [relation], PATIENCE_SECONDS)
        enable_row_security(db, relation)
        SQL.run(db, "put_up", relation=relation, role=role, tenant=tenant)


def _role_name(db: Connection) -> str:
    """Roles are shared by a server's databases, so each owner has its own."""
    return f"intakt_member_{zlib.crc32(db.role.encode()):08x}"
