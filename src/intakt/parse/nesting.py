"""Finds where children or spread columns would be incomplete: declared late, or under a name that has changed."""

from collections.abc import Callable, Iterator

from intakt.db.statements import Connection
from intakt.ledger.catalog import Tenant
from intakt.parse.contributions import Contributions
from intakt.schema.dataset import Dataset
from intakt.schema.nesting import absent_paths
from intakt.schema.plan import Plan
from intakt.schema.profile import DatasetProfile

Written = tuple[int, Plan] | None
"""The id of a write, and its plan."""


def latest_plan(db: Connection, tenant: Tenant, dataset: str) -> Written:
    found = Contributions(db, tenant, [dataset]).latest()
    return (found.write_id, found.plans[dataset]) if found else None


def find_unfilled(dataset: Dataset, latest: Callable[[str], Written]) -> str | None:
    own = latest(dataset.name)
    if (
        dataset.spec.parent
        and (above := latest(dataset.spec.parent))
        and above[1].routes
        and above[0] != (own or [0])[0]
    ):
        return f"{dataset.name} lacks the items"
    for path in dataset.spec.spread if own else ():
        if own and path not in own[1].dataset.spec.spread and own[1].dataset.has_column(path):
            return f"the columns spread from {path} would lack the values"
    return None


def find_renamed_arrays(plan: Plan, survey: DatasetProfile, before: Written) -> Iterator[tuple[str, str]]:
    """Each path that the delivery lacks, beside a field with arrays that is new."""
    spec = plan.dataset.spec
    if not before or spec.partial:
        return
    arrays = [
        route.field
        for column, route in plan.routes.items()
        if route.field and column not in before[1].dataset.types and "array" in survey.profiles[route.field].traits
    ]
    yield from zip(absent_paths(spec.children or (), survey.profiles), arrays, strict=False)
