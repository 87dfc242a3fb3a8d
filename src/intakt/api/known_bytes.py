"""Tells a person who loads a known file with other options that it takes a re-parse."""

import codecs
import shlex
from typing import Any

import msgspec

from intakt.db.statements import Connection, Statements
from intakt.intake.instructions import DEFAULT_ADAPTER, Instructions
from intakt.ledger import catalog
from intakt.ledger.catalog import Tenant
from intakt.schema.options import Options, Style
from intakt.schema.types import MOMENTS, NUMBERS, base_type

SQL = Statements(__file__)
_NO_READING = ("repeats", "known_bytes", "max_unpacked_bytes", "protobuf_descriptor_file", "avro_schema_file")
_DEFAULTS = {"encoding": "utf-8", "short_rows": "skip"}


def other_reading(db: Connection, tenant: Tenant, original: int, instructions: Instructions) -> str | None:
    """What to do instead, if the original was not read as these instructions ask."""
    for each in instructions.targets.values():
        parent = each.spec.parent
        if parent and catalog.find_table(db, parent) and not catalog.find_table(db, each.dataset):
            return f"its bytes are loaded already. To fill {each.dataset}, run `intakt reparse --dataset {parent}`."
    if not (asked := _flat(instructions.options)):
        return None
    state, job, stored = SQL.run(db, "reading", delivery=original).fetchall()[0]
    used = _DEFAULTS | _flat(msgspec.convert(stored or {}, Options))
    other = {name: value for name, value in asked.items() if used.get(name) != value}
    if state == "written" and instructions.adapter == DEFAULT_ADAPTER and other.keys() & Style.__struct_fields__:
        styles = _styles(db, tenant, original, instructions)
        other = {name: value for name, value in other.items() if name not in styles or styles[name] - {value}}
    if not other:
        return None
    options = " ".join(f"--option {shlex.quote(f'{name}={_shown(value)}')}" for name, value in other.items())
    if state == "written":
        command = f"intakt reparse --delivery {original} {options}"
        return f"its bytes are loaded already, and were read with other options. To read them anew, run `{command}`."
    return f"its bytes wait in job {job}, with other options. To change those, run `intakt jobs retry {job} {options}`."


def _flat(options: Options) -> dict[str, Any]:
    given = msgspec.to_builtins(options)
    given |= given.pop("extra", {})
    if options.encoding:
        given["encoding"] = codecs.lookup(options.encoding).name.removesuffix("-sig")
    return {name: value for name, value in given.items() if name not in _NO_READING}


def _shown(value: Any) -> str:
    return "tab" if value == "\t" else str(value) if len(str(value)) <= 80 else "..."


def _styles(db: Connection, tenant: Tenant, delivery: int, instructions: Instructions) -> dict[str, set[Any]]:
    """For each choice about numbers and times, how the columns that it bears on were read."""
    from intakt.parse.contributions import Contributions  # imports polars, which a plain duplicate never needs

    standing = Contributions(db, tenant, instructions.datasets).with_deliveries([delivery])
    styles: dict[str, set[Any]] = {name: set() for name in Style.__struct_fields__}
    for plan in (plan for each in standing for plan in each.plans.values()):
        for column, route in plan.routes.items():
            type_ = base_type(plan.dataset.types[column])
            for name in ["decimal"] if type_ in NUMBERS else styles.keys() - {"decimal"} if type_ in MOMENTS else ():
                if type_ != "date" or name in ("date_order", "two_digit_years_from"):
                    styles[name].add(getattr(route.style, name))
    return styles
