"""The net difference between two writes of a dataset, in pages and with its totals."""

from collections import Counter
from contextlib import closing
from dataclasses import dataclass
from itertools import islice
from typing import Any

from psycopg import sql

from intakt.access.caller import Person
from intakt.api.remote import datasets
from intakt.api.remote.host import Host
from intakt.api.remote.paging import PAGE, mark, place_at
from intakt.api.remote.scope import ids, tenants_in_view
from intakt.api.remote.search import MOST_COUNTED, write_named
from intakt.db.statements import Connection, Statements, names
from intakt.ledger import revisions
from intakt.ledger.catalog import Table
from intakt.ledger.revisions import Difference

SQL = Statements(__file__)
CHANGES = ("new", "changed", "removed")


@dataclass(frozen=True, kw_only=True)
class Differences:
    start: int
    end: int
    items: list[Difference]
    next: str | None
    totals: dict[str, int]
    """Of new, changed and removed records."""
    is_net: bool
    """Otherwise there were too many to count, and the totals are the sums of each write's own."""


def differences(
    host: Host, person: Person, name: str, tenant: str | None, *, start: str | None, end: str | None, after: str | None
) -> Differences:
    """In the order of their keys. Each end is a write or a time; by default, what the last change did."""
    tenants, place = tenants_in_view(person, "records.read", tenant), place_at(after, list[str])
    with host.session() as db:
        _, table = datasets.find(db, person, name, tenant)
        scope: dict[str, Any] = {"dataset": table.id, "tenants": ids(tenants)}
        last = write_named(db, table, end, "end")
        if end is None:
            last = SQL.value(db, "last_write", **scope, write=last, changed=True) or last
        if start is None:
            start = str(max((SQL.value(db, "last_write", **scope, write=last, changed=False) or 0) - 1, 0))
        first = write_named(db, table, start, "start")
        between = SQL.run(db, "between", **scope, low=min(first, last), high=max(first, last)).fetchall()[0]
        write_ids, written, grown, is_net, *sums = between
        # A fence that holds just these tenants takes the place of a condition on them. With both, the planner counts
        # that condition twice, expects one row, and searches the history anew for each.
        is_fenced = not person.is_staff and written == grown
        is_rekeyed = revisions.is_rekeyed(db, table)
        if written and not is_rekeyed:
            tenants = [each for each in tenants if each.name in written]
        with datasets.reading(db, person, table, tenants):
            if is_rekeyed:
                found, following, counted = _of_rekeyed(db, table, tenant, first, last, place)
            else:
                pieces = _pieces(table, write_ids or [], grown or [], is_fenced=is_fenced)
                keys = _keys(db, table, pieces, place) if any(sums) else []
                before, later = (_records(db, table, write, keys[:PAGE]) for write in (first, last))
                found = [revisions.difference(table, before.get(key), later.get(key)) for key in keys[:PAGE]]
                following, counted = mark(keys[PAGE - 1]) if len(keys) > PAGE else None, sums if is_net else None
                if not is_net and (sum(sums) <= MOST_COUNTED or not (place or following)):
                    counted = list(SQL.run(db, "totals", **pieces).fetchall()[0])
    counts = counted or sums
    totals = dict(zip(CHANGES, counts if first <= last else counts[::-1], strict=True))
    return Differences(start=first, end=last, items=found, next=following, totals=totals, is_net=bool(counted))


def _of_rekeyed(
    db: Connection, table: Table, tenant: str | None, start: int, end: int, place: list[str] | None
) -> tuple[list[Difference], str | None, list[int] | None]:
    """A page, the mark of the next, and the totals from the earlier write to the later, if they are few.

    Several records may have one key, so both states are compared whole, and pages are counted.
    """
    passed = int(place[0]) if place and place[0].isdecimal() and len(place[0]) < 16 else 0
    counts, found, most = Counter[str](), list[Difference](), max(MOST_COUNTED, passed + PAGE)
    with closing(revisions.diff(db, table, start, end)) as every:
        wanted = (each for each in every if tenant is None or each.key.get("_tenant", tenant) == tenant)
        for number, each in enumerate(islice(wanted, most + 1)):
            counts[each.change] += 1
            if passed <= number < passed + PAGE:
                found.append(each)
    totals = [counts[change] for change in (CHANGES if start <= end else CHANGES[::-1])]
    following = mark([str(passed + PAGE)]) if counts.total() > passed + PAGE else None
    return found, following, totals if counts.total() <= most else None


def _pieces(table: Table, write_ids: list[int], grown: list[str], *, is_fenced: bool) -> dict[str, Any]:
    """The queries of the records that differ. `grown` names the tenants that gained one."""
    needs_condition = grown and table.shared and not is_fenced
    shared: dict[str, Any] = {
        "current": table.current,
        "history": table.history,
        "writes": sql.Literal(write_ids),
        "key": names(table.identity, "r"),
        "other_key": names(table.identity, "o"),
        "live": sql.SQL("not r._retired" if table.retires else "true"),
        "other_live": sql.SQL("not o._retired" if table.retires else "true"),
        "may_be_new": datasets.of_tenants(grown) if needs_condition else sql.Literal(bool(grown)),
    }
    shared["was_absent"] = SQL.compose("was_absent", **shared)
    return {
        "altered": SQL.compose(
            "altered", **shared, has_left=SQL.compose("no_later", **shared, same=sql.SQL("o._hash = r._hash"))
        ),
        "is_gone": SQL.compose("no_later", **shared, same=sql.SQL("true")),
        "added": SQL.compose("added", **shared),
        "added_and_since_ended": SQL.compose("added_and_since_ended", **shared),
        "key": shared["key"],
    }


def _keys(db: Connection, table: Table, pieces: dict[str, Any], place: list[str] | None) -> list[tuple[str, ...]]:
    following = datasets.following(table, place) if place else sql.SQL("true")
    rows = SQL.run(
        db, "keys", **pieces, texts=datasets.key_texts(table), following=following, limit=sql.Literal(PAGE + 1)
    )
    return [tuple(key) for (key,) in rows]


def _records(db: Connection, table: Table, write: int, keys: list[tuple[str, ...]]) -> dict[tuple[str, ...], Any]:
    if not keys:
        return {}
    is_key = sql.SQL("({}) = ({})").format
    matches = [is_key(names(table.identity), sql.SQL(", ").join(map(sql.Literal, key))) for key in keys]
    # Known by their place in the list and not by their text, since 1.5 and 1.50 are one key.
    places = sql.SQL(" ").join(sql.SQL("when {} then {}").format(match, n) for n, match in enumerate(matches))
    rows = SQL.run(
        db, "records", at=table.at, write=sql.Literal(write), places=places, keys=sql.SQL(" or ").join(matches)
    )
    return {keys[place]: record for place, record in rows if not record.get("_retired")}
