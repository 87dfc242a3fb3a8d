"""Asks only for the records that changed since the last pull, by a field that rises with each change."""

import re
from collections.abc import Iterator
from datetime import UTC, datetime, timedelta
from decimal import Decimal
from email.utils import parsedate_to_datetime
from typing import Any

from msgspec.structs import replace

from intakt.errors import InputError
from intakt.sources.http.page import NOWHERE, value_at
from intakt.sources.http.pull import Kept
from intakt.sources.http.request import Request, with_texts
from intakt.sources.http.settings import SINCE, HttpSettings

OVERLAP_SECONDS = 300
AHEAD_OF_UTC = timedelta(hours=14)
_PER_SECOND = {10: 1, 13: 1000}  # by the digits of a time since 1970
_ISO = re.compile(r"[0-9]{4}-[0-9]{2}-[0-9]{2}(?:([T ])[0-9]{2}:[0-9]{2}(:[0-9]{2})?([.,][0-9]+)?(.*))?")


def asking_since(source: HttpSettings, since: str | None) -> HttpSettings:
    """The source's settings with the parameter filled in. The first pull leaves it out, unless there is a `start`."""
    if not (incremental := source.incremental):
        return source
    text = _formatted(since, incremental.format) if since else incremental.start
    value = Decimal(text) if text and text.isdecimal() else text

    def filled(stated: str) -> Any:
        return stated if SINCE not in stated else value if stated == SINCE else text and stated.replace(SINCE, text)

    params, body = with_texts(source.params, filled), with_texts(source.body, filled)
    plain = replace(
        source, params=params, body=body, incremental=replace(incremental, param=incremental.param or SINCE)
    )
    request = Request.first_of(plain)
    if incremental.param and text:
        request = request.with_value(incremental.param, value)
    return replace(plain, url=request.url, params={}, body=request.body)


def next_since(source: HttpSettings, kept: list[Kept], since: str | None, began: float, ended: float) -> str | None:
    """A value below that of every change which this pull may not have seen."""
    assert source.incremental
    pages = [values for each in kept if (values := list(_values(source, each)))]
    if not pages:
        return since
    overlap, now = source.incremental.overlap, datetime.fromtimestamp(kept[-1].reply.moment("Date") or ended, UTC)
    times = [(time, text) for values in pages for text in values if (time := _time(text))]
    if times:
        # A record on an early page may have changed while the later ones were fetched.
        back = timedelta(seconds=ended - began + (OVERLAP_SECONDS if overlap is None else overlap))
        past = [
            (min(time, now) if _has_zone(text) else time, text) for time, text in times if time <= now + AHEAD_OF_UTC
        ]
        found = _written_like(max(past)[0] - back, max(past)[1]) if past else None
        return max(filter(None, (found, since)), key=lambda text: _time(text) or now, default=None)
    numbers = [[_number(source, text) for text in values] for values in pages]
    flat = [number for values in numbers for number in values]
    latest = max(flat if flat == sorted(flat) else numbers[0]) - (overlap or 0)
    return str(max(latest, _number(source, since) if since else latest))


def _values(source: HttpSettings, kept: Kept) -> Iterator[str]:
    assert source.incremental
    page, path = kept.page(), source.incremental.field
    records = page.at(page.records_path(source.records))
    values = [value_at(record, path) for record in records]
    if values and all(value is NOWHERE for value in values):
        fields = ", ".join(records[0]) if isinstance(records[0], dict) else "no fields"
        raise InputError(f"no record has the field {path} of `incremental`. Correct it; the first has {fields[:300]}.")
    return (str(value) for value in values if isinstance(value, str | Decimal) and value != "")


def _number(source: HttpSettings, text: str) -> Decimal:
    assert source.incremental
    if not re.fullmatch(r"-?[0-9]{1,40}(\.[0-9]{1,40})?", text):
        raise InputError(
            f"the field {source.incremental.field} of `incremental` has {text[:60]!r}, which is neither a number nor "
            "a time such as 2025-04-03T10:30:00Z. Choose another field."
        )
    return Decimal(text)


def _time(text: str) -> datetime | None:
    """One with no zone is taken as UTC, only to be compared and written again."""
    try:
        if (epoch := re.fullmatch(r"([12][0-9]{9}(?:[0-9]{3})?)(\.[0-9]+)?", text)) and text >= "12":
            return datetime.fromtimestamp(float(text) / _PER_SECOND[len(epoch[1])], UTC)
        time = datetime.fromisoformat(text) if _ISO.fullmatch(text) else parsedate_to_datetime(text)
    except ValueError:
        return None
    return time if time.tzinfo else time.replace(tzinfo=UTC)


def _has_zone(text: str) -> bool:
    return not (iso := _ISO.fullmatch(text)) or bool(iso[4])


def _written_like(time: datetime, example: str) -> str:
    if not (iso := _ISO.fullmatch(example)):
        unit = _PER_SECOND.get(len(example.partition(".")[0])) if example[:1].isdigit() and " " not in example else None
        return str(int(time.timestamp()) * unit) if unit else f"{time.astimezone(UTC):%Y-%m-%dT%H:%M:%SZ}"
    time = time.astimezone((_time(example) or time).tzinfo)
    if not iso[1]:
        return f"{time:%Y-%m-%d}"
    return (
        f"{time:%Y-%m-%d}{iso[1]}{time:%H:%M}"
        + f":{time:%S}" * bool(iso[2])
        + re.sub("[0-9]", "0", iso[3] or "")
        + iso[4]
    )


def _formatted(since: str, format_: str | None) -> str:
    if not format_ or not (time := _time(since)):
        return since
    unit = {"epoch": 1, "epoch_ms": 1000}.get(format_)
    return str(int(time.timestamp()) * unit) if unit else time.astimezone(UTC).strftime(format_)
