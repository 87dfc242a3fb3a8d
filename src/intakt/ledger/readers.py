"""Roles that may read datasets and change nothing: all of them at any write, or within limits."""

import secrets
import zlib
from dataclasses import dataclass
from fnmatch import fnmatchcase

from psycopg import sql

from intakt.db.locks import lock_out_readers
from intakt.db.statements import Connection, Statements
from intakt.errors import IntaktError, UsageError
from intakt.ledger import catalog
from intakt.ledger.catalog import Table
from intakt.schema.names import label

SQL = Statements(__file__)
LONGEST_NAME = 63


@dataclass(frozen=True)
class Limits:
    datasets: list[str] | None = None
    """Names, in which * stands for any text."""
    tenants: list[str] | None = None
    current_only: bool = False


def create_reader(db: Connection, name: str, limits: Limits | None) -> str:
    """Make the role, or renew its password if it is a reader already. Return the password.

    Without `limits` a reader keeps those that it has.
    """
    if len(name.encode(errors="replace")) > LONGEST_NAME:
        raise UsageError(f"a role's name holds at most {LONGEST_NAME} bytes. Choose a shorter one.")
    if not SQL.value(db, "may_create_roles"):
        raise IntaktError(f"the role {db.info.user} may not make roles. Ask an administrator to give it CREATEROLE.")
    role, password = sql.Identifier(label("role", name)), secrets.token_urlsafe(24)
    # Hashed here, so that the password appears in no statement that the server might log.
    verifier = db.pgconn.encrypt_password(password.encode(), name.encode(), b"scram-sha-256").decode()
    with db.transaction():
        SQL.run(db, "exclude_new_datasets")
        before = _readers(db).get(name)
        if not SQL.value(db, "role_exists", name=name):
            SQL.run(db, "create_role", role=role)
        elif before is None:
            raise UsageError(f"the role {name} exists and is not one of Intakt's readers. Choose another name.")
        limits = limits or before or Limits()
        tables = [catalog.existing_table(db, dataset) for dataset in catalog.dataset_names(db)]
        # At once, or the readers of one table would wait for as long as another is in use.
        if fenced := [each for table in tables for each in _with_policies(table, before or Limits(), limits)]:
            lock_out_readers(db, fenced)
        if before not in (None, limits):
            _revoke(db, tables, name)
        SQL.run(db, "grant_connect", role=role, database=sql.Identifier(db.info.dbname))
        if not limits.current_only:
            SQL.run(db, "grant_numbers", role=role)
        if limits == Limits():
            SQL.run(db, "grant_ledger", role=role)
        SQL.run(db, "set_password", role=role, verifier=sql.Literal(verifier))
        SQL.run(db, "remember", name=name, **vars(limits))
        for table in tables:
            _grant(db, table, name, limits)
    return password


def grant_to_readers(db: Connection, table: Table) -> None:
    for reader, limits in _readers(db).items():
        _grant(db, table, reader, limits)


def enable_row_security(db: Connection, relation: sql.Identifier) -> None:
    """Every role goes on seeing what it saw. A table that has policies of its user's own keeps just those."""
    if not SQL.value(db, "has_row_security", relation=relation.as_string(db)):
        SQL.run(db, "enable_row_security", relation=relation)


def _readers(db: Connection) -> dict[str, Limits]:
    return {name: Limits(*limits) for name, *limits in SQL.run(db, "readers")}


def _covers(limits: Limits, table: Table) -> bool:
    return limits.datasets is None or any(fnmatchcase(table.name, each) for each in limits.datasets)


def _with_policies(table: Table, *limits: Limits) -> list[sql.Identifier]:
    has_policies = table.shared and any(each.tenants is not None and _covers(each, table) for each in limits)
    return [table.current, table.history] if has_policies else []


def _grant(db: Connection, table: Table, reader: str, limits: Limits) -> None:
    if not _covers(limits, table):
        return
    role, relations = sql.Identifier(reader), [table.current] if limits.current_only else [table.current, table.history]
    if limits.tenants is not None and not table.shared:
        if SQL.value(db, "tenant_name", id=table.tenant_id) not in limits.tenants:
            return
    elif limits.tenants is not None:
        lock_out_readers(db, relations)
        for relation in relations:
            enable_row_security(db, relation)
            tenants = sql.Literal(limits.tenants)
            SQL.run(db, "limit_to_tenants", relation=relation, policy=_policy(reader), role=role, tenants=tenants)
    if not SQL.value(db, "may_use_schema", name=reader, schema=table.schema_name):
        SQL.run(db, "grant_schema", role=role, schema=sql.Identifier(table.schema_name))
    SQL.run(db, "grant_tables", role=role, tables=sql.SQL(", ").join(relations))


def _revoke(db: Connection, tables: list[Table], reader: str) -> None:
    role = sql.Identifier(reader)
    SQL.run(db, "revoke_ledger", role=role)
    for relation in (each for table in tables for each in (table.current, table.history)):
        SQL.run(db, "revoke_table", role=role, relation=relation)
        if SQL.value(db, "has_policy", relation=relation.as_string(db), reader=reader):
            lock_out_readers(db, [relation])
            SQL.run(db, "drop_policy", relation=relation, policy=_policy(reader))


def _policy(reader: str) -> sql.Identifier:
    return sql.Identifier(f"intakt_reader_{zlib.crc32(reader.encode()):08x}")
