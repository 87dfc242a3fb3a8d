"""The lane-use signs that a mapping gave no way. Its target cannot show them, since it has a record for each way."""

import re
from dataclasses import dataclass
from typing import Any

from psycopg import sql

from intakt.access.caller import Person
from intakt.access.refusals import NotFoundError
from intakt.api.remote import datasets
from intakt.api.remote.host import Host
from intakt.api.remote.scope import tenants_in_view
from intakt.db.statements import Statements, all_of
from intakt.ledger.catalog import Table
from intakt.ledger.derived import SKIPS_SUFFIX

SQL = Statements(__file__)
SIGNS = "roads.lane_use_signs"
_Sign = tuple[str | None, str]
"""A tenant, where the datasets are shared, and a name."""


@dataclass(frozen=True)
class UnmappedSign:
    name: str
    key: list[str]
    """Of its record in the dataset of signs."""
    longitude: float | None
    latitude: float | None
    reason: str | None
    """None if the mapping did not skip it, as when it came after the mapping's last run."""


def is_mapping(table: Table) -> bool:
    return {"way_id", "sign", "sign_geojson"} <= table.dataset.types.keys()


def unmapped(host: Host, person: Person, ways: Table, write: int, tenant: str | None) -> list[UnmappedSign]:
    tenants = tenants_in_view(person, "records.read", tenant)

    def read(statement: str, table: Table, **parts: sql.Composable) -> list[Any]:
        conditions: list[sql.Composable] = [sql.SQL("not r._retired")] if table.retires else []
        conditions += [datasets.of_tenants([each.name for each in tenants])] if table.shared else []
        parts["tenant"] = sql.SQL("r._tenant" if table.shared and ways.shared else "null::text")
        with datasets.reading(db, person, table, tenants):
            where = all_of(conditions)
            return SQL.run(db, statement, at=table.at, write=sql.Literal(write), conditions=where, **parts).fetchall()

    def find(name: str) -> Table | None:
        try:
            return datasets.find(db, person, name, tenant)[1]
        except NotFoundError:
            return None

    with host.session() as db:
        signs, skips = find(SIGNS), find(ways.name + SKIPS_SUFFIX)
        if signs is None or not {"source_id", "longitude", "latitude"} <= signs.dataset.types.keys():
            return []
        # Ways that an earlier release wrote name only the first sign of a site.
        listed = "r.signs" if ways.dataset.types.get("signs") == "jsonb" else "null"
        with_ways = set(read("with_ways", ways, signs=sql.SQL(f"coalesce({listed}, jsonb_build_array(r.sign))")))
        every = read("every", signs, key=datasets.key_texts(signs))
        reasons = _reasons(read("skipped", skips) if skips else [], {(owner, name) for owner, name, *_ in every})
    return [
        UnmappedSign(name, key, longitude, latitude, reasons.get((owner, name)))
        for owner, name, key, longitude, latitude in every
        if (owner, name) not in with_ways
    ]


def _reasons(skips: list[Any], known: set[_Sign]) -> dict[_Sign, str]:
    """A skip reads `sign NAME: WHY`. Either part may hold a colon, so the longest name that is a sign's is meant."""
    reasons = {}
    for owner, text, reason in skips:
        for colon in reversed(list(re.finditer(": ", text))):
            if (sign := (owner, text[: colon.start()].removeprefix("sign "))) in known:
                reasons[sign] = f"{reason.replace('_', ' ')}: {text[colon.end() :]}"
                break
    return reasons
