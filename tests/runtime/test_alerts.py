import json
from http.server import BaseHTTPRequestHandler, HTTPServer
from threading import Thread

import pytest
from support.place import wait_until
from support.working import enqueue, worker_thread

from intakt import UsageError


@pytest.fixture
def hook(monkeypatch):
    class Handler(BaseHTTPRequestHandler):
        def do_POST(self):
            body = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
            status = server.refusals.pop() if server.refusals else 204
            (server.taken if status == 204 else server.refused).append(body)
            server.login = self.headers["Authorization"]
            self.send_response(status)
            self.send_header("Location", "/elsewhere")
            self.end_headers()

        def do_GET(self):
            self.send_response(200)
            self.end_headers()

        def log_message(self, *_):
            pass

    with HTTPServer(("127.0.0.1", 0), Handler) as server:
        server.taken, server.refused, server.refusals = [], [], []
        monkeypatch.setenv("no_proxy", "127.0.0.1")
        monkeypatch.setenv("INTAKT_WEBHOOK_URL", f"http://me:s3cret@127.0.0.1:{server.server_port}/s3cret")
        Thread(target=server.serve_forever, args=[0.02], daemon=True).start()
        yield server
        server.shutdown()


def test_each_stop_is_reported_once_across_workers_and_restarts(place, hook):
    dead = enqueue(place, "other\n1\n", key="k")
    place.load("k\n1\n2\n3\n", "u", key="k", mode="snapshot")
    held = place.load("k\n", "u").job
    with worker_thread(place):
        place.api.work(drain=True)
    place.api.work(drain=True)
    assert sorted((alert["event"], alert["job"]) for alert in hook.taken) == [
        ("delivery.held", held),
        ("parse.dead", dead),
    ]
    assert hook.login == "Basic bWU6czNjcmV0"
    place.api.retry_job(dead)
    place.api.work(drain=True)
    assert len({alert["id"] for alert in hook.taken}) == len(hook.taken) == 3


def test_an_alert_that_is_not_taken_is_sent_again_and_the_url_is_never_shown(place, hook, caplog):
    enqueue(place, "<!channel>\n1\n", key="k")
    hook.refusals = [500, 302]
    with worker_thread(place, poll=0.05):
        wait_until(lambda: hook.taken, "the third try")
    assert hook.refused == hook.taken * 2
    assert "<" not in hook.taken[0]["text"]
    assert "status 500" in caplog.text and "s3cret" not in caplog.text
    for url in ("file:///s3cret", "http://127.0.0.1:s3cret/", "http://127.0.0.1/s3cret x"):
        with pytest.raises(UsageError) as refused:
            place.api.work(webhook_url=url)
        assert "s3cret" not in str(refused.value)


def test_a_silent_feed_is_reported_once_for_each_silence(place, hook):
    def silent_after_a_day():
        place.execute("update intakt_ledger.deliveries set received_at = received_at - interval '1 day'")
        place.api.work(drain=True, silent_after={"*": 3600, "weekly": 7 * 86400, "watched": 3600})
        return [(alert["event"], alert["feed"]) for alert in hook.taken]

    for feed in ("standing", "weekly"):
        enqueue(place, f"a\n{feed}\n", feed=feed)
    for feed in ("occasional", "watched"):
        place.load("a\n1\n", "u", feed=feed)
    expected = [("feed.silent", "standing"), ("feed.silent", "watched")]
    assert silent_after_a_day() == silent_after_a_day() == expected
    enqueue(place, "a\n2\n", feed="standing")
    assert silent_after_a_day() == [*expected, ("feed.silent", "standing")]


def test_run_reports_a_silent_feed_too(place, hook):
    enqueue(place, "a\n1\n", feed="standing")
    place.execute("update intakt_ledger.deliveries set received_at = received_at - interval '1 day'")
    place.cli("run", "--once", "--silent-after", "1h")
    assert [alert["event"] for alert in hook.taken] == ["feed.silent"]
