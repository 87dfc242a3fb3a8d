"""What deliveries held and did not publish."""

import json
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import islice

from intakt.access.caller import Person
from intakt.api.provenance import Skip
from intakt.api.remote.host import Host
from intakt.api.remote.paging import PAGE, Page, page_of, place_at
from intakt.api.remote.scope import ids, tenants_in_view
from intakt.db.statements import Statements

SQL = Statements(__file__)


@dataclass(frozen=True, kw_only=True)
class Filter:
    tenant: str | None = None
    feed: str | None = None
    delivery: int | None = None
    dataset: str | None = None
    reason: str | None = None
    column: str | None = None


@dataclass(frozen=True)
class SkipGroup:
    dataset: str
    scope: str
    reason: str
    column: str | None
    count: int


@dataclass(frozen=True, kw_only=True)
class TenantsSkip(Skip):
    tenant: str


def totals(host: Host, person: Person, wanted: Filter) -> list[SkipGroup]:
    """The largest group first."""
    tenants = ids(tenants_in_view(person, "records.read", wanted.tenant))
    with host.session() as db:
        return [SkipGroup(*row) for row in SQL.run(db, "totals", tenants=tenants, **vars(wanted))]


def skips(host: Host, person: Person, wanted: Filter, after: str | None = None, limit: int = PAGE) -> Page[TenantsSkip]:
    """The latest job's first, each delivery's in the order of its rows."""
    tenants = ids(tenants_in_view(person, "records.read", wanted.tenant))
    job, delivery, passed = place_at(after, tuple[int, int, int]) or (None, None, 0)
    with host.session() as db:
        # Each list has a skip that is wanted, but the first may have no more.
        facts = {"from_job": job, "from_delivery": delivery, "limit": limit + 2, **vars(wanted)}
        lists = SQL.run(db, "lists", tenants=tenants, **facts).fetchall()

    def found() -> Iterator[tuple[tuple[int, int, int], TenantsSkip]]:
        for key, its_job, its_delivery, file, write, tenant in lists:
            with host.site.store.open(key) as lines:
                for number, line in enumerate(lines, 1):
                    is_new = (its_job, its_delivery) != (job, delivery) or number > passed
                    if is_new and _is_wanted(skip := json.loads(line), wanted):
                        place = its_job, its_delivery, number
                        yield place, TenantsSkip(file=file, delivery=its_delivery, write=write, tenant=tenant, **skip)

    page = page_of(list(islice(found(), limit + 1)), limit, lambda each: each[0])
    return Page([skip for _, skip in page.items], page.next)


def _is_wanted(skip: dict[str, str | None], wanted: Filter) -> bool:
    return (
        wanted.dataset in (None, skip["dataset"])
        and wanted.reason in (None, skip["reason"])
        and wanted.column in (None, skip["field"] if skip["column"] is None else skip["column"])
    )
