"""Whatever Intakt changes, it touches no row while readers are locked out, so their wait is the same at any size."""

import json
from contextlib import contextmanager

import pytest
from support.lockouts import lockouts, no_rows_under_lock
from support.place import Place

from intakt import Intakt
from intakt.ledger import producer
from intakt.ledger.write import columns_added

pytestmark = pytest.mark.long

NEIGHBOURS = """
create table farms (farm bigint primary key); insert into farms values (1);
alter table t add farm bigint default 1 references farms; create statistics ours on id, farm from t;
create view plain as select id, tag from t; create materialized view kept as select * from plain;
create function ours(t) returns text language sql as 'select $1.id::text'; create publication ours for table t;
"""


@pytest.fixture
def loaded(place):
    place.load("id,tag,spare,day\n1,417,a,2025-01-01\n2,418,b,2025-01-02\n2,5,c,2025-01-03\n", key="id")
    place.load("id,tag,spare,day\n1,00419,a,2025-01-01\n3,7,d,2025-01-04\n4,8,e,2025-01-05\n", name="b.csv")
    return place


def test_the_count_sees_a_rewrite_and_the_check_of_a_foreign_key(place):
    place.execute("create table a (n int primary key); create table b (n int); insert into a values (1), (2)")
    place.execute("insert into b table a")
    for statement in (
        "alter table a alter n type bigint",
        "lock table a; alter table b add foreign key (n) references a",
    ):
        db = place.session()
        with lockouts(place.url) as found, db.transaction():
            db.execute("select 1")
            db.execute(statement)
        assert found.rows[statement] >= 2


@pytest.mark.parametrize(
    "change",
    [
        lambda place: place.api.retype_column("t", "tag", "text"),
        lambda place: place.api.retype_column("t", "spare", "numeric", drop_history=True),
        lambda place: place.api.change_key("t", "id,day"),
        lambda place: place.api.change_key("t", ""),
        lambda place: place.api.drop_column("t", "spare"),
        lambda place: place.api.rename_column("t", "spare", "other"),
        lambda place: place.load("id,tag,spare,day,more\n5,1,f,2025-01-06 10:30,x\n", name="c.csv"),
    ],
    ids=["type", "type without history", "key", "no key", "drop", "rename", "a load that widens and adds"],
)
def test_a_change_of_schema(loaded, change):
    loaded.execute(NEIGHBOURS)
    with lockouts(loaded.url) as found:
        change(loaded)
    assert (dict(found.rows), found.statements > 0) == ({}, True)
    assert loaded.execute("select id, tag from t except table kept") in ([], [(5, 1)])
    assert loaded.api.verify(deep=True).problems == []


def test_a_change_under_a_foreign_key_for_several_tenants_and_with_children(place):
    place.declare("{key: id, children: {items: items}}")
    for tenant in ("north", "south"):
        place.load(json.dumps({"id": 1, "v": "7", "items": [{"n": 1}]}), name="a.jsonl", tenant=tenant)
    place.execute(
        """create table notes (tenant text, v text); insert into notes values ('north', '7');
        alter table t add note text; update t set note = '7'; alter table t add unique (_tenant, note);
        alter table notes add foreign key (tenant, v) references t (_tenant, note);
        alter table items add foreign key (_tenant, t_id) references t;
        create materialized view both_ as select t.id, items.n from t join items on t_id = id"""
    )
    with no_rows_under_lock(place.url):
        assert len(place.api.retype_column("t", "id", "text").writes) == 2
    assert place.execute("select distinct * from both_") == [("1", 1)]
    assert place.execute("select conname from pg_constraint where confrelid = 't'::regclass order by 1") == [
        ("items__tenant_t_id_fkey",),
        ("notes_tenant_v_fkey",),
    ]
    assert place.api.verify(deep=True).problems == []


def test_a_dry_run_locks_nobody_out(loaded):
    with lockouts(loaded.url) as found:
        loaded.api.retype_column("t", "tag", "text", dry_run=True)
        loaded.api.change_key("t", "id,day", dry_run=True)
        report = loaded.load("id,tag,spare,day,more\n5,1,f,2025-01-06 10:30,x\n", name="c.csv", dry_run=True)
    assert (report.new, found.statements) == (1, 0)


def test_a_first_type_for_a_column_of_a_dataset_that_has_only_history(place):
    place.load("id,kg\n1,\n", key="id", mode="snapshot")
    place.load("id,kg\n", name="b.csv", force=True)
    with no_rows_under_lock(place.url):
        assert place.load("id,kg\n2,1.5\n", name="c.csv").new == 1
    assert place.types()["kg"] == "numeric"


def test_a_load_whose_new_column_another_load_takes_away_before_its_write(loaded, monkeypatch):
    rivals = ["id,tag,spare,day,other\n6,1,g,2025-01-07,y\n"]

    @contextmanager
    def overtaken(db, shapes):
        with columns_added(db, shapes):
            if rivals:
                assert loaded.load(rivals.pop(), name="d.csv", feed="rival").new == 1
            yield

    monkeypatch.setattr(producer, "columns_added", overtaken)
    with no_rows_under_lock(loaded.url):
        assert loaded.load("id,tag,spare,day,more\n5,1,f,2025-01-06,x\n", name="c.csv", force=True).new == 1
    assert list(loaded.types())[-2:] == ["other", "more"]


def test_a_new_month_and_the_end_of_a_dataset(place):
    place.declare("{key: id, columns: {day: date}, partition: {month: day}}")
    place.load("id,day\n1,2025-01-01\n")
    with no_rows_under_lock(place.url):
        assert place.load("id,day\n2,2025-02-01\n", name="b.csv").new == 1
        place.api.drop_dataset("t")


@pytest.mark.parametrize(("definition", "key"), [("", None), ("", "n"), (", primary key (n)", "v")])
def test_an_adoption(place, definition, key):
    place.execute(f"create table t (n int, v text{definition}); insert into t values (2, 'a'), (1, 'b')")
    place.execute("create publication ours for table t")
    with no_rows_under_lock(place.url):
        assert place.api.adopt("t", key=key).new == 2
    left = """select relreplident::text, (select count(*) from pg_attrdef where adrelid = c.oid),
              array(select contype::text from pg_constraint where conrelid = c.oid and contype in ('c', 'p'))
              from pg_class c where oid = 't'::regclass"""
    assert place.execute(left) == [("d", 0, ["p"])]


def test_a_rebuild(loaded, new_database):
    loaded.load("id,tag,spare,day,more\n5,1,f,2025-01-06 10:30,x\n", name="c.csv")
    loaded.api.change_key("t", "id,day")
    other = Place(loaded.folder, new_database())
    with no_rows_under_lock(other.url):
        assert Intakt(loaded.home, database_url=other.url).rebuild().stopped is None
    assert other.rows("select * from t") == loaded.rows("select * from t")
