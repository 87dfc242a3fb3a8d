"""Decides, once all values are known, how a delivery's fields become a dataset's columns."""

import re
from typing import Any

import msgspec
from msgspec import Struct
from msgspec.structs import replace

from intakt import limits
from intakt.errors import InputError, SchemaError
from intakt.schema.batching import UNITS
from intakt.schema.conventions import doubtful_thousands, settle_styles, with_century
from intakt.schema.dataset import Dataset, StoredColumn, check_same_identity
from intakt.schema.declaring import with_awaited_columns, with_column_names, with_declared_columns
from intakt.schema.derived import DERIVED, path_steps
from intakt.schema.inference import Context, facts_of, infer_type, standing_rivals
from intakt.schema.matching import ignored_fields, match_fields
from intakt.schema.memory import Memory, Tally
from intakt.schema.names import is_unnamed, new_column_names, spelled_like
from intakt.schema.nesting import absent_paths, unfolded_fields, with_parent_key
from intakt.schema.numbers import PLAIN
from intakt.schema.options import Options, Style
from intakt.schema.profile import DatasetProfile, Profile
from intakt.schema.spec import DatasetSpec
from intakt.schema.spellings import FREE_FORMS, joint_profile, spellings_of, with_renamed_fields
from intakt.schema.types import MOMENTS, NUMBERS, base_type

MESSAGE_COLUMNS = 400


class Route(Struct, frozen=True, omit_defaults=True):
    """What fills one column."""

    field: str | None
    """None for a derived column."""
    style: Style = Style()
    also: tuple[str, ...] = ()
    """Its other spellings, in files that were read with it."""


class Plan(Struct, kw_only=True, frozen=True, omit_defaults=True):
    """All that turns fields into records. The journal keeps it, so a replay decides nothing anew."""

    dataset: Dataset
    routes: dict[str, Route]
    dropped: dict[str, str]
    """Fields whose values are skips, with the reason."""
    notices: list[str]
    proofs: Tally = msgspec.field(default_factory=dict)
    """What its values showed of decimal marks and date orders."""
    conventions: dict[str, Any] = msgspec.field(default_factory=dict)
    """In a plan of format 10, the choices that its feed then knew."""
    table: str = ""
    """In a replica's delivery, the table that fills the dataset."""
    restates: bool = False
    """Whether that is a copy which gives every record a new revision, so that no earlier delivery counts any more."""

    def casts_like(self, other: "Plan") -> bool:
        return (self.dataset, self.routes, self.dropped) == (other.dataset, other.routes, other.dropped)


class Planner:
    def __init__(self, name: str, spec: DatasetSpec, survey: DatasetProfile, options: Options, memory: Memory):
        self._name, self._spec, self._survey = name, spec, survey
        self._options = replace(options, timezone=options.timezone or memory.guide("timezone"))
        # A constant is written in the declaration, whatever the habits of the file.
        self._constant_options = Options(decimal=".", timezone=self._options.timezone)
        self._memory = memory
        self._profiles: dict[str, Profile] = {}
        self._also: dict[str, tuple[str, ...]] = {}

    def plan(self, stored: Dataset | None, parent: Dataset | None = None) -> Plan:
        if parent:
            self._spec = with_parent_key(self._spec, parent)
        if stored:
            check_same_identity(stored, self._spec)
        self._notices: list[str] = []
        self._dropped: dict[str, str] = {}
        dataset, fields = self._match(with_declared_columns(self._name, self._spec, stored), stored)
        if not stored and not self._survey.rows and all(field.startswith(DERIVED) for field in self._profiles):
            dataset = with_awaited_columns(dataset)
        dataset = with_column_names(dataset, stored)
        self._check_needed_columns(dataset, fields)
        self._context = Context.of(self._profiles, self._options, self._memory)
        dataset = replace(dataset, columns=tuple(self._typed(column, dataset, fields) for column in dataset.columns))
        limits.check_columns(len(dataset.columns))
        _check_time_columns(dataset)
        routes, proofs = self._routes(dataset, fields)
        return Plan(dataset=dataset, routes=routes, dropped=self._dropped, proofs=proofs, notices=self._notices)

    def _routes(self, dataset: Dataset, fields: dict[str, str]) -> tuple[dict[str, Route], Tally]:
        """Return each column's route, and what the feed should remember."""
        types = dataset.types
        stated: dict[str, tuple[str, Profile]] = {}
        constant: dict[str, tuple[str, Profile]] = {}
        for column, field in fields.items():
            if field in self._survey.unexamined and (types[column] != "text" or not dataset.declared(column).type):
                raise SchemaError(
                    f"the field {field!r} fills {self._name}.{column}, so it cannot be declared as a column of its "
                    f"own. Declare it as the `source` of {column}, or give that another."
                )
            group = stated if dataset.declared(column).constant is None else constant
            group[_shown(field)] = types[column], self._profiles[field]
        styles, proofs = settle_styles(stated, self._options, self._memory)
        doubts = (doubtful_thousands(field, *stated[field], styles[field], self._options) for field in stated)
        self._notices += filter(None, doubts)
        styles |= settle_styles(constant, self._constant_options, Memory())[0]
        routes = {
            column: Route(
                None if field.startswith(DERIVED) else field,
                self._completed(styles[_shown(field)], dataset, column, field),
                self._also.get(field, ()),
            )
            for column, field in fields.items()
        }
        return routes, proofs

    def _completed(self, style: Style, dataset: Dataset, column: str, field: str) -> Style:
        """With the choices that only this field's values bear on."""
        profile, type_ = self._profiles[field], base_type(dataset.types[column])
        is_declared, is_message = dataset.declared(column).type is not None, self._options.message_columns is not None
        style = replace(
            style, drop_leading_zeros=is_declared, short_times=type_ in ("time", "timestamp", "timestamptz")
        )
        is_told = self._options.two_digit_years_from or self._memory.guide("two_digit_years_from")
        if type_ in MOMENTS and not is_told:
            return with_century(column, profile, style, may_ask=not is_message)
        if type_ not in NUMBERS:
            return style
        rivals = () if is_declared else standing_rivals(type_, facts_of(column, profile, self._context))
        doubted = {rival.spelling for rival in rivals}
        if "pair" in doubted and style.decimal == "," and not is_message:
            position, text = profile.traits["pair"]
            raise InputError(
                f"{text!r} in {_shown(field)!r} (position {position}) could be a number or a list. Give --decimal , if "
                f"it is a number, or run `intakt schema {self._name} --retype {column} text`."
            )
        refuses_codes = not doubted.isdisjoint(("exponent", "address"))
        return replace(style, negatives="negative" in profile.traits, refuses_codes=refuses_codes)

    def _match(self, dataset: Dataset, stored: Dataset | None) -> tuple[Dataset, dict[str, str]]:
        """Return the dataset with any new columns, and the field of each column that has one."""
        matches = match_fields(self._stated_fields(dataset), dataset)
        fields = {column: field for field, column in matches.columns.items()}
        fields |= {field.removeprefix(DERIVED): field for field in self._profiles if field.startswith(DERIVED)}
        self._drop(matches.ambiguous, "ambiguous_field", "match a column only loosely, and not alone")
        unknown = [field for field in matches.unmatched if self._profiles[field].values or not is_unnamed(field)]
        if not stored and self._survey.rows:
            for path in absent_paths([*(self._spec.children or ()), *self._spec.spread], self._profiles):
                self._notices.append(f"it has no {path!r} to unfold; check `children` and `spread` of {self._name}")
        unfolded = unfolded_fields(self._spec, unknown)
        unknown = [field for field in unknown if field not in unfolded]
        is_blank = self._is_blank(dataset, stored)
        if self._spec.new_fields == "evolve" or is_blank:
            if self._options.message_columns is not None:
                unknown = self._with_room(unknown, dataset)
            names = new_column_names(unknown, dataset.types)
            added = tuple(StoredColumn(name, "text", field, settled=False) for field, name in names.items())
            if added and (stored or not is_blank):
                self._notices.append(f"added to {self._name}: {', '.join(names.values())}")
            fields |= {name: field for field, name in names.items()}
            return replace(dataset, columns=dataset.columns + added), fields
        roots = {field for root in self._path_roots() for field in spelled_like(root, unknown)}
        unknown = [field for field in unknown if field not in roots]
        if unknown and self._spec.new_fields == "freeze":
            raise SchemaError(
                f"{self._name} is frozen, and has no column for {', '.join(map(repr, unknown))}. "
                "Declare each, list it under `ignore`, or change `new_fields`."
            )
        self._drop(unknown, "unknown_field", f"have no column in {self._name}")
        return dataset, fields

    def _with_room(self, unknown: list[str], dataset: Dataset) -> list[str]:
        """Messages with ever new field names must not stop their feed at the limit of columns."""
        room = max(MESSAGE_COLUMNS - len(dataset.columns), 0)
        if len(unknown) <= room:
            return unknown
        named = [*dataset.key_columns, dataset.spec.version, dataset.month, dataset.spec.batch_id_field]
        needed = {field for name in filter(None, named) for field in spelled_like(name, unknown)}
        fullest = sorted(unknown, key=lambda field: (field not in needed, -self._profiles[field].values))
        self._drop(fullest[room:], "unknown_field", f"find no room among the columns of {self._name}")
        return [field for field in unknown if field not in self._dropped]

    def _is_blank(self, dataset: Dataset, stored: Dataset | None) -> bool:
        """Whether no file and no declaration has yet said which fields there are."""
        awaited = (*stored.key, stored.spec.version, stored.spec.batch_id_field) if stored else ()
        filled = {name for name, c in self._spec.columns.items() if c.is_derived and not c.path}
        return all(c.name in filled or (c.name in awaited and not c.settled) for c in dataset.columns)

    def _stated_fields(self, dataset: Dataset) -> list[str]:
        """One name for each field that is not left out: the spelling that the dataset knows, or else the first."""
        self._profiles, self._also = dict(self._survey.profiles), {}
        stated = [field for field in self._profiles if not field.startswith(DERIVED)]
        together = self._survey.stated_together if self._options.format in FREE_FORMS else self._survey.layouts
        groups = with_renamed_fields(spellings_of(stated, together), dataset)
        ignored = ignored_fields(stated, dataset)
        known = {name for c in dataset.columns for name in (c.source, *dataset.fields_of(c.name), c.name)}
        names = []
        for group in (group for group in groups if ignored.isdisjoint(group)):
            exact = [field for field in group if field in known]
            if len(group) == 1 or len({*match_fields(exact, dataset).columns.values()}) > 1:
                names += group
                continue
            name = (exact or group)[0]
            self._profiles[name] = joint_profile([self._profiles[field] for field in group])
            self._also[name] = tuple(field for field in group if field != name)
            names.append(name)
        return names

    def _path_roots(self) -> list[str]:
        return [path_steps(column.path)[0] for column in self._spec.columns.values() if column.path]

    def _drop(self, fields: list[str], reason: str, because: str) -> None:
        if fields:
            self._dropped |= {spelling: reason for field in fields for spelling in (field, *self._also.get(field, ()))}
            self._notices.append(f"these fields {because}, so their values are skipped: {', '.join(map(repr, fields))}")

    def _check_needed_columns(self, dataset: Dataset, fields: dict[str, str]) -> None:
        absent = [column.name for column in dataset.columns if column.name not in fields]
        if not self._survey.rows or not absent:
            return
        if lacking := [name for name in dataset.key_columns if name in absent]:
            has = ", ".join(repr(field) for field in self._survey.profiles if not field.startswith(DERIVED))
            raise SchemaError(
                f"no single field matches the key column {', '.join(lacking)}. The fields are: {has or 'none'}. "
                "If one of them is the key, declare it as that column's `source`."
            )
        if not dataset.spec.partial:
            self._notices.append(f"not in the delivery, so NULL in its records: {', '.join(absent)}")

    def _typed(self, column: StoredColumn, dataset: Dataset, fields: dict[str, str]) -> StoredColumn:
        if column.settled or column.name not in fields:
            return column
        profile, declared = self._profiles[fields[column.name]], dataset.declared(column.name)
        if not all(re.match(PLAIN, value) or value in ("true", "false") for value in declared.allowed or ()):
            return replace(column, type="text", settled=True)  # whichever of them this file happens to hold
        context = self._context if declared.constant is None else Context.of({}, self._constant_options, Memory())
        facts = facts_of(column.name, profile, context, in_key=column.name in dataset.key)
        if column.name == dataset.spec.version:
            facts.add("version_column")
        type_, why_text = infer_type(profile, facts, context.options)
        if type_ == "text" and "version_column" in facts and (number := _looks_counted(profile)):
            raise SchemaError(
                f"the version column {column.name} would be text, in which 10 comes before 9, and it has {number!r}. "
                "Declare it numeric, so that other values are skips, or text if its values sort as they are written."
            )
        if why_text:
            self._notices.append(f"{column.name} is text because {why_text}")
        return replace(column, type=type_, settled=True) if type_ else column


def _check_time_columns(dataset: Dataset) -> None:
    if dataset.month and dataset.types[dataset.month] not in MOMENTS:
        raise SchemaError(f"{dataset.name} is partitioned by {dataset.month}. Declare it a date or timestamp.")
    for column in dataset.columns if dataset.spec.round_batch_id_field else ():
        if column.name != dataset.spec.batch_id_field or not column.settled:
            continue
        if base_type(column.type) not in (*MOMENTS, *NUMBERS):
            raise SchemaError(
                f"the batches of {dataset.name} round {column.name}, which is {column.type} and no time. "
                "Declare it a timestamptz, timestamp or date."
            )
        if column.type == "date" and dataset.spec.batch_interval % UNITS["days"]:
            raise SchemaError(f"{dataset.name}.{column.name} is a date, so its batches must be whole days long.")


def _looks_counted(profile: Profile) -> str | None:
    """A value such as 9, v9 or 1.9.0."""
    texts = (example.text for shape, example in profile.shapes.items() if shape != "padded")
    return next((text for text in texts if re.fullmatch(r"[vV]?[1-9][0-9]{0,3}(?:\.[0-9]+)*", text)), None)


def _shown(field: str) -> str:
    return field.replace(DERIVED, "column ")
