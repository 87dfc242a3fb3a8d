import psycopg
import pytest
from support.commands import objects, refusal, run
from support.place import Place, wait_until
from support.postgres import PASSWORD, external_server, free_port, pgbouncer

from intakt.db.migrate import FORMAT_VERSION


@pytest.fixture(scope="module")
def server(own_environment):
    with external_server() as server:
        yield server


def place_of(server, role, folder, database=None):
    place = Place(folder, server.url(role, database or role))
    place.file("a.csv", "id,kg\n1,1.50\n2,2\n,3\n")
    place.file("b.csv", "id,kg\n1,1.75\n2,2\n")
    return place


def test_a_plain_owner_runs_every_command_and_its_password_shows_nowhere(server, tmp_path):
    place = place_of(server, server.new_owner(), tmp_path)
    expected = {
        "load a.csv --into t --key id": "2 new",
        "load b.csv --into t --dry-run": "would be written",
        "load b.csv --into t --mode snapshot": "1 changed",
        "load a.csv --into raw.t --tenant north": "3 new",
        "sql table\tt --at 1": "1.50",
        "log": "raw.t",
        "diff t 1": "kg 1.50 -> 1.75",
        "history t 1": "b.csv:2",
        "why t 1": "1,1.75",
        "skips t": "missing_key",
        "db url": f"@127.0.0.1:{server.port}/",
        "db stop": "No embedded server",
    }
    for command, text in expected.items():
        result = run(place, *command.split(" "))
        assert text in result.stdout + result.stderr and "s3cr" not in result.stdout + result.stderr
    assert "CREATEROLE" in refusal(place, "db", "reader", "bi")
    assert not (place.home / "postgres").exists()
    assert not any(b"s3cr" in path.read_bytes() for path in place.home.rglob("*") if path.is_file())


def test_a_reader_sees_every_dataset_at_any_write_and_changes_nothing(server, tmp_path):
    owner = server.new_owner("createrole")
    place = place_of(server, owner, tmp_path)
    run(place, "load", "a.csv", "b.csv", "--into", "t", "--key", "id")
    outdated, url = (run(place, "db", "reader", "BI tool").stdout.strip() for _ in range(2))
    run(place, "load", "a.csv", "--into", "raw.later", "--tenant", "north")
    with pytest.raises(psycopg.OperationalError, match="password"):
        psycopg.connect(outdated)
    with psycopg.connect(url, autocommit=True) as db:
        for source, total in {
            "t": "3.75",
            "intakt_at.t(1)": "3.50",
            "intakt_at.t(intakt_ledger.write_at(now()))": "3.75",
            "raw.later": "6.50",
            'intakt_at."raw.later"(3)': "6.50",
        }.items():
            assert db.execute(f"select sum(kg)::text from {source}").fetchall() == [(total,)]
        for statement in (
            "delete from t",
            "truncate raw.later",
            "delete from intakt_history.t",
            "update intakt_ledger.write_counter set number = 0",
            "create table public.mine ()",
            "create table intakt_at.mine ()",
        ):
            with pytest.raises(psycopg.errors.InsufficientPrivilege):
                db.execute(statement)
    reader = Place(tmp_path, url)
    assert objects(reader, "sql", "select count(*) from t", "--at", 1) == [{"count": 2}]
    assert [entry["write"] for entry in objects(reader, "log")] == [3, 2, 1]
    assert "lacks a right" in refusal(reader, "load", "a.csv", "--into", "t")
    assert "not one of Intakt's readers" in refusal(place, "db", "reader", owner, status=2)
    assert "63 bytes" in refusal(place, "db", "reader", "r" * 64, status=2)


def test_a_role_that_may_not_create_in_public_is_told_where_it_can(server, tmp_path):
    database, guest = server.new_owner(), server.new_owner()
    place = place_of(server, guest, tmp_path, database)
    assert "permission denied for database" in refusal(place, "load", "b.csv", "--into", "t")
    server.administer(f"grant create on database {database} to {guest}")
    assert "--into raw." in refusal(place, "load", "b.csv", "--into", "t")
    assert objects(place, "load", "b.csv", "--into", "raw.t")[0]["new"] == 2


def test_a_newer_format_is_left_alone(server, tmp_path):
    place = place_of(server, server.new_owner(), tmp_path)
    run(place, "log")
    place.execute("update intakt_ledger.instance set format_version = format_version + 1")
    assert f"format {FORMAT_VERSION + 1}" in refusal(place, "load", "a.csv", "--into", "t")
    assert place.execute("select count(*) from intakt_ledger.deliveries") == [(0,)]


def test_the_url_keeps_its_tls_setting(server, tmp_path):
    owner = server.new_owner()
    url = Place(tmp_path, server.url(owner, owner) + "?sslmode=disable").api.database_url()
    assert url == f"postgresql://{owner}@127.0.0.1:{server.port}/{owner}?sslmode=disable"


def test_an_address_that_does_not_work_gets_one_line_without_the_password(server, tmp_path):
    owner, host = server.new_owner(), f"127.0.0.1:{server.port}"
    for url, status, cause in [
        (server.url(owner, owner, "s3cret"), 1, "password authentication failed"),
        (server.url(owner, "absent"), 1, "does not exist"),
        (f"postgresql://{owner}:s3cret@127.0.0.1:{free_port()}/db", 1, "Check that it is up"),
        (f"postgresql://{owner}:{PASSWORD}@{host}/db", 2, "percent-encoded"),
        (f"postgresql://{owner}:a@s3cret@{host}/db", 2, "percent-encoded"),
        (f"postgresql://{owner}:12/s3cret@{host}/db", 2, "percent-encoded"),
        (f"postgresql://{owner}:s3cret%zz@{host}/db", 2, "percent-encoded"),
        (f"postgresql+psycopg://{owner}:s3cret@{host}/db", 2, "not a PostgreSQL address"),
    ]:
        message = refusal(Place(tmp_path, url), "log", status=status)
        assert cause in message and "s3cr" not in message


@pytest.mark.parametrize("size", [1, 5])
def test_a_pooler_is_refused_in_transaction_mode_before_anything_is_made(server, tmp_path, size):
    direct = place_of(server, owner := server.new_owner(), tmp_path)
    with pgbouncer(server, owner, "transaction", size) as url:
        assert "pool_mode = session" in run(Place(tmp_path, url), "load", "a.csv", "--into", "t", status=2).stderr
        assert direct.execute(
            "select to_regnamespace('intakt_ledger'), count(*) from pg_locks where locktype = 'advisory'"
        ) == [(None, 0)]
    with pgbouncer(server, owner, "session", size) as url:
        assert "3 new" in run(Place(tmp_path, url), "load", "a.csv", "--into", "t").stdout


@pytest.mark.parametrize("encoding", ["LATIN1", "SQL_ASCII"])
def test_a_database_in_another_encoding_is_refused(server, tmp_path, encoding):
    owner = server.new_owner()
    server.administer(f"create database {owner}_old owner {owner} encoding '{encoding}' template template0")
    place = place_of(server, owner, tmp_path, f"{owner}_old")
    assert f"encoding is {encoding}" in run(place, "load", "a.csv", "--into", "t", status=2).stderr


def test_a_roles_time_limits_stop_no_load(server, tmp_path):
    place = place_of(server, owner := server.new_owner(), tmp_path)
    server.administer(f"alter role {owner} set statement_timeout = '50ms'")
    run(place, "load", "a.csv", "--into", "t", "--key", "id")
    run(place, "sql", "select pg_sleep(0.1)")


def test_a_feed_outlasts_a_server_that_takes_no_writes_for_a_while(server, tmp_path):
    place = place_of(server, owner := server.new_owner(), tmp_path)
    place.file("in/a.csv", "id\n1\n")
    place.file(
        "intakt.yaml",
        "feeds: {f: {source: {type: directory, path: in, settle_seconds: 0, poll_seconds: 0.1}, into: t}}",
    )
    run(place, "run", "--once")
    server.administer(f"alter role {owner} set default_transaction_read_only = on")
    assert "takes no writes" in refusal(place, "load", "b.csv", "--into", "u")
    assert place.rows("select id from t") == [(1,)]
    with place.start("run", "--port", "0") as process:
        try:
            assert any("takes no writes" in line for line in process.stderr)
            place.file("in/b.csv", "id\n2\n")
            server.administer(f"alter role {owner} reset default_transaction_read_only")
            wait_until(lambda: place.rows("select id from t") == [(1,), (2,)], "the second file")
        finally:
            process.kill()


def test_members_of_the_loaders_role_load_too(server, tmp_path):
    place = place_of(server, owner := server.new_owner(), tmp_path)
    run(place, "load", "a.csv", "--into", "t", "--key", "id")
    server.administer(f"create role {owner}_member login password '{PASSWORD}' in role {owner}")
    member = place_of(server, f"{owner}_member", tmp_path, owner)
    run(member, "load", "b.csv", "--into", "t")
    run(member, "load", "a.csv", "--into", "raw.u", "--key", "id")
    assert "1 changed" in run(place, "load", "b.csv", "--into", "raw.u").stdout
    assert place.api.verify(deep=True).sound


def test_a_reader_is_limited_to_datasets_tenants_and_current_records(server, tmp_path):
    place = place_of(server, server.new_owner("createrole"), tmp_path)

    def load(dataset, *tenants):
        for tenant in tenants:
            place.api.load([tmp_path / "a.csv", tmp_path / "b.csv"], dataset, key="id", tenant=tenant)

    def reads(url, *queries):
        with psycopg.connect(url, autocommit=True) as db:
            for query in queries:
                try:
                    yield db.execute(f"select count(*) from {query}").fetchone()[0]
                except psycopg.errors.InsufficientPrivilege:
                    yield None

    load("raw.t", "north", "south")
    load("other", "north")
    url = run(place, "db", "reader", "north bi", "--dataset", "raw.*", "--tenant", "north").stdout.strip()
    load("raw.later", "south", "north")
    load("raw.single", None)
    past = 'intakt_at."raw.t"(4)', 'intakt_history."raw.t"', 'intakt_changes."raw.t"(0, 4)'
    hidden = "other", "raw.single", "intakt_ledger.deliveries"
    assert list(reads(url, "raw.t", "raw.later", *past, *hidden)) == [2, 2, 2, 1, 2, None, None, None]
    assert list(reads(place.api.create_reader("north bi"), "raw.t", "other")) == [2, None]
    url = place.api.create_reader("north bi", current_only=True)
    assert list(reads(url, "raw.t", "other", *past)) == [4, 2, None, None, None]
    assert list(reads(place.api.create_reader("north bi", unlimited=True), *past, *hidden)) == [4, 2, 4, 2, 2, 12]
