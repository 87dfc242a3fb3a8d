"""What needs no Intakt server."""

import os
import sqlite3
from contextlib import closing
from datetime import UTC, datetime
from pathlib import Path

import pytest
from intakt_sync import schedule, vault, web
from intakt_sync.errors import OfflineError, SourceError, SyncError, UnknownVersionError, UsageError
from intakt_sync.home import BusyError, Home
from intakt_sync.plugin import File
from intakt_sync.server import Server
from intakt_sync.state import Feed
from intakt_sync.strategies import odbc
from intakt_sync.strategies.delpro_database import DelproDatabase
from intakt_sync.strategies.exports import DairycompEvents, DelproReport
from intakt_sync.strategies.icar_ade import IcarAde
from support import ade, delpro
from support.needs import public_data
from support.sync_client import events, export
from support.vendor import TOKEN

HOUR, DAY = 3600, 86400


def made(strategy, **answers):
    return strategy({field.name: field.default for field in strategy.fields} | {k: str(v) for k, v in answers.items()})


def extracted(strategy, cursor):
    """The files' names. `cursor` is moved, run by run."""
    names = []
    for run in strategy.extract(dict(cursor)):
        names += [file.name for file in run.files if b"".join(file.content)]
        cursor.update(run.cursor)
    return names


def listing(*days):
    return {"next_runs": [datetime.fromtimestamp(day * DAY, UTC).isoformat() for day in days]}


@pytest.mark.parametrize(
    ("looked_at", "failure", "listed", "due"),
    [
        (None, None, listing(11), 10 * DAY),
        (9.5 * DAY, None, listing(11, 12), 11 * DAY),
        (5.5 * DAY, None, listing(11) | {"passed": schedule.last_passed(listing(6, 7, 11), 10 * DAY)}, 7 * DAY),
        (9.5 * DAY, "why", listing(11), 9.5 * DAY + HOUR),
        (9.5 * DAY, None, listing(8, 9), 10.5 * DAY),  # offline past the list's end
        (99 * DAY, None, listing(11), 10 * DAY),  # the clock was put back
    ],
)
def test_when_a_feed_is_due(looked_at, failure, listed, due):
    assert schedule.next_look(Feed("f", 1, "s", {}, [], looked_at, failure), listed, 10 * DAY) == due


def test_the_cursor_moves_only_with_the_servers_confirmation(tmp_path):
    home = Home(tmp_path)
    home.state.save_feed(Feed("f", 1, "s", {}, []))
    for number in (1, 2):
        home.state.add_run("f", [home.spool.add(File("a.csv", [b"%d" % number]))], cursor={"at": number})
    first, second = (state := Home(tmp_path).state).runs("f")
    assert state.cursor("f") == {"at": 2}
    state.confirm(first)
    home.sweep()
    assert [path.name for path in (tmp_path / "spool").iterdir()] == [f"{second.files[0].sha256}.gz"]
    state.salvage(second, [])
    assert state.cursor("f") == {"at": 1}


def test_one_sync_at_a_time_and_no_later_format(tmp_path):
    with Home(tmp_path).locked(), pytest.raises(BusyError), Home(tmp_path).locked(patience=0):
        pass
    with closing(sqlite3.connect(tmp_path / "state.db")) as db:
        db.execute("pragma user_version = 2")
    with pytest.raises(SyncError, match="from a later intakt-sync"):
        Home(tmp_path)


@pytest.mark.parametrize("url", ["intakt.test", "http://intakt.test", "https://me:pw@intakt.test", "https://a:b"])
def test_secrets_go_to_no_doubtful_address(url):
    with pytest.raises(UsageError):
        web.address(url, "it")


@pytest.mark.parametrize("reply", [(200, {}, b"<h1>Hotspot</h1>"), (200, {"Content-Length": 99}, b"{}")])
def test_a_hotspots_page_or_half_a_reply_confirms_nothing(local_api, reply):
    local_api.override = lambda *_: reply
    with pytest.raises(OfflineError):
        Server(local_api.url).call("POST", "/v1/feeds/1/runs", {}, once=True)


def test_a_line_break_in_a_token_does_not_bring_it_into_an_error(local_api, monkeypatch):
    monkeypatch.setenv("INTAKT_SYNC_TOKEN", "secret\r")
    assert vault.supplied("token") == "secret"
    with pytest.raises(UsageError, match="holds a line break") as raised:
        Server(local_api.url, "secret\nmore").call("GET", "/")
    assert "secret" not in str(raised.value)


def test_the_real_exports_are_recognised_and_not_as_each_other():
    folders = {DelproReport: public_data("dairy/delpro/ucdavis_us"), DairycompEvents: public_data("dairy/dairycomp")}
    assert [made(kind, folder=folder).probe().version for kind, folder in folders.items()] == ["robot-en", "events"]
    with pytest.raises(SourceError, match="is not DelPro's report"):
        made(DelproReport, folder=folders[DairycompEvents]).probe()


def test_exports_go_oldest_first_once_each_and_never_half_written(tmp_path):
    strategy, cursor = made(DairycompEvents, folder=f'"{tmp_path}"'), {}
    for name in ("b.csv", "a.CSV", "c.log"):
        export(tmp_path, name, events((1, name)))
    assert (extracted(strategy, cursor), extracted(strategy, cursor)) == (["b.csv", "a.CSV"], [])
    export(tmp_path, "b.csv", events((2, "")))
    run = next(strategy.extract(cursor))
    os.truncate(tmp_path / "b.csv", 70)
    with pytest.raises(SourceError, match="still being written"):
        list(run.files[0].content)


def test_an_export_that_is_overwritten_with_its_size_and_date_is_not_sent_mixed(tmp_path):
    export(tmp_path, "a.csv", events((1, "old")))
    file = tmp_path / "a.csv"
    status, content = file.stat(), iter(next(made(DairycompEvents, folder=tmp_path).extract({})).files[0].content)
    file.write_bytes(next(content).replace(b"old", b"new"))
    os.utime(file, ns=(status.st_atime_ns, status.st_mtime_ns))
    with pytest.raises(SourceError, match="still being written"):
        list(content)


def test_newer_exports_wait_for_one_that_cannot_be_opened(tmp_path, monkeypatch):
    def locked(path, *arguments, **options):
        if path.name == "b.csv":
            raise PermissionError(13, "used by another process")
        return open(path, *arguments, **options)  # noqa: PTH123

    strategy, cursor = made(DairycompEvents, folder=tmp_path), {}
    for name in ("a.csv", "b.csv", "c.csv"):
        export(tmp_path, name, events((1, name)))
    with monkeypatch.context() as patch, pytest.raises(SourceError, match="newer files wait"):
        patch.setattr(Path, "open", locked)
        extracted(strategy, cursor)
    assert extracted(strategy, cursor) == ["b.csv", "c.csv"]


def test_an_export_in_another_language_is_sent_only_once_a_mapping_reads_it(tmp_path):
    export(tmp_path, "a.csv", "Rapport\nDjurnr;Starttid;Mjölkmängd (kg)\n")
    with pytest.raises(UnknownVersionError) as raised:
        made(DelproReport, folder=tmp_path).probe()
    assert raised.value.version == "robot-sv"
    (strategy := made(DelproReport, folder=tmp_path)).versions_read = ["robot-sv"]
    assert extracted(strategy, {}) == ["a.csv"]


@pytest.mark.parametrize("version", ["4.5", "5.1"])
def test_wrong_dates_in_delpro_neither_vanish_nor_end_the_look_back(farm_database, version):
    db, cursor, today = delpro.Delpro(farm_database, version), {}, datetime.now()
    for id_, began in enumerate([None, "9999-12-31", "2099-01-05", "2020-12-31", today], 1):
        db.milking(id_, began, 1)
    strategy = made(DelproDatabase, **db.answers, password=delpro.PASSWORD)
    assert strategy.probe().version == version
    weeks = [f"milkings-{week}.zip" for week in ("undated", "2020-W53", f"{today:%G-W%V}", "2099-W02")]
    assert extracted(strategy, cursor) == ["BasicAnimal.csv", *weeks]
    assert extracted(strategy, cursor) == ["BasicAnimal.csv", weeks[0], *weeks[2:]]


def test_the_connection_string_for_sql_server():
    answers = made(DelproDatabase).answers
    drivers = ["SQL Server", "ODBC Driver 17 for SQL Server", "SQL Server Native Client 11.0", "Excel 99"]
    expected = r"DRIVER=ODBC Driver 17 for SQL Server;SERVER=.\DELPRO;DATABASE=DDM;Trusted_Connection=yes;"
    assert odbc.connection_string(answers, drivers) == expected
    assert odbc.connection_string(answers | {"user": "u", "password": "a;}"}, drivers).endswith("UID=u;PWD={a;}}};")
    with pytest.raises(SourceError, match="its own field"):
        odbc.connection_string(answers | {"odbc_options": "Encrypt=no; pwd=x"}, drivers)


def test_the_local_api_is_waited_for_and_its_token_follows_no_link(local_api, cloud):
    strategy, cursor = made(IcarAde, url=local_api.url, location_path="farm/1", token=TOKEN), {}
    local_api.collections["milking-visits"] = [ade.visit(f"v{n}", "2025-05-20T06:00:00Z", n) for n in range(3)]
    elsewhere = f"{cloud.url}/elsewhere"
    for reply, cause in [
        ((200, {}, {"member": [{}], "view": {"next": elsewhere}}), "where the token may not go"),
        ((302, {"Location": elsewhere}, b""), "HTTP 302"),
        ((200, {}, {"member": [{}], "view": {"totalItems": 2}}), "do not add up"),
    ]:
        local_api.override = lambda *_, reply=reply: reply
        with pytest.raises(SourceError, match=cause):
            extracted(strategy, cursor)
    assert cursor == {} and "/elsewhere" not in [path for path, *_ in cloud.requests]

    busy = [(429, {"Retry-After": "0"}, b"")]
    local_api.override = lambda *_: busy and busy.pop()
    assert extracted(strategy, cursor) == ["milking-visits-1.json", "milking-visits-2.json"]


def test_an_empty_page_does_not_end_a_collection(local_api):
    local_api.collections["milking-visits"] = [ade.visit("v", "2025-05-20T06:00:00Z", 1)]
    empty = [(200, {}, {"member": [], "view": {"next": "milking-visits?again=1"}})]
    local_api.override = lambda path, _: path.endswith("/milking-visits") and empty and empty.pop()
    strategy = made(IcarAde, url=local_api.url, location_path="farm/1", token=TOKEN)
    assert extracted(strategy, {}) == ["milking-visits-1.json"]


def test_a_full_sync_starts_again_from_no_token(local_api):
    local_api.changes = [ade.visit("v", "2025-05-20T06:00:00Z", 1)]
    local_api.override = lambda _, query: query.get("since") == "lost" and (200, {"icar-full-sync": "true"}, [])
    cursor = {"token": "lost"}
    names = extracted(made(IcarAde, url=local_api.url, dataset="all", token=TOKEN), cursor)
    assert names == ["changes.json"] * 2  # the page, and the list of all that it held
    assert cursor == {"token": "t+1"}
