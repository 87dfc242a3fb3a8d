"""The key of masks and of forgotten subjects. It lies outside the database and the archive."""

import hashlib
import secrets
from contextlib import suppress

from intakt import environment
from intakt.archive.store import DiskStore
from intakt.db.statements import Connection, Statements
from intakt.errors import UnavailableError, UsageError
from intakt.ledger import journal
from intakt.ledger.catalog import Tenant
from intakt.ledger.entries import KeyEntry

SQL = Statements(__file__)
FILE = "mask.key"
SHORTEST = 32


def find(db: Connection) -> str | None:
    """None if there is none yet. Raise if the database has used one, and that is not the one here."""
    key, used, path = environment.get("INTAKT_MASK_KEY"), SQL.value(db, "fingerprint"), db.home / FILE
    with suppress(FileNotFoundError):
        key = key or path.read_text(encoding="utf-8")
    key = key and key.strip()
    if used and (not key or _fingerprint(key) != used):
        raise UnavailableError(
            f"the key of this database's masks and forgotten subjects is {'not the one here' if key else 'missing'}, "
            f"so nothing was stored. Put its file back as {path}, or its text into INTAKT_MASK_KEY."
        )
    if key is not None and len(key) < SHORTEST:
        raise UsageError(f"the key of masks is too short. Give it {SHORTEST} random characters or more.")
    return key


def required(db: Connection) -> str:
    if (key := find(db)) is None:
        raise UnavailableError(f"the key of masks is missing. Put its file back as {db.home / FILE}.")
    return key


def use(db: Connection, tenant: Tenant, notices: list[str]) -> str:
    """Make it if there is none, say so in `notices`, and record that the tenant depends on it."""
    with db.transaction():
        if not SQL.value(db, "is_used", tenant=tenant.id):
            SQL.run(db, "lock")
        if (key := find(db)) is None:
            DiskStore(db.home).put(FILE, [(key := secrets.token_hex(SHORTEST)).encode(), b"\n"])
            notices.append(f"made the key {db.home / FILE}. Back it up, apart from the database and the archive")
        if note(db, tenant, entry := KeyEntry(fingerprint=_fingerprint(key))):
            journal.record(db, tenant, entry)
    return key


def note(db: Connection, tenant: Tenant, entry: KeyEntry) -> bool:
    return bool(SQL.run(db, "note", tenant=tenant.id, fingerprint=entry.fingerprint).rowcount)


def _fingerprint(key: str) -> str:
    return hashlib.sha256(f"intakt mask key {key}".encode()).hexdigest()[:32]
