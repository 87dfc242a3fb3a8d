"""Finds the records that an amendment can touch, and the contributions that decide them."""

from collections.abc import Mapping
from typing import NamedTuple

import polars as pl

from intakt.db.statements import Statements
from intakt.errors import IntaktError
from intakt.ledger import encode, keys
from intakt.ledger.catalog import Table
from intakt.ledger.keys import Keys
from intakt.parse.contribution import Contribution
from intakt.parse.contributions import LAST, Contributions
from intakt.parse.extract import extracted
from intakt.parse.fold import Fold
from intakt.parse.statements import StatedKeys
from intakt.schema.conform import Conformer
from intakt.schema.spec import FEED

SQL = Statements(__file__)
MOST_MENDED = 500  # each is read twice more to find its keys, so for many a whole replay is cheaper


class Reach(NamedTuple):
    part: Keys | list[int]
    """The records' keys or, in append mode, their series."""
    write_ids: set[int]
    feed: str | None = None
    """Where the key includes the feed."""

    @property
    def keys(self) -> Keys | None:
        return self.part if isinstance(self.part, Keys) else None


class Reaches:
    def __init__(
        self, fold: Fold, standing: Contributions, amended: list[Contribution], withdrawn: list[int], *, is_whole: bool
    ) -> None:
        """Make it before the amendment is stored. What a file of a series does depends on the others, so all count."""
        self._fold, self._standing, self._amended = fold, standing, amended
        named = [*withdrawn, *(id_ for each in amended for id_ in each.readings)]
        self._series, self._deliveries = SQL.run(fold.db, "series", deliveries=named).fetchall()[0]
        self._is_whole = is_whole or len(self._deliveries) > MOST_MENDED
        self._before = [] if self._is_whole else standing.with_deliveries(self._deliveries)

    def of(self, tables: Mapping[str, Table]) -> dict[str, Reach | None]:
        """Once the amendment is stored. None where all of a dataset must be replayed."""
        if self._is_whole:
            return dict.fromkeys(tables)
        now = self._standing.with_deliveries(self._deliveries)
        found = {}
        for name, table in tables.items():
            before, after = ([each for each in group if name in each.plans] for group in (self._before, now))
            stated = StatedKeys(self._fold.db, self._fold.tenant, table, next((each.feed for each in before), ""))
            stated.forget([each.write_id for each in after])
            is_all = not before or not SQL.value(
                self._fold.db,
                "has_others",
                dataset=table.id,
                tenant=self._fold.tenant.id,
                writes=[each.write_id for each in after],
            )
            found[name] = None if is_all else self._reach(table, stated, before, after)
        return found

    def _reach(
        self, table: Table, stated: StatedKeys, before: list[Contribution], after: list[Contribution]
    ) -> Reach | None:
        write_ids = {each.write_id for each in after}
        if table.dataset.spec.parent:
            return None
        if table.dataset.spec.mode == "append":
            is_closed = all(set(each.readings) <= set(self._deliveries) for each in after)
            return Reach(self._series, write_ids) if is_closed else None
        feeds = {each.feed for each in before}
        if not keys.can_hash(table) or (FEED in table.dataset.key and len(feeds) > 1):
            return None
        mended = {each.write_id for each in before} | write_ids
        snapshots = {each.write_id for each in (*before, *after) if each.is_snapshot_of(table.name)}
        others = [stated.since_snapshot(write_id, mended) for write_id in snapshots]
        named = [self._keys_of(each, table, None) for each in before if each not in after]
        named += [self._keys_of(each, table, stated) for each in after]
        if any(each is None for each in (*named, *others)):
            return None
        known = [each for each in others if each is not None]
        touched = Keys(
            table, pl.concat(each for each in named if each is not None), pl.concat(known) if known else None
        )
        if len(touched) > keys.MOST_REPLAYED:
            return None
        reread = [each.write_id for each in self._amended]
        needed = stated.deciding(touched, LAST, (), reread, ())
        return Reach(touched, needed | write_ids, feeds.pop() if FEED in table.dataset.key else None)

    def _keys_of(self, contribution: Contribution, table: Table, stated: StatedKeys | None) -> pl.DataFrame | None:
        """None if it bears on other records than those of its rows, has very many, or can no longer be read.

        What it now states is noted in `stated`, since the choice of what to replay depends on that.
        """
        fold, types, columns = self._fold, table.dataset.types, keys.key_columns(table)
        try:
            extract = extracted(fold.db, fold.archive, contribution.as_planned(), contribution.readings, surveyed=False)
        except IntaktError as error:
            if error.retryable:
                raise
            return None
        stream, conformer = extract.stream_for(table.name), Conformer(contribution.plans[table.name])
        if stream.replacing or stream.rows > keys.MOST_REPLAYED:
            return None
        found = [pl.DataFrame(schema={name: pl.Binary if name == "_hash" else pl.String for name in columns})]
        statements, has_skipped = [], False
        for origin, batch, deleted, proofs in stream.drain():
            conformed = conformer.conform(batch, deleted, origin.reading, proofs)
            rows = encode.escaped(conformed.records, types).with_columns(_hash=encode.record_hash(types))
            found.append(rows.select(columns))
            statements.append(keys.statements(table, rows))
            has_skipped |= bool(conformed.skipped)
        is_alone = set(self._deliveries) == set(self._series) and not table.dataset.spec.batched
        if stated and is_alone and not (has_skipped and contribution.is_snapshot_of(table.name)):
            stated.note(contribution, pl.concat(statements) if statements else pl.DataFrame(), None, is_plain=True)
        return pl.concat(found)
