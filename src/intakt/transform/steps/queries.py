"""Runs a step's queries over named relations."""

import json
from collections.abc import Mapping
from decimal import Decimal
from functools import partial
from typing import Any

import polars as pl
import psycopg
from psycopg import sql
from psycopg.rows import dict_row
from psycopg.types.json import set_json_loads

from intakt.db.statements import Connection
from intakt.ledger.query import TimeLoader


class Queries:
    def __init__(self, db: Connection, relations: Mapping[str, sql.Composable]) -> None:
        self._db = db
        # Not materialized, so that a query's conditions reach the indexes.
        define = sql.SQL("{} as not materialized ({}\n)").format
        listed = ", ".join(define(sql.Identifier(name), rows).as_string(db) for name, rows in relations.items())
        self._prefix = f"with {listed} " if listed else ""

    def frame(self, query: str, /, **parameters: Any) -> pl.DataFrame:
        statement = f"copy ({self._whole(query, parameters)}) to stdout (format csv, header)"
        with self._db.cursor().copy(statement) as copy:
            return pl.read_csv(b"".join(copy), infer_schema=False)

    def rows(self, query: str, /, **parameters: Any) -> list[dict[str, Any]]:
        with self._db.cursor(row_factory=dict_row) as cursor:
            set_json_loads(partial(json.loads, parse_float=Decimal), cursor)
            cursor.adapters.register_loader("time", TimeLoader)
            return cursor.execute(self._whole(query, parameters)).fetchall()

    def _whole(self, query: str, parameters: dict[str, Any]) -> str:
        if parameters:
            query = psycopg.ClientCursor(self._db).mogrify(query, parameters)
        return f"{self._prefix}select * from {enclosed(query)} _rows"


def enclosed(query: str) -> str:
    """The line break ends any comment."""
    return f"({query.strip().removesuffix(';')}\n)"
