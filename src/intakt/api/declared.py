"""Which declaration holds for a dataset today, and for each of its children."""

from collections.abc import Iterator

from msgspec.structs import replace

from intakt import registry
from intakt.api.site import Site
from intakt.db.statements import Connection
from intakt.errors import SchemaError, UsageError
from intakt.intake.instructions import Instructions, Target
from intakt.ledger import catalog, registered
from intakt.schema.dataset import effective_spec
from intakt.schema.names import new_column_names
from intakt.schema.spec import FEED, DatasetSpec, checked

_FROM_PARENT = ("version", "partial", "delete_flag", "partition", "batched")


def declaration_of(db: Connection, site: Site, written: str, name: str) -> DatasetSpec | None:
    """One that was sent to the server takes the place of that in intakt.yaml."""
    return registered.spec_of(db, name) or site.config.datasets.get(written) or site.config.datasets.get(name)


def redeclared(site: Site, db: Connection, instructions: Instructions, reshaped: set[str]) -> Instructions:
    """A waiting job's instructions under today's declarations. `reshaped` have had a change of schema since."""
    if instructions.is_pipeline or instructions.is_replica:
        return instructions
    own = registry.create("adapter", instructions.adapter).datasets(instructions.into, instructions.options)
    targets = {written: target for written, target in instructions.targets.items() if not target.spec.parent}
    for written, target in list(targets.items()):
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
    return replace(instructions, targets=with_children(db, site, targets))


def with_children(db: Connection, site: Site, targets: dict[str, Target]) -> dict[str, Target]:
    found: dict[str, Target] = {}
    for written, target in targets.items():
        if parent := target.spec.parent:
            raise SchemaError(f"{target.dataset} takes the items of {parent}. Load them into that.")
        found[written] = target
        found |= _descendants(db, site, target, target, {each.dataset for each in (targets | found).values()})
    return found


def _descendants(
    db: Connection, site: Site, top: Target, parent: Target, taken: set[str]
) -> Iterator[tuple[str, Target]]:
    for written in (parent.spec.children or {}).values():
        name = catalog.canonical_name(db, written)
        if name in taken:
            raise UsageError(f"{name} is named twice as a child, or is its own. Give each array a dataset.")
        taken.add(name)
        stored = table.dataset if (table := catalog.find_table(db, name)) else None
        if stored and stored.spec.parent != top.dataset:
            raise SchemaError(f"{name} is there already, and is no child of {top.dataset}. Choose another name.")
        declared = declaration_of(db, site, written, name) or (stored.spec if stored else DatasetSpec())
        key = stored.key if stored else _key(top, parent, name)
        if declared.key not in (None, key) or any(getattr(declared, part) for part in _FROM_PARENT):
            raise UsageError(
                f"dataset {name}: a child is keyed by {', '.join(key)}, and changes with its parent. "
                "Leave out its key, version, partial updates, delete flag, partition and batches."
            )
        declared = replace(declared, key=key, mode="upsert", shared=top.spec.shared, parent=top.dataset)
        child = Target(name, effective_spec(name, stored, checked(name, declared), False), "upsert")
        yield written, child
        yield from _descendants(db, site, top, child, taken)


def _key(top: Target, parent: Target, name: str) -> tuple[str, ...]:
    """Such as orders_id and order_items_index."""
    above = [each for each in parent.spec.key or () if each != FEED]
    if parent is top:
        above = [f"{top.dataset.rpartition('.')[2]} {each}" for each in above]
    names = new_column_names([*above, f"{name.rpartition('.')[2]} index"], ())
    return *names.values(), *[FEED] * (FEED in (top.spec.key or ()))
