"""Makes a step's table into a target's records, in the target's types, with nothing rounded."""

from collections.abc import Iterator

import polars as pl
from msgspec.structs import replace
from psycopg import sql

from intakt.db.statements import Statements
from intakt.errors import InputError, SchemaError
from intakt.schema.batch import no_texts
from intakt.schema.cast import Cast, cast
from intakt.schema.dataset import Dataset, StoredColumn, effective_spec
from intakt.schema.declaring import with_column_names
from intakt.schema.names import is_column_name
from intakt.schema.options import Style
from intakt.schema.rules import enforce
from intakt.schema.types import UNTYPED, column_type
from intakt.transform.pipelines.recipe import TargetStage
from intakt.transform.pipelines.runs import Run
from intakt.transform.pipelines.workspace import Workspace, temporary

SQL = Statements(__file__)
ROWS_AT_ONCE = 250_000
_RULES = {"below_min": "min", "above_max": "max", "not_allowed": "allowed"}
NUMBERED = "_intakt_numbered"


def shape(target: TargetStage, given: dict[str, str], blank: set[str], shared: bool, stored: Dataset | None) -> Dataset:
    """The dataset with any new columns. A stored type stands, and a declared one comes before the result's.

    A column that has only ever been `blank` may still take its type.
    """
    name, present = target.dataset, stored.columns if stored else ()
    known = {column.name: column.type for column in present if column.settled}
    declared = {column: each.type for column, each in target.spec.columns.items() if each.type}
    for column in declared.keys() & known.keys():
        if declared[column] != known[column]:
            raise SchemaError(
                f"{name}.{column} is {known[column]}, not {declared[column]} as declared. Declare it as it is, or drop "
                f"the dataset with `intakt schema {name} --drop` and run again."
            )
    order = dict.fromkeys([*(column.name for column in present), *target.spec.columns, *given])
    types = dict.fromkeys(order, "text") | given | declared | known
    settled = {*known, *declared, *(given.keys() - blank)}
    columns = tuple(StoredColumn(column, type_, settled=column in settled) for column, type_ in types.items())
    spec = effective_spec(name, stored, replace(target.spec, shared=shared or target.spec.shared), shared)
    return with_column_names(Dataset(name=name, spec=spec, columns=columns), stored)


def given_types(space: Workspace, step: str) -> dict[str, str]:
    """Columns that begin with _ are Intakt's own, and are left behind."""
    given = {name: type_ for name, type_ in space.columns(step).items() if not name.startswith("_")}
    for name in given:
        if not is_column_name(name):
            raise SchemaError(f"{name!r} cannot name a target's column. Give it a snake_case name with AS.")
    return given


def blank_columns(space: Workspace, step: str, given: dict[str, str]) -> set[str]:
    """Those of text without a value, as a source's empty ones are."""
    texts = [name for name, type_ in given.items() if type_ == "text"]
    tests = (SQL.compose("is_blank", table=temporary(step), column=sql.Identifier(name)) for name in texts)
    found = SQL.value(space.db, "blanks", tests=sql.SQL(", ").join(tests))
    return {name for name, is_blank in zip(texts, found, strict=True) if is_blank}


def records(space: Workspace, step: str, dataset: Dataset, run: Run, *, guarded: bool) -> Iterator[pl.DataFrame]:
    present, given = space.types(step), given_types(space, step)
    for name in given.keys() - dataset.types.keys():
        raise SchemaError(f"it gives {name}, which {dataset.name} did not have then.")
    values = (
        sql.SQL("to_jsonb({0}) as {0}" if present[name].endswith("[]") else f"{{0}}::{type_} as {{0}}").format(
            sql.Identifier(name)
        )
        for name, type_ in given.items()
    )
    delivery, position = (
        sql.SQL(f"t.{own}::bigint" if {"_delivery", "_position"} <= present.keys() else "null::bigint")
        for own in ("_delivery", "_position")
    )
    query = SQL.compose(
        "numbered",
        table=temporary(step),
        values=sql.SQL(", ").join(values),
        delivery=delivery,
        position=position,
        manifest=sql.Literal(run.manifest),
        # Another dataset's origins can be withdrawn without this one hearing of it.
        is_own=sql.SQL("{} = any({}::bigint[])").format(delivery, sql.Literal(run.deliveries)),
    )
    space.create_as(NUMBERED, query)
    for after in range(0, space.count(NUMBERED), ROWS_AT_ONCE):
        bounds = {"after": sql.Literal(after), "through": sql.Literal(after + ROWS_AT_ONCE)}
        part = space.frame(SQL.compose("part", table=temporary(NUMBERED), **bounds).as_string())
        part = part.with_columns(_converted(part[name], type_, dataset).alias(name) for name, type_ in given.items())
        for name in dataset.spec.columns if guarded else ():
            _check_rules(part.get_column(name, default=no_texts(part.height)), name, dataset)
        yield part.drop("_number").cast({"_delivery": pl.Int64, "_position": pl.Int64})
    SQL.run(space.db, "drop", table=temporary(NUMBERED))


def _converted(texts: pl.Series, given: str, dataset: Dataset) -> pl.Series:
    """By the cast of a load. A script can skip a value itself, so here one that does not fit is an error."""
    wanted = column_type(dataset.types[texts.name])
    if wanted in (given, "text"):
        return texts
    style = Style(drop_leading_zeros=dataset.declared(texts.name).type is not None, undecided=("decimal", "date_order"))
    values, reasons = cast(texts, UNTYPED if (given, wanted) == ("text", "jsonb") else given, wanted, style)
    is_lost = texts.is_not_null() & (values.is_null() if reasons is None else values.is_null() | reasons.is_not_null())
    if is_lost.any():
        raise InputError(
            f"{dataset.name}.{texts.name} is {wanted}, which cannot hold this {given} as it is: "
            f"{_examples(texts.filter(is_lost))}. Cast or skip it in the script."
        )
    return values


def _check_rules(values: pl.Series, name: str, dataset: Dataset) -> None:
    declared = dataset.declared(name)
    reasons = enforce(Cast(values), name, dataset.types[name], declared, Style()).reasons
    broken = {"required": values.is_null() & declared.required}
    broken |= {} if reasons is None else {rule: reasons.eq_missing(reason) for reason, rule in _RULES.items()}
    for rule, breaks in broken.items():
        if breaks.any():
            found = _examples(values.filter(breaks).alias(name))
            raise InputError(f"{name} breaks its rule `{rule}`: {found}. Make those rows skips in the script.")


def _examples(texts: pl.Series) -> str:
    return f"{len(texts):,} {'case' if len(texts) == 1 else 'cases, such as'} {texts.name} = {texts[0]!r}"
