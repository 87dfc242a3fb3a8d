"""Finds a column whose field seems to have been renamed: it is missing, and a field that the records lack has come."""

from collections.abc import Iterator

from psycopg import sql

from intakt.db.statements import Connection, Statements
from intakt.ledger.catalog import Table, Tenant
from intakt.parse.extract import Extract
from intakt.schema.derived import DERIVED
from intakt.schema.plan import Plan
from intakt.schema.profile import Profile
from intakt.schema.spellings import FREE_FORMS

SQL = Statements(__file__)
NEARLY_ALL, HALF = 0.9, 0.5
FEWEST_ROWS = 3
FEWEST_MESSAGES = 20


def find_renamed(
    db: Connection, table: Table, tenant: Tenant, plan: Plan, extract: Extract
) -> Iterator[tuple[str, str]]:
    """Each such column, with the field that may be its new name."""
    survey, options = extract.stream_for(table.name).survey, extract.parsed[0].reading.options
    assert survey
    dataset, is_free = table.dataset, options.format in FREE_FORMS
    if survey.rows < (1 if options.message_columns is None else FEWEST_MESSAGES):
        return
    columns = {field: name for name, route in plan.routes.items() for field in (route.field, *route.also) if field}
    expected = [each.name for each in dataset.columns if each.settled and not dataset.declared(each.name).is_derived]
    expected = [name for name in expected if not (dataset.spec.parent and name in dataset.key)]
    shares: dict[str, float] = {}
    for layout in [frozenset(survey.profiles)] if is_free else survey.layouts:
        absent = [name for name in expected if name not in map(columns.get, layout)]
        least = survey.rows / 2 if is_free else 0
        filled = [field for field, profile in survey.profiles.items() if field in layout and profile.values > least]
        if not absent or not (shares := shares or _filled_shares(db, table, tenant)):
            continue
        newcomers = [f for f in filled if f in plan.dropped or (f in columns and shares[columns[f]] < HALF)]
        is_plain = survey.rows >= FEWEST_ROWS and any(not shares.get(columns.get(f, ""), 0) for f in newcomers)
        for name in absent if newcomers else ():
            was_usual = shares[name] >= NEARLY_ALL or (is_plain and shares[name] > HALF)
            if was_usual or (not is_free and (shares[name] or _holds_any(db, table, tenant, name))):
                yield name, newcomers[min(absent.index(name), len(newcomers) - 1)]


def find_lost_paths(db: Connection, table: Table, tenant: Tenant, extract: Extract) -> list[str]:
    """The columns whose `path` has always led to a value, and now does in no row of a file."""
    survey, options = extract.stream_for(table.name).survey, extract.parsed[0].reading.options
    assert survey
    paths = [name for name, column in table.dataset.spec.columns.items() if column.path]
    empty = [name for name in paths if not survey.profiles.get(DERIVED + name, Profile()).values]
    if not empty or survey.rows < FEWEST_ROWS or options.message_columns is not None:
        return []
    shares = _filled_shares(db, table, tenant)
    return [name for name in empty if shares.get(name, 0) >= NEARLY_ALL]


def _filled_shares(db: Connection, table: Table, tenant: Tenant) -> dict[str, float]:
    """For each column, the share of the last records in which it has a value. Empty if there is no record."""
    columns, comma = list(table.dataset.types), sql.SQL(", ")
    counts = comma.join(sql.SQL("count({})").format(sql.Identifier(name)) for name in columns)
    last_first = comma.join(sql.SQL("{} desc").format(sql.Identifier(name)) for name in table.identity)
    pieces = {"current": table.current, "mine": table.rows_of(tenant), "counts": counts, "last_first": last_first}
    records, *filled = SQL.run(db, "filled", **pieces).fetchall()[0]
    return {name: count / records for name, count in zip(columns, filled, strict=True)} if records else {}


def _holds_any(db: Connection, table: Table, tenant: Tenant, column: str) -> bool:
    """With a key, a delivery may overwrite any record."""
    pieces = {"current": table.current, "mine": table.rows_of(tenant), "column": sql.Identifier(column)}
    return table.dataset.spec.mode != "append" and bool(SQL.run(db, "any_value", **pieces).rowcount)
