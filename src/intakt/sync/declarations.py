"""How a feed's files will be read. Their masks must be known before a byte is archived."""

from collections.abc import Mapping

from intakt.db.statements import Connection
from intakt.intake.feeds import Feed
from intakt.intake.instructions import Instructions
from intakt.schema.spec import DatasetSpec
from intakt.sync import forms
from intakt.sync.base import Software
from intakt.sync.context import SyncContext
from intakt.sync.feeds import SyncFeed


def instructions_for(
    syncs: SyncContext, db: Connection, feed: Feed, answers: Mapping[str, str], software: Software, version: str | None
) -> Instructions:
    fixed = {**software.options, **({"export_version": version} if version and software.versions else {})}
    return syncs.instructions(db, feed, software.adapter, forms.reading_options(answers, fixed))


def specs_of(syncs: SyncContext, db: Connection, found: SyncFeed, software: Software | None) -> list[DatasetSpec]:
    return list(instructions_for(syncs, db, found.feed, found.options, software, None).specs) if software else []
