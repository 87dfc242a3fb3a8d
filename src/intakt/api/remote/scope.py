"""Which tenants a request is about, and which reading options it may give."""

from collections.abc import Mapping

from intakt.access.caller import Capability, Person
from intakt.errors import UsageError
from intakt.ledger.catalog import Tenant


def tenants_in_view(person: Person, capability: Capability | None, tenant: str | None) -> list[Tenant]:
    """The one that is named, or else all on which the person holds the capability."""
    return person.tenants(capability) if tenant is None else [person.require(capability, tenant)]


def ids(tenants: list[Tenant]) -> list[int]:
    return [tenant.id for tenant in tenants]


def remote_options(given: Mapping[str, str]) -> dict[str, str]:
    """They must neither read the server's files nor lift its limits."""
    for name in given:
        plain = name.replace("-", "_")
        if plain.endswith("_file") or plain == "max_unpacked_bytes":
            raise UsageError(f"the option {name} can be given only on the server's own command line. Leave it out.")
    return dict(given)
