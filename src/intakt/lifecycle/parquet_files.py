"""Exports as Parquet, in Hive-style folders. One row group is in memory at a time."""

import json
import tempfile
from collections.abc import Iterator, Sequence
from contextlib import closing
from itertools import groupby
from operator import itemgetter
from urllib.parse import quote

import polars as pl
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq
from psycopg import sql
from pyarrow import csv

from intakt.archive.archive import chunks_of
from intakt.db.statements import Connection, Statements
from intakt.errors import UsageError
from intakt.lifecycle.destination import Destination
from intakt.lifecycle.selection import Chunks, ExportSelection, copied
from intakt.limits import MIB
from intakt.schema.types import MOMENTS

SQL = Statements(__file__)
FILE_BYTES = 256 * MIB
MOST_PARTITIONS = 100_000
FOLDER_NAME_BYTES = 255
_PARTITION = "_partition"


class ParquetFiles:
    def __init__(
        self, db: Connection, selection: ExportSelection, schema: pa.Schema, partition_by: Sequence[str]
    ) -> None:
        self._db, self._selection, self._schema = db, selection, schema
        by_month = {name: selection.types[name] in MOMENTS for name in partition_by}
        # Not the column's own name, which BigQuery refuses, and no leading _, which makes Spark skip the folder.
        self._labels = [f"by_{name.lstrip('_')}{'_month' * month}" for name, month in by_month.items()]
        values = (SQL.compose("month" if by_month[n] else "value", value=sql.Identifier("r", n)) for n in by_month)
        self._partition = SQL.compose("partition", values=sql.SQL(", ").join(values))

    def write(self, destination: Destination) -> None:
        if self._labels:
            self._check_partitions()
        with closing(self._chunks()) as chunks:
            for partition, parts in groupby(self._row_groups(chunks), key=itemgetter(0)):
                tables = map(itemgetter(1), parts)
                for first in tables:
                    self._add_file(destination, self._folder(partition), first, tables)
        if not destination.files:  # a reader still learns the columns
            self._add_file(destination, "", self._schema.empty_table(), iter(()))

    def _check_partitions(self) -> None:
        most = sql.Literal(MOST_PARTITIONS + 1)
        found = SQL.run(self._db, "partitions", partition=self._partition, rows=self._selection.rows, most=most)
        if found.rowcount > MOST_PARTITIONS:
            raise UsageError(f"that makes over {MOST_PARTITIONS:,} folders. Choose a coarser --partition-by.")
        if any(len(name) > FOLDER_NAME_BYTES for (each,) in found for name in self._folder(each).split("/")):
            raise UsageError("a value is too long to name a folder. Choose another --partition-by.")

    def _folder(self, partition: str) -> str:
        values = ("__HIVE_DEFAULT_PARTITION__" if v is None else quote(v, safe="") for v in json.loads(partition))
        return "".join(f"{quote(label, safe='')}={value}/" for label, value in zip(self._labels, values, strict=True))

    def _add_file(self, destination: Destination, folder: str, first: pa.Table, more: Iterator[pa.Table]) -> None:
        """Take tables from `more` until the file is full."""
        with tempfile.TemporaryFile() as file:
            with pq.ParquetWriter(file, self._schema, compression="zstd") as writer:
                writer.write_table(first)
                rows = len(first)
                while file.tell() < FILE_BYTES and (table := next(more, None)) is not None:
                    writer.write_table(table)
                    rows += len(table)
            file.seek(0)
            # Numbered across folders, since some file systems take `A` and `a` for one.
            destination.add(f"{folder}part-{len(destination.files):05}.parquet", ((c, 0) for c in chunks_of(file)))
        destination.files[-1].rows = rows

    def _chunks(self) -> Chunks:
        columns = [
            SQL.compose("hex" if type_ == "bytea" else "value", value=sql.Identifier("r", name))
            for name, type_ in self._selection.types.items()
        ]
        query = self._selection.query([self._partition, *columns], [self._partition] * bool(self._labels))
        return copied(self._db, SQL.compose("as_quoted_csv", query=query))

    def _row_groups(self, chunks: Chunks) -> Iterator[tuple[str, pa.Table]]:
        for chunk, _ in chunks:
            table, start = self._parsed(chunk), 0
            runs = pc.run_end_encode(table[_PARTITION].combine_chunks())
            for partition, end in zip(runs.values.to_pylist(), runs.run_ends.to_pylist(), strict=True):
                yield partition, table.slice(start, end - start).drop_columns(_PARTITION)
                start = end

    def _parsed(self, chunk: bytes) -> pa.Table:
        binary = [field for field in self._schema if field.type == pa.binary()]
        types = {_PARTITION: pa.string()} | {f.name: pa.string() if f in binary else f.type for f in self._schema}
        table = csv.read_csv(
            pa.BufferReader(chunk),
            csv.ReadOptions(column_names=list(types), block_size=len(chunk) + 1, use_threads=False),
            csv.ParseOptions(newlines_in_values=True),
            csv.ConvertOptions(
                column_types=types, null_values=[""], strings_can_be_null=True, quoted_strings_can_be_null=False
            ),
        )
        for field in binary:
            decoded = pl.Series(table[field.name]).str.decode("hex").to_arrow().cast(field.type)
            table = table.set_column(table.schema.get_field_index(field.name), field, decoded)
        return table
