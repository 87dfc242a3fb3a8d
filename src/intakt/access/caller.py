"""The rules. The API, GraphQL and the pages all ask these."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from datetime import timedelta
from typing import Literal, get_args

from intakt.access.refusals import ForbiddenError, NotFoundError, StaleSignInError
from intakt.ledger.catalog import Tenant

Capability = Literal["records.read", "jobs.operate", "sources.manage", "animal_records.edit_own", "records.forget"]
CAPABILITIES: tuple[Capability, ...] = get_args(Capability)
STAFF_CAPABILITIES: frozenset[Capability] = frozenset({"records.read", "jobs.operate"})
"""On every tenant. Staff neither set up a source, nor forget anybody, nor speak for an organisation."""
FRESH_FOR = timedelta(minutes=5)
CLOCK_SKEW = timedelta(minutes=1)


@dataclass(frozen=True, kw_only=True)
class Person:
    name: str
    is_staff: bool = False
    held: Mapping[Tenant, frozenset[Capability]] = field(default_factory=dict)
    """Every tenant that the person may know of."""
    since_sign_in: timedelta | None = None
    """None if the provider did not say."""

    def tenants(self, capability: Capability | None = None) -> list[Tenant]:
        """Those on which the person holds this capability, or any."""
        return [tenant for tenant, held in self.held.items() if capability is None or capability in held]

    def may(self, capability: Capability, tenant: str) -> bool:
        return any(each.name == tenant for each in self.tenants(capability))

    def require(self, capability: Capability | None, tenant: str | None, what: str | None = None) -> Tenant:
        """Give the tenant, or refuse. For a thing, name it in `what`; its tenant is None if it does not exist."""
        found = next((each for each in self.held if each.name == tenant), None)
        if found is None:
            raise NotFoundError(what or f"tenant {tenant}")
        if capability and capability not in self.held[found]:
            raise ForbiddenError(f"{self.name} lacks {capability} on {tenant}. Ask an administrator to grant it.")
        return found

    def require_set_up(self, tenant: str | None, what: str | None = None) -> Tenant:
        """A set-up hands out lasting access, so a session that was left open must not be enough."""
        found = self.require("sources.manage", tenant, what)
        if self.since_sign_in is None:
            raise StaleSignInError(
                "a set-up needs a sign-in within the last five minutes, and the provider does not say when that was. "
                f"Sign in again, or ask the server's operator for the code of `intakt access confirm {self.name}`."
            )
        if not -CLOCK_SKEW <= self.since_sign_in <= FRESH_FOR:
            raise StaleSignInError("a set-up needs a sign-in within the last five minutes. Sign in again.")
        return found

    def require_staff(self) -> None:
        if not self.is_staff:
            raise ForbiddenError(f"this is for staff, and {self.name} is not. Ask one of them.")


@dataclass(frozen=True)
class Client:
    """A computer that syncs. It holds no capability, and reaches only its own feeds."""

    id: int
    name: str
    tenant: Tenant
