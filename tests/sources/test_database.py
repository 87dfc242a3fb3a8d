"""Pulls from PostgreSQL, MariaDB and SQLite."""

from contextlib import closing
from decimal import Decimal

import psycopg
import pytest
import sqlalchemy as sa
from sqlalchemy.dialects import mssql
from support.commands import refusal, run
from support.feeding import Feeding
from support.origins import MARIADB, fill_with_every_type
from support.postgres import PASSWORD

from intakt.sources.database import connection
from intakt.sources.database.relation import Relation
from intakt.sources.database.window import Scale

SNAPSHOT, KEYED = {"mode": "snapshot"}, {"key": "id"}


def raw_files(place):
    return [key for key in place.store.keys("raw") if key.endswith(".zst")]


def failure(place, feed, **settings):
    feed.configure(**settings)
    return str(run(place, "check", status=1))


TYPED = {
    "numeric": ["123456789012345678901234567890123456789012345.6789012345", "1.50", "0.0000000001", "NaN", "-Infinity"],
    "bigint": ["-9223372036854775808", "9007199254740993"],
    "real": ["0.1", "3.4028235e+38", "NaN"],
    "double precision": ["0.30000000000000004", "5e-324", "-0", "Infinity"],
    "boolean": ["true", "false"],
    "text": ["007", "NA", "", " Zoë 🐄\n", "2025-01-01"],
    "date": ["2025-04-03", "0044-03-15 BC", "infinity", "0001-01-01"],
    "timestamp": ["2025-03-30 02:30:00.000001", "-infinity", "12025-01-01 00:00:00"],
    "timestamptz": ["2025-10-26 02:30:00.5+01", "2025-10-26 02:30:00+02", "1850-01-01 00:00:00+00", "infinity"],
    "time": ["23:59:59.999999", "00:00:00"],
    "interval": ["1 year 2 mons -3 days 04:05:06.000007", "-0.5 sec", "0"],
    "uuid": ["123e4567-e89b-12d3-a456-426614174000"],
    "bytea": [r"\x00ff5c78", r"\x"],
    "jsonb": ['{"n": 0.1234567890123456789012345, "a": [1.0, null]}', '"NA"', "null", "12345678901234567890123"],
}


def test_postgresqls_values_arrive_exactly_whatever_its_settings(place, postgres):
    for setting in ("timezone = 'Europe/Rome'", "datestyle = 'German'", "extra_float_digits = -3"):
        postgres.execute(f"alter role {postgres.owner} set {setting}")
    columns = ", ".join(f"c{number} {type_}" for number, type_ in enumerate(TYPED))
    for url in (postgres.url, place.url):
        with psycopg.connect(url) as db:
            db.execute(f"create table original (id int, {columns})")
            for row in range(6):
                values = [texts[row] if row < len(texts) else None for texts in TYPED.values()]
                db.execute(f"insert into original values (%s{', %s' * len(TYPED)})", [row, *values])
    Feeding(place, postgres.source | {"table": "public.original"}, KEYED).once()
    assert place.skips() == []
    assert list(place.types().values()) == ["integer", *TYPED]
    listed = ", ".join(f"c{number}::text" for number in range(len(TYPED)))
    found, wanted = (place.execute(f"select {listed} from {table} order by id") for table in ("t", "original"))
    assert found == wanted


def test_other_types_arrive_as_json_or_as_their_text(place, postgres):
    query = """select array[[1.10, null]] a, array['{"n": 1.10}'::jsonb] b, '10:00+02'::timetz c, int4range(1, 5) d,
               '10.0.0.1/8'::inet e, row(1, 'x') f, '50% :x' g, '{"k": 1, "k": 2}'::json h, 1 h; """
    Feeding(place, postgres.source | {"query": query}, SNAPSHOT).once()
    texts = ["[[1.10, null]]", '[{"n": 1.10}]', "10:00:00+02", "[1,5)", "10.0.0.1/8", "(1,x)", "50% :x", None, "1"]
    assert place.texts(*"abcdefgh", "h_2") == [tuple(texts)]
    assert place.skips() == [(1, "h", '{"k": 1, "k": 2}', "repeated_key")]


def test_sqlites_loose_columns_keep_every_value(place, sqlite):
    sqlite.execute(
        """create table "odd ""name" (id integer, price decimal(8, 2), loose integer, seen datetime, raw blob, s text);
           insert into "odd ""name" values
               (1, 5, 9223372036854775807, '2025-04-03 10:00:00', x'00ff', '007'),
               (2, 0.1, 'NA', '2025-04-03T10:00:00.25', null, cast(x'ff41' as text)),
               (3, 9007199254740993, 1.5, null, x'', '');"""
    )
    Feeding(place, sqlite.source | {"table": 'odd "name'}, KEYED).once()
    assert list(place.types().values()) == ["bigint", "numeric", "text", "timestamp", "bytea", "text"]
    assert place.texts("price", "loose", "seen", "raw", "s") == [
        ("5", "9223372036854775807", "2025-04-03 10:00:00", r"\x00ff", "007"),
        ("0.1", "NA", "2025-04-03 10:00:00.25", None, None),
        ("9007199254740993", "1.5", None, r"\x", ""),
    ]
    assert [(position, reason) for position, _, _, reason in place.skips()] == [(2, "broken_unicode")]


def test_a_whole_table_is_handed_in_only_when_it_has_changed(place, origin):
    origin.execute("create table o (v text); insert into o values ('a'), ('b'), ('b'), ('c')")
    feed = Feeding(place, origin.source | {"table": "o"}, SNAPSHOT)
    feed.once()
    origin.execute("delete from o where v = 'a'; insert into o values ('a')")  # the same rows in another order
    feed.once()
    assert len(feed.deliveries()) == len(raw_files(place)) == 1
    origin.execute("delete from o where v = 'b'")
    feed.once()
    assert feed.values() == ["a", "c"]
    origin.execute("insert into o values ('b'), ('b')")
    feed.once()
    assert feed.values() == ["a", "b", "b", "c"] and place.api.verify(deep=True).sound


@pytest.mark.parametrize(
    ("type_", "look_back", "stamps"),
    [
        ("timestamp", "5m", ["'2025-01-01 08:00:00'", "'2025-01-01T10:00:00'", "'2025-01-01 09:56:00'"]),
        ("timestamptz", None, ["'2025-01-01 08:00+00:00'", "'2025-01-01 12:00+02:00'", "'2025-01-01 09:56+00:00'"]),
        ("date", "1h", ["'2025-01-01'", "'2025-01-05'", "'2025-01-04 23:30'"]),
    ],
)
@pytest.mark.long
@pytest.mark.parametrize("origin", ["postgres", "sqlite"], indirect=True)
def test_a_cursor_looks_back_and_reads_rows_with_none(place, origin, type_, look_back, stamps):
    old, newest, late = stamps
    origin.execute(f"create table o (id int, v text, at {type_}); insert into o values (1, 'old', {old})")
    origin.execute(f"insert into o values (2, 'newest', {newest})")
    source = origin.source | {"query": "select * from o -- all", "cursor": "AT", "look_back": look_back}
    source["compare_seconds"] = 3600
    feed = Feeding(place, source, KEYED | {"ignore": "at"})
    feed.once()
    feed.once()
    assert len(feed.deliveries()) == len(raw_files(place)) == 1
    origin.execute(f"insert into o values (3, 'late', {late}), (4, 'none', null); update o set v = 'x' where id = 1")
    feed.once()
    assert feed.values() == ["late", "newest", "none", "old"]


def test_a_cursor_may_be_the_only_column(place, origin):
    origin.execute("create table o (v int); insert into o values (1), (2)")
    feed = Feeding(place, origin.source | {"table": "o", "cursor": "v"}, {"key": "v"})
    feed.once()
    assert feed.values() == ["1", "2"]


def test_a_row_dated_ahead_or_a_refilled_table_hides_no_row(place, origin):
    origin.execute(
        """create table o (id int, v text, at timestamp);
           insert into o values (1, 'a', '2025-06-01 00:00:00'), (2, 'b', '2999-01-01 00:00:00')"""
    )
    feed = Feeding(place, origin.source | {"table": "o", "cursor": "at"}, KEYED)
    feed.once()
    origin.execute("insert into o values (3, 'c', '2025-06-02 00:00:00')")
    feed.once()
    origin.execute("delete from o; insert into o values (4, 'd', '2020-01-01 00:00'), (5, 'e', '2021-01-01 00:00')")
    feed.once()
    assert feed.values() == list("abcde")


@pytest.mark.parametrize("ending", ["1 / (n - 2500)", "(n <> 2500 or pg_terminate_backend(pg_backend_pid()))::int"])
@pytest.mark.long
def test_a_pull_that_ends_early_hands_in_nothing(place, postgres, ending):
    feed = Feeding(place, postgres.source, SNAPSHOT)
    assert "cannot read the database" in feed.once(1, query=f"select {ending} v from generate_series(1, 3000) n")
    assert feed.deliveries() == raw_files(place) == []


def test_nothing_is_written_to_the_origin(place, postgres, sqlite):
    postgres.execute("create sequence s")
    assert "read-only" in failure(place, Feeding(place, postgres.source, SNAPSHOT), query="select nextval('s')")
    assert "unable to open" in failure(place, Feeding(place, sqlite.source, SNAPSHOT), table="o")
    assert not sqlite.path.exists()
    sqlite.execute("create table o (v); insert into o values (1)")
    assert "readonly" in failure(place, Feeding(place, sqlite.source, SNAPSHOT), query="delete from o returning v")


def test_a_mode_that_would_repeat_or_remove_rows_is_refused(place, sqlite):
    assert "mode: snapshot" in failure(place, Feeding(place, sqlite.source), table="o")
    assert "would repeat" in failure(place, Feeding(place, sqlite.source), table="o", cursor="id")
    assert "would remove" in failure(place, Feeding(place, sqlite.source, SNAPSHOT), table="o", cursor="id")


def test_the_password_is_never_in_the_configuration_or_a_message(place, postgres, monkeypatch):
    feed = Feeding(place, postgres.source | {"query": "select 1.50 v"}, SNAPSHOT)
    feed.configure(url=postgres.url)
    assert "s3cr" not in (message := refusal(place, "check", status=2)) and "holds a password" in message
    monkeypatch.setenv("UNESCAPED", postgres.url.replace("%40", "@"))
    assert "wo%20rd" not in (message := failure(place, feed, url={"env": "UNESCAPED"})) and "%40" in message
    place.file("password", PASSWORD + "\n")
    feed.once(url=postgres.url.replace(":s3cr%40t%2Fwo%20rd", ""), password={"file": "password"})
    assert place.rows("select v from t") == [(Decimal("1.50"),)]


DECLARED = ["smallint", "integer", "bigint", "numeric(8,2)", "double precision", "date", "text"]


@pytest.mark.parametrize(
    ("rows", "read"),
    [("insert into o (id) values (1)", {"table": "o"}), ("", {"query": "select * from o", "cursor": "id"})],
)
@pytest.mark.long
def test_declared_types_are_kept_with_no_value_to_go_by(place, origin, rows, read):
    columns = ", ".join(f"c{number} {type_}" for number, type_ in enumerate(DECLARED))
    origin.execute(f"create table o (id integer, {columns}); {rows}")
    feed = Feeding(place, origin.source | read, KEYED)
    feed.once()
    loose = ["bigint"] * 4 + ["numeric", *DECLARED[4:]]
    assert list(place.types().values()) == (loose if "path" in origin.source else ["integer", *DECLARED])
    origin.execute("insert into o values (2, 1, 2, 3, 4.5, 0.1, '2025-04-03', '2025-04-03')")
    feed.once()
    assert place.rows("select c1, c3, c4, c6 from t where id = 2") == [(2, Decimal("4.5"), 0.1, "2025-04-03")]


@pytest.mark.long
def test_a_column_follows_its_source_to_a_wider_type(place, postgres):
    postgres.execute("create table o (id numeric, n smallint, d numeric(3,1)); insert into o values (1, 1, 1)")
    feed = Feeding(place, postgres.source | {"table": "o"}, KEYED)
    feed.once()
    assert list(place.types().values()) == ["numeric", "smallint", "numeric(3,1)"]
    postgres.execute("alter table o alter n type bigint, alter d type numeric; insert into o values (2, 1e10, 0.125)")
    feed.once()
    assert place.texts("n", "d")[1] == ("10000000000", "0.125") and place.skips() == []


def test_arrays_of_enums_and_domains_are_arrays(place, postgres):
    postgres.execute(
        """create type mood as enum ('sad', 'so, so'); create domain age as int; create domain years as age;
           create table o (id age, moods mood[], ages years[], mood mood, none mood[]);
           insert into o values (1, '{sad,"so, so",null}', '{1,2}', 'sad', null)"""
    )
    Feeding(place, postgres.source | {"table": "o"}, KEYED).once()
    assert list(place.types().values()) == ["integer", "jsonb", "jsonb", "text", "jsonb"]
    assert place.texts("moods", "ages") == [('["sad", "so, so", null]', "[1, 2]")]


@pytest.mark.long
def test_an_sql_ascii_database_is_read_as_utf_8_or_as_its_address_says(place, postgres, monkeypatch):
    name = f"{postgres.owner}_ascii"
    postgres.server.administer(f"create database {name} owner {postgres.owner} encoding sql_ascii template template0")
    monkeypatch.setenv("ORIGIN_URL", url := postgres.server.url(postgres.owner, name))
    with psycopg.connect(url) as db:
        db.execute(
            r"""create table "größe" (id int, "ä" text, a text[], j json);
                insert into "größe" values (1, 'Zoë', '{ë}', '"ë"'), (2, E'Zo\xeb', null, null)""".encode()
        )
    feed = Feeding(place, postgres.source | {"table": "größe"}, KEYED)
    feed.once()
    assert place.texts("ä", "a", "j") == [("Zoë", '["ë"]', '"ë"'), (None, None, None)]
    assert [(position, reason) for position, _, _, reason in place.skips()] == [(2, "broken_unicode")]
    monkeypatch.setenv("ORIGIN_URL", url + "?client_encoding=latin1")
    feed.once(table=None, query=r"""select 2 id, E'Zo\xeb' "ä", null::text[] a, null::json j""")
    assert place.texts("ä") == ["Zoë", "Zoë"]


@pytest.mark.parametrize("read", [{"table": "o"}, {"query": "select * from o", "cursor": "c%:3"}])
@pytest.mark.long
def test_mariadbs_values_arrive_exactly(place, mariadb, read):
    fill_with_every_type(mariadb)
    feed = Feeding(place, mariadb.source | read, KEYED)
    feed.once()
    _, *names = types = place.types()
    wanted = ["text" if type_ == "uuid" and "query" in read else type_ for type_, _, _ in MARIADB.values()]
    assert list(types.values()) == ["integer", *wanted] and place.skips() == []
    assert place.texts(*names) == [tuple(text for _, _, text in MARIADB.values()), (None,) * len(names)]
    feed.once()
    assert len(feed.deliveries()) == 1 and place.api.compare("f").agrees


@pytest.mark.long
def test_a_dataset_that_exists_keeps_its_types(place, mariadb):
    place.load("id,n,at,day\n1,5,2025-06-01 12:00:00,none\n", key="id")
    mariadb.execute(
        """create table o (id int, n int, at timestamp, day date);
           insert into o values (2, 7, '2025-06-01 12:00:00', '0000-00-00')"""
    )
    Feeding(place, mariadb.source | {"table": "o"}, KEYED).once()
    assert list(place.types().values()) == ["bigint", "numeric", "timestamp", "text"]
    assert place.texts("n", "at", "day")[1] == ("7", "2025-06-01 12:00:00", "0000-00-00")


def test_the_window_of_an_empty_table_is_sql_that_sql_server_takes():
    scale = Scale(sa.column("id"))
    statement = Relation("o").select().add_columns(scale.flag(None, "x")).where(scale.holds(None))
    written = " ".join(str(statement.compile(dialect=mssql.dialect())).split())
    assert written == "SELECT pulled.*, CASE WHEN (1 = 1) THEN 1 ELSE 0 END AS x FROM o AS pulled WHERE 1 = 1"


def test_a_database_with_no_dialect_of_its_own_keeps_its_types_too(place, sqlite, monkeypatch):
    monkeypatch.delitem(connection.DIALECTS, "sqlite")
    sqlite.execute("create table o (id smallint, v varchar(9), n numeric(5,2)); insert into o values (1, '7', null)")
    Feeding(
        place,
        {"type": "database", "url": f"sqlite:///{sqlite.path.rename('o.db')}", "table": "o", "cursor": "id"},
        KEYED,
    ).once()
    assert list(place.types().values()) == ["smallint", "text", "numeric(5,2)"] and place.texts("v") == ["7"]


def numbered(first, last):
    return "insert into o values " + ", ".join(f"({number}, 'v')" for number in range(first, last + 1))


def record_count(place):
    return place.rows("select count(*) from t")[0][0]


@pytest.mark.parametrize("origin", ["postgres", "mariadb"], indirect=True)
@pytest.mark.parametrize("is_open_at_first", [True, False])
@pytest.mark.long
def test_a_cursor_waits_for_an_open_transaction_with_no_comparison(place, origin, is_open_at_first):
    origin.execute("create table o (id int primary key, v text); insert into o values (0, 'v')")
    if "mariadb" in origin.url:
        origin.execute(f"grant process on *.* to {origin.name}@'127.0.0.1'")
    feed = Feeding(place, origin.source | {"table": "o", "cursor": "id", "compare_seconds": 3600}, KEYED)
    if not is_open_at_first:
        feed.once()
    with closing(origin.connect()) as late:
        for statement in ("begin", numbered(1, 2000)):
            late.cursor().execute(statement)
        for first in (2001, 4001):
            origin.execute(numbered(first, first + 1999))
            feed.once()
        late.cursor().execute("commit")
    assert record_count(place) == 4001
    feed.once()
    assert record_count(place) == 6001
    origin.execute(numbered(6001, 6001))
    feed.once()
    assert place.api.log()[0].read < 1200


@pytest.mark.long
def test_a_stray_high_number_hides_no_row_with_no_comparison(place, origin):
    origin.execute(f"create table o (id bigint, v text); {numbered(1, 300)}; {numbered(10**12, 10**12 + 2)}")
    feed = Feeding(
        place, origin.source | {"table": "o", "cursor": "id", "look_back": 5, "compare_seconds": 3600}, KEYED
    )
    feed.once()
    origin.execute(f"{numbered(301, 310)}; update o set v = 'unseen' where id = 1")
    feed.once()
    assert record_count(place) == 313 and "unseen" not in feed.values()


def test_a_comparison_brings_what_a_cursor_cannot_see_and_nothing_else(place, origin):
    origin.execute(f"create table o (id bigint, v text); {numbered(1, 50)}; {numbered(10**6, 10**6 + 200)}")
    feed = Feeding(place, origin.source | {"table": "o", "cursor": "id"}, KEYED)
    feed.once()
    for value in ("x", "v", "x"):
        origin.execute(f"update o set v = '{value}' where id = 1")
        feed.once()
        assert place.rows("select v from t where id = 1") == [(value,)]
    origin.execute(numbered(51, 53))
    feed.once()
    feed.once()
    assert [entry.read for entry in place.api.log()] == [3, 1, 1, 1, 251]
    assert place.api.verify(deep=True).sound


@pytest.mark.parametrize("cursor", ["id", None])
@pytest.mark.long
def test_deleted_rows_are_reported_and_removed_on_request(place, sqlite, cursor):
    sqlite.execute(f"create table o (id int, v text); {numbered(1, 20)}")
    feed = Feeding(place, sqlite.source | {"table": "o", "cursor": cursor}, KEYED | {"version": "id"})
    feed.once()
    place.load("id,v\n99,another feed's\n")
    sqlite.execute("delete from o where id in (3, 20)")
    assert "2 records that the source has deleted" in feed.once()
    assert "2 records that the source has deleted" in run(place, "status").stdout and record_count(place) == 21
    assert "deleted" not in feed.once(deleted_rows="keep") + feed.once(deleted_rows="remove")
    assert place.rows("select id from t where id in (2, 3, 20, 99)") == [(2,), (99,)]
    sqlite.execute("delete from o where id > 1")
    assert "too many to remove" in feed.once(1, deleted_rows="remove") and record_count(place) == 19
    run(place, "compare", "f", "--mend")
    assert record_count(place) == 2 and place.api.verify(deep=True).sound


@pytest.mark.long
def test_a_row_with_an_older_version_is_sent_once_and_a_dropped_dataset_is_filled_again(place, sqlite):
    sqlite.execute("create table o (id int, v int); insert into o values (1, 5)")
    feed = Feeding(place, sqlite.source | {"table": "o", "cursor": "id"}, KEYED | {"version": "v"})
    feed.once()
    run(place, "schema", "t", "--drop", "--yes")
    feed.once()
    assert feed.values() == ["5"]
    sqlite.execute("update o set v = 4")
    feed.once()
    count = len(feed.deliveries())
    assert "differs from 1 row" in feed.once() and len(feed.deliveries()) == count and feed.values() == ["5"]
