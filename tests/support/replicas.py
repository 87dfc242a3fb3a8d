"""A PostgreSQL with logical replication as a replica's source, and the ways to compare the two."""

from contextlib import contextmanager
from pathlib import Path

import psycopg

from intakt.db.launcher import packaged_programs
from intakt.sources.replica.postgres.slot import GUARD
from support.place import wait_until
from support.postgres import PASSWORD, external_server
from support.running import configure

SETTINGS = {"wal_level": "logical", "max_replication_slots": 30, "max_wal_senders": 30, "wal_writer_delay": "10ms"}
STYLES = "-c timezone=UTC -c datestyle=ISO,YMD -c intervalstyle=postgres -c extra_float_digits=1 -c bytea_output=hex"


def newest_programs():
    return Path(packaged_programs())


@contextmanager
def logical_server(**more):
    with external_server(settings=SETTINGS | more.pop("settings", {}), **more) as server:
        yield server


class Origin:
    """A guarded database whose owner is a plain role that may replicate, and the feed `shop` that follows it."""

    def __init__(self, server, place, attributes="replication", *, is_guarded=True, options=""):
        self.server, self.place, self.name = server, place, server.new_owner(attributes, options)
        if is_guarded:
            self.administer(GUARD.read_text())
        self.url = server.url(self.name, self.name)
        self.configure()

    def configure(self, into="shop", port=None, **settings):
        password = self.place.file("password", PASSWORD)
        url = f"postgresql://{self.name}@127.0.0.1:{port or self.server.port}/{self.name}"
        source = {"type": "replica", "url": url, "password": {"file": str(password)}, **settings}
        configure(self.place, {"shop": {"source": source, "into": into}})

    def connect(self, **options):
        return psycopg.connect(self.url, options=STYLES, **options)

    def execute(self, *statements):
        """Each in a transaction of its own. Return the rows of the last."""
        with self.connect(autocommit=True) as db:
            for statement in statements:
                cursor = db.execute(statement)
            return cursor.fetchall() if cursor.description is not None else None

    def administer(self, *statements):
        self.server.administer(*statements, database=self.name)

    def follow(self):
        """`intakt run --once`, which must end well."""
        (feed,) = self.place.api.run(once=True, workers=1).feeds
        assert feed.healthy, feed.cause or feed.problems
        return feed

    def failure(self):
        (feed,) = self.place.api.run(once=True, workers=1).feeds
        assert not feed.healthy
        return feed.cause or " ".join(feed.problems)

    def columns(self, table):
        return [name for (name,) in self.execute(f"select attname from {_attributes(table)} order by attnum")]

    def differences(self, table, dataset=None, columns=None):
        """The rows, as text, that only the source has and that only the dataset has."""
        query = f"select row({', '.join(columns or self.columns(table))})::text from "
        with psycopg.connect(self.place.url, options=STYLES) as db:
            ours = sorted(db.execute(f"{query} {dataset or f'shop.{table}'}"))
        theirs = sorted(self.execute(f"{query} {table}"))
        return [] if ours == theirs else [[r for r in theirs if r not in ours][:5], ours[:5], len(theirs), len(ours)]

    def assert_equal(self, *tables):
        for table in tables:
            assert not self.differences(table), table

    def assert_same_types(self, table):
        query = "select attname::text, format_type(atttypid, atttypmod) from {} and attname !~ '^_'"
        ours = self.place.execute(query.format(_attributes(f"shop.{table}")))
        assert set(self.execute(query.format(_attributes(table)))) <= set(ours)

    def slot(self, column="slot_name"):
        found = self.execute(f"select {column} from pg_replication_slots where database = current_database()")
        return found[0][0] if found else None

    def close(self):
        mine = f"from pg_replication_slots where database = '{self.name}'"
        self.server.administer(
            f"select pg_terminate_backend(active_pid, 5000) {mine}",
            f"select pg_drop_replication_slot(slot_name) {mine}",
            f"drop database {self.name} with (force)",
        )


def _attributes(table):
    return f"pg_attribute where attrelid = '{table}'::regclass and attnum > 0 and not attisdropped"


def await_equal(origin, *tables):
    def agree():
        names = {name for (name,) in origin.place.execute("select name from intakt_ledger.datasets")}
        return all(f"shop.{table}" in names and not origin.differences(table) for table in tables)

    wait_until(agree, "the replica to catch up")


def deliveries(place):
    return place.execute("select count(*) from intakt_ledger.deliveries")[0][0]


def last_write(place):
    return place.execute("select number from intakt_ledger.write_counter")[0][0]


def changes(place, dataset):
    """What the latest write of the dataset counted as new, changed and removed."""
    return place.execute(
        "select new, changed, removed from intakt_ledger.changes c join intakt_ledger.datasets d on d.id = dataset_id "
        f"where name = '{dataset}' order by number desc limit 1"
    )[0]
