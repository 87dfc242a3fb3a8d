"""Matches a source's rows with a dataset's records, by a hash of each key and a hash of each row's values.

The hashes wait on disk, divided into ranges of hashed keys, so that only one range is in memory at a time.
"""

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field

import polars as pl

from intakt.ledger import encode
from intakt.ledger.catalog import Table
from intakt.limits import MIB
from intakt.privacy.source_rows import SourceRows
from intakt.schema.batch import DELETED, POSITION
from intakt.sources.comparison.datasets import FOREIGN, Datasets
from intakt.spool import Buckets, Spool

SKIPPED = "_skipped"
"""Marks a row that cannot be stored. Its key still counts as stated."""
HASH = "_hash"
"""In `gone`, the stored hash by which a replica knows a record that has no key."""
IDENTITY = ["id", "occurrence"]
FOUND = {
    "id": pl.Binary,
    "occurrence": pl.UInt32,  # among equal rows, where there is no key
    "source": pl.Binary,  # the hash of the values on that side, or null where it lacks the record
    "stored": pl.Binary,
    "position": pl.Int64,  # of the source's row
    "place": pl.Int64,  # of the record among those that were read
}
SPOOLED_BYTES = 4 * MIB


@dataclass
class Differences:
    """How one dataset differs from its source. Ask for `gone` or for `keys`, and only once."""

    dataset: str
    rows: int = 0
    """The source's."""
    found: pl.DataFrame = field(default_factory=lambda: pl.DataFrame(schema=FOUND))
    faults: list[str] = field(default_factory=list)
    """What differs beside single records, such as a column's type."""
    notices: list[str] = field(default_factory=list)
    is_compared: bool = True
    """False if such a fault kept the records from being compared."""
    naming: Sequence[str] = ()
    """The columns that tell a record: its key or, without one, all."""
    _stated: Spool = field(default_factory=lambda: Spool(SPOOLED_BYTES))
    _stored: Spool = field(default_factory=lambda: Spool(SPOOLED_BYTES))

    @property
    def wanted(self) -> pl.Series:
        """The positions of the rows that the dataset lacks or has otherwise, in order."""
        return self.found["position"].drop_nulls().sort()

    @property
    def surplus(self) -> pl.DataFrame:
        """The part of `found` that only the dataset has."""
        return self.found.filter(pl.col("position").is_null())

    def gone(self) -> Iterator[pl.DataFrame]:
        """What a deletion must say of each record in `surplus`."""
        return (part.drop(POSITION) for part in _at(self._stored, self.surplus["place"]))

    def keys(self, part: pl.DataFrame) -> list[dict[str, str | None]]:
        """The values of `naming` for each row of a part of `found`."""
        stated, stored = (
            {row.pop(POSITION): row for frame in _at(spool, places) for row in frame[POSITION, *self.naming].to_dicts()}
            for spool, places in ((self._stated, part["position"]), (self._stored, part["place"]))
        )
        return [stated.get(position) or stored[place] for position, place in part["position", "place"].rows()]

    def close(self) -> None:
        self._stated.close()
        self._stored.close()


def compare(
    datasets: Datasets, table: Table, columns: Sequence[str], rows: Iterable[pl.DataFrame], tick: Callable[[], object]
) -> Differences:
    """`rows` have POSITION and these of the dataset's columns as text, and may have DELETED and SKIPPED.

    A replica's are spelled as PostgreSQL prints them already. `tick` is called as the work goes on.
    """
    dataset, ranges = table.dataset, Buckets("id")
    key, types = dataset.key_columns, {name: dataset.types[name] for name in columns}
    if dataset.replica_of:  # it keeps 1.5 apart from 1.50
        types |= {name: "text" for name, type_ in types.items() if type_ == "numeric" and name not in key}
    result = Differences(table.name, naming=key or columns)
    for frame in map(SourceRows(datasets.db, datasets.feed.tenant, table).as_stored, rows):
        tick()
        values = frame if dataset.replica_of else datasets.as_stored(table, frame, columns)
        is_deletion, is_skipped = (pl.lit(frame.get_column(name, default=False)) for name in (DELETED, SKIPPED))
        hashes = _hashes(values, types, key).with_columns(hash=pl.when(~is_deletion).then("hash"))
        ranges.add(hashes.with_columns(is_source=True, is_excused=is_skipped))
        result._stated.add(values[POSITION, *result.naming])
        result.rows += frame.height
    for_deletion = list(dict.fromkeys(filter(None, [*result.naming, dataset.spec.version])))
    for_deletion += [HASH] if dataset.replica_of and not key else []
    for frame in datasets.records(table, list(dict.fromkeys([*columns, *for_deletion]))):
        tick()
        start = result._stored.rows
        values = frame.with_columns(pl.int_range(start, start + frame.height).alias(POSITION))
        ranges.add(_hashes(values, types, key).with_columns(is_source=False, is_excused=frame[FOREIGN] == "t"))
        result._stored.add(values[POSITION, *for_deletion])
    foreign = 0
    for part in ranges.drain():
        tick()
        differing = _differing(part, has_key=bool(key))
        is_anothers = pl.col("position").is_null() & pl.col(FOREIGN)
        foreign += differing.filter(is_anothers).height
        result.found = pl.concat([result.found, differing.filter(~is_anothers).select(*FOUND)])
    if foreign:
        result.notices.append(f"records of {table.name} that came from elsewhere were left out: {foreign:,}")
    return result


def _hashes(values: pl.DataFrame, types: Mapping[str, str], key: Sequence[str]) -> pl.DataFrame:
    truths = (pl.col(name).str.head(1) for name, type_ in types.items() if type_ == "boolean")
    hashed = encode.escaped(values.with_columns(truths), types).with_columns(_hash=encode.record_hash(types))
    identity = encode.record_hash({name: types[name] for name in key}) if key else pl.col("_hash")
    return hashed.select(id=identity, hash="_hash", position=POSITION)


def _differing(part: pl.DataFrame, *, has_key: bool) -> pl.DataFrame:
    """Where the source has a key twice, it is enough that the record equals one of those rows."""
    occurrence = pl.lit(0) if has_key else pl.col("id").cum_count().over("id")
    source, stored = (
        part.filter(is_source=side).with_columns(occurrence=occurrence.cast(pl.UInt32)) for side in (True, False)
    )
    joined = source.select(*IDENTITY, "position", source="hash", is_skipped="is_excused").join(
        stored.select(*IDENTITY, pl.col("is_excused").alias(FOREIGN), place="position", stored="hash"),
        on=IDENTITY,
        how="full",
        coalesce=True,
    )
    agrees = pl.col("source").eq_missing(pl.col("stored")) | pl.col("is_skipped").fill_null(False)
    return joined.filter(~agrees).join(joined.filter(agrees), on=IDENTITY, how="anti")


def _at(spool: Spool, positions: pl.Series) -> Iterator[pl.DataFrame]:
    for frame in spool.drain():
        if frame.height:
            near = positions.filter(positions.is_between(frame[POSITION].min(), frame[POSITION].max()))
            yield frame.filter(pl.col(POSITION).is_in(near.implode()))
