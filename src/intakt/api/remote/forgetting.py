"""Forgetting a subject, for those who may."""

from collections.abc import Mapping, Sequence

from intakt.access.caller import Person
from intakt.api.remote.datasets import table_of
from intakt.api.remote.host import Host
from intakt.api.remote.scope import tenants_in_view
from intakt.errors import UsageError
from intakt.ledger.forgotten import ForgetRequest
from intakt.privacy.forgetting import ForgetReport

MOST_SUBJECTS = 10_000
Subjects = Sequence[Mapping[str, str]]


def forget(
    host: Host, person: Person, dataset: str, tenant: str, subjects: Subjects, *, dry_run: bool, remove_unreadable: bool
) -> ForgetReport:
    """Raise RemnantsError if values may be left."""
    _check(host, person, dataset, tenant, subjects)
    return host.intakt.forget(
        dataset, subjects, tenant=tenant, dry_run=dry_run, remove_unreadable=remove_unreadable, by=person.name
    )


def lift(host: Host, person: Person, dataset: str, tenant: str, subjects: Subjects) -> list[str]:
    _check(host, person, dataset, tenant, subjects)
    return host.intakt.lift_forgetting(dataset, subjects, tenant=tenant, by=person.name)


def requests(host: Host, person: Person, tenant: str | None) -> list[ForgetRequest]:
    """The newest first."""
    seen = {each.name for each in tenants_in_view(person, "records.forget", tenant)}
    return [each for each in reversed(host.intakt.forget_requests()) if each.tenant in seen]


def _check(host: Host, person: Person, dataset: str, tenant: str, subjects: Subjects) -> None:
    """What it finds tells of the records, so the person must be allowed to read them too."""
    person.require("records.forget", tenant)
    table_of(host, person, dataset, tenant)
    if len(subjects) > MOST_SUBJECTS:
        raise UsageError(f"a request names at most {MOST_SUBJECTS:,} subjects. Send several.")
