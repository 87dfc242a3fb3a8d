"""Checks a step's table against what was declared of it."""

from collections.abc import Iterator

from psycopg import sql

from intakt.db.statements import Statements, names
from intakt.errors import InputError
from intakt.transform.pipelines import scripts
from intakt.transform.pipelines.recipe import Stage
from intakt.transform.pipelines.workspace import Workspace, temporary
from intakt.transform.steps.queries import enclosed

SQL = Statements(__file__)


def check(space: Workspace, stage: Stage, rows: int) -> None:
    asserted = stage.assertions
    if rows < (asserted.min_rows or 0):
        raise _broken(f"min_rows: {asserted.min_rows}", f"it has {rows:,}")
    if asserted.max_rows is not None and rows > asserted.max_rows:
        raise _broken(f"max_rows: {asserted.max_rows}", f"it has {rows:,}")
    space.columns(stage.name, *asserted.unique, *asserted.not_null)
    for assertion, query in _queries(stage):
        if found := examples(space, query):
            raise _broken(assertion, found)


def examples(space: Workspace, query: str) -> str | None:
    """How many rows the query gives and the first of them, in words."""
    for row in space.rows(SQL.compose("examples", query=sql.SQL(enclosed(query))).as_string()):
        return f"{row['count']:,} {'case' if row['count'] == 1 else 'cases, such as'} {row['example']}"
    return None


def _queries(stage: Stage) -> Iterator[tuple[str, str]]:
    asserted, table = stage.assertions, temporary(stage.name)
    if asserted.unique:
        query = SQL.compose("repeated", table=table, columns=names(asserted.unique))
        yield f"unique: {', '.join(asserted.unique)}", query.as_string()
    for column in asserted.not_null:
        yield f"not_null: {column}", SQL.compose("lacking", table=table, column=sql.Identifier(column)).as_string()
    for written in asserted.each:
        condition = sql.SQL(enclosed(scripts.filled(written, stage.parameters)))
        yield f"each: {written}", SQL.compose("breaking", table=table, condition=condition).as_string()
    for written in asserted.none:
        yield f"none: {' '.join(written.split())}", scripts.filled(written, stage.parameters)


def _broken(assertion: str, found: str) -> InputError:
    return InputError(f"the assertion `{assertion}` does not hold: {found}. Mend the source, or the assertion.")
