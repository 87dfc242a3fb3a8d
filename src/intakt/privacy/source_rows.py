"""Shows a source's rows as a delivery of them would be stored, for comparing them with a dataset."""

from functools import cache, partial

import polars as pl

from intakt.db.statements import Connection
from intakt.ledger import forgotten, mask_key
from intakt.ledger.catalog import Table, Tenant
from intakt.privacy import stored
from intakt.privacy.matching import Matcher
from intakt.privacy.tracing import contested
from intakt.schema.batch import DELETED, Batch, no_texts
from intakt.schema.keyed_hash import hashed
from intakt.schema.masks import Masker, places_of


class SourceRows:
    def __init__(self, db: Connection, tenant: Tenant, table: Table) -> None:
        self._table, self._key, dataset = table, cache(partial(mask_key.required, db)), table.dataset
        rules = forgotten.rules(db, tenant, [table.name])
        self._contested = partial(contested, db, tenant)
        self._matcher = Matcher(dataset, rules, forgotten.links(db, tenant), self._key()) if rules else None
        self._masker = Masker(list(places_of(dataset.spec, table.name, {}, {table.name: dataset})), self._key)

    def masked_fields(self, batch: Batch) -> Batch:
        return self._masker.masked(batch) if self._table.dataset.spec.masks else batch

    def as_stored(self, rows: pl.DataFrame) -> pl.DataFrame:
        """`rows` have the dataset's columns. One of a forgotten subject is marked as DELETED."""
        rows = rows.with_columns(
            (hashed(rows[name], self._key) if mask == "hash" else no_texts(rows.height)).alias(name)
            for name, mask in self._table.dataset.spec.masks.items()
            if name in rows
        )
        if not (matcher := self._matcher):
            return rows
        hits = matcher.hits(stored.lookup_in(self._table, rows), rows.height).filter(~pl.col("names_other"))
        hits = hits.join(self._contested(matcher, hits), on="row", how="anti")
        # Other datasets may refer to a new record, so it must be delivered once for its key to be known.
        gone = hits.filter("has_known_key") if matcher.links and matcher.key else hits
        is_gone = pl.int_range(pl.len()).is_in(gone["row"].implode())
        return rows.with_columns((is_gone | pl.lit(rows.get_column(DELETED, default=False))).alias(DELETED))
