"""What a dataset's definition becomes with another type or key, without a column, or with a field's new name."""

from msgspec.structs import replace

from intakt.errors import SchemaError
from intakt.schema.dataset import Dataset, StoredColumn, effective_spec
from intakt.schema.masks import is_named
from intakt.schema.names import spelled_like
from intakt.schema.spec import FEED, Column, DatasetSpec, Mask, Mode, checked
from intakt.schema.types import INTEGER_BITS, column_type


def with_type(dataset: Dataset, written: str, type_: str) -> Dataset:
    """As a person chose it, so that it never widens by itself."""
    name, type_ = dataset.column_named(written), column_type(type_)
    if name == dataset.month:
        raise SchemaError(f"{dataset.name} is partitioned by {name}, whose type cannot change. Drop it and load again.")
    _refuse_new_meaning(dataset, name, type_)
    spec, declared = dataset.spec, replace(dataset.declared(name), type=type_)
    others = [*dataset.dropped, *(field for each in dataset.types if each != name for field in dataset.fields_of(each))]
    if name in others and not (declared.sources or declared.is_derived):  # a bare declaration would claim that field
        declared = replace(declared, source=dataset.fields_of(name)[0])
    if name in spec.columns or not dataset.column(name).is_chosen:  # an adopted column may have any name
        spec = replace(spec, columns={**spec.columns, name: declared})
    dataset = replace(dataset, spec=checked(dataset.name, spec))
    return dataset.with_column(replace(dataset.column(name), type=type_, settled=True, is_chosen=True))


def with_key(dataset: Dataset, written: tuple[str, ...], mode: Mode | None) -> Dataset:
    key = tuple(name if name == FEED else dataset.column_named(name) for name in written)
    mode = mode or ("snapshot" if dataset.spec.mode == "snapshot" else "upsert" if key else "append")
    spec = checked(dataset.name, replace(dataset.spec, key=key, mode=mode))
    return replace(dataset, spec=effective_spec(dataset.name, None, spec, tenant_named=False))


def without_column(dataset: Dataset, written: str) -> Dataset:
    """Its field is left out from now on, or the next file would bring the column back."""
    name = dataset.column_named(written)
    fields = () if dataset.declared(name).is_derived else dataset.fields_of(name)
    return replace(_without(dataset, name), dropped=tuple(dict.fromkeys([*dataset.dropped, *fields])))


def with_renamed_field(dataset: Dataset, written: str, field: str) -> tuple[Dataset, str | None]:
    """The column takes this field too. Return also any other column that was made for it, which is no more."""
    name = dataset.column_named(written)
    other = dataset.column_named(field) if dataset.has_column(field) else None
    if other == name and spelled_like(field, dataset.dropped):  # the column has taken the name of one that was dropped
        other = None
    if other == name:
        raise SchemaError(f"{dataset.name}.{name} already takes the field {field!r}. Name the column that it replaces.")
    if derived := next((each for each in (name, other) if each and dataset.declared(each).is_derived), None):
        raise SchemaError(f"{dataset.name}.{derived} takes no field as it comes. Change its declaration instead.")
    fields = dataset.fields_of(other) if other else (field,)
    column = replace(dataset.column(name), also=(*dataset.column(name).also, *fields))
    if other and not column.settled:
        column = replace(column, type=dataset.types[other], settled=dataset.column(other).settled)
    dropped = tuple(each for each in dataset.dropped if not spelled_like(each, fields))
    return replace((_without(dataset, other) if other else dataset).with_column(column), dropped=dropped), other


def spec_under(earlier: DatasetSpec, dataset: Dataset, touched: set[str]) -> DatasetSpec:
    """The declaration that a delivery came under, with no more of a change of schema than it must take."""
    today = dataset.spec
    columns = {name: rules for name, rules in earlier.columns.items() if name in dataset.types.keys() - touched}
    columns |= {name: today.columns[name] for name in touched & today.columns.keys()}
    version = earlier.version if earlier.version in dataset.types and today.key else today.version
    return replace(earlier, key=today.key, mode=today.mode, version=version, columns=columns)


def _refuse_new_meaning(dataset: Dataset, name: str, type_: str) -> None:
    """A version column orders the records and a batch field groups them, and a new type must do so alike."""
    column, spec = dataset.column(name), dataset.spec
    if not column.settled or column.type == type_:
        return
    if name == spec.version and type_ in ("text", "jsonb"):
        raise SchemaError(
            f"{name} is the version column of {dataset.name}, and as text 10 would come before 9. "
            "Choose a type of number or time."
        )
    if name == spec.batch_id_field and not {column.type, type_} <= {*INTEGER_BITS, "numeric"}:
        raise SchemaError(
            f"{name} names the batches of {dataset.name}, and as {type_} its ids would cut across the closed ones. "
            "Declare another dataset with that type, and load the files into it."
        )


def _without(dataset: Dataset, name: str) -> Dataset:
    spec = dataset.spec
    roles = {
        "is in the key": name in dataset.key,
        "is the version column": name == spec.version,
        "names the partitions": name == dataset.month,
        "names the batches": name == spec.batch_id_field,
        "is the only column": len(dataset.columns) == 1,
    }
    if role := next((role for role, has_it in roles.items() if has_it), None):
        raise SchemaError(f"{name} {role} of {dataset.name}, so it cannot go. Change that first.")
    columns: tuple[StoredColumn, ...] = tuple(each for each in dataset.columns if each.name != name)
    declared = {each: rules for each, rules in spec.columns.items() if each != name}
    return replace(dataset, columns=columns, spec=replace(spec, columns=declared))


def with_masks(dataset: Dataset, declared: DatasetSpec) -> Dataset:
    """With the declaration's masks too. A column that it does not have yet is added."""
    for name, mask in declared.masks.items():
        if dataset.spec.masks.get(name) == "drop" != mask:
            raise SchemaError(f"{dataset.name}.{name} has kept no value, so there is nothing to hash. Declare `drop`.")
        if name not in dataset.types:
            dataset = replace(dataset, columns=(*dataset.columns, StoredColumn(name, "text", settled=False)))
        ignored = tuple(each for each in dataset.spec.ignore if each in declared.ignore or not is_named(name, each))
        spec = replace(dataset.spec, columns=dataset.spec.columns | {name: declared.columns[name]}, ignore=ignored)
        dataset = with_mask(replace(dataset, spec=spec), name, mask)
    if not dataset.replica_of:
        checked(dataset.name, replace(dataset.spec, parent=None))
    return dataset


def with_mask(dataset: Dataset, name: str, mask: Mask) -> Dataset:
    """Its rules go, since they mean nothing for a masked value."""
    column, declared = dataset.column(name), dataset.declared(name)
    declared = replace(
        declared, mask=mask, min=None, max=None, allowed=None, required=declared.required and mask == "hash"
    )
    if mask == "hash":
        column, declared = replace(column, type="text", native=None, settled=True), replace(declared, type="text")
    if dataset.replica_of:  # its source declares its types
        declared = Column(mask=mask)
    return replace(
        dataset.with_column(column), spec=replace(dataset.spec, columns=dataset.spec.columns | {name: declared})
    )
