"""Cloud feeds' credentials. Only a puller ever reads one."""

from collections.abc import Mapping
from uuid import uuid4

import msgspec

from intakt import environment
from intakt.access.caller import Person
from intakt.db.failures import translate_errors
from intakt.db.statements import Connection, Statements
from intakt.errors import IntaktError
from intakt.sync import feeds, forms
from intakt.sync.context import SyncContext
from intakt.sync.feeds import SyncFeed

SQL = Statements(__file__)
LONGEST = 8000


def put_credential(syncs: SyncContext, person: Person, feed_id: int, credential: Mapping[str, str]) -> None:
    """The feed is then due at once."""
    from intakt.sync import vault

    with syncs.session() as db:
        person.require_set_up(feeds.tenant_of(db, feed_id), f"feed {feed_id}")
        found = feeds.sync_feed(db, feed_id)
        if not found or not found.vendor or found.vendor not in syncs.vendors:
            raise IntaktError(f"feed {feed_id} is not pulled from a vendor of this server, so it takes no credential.")
        fields = syncs.vendors[found.vendor].credential_fields()
        plain = msgspec.json.encode(forms.checked(credential, fields, LONGEST))
        project = environment.get("INTAKT_SECRET_MANAGER_PROJECT")
        if name := project and f"projects/{project}/secrets/intakt-{uuid4().hex}":
            SQL.run(db, "discard_unless_kept", name=name)
    if name:
        from intakt.sync import secret_manager

        secret_manager.create(name, plain)
    with translate_errors():
        sealed = None if name else vault.seal(syncs.home, plain, _owner(found))
    with syncs.session() as db, db.transaction():
        SQL.run(db, "make_due", feed=feed_id)
        SQL.run(db, "drop", feed=feed_id)
        SQL.run(db, "keep", feed=feed_id, tenant=found.feed.tenant.id, sealed=sealed, name=name or None)


def delete_credential(syncs: SyncContext, person: Person, feed_id: int) -> None:
    with syncs.session() as db:
        person.require(None if person.is_staff else "sources.manage", feeds.tenant_of(db, feed_id), f"feed {feed_id}")
        SQL.run(db, "drop", feed=feed_id)


def read(syncs: SyncContext, db: Connection, found: SyncFeed) -> dict[str, str]:
    from intakt.sync import vault

    if not (row := SQL.run(db, "read", feed=found.feed.id).fetchone()):
        raise IntaktError("it has no credential. Hand one over.")
    sealed, name = row
    if name:
        from intakt.sync import secret_manager

        return msgspec.json.decode(secret_manager.read(name), type=dict[str, str])
    return msgspec.json.decode(vault.unseal(syncs.home, sealed, _owner(found)), type=dict[str, str])


def delete_discarded(db: Connection) -> None:
    """Those of an earlier owner, and in Secret Manager those that were replaced, or erased with their tenant."""
    SQL.run(db, "drop_unusable")
    for (name,) in SQL.run(db, "discarded").fetchall():
        from intakt.sync import secret_manager

        secret_manager.delete(name)
        SQL.run(db, "forget", name=name)


def _owner(found: SyncFeed) -> str:
    return f"{found.feed.id} {found.vendor}"
