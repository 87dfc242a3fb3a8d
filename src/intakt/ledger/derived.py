"""Queues a job for a tenant's steps, inside the write that puts them out of date."""

from collections.abc import Iterable

from intakt import registry
from intakt.db.statements import Connection, Statements
from intakt.errors import SchemaError
from intakt.ledger.catalog import Tenant

SQL = Statements(__file__)
FEED = "intakt.steps"
SKIPS_SUFFIX = "_skips"  # of the dataset in which a step or a pipeline states what it left out
PIPELINES = "pipeline"  # stands for a step's name where a pipeline writes the dataset


def possible_steps(datasets: Iterable[str]) -> list[str]:
    """The steps that may have to do with these datasets, as far as their names tell. This imports none of them."""
    schemas = {"", *map(schema_of, datasets)}
    return sorted(name for name in registry.installed("step") if schema_of(name) in schemas)


def schema_of(name: str) -> str:
    return name.rpartition(".")[0]


def queue_steps(db: Connection, tenant: Tenant) -> int:
    """Return the job. One that waits serves for any number of writes, and one that is dead gets another chance."""
    job: int | None = SQL.value(db, "queue", tenant=tenant.id, feed=FEED)
    if job is None:
        SQL.run(db, "add_feed", tenant=tenant.id, feed=FEED)
        return queue_steps(db, tenant)
    return job


def step_of(db: Connection, dataset: str) -> str | None:
    step: str | None = SQL.value(db, "step_of", name=dataset)
    return step


def written_by_step(dataset: str, step: str) -> SchemaError:
    if step == PIPELINES:
        return SchemaError(f"{dataset} is written by a pipeline, and nothing else may change it. Change the pipeline.")
    return SchemaError(f"{dataset} is computed by the step {step}, and nothing else may change it. Change its inputs.")
