"""Finds a subject's revisions in a dataset's table and history, and deletes those that came from removed rows."""

from collections import Counter
from collections.abc import Collection, Mapping, Sequence
from contextlib import closing
from itertools import chain

import polars as pl
import psycopg
from psycopg import sql
from psycopg.types.json import Json

from intakt.db.statements import Connection, Statements, names
from intakt.errors import SchemaError
from intakt.ledger import catalog, guard, revisions, stored_values
from intakt.ledger.catalog import Table, Tenant
from intakt.ledger.entries import Link, RemovedRows
from intakt.privacy.matching import (
    ANY_STYLE,
    Fields,
    Lookup,
    Matcher,
    digests,
    joined,
    key_of,
    link_column,
    spelled,
    split,
)
from intakt.privacy.mentions import Mentions, is_telling
from intakt.schema.batch import Values, no_texts
from intakt.schema.cast import cast
from intakt.schema.keyed_hash import hashed, is_hashed
from intakt.schema.types import column_type

SQL = Statements(__file__)
_LISTED = {"is_listed": SQL.compose("is_listed")}
_ORIGIN = ("_delivery", "_position", "_write_id", "_until_id")
_MOST_PATTERNS = 20  # beyond that, it is quicker to fetch all texts and search them at once
STORED = "stored "
"""Starts the name of a column of hits that has one of the dataset's."""


def hits(
    db: Connection, table: Table, tenant: Tenant, matcher: Matcher, values: Mapping[Fields, Collection[str]] | None
) -> pl.DataFrame:
    """With each revision's origin, writes and values. Without the rules' `values`, every revision is looked at."""
    ways = [_among(table, fields, own, matcher.secret) for fields, own in (values or {}).items()]
    condition = sql.SQL("true") if values is None else sql.SQL(" or ").join([sql.SQL("false"), *ways])
    columns = [*table.dataset.types, "_hash"]
    empty = pl.DataFrame(schema=dict.fromkeys([*columns, *_ORIGIN], pl.String))
    found = []
    with db.transaction():
        rows = SQL.compose("revisions", condition=condition, **_parts(table, tenant))
        for frame in chain([empty], stored_values.frames(db, rows, table.dataset.types, ["_hash", *_ORIGIN])):
            own = matcher.hits(lookup_in(table, frame), frame.height)
            rest = frame[own["row"]].select(
                pl.col(_ORIGIN).cast(pl.Int64), pl.nth(range(len(columns))).name.prefix(STORED)
            )
            found.append(own.hstack(rest))
    return pl.concat(found)


def present_keys(db: Connection, table: Table, tenant: Tenant, keys: Collection[str], secret: str) -> set[str]:
    """Those of these that a current record has."""
    key = key_of(table.dataset)
    rows = SQL.compose("records", condition=_among(table, key, keys, secret), **_parts(table, tenant))
    types = {name: table.dataset.types[name] for name in table.dataset.key_columns}
    with db.transaction():
        frames = stored_values.frames(db, rows, types, [])
        return {each for frame in frames for each in joined(map(lookup_in(table, frame), key))} & {*keys}


def values_of_others(
    db: Connection, table: Table, tenant: Tenant, matcher: Matcher, fields: Fields, values: Collection[str]
) -> set[str]:
    """Those of these that a revision has which `matcher` does not know."""
    rows = SQL.compose("revisions", condition=_among(table, fields, values, matcher.secret), **_parts(table, tenant))
    found = set[str]()
    with db.transaction():
        for frame in stored_values.frames(db, rows, table.dataset.types, []):
            others = frame.filter(
                ~pl.int_range(pl.len()).is_in(matcher.hits(lookup_in(table, frame), frame.height)["row"].implode())
            )
            found.update(digests(map(lookup_in(table, others), fields), matcher.secret))
    texts = pl.Series(list(values), dtype=pl.String)
    return set(texts.filter(digests(split(texts, len(fields)), matcher.secret).is_in(list(found))))


def shared_values(db: Connection, tenant: Tenant, matcher: Matcher, hits: pl.DataFrame) -> dict[Link, set[str]]:
    """The values by which others refer to these records, and that another record has had too."""
    links = [link for link in matcher.links if link.to_fields != matcher.key] if hits.height else []
    if not (links and (table := catalog.find_table(db, matcher.dataset.name))):
        return {}
    wanted = {link: set(hits[link_column(link)].drop_nulls()) for link in links}
    return {
        link: values_of_others(db, table, tenant, matcher, link.to_fields, own) for link, own in wanted.items() if own
    }


def personal_values(db: Connection, table: Table, tenant: Tenant, found: pl.DataFrame) -> list[str]:
    """The texts that these revisions have, and no other."""
    columns = [name for name, type_ in table.dataset.types.items() if type_ == "text"]
    own = Counter(text for name in columns for text in found[STORED + name].drop_nulls() if is_telling(text))
    if not own:
        return []
    texts = sql.SQL(", ").join(sql.SQL("{}::text").format(sql.Identifier(name)) for name in columns)
    rows = SQL.compose("revisions", condition=sql.SQL("true"), **_parts(table, tenant))
    counts = SQL.run(db, "count_texts", texts=texts, rows=rows, wanted=sql.Literal(list(own))).fetchall()
    return [text for text, count in counts if count <= own[text]]


def outlived(db: Connection, child: Table, tenant: Tenant, parents: pl.DataFrame) -> set[str]:
    """The keys of those of these revisions whose rows gave an item that lasted beyond their `_until_id`."""
    listed = Json(parents.select("key", "_delivery", "_position", "_until_id").to_dicts())
    rows = SQL.compose("revisions", condition=sql.SQL("true"), **_parts(child, tenant))
    return set(SQL.value(db, "outlived", rows=rows, parents=sql.Literal(listed)))


def mentions(
    db: Connection, table: Table, tenant: Tenant, naming: Mentions, leaving: Sequence[RemovedRows] = ()
) -> tuple[str, str | None] | None:
    """A column and the delivery of a revision that has one of these values, and is not `leaving`."""
    if not (columns := [name for name, type_ in table.dataset.types.items() if type_ in ("text", "jsonb")]):
        return None
    patterns = [f"%{each}%" for each in naming.fragments] if len(naming.values) <= _MOST_PATTERNS else ["%"]
    condition = SQL.compose("is_like", texts=names(columns), patterns=sql.Literal(patterns))
    rows = SQL.compose("revisions", condition=condition, **_parts(table, tenant))
    rows = SQL.compose("staying", rows=rows, **_LISTED)
    with db.transaction(force_rollback=True):
        list_rows(db, leaving)
        with closing(stored_values.frames(db, rows, {}, [*columns, "_delivery"])) as frames:
            found = (
                (name, id_)
                for each in frames
                for name in columns
                for id_ in each["_delivery"].filter(naming.in_texts(each[name]))
            )
            return next(found, None)


def remove(db: Connection, tenant: Tenant, tables: Sequence[Table], rows: Sequence[RemovedRows]) -> set[int]:
    """Return the ids of the writes that began or ended a deleted revision. Call it in a transaction."""
    if not (rows and tables):
        return set()
    guard.admit(db)
    list_rows(db, rows)
    for table in (table for table in tables if table.dataset.spec.version):
        ids = {"dataset": sql.Literal(table.id), "tenant": sql.Literal(tenant.id), "key": names(table.identity, "r")}
        SQL.run(db, "forget_versions", history=table.history, **ids)
    # In one statement, since users may have put foreign keys between datasets.
    relations = [relation for table in tables for relation in (table.current, table.history)]
    steps = [sql.Identifier(f"step {number}") for number in range(len(relations))]
    deletions = [
        SQL.compose(
            "deletion", step=step, relation=relation, until=sql.SQL("_until_id" if number % 2 else "null"), **_LISTED
        )
        for number, (step, relation) in enumerate(zip(steps, relations, strict=True))
    ]
    every = sql.SQL(" union ").join(sql.SQL("table {}").format(step) for step in steps)
    try:
        writes = set(SQL.value(db, "all_at_once", deletions=sql.SQL(", ").join(deletions), every=every))
        SQL.run(db, "end_deletion")
    except psycopg.errors.ForeignKeyViolation as error:
        raise SchemaError(
            f"rows of {error.diag.schema_name}.{error.diag.table_name} refer to these records by the foreign key "
            f"{error.diag.constraint_name}, so nothing was changed. Delete or change those rows first."
        ) from None
    for table in tables if writes else ():
        count_records_anew(db, table, tenant)
    return writes


def count(db: Connection, table: Table, rows: Sequence[RemovedRows]) -> dict[str, int]:
    """How many records and revisions `remove` would delete."""
    with db.transaction(force_rollback=True):
        list_rows(db, rows)
        live = sql.SQL("not _retired" if table.retires else "true")
        records, every = SQL.run(
            db, "count", current=table.current, history=table.history, live=live, **_LISTED
        ).fetchall()[0]
    return {"records": records, "revisions": every}


def list_rows(db: Connection, rows: Sequence[RemovedRows]) -> None:
    """Into the temporary table `_removed_rows`."""
    listed = [[each.delivery, at, each.since, each.until] for each in rows for at in each.positions]
    SQL.run(db, "list_rows", rows=sql.Literal(Json(listed)))


def remove_versions(db: Connection, table: Table, tenant: Tenant, keys: Collection[str]) -> None:
    """A deletion leaves its key behind even if the record was never stored."""
    if table.dataset.spec.version and keys:
        place = {"dataset": table.id, "tenant": tenant.id, "skipped": int(table.shared)}
        SQL.run(db, "forget_versions_of_keys", keys=list(keys), **place)


def count_records_anew(db: Connection, table: Table, tenant: Tenant) -> None:
    ids = {"dataset": sql.Literal(table.id), "tenant": sql.Literal(tenant.id)}
    SQL.run(db, "count_records", totals=revisions.totals(table, tenant), **ids)


def _parts(table: Table, tenant: Tenant) -> dict[str, sql.Composable]:
    return {
        "current": table.current,
        "history": table.history,
        "columns": names(table.columns),
        "mine": table.rows_of(tenant),
        "live": sql.SQL("not _retired" if table.retires else "true"),
    }


def lookup_in(table: Table, frame: pl.DataFrame) -> Lookup:
    def lookup(field: str) -> pl.Series:
        if not table.dataset.has_column(field) or (name := table.dataset.column_named(field)) not in frame:
            return no_texts(frame.height)
        return spelled([Values(name, table.dataset.types[name], frame[name])], table.dataset.types[name])

    return lookup


def _among(table: Table, fields: Fields, values: Collection[str], key: str) -> sql.Composable:
    """A condition that at least the rows with these values meet, and that an index on the first field serves."""
    if not (values and all(map(table.dataset.has_column, fields))):
        return sql.SQL("false")
    name = table.dataset.column_named(fields[0])
    type_, column = table.dataset.types[name], sql.Identifier(name)
    texts = split(pl.Series(list(values), dtype=pl.String), len(fields))[0]
    if table.dataset.declared(name).mask == "hash":
        texts = hashed(texts, lambda: key)
    elif is_hashed(texts).any():  # they come from a masked column, so only their hashes can be compared
        return sql.SQL("true")
    fitting = cast(texts, type_, type_, ANY_STYLE).values.drop_nulls().unique().to_list()
    if type_ == "text":
        form = "{}::text" if name in table.dataset.key else "btrim({}::text)"
        if any("@" in each for each in fitting):  # capitals do not count in a mail address
            wanted = sql.SQL("array(select lower(unnest({}::text[])))").format(sql.Literal(fitting))
            return sql.SQL(f"lower({form}) = any({{}})").format(column, wanted)
    else:
        form = f"{{}}::{column_type(type_)}" if name in table.native_types else "{}"
    wanted = sql.SQL("{}::text[]::{}[]").format(sql.Literal(fitting), sql.SQL(column_type(type_)))
    return sql.SQL(form + " = any({})").format(column, wanted)
