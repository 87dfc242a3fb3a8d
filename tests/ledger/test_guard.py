"""Only Intakt changes a dataset."""

import psycopg
import pytest

from intakt import IntaktError

PARTITIONED = "{key: id, shared: true, partition: {month: day, tenant_buckets: 2}, columns: {day: date}}"


@pytest.fixture
def loaded(place):
    place.declare(PARTITIONED)
    place.load("id,day,v\n1,2025-04-03,1.25\n2,2025-04-04,3\n")
    place.load("id,day,v,later\n1,2025-04-03,1.5,x\n", name="b.csv")
    return place


def leaf(place):
    return place.execute("select tableoid::regclass::text from t limit 1")[0][0]


def test_no_statement_alters_a_record_or_its_past(loaded):
    reads = [loaded.rows("select * from t", at=write) for write in (1, 2)]
    for statement in (
        *(f"update {table} set v = 99" for table in ("t", leaf(loaded), "intakt_history.t")),
        *(
            f"{verb} {table}"
            for verb in ("delete from", "truncate")
            for table in ("t", leaf(loaded), "intakt_history.t")
        ),
        *(f"insert into {table} select * from t" for table in ("t", leaf(loaded))),
        "update t set later = 'y'",
        "update t set _write_id = 1",
        "merge into t using (values (1)) s (id) on t.id = s.id when matched then delete",
        "delete from intakt_ledger.changes",
        "update intakt_ledger.writes set number = number + 9",
    ):
        with pytest.raises(psycopg.IntegrityError, match=r"only Intakt may change(.|\n)*intakt withdraw"):
            loaded.execute(statement)
    for statement in (
        "alter table t alter v type numeric(5,1)",
        "alter table t alter v type numeric using round(v)",
        "alter table t drop v",
    ):
        with pytest.raises(psycopg.Error, match="change columns with intakt schema"):
            loaded.execute(statement)
    assert [loaded.rows("select * from t", at=write) for write in (1, 2)] == reads


def test_a_users_own_column_stays_theirs(loaded):
    loaded.execute("alter table t add mine integer; update t set mine = id; alter table t alter mine type text")
    loaded.load("id,day,v,later,more\n1,2025-04-03,7,x,y\n", name="c.csv")
    loaded.execute("update t set mine = mine || '!'")
    assert loaded.rows("select id, mine from t") == [(1, "1!"), (2, "2!")]
    assert loaded.api.verify(deep=True).sound


@pytest.mark.parametrize("action", ["cascade", "set null"])
def test_a_foreign_keys_action_changes_no_other_dataset(place, action):
    place.load("id\n1\n2\n3\n", "parent", key="id", mode="snapshot")
    place.declare("{key: n, columns: {id: bigint}}")
    place.load("n,id\n10,1\n11,2\n")
    place.execute(f"alter table t add foreign key (id) references parent on delete {action}")
    assert place.load("id\n1\n2\n", "parent").removed == 1  # nothing refers to this one
    assert "ON DELETE" in place.load("id\n1\n", "parent").error
    assert place.rows("select n, id from t", at=2) == [(10, 1), (11, 2)]


TAMPERINGS = {
    "alter table t rename v to w": ("dropped or renamed outside", "alter table t rename w to v"),
    "alter table intakt_history.t alter v type numeric(5,2)": (
        "changed to numeric",
        "alter table intakt_history.t alter v type numeric",
    ),
    "alter table t disable trigger user": ("dropped or disabled", "call intakt_ledger.guard('t')"),
    'alter table t detach partition intakt_history."_1_2025_04_AD"': (
        "dropped or detached",
        'alter table t attach partition intakt_history."_1_2025_04_AD" '
        "for values from ('2025-04-01') to ('2025-05-01')",
    ),
}


@pytest.mark.parametrize("statement", TAMPERINGS)
def test_what_no_trigger_can_refuse_stops_the_next_write_until_it_is_put_back(loaded, statement):
    cause, remedy = TAMPERINGS[statement]
    loaded.execute(statement)
    assert cause in loaded.load("id,day,v\n3,2025-04-05,7.26\n", name="c.csv").error
    with pytest.raises(IntaktError, match=cause):
        loaded.api.withdraw("b.csv")
    assert any(cause in problem.detail for problem in loaded.api.verify().problems)
    loaded.execute(remedy)
    assert loaded.load("id,day,v\n3,2025-04-05,7.26\n", name="c.csv").new == 1
    assert loaded.api.verify(deep=True).sound


def test_everything_works_under_a_publication_of_all_tables(place):
    place.execute("create publication everything for all tables")
    place.file("in/a.csv", "id,v\n1,a\n1,b\n,c\n2,d\n3,e\n")
    feed = "{source: {type: directory, path: in, settle_seconds: 0}, into: t, tenant: north}"
    place.file("intakt.yaml", f"datasets: {{t: {{key: id, partition: {{tenant_buckets: 2}}}}}}\nfeeds: {{f: {feed}}}")
    for more in ("", "4,f\n"):
        place.file("in/a.csv", (place.folder / "in/a.csv").read_text() + more)
        assert place.api.run(once=True).healthy
    place.api.withdraw(delivery=2)
    place.api.retype_column("t", "id", "text")
    assert place.rows("select id from t") == [("1",), ("2",), ("3",)]
    place.api.erase("north")
    unidentified = """
        select oid::regclass::text from pg_class c
        where relkind = 'r' and relnamespace::regnamespace::text ~ '^(intakt|public)' and relreplident <> 'f'
          and not exists (select from pg_index where indrelid = c.oid and indisprimary)"""
    assert place.execute(unidentified) == []


@pytest.mark.parametrize(("column", "is_refused"), [("v", True), ("mine", False)])
def test_a_users_trigger_may_set_only_the_users_columns(place, column, is_refused):
    place.load("id,v\n1,1\n", key="id")
    place.execute(
        f"""alter table t add mine integer;
        create function seven() returns trigger language plpgsql as 'begin new.{column} := 7; return new; end';
        create trigger seven before insert or update on t for each row execute function seven()"""
    )
    assert ("altered a value" in (place.load("id,v\n2,2\n", name="b.csv").error or "")) is is_refused
    assert place.api.verify(deep=True).sound


def test_a_reparse_puts_an_altered_record_right_at_every_write(place):
    place.load("id,v\n1,1\n", key="id")
    place.execute("alter table t disable trigger user; update t set v = 9; alter table t enable trigger user")
    assert not place.api.verify(deep=True).sound
    place.api.reparse(dataset="t")
    assert place.rows("select v from t") == [(1,)] and place.api.verify(deep=True).sound
