"""Which of a delivery's values are masked, and the check that no mask has missed its field."""

from collections.abc import Collection

from intakt.db.statements import Connection
from intakt.errors import InputError, SchemaError
from intakt.ledger import catalog
from intakt.privacy import renaming
from intakt.privacy.parsings import Parsing
from intakt.privacy.rewriting import Left
from intakt.schema.dataset import Dataset, with_stored_masks
from intakt.schema.masks import Place, is_named, places_of
from intakt.schema.partition_folders import partition_values
from intakt.schema.spec import DatasetSpec


def places(db: Connection, parsing: Parsing) -> dict[str, list[Place]]:
    """By dataset. Empty if it has no mask."""
    targets = list(parsing.instructions.targets.values())
    tables = [] if parsing.source else [catalog.find_table(db, target.dataset) for target in targets]
    stored = {table.name: table.dataset for table in tables if table}
    specs = {
        t.dataset: with_stored_masks(stored[t.dataset], t.spec) if t.dataset in stored else t.spec for t in targets
    }
    found = places_in(db, specs, stored)
    for name, own in found.items() if parsing.instructions.is_replica else ():
        _check_table(db, parsing, name, own, stored[name].types if name in stored else ())
    for place in (place for own in found.values() for place in own):
        if any(is_named(place.steps[0], folder) for folder in partition_values(parsing.delivery.name)):
            raise InputError(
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


def check_fields(db: Connection, parsing: Parsing, left: Left) -> None:
    if cause := unmatched(db, parsing, left):
        raise renaming.RenamedFieldError(cause)


def unmatched(db: Connection, parsing: Parsing, left: Left) -> str | None:
    """Why a masked value may stand under another name in what is left."""
    return next(filter(None, (watch.suspicion(db, parsing, name) for name, watch in left.watches.items())), None)


def _check_table(db: Connection, parsing: Parsing, dataset: str, own: list[Place], stored: Collection[str]) -> None:
    fields = renaming.replica_fields(db, parsing, dataset, {place.steps[0] for place in own})
    met = {place.column for place in own if any(is_named(place.steps[0], field) for field in fields)}
    if fields and (lacking := sorted({place.column for place in own} - met - {*stored})):
        raise SchemaError(f"the source's table has no column {lacking[0]}, which {dataset} masks. Mend intakt.yaml.")
    (watch := renaming.watch_of_masks(own)).note_table(fields)
    check_fields(db, parsing, Left(watches={dataset: watch}))
