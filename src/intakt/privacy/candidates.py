"""Which deliveries may hold a subject's rows. The others are never opened, so a search costs what it finds."""

from collections.abc import Collection
from typing import Any

import msgspec
import polars as pl

from intakt.db.statements import Connection, Statements
from intakt.formats.choose import DELIMITED
from intakt.intake.instructions import DEFAULT_ADAPTER, Instructions
from intakt.ledger import encode, keys
from intakt.ledger.catalog import Table, Tenant
from intakt.parse.record_writer import NO_RECORD
from intakt.parse.statements import StatedKeys
from intakt.privacy.stored import STORED
from intakt.schema.dataset import Dataset
from intakt.schema.options import Options

SQL = Statements(__file__)
_ONLY_ROWS = (*DELIMITED, "json", "jsonl", "ndjson", "records")


def all_deliveries(db: Connection, tenant: Tenant, dataset: str) -> list[int]:
    """In any state, and also to a dataset of this name that was dropped."""
    return list(SQL.value(db, "deliveries", tenant=tenant.id, dataset=dataset))


def narrowed(db: Connection, tenant: Tenant, table: Table, columns: Collection[str], found: pl.DataFrame) -> list[int]:
    """`found` are the subject's revisions, by these columns.

    A written delivery is passed over if the ledger accounts for each of its rows: all made revisions and none of those
    is the subject's, or it has the hashes of their keys and none is the subject's.
    """
    touched, is_append = {*found["_write_id"], *found["_until_id"]}, table.dataset.spec.mode == "append"
    origins, ids = set(found["_delivery"]), all_deliveries(db, tenant, table.name)
    facts = {"dataset": table.id, "name": table.name, "tenant": tenant.id, "columns": list(columns)}
    rows = SQL.run(db, "accounts", ids=ids, no_records=list(NO_RECORD), **facts).fetchall()
    silent = StatedKeys(db, tenant, table, None).silent_on(_hashes(table, found)) if keys.can_hash(table) else set()
    series = {
        series
        for id_, series, write, is_accounted, made_revisions in rows
        if id_ in origins or write in touched or not (is_accounted and (is_append or made_revisions or write in silent))
    }
    return [id_ for id_, own, *_ in rows if own in series]


def _hashes(table: Table, found: pl.DataFrame) -> pl.Series:
    types = {name: table.dataset.types[name] for name in table.dataset.key_columns}
    named = found.select(pl.col(STORED + name).alias(name) for name in keys.key_columns(table))
    named = encode.escaped(named, types) if types else named.select(pl.col("_hash").str.slice(2).str.decode("hex"))
    return keys.Keys(table, named).hashes


def beyond_the_tables(db: Connection, tenant: Tenant) -> dict[str, list[int]]:
    """By hash, the deliveries of the tenant's files that may have values which no table or history has."""
    whole = [id_ for id_, today, read in SQL.run(db, "readings", tenant=tenant.id) if _takes_all(today, read)]
    return dict(SQL.run(db, "beyond_the_tables", tenant=tenant.id, whole=whole).fetchall())


def _takes_all(today: dict[str, Any], read: dict[str, Any]) -> bool:
    """Whether every value of a file that was read so went into the dataset, or became a skip."""
    datasets = (msgspec.convert(each, Dataset) for each in (today, read["plan"]["dataset"]))
    return (
        msgspec.convert(read["instructions"], Instructions).adapter == DEFAULT_ADAPTER
        and not any(
            each.dropped or each.spec.ignore or each.spec.delete_flag or each.spec.new_fields not in (None, "evolve")
            for each in datasets
        )
        and all(
            options.format in _ONLY_ROWS
            and (options.header_line or 0) <= 1
            and (options.first_data_line or 0) <= (options.header_line or 0) + 1
            and not (options.last_data_line or options.records_path)
            for options in msgspec.convert(read["readings"], list[Options])
        )
    )
