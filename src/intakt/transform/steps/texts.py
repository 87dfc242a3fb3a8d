"""What a step yields, as the text that the ledger takes."""

from collections.abc import Iterable, Mapping
from datetime import datetime, timedelta
from decimal import Decimal
from typing import Any

import polars as pl

from intakt.errors import UsageError
from intakt.exact_json import to_json
from intakt.schema.types import FLOATS


def as_texts(
    dataset: str, records: pl.DataFrame | Iterable[Mapping[str, Any]], types: Mapping[str, str]
) -> pl.DataFrame:
    """Every column of `types`, with NULL for those that the records lack."""
    given: Mapping[str, pl.Series | list[Any]]
    if isinstance(records, pl.DataFrame):
        height, given = records.height, records.to_dict()
    else:
        rows = list(records)
        height, given = len(rows), {name: [row.get(name) for row in rows] for name in set().union(*rows)}
    if strange := given.keys() - types.keys():
        raise UsageError(f"it gave {dataset} the column {min(strange)}, which it did not declare. Mend the step.")
    return pl.DataFrame(
        _column(f"{dataset}.{name}", given.get(name, [None] * height), type_).alias(name)
        for name, type_ in types.items()
    )


def _column(name: str, values: pl.Series | list[Any], type_: str) -> pl.Series:
    if isinstance(values, pl.Series) and (values.dtype in (pl.String, pl.Date) or values.dtype.is_integer()):
        return values.cast(pl.String)
    return pl.Series([None if value is None else _text(name, value, type_) for value in values], dtype=pl.String)


def _text(name: str, value: Any, type_: str) -> str:
    if isinstance(value, str):
        return value
    if type_ == "jsonb":
        return to_json(value.to_list() if isinstance(value, pl.Series) else value, sort_keys=True).decode()
    if isinstance(value, float) and type_ not in FLOATS:
        raise UsageError(f"it gave {name} a float, which has been rounded already. Compute in SQL, or with Decimal.")
    if isinstance(value, datetime) and type_ != ("timestamptz" if value.tzinfo else "timestamp"):
        raise UsageError(f"it gave {name}, a {type_}, the time {value}. Convert it in the step.")
    if isinstance(value, bool):
        return "t" if value else "f"
    if isinstance(value, bytes):
        return f"\\x{value.hex()}"
    if isinstance(value, timedelta):
        return f"{value.days} days {value.seconds}.{value.microseconds:06} seconds"
    return f"{value:f}" if isinstance(value, Decimal) else str(value)
