"""Changes a dataset's types, key or columns, and then writes what the archive has for the new schema.

All the work is done on staged tables: converting the stored rows, and every tenant's write, for the dataset and for
its children. Those tables are then exchanged for the present ones, and the writes take their numbers last.
"""

from collections import defaultdict
from collections.abc import Callable, Collection, Iterable, Mapping
from contextlib import ExitStack

from msgspec.structs import replace

from intakt.archive.archive import Archive
from intakt.archive.store import Store
from intakt.db.statements import Connection, Statements
from intakt.errors import SchemaError
from intakt.intake.instructions import Instructions, Target
from intakt.ledger import catalog, journal, registered, tables
from intakt.ledger.catalog import Table, Tenant
from intakt.ledger.conversion import Conversion
from intakt.ledger.entries import SchemaEntry, StyleUse
from intakt.ledger.exchange import Exchange
from intakt.ledger.producer import filled
from intakt.ledger.write import lock_dataset
from intakt.parse.contribution import Contribution
from intakt.parse.contributions import Contributions
from intakt.queue.outcome import Outcome
from intakt.replay.amend import Amendment
from intakt.replay.reread import Rereading, SchemaChange
from intakt.replay.schema_changes import refuse_if_derived, tenants_of
from intakt.schema.batch import POSITION
from intakt.schema.dataset import Dataset
from intakt.schema.nesting import with_parent_key
from intakt.schema.options import Options, Style

SQL = Statements(__file__)
NO_OPTIONS = Options()


def refill(
    db: Connection,
    store: Store,
    table: Table,
    dataset: Dataset,
    *,
    numbered: bool = True,
    previews: bool = False,
    merged: tuple[str, str] | None = None,
    options: Options = NO_OPTIONS,
    keeps_history: bool = True,
    redeclares: bool = False,
    retyped: Collection[str] = (),
    children: Mapping[str, Dataset] | None = None,
    is_masking: bool = False,
) -> list[Outcome]:
    """Give the dataset this definition, in one write for each tenant. Call it with the dataset locked.

    `merged` is a column that goes and the one that takes its values. With `redeclares`, the files are read under
    all of the new declaration, and otherwise each under its own. A `retyped` column gives up any native type.
    A caller that `previews` rolls back, and has then held up no reader. `children` are their new definitions.
    A replica takes no change but masks.
    """
    if not (is_masking and table.dataset.replica_of):
        refuse_if_derived(db, table)
    with ExitStack() as writes:
        exchange, seals = Exchange(db), list[Callable[[], Outcome]]()

        def write(conversion: Conversion, amendments: dict[Tenant, Amendment]) -> None:
            conversion.apply(exchange, writes_follow=True)
            registered.keep(db, conversion.table.name)
            for tenant, amendment in amendments.items():
                amendment.narrow_to_difference(conversion.table)
                seals.append(writes.enter_context(filled(db, tenant, amendment, numbered=numbered)))
            conversion.restore_users_columns()

        with ExitStack() as files:
            conversion, amendments = _plan(
                db, store, files, table, dataset, keeps_history, merged, options, redeclares, retyped
            )
            if previews:
                return [amendment.foreseen() for amendment in amendments.values()]
            write(conversion, amendments)
        for name in catalog.children_of(db, table.name):  # they follow the key's types, and the rows that now count
            lock_dataset(db, name)
            child = catalog.existing_table(db, name)
            child = child if numbered else tables.copy_for_preview(db, child)
            with ExitStack() as files:
                keyed = _keyed_like((children or {}).get(name, child.dataset), conversion.table.dataset)
                write(*_plan(db, store, files, child, keyed, keeps_history))
        exchange.complete()
        return [seal() for seal in seals][: len(amendments)]


def _plan(
    db: Connection,
    store: Store,
    files: ExitStack,
    table: Table,
    dataset: Dataset,
    keeps_history: bool,
    merged: tuple[str, str] | None = None,
    options: Options = NO_OPTIONS,
    redeclares: bool = False,
    retyped: Collection[str] = (),
) -> tuple[Conversion, dict[Tenant, Amendment]]:
    """Journal the change, convert the stored rows into `files`, and replay each tenant's deliveries."""
    _keep_family_keyed(db, table, dataset)
    old, last_write = table.dataset, SQL.value(db, "last_write_id", id=table.id)
    touched = {column.name for column in dataset.columns if column not in old.columns}
    touched |= (masked := {name for name, _ in dataset.spec.masks.items() - old.spec.masks.items()})
    retyped = {*retyped, *(name for name in masked if dataset.spec.masks[name] == "hash")}
    change = SchemaChange(dataset, touched, dataset.spec.mode != old.spec.mode, redeclares)
    assert dataset.spec.mode
    wanted = Instructions(targets={table.name: Target(table.name, dataset.spec, dataset.spec.mode)}, options=options)
    rereadings = {tenant: _rereading(db, store, tenant, wanted, change) for tenant in tenants_of(db, table.name)}
    for rereading in rereadings.values():
        dataset = replace(rereading.shape(table.name, dataset), spec=dataset.spec)
    for name in touched & old.types.keys():
        if dataset.types[name] == "text" != old.types[name]:
            dataset = dataset.with_column(replace(dataset.column(name), typed_until=last_write))
    contributions = [each for rereading in rereadings.values() for each in rereading.amended(last_write)]
    entry = SchemaEntry(
        dataset=table.name,
        action="convert" if keeps_history else "tear_down",
        definition=dataset,
        column=merged[0] if merged else "",
        to=merged[1] if merged else "",
        styles={name: _styles(contributions, table.name, name) for name in sorted(touched)},
        native_types={
            name: type_ for name, type_ in table.native_types.items() if name in dataset.types and name not in retyped
        },
    )
    conversion, amendments = Conversion(db, table, entry, files), {}
    for tenant, rereading in rereadings.items():
        journal.record(db, tenant, entry, [table.name])
        amendments[tenant] = Amendment(db, Archive(store, tenant.name), tenant, "schema", None, rereading)
        amendments[tenant].replay_ahead(conversion.table, last_write)
        _refuse_lost_deletions(amendments[tenant], old, dataset)
        if merged:
            _refuse_contradictions(amendments[tenant], merged)
    return conversion, amendments


def _keep_family_keyed(db: Connection, table: Table, wanted: Dataset) -> None:
    old, parent = table.dataset, table.dataset.spec.parent
    if parent and (wanted.key != old.key or _keyed_like(wanted, catalog.existing_table(db, parent).dataset) != wanted):
        raise SchemaError(f"the key of {old.name} follows that of {parent}. Change that one.")
    if wanted.key != old.key and (children := catalog.children_of(db, old.name)):
        raise SchemaError(
            f"{', '.join(children)} are keyed by {old.name}. Drop them, change the key, and then run "
            f"`intakt reparse --dataset {old.name}`, which fills them anew."
        )


def _keyed_like(child: Dataset, parent: Dataset) -> Dataset:
    child = replace(child, spec=with_parent_key(child.spec, parent))
    for name in child.key_columns:
        child = child.with_column(replace(child.column(name), type=str(child.declared(name).type)))
    return child


def _refuse_lost_deletions(amendment: Amendment, old: Dataset, new: Dataset) -> None:
    """A deletion needs only its key. Under another key it could name no record, and that record would be back."""
    for delivery, deletions in amendment.skipped_deletions() if old.key_columns != new.key_columns else ():
        for row in deletions.drop_nulls(old.key_columns).head(1).iter_rows(named=True):
            lacking = ", ".join(name for name in new.key_columns if row[name] is None)
            raise SchemaError(
                f"the deletion at position {row[POSITION]} of {delivery.name} has no {lacking}, so under that key its "
                "record would come back. Nothing was changed. Choose a key that deletions have too."
            )


def _refuse_contradictions(amendment: Amendment, merged: tuple[str, str]) -> None:
    other, name = merged
    if any(skip.reason == "ambiguous_field" and skip.column == name for skip in amendment.foreseen().skips):
        raise SchemaError(
            f"a row states both {name} and {other}, with two values, so one is not the other under a new name. "
            "Keep both, or use --drop-column."
        )


def _rereading(db: Connection, store: Store, tenant: Tenant, wanted: Instructions, change: SchemaChange) -> Rereading:
    deliveries = {id_ for each in Contributions(db, tenant, wanted.datasets) for id_ in each.readings}
    deliveries = set() if change.dataset.replica_of else deliveries  # nothing was chosen in reading those
    return Rereading(db, Archive(store, tenant.name), tenant, deliveries, wanted, change=change)


def _styles(contributions: Iterable[Contribution], dataset: str, column: str) -> list[StyleUse]:
    """The commonest comes first, and serves every delivery that the others do not name."""
    users: dict[Style, list[int]] = defaultdict(list)
    for each in contributions:
        if route := each.plans[dataset].routes.get(column):
            users[route.style] += each.readings
    ranked = sorted(users.items(), key=lambda use: -len(use[1]))
    return [StyleUse(style, ids if rank else []) for rank, (style, ids) in enumerate(ranked)]
