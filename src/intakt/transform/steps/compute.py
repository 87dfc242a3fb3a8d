"""Finds the parts that a step must compute, and runs it on them. Nothing is written here."""

from collections import defaultdict
from dataclasses import dataclass, field

import polars as pl
from psycopg import sql

from intakt.db.statements import Connection, Statements, all_of, names
from intakt.errors import UsageError
from intakt.ledger import arrays
from intakt.schema.types import column_type
from intakt.spool import Spool
from intakt.transform.steps import relations
from intakt.transform.steps.base import Input, Output, Skips
from intakt.transform.steps.graph import Installed
from intakt.transform.steps.queries import Queries, enclosed
from intakt.transform.steps.state import State
from intakt.transform.steps.texts import as_texts

SQL = Statements(__file__)
PARTS_AT_ONCE = 20_000
SKIP_CHARACTERS = 500  # the text is in a key, which must fit in an index


@dataclass
class Result:
    parts: pl.DataFrame | None
    """Those that it speaks for; None for all of the tenant's records."""
    records: dict[str, Spool] = field(default_factory=lambda: defaultdict(Spool))


class Computation:
    """Use it inside the snapshot in which `state` was read."""

    def __init__(self, db: Connection, state: State, step: Installed, at: int) -> None:
        self._db, self._state, self._step, self._at = db, state, step, at
        self._inputs = {alias: relations.records(state, each, at) for alias, each in step.step.inputs.items()}

    def result(self, since: int | None) -> Result:
        """What follows from the writes after `since`; with None, from all the records."""
        changed = self._changed(since)
        if since is not None and not all(source.affects for source, _ in changed):
            return self.result(None)
        if not self._step.step.scope:
            return (
                self._whole()
                if since is None or any(self._affects(*each) for each in changed)
                else Result(pl.DataFrame())
            )
        parts = self._affected(changed)
        result = Result(None if since is None else parts)
        for some in parts.iter_slices(PARTS_AT_ONCE):
            self._run(some, result)
        return result

    def _whole(self) -> Result:
        self._run(None, result := Result(None))
        return result

    def _affects(self, source: Input, rows: sql.Composable) -> bool:
        query = SQL.compose("affects_any", changed=rows, affects=sql.SQL(enclosed(source.affects or "")))
        return bool(Queries(self._db, self._inputs).rows(query.as_string(self._db)))

    def _changed(self, since: int | None) -> list[tuple[Input, sql.Composable]]:
        found = (
            (
                each,
                self._inputs[alias]
                if since is None
                else relations.changed(self._db, self._state, each, since, self._at),
            )
            for alias, each in self._step.step.inputs.items()
        )
        return [(source, rows) for source, rows in found if rows is not None]

    def _affected(self, changed: list[tuple[Input, sql.Composable]]) -> pl.DataFrame:
        types = self._step.scope_types
        cast = sql.SQL("{0}::{1} as {0}").format
        pieces = {
            "scope": names(types),
            "typed": sql.SQL(", ").join(cast(sql.Identifier(c), sql.SQL(column_type(t))) for c, t in types.items()),
            "known": all_of(sql.SQL("{} is not null").format(sql.Identifier(name)) for name in types),
        }
        each = [
            SQL.compose("affected_by", changed=rows, affects=sql.SQL(enclosed(source.affects)), **pieces)
            for source, rows in changed
            if source.affects
        ]
        if not each:
            return pl.DataFrame(schema=dict.fromkeys(types, pl.String))
        query = SQL.compose("affected", each=sql.SQL(" union all ").join(each), **pieces)
        return Queries(self._db, self._inputs).frame(query.as_string(self._db))

    def _run(self, parts: pl.DataFrame | None, result: Result) -> None:
        step = self._step
        scope = {} if parts is None else {"scope": self._relation(parts)}
        skips = []
        for given in step.step.run(Queries(self._db, self._inputs | scope)):
            if isinstance(given, Skips):
                skips.append(as_texts(step.skips, given.records, step.types(step.skips)))
            elif isinstance(given, Output) and given.dataset in step.outputs:
                self._keep(
                    given.dataset, as_texts(given.dataset, given.records, step.types(given.dataset)), parts, result
                )
            else:
                raise UsageError("it yielded something other than Skips or an Output that it declared. Mend the step.")
        if skips:
            listed = pl.concat(skips).with_columns(pl.col("text").fill_null("").str.head(SKIP_CHARACTERS))
            self._keep(step.skips, listed.unique(maintain_order=True), parts, result)

    def _keep(self, dataset: str, records: pl.DataFrame, parts: pl.DataFrame | None, result: Result) -> None:
        if records.is_empty():
            return
        # PostgreSQL is asked only about what is spelled otherwise than in the scope.
        if parts is not None and len(odd := records.select(parts.columns).join(parts, parts.columns, how="anti")):
            for stray in SQL.run(self._db, "stray", given=self._relation(odd.unique()), parts=self._relation(parts)):
                named = ", ".join(f"{name}={value}" for name, value in zip(parts.columns, stray, strict=True))
                raise UsageError(f"it gave {dataset} a record for {named}, which is not in `scope`. Mend the step.")
        result.records[dataset].add(records)

    def _relation(self, parts: pl.DataFrame) -> sql.Composable:
        return SQL.compose("parts", scope=names(parts.columns), rows=arrays.relation(parts, self._step.scope_types))
