"""Sessions, sign-in links and clients' tokens. Each token is random, shown once, and stored only as its hash."""

import hashlib
import secrets
from collections import defaultdict
from dataclasses import dataclass
from datetime import datetime, timedelta

from intakt.access.caller import CAPABILITIES, STAFF_CAPABILITIES, Capability, Client, Person
from intakt.access.refusals import ForbiddenError, NotSignedInError
from intakt.db.statements import Connection, Statements
from intakt.ledger.catalog import Tenant
from intakt.schema.names import label

SQL = Statements(__file__)
SESSION_LIFE = timedelta(hours=12)
LINK_LIFE = timedelta(hours=1)
LOCAL_ADMINISTRATOR = "the local administrator"
CLIENT_PREFIX = "intakt_client_"


@dataclass(frozen=True)
class Identity:
    """What a provider vouches for."""

    issuer: str | None
    names: list[str]
    signed_in_at: datetime | None


@dataclass(frozen=True)
class ClientInfo:
    client: int
    tenant: str
    name: str
    created_by: str
    created_at: datetime
    revoked_at: datetime | None


def open_session(db: Connection, identity: Identity) -> str:
    token = _new("intakt_session_")
    SQL.run(db, "open_session", hash=hashed(token), life=SESSION_LIFE, **vars(identity))
    return token


def close_session(db: Connection, token: str) -> None:
    SQL.run(db, "close_session", hash=hashed(token))


def new_link_code(db: Connection, person: str | None = None) -> str:
    """With a person, it is a code for `confirm`."""
    code = _new("")
    SQL.run(db, "add_link", hash=hashed(code), life=LINK_LIFE, person=person)
    return code


def redeem_link(db: Connection, code: str) -> Identity:
    if (now := SQL.value(db, "redeem_link", hash=hashed(code))) is None:
        raise NotSignedInError("this sign-in link is used up or too old. `intakt access link` prints another.")
    return Identity(None, [LOCAL_ADMINISTRATOR], now)


def confirm(db: Connection, token: str, code: str) -> None:
    """An administrator's word stands in for a fresh sign-in, where the provider cannot prove one."""
    if not SQL.run(db, "confirm", hash=hashed(code), session=hashed(token)).rowcount:
        raise ForbiddenError("this code is used up, too old, or for another person. Ask for a new one.")


def add_client(db: Connection, tenant: Tenant, name: str, by: Person) -> tuple[int, str]:
    """Return its id and its token."""
    token = _new(CLIENT_PREFIX)
    facts = {"tenant": tenant.id, "name": label("client", name), "by": by.name}
    return SQL.value(db, "add_client", hash=hashed(token), **facts), token


def clients(db: Connection, tenants: list[Tenant] | None = None, id_: int | None = None) -> list[ClientInfo]:
    ids = None if tenants is None else [tenant.id for tenant in tenants]
    return [ClientInfo(*row) for row in SQL.run(db, "clients", tenants=ids, id=id_)]


def revoke_client(db: Connection, id_: int) -> bool:
    """Return whether there is such a client."""
    return bool(SQL.run(db, "revoke_client", id=id_).rowcount)


def caller_with(db: Connection, token: str, issuer: str | None) -> Person | Client:
    """Grants are read anew each time, so revoking one acts at once. A session ends with its provider."""
    if token.startswith(CLIENT_PREFIX):
        if row := SQL.run(db, "client", hash=hashed(token)).fetchone():
            return Client(row[0], row[1], Tenant(*row[2:]))
        raise NotSignedInError("this client's token is revoked or unknown. Set the client up again.")
    row = SQL.run(db, "session", hash=hashed(token), issuer=issuer).fetchone()
    if row is None:
        raise NotSignedInError("the session has ended. Sign in again.")
    names, since_sign_in, is_staff = row
    everywhere = CAPABILITIES if issuer is None else STAFF_CAPABILITIES if is_staff else ()
    held: dict[Tenant, frozenset[Capability]] = defaultdict(frozenset)
    for *tenant, capabilities in SQL.run(db, "held", names=names, everywhere=list(everywhere)):
        held[Tenant(*tenant)] |= frozenset(capabilities)
    return Person(name=names[0], is_staff=is_staff or issuer is None, held=dict(held), since_sign_in=since_sign_in)


def _new(prefix: str) -> str:
    """The prefix lets a secret scanner know it."""
    return prefix + secrets.token_hex(32)


def hashed(token: str) -> bytes:
    return hashlib.sha256(token.encode(errors="replace")).digest()
