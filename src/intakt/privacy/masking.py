"""Which of a delivery's values are masked, and the check that no mask has missed its field."""

from intakt.db.statements import Connection
from intakt.errors import InputError, SchemaError
from intakt.intake.instructions import DEFAULT_ADAPTER
from intakt.ledger import catalog
from intakt.privacy import replica_files
from intakt.privacy.edits import Edit
from intakt.privacy.parsings import Parsing
from intakt.privacy.rewriting import Left
from intakt.schema.batch import PRESENT
from intakt.schema.dataset import Dataset, with_stored_masks
from intakt.schema.declaring import with_declared_columns
from intakt.schema.masks import Place, is_named, places_of
from intakt.schema.matching import ignored_fields, match_fields
from intakt.schema.names import normalised, snake_case
from intakt.schema.partition_folders import partition_values
from intakt.schema.spec import DatasetSpec
from intakt.schema.spellings import FREE_FORMS


class UnmatchedMaskError(InputError):
    """A masked value may stand where its mask does not reach."""


def places(db: Connection, parsing: Parsing) -> dict[str, list[Place]]:
    """By dataset. Empty if it has no mask."""
    targets = list(parsing.instructions.targets.values())
    tables = [] if parsing.source else [catalog.find_table(db, target.dataset) for target in targets]
    stored = {table.name: table.dataset for table in tables if table}
    specs = {
        t.dataset: with_stored_masks(stored[t.dataset], t.spec) if t.dataset in stored else t.spec for t in targets
    }
    found = places_in(db, specs, stored)
    if parsing.instructions.is_replica:
        tables_of = replica_files.described(parsing)
        for name, own in found.items():
            _check_table(name, own, [column.name for column in tables_of[name].columns], name in stored)
    for place in (place for own in found.values() for place in own):
        if any(is_named(place.steps[0], folder) for folder in partition_values(parsing.delivery.name)):
            raise UnmatchedMaskError(
                f"its folder's name gives {place.column}, and a name cannot be masked. Put that value into the file."
            )
    return found


def places_in(db: Connection, specs: dict[str, DatasetSpec], stored: dict[str, Dataset]) -> dict[str, list[Place]]:
    """`specs` are a family's. A child's values lie in the rows of the dataset at the top."""
    children = {name for spec in specs.values() for name in (spec.children or {}).values()}
    names = {written: catalog.canonical_name(db, written) for written in children}
    family = specs | {written: specs[name] for written, name in names.items() if name in specs}
    stored = stored | {written: stored[name] for written, name in names.items() if name in stored}
    found = {name: list(places_of(spec, name, family, stored)) for name, spec in specs.items() if not spec.parent}
    return {name: own for name, own in found.items() if own}


def check_fields(db: Connection, parsing: Parsing, edit: Edit, left: Left) -> None:
    """A delivery that lacks a masked column, and has a field that is new, may have it under that name.

    Messages and pages of JSON and its kin often lack a field. There, only a like name is a sign.
    """
    is_sparse = parsing.delivery.is_page and not left.formats.isdisjoint(FREE_FORMS)
    for name, own in edit.places.items():
        fields = _new_fields(db, parsing, name, sorted(left.fields - {PRESENT}))
        for place in (place for place in own if place.column not in left.masked):
            if rivals := [each for each in fields if not is_sparse or _is_like(place.steps[0], each)]:
                raise UnmatchedMaskError(
                    f"it has no field for the masked column {place.column}, and was not stored. If one of "
                    f"{', '.join(map(repr, rivals))} is that, declare it as the column's `source`; else declare each."
                )


def _new_fields(db: Connection, parsing: Parsing, name: str, fields: list[str]) -> list[str]:
    if parsing.source or parsing.instructions.adapter != DEFAULT_ADAPTER:
        return fields
    table = catalog.find_table(db, name)
    spec = next(each.spec for each in parsing.instructions.targets.values() if each.dataset == name)
    dataset = with_declared_columns(name, spec, table.dataset if table else None)
    return sorted(set(match_fields(fields, dataset).unmatched) - {spec.delete_flag or ""} - _unused(fields, dataset))


def _is_like(name: str, field: str) -> bool:
    """As `email` and `mail_address` are like `mail`."""
    shorter, longer = sorted(map(normalised, (name, field)), key=len)
    words = set(snake_case(name).split("_")) & set(snake_case(field).split("_"))
    return (len(shorter) > 2 and shorter in longer) or any(len(each) > 2 for each in words)


def _unused(fields: list[str], dataset: Dataset) -> set[str]:
    """Those that the dataset has met, and leaves out."""
    return ignored_fields(fields, dataset) | {each for each in fields if each in (dataset.spec.children or ())}


def _check_table(dataset: str, own: list[Place], fields: list[str], is_stored: bool) -> None:
    met = {place.column for place in own if any(is_named(place.steps[0], field) for field in fields)}
    if fields and not is_stored and (lacking := sorted({place.column for place in own} - met)):
        raise SchemaError(f"the source's table has no column {lacking[0]}, which {dataset} masks. Mend intakt.yaml.")
