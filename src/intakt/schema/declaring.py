"""Lays a declaration over a dataset as it stands."""

from msgspec.structs import replace

from intakt.errors import SchemaError
from intakt.schema.batching import with_inherited_batches
from intakt.schema.dataset import Dataset, StoredColumn, with_stored_masks
from intakt.schema.names import new_column_names, spelled_like
from intakt.schema.spec import FEED, DatasetSpec


def with_declared_columns(dataset_name: str, spec: DatasetSpec, stored: Dataset | None) -> Dataset:
    columns = {column.name: column for column in stored.columns} if stored else {}
    spec = with_stored_masks(stored, spec) if stored else spec
    for name, declared in spec.columns.items():
        if stored and name not in columns and not declared.is_derived:
            _refuse_renaming(stored, spec, name)
        column = columns.get(name, StoredColumn(name, "text", settled=False))
        if declared.type and column.settled and column.type != declared.type:
            raise SchemaError(
                f"column {name} of {dataset_name} is {column.type}, not {declared.type} as declared, and a load never "
                f"changes a type. Declare it as it is, or run: intakt schema {dataset_name} --retype {name} "
                f"'{declared.type}'"
            )
        columns[name] = replace(column, type=declared.type, settled=True) if declared.type else column
    spec = with_inherited_batches(spec, stored.spec) if stored else spec  # a job may be older than the batches
    return Dataset(
        name=dataset_name, spec=spec, columns=tuple(columns.values()), dropped=stored.dropped if stored else ()
    )


def _refuse_renaming(stored: Dataset, spec: DatasetSpec, name: str) -> None:
    """A new column that took an old one's field would split its values between the two."""
    undeclared = {c.source or c.name: c.name for c in stored.columns if c.name not in spec.columns}
    sources = spec.columns[name].sources or (name,)
    if former := [undeclared[field] for source in sources for field in spelled_like(source, undeclared)]:
        raise SchemaError(
            f"column {name} is declared to take the field of {stored.name}.{former[0]}, and a load never renames a "
            f"column. Declare it as {former[0]}, or run: intakt schema {stored.name} --rename {former[0]} {name}"
        )


def with_awaited_columns(dataset: Dataset) -> Dataset:
    """Add the key, the version and the batch field, for a first file that has no fields at all."""
    named = dict.fromkeys(filter(None, [*dataset.key_columns, dataset.spec.version, dataset.spec.batch_id_field]))
    lacking = new_column_names([name for name in named if not dataset.has_column(name)], dataset.types)
    added = (StoredColumn(name, "text", None if f == name else f, settled=False) for f, name in lacking.items())
    return replace(dataset, columns=(*dataset.columns, *added))


def with_column_names(dataset: Dataset, stored: Dataset | None) -> Dataset:
    """Give the key, version, partition month and batch field as columns, where the declaration names their fields."""
    spec = dataset.spec
    key = stored.key if stored else tuple(n if n == FEED else dataset.column_named(n) for n in dataset.key)
    if len(set(key)) < len(key):
        raise SchemaError(f"the key of {dataset.name} names one column twice. Name it once.")
    partition = spec.partition and replace(spec.partition, month=dataset.month and dataset.column_named(dataset.month))
    version = spec.version and dataset.column_named(spec.version)
    batch_field = spec.batch_id_field and dataset.column_named(spec.batch_id_field)
    return replace(
        dataset, spec=replace(spec, key=key, version=version, partition=partition, batch_id_field=batch_field)
    )
