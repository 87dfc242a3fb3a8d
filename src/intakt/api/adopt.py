"""Adopts a table: its rows go to the archive as one delivery, whose write marks them where they lie."""

import tempfile
from collections.abc import Sequence
from typing import IO

from intakt.api.report import LoadReport, report_of
from intakt.api.site import Site
from intakt.db.statements import Connection
from intakt.errors import SchemaError
from intakt.formats import sql_rows
from intakt.intake import feeds
from intakt.intake.instructions import Instructions, Target
from intakt.ledger import adoption, catalog, journal, pairing
from intakt.ledger.catalog import Table
from intakt.ledger.write import lock_dataset
from intakt.privacy.submission import submitting
from intakt.runtime import attend
from intakt.schema.types import INTEGER_BITS, base_type

SUFFIX = f".adopted{sql_rows.SUFFIX}"


def adopt(site: Site, written: str, key: Sequence[str] | None) -> LoadReport:
    with site.session() as db:
        pairing.refuse_mismatch(db)
        candidate = adoption.examine(db, written, None if key is None else tuple(key))
        table, tenant = candidate.table, catalog.tenant_named(db, catalog.DEFAULT_TENANT)
        name, spec = table.name, table.dataset.spec
        assert spec.mode
        instructions = Instructions(targets={name: Target(name, spec, spec.mode)}, into=name, strict=True)
        feed = feeds.feed_named(db, tenant, name)
        with (
            feeds.turn_at(db, tenant.name, name),
            submitting(db, site.store, feed) as submission,
            adoption.own_columns_added(db, table),
            tempfile.TemporaryFile() as file,
            db.transaction(),
        ):
            lock_dataset(db, name)
            _dump(db, table, file)
            offer = submission.store(file, name + SUFFIX)
            journal.record(db, tenant, candidate.change, [name])
            adoption.attach(db, candidate.change, tenant)
            job = submission.deliver(feeds.start_run(db, tenant, "load"), [offer], instructions, attended=True).job
            assert job
            report = report_of(name, attend.run_through(db, site.store, feed, job))
            if report.error:
                unfit = [f"{each.text!r} in {each.column} ({each.reason})" for each in report.skips]
                cause = f"Intakt cannot hold {', '.join(unfit)}. Mend those rows first." if unfit else report.error
                raise SchemaError(f"{written} cannot be adopted, and is as it was: {cause}")
        report.job, report.reading = job, []
        if candidate.others:
            report.notices.append(f"these columns stay yours, and have no history: {', '.join(candidate.others)}")
        report.notices.append(f"from now on only Intakt changes {name}: `intakt load FILE --into {name}`")
        report.notices += journal.copy_after_commit(db)
    return report


def _dump(db: Connection, table: Table, file: IO[bytes]) -> None:
    kinds, count = ["numeric" if each in INTEGER_BITS else base_type(each) for each in table.dataset.types.values()], 0
    file.write(sql_rows.head_line(list(table.dataset.types), [None] * len(kinds)))
    for row in adoption.rows(db, table):
        count += 1
        file.write(
            sql_rows.row_line([None if text is None else (kind, text) for kind, text in zip(kinds, row, strict=True)])
        )
    file.write(sql_rows.end_line(count))
    file.seek(0)
