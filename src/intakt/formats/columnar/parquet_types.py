"""Mends the Parquet types that pyarrow misreads or leaves as bytes: INT96, INTERVAL and ENUM."""

from collections.abc import Iterator
from typing import Any

import polars as pl
import pyarrow as pa
import pyarrow.compute as pc
from pyarrow import types

from intakt.schema.arrow_nested import as_list
from intakt.schema.arrow_scalars import decoded, packed_intervals, wide_timestamps
from intakt.schema.ticks import DAY_SECONDS, NANOSECONDS

_DAY = DAY_SECONDS * NANOSECONDS
_NEGATIVE_DAYS_FROM = (2**31 - 2_440_588) * _DAY  # pyarrow takes the Julian day as unsigned


def needs_mending(leaf: Any) -> bool:
    return bool(leaf.physical_type == "INT96" or leaf.converted_type in ("INTERVAL", "ENUM"))


def mended(array: Any, twin: Any, leaves: Iterator[Any]) -> Any:
    """`array` has INT96 in milliseconds, and `twin` in nanoseconds. `leaves` are the file's columns, in order."""
    type_ = array.type
    if isinstance(array, pa.ExtensionArray) and types.is_nested(type_.storage_type):
        return mended(array.storage, twin.storage, leaves)
    if types.is_struct(type_):
        members = [mended(array.field(index), twin.field(index), leaves) for index in range(type_.num_fields)]
        return pa.StructArray.from_arrays(members, [field.name for field in type_], mask=array.is_null())
    if types.is_nested(type_):
        lists, twins = (as_list(array), as_list(twin)) if types.is_map(type_) else (array, twin)
        items = mended(lists.flatten(), twins.flatten(), leaves)
        lengths = pl.Series(pc.list_value_length(lists)).fill_null(0).cast(pl.Int32)
        offsets = pl.concat([pl.Series([0], dtype=pl.Int32), lengths.cum_sum()]).to_arrow()
        if types.is_map(type_):
            return pa.MapArray.from_arrays(offsets, items.field(0), items.field(1), mask=array.is_null())
        return pa.ListArray.from_arrays(offsets, items, mask=array.is_null())
    leaf = next(leaves)
    if leaf.physical_type == "INT96":
        return _int96(decoded(array), decoded(twin))
    if leaf.converted_type == "INTERVAL":
        return packed_intervals(array)
    return array.view(pa.string()) if leaf.converted_type == "ENUM" and types.is_binary(type_) else array


def _int96(in_milliseconds: Any, in_nanoseconds: Any) -> Any:
    """Milliseconds are too coarse, and nanoseconds wrap around outside 1677 to 2262. Together they are exact."""
    coarse, fine = (pl.Series(array.view(pa.int64())).cast(pl.Int128) for array in (in_milliseconds, in_nanoseconds))
    if (fine // 10**6 == coarse).all():
        return in_nanoseconds
    whole = pl.lit(coarse) * 10**6
    exact = pl.select(whole + (pl.lit(fine) - whole) % pl.lit(2**64, pl.Int128)).to_series()
    if len(rows := (exact >= pl.Series([_NEGATIVE_DAYS_FROM], dtype=pl.Int128)).arg_true()):
        exact.scatter(rows, pl.Series([_as_spark_meant(value) for value in exact.gather(rows)], dtype=pl.Int128))
    return wide_timestamps(exact, in_milliseconds.type)


def _as_spark_meant(unsigned: int) -> int:
    """Spark's sum of microseconds overflows after the year 287,000, and it writes a negative day and time."""
    signed = unsigned - 2**32 * _DAY - (2**64 if unsigned % 1000 == 2**64 % 1000 else 0)
    microseconds, rest = divmod(signed, 1000)
    return (microseconds + 2**64) * 1000 if rest == 0 and -(2**63) - 2**58 < microseconds < -(2**63) else signed
