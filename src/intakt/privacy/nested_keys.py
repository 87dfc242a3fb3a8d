"""The paths of the values inside a field's objects, and which of those a dataset has not had before."""

import json
from collections.abc import Collection, Iterator
from contextlib import suppress
from typing import Any

import polars as pl
from psycopg import sql

from intakt.db.statements import Connection, Statements
from intakt.ledger import catalog
from intakt.ledger.catalog import Table
from intakt.schema.derived import path_steps
from intakt.schema.masks import EACH
from intakt.schema.names import normalised
from intakt.schema.spec import DatasetSpec

SQL = Statements(__file__)
Path = tuple[str, ...]
"""A field, and then keys. Arrays add nothing to it."""
_KEY_OR_VALUE = r'("(?:[^"\\]|\\.)*"\s*:|" *")|"(?:[^"\\]|\\.)*"|[0-9]+'


def paths_by_rows(field: str, texts: pl.Series) -> Iterator[tuple[set[Path], set[Path], pl.Series]]:
    """Each set of paths that the field's objects have, with those that are not empty and the numbers of the rows."""
    rows = texts.to_frame("text").with_row_index().filter(pl.col("text").str.contains(r"^[\s\[]*\{"))
    shapes = rows.group_by(pl.col("text").str.replace_all(_KEY_OR_VALUE, "${1}").alias("shape"))
    for text, numbers in shapes.agg(pl.first("text"), "index").select("text", "index").iter_rows():
        with suppress(ValueError, RecursionError):
            found = list(_paths((field,), json.loads(text, parse_int=str)))
            filled = {path for path, value in found if value not in (None, []) and str(value).strip()}
            yield {path for path, _ in found}, filled, pl.Series(numbers, dtype=pl.UInt32)


def spelling(path: Collection[str]) -> str:
    """The same for a path and for the column that it is spread to."""
    return "".join(map(normalised, path))


def new_paths(
    db: Connection, specs: Collection[DatasetSpec], table: Table | None, paths: Collection[Path]
) -> list[Path]:
    """Those that no column is made from, and that no stored value has."""
    children = [catalog.existing_table(db, name) for name in catalog.children_of(db, table.name)] if table else []
    tables = [*filter(None, [table]), *children]
    columns = [
        (each.dataset.spec, name, (name, *each.dataset.fields_of(name)))
        for each in tables
        for name in each.dataset.types
    ]
    columns += [(spec, name, (name, *column.sources)) for spec in specs for name, column in spec.columns.items()]
    own, of_items = set[str](), set[str]()
    for spec, name, fields in (each for each in columns if each[1] not in each[0].masks):
        path = spec.columns[name].path if name in spec.columns else None
        (of_items if spec.parent else own).update(
            [spelling(plain(path_steps(path)))] if path else map(normalised, fields)
        )
    return [
        path
        for path in sorted(paths)
        if spelling(path) not in own
        and not any(spelling(path[at:]) in of_items for at in range(1, len(path)))
        and not any(_is_stored(db, each, path) for each in tables)
    ]


def plain(steps: Collection[str]) -> Path:
    """Without the steps into arrays."""
    return tuple(step for step in steps if not step.isdigit() and step != EACH)


def _paths(path: Path, value: Any) -> Iterator[tuple[Path, Any]]:
    if isinstance(value, dict):
        yield from (found for key, inner in value.items() for found in _paths((*path, key), inner))
    elif isinstance(value, list) and value:
        yield from (found for item in value for found in _paths(path, item))
    else:
        yield path, value


def _is_stored(db: Connection, table: Table, path: Path) -> bool:
    dataset = table.dataset
    for name in (name for name, type_ in dataset.types.items() if type_ in ("jsonb", "text")):
        fields = set(map(normalised, dataset.fields_of(name)))
        starts = range(1, len(path)) if dataset.spec.parent else [0]
        for end in {end for at in starts for end in range(at + 1, len(path)) if spelling(path[at:end]) in fields}:
            keys = [json.dumps(key, ensure_ascii=False) for key in path[end:]]
            statement, wanted = (
                ("has_path", ".".join(["$", *keys])) if dataset.types[name] == "jsonb" else ("has_text", keys[-1])
            )
            if SQL.run(
                db, statement, current=table.current, column=sql.Identifier(name), wanted=sql.Literal(wanted)
            ).rowcount:
                return True
    return False
