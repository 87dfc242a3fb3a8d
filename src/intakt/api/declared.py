"""Which declaration holds for a dataset today."""

from msgspec.structs import replace

from intakt import registry
from intakt.api.site import Site
from intakt.db.statements import Connection
from intakt.intake.instructions import Instructions, Target
from intakt.ledger import catalog, registered
from intakt.schema.dataset import effective_spec
from intakt.schema.spec import DatasetSpec, checked


def declaration_of(db: Connection, site: Site, written: str, name: str) -> DatasetSpec | None:
    """One that was sent to the server takes the place of that in intakt.yaml."""
    return registered.spec_of(db, name) or site.config.datasets.get(written) or site.config.datasets.get(name)


def redeclared(site: Site, db: Connection, instructions: Instructions, reshaped: set[str]) -> Instructions:
    """A waiting job's instructions under today's declarations. `reshaped` have had a change of schema since."""
    if instructions.is_pipeline or instructions.is_replica:
        return instructions
    own = registry.create("adapter", instructions.adapter).datasets(instructions.into, instructions.options)
    targets = dict(instructions.targets)
    for written, target in instructions.targets.items():
        name, table = target.dataset, catalog.find_table(db, target.dataset)
        declared = None if own.get(written) else declaration_of(db, site, written, name)
        if declared is None and name not in reshaped:
            continue
        if declared and not table:  # what the job was told by flags is nowhere else
            kept = [part for part in ("key", "mode", "version") if getattr(declared, part) is None and not declared.key]
            declared = replace(declared, **{part: getattr(target.spec, part) for part in kept})
        stored, is_shared = table.dataset if table else None, bool(target.spec.shared)
        spec = effective_spec(name, stored, declared and checked(name, declared), is_shared)
        assert spec.mode
        is_for_this_job = target.mode != target.spec.mode and spec.key
        targets[written] = Target(name, spec, target.mode if is_for_this_job else spec.mode)
    return replace(instructions, targets=targets)
