"""What is kept of forgotten subjects: the requests, and the keyed hashes by which their rows are known."""

from collections import defaultdict
from dataclasses import dataclass
from datetime import datetime

import msgspec
from psycopg.types.json import Json

from intakt.db.statements import Connection, Statements
from intakt.ledger import journal
from intakt.ledger.catalog import Tenant
from intakt.ledger.entries import ForgottenEntry, Link, Rule

SQL = Statements(__file__)
Rules = defaultdict[Rule, dict[str, str]]
"""For each keyed hash, the id of its subject."""


@dataclass(frozen=True)
class ForgetRequest:
    id: str
    tenant: str
    dataset: str
    columns: list[str]
    requested_at: datetime
    requested_by: str
    lifted_at: datetime | None
    lifted_by: str | None


def requests(db: Connection) -> list[ForgetRequest]:
    return [ForgetRequest(*row) for row in SQL.run(db, "requests")]


def exist(db: Connection, tenant: Tenant) -> bool:
    return bool(SQL.value(db, "exist", tenant=tenant.id))


def subjects(db: Connection, tenant: Tenant, dataset: str) -> dict[tuple[tuple[str, ...], str], str]:
    """The id of each that stands, by its fields and digest."""
    rows = SQL.run(db, "subjects", tenant=tenant.id, dataset=dataset)
    return {(tuple(fields), digest): id_ for id_, fields, digest in rows}


def subject_datasets(db: Connection, tenant: Tenant) -> set[str]:
    return set(SQL.value(db, "subject_datasets", tenant=tenant.id))


def rules(db: Connection, tenant: Tenant, datasets: list[str]) -> Rules:
    found: Rules = defaultdict(dict)
    for dataset, fields, is_firm, digests, ids in SQL.run(db, "rules", tenant=tenant.id, datasets=datasets):
        found[Rule(dataset, tuple(fields), is_firm)] = dict(zip(digests, ids, strict=True))
    return found


def links(db: Connection, tenant: Tenant) -> list[Link]:
    return msgspec.convert([link for (link,) in SQL.run(db, "links", tenant=tenant.id)], list[Link])


def record(db: Connection, tenant: Tenant, entry: ForgottenEntry) -> None:
    journal.record(db, tenant, entry)
    apply(db, tenant, entry)


def apply(db: Connection, tenant: Tenant, entry: ForgottenEntry) -> None:
    facts = {"tenant": tenant.id, "at": entry.at, "by": entry.by}
    values = [{"subject_id": id_, "digest": digest, **msgspec.to_builtins(rule)} for id_, rule, digest in entry.values]
    released = [{"digest": digest, **msgspec.to_builtins(rule)} for rule, digest in entry.released]
    SQL.run(db, "add_subjects", subjects=Json(msgspec.to_builtins(entry.subjects)), **facts)
    SQL.run(db, "add_values", values=Json(values))
    SQL.run(db, "release", values=Json(released), **facts)
    SQL.run(db, "lift", ids=entry.lifted, **facts)
