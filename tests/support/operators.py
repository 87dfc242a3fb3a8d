"""A source that writes files into a watched folder, and an operator who does to them what operators do.

The right table follows from what the source has said, in the order in which it said it. Nothing here knows how Intakt
recognises a file.
"""

import gzip
import json
import os
import re
import shutil
import time
from datetime import date, timedelta
from threading import Event

from psycopg.conninfo import conninfo_to_dict

from intakt import IntaktError, LoadError
from intakt.ledger import journal
from intakt.queue import jobs
from intakt.runtime.feeds.loop import FeedLoop
from intakt.runtime.feeds.session import waiting_jobs
from intakt.runtime.runner import run_job

HEADER = "k,v,note\n"


def as_text(rows):
    return "".join(f"{key},{value},{note}\n" for key, value, note in rows)


class Source:
    """`said` holds its rows, a list for each thing that it has said."""

    dataset = {"key": ["k"]}

    def __init__(self, operator, ballast):
        self.operator, self.random, self.said, self.serial = operator, operator.random, [], 0
        self.ballast = [(1000 + number, 1, "n" * 140) for number in range(ballast)]

    def rows(self, count):
        return [(self.random.randint(1, 12), self.random.randint(1, 3), "") for _ in range(count)]

    def unique_rows(self, count):
        self.serial += count
        return [(key, value, f"row {self.serial - n}") for n, (key, value, _) in enumerate(self.rows(count))]

    def table(self):
        rows = [row[:2] for rows in self.said for row in rows]
        return sorted(dict(rows).items() if "key" in self.dataset else rows)


class Log(Source):
    """Rows are added to one file, which is rotated now and then."""

    def __init__(self, operator, ballast):
        super().__init__(operator, ballast)
        self.live, self.rotations = operator.folder / "app.csv", 0
        self.style = self.random.choice(["numbers", "dates", "inner numbers", "copy and truncate", "elsewhere"])

    def go_on(self):
        if not self.live.exists():
            self.append(self.ballast)
        self.random.choice([self.grow, self.grow, self.grow_through_a_cut, self.rotate])()

    def append(self, rows, text=None):
        with self.live.open("a") as file:
            file.write(HEADER * (file.tell() == 0) + (as_text(rows) if text is None else text))
        self.said.append(rows)

    def grow(self):
        self.append(self.unique_rows(self.random.randint(1, 4)))

    def grow_through_a_cut(self):
        rows = self.unique_rows(3)
        text = as_text(rows)
        cut = self.random.randrange(1, len(text))
        self.append(rows, text[:cut])
        self.operator.poll()
        self.append([], text[cut:])

    def rotate(self):
        """Rows may come just before a rotation, and there may be several rotations between two polls."""
        if self.style == "elsewhere":  # only a feed that has seen the file can tell what its new name is
            self.grow()
            self.operator.poll()
            self.operator.answer = {"known_bytes": "skip"} if "file" in self.operator.columns else None
        for _ in range(self.random.choice([1, 1, 2]) if self.style != "elsewhere" else 1):
            if self.random.random() < 0.6 or self.live.stat().st_size <= len(HEADER):
                self.grow()
            self.rotations += 1
            target = self._make_room()
            if self.style == "copy and truncate":
                shutil.copy(self.live, target)
                os.truncate(self.live, 0)
            else:
                self.live.rename(target)
            time.sleep(0.01)  # the file system's clock ticks
            self.grow()

    def _make_room(self):
        folder = self.live.parent
        if self.style == "dates":
            return folder / f"app.csv-2025{self.rotations + 100:04}"
        if self.style == "elsewhere":
            return folder / f"week {'i' * self.rotations}.csv"
        name = "app.{}.csv" if self.style == "inner numbers" else "app.csv.{}"
        for number in range(self.rotations, 0, -1):
            for packed in ("", ".gz"):
                if (older := folder / (name.format(number) + packed)).exists():
                    older.rename(folder / (name.format(number + 1) + packed))
        return folder / name.format(1)


class KeylessLog(Log):
    dataset = {}


class Prices(Source):
    """A file a day, in which values return to what they were, so that whole files do too."""

    def __init__(self, operator, ballast):
        super().__init__(operator, ballast)
        self.day = date(2024, 12, 27)
        self.pattern = self.random.choice(["prices_%Y%m%d.csv", "%Y-%m-%d/prices.csv", "prices %d-%m-%Y.csv", "p.csv"])

    def go_on(self):
        for _ in range(self.random.choice([1, 1, 3]) if "%" in self.pattern else 1):
            rows = self.random.choice(self.said[-4:]) if self.said and self.random.random() < 0.4 else self.export()
            self.day += timedelta(days=1)
            self.operator.write(self.day.strftime(self.pattern), HEADER + as_text(rows))
            self.said.append(rows)

    def export(self):
        keys = self.random.sample(range(1, 13), self.random.randint(9, 12))
        return [(key, self.random.randint(1, 2), "") for key in keys] + self.ballast


class Snapshots(Prices):
    dataset = {"key": ["k"], "mode": "snapshot"}

    def table(self):
        return sorted(row[:2] for row in self.said[-1])


class KeylessSnapshots(Snapshots):
    dataset = {"mode": "snapshot", "max_removed_percent": 100}


class Payments(Source):
    """A file a day with new rows and no key. Sometimes the last is sent again with a row corrected."""

    dataset = {}

    def __init__(self, operator, ballast):
        super().__init__(operator, ballast)
        self.pattern = self.random.choice(["pay.csv", "pay_{:03}.csv"])

    def go_on(self):
        corrects = self.said and self.random.random() < 0.35
        if corrects:
            rows, wrong = self.said.pop(), self.random.randrange(3)
            rows = [*rows[:wrong], *self.unique_rows(1), *rows[wrong + 1 :]]
            self.operator.answer = {"repeats": "replace"}
        else:
            rows = self.unique_rows(self.random.randint(4, 6))
        self.operator.write(self.pattern.format(len(self.said)), HEADER + as_text(rows))
        self.said.append(rows)


class Operator:
    def __init__(self, place, databases, random, kind, ballast=0):
        self.place, self.random, self._databases = place, random, databases
        self.folder = place.folder / "in"
        self.folder.mkdir()
        self._db = None
        self.feed, self.columns, self.backup = "drops", {"k": "bigint", "v": "bigint", "note": "text"}, None
        self.answer, self.latest, self.done = None, None, []
        """What the operator would answer if the step in hand were held. With none, it is ordinary and must not be."""
        self.source = kind(self, ballast)
        self.declare()

    def step(self):
        chores = [self.copy, self.move, self.compress, self.stall, self.rename_feed, self.add_column, self.restore]
        self.answer = None
        action = self.random.choice(chores + [self.go_on] * 6) if self.done else self.go_on
        self.done.append(action.__name__)
        action()
        self.settle(self.poll())

    def poll(self):
        """As `intakt run --once`, which it sometimes is. Without its threads and their waits, it is far quicker."""
        api = self.place.api
        if self.random.random() < 0.1:
            return api.run(once=True, workers=1).healthy
        [configured], db = api._configured_feeds(()), self._session()
        loop = FeedLoop(api._site.database, self.place.store, configured, Event(), once=True)
        while True:
            loop.run(until_written=False)
            feed = configured.feed(db)
            while job := jobs.claim(db, feed):
                run_job(db, self.place.store, job)
            journal.copy_to_archive(db)
            if loop.state.report().state == "drained" or waiting_jobs(db, feed).stopped_by:
                return not waiting_jobs(db, feed).jobs

    def _session(self):
        self._db = self._db or self.place.session()
        return self._db

    def settle(self, is_healthy):
        """Answer what is held, as somebody who knows the truth."""
        while not is_healthy:
            [job] = [job for job in self.place.api.jobs() if job.state in ("held", "dead") and not job.attended]
            assert job.state == "held" and self.answer, job.error
            assert f"`intakt jobs retry {job.job} --option {'='.join(*self.answer.items())}`" in job.error
            self.place.api.retry_job(job.job, options=self.answer)
            is_healthy = self.poll()

    def declare(self):
        source = {"type": "directory", "path": "in", "settle_seconds": 0}
        config = {"datasets": {"t": self.source.dataset | {"columns": self.columns}}}
        self.place.file("intakt.yaml", json.dumps(config | {"feeds": {self.feed: {"source": source, "into": "t"}}}))

    def write(self, name, text):
        self.latest = self.place.file(f"in/{name}", text)

    def go_on(self):
        self.source.go_on()
        if len(self.done) == 1 and self.random.random() < 0.4:
            self.done.append("load by hand")
            self.load_by_hand()

    def load_by_hand(self):
        """By its name, a log that was rotated to `week i.csv` comes after the live one."""
        api, rotated = self.place.api, list(self.folder.glob("week*"))
        try:
            api.load(str(self.folder / "**/*"), "t")
        except LoadError as error:
            assert rotated, error
            if "--repeats" in str(error):
                return
            api.withdraw(delivery=int(re.search(r"withdraw --delivery (\d+)", str(error))[1]))
            api.load([*rotated, self.source.live], "t")
        assert self.table() == self.source.table()

    def table(self):
        return [tuple(row.values()) for row in self.place.api.sql("select k, v from t order by k, v")]

    def old_file(self):
        """One that the source is done with."""
        files = sorted(path for path in self.folder.rglob("*") if path.is_file())
        return self.random.choice(
            [path for path in files if path.name not in ("app.csv", "p.csv", "pay.csv")] or [None]
        )

    def copy(self):
        file = self.old_file() or next(self.folder.glob("*.csv"))
        stem, suffix = (part.strip(".") for part in re.split(r"(?=\.csv)", file.name, maxsplit=1))
        names = [f"backup/{file.name}", f"Copy of {file.name}", f"{stem} - Copy.{suffix}", f"{stem}_old.{suffix}", None]
        if (name := self.random.choice(names[: -1 if "file" in self.columns else None])) is None:
            name, self.answer = f"for {'x' * len(self.done)}.{suffix}", {"known_bytes": "skip"}
        if not (target := file.parent / name).exists():
            target.parent.mkdir(exist_ok=True)
            shutil.copy(file, target)

    def move(self):
        if file := self.old_file():
            name = self.random.choice(
                [f"processed/{file.name}", f"{'z' * len(self.done)}.csv{'.gz' * (file.suffix == '.gz')}"]
            )
            self.answer = {"known_bytes": "skip"} if "file" in self.columns and name.startswith("z") else None
            if not (target := self.folder / name).exists():
                target.parent.mkdir(exist_ok=True)
                file.rename(target)

    def compress(self):
        if (file := self.old_file()) and file.suffix != ".gz":
            file.with_name(f"{file.name}.gz").write_bytes(gzip.compress(file.read_bytes(), 1))
            file.unlink()

    def stall(self):
        """A tool copies the newest file over itself, and stops halfway for longer than it takes to settle."""
        file = getattr(self.source, "live", self.latest)
        if file.exists():
            content = file.read_bytes()
            file.write_bytes(content[: self.random.randrange(1, len(content))])
            self.poll()
            file.write_bytes(content)

    def rename_feed(self):
        self.feed = self.random.choice(sorted({"drops", "exports", "t"} - {self.feed}))
        self.declare()

    def add_column(self):
        added = self.random.choice(
            [{"site": {"constant": "north"}}, {"file": {"from_file_name": "(.*)", "type": "text"}}]
        )
        self.columns |= added
        self.declare()

    def restore(self):
        """Take a backup of the database, or go back to the one that was taken."""
        name = conninfo_to_dict(self.place.url)["dbname"]
        self._databases.disconnect(name)
        self._db = None
        if self.backup is None:
            self.backup = self._databases.create(name)
            return
        last_write = self.place.api.log(limit=1)[0].write
        self.place.url, self.backup = self.backup, None
        if self.place.api.log(limit=1)[0].write != last_write:
            try:
                self.place.api.load(b"k,v\n99,1\n", "t", name="after the restore.csv")
            except IntaktError as error:
                assert "intakt rebuild" in str(error) and not isinstance(error, LoadError)
            else:
                raise AssertionError("a database that is behind its archive took a write")
        report = self.place.api.rebuild()
        assert (report.write, report.stopped, report.differing, report.beyond) == (last_write, None, [], []), report
