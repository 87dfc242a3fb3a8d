"""The object that a program works with."""

from collections.abc import Iterator, Sequence
from typing import Any

from intakt.api import provenance
from intakt.api.access import AccessApi
from intakt.api.batches import BatchesApi
from intakt.api.compare import CompareApi
from intakt.api.entries import EntriesApi
from intakt.api.jobs import JobsApi
from intakt.api.lifecycle import LifecycleApi
from intakt.api.load_api import LoadApi
from intakt.api.pipeline_runs import PipelinesApi
from intakt.api.privacy import PrivacyApi
from intakt.api.provenance import Provenance, Record, Skip, SkipTotal
from intakt.api.replay import ReplayApi
from intakt.api.schemas import SchemasApi
from intakt.db.connection import address
from intakt.db.failures import translate_errors
from intakt.errors import UsageError
from intakt.ledger import catalog, query, readers, revisions
from intakt.ledger.query import At, Parameters, with_exact_json
from intakt.ledger.revisions import Difference, LogEntry, Revision


class Intakt(
    LoadApi,
    CompareApi,
    PipelinesApi,
    EntriesApi,
    JobsApi,
    ReplayApi,
    SchemasApi,
    LifecycleApi,
    PrivacyApi,
    AccessApi,
    BatchesApi,
):
    """A database with its archive. What is not given comes from the `INTAKT_*` variables, or the defaults.

    It holds no connection between calls, so it needs no closing and threads may share it.
    """

    def sql(self, statement: str, parameters: Parameters = None, *, at: At | None = None) -> list[dict[str, Any]]:
        """The rows of a read-only query; with `at`, as they stood after that write or at that time."""
        return list(self.stream(statement, parameters, at=at))

    def stream(
        self, statement: str, parameters: Parameters = None, *, at: At | None = None, times_as_text: bool = False
    ) -> Iterator[dict[str, Any]]:
        """As `sql`, a row at a time. `times_as_text` also gives the times that Python's own types cannot hold."""
        with self._site.session() as db:
            yield from query.select(with_exact_json(db), statement, parameters, at, times_as_text=times_as_text)

    def log(self, dataset: str | None = None, *, limit: int | None = None) -> list[LogEntry]:
        """The writes, newest first."""
        with self._site.session() as db:
            return revisions.log(db, None if dataset is None else catalog.existing_table(db, dataset), limit)

    def diff(self, dataset: str, start: At, end: At | None = None) -> Iterator[Difference]:
        """The records that differ between two writes. The second is the latest by default."""
        with self._site.session() as db:
            writes = query.write_number(db, start), query.write_number(db, end)
            yield from revisions.diff(with_exact_json(db), catalog.existing_table(db, dataset), *writes)

    def history(self, dataset: str, record: Record, *, tenant: str | None = None) -> list[Revision]:
        """Every revision of the record with this key, or of those that ever had these columns' values."""
        with self._site.session() as db:
            return provenance.history(with_exact_json(db), catalog.existing_table(db, dataset), record, tenant)

    def why(
        self,
        dataset: str,
        record: Record,
        *,
        column: str | None = None,
        at: At | None = None,
        tenant: str | None = None,
    ) -> list[Provenance]:
        """The file, position and original line behind a record, or behind the value in one of its columns."""
        with self._site.session() as db:
            table = catalog.existing_table(with_exact_json(db), dataset)
            found = provenance.history(db, table, record, tenant)
            column = column and table.dataset.column_named(column)
            return provenance.why(db, self._site.store, found, column, query.write_number(db, at))

    def skips(self, dataset: str, *, write: int | None = None) -> Iterator[Skip]:
        """Each row and value that was not published, oldest delivery first."""
        with self._site.session() as db:
            yield from provenance.skips(db, self._site.store, catalog.existing_table(db, dataset), write)

    def skip_totals(self, dataset: str, *, write: int | None = None) -> list[SkipTotal]:
        with self._site.session() as db:
            return provenance.skip_totals(db, catalog.existing_table(db, dataset), write)

    def database_url(self) -> str:
        """The address for psql, with no password in it. This starts the embedded server."""
        with self._site.session() as db:
            return address(db)

    def create_reader(
        self,
        role: str,
        *,
        datasets: Sequence[str] = (),
        tenants: Sequence[str] = (),
        current_only: bool = False,
        unlimited: bool = False,
    ) -> str:
        """Make a read-only role, or give one a new password. Return its address, password included.

        The limits that are given replace all that it had. With none it keeps its own, unless it is made `unlimited`.
        """
        datasets, tenants = ([given] if isinstance(given, str) else given for given in (datasets, tenants))
        is_limited = bool(datasets or tenants or current_only)
        if is_limited and unlimited:
            raise UsageError("a reader is either limited or unlimited. Leave one of those options out.")
        with self._site.session() as db:
            names = [name.lower() if "*" in name else catalog.canonical_name(db, name) for name in datasets]
            limits = readers.Limits(names or None, list(tenants) or None, current_only)
            password = readers.create_reader(db, role, limits if is_limited or unlimited else None)
            return address(db, role, password, None if self._site.database.url else "127.0.0.1")

    def stop_database(self) -> bool:
        """Stop the embedded server, and return whether it was running."""
        from intakt.db import embedded

        with translate_errors():
            return embedded.stop(self._site.home)
