"""In a dataset without a key, finds the earlier file whose rows a delivery that was just appended mostly repeats."""

import re
from collections.abc import Iterator
from typing import NamedTuple

from psycopg import sql

from intakt.db.statements import Connection, Statements, names
from intakt.intake import file_names
from intakt.intake.deliveries import scope_of
from intakt.ledger.catalog import Table
from intakt.queue.jobs import Job

SQL = Statements(__file__)
RECENT_ROWS = 100_000  # of other files than its namesakes, so that the search does not grow with the table
SAMPLED_ROWS = 50_000
NAMESAKES = 3
_EXPORT = re.compile(r"(?:^|_)(?:export(?:ed)?|extract(?:ed)?|generated|printed|downloaded)(?:_|$)")


class _File(NamedTuple):
    id: int
    series: int
    name: str
    rows: int


class Repeat(NamedTuple):
    delivery: int
    earlier: int
    name: str
    """Of the earlier file."""
    share: float
    """Of the delivery's rows."""
    is_mutual: bool
    """Whether they are also most of the earlier file's rows."""
    others: tuple[int, ...] = ()
    """Where it is made up of several earlier deliveries, the rest of them."""


class Search:
    def __init__(self, db: Connection, job: Job, table: Table) -> None:
        self._db, self._table, self._tenant = db, table, job.feed.tenant
        self._new = [_File(*row) for row in SQL.run(db, "files", deliveries=[each.id for each in job.deliveries])]
        self._earlier: list[_File] = []
        if self._new:
            facts = {"feeds": scope_of(db, job.feed, job.instructions), "names": [each.name for each in self._new]}
            self._earlier = [
                _File(*row) for row in SQL.run(db, "earlier", before=self._new[0].id, dataset=table.id, **facts)
            ]
        own = {each.series for each in self._new}
        self._earlier = [each for each in self._earlier if each.series not in own]

    def namesake(self) -> tuple[int, int] | None:
        """A delivery, and the latest earlier one of the same path."""
        pairs = ((new, old) for new in self._new for old in self._earlier)
        return next(((new.id, old.id) for new, old in pairs if file_names.is_same_path(new.name, old.name)), None)

    def repeated(self, rows: int) -> Repeat | None:
        if not self._earlier:
            return None
        near = {new.id: self._versions_of(new) for new in self._new}
        likely = list({self._earlier[0], *(old for versions in near.values() for old in versions)})
        found = list(self._overlaps(near, list({*likely, *self._recent()}), sql.Identifier("_hash"), rows))
        # A row's hash covers all columns, so one that came or went between two files hides every repeat.
        for old in likely if not found else ():
            if shared := self._shared_columns(old, any(old in versions for versions in near.values())):
                found += self._overlaps(near, [old], SQL.compose("hash_of", columns=names(shared)), rows)
        best = max(found, key=lambda each: (each.share, each.earlier), default=None)
        if best is None or best.share > 0.5:
            return best
        return best._replace(others=tuple(sorted({each.earlier for each in found} - {best.earlier})))

    def _versions_of(self, new: _File) -> list[_File]:
        latest = {old.name: old for old in reversed(self._earlier) if file_names.is_variant(new.name, old.name)}
        return sorted(latest.values(), reverse=True)[:NAMESAKES]

    def _recent(self) -> Iterator[_File]:
        room = RECENT_ROWS
        for old in self._earlier:
            if old.rows <= room:
                room -= old.rows
                yield old

    def _overlaps(
        self, near: dict[int, list[_File]], earlier: list[_File], hash_: sql.Composable, rows: int
    ) -> Iterator[Repeat]:
        """Large files are compared by the rows whose hashes lie in one range, which is the same sample of each."""
        files = {each.series: each for each in (*earlier, *self._new)}
        bound = min(2**32 * SAMPLED_ROWS // max(rows, 1), 2**32 - 1).to_bytes(4) + b"\xff" * 12
        series = {"new": sql.Literal([each.series for each in self._new]), "all": sql.Literal(list(files))}
        pieces = {"hash": hash_, "bound": sql.Literal(bound), **series, **self._pieces()}
        for new_series, old_series, shared, new_rows, old_rows in SQL.run(self._db, "overlaps", **pieces).fetchall():
            new, old = files[new_series], files[old_series]
            is_most_of_new, is_most_of_old = 2 * shared > new_rows, 2 * shared > old_rows
            if old in near[new.id]:
                is_repeat = is_most_of_new or is_most_of_old or 2 * shared == new_rows == old_rows
                # A name such as pay_corrected.csv is a sign of its own.
                is_repeat |= shared >= 3 and 4 * shared >= new_rows and not file_names.is_same_path(new.name, old.name)
            else:  # a row or two may well be equal by chance
                is_repeat = (is_most_of_new and shared >= 2) or (is_most_of_old and shared >= 3)
            if is_repeat:
                yield Repeat(new.id, old.id, old.name, shared / new_rows, 2 * shared >= max(new_rows, old_rows))

    def _shared_columns(self, old: _File, is_version: bool) -> list[str]:
        """Those that both files fill, if the rest can differ. Two exports differ in their names and times."""
        dataset = self._table.dataset
        of_export = [name for name in dataset.types if dataset.declared(name).from_file_name or _EXPORT.search(name)]
        columns = [name for name in dataset.types if not (is_version and name in of_export)]
        if not columns:
            return []
        filled = sql.SQL(", ").join(sql.SQL("count({}) > 0").format(sql.Identifier(name)) for name in columns)
        one, other = (
            SQL.run(self._db, "filled", filled=filled, series=sql.Literal(each.series), **self._pieces()).fetchall()[0]
            for each in (self._new[0], old)
        )
        shared = [name for name, *both in zip(columns, one, other, strict=True) if all(both)]
        may_differ = one != other or len(columns) < len(dataset.types)
        return shared if may_differ and len(shared) in (sum(one), sum(other)) else []

    def _pieces(self) -> dict[str, sql.Composable]:
        return {"current": self._table.current, "mine": self._table.rows_of(self._tenant)}
