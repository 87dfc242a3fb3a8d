"""A change of schema sends a published table's rows anew, so a real subscriber ends with the same ones."""

import pytest
from support.lockouts import no_rows_under_lock
from support.place import Place, wait_until
from support.postgres import external_server

from intakt import SchemaError

pytestmark = pytest.mark.long

ROWS = "select id, day::text, tag::text, _hash, _write_id from {} order by 1, 2, 5"


@pytest.fixture(scope="module")
def server(own_environment):
    with external_server(settings={"wal_level": "logical", "wal_retrieve_retry_interval": "100ms"}) as server:
        yield server


@pytest.mark.parametrize(
    ("covered", "declared", "compared"),
    [
        ("all tables", "", ["t", "intakt_history.t"]),
        ("table t where (id > 1)", "", ["t where id > 1"]),
        ("tables in schema public", "", ["t"]),
        ("all tables with (publish_via_partition_root)", ", partition: {month: day}", ["t", "intakt_history.t"]),
    ],
)
def test_a_subscriber_has_the_rows_of_the_changed_table(server, tmp_path, monkeypatch, covered, declared, compared):
    monkeypatch.chdir(tmp_path)
    name = server.new_owner()
    place, copy = Place(tmp_path, server.url(name, name)), Place(tmp_path, server.url(name, f"{name}_copy"))
    place.declare(f"{{columns: {{day: date}}{declared}}}")
    place.load("id,day,tag\n1,2025-01-01,417\n2,2025-03-01,5\n2,2025-02-01,6\n3,2025-02-01,7\n", key="id")
    place.load("id,day,tag\n3,2025-01-01,00418\n4,2025-01-01,9\n5,2025-01-01,9\n", name="b.csv")
    server.administer(
        f"select pg_terminate_backend(pid, 5000) from pg_stat_activity where datname = '{name}'",
        f"create database {name}_copy template {name} owner {name}",
    )
    server.administer(
        f"create publication ours for {covered}",
        *[f"alter role {name} superuser"] * ("schema" in covered),
        *[f"alter publication ours owner to {name}"] * ("where" in covered),
        f"select pg_create_logical_replication_slot('{name}', 'pgoutput')",
        database=name,
    )
    # As with any change of a published table's columns, the subscriber's own table must make room.
    server.administer(
        'drop trigger "intakt: change columns with intakt schema" on t',
        "alter table t alter tag type text, drop constraint t_pkey, add primary key (id, day)",
        *[f"create table rest partition of t default; alter table rest owner to {name}"] * bool(declared),
        "alter table intakt_history.t alter tag type text",
        f"create subscription {name} connection '{server.socket_url().replace('/postgres?', f'/{name}?')}' "
        "publication ours with (create_slot = false, copy_data = false, disable_on_error)",
        database=f"{name}_copy",
    )

    def has_caught_up():
        assert copy.execute(f"select subenabled from pg_subscription where subname = '{name}'") == [(True,)], (
            server.log.read_text()[-1500:]
        )
        return all(copy.execute(ROWS.format(each)) == place.execute(ROWS.format(each)) for each in compared)

    published = "select * from pg_publication_tables order by 2, 3"
    before = place.execute(published)
    with no_rows_under_lock(place.url):
        place.api.retype_column("t", "tag", "text")
    wait_until(has_caught_up, "the new type")
    assert ("00418",) in copy.execute("select tag from t")
    with no_rows_under_lock(place.url):
        assert place.api.change_key("t", "id,day").records_after == 7
    assert place.load("id,day,tag\n2,2025-03-01,x\n6,2025-01-01,y\n", name="c.csv").changed == 1
    wait_until(has_caught_up, "the new key")
    assert (place.execute(published), place.api.verify(deep=True).problems) == (before, [])
    server.administer(f"drop subscription {name}", database=f"{name}_copy")


def test_what_keeps_the_rows_from_subscribers_is_named_and_a_widening_goes_on_once_that_is_mended(server, tmp_path):
    name = server.new_owner()
    place, wider = Place(tmp_path, server.url(name, name)), "id,day\n2,2025-01-02 10:30\n"
    place.load("id,day\n1,2025-01-01\n", key="id")
    server.administer("create publication ours for table t with (publish = 'insert')", database=name)
    with pytest.raises(SchemaError, match=r"publication ours.*both inserts and truncates"):
        place.api.retype_column("t", "day", "text")
    server.administer("alter publication ours set (publish = 'insert, truncate')", database=name)
    assert f"the role {name} must own that publication" in place.load(wider, name="b.csv").error
    assert place.types()["day"] == "date"
    server.administer(f"alter publication ours owner to {name}", database=name)
    assert (place.load(wider, name="b.csv").new, place.types()["day"]) == (1, "timestamp")


@pytest.mark.parametrize("declared", ["{key: id}", "{key: id, shared: true, partition: {tenant_buckets: 2}}"])
def test_a_column_does_not_widen_by_itself_under_a_subscriber(server, tmp_path, declared):
    name = server.new_owner()
    place, wider = Place(tmp_path, server.url(name, name)), "id,day\n2,2025-01-02 10:30\n"
    place.declare(declared)
    place.load("id,day\n1,2025-01-01\n")
    place.execute("create publication ours for table t")
    server.administer(f"select pg_create_logical_replication_slot('{name}', 'pgoutput')", database=name)
    held = place.load(wider, name="b.csv")
    assert (held.status, place.types()["day"]) == ("held", "date")
    assert "publication ours" in held.error and "`intakt schema t --retype day timestamp`" in held.error
    place.api.retype_column("t", "day", "timestamp")
    place.load(wider, name="b.csv")
    assert place.rows("select day::text from t order by id") == [("2025-01-01 00:00:00",), ("2025-01-02 10:30:00",)]
    server.administer(f"select pg_drop_replication_slot('{name}')", database=name)
