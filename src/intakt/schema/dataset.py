"""A dataset as it stands."""

from msgspec import Struct
from msgspec.structs import replace

from intakt.errors import SchemaError, UsageError
from intakt.schema.batching import with_inherited_batches
from intakt.schema.names import normalised, snake_case
from intakt.schema.spec import FEED, Column, DatasetSpec, Mode

UNDECLARED = Column()


class StoredColumn(Struct, frozen=True, omit_defaults=True):
    name: str
    type: str
    source: str | None = None
    """The field that it was made for."""
    settled: bool = True
    """False while it is text only because it has never held a value."""
    is_chosen: bool = False
    """Whether a person gave it its type, although no declaration may say so."""
    also: tuple[str, ...] = ()
    """The names that the source has since given its field."""
    typed_until: int = 0
    """The id of the last write before it became text. Revisions up to there are spelled as PostgreSQL prints them."""
    native: str | None = None
    """In a replica, the type that its source declares, where Intakt has no name for that."""
    source_id: str | None = None
    """In a replica, what its source knows it by under any name."""

    @property
    def sql_type(self) -> str:
        return self.native or self.type


class Dataset(Struct, kw_only=True, frozen=True, omit_defaults=True):
    name: str
    spec: DatasetSpec
    """With its key, version, partition month and batch field given as column names."""
    columns: tuple[StoredColumn, ...]
    """In the order of their arrival, on which the stored hashes rest."""
    dropped: tuple[str, ...] = ()
    """The fields of columns that were dropped. They are left out unless a column is declared for them."""
    replica_of: str | None = None
    """The feed that keeps it equal to a table of its source. Nothing else may write or reshape it."""

    @property
    def key(self) -> tuple[str, ...]:
        return self.spec.key or ()

    @property
    def key_columns(self) -> list[str]:
        return [name for name in self.key if name != FEED]

    @property
    def month(self) -> str | None:
        return self.spec.partition.month if self.spec.partition else None

    @property
    def types(self) -> dict[str, str]:
        return {column.name: column.type for column in self.columns}

    def declared(self, column: str) -> Column:
        return self.spec.columns.get(column, UNDECLARED)

    def column(self, name: str) -> StoredColumn:
        return next(column for column in self.columns if column.name == name)

    def with_column(self, changed: StoredColumn) -> "Dataset":
        return replace(self, columns=tuple(changed if each.name == changed.name else each for each in self.columns))

    def fields_of(self, name: str) -> tuple[str, ...]:
        column = self.column(name)
        return *(self.declared(name).sources or [column.source or name]), *column.also

    def has_column(self, written: str) -> bool:
        return self._find(written) is not None

    def column_named(self, written: str) -> str:
        """Find a column by its own name or by its field's, in any spelling."""
        if (name := self._find(written)) is None:
            raise SchemaError(
                f"{self.name} has no column {written!r}. Choose from: {', '.join(self.types) or '(none)'}."
            )
        return name

    def _find(self, written: str) -> str | None:
        if any(column.name == written for column in self.columns):
            return written
        sources = {c.name: [*self.declared(c.name).sources, c.source or c.name, *c.also] for c in self.columns}
        rounds = (
            [name for name, fields in sources.items() if written in fields],
            [name for name, fields in sources.items() if normalised(written) in map(normalised, [name, *fields])],
            [name for name in sources if name == snake_case(written)],
        )
        return next((found[0] for found in rounds if len(found) == 1), None)


def refuse_if_replica(dataset: Dataset | None) -> None:
    if dataset and dataset.replica_of:
        raise SchemaError(
            f"{dataset.name} is a replica: its rows, columns and key are those of the source of the feed "
            f"{dataset.replica_of}. Make the change there, or use another dataset."
        )


def effective_spec(name: str, stored: Dataset | None, declared: DatasetSpec | None, tenant_named: bool) -> DatasetSpec:
    """Fill in what a declaration leaves out, from the dataset or the defaults."""
    refuse_if_replica(stored)
    known = stored.spec if stored else DatasetSpec(shared=tenant_named, on_remove="delete")
    spec = with_inherited_batches(declared or known, known)
    inherited = ("key", "mode", "version", "shared", "on_remove", "partition", "children")
    spec = replace(spec, **{part: getattr(known, part) for part in inherited if getattr(spec, part) is None})
    spec = replace(spec, key=spec.key or (), mode=spec.mode or ("upsert" if spec.key else "append"))
    if stored:
        check_same_identity(stored, spec)
        spec = with_stored_masks(stored, spec)
    if not spec.key and (spec.mode == "upsert" or spec.version or spec.on_remove == "retire"):
        raise UsageError(f"dataset {name}: upsert mode, a version column and retiring all need a key. Give --key.")
    if not spec.key and (spec.partial or spec.delete_flag):
        raise UsageError(f"dataset {name}: partial updates and a delete flag need a key. Give --key.")
    if not spec.key and spec.children:
        raise UsageError(f"dataset {name}: its children are keyed by it, so it needs a key. Give --key.")
    if spec.partition and spec.partition.tenant_buckets and not spec.shared:
        raise UsageError(f"dataset {name}: tenant_buckets needs `shared: true`.")
    return spec


def with_stored_masks(stored: Dataset, spec: DatasetSpec) -> DatasetSpec:
    """A mask stays, so that a load with another intakt.yaml, or with none, stores no value that it hides."""
    masks = stored.spec.masks
    for name, mask in spec.masks.items():
        if masks.get(name) != mask and (name in stored.types or not stored.replica_of):
            raise SchemaError(
                f"{stored.name}.{name} is declared with `mask: {mask}`, and what is stored does not have that yet. "
                f"Run `intakt schema {stored.name} --apply-masks`."
            )
    kept = {name: stored.spec.columns[name] for name in masks if name not in spec.masks}
    return replace(spec, columns=spec.columns | kept) if kept else spec


def check_same_identity(stored: Dataset, spec: DatasetSpec) -> None:
    """What makes two rows the same record, and where records lie, is fixed when a dataset is made."""
    refuse_if_replica(stored)
    key = [name if name == FEED else stored.column_named(name) for name in spec.key or ()]
    if sorted(key) != sorted(stored.key):
        has = f"the key {','.join(stored.key)}" if stored.key else "no key"
        raise SchemaError(
            f"{stored.name} has {has}, and a load cannot change that. Leave the key out, or change it with "
            f"`intakt schema {stored.name} --key`."
        )
    check_mode(stored.name, stored.spec, spec.mode)
    partition = spec.partition
    if partition and partition.month:
        partition = replace(partition, month=stored.column_named(partition.month))
    for part, asked in (("shared", spec.shared), ("on_remove", spec.on_remove), ("partition", partition)):
        if asked != getattr(stored.spec, part):
            raise SchemaError(f"`{part}` of {stored.name} was fixed when it was made. Remove the setting.")
    if stored.spec.batched and spec.batched:
        asked_id = spec.batch_id_field and stored.column_named(spec.batch_id_field), spec.batch_interval
        if asked_id != (stored.spec.batch_id_field, stored.spec.batch_interval):
            raise SchemaError(
                f"{stored.name} has batches, and new ids would cut across the closed ones. Declare its batch field and "
                f"interval as `intakt schema {stored.name} --yaml` shows them, or load into another dataset."
            )


def check_mode(name: str, spec: DatasetSpec, mode: Mode | None) -> None:
    """A keyed dataset takes upserts and snapshots alike. In one without a key, the mode is the identity."""
    if mode not in (("upsert", "snapshot") if spec.key else (spec.mode,)):
        raise SchemaError(
            f"{name} is in {spec.mode} mode {'with' if spec.key else 'without'} a key, so it cannot take a load in "
            f"{mode} mode. Leave the mode out, or load into another dataset."
        )


def renamed_dataset(dataset: Dataset, old: str, new: str) -> Dataset:
    """The column goes on taking the field that it took before."""

    def name(column: str) -> str:
        return new if column == old else column

    spec = dataset.spec
    spec = replace(
        spec,
        key=tuple(map(name, dataset.key)),
        version=spec.version and name(spec.version),
        batch_id_field=spec.batch_id_field and name(spec.batch_id_field),
        partition=spec.partition and replace(spec.partition, month=dataset.month and name(dataset.month)),
        columns={name(column): rules for column, rules in spec.columns.items()},
    )
    columns = tuple(replace(c, name=new, source=c.source or old) if c.name == old else c for c in dataset.columns)
    return replace(dataset, spec=spec, columns=columns)
