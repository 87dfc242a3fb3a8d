"""What an organisation types in or uploads: small deliveries in a feed of its own."""

from collections.abc import Mapping, Sequence
from typing import Any

from intakt.api.inputs import inputs_of
from intakt.api.load import Load, Request
from intakt.api.report import LoadError, LoadReport
from intakt.api.site import AtSite
from intakt.db.failures import translate_errors
from intakt.errors import UsageError
from intakt.exact_json import to_json
from intakt.ledger.edits import own_feed
from intakt.queue.outcome import SkipCount
from intakt.queue.progress import silent
from intakt.schema.names import label
from intakt.schema.options import parse_options

Entries = Mapping[str, Any] | Sequence[Mapping[str, Any]]


class EntriesApi(AtSite):
    def enter(
        self,
        records: Entries | Any,
        into: str | None = None,
        *,
        by: str,
        adapter: str | None = None,
        tenant: str | None = None,
        name: str | None = None,
        options: Mapping[str, object] | None = None,
    ) -> LoadReport:
        """Add or replace records as the organisation `by`: a dict, a list of them, or a file as `load` takes one.

        It is one write of kind `app_edit`. Raise LoadError if it would change a record that another feed stated, or
        if any typed-in value cannot be taken.
        """
        typed = _typed(records)
        with translate_errors():
            inputs = inputs_of(records, name) if typed is None else inputs_of(_lines(typed), name or "entry.jsonl")
        request = Request(
            into=into,
            adapter=adapter or "entries",
            tenant=tenant,
            feed=own_feed(label("organisation", by)),
            options=parse_options({**(options or {}), **({} if typed is None else {"format": "jsonl"})}),
            together=True,
            strict=typed is not None,
            is_entry=typed is not None,
        )
        (report,) = Load(self._site, request, silent).run(inputs)
        if typed is not None:
            report.file = name or "entry"
        if report.error and report.skips and typed is not None:
            report.error = f"nothing was entered: {'; '.join(map(_fault, report.skips))}. Mend that, and send it again."
        if report.error:
            raise LoadError([report])
        return report

    def cancel(
        self,
        records: Entries,
        into: str | None = None,
        *,
        by: str,
        adapter: str | None = None,
        tenant: str | None = None,
        options: Mapping[str, object] | None = None,
    ) -> LoadReport:
        """Remove records that the organisation entered. Each dict needs only the fields of its key."""
        if (typed := _typed(records)) is None:
            raise UsageError("name the records to cancel as dicts. To delete an upload, use `withdraw`.")
        deletions = [{**record, "_deleted": True} for record in typed]
        return self.enter(
            deletions, into, by=by, adapter=adapter, tenant=tenant, name="cancellation.jsonl", options=options
        )


def _fault(skip: SkipCount) -> str:
    value = f" ({skip.column} {skip.text!r})" if skip.column and skip.text else f" ({skip.column})" * bool(skip.column)
    return f"entry {skip.position}: {skip.reason.replace('_', ' ')}{value}"


def _typed(records: Any) -> Sequence[Mapping[str, Any]] | None:
    listed = [records] if isinstance(records, Mapping) else records
    is_typed = isinstance(listed, list | tuple) and listed and all(isinstance(each, Mapping) for each in listed)
    return listed if is_typed else None


def _lines(records: Sequence[Mapping[str, Any]]) -> bytes:
    try:
        return b"".join(to_json(dict(record)) + b"\n" for record in records)
    except (TypeError, ValueError) as error:
        raise UsageError(
            f"an entry has no JSON form: {error}. Give text, numbers, booleans, dates and times."
        ) from None
