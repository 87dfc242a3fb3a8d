"""Numbers, times and values as a page shows them."""

import re
import textwrap
from datetime import UTC, datetime, timedelta
from decimal import Decimal

from markupsafe import Markup

from intakt.api.types import Outcome
from intakt.cron import Schedule
from intakt.exact_json import to_json

_FLAG = re.compile(r"(?<![\w-])--(?P<name>[a-z][a-z_-]+)(?: (?P<word>[^\s,;]*[^\s,;.]))?")
_REMEDY = re.compile(r"(?P<run>run )?`intakt jobs (?P<verb>retry|force|give-up) [0-9]+[^`]*`")
_EXAMPLE = re.compile(r"with (?:--|`)([a-z_-]+)`?, such as ([\w-]+)(?=\.(?: |$))")
_BUTTONS = {"retry": "Retry", "force": "Force", "give-up": "Give up"}
_NO_VALUES = ("or", "and", "to", "if", "for", "with", "in", "as", "so", "then", "is", "names", "counts")
_NOT_FOR_PAGES = re.compile(
    r"\[Errno -?\d+\] | See `intakt load --help`\.| \('[\w-]+' codec can't .*?\)(?=\.)|(?<= text) \([^()]*\)(?=\.)"
)
_SPANS = ((86400, "day"), (3600, "hour"), (60, "minute"))


def number(count: int | None) -> str:
    return "" if count is None else f"{count:,}"


def several(count: int, thing: str) -> str:
    plural = f"{thing[:-1]}ies" if thing.endswith("ry") else f"{thing}s"
    return f"{count:,} {thing if count == 1 else plural}"


def size(count: float) -> str:
    for unit in ("B", "kB", "MB", "GB"):
        if count < 1000:
            return f"{count:.{int(unit != 'B' and count < 10)}f} {unit}"
        count /= 1000
    return f"{count:,.1f} TB"


def span(length: timedelta | float) -> str:
    seconds = abs(length.total_seconds() if isinstance(length, timedelta) else length)
    for unit_seconds, unit in _SPANS:
        if seconds >= 2 * unit_seconds:
            return several(round(seconds / unit_seconds), unit)
    return f"{seconds:.{int(seconds < 10)}f} s"


def moment(time: datetime) -> str:
    return f"{time.astimezone(UTC):%Y-%m-%d %H:%M:%S} UTC"


def when(time: datetime | None) -> Markup:
    if time is None:
        return Markup('<span class="faint">never</span>')
    since = datetime.now(UTC) - time
    text = (
        "just now"
        if abs(since.total_seconds()) < 10
        else f"in {span(since)}"
        if since.days < 0
        else f"{span(since)} ago"
    )
    return Markup('<time datetime="{}" title="{}">{}</time>').format(time.isoformat(), moment(time), text)


def value(stored: object) -> str:
    """Every digit, and JSON as JSON."""
    if isinstance(stored, Decimal):
        return format(stored, "f")
    return str(stored) if isinstance(stored, str) or type(stored) is int else as_json(stored)


def as_json(stored: object) -> str:
    return to_json(stored).decode()


def prose(text: str | None, longest: int | None = None) -> Markup:
    """A message in a page's terms: a command line's flags become options, and commands are set as code."""
    text = _REMEDY.sub(lambda found: "use " * bool(found["run"]) + _BUTTONS[found["verb"]], text or "")
    text = _EXAMPLE.sub(r"with an option, such as --\1 \2", text).replace("load it again with --force", "use Force")
    parts = re.split(r"(`[^`]+`)", _NOT_FOR_PAGES.sub("", text))
    said = "".join(part if n % 2 else _FLAG.sub(_as_option, part) for n, part in enumerate(parts))
    said = textwrap.shorten(said, longest, placeholder="…") if longest else said
    parts = re.split(r"(`[^`]+`)", re.sub(r"^[a-z](?=[a-z']*[ ,:])", lambda first: first[0].upper(), said))
    code = Markup("<code>{}</code>").format
    return Markup().join(code(part.strip("`")) if n % 2 else part for n, part in enumerate(parts))


def _as_option(flag: re.Match[str]) -> str:
    name, word = flag["name"].replace("-", "_"), flag["word"] or ""
    if name == "force":
        return f"Force {word}".rstrip()
    if name == "option" and word:
        return f"`{word}`"
    return f"`{name}` {word}".rstrip() if not word or word in _NO_VALUES else f"`{name}={word}`"


def result(outcome: Outcome) -> str:
    """Such as `3 new, 1 changed`. Where an adapter makes many records of a row, the rows come first."""
    said = []
    for name, counts in outcome.datasets.items():
        parts = [f"{count:,} {what}" for what in ("new", "changed", "removed") if (count := getattr(counts, what))]
        parts += [f"{counts.unchanged:,} unchanged"] * bool(counts.unchanged and len(outcome.datasets) == 1)
        label = f"{plain(name.rpartition('.')[2])}: " * (len(outcome.datasets) > 1)
        said += [label + ", ".join(parts)] * bool(parts)
    rows = [f"{several(outcome.rows, 'row')} read"] * bool(len(outcome.datasets) > 1 and outcome.rows)
    return "; ".join(filter(None, [*rows, *(said or ["no record changed"]), outcome.skipped]))


def plain(name: str) -> str:
    return name.replace("_", " ")


def daily_time(schedule: Schedule) -> str | None:
    found = re.fullmatch(r"(\d+) (\d+) \* \* \*", schedule.cron)
    return f"{int(found[2]):02}:{int(found[1]):02}" if found else None


def schedule(given: Schedule) -> str:
    time = daily_time(given)
    return f"every day at {time} ({given.timezone})" if time else f"{given.cron} ({given.timezone})"


FILTERS = {
    each.__name__: each
    for each in (number, several, size, span, moment, when, value, prose, plain, daily_time, schedule, result)
}
