"""Notices that a source may have renamed a field which is masked, or by which forgotten subjects are recognised."""

from collections.abc import Collection, Mapping

from intakt.db.statements import Connection
from intakt.errors import InputError
from intakt.intake.instructions import DEFAULT_ADAPTER
from intakt.ledger import catalog
from intakt.privacy import replica_files
from intakt.privacy.parsings import Parsing
from intakt.schema.batch import PRESENT
from intakt.schema.declaring import with_declared_columns
from intakt.schema.masks import is_named
from intakt.schema.matching import ignored_fields, match_fields
from intakt.schema.names import normalised, snake_case
from intakt.schema.spec import DatasetSpec
from intakt.schema.spellings import FREE_FORMS


class RenamedFieldError(InputError):
    def __init__(self, cause: str) -> None:
        super().__init__(f"it was not stored, since it {cause}.")


def suspicion(
    db: Connection,
    parsing: Parsing,
    dataset: str,
    lacking: Mapping[str, str],
    fields: Collection[str],
    formats: Collection[str | None] = (),
) -> str | None:
    """`lacking` says what each field is that the delivery should have had. It may be one of its new `fields`.

    Messages, pages and a program's records often lack a field. There, only a like name is a sign.
    """
    is_sparse = "records" in formats or (parsing.delivery.is_page and not set(formats).isdisjoint(FREE_FORMS))
    new = _new_fields(db, parsing, dataset, sorted({*fields} - {PRESENT})) if lacking else []
    for name, role in lacking.items():
        if rivals := [each for each in new if not is_sparse or _is_like(name, each)]:
            return (
                f"has no field for {role}. If one of {', '.join(map(repr, rivals))} is that, declare it as the "
                "column's `source`; else declare each"
            )
    return None


def replica_fields(db: Connection, parsing: Parsing, dataset: str, guarded: Collection[str]) -> list[str]:
    """The columns of the source's table. Refuse one of `guarded` that has given its name to another column."""
    columns, table = replica_files.described(parsing)[dataset].columns, catalog.find_table(db, dataset)
    was = {each.source_id: each.source or "" for each in table.dataset.columns if each.source_id} if table else {}
    for each in (each for each in columns if each.id in was and each.name in was.values()):
        if was[each.id] in guarded and each.name not in guarded:
            raise RenamedFieldError(
                f"gives {was[each.id]} of {dataset} the name of {each.name}. Declare both names as its `source`"
            )
    return [each.name for each in columns]


def _new_fields(db: Connection, parsing: Parsing, name: str, fields: list[str]) -> list[str]:
    is_replica = parsing.instructions.is_replica
    if parsing.source or (parsing.instructions.adapter != DEFAULT_ADAPTER and not is_replica):
        return fields
    table = catalog.find_table(db, name)
    spec = next((each.spec for each in parsing.instructions.targets.values() if each.dataset == name), DatasetSpec())
    if is_replica:
        known = [*spec.columns, *(each.source or "" for each in (table.dataset.columns if table else ()))]
        return [each for each in fields if not any(is_named(other, each) for other in known)]
    dataset = with_declared_columns(name, spec, table.dataset if table else None)
    unused = ignored_fields(fields, dataset) | {*(spec.children or ()), spec.delete_flag}
    return [each for each in match_fields(fields, dataset).unmatched if each not in unused]


def _is_like(name: str, field: str) -> bool:
    """As `email` and `mail_address` are like `mail`."""
    shorter, longer = sorted(map(normalised, (name, field)), key=len)
    words = set(snake_case(name).split("_")) & set(snake_case(field).split("_"))
    return (len(shorter) > 2 and shorter in longer) or any(len(each) > 2 for each in words)
