"""Takes the messages of some jobs out of the ledger and the journal, since errors and notices quote values."""

from collections.abc import Iterator
from itertools import islice
from typing import Any

import msgspec
import polars as pl

from intakt.db.statements import Connection, Statements
from intakt.ledger import journal_edits
from intakt.ledger.catalog import Tenant
from intakt.ledger.entries import RedactionEntry
from intakt.privacy.mentions import Mentions

SQL = Statements(__file__)
GONE = "its message was removed, since it may have quoted a forgotten or masked value. Another attempt gives the cause."
_PAGE = 1000


def jobs_about(db: Connection, tenant: Tenant, hashes: list[str], naming: Mentions | None) -> list[int]:
    """Those that read one of these files, or whose messages have one of these values."""
    values = naming.values if naming else []
    return list(SQL.value(db, "jobs", tenant=tenant.id, hashes=hashes, values=values))


def remove_from_ledger(db: Connection, tenant: Tenant, entry: RedactionEntry) -> None:
    for id_, outcome in SQL.run(db, "outcomes", jobs=entry.jobs).fetchall():
        if _cleared(outcome):
            SQL.run(db, "put_outcome", id=id_, outcome=outcome)
    for id_, report in SQL.run(db, "pipeline_reports", jobs=entry.jobs).fetchall():
        if _cleared(report):
            SQL.run(db, "put_pipeline_report", id=id_, report=report)
    SQL.run(db, "clear_errors", jobs=entry.jobs, gone=GONE)


def journal_edit(entry: RedactionEntry) -> journal_edits.Edit:
    jobs, source_ids = set(entry.jobs), {registry: dict(own) for registry, own in entry.ids.items()}

    def edit(body: dict[str, Any]) -> bool:
        made = body.get("pipeline", {})
        parts = [body, *filter(None, [body.get("contribution")]), *body.get("amended", ()), *made.get("runs", ())]
        changed = sum(_cleared(part) for part in parts if part.get("job") in jobs and "instructions" not in body)
        for registry, rows in made.get("assigned", {}).items():
            for row in (row for row in rows if row[2] in source_ids.get(registry, ())):
                changed += row[1] != source_ids[registry][row[2]]
                row[1] = source_ids[registry][row[2]]
        return bool(changed)

    return edit


def journal_marks(entry: RedactionEntry) -> journal_edits.Marks:
    """Of the entries that `journal_edit` may change."""
    return (
        None if entry.ids else [f'"job":{space}{job}{end}' for job in entry.jobs for space in ("", " ") for end in ",}"]
    )


def remnants(db: Connection, tenant: Tenant, naming: Mentions) -> Iterator[str]:
    """Where the ledger still has one of these values. Replays and sources rest on such places, so they stay."""
    if not naming:
        return
    rows = SQL.run(db, "remnants", tenant=tenant.id, values=naming.values).fetchall()
    places = dict.fromkeys(place for place, text in rows if naming.in_text(text))
    yield from (f"the subject's value is in {place}, which Intakt cannot change" for place in places)
    bodies = journal_edits.bodies(db, tenant, None, naming.fragments)
    texts = ((id_, msgspec.json.encode(body).decode()) for id_, _, body in bodies)
    while not places and (some := list(islice(texts, _PAGE))):
        ids, page = zip(*some, strict=True)
        if len(found := pl.Series(ids).filter(naming.in_texts(pl.Series(page)))):
            yield f"the subject's value is in journal entry {found[0]}, which Intakt cannot change"
            return


def _cleared(value: Any) -> bool:
    """At every depth, but for what a user declared."""
    if isinstance(value, list):
        return bool(sum(map(_cleared, value)))
    if not isinstance(value, dict):
        return False
    blanks: dict[str, Any] = {"error": GONE, "notices": [], "reading": []}
    blanks |= {"text": None} if "reason" in value else {}
    changed = {
        name: blank
        for name, blank in blanks.items()
        if isinstance(value.get(name), str | list) and value[name] not in (blank, "")
    }
    value.update(changed)
    declared = ("instructions", "recipe", "dataset", "readings")
    return bool(sum(_cleared(inner) for name, inner in value.items() if name not in declared) + len(changed))
