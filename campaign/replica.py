"""The campaign of a replica: pgbench and random DDL on its source, and two processes of `intakt run`.

Each of pgbench's transactions adds one amount to an account, a teller, a branch and the history. So the four sums are
equal at every commit of the source, and must be at every write.
"""

import json
import random
import re
import signal
import subprocess
import threading
import time
from collections import Counter
from contextlib import ExitStack, contextmanager, suppress

import psycopg
from support.postgres import PASSWORD, program
from support.replicas import STYLES, logical_server

from campaign.faults import kill_database
from campaign.oracle import Verdict
from campaign.site import Site, wait_for
from campaign.source_faults import IN_TRANSACTION, PATIENCE_SECONDS
from campaign.source_rig import RUN, WITNESS

BALANCES = {"accounts": "abalance", "tellers": "tbalance", "branches": "bbalance", "history": "delta"}
SETTINGS = {"log_line_prefix": "[%a] ", "wal_sender_timeout": "5s"}
RATE, DDL_SECONDS, PAUSE_SECONDS = 60, 2.5, 12
COLUMNS = "select attname from pg_attribute where attrelid = %s::regclass and attnum > 0 and not attisdropped"
TABLES = "select tablename from pg_tables where schemaname = 'public' order by 1"


class ReplicaRig(Site):
    @contextmanager
    def running(self, seed):
        with ExitStack() as stack:
            stack.enter_context(self._database())
            self.source = stack.enter_context(logical_server(settings=SETTINGS))
            name = self.source.new_owner("superuser")
            self.source_url, self._random, self._made = self.source.url(name, name), random.Random(seed), 0
            self.turn = threading.Lock()
            """Held to stop the source."""
            self._pgbench("-i", "-q").check_returncode()
            self._env["SHOP_URL"] = self.source_url
            self._left_out = [] if seed % 2 else ["filler"]  # the source then filters its log, which is read by SQL
            settings = {"exclude_columns": [f"*.{name}" for name in self._left_out]}
            feed = {"source": {"type": "replica", "url": {"env": "SHOP_URL"}, **settings}, "into": "shop"}
            (self.folder / "intakt.yaml").write_text(json.dumps({"feeds": {"shop": feed}}))
            assert self.start("jobs").wait() == 0  # the first command makes the ledger's tables
            with psycopg.connect(self.url) as db:
                db.execute(WITNESS)
            self._wanted = {"first-run": RUN, "second-run": RUN}
            stack.enter_context(self._at_work(self._repeat, [self._transact, self._alter]))
            yield self

    def ask_source(self, statement, *values):
        """The rows, or None while the source is away."""
        with suppress(psycopg.OperationalError), psycopg.connect(self.source_url, options=STYLES) as db:
            cursor = db.execute(statement, values or None)
            return cursor.fetchall() if cursor.description else []
        return None

    def committed(self):
        """How many of pgbench's transactions the source has."""
        return wait_for(lambda: self.ask_source("select count(*) from pgbench_history"), PATIENCE_SECONDS)[0][0]

    def arrived(self):
        has_table = self.ask("select to_regclass('shop.pgbench_history')") not in (None, [(None,)])
        return ((has_table and self.ask("select count(*) from shop.pgbench_history")) or [(0,)])[0][0]

    def catches_up(self):
        wanted = self.committed() + 1
        return bool(wait_for(lambda: time.sleep(0.1) or self.arrived() >= wanted, PATIENCE_SECONDS))

    def is_flowing(self):
        return self.arrived() > 0

    def settle(self, seconds):
        stopped = self._stop_when(lambda: self.arrived() == self.committed(), seconds)
        return stopped and self.start(*RUN, "--once").wait() == 0

    def problems(self):
        log = self.log.read_text()
        return super().problems() | {
            "`intakt run` ended by itself": self.own_exits,
            "the feed stopped to wait for a person": re.search(r'"state": ?"stopped"', log),
            "a statement failed at the source": re.search(r"\[(?!intakt)[^]]*\] ERROR", self.source.log.read_text()),
            "`intakt compare` finds a difference": self.start("compare", "shop").wait(),
            "the source's password was logged": PASSWORD in log,
        }

    def judge(self, db):
        """It knows Intakt only by SQL."""
        verdict = Verdict()
        db.execute("set timezone = 'UTC'; set datestyle = 'ISO, YMD'")
        for (table,) in self.ask_source(TABLES):
            columns = [name for (name,) in self.ask_source(COLUMNS, table) if name not in self._left_out]
            rows = f"select row({', '.join(columns)})::text from "
            due, came = Counter(self.ask_source(rows + table)), Counter(db.execute(f"{rows} shop.{table}"))
            verdict.values += due.total()
            verdict.lost += (due - came).total()
            verdict.duplicated += (came - due).total()
        sums = [f'(select coalesce(sum({c}), 0) from intakt_at."shop.pgbench_{t}"(%(n)s))' for t, c in BALANCES.items()]
        for (number,) in db.execute("select number from intakt_ledger.writes").fetchall():
            verdict.writes += 1
            if len({*db.execute(f"select {', '.join(sums)}", {"n": number}).fetchone()}) > 1:
                verdict.wrong_states["balances"] += 1
        verdict.files = db.execute("select from intakt_ledger.deliveries").rowcount
        return verdict

    def _repeat(self, work):
        while not (self._winding_down.is_set() or self._over.is_set()):
            work()

    def _transact(self):
        if self._pgbench("-n", "-c", "2", "-R", str(RATE), "-T", "2").returncode:
            time.sleep(0.1)

    def _pgbench(self, *arguments):
        return subprocess.run([program("pgbench"), *arguments, self.source_url], capture_output=True, check=False)

    def _alter(self):
        if not self._winding_down.wait(2 * DDL_SECONDS * self._random.random()):
            with self.turn, psycopg.connect(self.source_url, autocommit=True) as db:
                db.execute(self._statement(db))

    def _statement(self, db):
        """One that is valid as the source now stands, and that leaves the balances as they are."""
        choose, self._made = self._random.choice, self._made + 1
        own = choose(["accounts", *["tellers", "branches", "history"] * 3])
        new, others = f"x{self._made}", [name for (name,) in db.execute(TABLES) if name.startswith("x")]
        table = choose([f"pgbench_{own}", *others[:1]])
        has_key = db.execute("select from pg_constraint where conname = 'pgbench_tellers_pkey'").rowcount
        rekeying = "drop constraint pgbench_tellers_pkey" if has_key else "add primary key (tid)"
        key = choose(["primary key", "", "unique"])
        statements = [
            f"alter table {table} add {new} {choose(['int', 'int default 7', 'text default left(random()::text, 4)'])}",
            f"alter table pgbench_{own} alter {BALANCES[own]} type {choose(['integer', 'bigint', 'numeric'])}",
            f"alter table {table} replica identity {choose(['full', 'default'])}",
            f"alter table pgbench_tellers {rekeying}",
            f"vacuum full {table}",
            f"create table {new} (id int {key}); insert into {new} select generate_series(1, 50)",
        ]
        for column in [name for (name,) in db.execute(COLUMNS, [table]) if name.startswith("x")][:2]:
            statements += [
                f"alter table {table} drop {column}",
                f"alter table {table} rename {column} to {new}",
                f"alter table {table} alter {column} drop default, alter {column} type text using {column} || '0'",
            ]
        for other in others[:2]:
            statements += [
                f"drop table {other}",
                f"alter table {other} rename to {new}",
                f"truncate {other}; insert into {other} (id) values (1), (2)",
                f"update {other} set id = -id where id % 3 = 0; delete from {other} where id = {choose(range(50))}",
            ]
        return choose(statements)


def _live_reader(rig):
    """The name and the process of the one that hands in the next delivery."""
    latest = "select session from campaign.readers where delivery > %s order by delivery desc limit 1"
    [(since,)] = wait_for(lambda: rig.ask("select coalesce(max(delivery), 0) from campaign.readers"), PATIENCE_SECONDS)
    found = wait_for(lambda: rig.ask(latest, since), PATIENCE_SECONDS)
    return (found[0][0], rig.services[found[0][0]]) if found else (None, None)


def kill_reader(rig, random):
    """Hit: it died with transactions of the source that were not yet in the tables."""
    name, reader = _live_reader(rig)
    if not reader:
        return None
    # Just after a commit, when the slot has yet to hear of it; in a later transaction; or at any moment.
    if random.random() < 2 / 3:
        time.sleep(2 * random.random())
        wait_for(lambda: rig.ask(IN_TRANSACTION, name), random.choice([0, 2]))
    committed = rig.committed()
    if reader.status is not None or reader.kill() != -signal.SIGKILL:
        return None
    return rig.arrived() < committed


def pause_reader(rig, random):
    """Hit: before it resumed, the other process had handed in a delivery."""
    name, reader = _live_reader(rig)
    if not reader:
        return None
    time.sleep(random.random())
    reader.send(signal.SIGSTOP)
    try:
        latest = "select session from campaign.readers order by delivery desc limit 1"
        return bool(wait_for(lambda: time.sleep(0.1) or rig.ask(latest) not in (None, [(name,)]), PAUSE_SECONDS))
    finally:
        reader.send(signal.SIGCONT)


def kill_source(rig, random):
    """Hit: it crashed while transactions were on their way, and later ones arrived."""
    if not _live_reader(rig)[1]:
        return None
    time.sleep(2 * random.random())
    with rig.turn:
        on_their_way = rig.committed() > rig.arrived()
        rig.source.stop()
        rig.source.start()
    return on_their_way and rig.catches_up()


def drop_slot(rig, random):
    """Hit: the slot was dropped, and later transactions arrived."""
    if not _live_reader(rig)[1]:
        return None
    time.sleep(random.random())
    slot = "from pg_replication_slots where not temporary"
    with rig.turn, psycopg.connect(rig.source_url, autocommit=True, application_name="intakt's saboteur") as db:
        db.execute(f"select pg_terminate_backend(active_pid, 2000) {slot}")
        try:
            is_dropped = db.execute(f"select pg_drop_replication_slot(slot_name) {slot}").rowcount
        except psycopg.errors.ObjectInUse:
            return False
    return bool(is_dropped) and rig.catches_up()


SHARES = {kill_reader: 8, kill_database: 4, kill_source: 4, pause_reader: 1, drop_slot: 1}
