"""Re-parse, withdraw, verify and rebuild."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from datetime import date, datetime
from typing import TYPE_CHECKING

from intakt.api.amendments import Amendments, ReplayReport
from intakt.api.site import AnyPath, AtSite
from intakt.errors import UsageError
from intakt.ledger import catalog
from intakt.ledger.catalog import Tenant
from intakt.ledger.edits import own_feed
from intakt.ledger.entries import RedactionEntry
from intakt.ledger.query import with_exact_json
from intakt.queue.progress import Progress, silent
from intakt.replay.selection import Selection
from intakt.schema.options import parse_options

if TYPE_CHECKING:
    from intakt.replay.rebuild import RebuildReport
    from intakt.replay.verify import Problem

KEPT_PROBLEMS = 10_000


@dataclass(kw_only=True)
class VerifyReport:
    problem_count: int = 0
    problems: list[Problem] = field(default_factory=list)
    """The first 10,000. `on_problem` hears of each."""
    files: int = 0
    rehashed: int = 0
    records: int = 0
    replayed: int = 0
    notices: list[str] = field(default_factory=list)

    @property
    def sound(self) -> bool:
        return not self.problem_count


class ReplayApi(AtSite):
    def reparse(
        self,
        file: AnyPath | None = None,
        *,
        delivery: int | Sequence[int] | None = None,
        run: int | None = None,
        feed: str | None = None,
        dataset: str | None = None,
        tenant: str | None = None,
        since: datetime | str | None = None,
        until: datetime | str | None = None,
        options: Mapping[str, object] | None = None,
        dry_run: bool = False,
        queue: bool = False,
        on_progress: Progress | None = None,
    ) -> list[ReplayReport]:
        """Read written deliveries again with today's parsers and declarations, and write only what changed.

        Each feed gets one job and one report. `options` are laid over those that each delivery first had.
        """
        reading = parse_options(options or {})
        with self._site.session() as db:
            selection = Selection(
                file=None if file is None else str(file),
                delivery=_ids(delivery),
                run=run,
                feed=feed,
                dataset=dataset and catalog.existing_table(db, dataset).name,
                tenant=tenant,
                since=_moment(since),
                until=_moment(until),
            )
            amending = Amendments(db, self._site, on_progress or silent, dry_run=dry_run, queued=queue)
            return amending.reparse(selection, reading)

    def withdraw(
        self,
        file: AnyPath | None = None,
        *,
        delivery: int | Sequence[int] | None = None,
        run: int | None = None,
        dataset: str | None = None,
        tenant: str | None = None,
        by: str | None = None,
        dry_run: bool = False,
        on_progress: Progress | None = None,
    ) -> list[ReplayReport]:
        """Cancel what a delivery or a run contributed. Records fall back to what the remaining deliveries say.

        With `by`, only that organisation's own entries and uploads can be named.
        """
        if (file, delivery, run) == (None, None, None):
            raise UsageError("say what to withdraw: a file, --delivery or --run.")
        with self._site.session() as db:
            selection = Selection(
                file=None if file is None else str(file),
                delivery=_ids(delivery),
                run=run,
                feed=None if by is None else own_feed(by),
                dataset=dataset and catalog.existing_table(db, dataset).name,
                tenant=tenant,
            )
            return Amendments(db, self._site, on_progress or silent, dry_run=dry_run, queued=False).withdraw(selection)

    def verify(
        self,
        *,
        deep: bool = False,
        share: str | int | None = None,
        on_problem: Callable[[Problem], None] | None = None,
        on_progress: Progress | None = None,
    ) -> VerifyReport:
        """Check references, counts and the archive's presence. `deep` also rehashes and replays the archive.

        A `share` of 7 does the deep checks on today's seventh, in rotation; "3/7" names the part.
        """
        from intakt.replay.verify import Share, Verification

        part = Share(*_share(share)) if deep or share is not None else None
        report = VerifyReport()
        with self._site.session() as db:
            verification = Verification(with_exact_json(db), self._site.store, part, on_progress or silent)
            for problem in verification.problems():
                report.problem_count += 1
                report.problems += [problem] * (report.problem_count <= KEPT_PROBLEMS)
                if on_problem:
                    on_problem(problem)
        vars(report).update(vars(verification.checked))
        return report

    def rebuild(self, *, instance: str | None = None, on_progress: Progress | None = None) -> RebuildReport:
        """Bring an empty or restored database up to its archive. If it is interrupted, call it again."""
        from intakt.lifecycle.erasure import Erasure
        from intakt.privacy.redaction import Redaction
        from intakt.replay.rebuild import Rebuild

        with self._site.session() as db:

            def erase(tenant: str) -> None:
                Erasure(db, self._site.store, tenant).repeat_in_database()

            def redact(is_restored: bool, tenant: Tenant, entry: RedactionEntry) -> None:
                Redaction(db, self._site.store, tenant, entry).repeat(is_restored=is_restored)

            return Rebuild(db, self._site.store, erase, redact, on_progress or silent).run(instance)


def _ids(given: int | Sequence[int] | None) -> list[int] | None:
    return None if given is None else [given] if isinstance(given, int) else list(given)


def _moment(given: datetime | str | None) -> datetime | None:
    try:
        moment = datetime.fromisoformat(given) if isinstance(given, str) else given
    except ValueError:
        raise UsageError(f"{given!r} is not a time such as 2025-04-25 or 2025-04-25T13:00.") from None
    return moment and moment.astimezone()


def _share(given: str | int | None) -> tuple[int, int]:
    number, _, parts = str(1 if given is None else given).rpartition("/")
    if parts.isdecimal() and int(parts) and (not number or (number.isdecimal() and 1 <= int(number) <= int(parts))):
        return int(number or date.today().toordinal() % int(parts) + 1), int(parts)
    raise UsageError(f"{given!r} is not a share. Give the number of parts, such as 7, or one of them, such as 3/7.")
