"""What a mapping may say."""

from collections.abc import Iterator
from typing import Annotated, Literal

from msgspec import Meta, Struct

from intakt.packs.dairy import model


class Part(Struct, kw_only=True, frozen=True, forbid_unknown_fields=True):
    pass


class Lookup(Part, kw_only=True, frozen=True):
    """A text for each row: taken from a column or an option, cut by `pattern`, and translated by `values`."""

    column: str | tuple[str, ...] = ()
    """The texts of several are joined by a semicolon."""
    option: str | None = None
    pattern: str | None = None
    values: dict[str, str] | None = None
    otherwise: str | None = None
    """For a text that `values` lacks. Without it, such a text is a skip."""
    blank: str | None = None

    @property
    def columns(self) -> tuple[str, ...]:
        return (self.column,) if isinstance(self.column, str) else self.column


Field = str | Lookup  # plain text names a column
Setting = str | Lookup  # plain text is the same for every row, and may hold an {option}


class Option(Part, kw_only=True, frozen=True):
    about: str
    choices: tuple[str, ...] = ()
    required: bool = True
    """Without an option that is not required, the readings that need it are skips."""
    default: str | None = None
    no_default_with: dict[str, str] = {}
    """Other options' values under which the default cannot be trusted."""


class Subject(Part, kw_only=True, frozen=True):
    number: Field | None = None
    born: Field | None = None
    official: Field | None = None
    id: Field | None = None
    """The source's own id for the animal."""
    group: Field | None = None
    lot: Field | None = None


class Observation(Part, kw_only=True, frozen=True):
    value: Field
    type: Setting
    context: Setting = "spot"
    unit: Setting | None = None
    body_site: Setting = "whole"
    sites: dict[str, str] | None = None
    """Repeats it for each body site, with the vendor's code for the site in place of `{site}`."""
    origin: Setting | None = None
    method: str | None = None
    part: Annotated[int, Meta(ge=1, le=1000)] = 1
    """Tells apart the readings of one type in one row."""
    skip: str | None = None


class Session(Part, kw_only=True, frozen=True):
    type: Setting
    end: Field | None = None
    device: Field | None = None
    original_id: Field | None = None
    since_previous: Field | None = None
    """As h:mm:ss. It shows that the export lacks her milking before this one."""


class Sample(Part, kw_only=True, frozen=True):
    material: Setting = "milk"
    when: Field | None = None
    vial: Field | None = None
    rack: Field | None = None
    rack_position: Field | None = None


class Event(Part, kw_only=True, frozen=True):
    type: Setting
    time: Field | None = None
    """Where it is not the row's. A row with a blank here has no such event."""
    outcome: Setting | None = None
    reason: Field | None = None
    method: Setting | None = None
    group_name: Field | None = None
    sire: Field | None = None
    remark: Field | None = None
    lactation_number: Field | None = None


class State(Part, kw_only=True, frozen=True):
    lactation_number: Field | None = None
    calved_on: Field | None = None
    days_in_milk: Field | None = None
    group_name: Field | None = None
    lactation_status: Field | None = None
    inseminated_on: Field | None = None


class Profile(Part, kw_only=True, frozen=True):
    number: Field | None = None
    official: Field | None = None
    birth_date: Field | None = None
    breed: Field | None = None
    sex: Field | None = None
    name: Field | None = None
    dam: Field | None = None
    sire: Field | None = None


class Join(Part, kw_only=True, frozen=True):
    """Other tables of the same load, whose columns are then known as `table.column`."""

    tables: tuple[str, ...]
    by: str


class Layout(Part, kw_only=True, frozen=True):
    """One table of some versions of an export."""

    versions: tuple[str, ...]
    table: str | None = None
    requires: tuple[str, ...] = ()
    aliases: dict[str, str] = {}
    join: Join | None = None
    subject: Subject | None = None
    """None for a table that others only join."""
    time: Field | tuple[Field, ...] | None = None
    end: Field | None = None
    """For a table with no session of its own. It helps to place the row in time."""
    id: Field | None = None
    """The source's id for the row. Without one, a row is known by its subject, its time and `key`."""
    key: tuple[str, ...] = ()
    told_apart_by: tuple[str, ...] = ()
    keeps_repeats: bool = False
    """Whether rows that `told_apart_by` cannot tell apart are parts too."""
    deleted: Field | None = None
    origin: Setting = "unknown"
    row_origin: Field | None = None
    method: str | None = None
    session: Session | None = None
    session_of: str | None = None
    """The table whose row with the same id is this one's session."""
    sample: Sample | None = None
    observations: tuple[Observation, ...] = ()
    event: Event | tuple[Event, ...] = ()
    state: State | None = None
    profile: Profile | None = None
    unused: dict[str, tuple[str, ...]] = {}
    """Columns by the reason for leaving them out. `*` and `?` match as in file names."""

    @property
    def events(self) -> tuple[Event, ...]:
        return self.event if isinstance(self.event, tuple) else (self.event,)

    @property
    def has_milkings(self) -> bool:
        """Whether a row may be one of the milkings that an animal's daily yield sums."""
        return bool(self.subject and not (self.subject.group or self.subject.lot)) and any(
            all(isinstance(v := getattr(each, name), Lookup) or v in fit for name, fit in model.WHOLE_MILKING.items())
            for each in self.observations
        )

    @property
    def is_lot(self) -> bool:
        return bool(self.subject and self.subject.lot)

    @property
    def label(self) -> str:
        return " ".join(filter(None, ("/".join(self.versions), self.table)))


class Mapping(Part, kw_only=True, frozen=True):
    source: str
    layouts: tuple[Layout, ...]
    options: dict[str, Option] = {}
    missing: tuple[str, ...] = ()
    date_order: Literal["dmy", "mdy", "ymd"] | None = None
    """For a file whose dates do not show it."""
    header_rows: Literal[1, 2] = 1

    @property
    def datasets(self) -> list[str]:
        """Those that it writes beside the ones that every adapter does."""
        needs: dict[str, list[object]] = {
            model.SESSIONS: [layout.session for layout in self.layouts],
            model.SAMPLES: [layout.sample for layout in self.layouts],
            model.LOTS: [layout.is_lot for layout in self.layouts],
            model.STATED_EVENTS: [layout.event for layout in self.layouts],
            model.STATES: [layout.state for layout in self.layouts],
        }
        return [dataset for dataset, parts in needs.items() if any(parts)]


_SETTINGS = {"type", "context", "unit", "body_site", "origin", "material", "outcome", "method"}
_NAMES = {"versions", "table", "aliases", "tables", "sites", "part", "skip", "session_of", "unused", "keeps_repeats"}


def lookups_in(part: object) -> Iterator[Lookup]:
    """Every use of a column or an option in a part of a mapping."""
    if isinstance(part, Lookup):
        yield part
    elif isinstance(part, str):
        yield Lookup(column=part)
    elif isinstance(part, tuple):
        for each in part:
            yield from lookups_in(each)
    elif isinstance(part, Part):
        for name in part.__struct_fields__:
            value = getattr(part, name)
            if name not in _NAMES and not (name in _SETTINGS and isinstance(value, str)):
                yield from lookups_in(value)


def columns_in(part: object) -> list[str]:
    return list(dict.fromkeys(column for lookup in lookups_in(part) for column in lookup.columns))
