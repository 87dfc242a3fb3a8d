"""Publishes the outbox to Pub/Sub. A message is deleted after it is published, so it may go twice."""

import json
import time
from contextlib import closing
from threading import Event

from intakt.backoff import rest
from intakt.db.connection import Database
from intakt.db.failures import translate_errors
from intakt.db.outages import listen, log, notified, persist
from intakt.db.statements import Connection, Statements
from intakt.runtime.workers.pubsub import Publisher

SQL = Statements(__file__)
POLL_SECONDS = 1


def relay(database: Database, project: str, stop: Event, *, drain: bool) -> None:
    with translate_errors():
        database.connect().close()  # a wrong address is no outage
    persist(database, lambda db: _relay(db, project, stop, drain), stop)


def _relay(db: Connection, project: str, stop: Event, drain: bool) -> None:
    while not SQL.value(db, "lead"):
        if stop.is_set() or (drain and not SQL.value(db, "waiting")):
            return
        rest(POLL_SECONDS, stop)
    listen(db)
    # A client refuses an ordering key after one failure, so each outage gets a new client.
    with closing(Publisher(project)) as publisher:
        log.info("the relay is ready")
        while not stop.is_set():
            if rows := SQL.run(db, "waiting").fetchall():
                publisher.publish([(topic, key, json.dumps(body).encode()) for _, topic, key, body in rows])
                SQL.run(db, "published", ids=[row[0] for row in rows])
            elif drain:
                return
            else:
                deadline = time.monotonic() + POLL_SECONDS
                while not (notified(db) or stop.is_set() or time.monotonic() > deadline):
                    pass
