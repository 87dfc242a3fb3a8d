"""Compares a replica's datasets with its source, whether it is followed or polled."""

from collections.abc import Collection, Iterator
from contextlib import closing
from functools import partial

from intakt.errors import SchemaError
from intakt.intake import cursors
from intakt.intake.replicas import dataset_of
from intakt.ledger import catalog
from intakt.ledger.catalog import Table
from intakt.parse.replica.shape import Shaper
from intakt.sources.comparison.datasets import Datasets
from intakt.sources.comparison.differences import Differences
from intakt.sources.replica.known import known_in
from intakt.sources.replica.polled import tables
from intakt.sources.replica.polled.capture import Capture
from intakt.sources.replica.postgres.cursors import SLOT
from intakt.sources.replica.settings import ReplicaSettings


def differences_from(
    source: ReplicaSettings, datasets: Datasets, only: Collection[str] | None
) -> Iterator[Differences]:
    stored, into = cursors.read(datasets.db, datasets.feed), datasets.instructions.into or ""
    known, dataset = known_in(stored), partial(dataset_of, datasets.db, into)

    def is_wanted(name: str) -> bool:
        return only is None or dataset(name) in only

    with closing(Capture(source, known, is_wanted, lambda: None)) as captured:
        tables.capture(into, captured, stored.get(SLOT))
        for name in filter(is_wanted, sorted({*captured.tables, *captured.problems})):
            found = _of_table(captured, name, datasets, dataset(name))
            found.faults += captured.problems.get(name, [])
            found.notices += captured.remarks
            captured.remarks = []
            yield found
    for name in filter(is_wanted, sorted(known.keys() - captured.present)):
        table = datasets.table(dataset(name))
        is_chosen = source.takes_table(known[name].schema, known[name].name)
        if table and is_chosen and catalog.record_count(datasets.db, table, datasets.feed.tenant):
            yield _unlike(table.name, f"{table.name} has records, and the source has no such table")


def _of_table(captured: Capture, name: str, datasets: Datasets, dataset: str) -> Differences:
    if name not in captured.tables:
        return Differences(dataset, is_compared=False)
    if not (table := datasets.table(dataset)):
        return _unlike(
            dataset, f"there is no dataset {dataset} for the source's table {captured.tables[name].known.name}"
        )
    if faults := list(_faults_of_shape(captured, name, datasets, table)):
        return _unlike(dataset, *faults)
    return tables.differences(captured, name, datasets, table)


def _faults_of_shape(captured: Capture, name: str, datasets: Datasets, table: Table) -> Iterator[str]:
    described, has = captured.tables[name].known.table, table.dataset
    try:
        needs = Shaper(datasets.db, datasets.feed.first_name).dataset(table.name, described, has)
    except SchemaError as error:
        yield str(error)
        return
    types = {column.name: column.sql_type for column in has.columns}
    for column in needs.columns:
        if column.name not in types:
            yield f"{table.name} lacks the source's column {column.source}"
        elif column.sql_type != types[column.name]:
            yield f"{table.name}.{column.name} is {types[column.name]}, and at the source {column.sql_type}"
    if set(needs.key) != set(has.key):
        yield f"the key of {table.name} is ({', '.join(has.key)}), and at the source ({', '.join(needs.key)})"


def _unlike(dataset: str, *faults: str) -> Differences:
    return Differences(dataset, faults=list(faults), is_compared=False)
