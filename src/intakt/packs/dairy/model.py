"""The datasets that adapters write. A step declares its own beside its code."""

from collections.abc import Mapping

from intakt.plugin import Column, DatasetSpec, Partition

OBSERVATIONS = "dairy.observations"
SKIPS = "dairy.skips"
SESSIONS = "dairy.sessions"
SAMPLES = "dairy.samples"
LOTS = "dairy.lots"
STATED_EVENTS = "dairy.stated_events"
STATES = "dairy.states"
PROFILES = "dairy.profiles"
RESOURCES = "dairy.resources"

FARM_BUCKETS = 8
SUBJECT_KINDS = ("animal", "group", "lot")
ORIGINS = ("sensor", "operator", "lab", "computed", "unknown")
SESSION_TYPES = ("milking", "weighing", "feeding", "sampling")
EVENT_TYPES = (
    "birth", "calving", "abortion", "heat", "insemination", "pregnancy_check", "do_not_breed", "dry_off", "health",
    "treatment", "arrival", "exit", "group_join", "group_leave", "group_member",
)  # fmt: skip
PROFILE_ATTRIBUTES = ("identifier", "birth_date", "breed", "sex", "name", "dam", "sire")

RECORD = ("source", "source_record_key")
"""Starts every key. What a source says of one of its records replaces all that it said of it before."""
PART = (*RECORD, "part")
"""`part` counts from 1 the things of one kind that a source record holds."""
MEASURE = ("type", "context", "body_site")
WHOLE_MILKING = {"type": ["milk_yield"], "context": ["milking_total"], "body_site": ["whole"]}
"""The measure that a daily yield sums, as a lookup takes it."""
_RECORD = dict.fromkeys(RECORD, "text")
_PART = {**_RECORD, "part": "smallint"}
_MEASURE = dict.fromkeys(MEASURE, "text")
_SUBJECT = {"subject_kind": "text", "subject": "text"}


def farm_dataset(key: tuple[str, ...], columns: Mapping[str, str | Column], month: str | None = None) -> DatasetSpec:
    """A dataset that all farms share. A column is its type, or its whole declaration."""
    return DatasetSpec(
        key=key,
        columns={name: Column(type=c) if isinstance(c, str) else c for name, c in columns.items()},
        new_fields="freeze",
        shared=True,
        partition=Partition(month=month, tenant_buckets=FARM_BUCKETS),
    )


def _one_of(*allowed: str, required: bool = False) -> Column:
    return Column(type="text", allowed=allowed, required=required)


def _dated(instant: str) -> dict[str, str]:
    """`day` is the farm's own. Where the source gives no time of day, the instant is the start of that day."""
    return {instant: "timestamptz", "day": "date", "time_known": "boolean"}


INSTANTS = {
    OBSERVATIONS: "observed_at",
    SKIPS: "observed_at",
    SESSIONS: "started_at",
    SAMPLES: "taken_at",
    LOTS: "made_at",
    STATED_EVENTS: "occurred_at",
    STATES: "stated_at",
}

SPECS = {
    OBSERVATIONS: farm_dataset(
        (*PART, *MEASURE),
        {
            **_PART,
            **_MEASURE,
            **_SUBJECT,
            **_dated("observed_at"),
            "origin": "text",
            "number": "numeric",
            "category": "text",
            "flag": "boolean",
            "comparator": "text",  # with `bound` and no `number`, so that a censored reading enters no average
            "bound": "numeric",
            "seconds": "integer",  # the length of the period, for a total whose context leaves it open
            "session": "text",  # these two hold a source_record_key of the same source
            "sample": "text",
            "type_version": "smallint",
            "method": "text",
            "method_version": "smallint",
            "derivation": "jsonb",
        },
        month="observed_at",
    ),
    SKIPS: farm_dataset(
        (*PART, *MEASURE),
        {
            **_PART,
            **_MEASURE,
            **_SUBJECT,
            **_dated("observed_at"),
            "reason": "text",
            "earliest_day": "date",
            "latest_day": "date",
        },
    ),
    SESSIONS: farm_dataset(
        RECORD,
        {
            **_RECORD,
            "type": _one_of(*SESSION_TYPES, required=True),
            **_SUBJECT,
            **_dated("started_at"),
            "ended_at": "timestamptz",
            "device": "text",
            "origin": _one_of(*ORIGINS),
            "original_id": "text",  # its id in the system that made it, where another passed it on
            "previous_at": "timestamptz",
            "previous_day": "date",
        },
        month="started_at",
    ),
    SAMPLES: farm_dataset(
        PART,
        {
            **_PART,
            "material": _one_of("milk", "blood", "urine", "tissue", required=True),
            **_SUBJECT,
            **_dated("taken_at"),
            "session": "text",
            "vial": "text",
            "rack": "text",
            "rack_position": "text",
        },
    ),
    LOTS: farm_dataset(
        RECORD, {**_RECORD, "subject": "text", "material": _one_of("milk", "feed", required=True), **_dated("made_at")}
    ),
    STATED_EVENTS: farm_dataset(
        PART,
        {
            **_PART,
            "type": _one_of(*EVENT_TYPES, required=True),
            **_SUBJECT,
            **_dated("occurred_at"),
            "origin": _one_of(*ORIGINS),
            "outcome": "text",
            "reason": "text",
            "method": "text",
            "body_site": "text",
            "lactation_number": "integer",
            "group_name": "text",
            "sire": "text",
            "remark": "text",
        },
    ),
    STATES: farm_dataset(
        RECORD,
        {
            **_RECORD,
            "subject": "text",
            **_dated("stated_at"),
            "lactation_number": Column(type="integer", min="0", max="25"),
            "calved_on": "date",
            "calving_basis": _one_of("stated", "days_in_milk"),
            "group_name": "text",
            "lactation_status": _one_of("heifer", "lactating", "dry"),
            "inseminated_on": "date",
        },
    ),
    PROFILES: farm_dataset(
        (*RECORD, "attribute", "value"),
        {**_RECORD, "attribute": _one_of(*PROFILE_ATTRIBUTES), "value": "text", "subject": "text", "day": "date"},
    ),
    RESOURCES: farm_dataset(RECORD, {**_RECORD, "modified_at": "timestamptz"}),
}


def datasets(*names: str) -> dict[str, DatasetSpec]:
    """What an adapter declares: those that every adapter writes, and these. Each one costs every write some time."""
    return {name: SPECS[name] for name in (OBSERVATIONS, SKIPS, PROFILES, *names)}


OPTIONS = ("source", "milk_density", "ketone_unit", "ketone_material", "body_condition_scale")
"""Those that every adapter takes."""
