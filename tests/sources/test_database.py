"""Pulls from PostgreSQL and SQLite."""

import sqlite3
from contextlib import closing
from decimal import Decimal

import psycopg
import pytest
from support.commands import refusal, run
from support.database_rig import rigs
from support.feeding import Feeding
from support.postgres import PASSWORD

SNAPSHOT, KEYED = {"mode": "snapshot"}, {"key": "id"}


class Sqlite:
    def __init__(self, folder):
        self.path, self.source = folder / "an origin #1?.db", {"type": "database", "path": "an origin #1?.db"}

    def execute(self, script):
        with closing(sqlite3.connect(self.path)) as db:
            db.executescript(script)


@pytest.fixture(scope="module")
def new_rig(tmp_path_factory):
    with rigs(tmp_path_factory.mktemp("origin")) as new_rig:
        yield new_rig


@pytest.fixture
def postgres(new_rig, place, monkeypatch):
    rig = new_rig(place.folder)
    monkeypatch.setenv("ORIGIN_URL", rig.url)
    rig.source = {"type": "database", "url": {"env": "ORIGIN_URL"}}
    return rig


@pytest.fixture
def sqlite(place):
    return Sqlite(place.folder)


@pytest.fixture(params=["postgres", "sqlite"])
def origin(request):
    return request.getfixturevalue(request.param)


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
    assert list(place.types().values()) == ["bigint", *("numeric" if kind == "bigint" else kind for kind in TYPED)]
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
        ("bigint", 4, [1, 2**60 + 5, 2**60 + 1]),
    ],
)
@pytest.mark.long
def test_a_cursor_finds_late_commits_and_rows_with_none(place, origin, type_, look_back, stamps):
    old, newest, late = stamps
    origin.execute(f"create table o (id int, v text, at {type_}); insert into o values (1, 'old', {old})")
    origin.execute(f"insert into o values (2, 'newest', {newest})")
    source = origin.source | {"query": "select * from o -- all", "cursor": "AT", "look_back": look_back}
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
