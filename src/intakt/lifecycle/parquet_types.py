"""Gives each column a Parquet type that holds all of its values exactly. Where there is none, it goes as text."""

import pyarrow as pa
from psycopg import sql

from intakt.db.statements import Connection, Statements
from intakt.lifecycle.selection import ExportSelection
from intakt.schema.types import base_type

SQL = Statements(__file__)
DECIMAL_DIGITS = 38  # Parquet allows more, which DuckDB would read as a double
TYPES = {
    "smallint": pa.int16(),
    "integer": pa.int32(),
    "bigint": pa.int64(),
    "real": pa.float32(),
    "double precision": pa.float64(),
    "boolean": pa.bool_(),
    "date": pa.date32(),
    "timestamp": pa.timestamp("us"),
    "timestamptz": pa.timestamp("us", "UTC"),
    "time": pa.time64("us"),
    "bytea": pa.binary(),
}
_MEASURES = {"numeric": "scale", "date": "moment", "timestamp": "moment", "timestamptz": "moment", "time": "time"}


def parquet_schema(db: Connection, selection: ExportSelection) -> tuple[pa.Schema, list[str]]:
    """Also return the columns that go as text because of a value in them."""
    types = {name: base_type(type_) for name, type_ in selection.types.items()}
    measures = {
        name: SQL.compose(_MEASURES[type_], value=sql.Identifier(name), digits=sql.Literal(DECIMAL_DIGITS))
        for name, type_ in types.items()
        if type_ in _MEASURES
    }
    found = SQL.run(db, "measure", measures=sql.SQL(", ").join(measures.values()), rows=selection.rows).fetchone()
    scales = dict(zip(measures, found or (), strict=True))

    def parquet_type(name: str) -> pa.DataType:
        if name in scales and scales[name] is None:
            return pa.string()
        if types[name] == "numeric":
            return pa.decimal128(DECIMAL_DIGITS, scales[name])
        return TYPES.get(types[name], pa.string())

    return pa.schema({name: parquet_type(name) for name in types}), [n for n in scales if scales[n] is None]
