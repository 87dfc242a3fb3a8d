"""Keeps a tenant's work apart from what deletes its files: an erasure, a redaction or a sweep.

Whoever stores a file that a row will refer to shares the tenant's lock from before the file until the row's commit.
"""

from collections.abc import Iterator
from contextlib import contextmanager, suppress

import psycopg

from intakt.db.statements import Connection, Statements
from intakt.errors import IntaktError
from intakt.ledger import pairing
from intakt.ledger.catalog import Tenant

SQL = Statements(__file__)


@contextmanager
def delivering(db: Connection, tenant: Tenant) -> Iterator[None]:
    """Hold this from before `Archive.keep` until the delivery has committed."""
    pairing.claim(db)
    with reading(db, tenant):
        yield


@contextmanager
def reading(db: Connection, tenant: Tenant) -> Iterator[None]:
    """A job holds this throughout, so that it never writes what it read of a file before that was redacted."""
    _admit(db, tenant, "share")
    try:
        _refuse_if_erased(db, tenant)
        yield
    finally:
        with suppress(psycopg.Error):
            SQL.run(db, "unshare", name=tenant.name)


def enter_write(db: Connection, tenant: Tenant) -> None:
    """Call this first in a write's transaction."""
    pairing.require(db)
    _admit(db, tenant, "share_until_commit")
    _refuse_if_erased(db, tenant)


@contextmanager
def alone(db: Connection, tenant_name: str, *, wait_seconds: float = 0) -> Iterator[None]:
    """Wait for the tenant's work to end. Raise LockNotAvailable after `wait_seconds`, unless that is 0."""
    with db.transaction():
        SQL.run(db, "limit_wait", milliseconds=str(round(wait_seconds * 1000)))
        SQL.run(db, "take", name=tenant_name)
    try:
        yield
    finally:
        with suppress(psycopg.Error):
            SQL.run(db, "release", name=tenant_name)


def _admit(db: Connection, tenant: Tenant, lock: str) -> None:
    # The lock is mostly free. Where it is not, an erasure is not worth waiting for, but a sweep is.
    if not SQL.value(db, f"try_{lock}", name=tenant.name):
        _refuse_if_erased(db, tenant)
        SQL.run(db, lock, name=tenant.name)


def _refuse_if_erased(db: Connection, tenant: Tenant) -> None:
    if not SQL.value(db, "is_open", tenant=tenant.id):
        raise IntaktError(
            f"the tenant {tenant.name} is being erased, and takes no data until that is done. "
            "If the erasure was interrupted, finish it with `intakt erase`."
        )
