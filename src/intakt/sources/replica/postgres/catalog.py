"""The source's tables, with all that tells whether their rows have changed in a way that the log does not show."""

import time
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from functools import partial

import msgspec
from msgspec import Struct

from intakt.db.statements import Connection, Statements
from intakt.errors import UsageError
from intakt.formats.replica.file import Column, Table
from intakt.sources.replica.known import Names
from intakt.sources.replica.postgres.session import has_raw_text
from intakt.sources.replica.settings import ReplicaSettings, table_names

SQL = Statements(__file__)
OLDEST_SERVER, SENDS_GENERATED_COLUMNS = 140000, 180000
TRUSTED_SECONDS = 30
ALL, INSERTS = "all", "inserts"
"""What a publication sends. One that asked for updates of a table with no replica identity would make them fail."""


class Leaf(Struct, frozen=True, array_like=True):
    """A relation that holds rows: the table itself, or one of its partitions."""

    oid: int
    schema: str
    name: str
    file: int
    stamp: int
    """Changes with any of its columns' entries in the catalog."""
    columns: tuple[str, ...]
    """In their order."""
    published: dict[str, int]
    """For ALL or INSERTS, the id of its entry in that publication."""


class SourceTable(Struct, kw_only=True, frozen=True):
    schema: str
    name: str
    table: Table
    listed: tuple[str, ...]
    """The names of all its columns, also of those that are left out."""
    types: tuple[tuple[int, int], ...]
    """Each column's type and modifier, as the log names them."""
    spelling: str
    """Changes with all by which its values print: the labels and attributes of its types, and the names of objects."""
    naming: dict[int, str] = {}
    """By place, the columns whose values name objects: a type such as `regclass`, or nothing if that is only a part."""
    unsent: tuple[str, ...] = ()
    """The generated columns that the log lacks."""
    has_raw_text: bool = False
    """An SQL_ASCII database takes any bytes for text."""
    sends: str
    leaves: tuple[Leaf, ...]

    @property
    def label(self) -> str:
        return self.name if self.schema == "public" else f"{self.schema}.{self.name}"

    @property
    def is_published(self) -> bool:
        return all(leaf.published.keys() == {self.sends} for leaf in self.leaves)

    def follows_from(self, earlier: "SourceTable") -> bool:
        """Whether the log has every change to its rows since then.

        A new file alone comes of TRUNCATE or VACUUM FULL. With a changed column, it may be a new type's USING.
        """
        if (self.table, self.types, self.spelling) != (earlier.table, earlier.types, earlier.spelling):
            return False
        return (self.sends, len(self.leaves)) == (earlier.sends, len(earlier.leaves)) and all(
            (now.oid, now.published) == (then.oid, then.published)
            and (now.file == then.file or now.stamp == then.stamp)
            for now, then in zip(self.leaves, earlier.leaves, strict=True)
        )


@dataclass
class Catalog:
    tables: dict[str, SourceTable] = field(default_factory=dict)
    """By their names in a delivery."""
    obstacles: dict[str, str] = field(default_factory=dict)
    """By the same names, why a chosen table cannot be followed. Such a one is not among `tables`."""
    remarks: list[str] = field(default_factory=list)


class _Column(Struct, array_like=True):
    name: str
    number: int
    type: int
    modifier: int
    generated: str
    declared: str
    built_in: str | None
    spelling: str
    naming: str | None


class _Leaf(Struct, array_like=True):
    leaf: Leaf
    is_logged: bool
    is_full: bool
    identity: list[str]
    is_bare_index: bool
    is_owned: bool
    unreadable: list[str]
    hides_rows: bool


class _Relation(Struct, array_like=True):
    oid: int
    schema: str
    name: str
    kind: str
    primary_key: list[str]
    columns: list[_Column]
    leaves: list[_Leaf]


def read(
    db: Connection, source: ReplicaSettings, publication: str, into: str, given: Names, *, is_polled: bool = False
) -> Catalog:
    """`into` is left out where the source is itself a database of Intakt's, or a replica could follow itself."""
    if db.info.server_version < OLDEST_SERVER:
        raise UsageError(
            "its source is older than PostgreSQL 14. Upgrade that, or pull its tables by `type: database`."
        )
    listed = SQL.run(db, "relations", into=into).fetchall()
    source.refuse_idle_table_exclusions([(schema, name) for _, schema, name in listed])
    chosen = [oid for oid, schema, name in listed if source.takes_table(schema, name)]
    found = SQL.value(db, "describe", oids=chosen, all=publication, inserts=f"{publication}_{INSERTS}")
    relations = msgspec.json.decode(found, type=list[_Relation])
    source.refuse_idle_exclusions((each.schema, each.name, c.name) for each in relations for c in each.columns)
    for relation in relations if is_polled else ():  # a poll reads generated columns too, and publishes nothing
        relation.columns = [msgspec.structs.replace(each, generated="") for each in relation.columns]
        relation.leaves = [msgspec.structs.replace(each, is_owned=True, is_full=True) for each in relation.leaves]
    catalog = Catalog()
    followed = [
        each
        for each in relations
        if each.kind == "p" or (each.kind == "r" and (each.leaves[0].is_logged or (each.schema, each.name) in given))
    ]
    names = table_names([(each.schema, each.name) for each in followed], "public", given)
    for relation in followed:
        name = names[relation.schema, relation.name]
        table = _table(relation, name, source, db)
        if obstacle := _obstacle(relation, table) or _money_obstacle(db, table):
            catalog.obstacles[name] = obstacle
        elif table.table.columns:
            catalog.tables[name] = table
            catalog.remarks += _remarks(relation, table)
    if others := [each.name for each in relations if (each.schema, each.name) not in names]:
        catalog.remarks.append(f"views, foreign tables and unlogged tables are not replicated: {', '.join(others)}.")
    return catalog


class Latest:
    """The catalog as it is now. It is read anew only when it has changed, since that takes long with many tables."""

    def __init__(
        self, db: Connection, source: ReplicaSettings, publication: str, into: str, given: Callable[[], Names]
    ) -> None:
        self._db, self._given = db, given
        self._read = partial(read, source=source, publication=publication, into=into)
        self._found, self._stamp, self._read_at = Catalog(), "", 0.0

    def read_in(self, db: Connection) -> Catalog:
        return self._read(db, given=self._given())

    def __call__(self) -> Catalog:
        stamp, now = SQL.value(self._db, "stamp"), time.monotonic()
        if stamp != self._stamp or now - self._read_at > TRUSTED_SECONDS:  # the stamp leaves out some rights
            self._found, self._stamp, self._read_at = self.read_in(self._db), stamp, now
        return self._found


def _is_sent(column: _Column, version: int) -> bool:
    return not column.generated or (column.generated == "s" and version >= SENDS_GENERATED_COLUMNS)


def _table(relation: _Relation, name: str, source: ReplicaSettings, db: Connection) -> SourceTable:
    version = db.info.server_version
    sent = {column.name: column for column in relation.columns if _is_sent(column, version)}
    # A deletion brings only the replica identity, so that is the key if it is another than the primary key.
    key = (relation.kind == "r" and relation.leaves[0].identity) or relation.primary_key
    key = key if set(key) <= sent.keys() else []
    chosen = [sent[each] for each in source.chosen_columns(relation.schema, relation.name, list(sent), key)]
    # From 18 on, an identity with a column that is not sent makes updates fail, as having none does.
    allows_full = version < SENDS_GENERATED_COLUMNS or len(sent) == len(relation.columns)
    is_identified = all(
        allows_full
        if leaf.is_full
        else bool(key) and not leaf.is_bare_index and set(key) <= set(leaf.identity) <= sent.keys()
        for leaf in relation.leaves
    )
    columns = (Column(each.name, each.built_in or "text", f"{relation.oid}.{each.number}") for each in chosen)
    return SourceTable(
        schema=relation.schema,
        name=relation.name,
        table=Table(name, tuple(columns), tuple(key)),
        listed=tuple(each.name for each in relation.columns),
        types=tuple((each.type, each.modifier) for each in chosen),
        spelling="".join(each.spelling for each in chosen),
        naming={place: each.naming for place, each in enumerate(chosen) if each.naming is not None},
        unsent=tuple(each.name for each in relation.columns if each.name not in sent),
        has_raw_text=has_raw_text(db),
        sends=ALL if is_identified else INSERTS,
        leaves=tuple(each.leaf for each in relation.leaves),
    )


def _obstacle(relation: _Relation, table: SourceTable) -> str | None:
    otherwise = "or leave the table out with `exclude_tables`."
    for each in relation.leaves:
        name = f"{each.leaf.schema}.{each.leaf.name}"
        if not each.is_logged:
            return f"{name} is unlogged or foreign, so no log has its rows. Make it a logged table, {otherwise}"
        if not (each.is_owned or table.is_published):
            return f"only the owner of {name} can publish it. Make the role a member of that owner, {otherwise}"
        if set(each.unreadable) & {column.name for column in table.table.columns}:
            return f"the role may not read {name}. Grant it SELECT on that and USAGE on its schema, {otherwise}"
        if each.hides_rows:
            return f"row-level security hides rows of {name}. Give the role BYPASSRLS, {otherwise}"
    return None


def _money_obstacle(db: Connection, table: SourceTable) -> str | None:
    """Money is stored as a whole number, and the locale says where its decimal point is. Ours puts it two places in."""
    if not (columns := [each.name for each in table.table.columns if each.type.startswith("money")]):
        return None
    with db.transaction(force_rollback=True):
        SQL.run(db, "own_locale")
        if SQL.value(db, "money_places") == 2:
            return None
    return (
        f"{table.label}.{columns[0]} is money in a currency that does not have two decimal places, and would arrive as "
        "another amount. Make it numeric, or leave it out with `exclude_columns`."
    )


def _remarks(relation: _Relation, table: SourceTable) -> Iterator[str]:
    if table.sends == INSERTS and any(leaf.is_bare_index for leaf in relation.leaves):
        yield (
            f"the replica identity of {table.label} is an index that could be dropped concurrently, and updates would "
            "then fail. So only its inserts are published, and each write waits for a scan of it. "
            "ADD UNIQUE USING INDEX spares that."
        )
    elif table.sends == INSERTS:
        yield (
            f"{table.label} has no replica identity, so the log has only its inserts. Each write waits for a scan of "
            "it, and after an update or deletion for a copy. A primary key or REPLICA IDENTITY FULL spares that."
        )
    if table.unsent:
        yield f"the log lacks the generated columns of {table.label}, so they are left out: {', '.join(table.unsent)}."
    chosen = {column.name for column in table.table.columns}
    if texts := [f"{c.name} ({c.declared})" for c in relation.columns if c.name in chosen and not c.built_in]:
        yield f"these columns of {table.label} have types of the source's own, and arrive as text: {', '.join(texts)}."
