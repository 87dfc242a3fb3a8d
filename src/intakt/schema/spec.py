"""What a user or an adapter declares about a dataset."""

import re
from collections.abc import Iterable
from decimal import Decimal
from typing import Literal

import msgspec
from msgspec import Struct, field
from msgspec.structs import replace

from intakt.errors import UsageError
from intakt.schema.batching import BatchSettings, checked_batches
from intakt.schema.names import is_column_name, normalised, snake_case
from intakt.schema.types import MOMENTS, NUMBERS, base_type, column_type

Mode = Literal["append", "upsert", "snapshot"]
Mask = Literal["drop", "hash"]
FEED = "_feed"  # in a key, keeps each feed's records apart
_STEP = r'(?:"[^"]*"|[^.\[\]"]+)'
_PATH = rf'(?:\$\.)?{_STEP}(?:\.{_STEP}|\[(?:[0-9]+|"[^"]*")\])*'
REFERENCE = r"([^()]+?) *(?:\( *([^(),]+?) *\))?"
_NUMBER = r"[+-]?(?:[0-9]+(?:\.[0-9]+)?|\.[0-9]+)(?:[eE][+-]?[0-9]{1,3})?"
_ISO_DAY = r"[0-9]{4}-[0-9]{2}-[0-9]{2}(?:[ T].+)?"


class Column(Struct, kw_only=True, frozen=True, omit_defaults=True, forbid_unknown_fields=True):
    """A declared column. Without a type, the first values decide it."""

    type: str | None = None
    required: bool = False
    min: str | None = None
    max: str | None = None
    allowed: tuple[str, ...] | None = None
    source: str | tuple[str, ...] = ()
    """The field or fields that fill it, where their name is not the column's."""
    path: str | None = None
    """A field and the way into its nested value: `position.coordinates[0]`."""
    constant: str | None = None
    from_file_name: str | None = None
    """A regular expression; its first group, or else its whole match in the file's name, is the value."""
    mask: Mask | None = None
    references: str | None = None
    """The dataset whose record it names, as `customers` for its key or as `customers(mail)`."""

    @property
    def sources(self) -> tuple[str, ...]:
        return (self.source,) if isinstance(self.source, str) else self.source

    @property
    def is_derived(self) -> bool:
        return (self.path, self.constant, self.from_file_name) != (None, None, None)


class Partition(Struct, kw_only=True, frozen=True, omit_defaults=True, forbid_unknown_fields=True):
    month: str | None = None
    """A date or timestamp column; each of its months gets a partition."""
    tenant_buckets: int = 0


class DatasetSpec(BatchSettings, kw_only=True, frozen=True, omit_defaults=True, forbid_unknown_fields=True):
    """A declared dataset. A key, mode, version or storage setting that is left out stays as the dataset has it."""

    key: tuple[str, ...] | None = None
    mode: Mode | None = None
    version: str | None = None
    columns: dict[str, Column] = field(default_factory=dict)
    children: dict[str, str] | None = None
    """For the path of each array, the dataset that takes its items."""
    spread: tuple[str, ...] = ()
    """Fields whose objects become columns."""
    parent: str | None = None
    """In a child dataset, the one at the top. Intakt sets it."""
    partial: bool = False
    delete_flag: str | None = None
    delete_values: tuple[str, ...] = ()
    new_fields: Literal["evolve", "freeze", "skip"] = "evolve"
    ignore: tuple[str, ...] = ()
    max_skips: int | None = None
    max_removed_percent: int | None = None
    record_len: int | None = None
    shared: bool | None = None
    on_remove: Literal["delete", "retire"] | None = None
    partition: Partition | None = None

    @property
    def masks(self) -> dict[str, Mask]:
        return {name: column.mask for name, column in self.columns.items() if column.mask}

    @property
    def has_only_privacy(self) -> bool:
        """Whether it declares masks or references, and the names that those go by, and nothing else."""
        bare = {
            replace(each, references=None, mask=None, source=(), type=None if each.mask else each.type)
            for each in self.columns.values()
        }
        return bare <= {Column()} and self == DatasetSpec(columns=self.columns)


def checked(name: str, spec: DatasetSpec) -> DatasetSpec:
    """Refuse a declaration that contradicts itself, and give its names and types their one spelling."""
    if re.search(rb"(?<!\\)(\\\\)*\\u0000", msgspec.json.encode(spec)):
        raise UsageError(f"dataset {name}: its declaration holds a NUL character, which cannot be stored. Take it out.")
    spec = replace(spec, key=None if spec.key is None else _texts(spec.key), ignore=_texts(spec.ignore))
    spec = replace(spec, delete_values=_texts(spec.delete_values), spread=_texts(spec.spread))
    try:
        columns = dict(_checked_column(written, column) for written, column in spec.columns.items())
        if len(columns) < len(spec.columns):
            raise UsageError("two declared columns have the same name in snake_case. Rename one.")
        _check_sources(columns, spec.ignore)
        _check_identity(spec)
        _check_masked_roles(replace(spec, columns=columns))
        if wrong := next(
            (path for path in (*(spec.children or ()), *spec.spread) if not re.fullmatch(_PATH, path)), None
        ):
            raise UsageError(f"{wrong!r} is no path. Write a field's name, or a path like customer.addresses.")
        if spec.delete_values and not spec.delete_flag:
            raise UsageError("delete_values needs delete_flag, the field that has them.")
        if (spec.max_skips or 0) < 0:
            raise UsageError("max_skips cannot be negative. Leave it out for no limit.")
        if not 0 <= (spec.max_removed_percent or 0) <= 100:
            raise UsageError("max_removed_percent must lie between 0 and 100. With 100, no snapshot is held for that.")
        if spec.record_len is not None and spec.record_len < 1:
            raise UsageError("record_len must be 1 or more. Leave it out for no limit.")
        spec = checked_batches(spec)
    except UsageError as error:
        raise UsageError(f"dataset {name}: {error}") from None
    return replace(spec, columns=columns)


def _texts(written: str | Iterable[object]) -> tuple[str, ...]:
    """An adapter may write a list, or one name, where a declaration keeps a tuple."""
    return (written,) if isinstance(written, str) else tuple(map(str, written))


def _checked_column(written: str, column: Column) -> tuple[str, Column]:
    name = written if is_column_name(written) else snake_case(written)
    if not is_column_name(name):
        raise UsageError(f"{written!r} cannot name a column. Give it a short plain name, and this one as its `source`.")
    if name != written and not column.source and not column.is_derived:
        column = replace(column, source=written)
    scalars = {part: getattr(column, part) for part in ("min", "max", "constant")}
    try:
        column = replace(
            column,
            type=column.type and column_type(column.type),
            source=column.source if isinstance(column.source, str) else _texts(column.source),
            allowed=None if column.allowed is None else _texts(column.allowed),
            **{part: str(value) for part, value in scalars.items() if value is not None},
        )
        _check_filling(column)
        _check_rules(column)
        _check_mask(column)
        if column.references is not None and not re.fullmatch(REFERENCE, column.references):
            raise UsageError("write `references` as a dataset's name, or like customers(mail).")
    except UsageError as error:
        raise UsageError(f"column {name}: {error}") from None
    return name, replace(column, type="text") if column.mask == "hash" else column


def _check_mask(column: Column) -> None:
    if not column.mask:
        return
    if (column.constant, column.from_file_name) != (None, None):
        raise UsageError("a constant and a file's name are stored as they are, so it cannot have a mask.")
    if (column.min, column.max, column.allowed) != (None, None, None) or (column.required and column.mask == "drop"):
        raise UsageError("its values are masked before any rule sees them. Leave its rules out.")
    if column.mask == "hash" and column.type not in (None, "text"):
        raise UsageError("a hash is text. Leave its type out.")


def _check_masked_roles(spec: DatasetSpec) -> None:
    if not (masks := spec.masks):
        return
    named = {normalised(each): name for name in masks for each in (name, *spec.columns[name].sources)}
    for each in filter(None, [spec.version, spec.batch_id_field, spec.partition and spec.partition.month]):
        if normalised(each) in named:
            raise UsageError(f"{each} orders its records, so it cannot have a mask.")
    for each in spec.key or ():
        if masks.get(named.get(normalised(each), "")) == "drop":
            raise UsageError(f"the key needs the values of {each}. Give it `mask: hash`.")
    whole = {field: name for field, name in named.items() if not spec.columns[name].path}
    for path in filter(None, [*(each.path for each in spec.columns.values()), *(spec.children or ()), *spec.spread]):
        if name := whole.get(normalised(re.split(r"[.\[]", path.removeprefix("$."))[0])):
            raise UsageError(f"{path} lies in {name}, which is masked as a whole. Mask its parts, by their paths.")


def _check_filling(column: Column) -> None:
    if sum(way is not None for way in (column.source or None, column.path, column.constant, column.from_file_name)) > 1:
        raise UsageError("it may have only one of source, path, constant and from_file_name.")
    if column.path is not None and not re.fullmatch(_PATH, column.path):
        raise UsageError(f"{column.path!r} is no path. Write one like position.coordinates[0].")
    try:
        re.compile(column.from_file_name or "")
    except re.error as error:
        raise UsageError(f"from_file_name is no regular expression: {error}. Mend it.") from None


def _check_rules(column: Column) -> None:
    type_ = base_type(column.type or "")
    bounds = [bound for bound in (column.min, column.max) if bound is not None]
    if bounds and type_ not in (*NUMBERS, *MOMENTS, "time"):
        raise UsageError("it has a range, so it needs a type of number, date or time.")
    # A rule must mean the same for every file, whatever its decimal mark and date order.
    pattern, example = (_NUMBER, "1234.5") if type_ in NUMBERS else (_ISO_DAY, "2025-04-03")
    for value in [*bounds, *(column.allowed or ())] if type_ in (*NUMBERS, *MOMENTS) else []:
        if not re.fullmatch(pattern, value):
            raise UsageError(f"a rule names {value!r}. Write it like {example}.")
    if len(bounds) == 2 and type_ in NUMBERS and Decimal(bounds[0]) > Decimal(bounds[1]):
        raise UsageError("its min is above its max, so no value could pass. Swap them.")
    if column.allowed == ():
        raise UsageError("`allowed` is empty, so no value could pass. Leave it out.")


def _check_sources(columns: dict[str, Column], ignore: tuple[str, ...]) -> None:
    takers: dict[str, str] = {}
    for name, column in columns.items():
        for source in column.sources:
            if takers.setdefault(source, name) != name:
                raise UsageError(
                    f"{takers[source]} and {name} both have the source {source!r}. Give one of them `path` instead."
                )
        if not column.is_derived and (both := set(ignore).intersection(column.sources or [name])):
            raise UsageError(f"{min(both)!r} is both ignored and wanted for column {name}. Remove one of the two.")


def _check_identity(spec: DatasetSpec) -> None:
    if spec.key and spec.mode == "append":
        raise UsageError("append mode keeps every row, so it takes no key. Leave out the key, or use upsert.")
    if spec.key and (len(set(spec.key)) < len(spec.key) or not set(spec.key) - {FEED} or not all(spec.key)):
        raise UsageError("a key must name one or more of the columns, each once.")
    if spec.partition and not (spec.partition.month or spec.partition.tenant_buckets):
        raise UsageError("a partition needs `month`, `tenant_buckets` or both.")
    if spec.partition and not 0 <= spec.partition.tenant_buckets <= 64:
        raise UsageError("tenant_buckets must lie between 1 and 64.")
