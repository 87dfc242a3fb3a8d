"""Finds the inferred columns that a delivery's values prove too narrow.

A type widens if it then holds the same values and more. It turns into text only as a key, for a partition folder, or
while it has held so few values that they were no evidence. A stray bad value widens nothing.
"""

import re
from typing import NamedTuple

from psycopg import sql

from intakt.db.statements import Connection, Statements
from intakt.formats.tables.cells import is_value
from intakt.ledger.catalog import Table
from intakt.queue.outcome import SkipCount
from intakt.schema.partition_folders import partition_values
from intakt.schema.types import precision_and_scale

SQL = Statements(__file__)
HANDFUL = 10
MANY_KEYS, KEYS_SHARE = 10, 0.05
_WIDER = {
    "smallint": "integer", "integer": "bigint", "bigint": "numeric", "date": "timestamp",
    "real": "double precision", "double precision": "numeric",
}  # fmt: skip
_TOO_NARROW = ("inexact", "out_of_range")
_CODES = ("leading_zeros", "looks_like_a_code")
_NO_SUCH_VALUE = ("not_a_number", "not_a_date", "not_a_time", "not_a_boolean", "not_an_interval", "not_a_uuid")


class Widening(NamedTuple):
    column: str
    before: str
    after: str
    example: str


class NarrowColumnsError(Exception):
    """Nothing is written. The columns are widened, and the job starts again."""

    def __init__(self, dataset: str, widenings: list[Widening]) -> None:
        self.dataset, self.widenings = dataset, widenings


def widenings(db: Connection, table: Table, skips: list[SkipCount], good: dict[str, int], path: str) -> list[Widening]:
    """`good` is how many of the delivery's values fit, by column. The value of a folder in its `path` is no stray."""
    dataset, found, of_folders = table.dataset, [], partition_values(path).values()
    for column in dataset.columns if dataset.spec.new_fields != "freeze" else ():
        name, own = column.name, [skip for skip in skips if skip.column == column.name and skip.text]
        if (
            not own
            or column.is_chosen
            or dataset.declared(name).type
            or name in (dataset.month, dataset.spec.batch_id_field)
        ):
            continue
        finer = [skip for skip in own if skip.reason in _TOO_NARROW and re.search("[0-9]", skip.text or "")]
        words = [skip for skip in own if _is_text(skip)]
        fitting = good.get(name, 0)
        is_folder = not fitting and any(skip.text in of_folders for skip in words)
        if words and name != dataset.spec.version and (is_folder or _prove_text(db, table, name, words, fitting)):
            found.append(Widening(name, column.type, "text", words[0].text or ""))
        elif finer and (wider := "numeric" if precision_and_scale(column.type) else _WIDER.get(column.type)):
            found.append(Widening(name, column.type, wider, finer[0].text or ""))
    return found


def _is_text(skip: SkipCount) -> bool:
    """A number or a date in another convention needs a reading option, and #DIV/0! is a failed formula."""
    text = skip.text or ""
    return skip.reason in _CODES or (skip.reason in _NO_SUCH_VALUE and not is_value(text) and not text.startswith("#"))


def _prove_text(db: Connection, table: Table, column: str, skips: list[SkipCount], good: int) -> bool:
    """Earlier skips count too, since a stream may bring one value at a time. The change brings them in."""
    reasons = [*_CODES, *_NO_SUCH_VALUE]
    bad = sum(skip.count for skip in skips) + SQL.value(
        db, "skipped", dataset=table.name, column=column, reasons=reasons
    )
    are_codes = all(re.fullmatch(r"\S*[0-9]\S*", skip.text or "") for skip in skips)
    if column in table.dataset.key and are_codes and bad > 1 and bad >= min(MANY_KEYS, KEYS_SHARE * good):
        return True
    pieces = {"current": table.current, "history": table.history, "column": sql.Identifier(column)}
    held = SQL.value(db, "held", most=sql.Literal(HANDFUL + good + 1), **pieces)
    return bool(held <= HANDFUL and (bad * 3 if bad > 1 else are_codes) >= held + good)
