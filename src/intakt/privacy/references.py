"""Which datasets refer to which: by `references` in a declaration, or by a foreign key between their tables."""

import re
from collections.abc import Iterator, Mapping

from intakt.db.statements import Connection, Statements
from intakt.errors import UsageError
from intakt.ledger import catalog
from intakt.ledger.catalog import Tenant
from intakt.ledger.entries import Link
from intakt.privacy.matching import field_of, key_of
from intakt.schema.dataset import Dataset
from intakt.schema.spec import REFERENCE, DatasetSpec

SQL = Statements(__file__)


def links_to(db: Connection, tenant: Tenant, dataset: str, declared: Mapping[str, DatasetSpec]) -> list[Link]:
    """Those that lead to the dataset, directly or through others. `declared` is by each dataset's own name.

    A dataset that refers to itself names other subjects, such as a manager's staff, and those stay.
    """
    tables = [catalog.find_table(db, name, must_stand=False) for name in catalog.dataset_names(db)]
    stored = {table.name: table.dataset for table in tables if table}
    every = dict.fromkeys([*_declared(db, stored, declared), *_foreign_keys(db, stored)])
    others = {table.name for table in tables if table and table.tenant_id not in (None, tenant.id)}
    every = {each: None for each in every if each.dataset not in others}
    reached, found = {dataset}, dict[Link, None]()
    while more := [each for each in every if each.to in reached and each.dataset != dataset and each not in found]:
        found |= dict.fromkeys(more)
        reached.update(each.dataset for each in more)
    parents = {child: name for name, spec in declared.items() for child in (spec.children or {}).values()}
    parents |= {name: each.spec.parent for name, each in stored.items() if each.spec.parent}
    for link in found:
        if (parent := parents.get(link.dataset)) and link.to != parent:
            raise UsageError(
                f"{link.dataset} refers to {link.to}, but its items lie inside the records of {parent}, and cannot "
                "be forgotten by themselves. Take that reference away, or load the items as a dataset of their own."
            )
        if len(link.fields) != len(link.to_fields):
            raise UsageError(
                f"{link.dataset} refers to {link.to}, whose key is not one column. Name the column, like {link.to}(id)."
            )
    return [link for link in found if link.dataset not in parents]


def _declared(db: Connection, stored: Mapping[str, Dataset], declared: Mapping[str, DatasetSpec]) -> Iterator[Link]:
    specs = {name: dataset.spec for name, dataset in stored.items()} | dict(declared)
    datasets = {name: stored.get(name) or Dataset(name=name, spec=spec, columns=()) for name, spec in specs.items()}
    for name, spec in specs.items():
        for column, each in spec.columns.items():
            if each.references and (found := re.fullmatch(REFERENCE, each.references)):
                to = datasets.get(target := catalog.canonical_name(db, found[1]))
                if to is None:
                    raise UsageError(f"{name}.{column} references {target}, which is no dataset. Mend intakt.yaml.")
                fields = (field_of(to, found[2]),) if found[2] else key_of(to)
                own = field_of(datasets[name], column) if name in stored else (each.sources or [column])[0]
                yield from [Link(name, (own,), target, fields)] * (name != target)


def _foreign_keys(db: Connection, stored: Mapping[str, Dataset]) -> Iterator[Link]:
    for name, columns, to, to_columns in SQL.run(db, "foreign_keys").fetchall():
        pairs = [pair for pair in zip(columns, to_columns, strict=True) if pair[1] != "_tenant"]
        if name != to and all(own in stored[name].types and other in stored[to].types for own, other in pairs):
            fields = [(field_of(stored[name], own), field_of(stored[to], other)) for own, other in pairs]
            yield Link(name, tuple(each[0] for each in fields), to, tuple(each[1] for each in fields))
