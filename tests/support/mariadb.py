"""The system's own MariaDB, on loopback, in a zone that is not UTC."""

import itertools
import os
import shutil
import subprocess
import tempfile
from contextlib import closing, contextmanager
from pathlib import Path

import pymysql
from pymysql.constants import CLIENT

from support.needs import need
from support.place import wait_until
from support.postgres import as_nobody, free_port

ZONE = "CET-1CEST,M3.5.0,M10.5.0/3"


class MariaDb:
    def __init__(self, folder):
        self.socket, self.port, self._numbers = str(folder / "socket"), free_port(), itertools.count()

    def connect(self, database=None):
        """As root, in autocommit mode, and taking dates that do not exist."""
        settings = {"autocommit": True, "client_flag": CLIENT.MULTI_STATEMENTS, "sql_mode": "ANSI_QUOTES"}
        return pymysql.connect(unix_socket=self.socket, user="root", database=database, **settings)

    def execute(self, script, database=None):
        with closing(self.connect(database)) as db, db.cursor() as cursor:
            cursor.execute(script)
            while cursor.nextset():
                pass

    def is_up(self):
        try:
            self.execute("select 1")
        except pymysql.OperationalError:
            return False
        return True

    def new_database(self):
        """Return its name, which an account that may only read it has too, and that account's address."""
        name = f"origin_{next(self._numbers)}"
        self.execute(
            f"""create database {name} character set utf8mb4; create user {name}@'127.0.0.1' identified by 'sesame';
                grant select on {name}.* to {name}@'127.0.0.1'"""
        )
        return name, f"mariadb://{name}:sesame@127.0.0.1:{self.port}/{name}"


@contextmanager
def mariadb_server():
    program = shutil.which("mariadbd", path=f"/usr/sbin:{os.environ['PATH']}")
    need(program, "install MariaDB, as in `apt-get install mariadb-server`")
    with tempfile.TemporaryDirectory(prefix="intakt-test-", dir="/tmp") as name:
        folder, quiet = Path(name), {"stdout": subprocess.DEVNULL, "stderr": subprocess.DEVNULL}
        options = {"cwd": "/", "env": os.environ | {"TZ": ZONE}, **quiet, **as_nobody()}
        os.chown(folder, options.get("user", -1), -1)
        small = ["--no-defaults", f"--datadir={folder}/data", "--innodb-log-file-size=8M", "--debug-no-sync"]
        install = ["mariadb-install-db", *small, "--auth-root-authentication-method=normal", "--skip-test-db"]
        subprocess.run(install, check=True, **options)
        server = MariaDb(folder)
        where = [f"--socket={server.socket}", f"--port={server.port}", "--bind-address=127.0.0.1"]
        quick = ["--skip-name-resolve", "--innodb-flush-log-at-trx-commit=0"]
        with subprocess.Popen([program, *small, *where, *quick], **options) as process:
            try:
                wait_until(server.is_up, "MariaDB")
                yield server
            finally:
                process.kill()
