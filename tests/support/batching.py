"""The dataset `t` with batches, on a clock that moves only when told."""

import json
from itertools import count

from intakt.batches import backlog
from intakt.batches.closing import close_due
from intakt.batches.health import batch_health
from intakt.formats.segment.file import Envelope, Message, encode
from intakt.intake import feeds
from intakt.ledger import catalog, journal
from support.place import Place

NOON = "2030-06-01 12:00:00+00"
BY_VALUE = {"batch_id_field": "b"}
BY_TIME = {**BY_VALUE, "round_batch_id_field": True, "time_index_interval": 5, "time_index_unit": "minutes"}
BY_CLOCK = {"batch_interval_seconds": 60}
MANUAL = {"batch_close_timeout_mode": "manual", "batch_close_timeout_sec": 100}
OFF = {"batch_close_timeout_mode": "off"}


def at(minute):
    """A time of the day before the clock's."""
    return f"2030-05-31T10:{minute:02}:00Z"


class Batched:
    def __init__(self, place, new_database):
        self.place, self._new_database, self._numbers, self.db = place, new_database, count(), place.session()
        place.execute(f"""
            create table moment as select timestamptz '{NOON}' as now;
            create or replace function intakt_ledger.clock() returns timestamptz language sql
                return (select now from moment);
            alter table intakt_ledger.deliveries alter received_at set default intakt_ledger.clock()""")

    def declare(self, *parts, **settings):
        self.settings = {name: value for part in (*parts, settings) for name, value in part.items()}
        self.place.file("intakt.yaml", json.dumps({"datasets": {"t": self.settings}}))

    def load(self, *rows, **arguments):
        """Each row is `id,b,v`."""
        content = "".join(f"{row}\n" for row in ("id,b,v", *rows))
        report = self.place.load(content, **{"name": f"{next(self._numbers)}.csv"} | arguments)
        assert not report.error, report.error
        return report

    def segment(self, *records, behind=(), feed="f", write=True):
        """Hand in messages as a standing feed does. Each record is a partition, an id and `b`."""
        messages = [Message(json.dumps({"id": id_, "b": b}).encode(), "x", partition=part) for part, id_, b in records]
        if records:
            content, name = encode(Envelope(next(self._numbers)), messages), f"{next(self._numbers)}.segment"
            assert self.place.load(content, name=name, feed=feed, queue=True).status == "queued"
        delivered = {f"x/{part}" for part, _, _ in records}
        backlog.note(self.db, self.feed(feed), ["t"], behind=[f"x/{part}" for part in behind], delivered=delivered)
        if write and records:
            self.place.api.work(drain=True)

    def feed(self, name):
        return feeds.feed_named(self.db, catalog.tenant_named(self.db, "default"), name)

    def advance(self, seconds):
        self.place.execute(f"update moment set now = now + interval '{seconds} seconds'")

    def tick(self, seconds=0):
        """What a newly started `intakt run` closes after that time."""
        self.advance(seconds)
        with self.place.session() as db:
            closed = close_due(db)
            journal.copy_to_archive(db)
        return closed

    def open(self):
        return [id_ for (id_,) in self.place.rows("select batch from intakt_ledger.batches where not closed")]

    def closed(self):
        return dict(self.place.rows("select batch, closed_by from intakt_ledger.batches where closed"))

    def records(self):
        """The batch of each id."""
        return dict(self.place.rows("select id::int, _batch from t"))

    def late(self):
        return sorted(int(json.loads(skip.row)["id"]) for skip in self.place.api.skips("t") if skip.reason == "late")

    def stalled(self):
        return batch_health(self.db)[0].stalled

    def check_replay(self):
        """A replay and a rebuild, which have the real clock, give the same as the table and the books."""
        verdict = self.place.api.verify(deep=True)
        assert verdict.sound and verdict.replayed, verdict
        rebuilt = Place(self.place.folder, self._new_database())
        report = rebuilt.api.rebuild()
        assert (report.stopped, report.differing) == (None, [])
        for again, original in zip(_everything(rebuilt), _everything(self.place), strict=True):
            assert again == original, (again, original)


def _everything(place):
    books = [
        place.rows(f"select to_jsonb(b) - 'dataset_id' from intakt_ledger.batch_{n} b") for n in ("states", "lanes")
    ]
    reads = [place.rows("select * from t", at=entry.write) for entry in place.api.log("t")]
    return books, reads, place.api.log(), place.api.batches("t"), place.skips()
