"""Takes rows out of a step's table as skips. They are listed in a dataset beside the target, as a step's are."""

import polars as pl
from psycopg import sql

from intakt.db.statements import Statements, names
from intakt.schema.dataset import Dataset, StoredColumn, effective_spec
from intakt.schema.spec import DatasetSpec
from intakt.transform.pipelines.workspace import Workspace, temporary

SQL = Statements(__file__)
TYPES = {"reason": "text", "text": "text", "occurrence": "integer", "step": "text", "field": "text"}
"""The field is empty where a whole row was skipped."""


def take_marked(space: Workspace, step: str) -> list[pl.DataFrame]:
    columns = space.types(step)
    if "_skip" not in columns:
        return []
    own_text = sql.SQL("_text::text" if "_text" in columns else "null")
    text = sql.SQL("coalesce({}, {})").format(own_text, SQL.compose("row_as_text"))
    field = sql.SQL("_field" if "_field" in columns else "null")
    taken = _take(space, step, sql.SQL("_skip is not null"), reason=sql.SQL("_skip"), text=text, field=field)
    SQL.run(space.db, "drop_marks", table=temporary(step))
    return [taken]


def take_keyless(space: Workspace, step: str, key: list[str]) -> pl.DataFrame:
    lacking = sql.SQL("num_nulls({}) > 0").format(names(key))
    return _take(
        space, step, lacking, reason=sql.Literal("missing_key"), text=SQL.compose("row_as_text"), field=sql.NULL
    )


def shape(name: str, shared: bool, stored: Dataset | None) -> Dataset:
    spec = effective_spec(name, stored, DatasetSpec(key=("step", "field", "reason", "text", "occurrence")), shared)
    return stored or Dataset(name=name, spec=spec, columns=tuple(StoredColumn(*each) for each in TYPES.items()))


def _take(space: Workspace, step: str, which: sql.Composable, **parts: sql.Composable) -> pl.DataFrame:
    rows = SQL.run(space.db, "take", table=temporary(step), which=which, **parts).fetchall()
    if rows:
        SQL.run(space.db, "delete", table=temporary(step), which=which, **parts)
    schema = dict.fromkeys(("field", "reason", "text", "occurrence"), pl.String)
    return pl.DataFrame(rows, schema=schema, orient="row").with_columns(step=pl.lit(step))
