"""Says in a few lines how a delivery was read: its layout, its columns' types, and each spelling that changed."""

import json
import re
from collections.abc import Iterator

import polars as pl

from intakt.schema.cast import cast
from intakt.schema.derived import DERIVED
from intakt.schema.names import NAME_BYTES
from intakt.schema.options import ONE_COLUMN, SPACES, Options
from intakt.schema.plan import Plan
from intakt.schema.profile import DatasetProfile
from intakt.schema.types import UNTYPED

SHOWN_COLUMNS = 40
SHOWN_CHANGES = 12
_DELIMITERS = {"\t": "split by tabs", SPACES: "split by runs of spaces", ONE_COLUMN: "one column"}
# These are the likeliest to be misread, so each is shown even if its column has another change.
_TELLING = ("negative", "exponent", "sure_thousands")


def summary(options: Options, plan: Plan, survey: DatasetProfile) -> list[str]:
    types = [f"{name} {type_}" for name, type_ in plan.dataset.types.items() if name in plan.routes]
    changes = [f"{column}: {', '.join(each)}" for column, each in _respellings(plan, survey).items()]
    return [
        f"read as {', '.join(_layout(options))}",
        f"columns: {', '.join(_first(types, SHOWN_COLUMNS))}",
        *_first(changes, SHOWN_CHANGES),
        *_unfolding(plan, survey),
    ]


def _unfolding(plan: Plan, survey: DatasetProfile) -> Iterator[str]:
    dataset, spec = plan.dataset, plan.dataset.spec
    arrays = {
        route.field: f"{dataset.name}_{column}"[:NAME_BYTES]
        for column, route in plan.routes.items()
        if route.field and dataset.types[column] == "jsonb" and "objects" in survey.profiles[route.field].traits
        if route.field not in (spec.children or ())
    }
    if arrays:
        likely = [name for name in dataset.types if name in ("id", f"{dataset.name.removesuffix('s')}_id")]
        key = "" if spec.parent else f"key: [{', '.join(dataset.key or likely[:1] or ['COLUMN'])}], "
        top = spec.parent or dataset.name
        named = [f"{_in_yaml(field)}: {name}" for field, name in ((spec.children or {}) | arrays).items()]
        yield (
            f"to give each array of objects a dataset, declare `datasets: {{{dataset.name}: {{{key}children: "
            f"{{{', '.join(named)}}}}}}}` in intakt.yaml, and run `intakt reparse --dataset {top}`"
        )


def _in_yaml(field: str) -> str:
    return field if re.fullmatch(r"\w+(\.\w+)*", field) else json.dumps(f'"{field}"')


def _layout(options: Options) -> Iterator[str]:
    yield str(options.format)
    if options.encoding:
        yield options.encoding
    if options.sheet:
        yield f"sheet {options.sheet!r}"
    if options.column_spans:
        yield "aligned with spaces"
    elif options.delimiter and options.format not in ("zip", "tar"):
        yield _DELIMITERS.get(options.delimiter, f"split by {options.delimiter!r}")
    if options.quotes == "backslash":
        yield "quotes escaped by a backslash"
    if options.header_line is not None:
        yield f"header on line {options.header_line}" if options.header_line else "no header"
    if options.unnamed_column in ("first", "last"):
        yield f"no name for the {options.unnamed_column} column"


def sample_values(plan: Plan, survey: DatasetProfile) -> dict[str, dict[str, str | None]]:
    """For each column, a text of every spelling that its field has, with the value that the plan makes of it."""
    samples = {}
    for column, route in plan.routes.items():
        if profile := survey.profiles.get(route.field or DERIVED + column):
            examples = [*filter(None, [profile.ambiguous_date]), *profile.shapes.values(), *profile.traits.values()]
            years = sorted(profile.short_years.items())
            texts = list(dict.fromkeys(each.text for each in (*examples, *(example for _, example in years))))
            values = cast(pl.Series(texts, dtype=pl.String), UNTYPED, plan.dataset.types[column], route.style).values
            samples[column] = dict(zip(texts, values, strict=True))
    return samples


def _respellings(plan: Plan, survey: DatasetProfile) -> dict[str, list[str]]:
    found = {}
    for column, values in sample_values(plan, survey).items():
        profile = survey.profiles[plan.routes[column].field or DERIVED + column]
        changed = [text for text, value in values.items() if value not in (None, text)]
        telling = [profile.traits[name].text for name in _TELLING if name in profile.traits]
        years = [example.text for _, example in sorted(profile.short_years.items())]
        if plan.dataset.types[column] not in ("text", "jsonb", "bytea") and changed:
            shown = dict.fromkeys([changed[0], *(text for text in (*telling, *years[-1:]) if text in changed)])
            found[column] = [f"{text!r} is {values[text]}" for text in shown]
    return found


def _first(items: list[str], count: int) -> list[str]:
    return items if len(items) <= count else [*items[:count], f"and {len(items) - count:,} more"]
