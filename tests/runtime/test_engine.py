"""The engine, around a source that is small enough to watch."""

import json
import socket

import psycopg
import pytest
from support import commands
from support.place import wait_until
from support.running import Run, configure, get, ids, run_thread
from support.working import archive_away, writes_barred

from intakt import Intakt, UnavailableError
from intakt.formats.segment.file import Message
from intakt.intake.feeds import Feed
from intakt.runtime.feeds import handover, loop, message_ids, session
from intakt.runtime.service import Gauge, Service, TaskStatus

pytestmark = pytest.mark.usefixtures("calls")


def feed(type_="watched", path="log", into="t", source=None, **settings):
    return {"source": {"type": type_, "path": path, **(source or {})}, "into": into, **settings}


def add(place, *records, name="log"):
    with (place.folder / name).open("a") as file:
        file.write("".join(json.dumps({"id": each} if isinstance(each, int) else each) + "\n" for each in records))


def await_state(place, state, name="f"):
    return wait_until(lambda: (found := place.api.status(name).feeds[0]).state == state and found, f"the state {state}")


def test_a_running_feed_shows_in_health_metrics_status_and_log(place):
    configure(place, {"f": feed("logbook")}, {"t": {"columns": {"id": "bigint"}, "new_fields": "skip"}})
    add(place, 1, {"id": 2, "stray": 1}, [])
    assert "not running" in commands.run(place, "status", status=1).stdout
    with Run(place) as run:
        wait_until(lambda: run.metric("intakt_records_in_total", feed="f") == 3, "the count")
        assert ids(place) == [1, 2]
        assert (
            run.metric("intakt_skips_total", reason="not_an_object") == run.metric("intakt_unmapped_fields_total") == 1
        )
        assert run.metric("intakt_commit_lag_seconds_count") == 1
        run.await_health(200)
        await_state(place, "flowing")
        assert commands.run(place, "status").stdout.startswith("feed f: healthy, flowing; last delivery 20")
        assert run.get("/other")[0] == 404

        place.file("log", "")
        run.await_health(503)
        assert json.loads(run.get("/healthz")[1])["feeds"][0]["state"] == "stopped"
        assert run.metric("intakt_feed_healthy") == 0
        assert "has become shorter" in commands.run(place, "status", status=1).stdout
        assert run.terminate() == 0
        assert {"level": "error", "feed": "f", "state": "stopped"}.items() <= run.log()[-2].items()
        assert "skipped 1 row and 1 value in all" in run.log()[-1]["message"]
    assert "when it last ran, the logbook has become shorter" in await_state(place, "not running").cause


def test_one_feeds_trouble_stops_no_other_and_shows_no_secret(place, monkeypatch):
    monkeypatch.setenv("WORD", "open sesame")
    broken = feed(source={"password": {"env": "WORD"}})
    configure(place, {"broken": broken, "snapshot": feed(into="s"), "f": feed()}, {"s": {"mode": "snapshot"}})
    add(place, 1)
    said = place.start("run", "--once").communicate()[1]
    assert ids(place) == [1]
    said += str(place.api.status()) + str(place.api.check())
    assert said.count("no entry for ***") >= 3 and "sesame" not in said and "cannot be a snapshot" in said


def test_nothing_is_acknowledged_or_read_further_while_the_archive_is_away(place, calls):
    configure(place, {"f": feed()})
    add(place, 1)
    with run_thread(place):
        wait_until(lambda: ids(place), "the first record")
        with archive_away(place):
            calls.clear()
            add(place, 2)
            await_state(place, "retrying")
            add(place, 3)
            idled = len(calls)
            wait_until(lambda: len(calls) > idled + 5, "the connection to be kept alive")
            assert [call for call in calls if call != "idle"] == ["read"]
        wait_until(lambda: ids(place) == [1, 2, 3], "the rest")


def test_a_commit_whose_answer_was_lost_is_not_made_again(place, monkeypatch):
    commit, failures = handover.Handover.commit, [UnavailableError("the line broke")]

    def commit_and_fail(self):
        commit(self)
        if failures:
            raise failures.pop()

    monkeypatch.setattr(handover.Handover, "commit", commit_and_fail)
    configure(place, {"f": feed("forgetful")})
    add(place, 1)
    assert place.api.run(once=True).healthy
    assert (ids(place), failures) == ([1], [])


def test_jobs_that_cannot_be_written_hold_the_source_back(place, calls, monkeypatch):
    monkeypatch.setattr(loop, "WAITING_JOBS", 2)
    configure(place, {"f": feed(stalled_after_seconds=1)})
    add(place, 0)
    with run_thread(place):
        wait_until(lambda: ids(place), "the first record")
        with writes_barred(place):
            for number in (1, 2):
                add(place, number)
                wait_until(lambda number=number: calls.count("acknowledge") > number, "the segment")
            add(place, 3)
            wait_until(lambda: "waits for a lock" in (place.api.status().feeds[0].cause or ""), "the stall")
            assert (calls.count("read"), place.api.status().feeds[0].waiting_jobs) == (3, 2)
        wait_until(lambda: ids(place) == [0, 1, 2, 3], "the rest")


def test_a_held_job_stops_its_feed_until_a_person_acts(place):
    configure(place, {"f": feed()}, {"t": {"max_skips": 0}})
    add(place, 1, [])
    assert "intakt jobs explain 1" in place.cli("run", "--once", status=1).stderr
    add(place, 2)
    with run_thread(place):
        assert "is held" in await_state(place, "stopped").cause
        place.api.retry_job(1, force=True)
        wait_until(lambda: ids(place) == [1, 2], "both segments")


def test_a_source_that_hangs_or_jobs_with_no_worker_are_a_stall(place, calls):
    configure(place, {name: feed(path=name, stalled_after_seconds=0.5) for name in ("hangs", "f")})
    for name in ("hangs", "f"):
        add(place, 1, name=name)
    with run_thread(place, workers=0):
        wait_until(lambda: "reading from its source" in await_state(place, "stalled", "hangs").cause, "the hang")
        wait_until(lambda: "no worker has taken" in await_state(place, "stalled").cause, "the wait")
        calls.append("released")


def test_once_gives_up_on_a_source_that_connects_but_never_gets_further(place, monkeypatch):
    monkeypatch.setattr(loop, "ONCE_PATIENCE_SECONDS", 0.5)
    configure(place, {"f": feed("stuck")})
    assert "the same message is damaged" in place.api.run(once=True).feeds[0].cause


def test_a_slow_read_keeps_the_lead(place, calls, monkeypatch):
    monkeypatch.setattr(session, "PAUSED_AFTER", "2s")
    monkeypatch.setattr(session, "SIGN_OF_LIFE_SECONDS", 0.1)
    configure(place, {"f": feed(path="hangs")})
    add(place, 1, name="hangs")
    leads = """select pid from pg_locks join pg_stat_activity using (pid)
               where locktype = 'advisory' and datname = current_database()
                 and backend_start < now() - interval '3 s'"""
    with run_thread(place, workers=0):
        try:
            wait_until(lambda: place.execute(leads), "the lead to outlast the limit", 20)
        finally:
            calls.append("released")


class Chores(Service):
    ran = False

    def run(self, halt, once):
        self.ran = once or halt.wait()

    def status(self, db):
        return [TaskStatus(kind="chore", name="sweep", healthy=False, state="stalled", cause="the broom is lost")]

    def gauges(self, db):
        return [Gauge("chores", "How many", {"room": room}, 2) for room in ("hall", "barn")]


def test_a_service_runs_with_no_feeds_and_shows_in_status_health_and_metrics(place, monkeypatch, caplog):
    monkeypatch.setattr(Intakt, "_services", lambda _: [chores])
    chores = Chores()
    assert not place.api.run(once=True).healthy and chores.ran
    assert commands.run(place, "status", status=1).stdout == "chore sweep: unhealthy, stalled. the broom is lost\n"
    with caplog.at_level("INFO", "intakt"), run_thread(place):
        port = wait_until(lambda: [r.facts["port"] for r in caplog.records if "port" in getattr(r, "facts", {})], "it")[
            0
        ]
        wait_until(lambda: 'intakt_chores{room="barn"} 2.0' in get(port, "/metrics")[1], "the gauge")
        status, said = get(port, "/healthz")
        assert status == 503 and "stalled" in said and "broom" not in said


@pytest.mark.long
def test_a_second_process_stands_by_and_takes_over(place):
    configure(place, {"f": feed()})
    add(place, 1)
    with Run(place) as first:
        wait_until(lambda: ids(place), "the first record")
        with Run(place) as second:
            wait_until(lambda: second.said("standby"), "the second to stand by")
            second.await_health(200)
            first.kill()
            add(place, 2)
            wait_until(lambda: ids(place) == [1, 2], "the second to read")


def test_of_two_readers_with_the_same_messages_only_one_commits(place, calls):
    configure(place, {"f": feed("shared")})
    add(place, 0)
    place.api.run(once=True)
    calls.clear()
    with run_thread(place), run_thread(place):
        for number in range(1, 4):
            add(place, number)
            wait_until(lambda number=number: calls.count("acknowledge") == number, "the message")
        wait_until(lambda: calls.count("read") > 3, "a reader to be fenced")
    place.api.run(once=True)
    assert ids(place) == [0, 1, 2, 3]


def test_a_message_id_absorbs_a_repeat_and_check_says_when_nothing_does(place):
    configure(place, {"f": feed("forgetful")})
    add(place, {"id": 1, "m": "a"}, {"id": 1, "m": "a"}, {"id": 2, "m": "a"}, 3)
    assert "at least once" in commands.run(place, "check").stdout
    for _ in range(2):
        place.api.run(once=True)
    assert ids(place) == [1, 2, 3, 3]
    place.execute("update intakt_ledger.message_ids set taken_at = now() - interval '8 days'")
    configure(place, {"f": feed(into="keyed")}, {"keyed": {"key": "id"}})
    place.api.run(once=True)
    assert place.execute("select count(*) from intakt_ledger.message_ids") == [(0,)]


def test_a_value_that_returns_under_the_id_of_its_entity_is_no_repeat(place):
    configure(place, {"f": feed(into="keyed")}, {"keyed": {"key": "id"}})
    add(place, 1)
    place.api.run(once=True)
    with psycopg.connect(place.url) as db:
        source = Feed(db.execute("select id from intakt_ledger.feeds where name = 'f'").fetchone()[0], "f", "f", None)

        def taken(*values, repeated=False):
            messages = [Message(value.encode(), "t", id="1", repeated=repeated) for value in values]
            fresh, digests = message_ids.unseen(db, source, messages, marks_repeats=True)
            message_ids.remember(db, source, digests)
            return "".join(each.value.decode() for each in fresh)

        assert [taken(*"aa"), taken(*"aba"), taken("b"), taken(*"ab", repeated=True)] == ["a", "ba", "b", ""]


def test_an_erased_tenant_loses_its_cursors_and_is_not_brought_back(place):
    configure(place, {"f": feed(tenant="north")})
    add(place, 1)
    with Run(place) as run:
        wait_until(lambda: ids(place), "the first record")
        commands.run(place, "erase", "north", "--yes")
        add(place, 2)
        wait_until(lambda: run.said("erased"), "the feed to stop")
    assert ids(place) == place.execute("select * from intakt_ledger.cursors") == []


def test_a_port_that_was_asked_for_must_be_free(place):
    configure(place, {"f": feed()})
    with socket.create_server(("127.0.0.1", 0)) as busy:
        assert "--port" in place.cli("run", "--port", busy.getsockname()[1], status=2).stderr


@pytest.mark.parametrize(
    ("block", "words"),
    [
        ({"into": "t"}, "feed f: it needs the setting `source`"),
        ({"source": {"type": "logbook", "path": "x"}}, "name its dataset with `into`"),
        (feed("kafak"), "one of: bucket, database"),
        (feed(source={"pth": "x"}), "feed f: source: there is no setting `pth`. Choose from: path, password"),
        (feed(source={"password": "hunter2"}), "`password` is a secret. Write {env: NAME}"),
        (feed(source={"password": {"env": "A", "file": "b"}}), "either {env: NAME} or {file: PATH}"),
        (feed(stalled_after_seconds="soon"), "`stalled_after_seconds` is wrong"),
        (feed(options={"avro_schema_file": "absent.avsc"}), "absent.avsc cannot be read"),
    ],
)
def test_a_wrong_setting_is_named(place, block, words):
    configure(place, {"f": block})
    said = commands.refusal(place, "check", status=2)
    assert words in said and "hunter2" not in said


def test_check_refuses_what_could_read_no_message_and_leaves_no_trace(place):
    configure(place, {"f": feed(options={"message_format": "avro"}, tenant="north")})
    assert "Give avro_schema_file" in commands.objects(place, "check", status=1)[0]["error"]
    assert place.execute("select name from intakt_ledger.tenants") == [("default",)]


def test_a_feed_that_a_scheduler_runs_is_judged_by_its_last_run(place):
    configure(place, {"f": feed(expected_every_seconds=3600)})
    add(place, 1)
    commands.run(place, "run", "--once")
    assert commands.run(place, "status").stdout.startswith("feed f: healthy, between runs")
    place.execute("update intakt_ledger.feed_reports set heard_at = heard_at - interval '2 hours'")
    assert "one is expected every 3,600 s" in commands.run(place, "status", status=1).stdout
    commands.run(place, "run", "--once")
    with Run(place) as run:
        wait_until(lambda: run.metric("intakt_last_delivery_timestamp_seconds", feed="f"), "the metric")
        await_state(place, "flowing")
    assert not await_state(place, "not running").healthy


def test_a_worker_serves_metrics(place):
    place.load("id\n1\n2\n", queue=True)
    with place.start("worker", "--port", 0) as worker:
        try:
            port = next(int(line.split()[-1]) for line in worker.stderr if "health is served" in line)
            wanted = 'intakt_records_in_total{feed="t",tenant="default"} 2.0', "intakt_last_write 1.0"
            wait_until(lambda: all(each in get(port, "/metrics")[1] for each in wanted), "the metrics")
        finally:
            worker.kill()
