from uuid import uuid4

import psycopg
import pytest

from intakt import IntaktError, SchemaError

pytestmark = pytest.mark.long


def test_a_rename_keeps_history_and_the_field(place):
    place.load("id,Weight\n1,30\n", key="id")
    place.load("id,Weight\n1,31\n")
    place.api.rename_column("t", "Weight", "kg")
    place.api.rename_column("t", "id", "cow")
    assert place.rows("select cow, kg from t", at=1) == [(1, 30)]
    assert place.load("id,Weight\n1,31\n2,5\n", name="more.csv").unchanged == 1
    assert place.types() == {"cow": "bigint", "kg": "numeric"}
    assert place.api.verify(deep=True).sound


def test_a_new_type_keeps_history_and_brings_in_what_the_archive_has(place):
    place.load("id,tag\n1,417\n3,5\n4,6\n", key="id")
    assert place.load("id,tag\n2,00417\n3,7\n", name="b.csv").skipped_values == 1
    report = place.api.retype_column("t", "tag", "text")
    assert (report.records_after, report.writes, report.revisions_lost, place.skips()) == (4, [3], 0, [])
    query = "select id, tag from t where id < 4"
    assert place.rows(query, at=1) == [(1, "417"), (3, "5")]
    assert place.rows(query, at=2) == [(1, "417"), (2, None), (3, "7")]
    assert place.rows(query) == [(1, "417"), (2, "00417"), (3, "7")]
    assert [(each.write, each.kind, each.changed) for each in place.api.log("t")] == [
        (3, "schema", 1),
        (2, "parse", 1),
        (1, "parse", 0),
    ]
    assert place.rows("select _change, id from intakt_changes.t(2, 3)") == [("changed", 2)]
    assert place.load("id,tag\n2,00417\n3,7\n1,417\n", name="c.csv").unchanged == 3
    assert place.api.verify(deep=True).sound


@pytest.mark.parametrize(
    ("before", "texts", "after", "options", "shown"),
    [
        ("date", ["2025-04-03", "2025-04-04"], "timestamp", {}, "2025-04-03 00:00:00"),
        ("text", ["03/04/2025", "04/04/2025"], "date", {"date_order": "mdy"}, "2025-03-04"),
        ("text", ["1,50", "2,25"], "numeric", {"decimal": ","}, "1.50"),
        ("timestamp", ["2025-04-03 10:00", "2025-04-03 11:00"], "timestamptz", {"timezone": "Europe/Rome"},
         "2025-04-03 08:00:00+00"),
        ("numeric", ["7.0", "8"], "integer", {}, "7"),
        ("text", ['{"b": 1e2, "a": []}', "[1]"], "jsonb", {}, '{"a": [], "b": 100}'),
        ("jsonb", ["a\\b", "[1]"], "text", {}, "a\\b"),
        ("text", ["yes", "no"], "boolean", {}, "true"),
        ("real", ["0.1", "0.2"], "double precision", {}, "0.1"),
    ],
)  # fmt: skip
def test_earlier_values_are_shown_in_the_new_type(place, before, texts, after, options, shown):
    place.declare(f"{{key: id, columns: {{v: {before}, lasts: interval, more: jsonb}}}}")
    for number, text in enumerate(texts):
        place.load(f"id\tv\tlasts\tmore\n1\t{text}\t25:00:00\t[1e3]\n", name=f"{number}.tsv")
    (place.folder / "intakt.yaml").unlink()
    place.api.retype_column("t", "v", after, options=options)
    assert (place.types()["v"], place.rows("select v::text from t", at=1)) == (after, [(shown,)])
    assert (place.api.log("t")[0].changed, place.api.verify(deep=True).problems) == (0, [])


def test_a_number_that_became_text_is_not_read_again_by_its_files_decimal_comma(place):
    place.load("id;v\n1;1,234\n", key="id", options={"decimal": ","})
    place.api.retype_column("t", "v", "text")
    assert place.texts("v") == ["1,234"]
    place.api.retype_column("t", "v", "numeric")
    assert [place.rows("select v::text from t", at=write) for write in (1, 2, 3)] == [[("1.234",)]] * 3


def test_values_that_the_new_type_cannot_show_are_named(place):
    place.load("id,kg\n1,about 30\n2,31\n", key="id")
    place.load("id,kg\n1,30\n")
    with pytest.raises(SchemaError, match=r"1 value that cannot be shown as numeric: 'about 30'.*--drop-history"):
        place.api.retype_column("t", "kg", "numeric")
    assert (place.types()["kg"], len(place.api.log("t"))) == ("text", 2)
    assert place.api.retype_column("t", "kg", "numeric", drop_history=True).revisions_lost == 1
    with pytest.raises(IntaktError, match="given up"):
        place.rows("select * from t", at=1)
    assert (place.texts("kg"), place.api.verify(deep=True).problems) == (["31", "30"], [])


@pytest.mark.parametrize("keys", [("007", "7"), ("N/A", "7")])
def test_a_type_in_which_keys_would_be_lost_is_refused(place, keys):
    place.declare("{key: id, columns: {id: text}}")
    place.load("id\n" + "\n".join(keys))
    with pytest.raises(SchemaError, match=f"no longer tell.*{keys[0]}"):
        place.api.retype_column("t", "id", "bigint")


def test_views_are_made_anew_with_all_that_they_had(place):
    place.load("id,tag\n1,417\n", key="id")
    role = f"analyst_{uuid4().hex}"
    place.execute(
        f"""create role {role};
        create view tags with (security_barrier) as select id, tag, '100%' as "Share" from t;
        create view outer_tags as select * from tags;
        create materialized view kept as select * from outer_tags;
        create unique index on kept (id);
        create view first_write as select tag from intakt_at.t(1);
        grant select on tags to {role} with grant option; grant select (tag) on kept to {role};
        comment on view tags is 'it''s ours'; comment on column tags.tag is 'a tag';
        alter view outer_tags owner to {role};
        alter default privileges grant select on tables to public"""
    )
    described = """select relname, relowner, reloptions, obj_description(oid), col_description(oid, 2), relhasindex
                   from pg_class where relname in ('tags', 'outer_tags', 'kept', 'first_write') order by 1"""
    before = place.execute(described)
    place.api.retype_column("t", "tag", "text")
    assert place.execute(described) == before
    assert place.execute("select * from kept, first_write") == [(1, "417", "100%", "417")]
    rights = f"""select has_table_privilege('{role}', 'tags', 'select with grant option'),
                        has_table_privilege('{role}', 'kept', 'select'),
                        has_column_privilege('{role}', 'kept', 'tag', 'select')"""
    assert place.execute(rights) == [(True, False, True)]


def test_what_a_user_put_on_the_table_survives_and_is_not_set_off(place):
    place.load("id,tag\n1,417\n", key="id")
    place.execute(
        """alter table t add note text, add twice bigint generated always as (id * 2) stored;
        update t set note = 'mine'; create index on t (tag);
        create table notes (id bigint references t deferrable initially deferred); insert into notes values (1);
        create table audit (what text);
        create function audit() returns trigger language plpgsql
            as $$ begin insert into audit values (tg_op); return null; end $$;
        create trigger audit after insert on t for each row execute function audit();
        create publication everything for all tables"""
    )
    place.api.retype_column("t", "tag", "text")
    place.api.retype_column("t", "id", "bigint")
    assert place.execute("select tag, note, twice, (select count(*) from audit) from t") == [("417", "mine", 2, 0)]
    place.load("id,tag\n2,x\n", name="b.csv")
    assert place.execute("select * from audit") == [("INSERT",)]
    with pytest.raises(psycopg.errors.ForeignKeyViolation):
        place.execute("insert into notes values (9)")


@pytest.mark.parametrize(
    ("made", "change", "named"),
    [
        ("create view v as select sum(tag) from t", ("retype_column", "tag", "text"), "the view v cannot be made anew"),
        ("create view v as select tag from t", ("drop_column", "tag"), "the view v cannot be made anew"),
        ("create table n (id bigint references t)", ("retype_column", "id", "text"), "foreign key n_id_fkey of n"),
        ("create table n (id bigint references t)", ("change_key", "id,tag"), "foreign key n_id_fkey of n"),
        ("create policy p on t using (tag > 1)", ("retype_column", "tag", "text"), "policy p"),
        ("create view v as select 1 from t, intakt_at.t(1) a", ("drop_dataset",), "the view v"),
    ],
)
def test_what_is_in_the_way_is_named_and_nothing_changes(place, made, change, named):
    place.load("id,tag\n1,417\n", key="id")
    place.execute(made)
    with pytest.raises(SchemaError, match=named):
        getattr(place.api, change[0])("t", *change[1:])
    assert (place.types(), len(place.api.log("t"))) == ({"id": "bigint", "tag": "numeric"}, 1)
    assert place.api.verify(deep=True).sound


@pytest.mark.parametrize("partition", ["", ", partition: {month: day}"])
@pytest.mark.parametrize("change", [("retype_column", "kg", "text"), ("change_key", ""), ("change_key", "kg")])
def test_a_snapshot_from_before_the_change_still_has_every_row(place, partition, change):
    place.declare(f"{{key: id, columns: {{day: date}}{partition}}}")
    place.load("id,day,kg\n1,2025-01-01,30\n2,2025-02-01,30\n")
    place.load("id,day,kg\n1,2025-01-01,31\n2,2025-02-01,31\n")
    with psycopg.connect(place.url) as reader:
        reader.isolation_level = psycopg.IsolationLevel.REPEATABLE_READ
        reader.execute("select 1")
        getattr(place.api, change[0])("t", *change[1:])
        for source, kg in (("t", "31"), ("intakt_at.t(1)", "30")):
            assert reader.execute(f"select kg::text from {source}").fetchall() == [(kg,), (kg,)]
    assert place.api.verify(deep=True).problems == []


def test_records_that_come_to_share_a_key_keep_their_history(place):
    place.load("cow,day,kg\n1,1,30\n2,1,20\n,1,5\n")
    place.load("cow,day,kg\n1,2,31\n", name="b.csv")
    place.execute("create view everything as select * from t")
    assert place.api.change_key("t", "cow").records_after == 2
    assert place.execute("select cow, kg from everything order by 1") == [(1, 31), (2, 20)]
    assert [len(place.rows("select * from t", at=write)) for write in (1, 2, 3)] == [3, 4, 2]
    assert [(each.change, each.after["kg"]) for each in place.api.diff("t", 1, 2)] == [("new", 31)]
    assert [(each.change, each.before["kg"]) for each in place.api.diff("t", 2, 3)] == [("removed", 30), ("removed", 5)]
    changes = [("new", 31), ("removed", 30), ("removed", 31), ("removed", 5)]
    assert place.rows("select _change, kg from intakt_changes.t(2, 3)") == changes
    assert place.api.export("t", place.folder / "out", format="csv", since=1).rows == 2
    assert place.api.verify(deep=True).problems == []


def test_an_altered_revision_is_still_found_after_a_change(place):
    place.load("id,v,w\n1,1,1\n", key="id")
    place.load("id,v,w\n1,2,2\n")
    place.tamper("update intakt_history.t set w = 9")
    place.api.retype_column("t", "v", "text")
    assert [each.check for each in place.api.verify(deep=True).problems] == ["revision"]


def test_a_change_applies_no_later_rule_to_earlier_files(place):
    place.load("id,kg,tag\n1,99,7\n", key="id")
    place.declare("{columns: {kg: {type: numeric, max: 80}}}")
    place.load("id,kg,tag\n2,98,7\n", name="b.csv")
    place.api.retype_column("t", "tag", "text")
    assert place.texts("kg") == ["99", None]


@pytest.mark.parametrize("settings", [{"key": "id"}, {"mode": "snapshot"}, {}])
def test_a_dropped_column_stays_away(place, settings):
    place.load("id,Secret Word,v\n1,a,5\n2,b,5\n", **settings)
    place.load("id,Secret Word,v\n1,c,6\n3,d,5\n", name="b.csv")
    before = place.rows("select id, v from t", at=1)
    place.api.drop_column("t", "secret_word")
    assert place.load("id,secretWord,v\n1,c,6\n3,d,5\n4,e,5\n", name="c.csv", options={"repeats": "add"}).new
    assert (list(place.types()), place.rows("select id, v from t", at=1)) == (["id", "v"], before)
    assert "secret_word" not in place.types("intakt_history.t")
    assert place.api.verify(deep=True).problems == []
    place.declare("{columns: {secret_word: text}}")
    place.api.reparse(dataset="t")
    assert "e" in place.texts("secret_word")


def test_a_column_that_the_dataset_rests_on_is_not_dropped(place):
    place.load("id,v,w\n1,2,3\n", key="id", version="v")
    for column, role in (("id", "key"), ("v", "version")):
        with pytest.raises(SchemaError, match=role):
            place.api.drop_column("t", column)


def test_a_field_that_its_source_renamed_goes_on_filling_its_column(place):
    place.load("id,Weight\n1,30\n", key="id")
    held = place.load("id,Mass (kg)\n2,31\n", name="b.csv")
    assert "`intakt schema t --source-renamed weight 'Mass (kg)'`" in held.error
    place.cli("schema", "t", "--source-renamed", "weight", "Mass (kg)", "--yes")
    assert place.load("id,Mass (kg)\n2,31\n", name="b.csv").new == 1
    assert place.load("id,Weight\n3,32\n", name="c.csv").new == 1
    assert (list(place.types()), place.texts("weight")) == (["id", "weight"], ["30", "31", "32"])


def test_a_column_that_was_made_for_the_new_name_is_merged(place):
    place.load("id,weight\n1,30\n2,20\n", key="id")
    place.load("id,mass\n1,31\n2,20\n", name="b.csv", force=True)
    place.api.rename_source("t", "weight", "mass")
    assert list(place.types()) == ["id", "weight"]
    assert [place.rows("select weight from t", at=write) for write in (1, 2)] == [[(20,), (30,)], [(20,), (31,)]]
    assert [each.key for each in place.api.diff("t", 1)] == [{"id": 1}]
    assert place.api.verify(deep=True).problems == []


def test_a_file_from_around_the_renaming_has_both_names(place):
    place.load('{"id": 1, "weight": 30}\n{"id": 2, "mass": 31}\n', name="a.jsonl", key="id")
    place.api.rename_source("t", "weight", "mass")
    place.load("id,weight,mass\n3,32,32\n4,,33\n5,1,2\n")
    assert (list(place.types()), place.texts("weight")) == (["id", "weight"], ["30", "31", "32", "33", None])
    assert [skip[3] for skip in place.skips()] == ["ambiguous_field"]


def test_two_columns_that_stood_side_by_side_are_not_merged(place):
    place.load("id,weight,mass\n1,30,31\n", key="id")
    with pytest.raises(SchemaError, match=r"both weight \('30'\) and mass \('31'\)"):
        place.api.rename_source("t", "weight", "mass")


def test_a_new_key_brings_back_superseded_rows_for_every_tenant(place):
    for tenant in ("north", "south"):
        place.load("cow,day,kg\n1,1,30\n1,2,31\n1,2,31\n", key="cow", tenant=tenant)
    assert place.api.change_key("t", "cow,day").records_after == 4
    assert place.api.change_key("t", "").records_after == 6
    assert place.load("cow,day,kg\n1,1,30\n1,2,31\n1,2,31\n", tenant="north").status == "duplicate"
    assert place.api.change_key("t", "day", mode="snapshot").records_after == 4
    assert place.load("cow,day,kg\n1,1,30\n", tenant="north").removed == 1
    assert place.api.verify(deep=True).sound


def test_a_dropped_dataset_can_be_loaded_afresh(place):
    place.load("id,born\n1,03/04/2025\n", key="id", options={"date_order": "mdy"})
    place.execute("drop table t")
    with pytest.raises(SchemaError, match="--drop"):
        place.load("id\n1\n")
    place.api.drop_dataset("t")
    assert "--date-order" in place.load("id,born\n1,03/04/2025\n").error
    assert place.load("id,born\n1,03/04/2025\n", options={"date_order": "dmy"}).new == 1
    assert place.api.verify(deep=True).sound


def test_the_command_shows_and_asks_first(place):
    place.load("id,Tag\n1,a\n2,7\n", key="id")
    assert "2 records, upsert mode, key id" in place.cli("schema", "t").stdout
    assert "'a'" in place.cli("schema", "t", "--retype", "tag", "numeric", "--yes", status=1).stderr
    asked = place.cli("schema", "t", "--retype", "tag", "numeric", "--drop-history", status=2).stderr
    assert "not_a_number" in asked and "--yes" in asked
    assert place.types()["tag"] == "text"
    place.cli("schema", "t", "--retype", "tag", "numeric", "--drop-history", "--yes")
    assert "tag: " in place.cli("schema", "t", "--yaml").stdout
    place.cli("schema", "t", "--drop", "--yes")
    assert place.json("schema") == []


def test_the_tenants_of_a_dropped_namesake_have_no_part_in_a_change(place):
    place.load("v\n1\n", tenant="north")
    place.api.drop_dataset("t")
    place.load("v\n2\n")
    assert place.api.retype_column("t", "v", "text").records_after == 1


def test_a_new_key_or_mode_keeps_the_rule_of_one_feed_for_snapshots(place):
    place.load("id\n1\n", key="id", mode="snapshot", feed="one")
    place.api.change_key("t", "id", mode="upsert")
    assert place.load("id,v\n2,x\n", feed="two").status == "written"
    with pytest.raises(SchemaError, match="feeds one, two"):
        place.api.change_key("t", "id", mode="snapshot")
    with pytest.raises(IntaktError, match=r"\(delivery 1\): .*key column v"):
        place.api.change_key("t", "v")
    assert place.api.change_key("t", "_feed,id", mode="snapshot").records_after == 2


@pytest.mark.parametrize("drops_first", [True, False])
def test_a_dropped_field_stays_out_when_another_column_takes_its_name(place, drops_first):
    place.load("id,ssn,ssn_masked\n1,123-45,xxx-45\n", key="id")
    if drops_first:
        place.api.drop_column("t", "ssn")
    else:
        place.api.rename_column("t", "ssn", "raw")
    place.api.rename_column("t", "ssn_masked", "ssn")
    place.api.retype_column("t", "ssn", "text")
    if not drops_first:
        place.api.drop_column("t", "raw")
    place.load("id,ssn,ssn_masked\n2,678-90,xxx-90\n", name="b.csv")
    place.api.retype_column("t", "id", "text")
    assert (list(place.types()), place.texts("ssn")) == (["id", "ssn"], ["xxx-45", "xxx-90"])
    assert place.api.verify(deep=True).problems == []


@pytest.mark.parametrize(
    ("declaration", "column", "type_", "cause"),
    [
        ("{key: id, version: n}", "n", "text", "10 would come before 9"),
        ("{key: id, batch_id_field: at}", "at", "timestamptz", "names the batches"),
    ],
)
def test_a_type_that_would_order_or_group_the_records_otherwise_is_refused(place, declaration, column, type_, cause):
    place.declare(declaration)
    place.load("id,n,at\n1,9,2025-01-01 10:00\n")
    with pytest.raises(SchemaError, match=cause):
        place.api.retype_column("t", column, type_, options={"timezone": "Europe/Rome"})


def test_a_users_column_keeps_its_value_in_the_record_that_wins_a_key(place):
    place.load("id,v\n1,a\n", key="id")
    place.load("id,v\n1,b\n", name="b.csv")
    place.execute("alter table t add note text; update t set note = 'keep'")
    place.api.change_key("t", "id,v")
    place.api.change_key("t", "id")
    assert place.rows("select v, note from t") == [("b", "keep")]


def test_a_partitioned_dataset_stays_so_through_changes(place):
    place.declare("{partition: {month: d}}")
    place.load("id,d,v\n1,2025-01-31,1\n2,2025-02-01,2\n", key="id,d")
    place.api.change_key("t", "id,d,v")
    place.api.retype_column("t", "v", "text")
    place.api.change_key("t", "id")
    assert place.load("id,d,v\n1,2025-03-01,x\n", name="b.csv").changed == 1
    assert "month: d" in place.api.schema_yaml("t")
    assert place.api.verify(deep=True).problems == []
