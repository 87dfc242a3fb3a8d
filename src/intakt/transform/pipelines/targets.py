"""Makes a step's table into a target's records, in the target's types, with nothing rounded."""

from collections.abc import Iterator

import polars as pl
import psycopg
from msgspec.structs import replace
from psycopg import sql

from intakt.db.statements import Statements
from intakt.errors import InputError, SchemaError
from intakt.schema.dataset import Dataset, StoredColumn, effective_spec
from intakt.schema.declaring import with_column_names
from intakt.schema.names import is_column_name
from intakt.schema.spec import Column
from intakt.schema.types import NUMBERS, base_type, column_type
from intakt.transform.pipelines.account import Run
from intakt.transform.pipelines.assertions import examples
from intakt.transform.pipelines.recipe import Target
from intakt.transform.pipelines.workspace import Workspace, temporary

SQL = Statements(__file__)
ROWS_AT_ONCE = 250_000
NUMBERED = "_intakt_numbered"


def shape(target: Target, given: dict[str, str], blank: set[str], shared: bool, stored: Dataset | None) -> Dataset:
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
    table, present = temporary(step), space.types(step)
    values = {name: _converted(space, step, dataset, name, type_) for name, type_ in given_types(space, step).items()}
    for name, declared in dataset.spec.columns.items() if guarded else ():
        _check_rules(space, step, name, values.get(name, sql.NULL), declared, dataset.types[name])
    delivery, position = (
        sql.SQL(f"t.{own}::bigint" if {"_delivery", "_position"} <= present.keys() else "null::bigint")
        for own in ("_delivery", "_position")
    )
    query = SQL.compose(
        "numbered",
        table=table,
        values=sql.SQL(", ").join(sql.SQL("{} as {}").format(v, sql.Identifier(name)) for name, v in values.items()),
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
        yield part.drop("_number").cast({"_delivery": pl.Int64, "_position": pl.Int64})
    SQL.run(space.db, "drop", table=temporary(NUMBERED))


def _converted(space: Workspace, step: str, dataset: Dataset, name: str, given: str) -> sql.Composable:
    if name not in dataset.types:
        raise SchemaError(f"it gives {name}, which {dataset.name} did not have then.")
    wanted, column = column_type(dataset.types[name]), sql.Identifier(name)
    is_array = space.types(step)[name].endswith("[]")
    value = sql.SQL("to_jsonb({})" if is_array else "{}::" + given).format(column)
    if wanted in (given, "text"):
        return value if wanted == given else sql.SQL("{}::text").format(value)
    is_declared = dataset.declared(name).type is not None
    if base_type(wanted) in NUMBERS and (given in NUMBERS or (given == "text" and is_declared)):
        exact = sql.SQL("{}::text::numeric").format(value)
        result = sql.SQL("{}::" + wanted).format(exact)
        is_exact = sql.SQL("{}::text::numeric = {}").format(result, exact)
    else:
        result = sql.SQL("{}::text::" + wanted).format(value)
        is_text = given == "text"
        is_exact = sql.SQL("{}::text = {}").format(result, value) if is_text else sql.SQL("false").format()
    query = SQL.compose("inexact", table=temporary(step), column=column, is_exact=is_exact)
    try:
        found = examples(space, query.as_string())
    except psycopg.DataError as error:
        found = error.diag.message_primary
    if found:
        raise InputError(
            f"{dataset.name}.{name} is {wanted}, which cannot hold this {given} as it is: {found}. "
            "Cast or skip it in the script."
        )
    return result


def _check_rules(space: Workspace, step: str, name: str, value: sql.Composable, declared: Column, type_: str) -> None:
    typed = sql.SQL("({})::" + column_type(type_)).format
    rules = {
        "required": declared.required and sql.SQL("{} is not null").format(value),
        "min": declared.min and sql.SQL("{} >= {}").format(typed(value), typed(declared.min)),
        "max": declared.max and sql.SQL("{} <= {}").format(typed(value), typed(declared.max)),
        "allowed": declared.allowed
        and sql.SQL("{} in ({})").format(typed(value), sql.SQL(", ").join(map(typed, declared.allowed))),
    }
    for rule, condition in rules.items():
        if isinstance(condition, sql.Composed):
            shown = sql.SQL("{} as {}").format(typed(value), sql.Identifier(name))
            query = SQL.compose("breaking", table=temporary(step), column=shown, rule=condition)
            if found := examples(space, query.as_string()):
                raise InputError(f"{name} breaks its rule `{rule}`: {found}. Make those rows skips in the script.")
