"""Tells a webhook of dead jobs, held deliveries and silent feeds, each once, whichever worker sees it first."""

import html
import re
import ssl
import time
from collections.abc import Iterator, Mapping
from datetime import timedelta
from threading import Event
from typing import Any
from urllib.parse import urlsplit

from intakt.backoff import rest
from intakt.db.outages import log
from intakt.db.statements import Connection, Statements
from intakt.errors import UsageError
from intakt.queue import listing

SQL = Statements(__file__)
TIMEOUT_SECONDS = 10
ROUND_SECONDS = 1


class Webhook:
    """Its URL is a secret, so no message quotes it, nor any error that might."""

    def __init__(self, url: str) -> None:
        try:
            parts = urlsplit(url)
            usable = parts.scheme in ("http", "https") and parts.hostname and parts.port != 0
        except ValueError:
            usable = False
        if not usable or not re.fullmatch(r"[!-~]+", url):
            raise UsageError("INTAKT_WEBHOOK_URL must be an http:// or https:// address, percent-encoded.")
        self._url = url

    def post(self, body: dict[str, Any]) -> bool:
        import httpx

        from intakt.http_client import HttpClient

        try:
            with (
                HttpClient(TIMEOUT_SECONDS, ssl.create_default_context()) as client,
                client.stream("POST", self._url, json=body) as reply,
            ):
                cause = None if reply.is_success else f"status {reply.status_code}"
        except (httpx.HTTPError, httpx.InvalidURL, ValueError) as error:
            cause = type(error).__name__
        if cause:
            log.warning("the webhook did not take %s (%s). It will be sent again.", body["event"], cause)
        return cause is None


class Alerts:
    def __init__(self, webhook: Webhook, silent_after: Mapping[str, float], pause: float) -> None:
        """`pause` is the seconds until an alert that was not taken is sent again."""
        self._webhook, self._silent_after, self._pause = webhook, dict(silent_after), pause

    def watch(self, db: Connection, finished: Event) -> None:
        """The last round starts after `finished`, so a draining worker reports what it has just found."""
        while True:
            is_last = finished.is_set()
            self._report(db)
            if is_last:
                return
            rest(ROUND_SECONDS, finished)

    def _report(self, db: Connection) -> None:
        instance, started = SQL.value(db, "instance"), time.monotonic()
        for key, feed, body in (*self._stopped_jobs(db), *self._silent_feeds(db)):
            if SQL.value(db, "reserve", key=key, feed=feed, time=timedelta(seconds=3 * TIMEOUT_SECONDS)):
                # Chat services read <...> in `text` as a mention or a link.
                sent = self._webhook.post(body | {"id": f"{instance}:{key}", "text": html.escape(body["text"], False)})
                SQL.run(db, "settle", key=key, sent=sent, time=timedelta(seconds=self._pause))
                # One that is refused must not hold up the rest, but each would wait as long for a webhook that hangs.
                if not sent and time.monotonic() - started > ROUND_SECONDS:
                    return

    def _stopped_jobs(self, db: Connection) -> Iterator[tuple[str, int, dict[str, Any]]]:
        for key, feed, id_ in SQL.run(db, "stopped_jobs").fetchall():
            for job in listing.jobs(db, ids=[id_], state=key.partition(":")[0]):
                text = f"Job {id_} of {job.tenant}/{job.feed} is {job.state}: {job.error} {job.next_step}"
                facts = {"job": id_, "deliveries": [one.name for one in job.deliveries], "error": job.error}
                event = "parse.dead" if job.state == "dead" else "delivery.held"
                yield key, feed, {"event": event, "tenant": job.tenant, "feed": job.feed, **facts, "text": text}

    def _silent_feeds(self, db: Connection) -> Iterator[tuple[str, int, dict[str, Any]]]:
        if not self._silent_after:
            return
        for key, feed, tenant, name, last in SQL.run(db, "silent_feeds", limits=self._silent_after).fetchall():
            since = last.isoformat(timespec="seconds")
            text = f"The feed {tenant}/{name} has delivered nothing since {since}."
            yield key, feed, {"event": "feed.silent", "tenant": tenant, "feed": name, "since": since, "text": text}
