"""The system's own PostgreSQL, as an external server on loopback that asks for passwords."""

import os
import pwd
import shutil
import signal
import socket
import subprocess
import tempfile
from contextlib import contextmanager
from pathlib import Path
from urllib.parse import quote

import psycopg
from psycopg import pq

from support.needs import need
from support.place import wait_until
from support.tls import Certificates

PASSWORD = "s3cr@t/wo rd"


def program(name):
    """From the folder TEST_POSTGRES, or else the oldest installed version, since the embedded server is the newest."""
    if folder := os.environ.get("TEST_POSTGRES"):
        return str(Path(folder, name))
    found = next(iter(sorted(Path("/usr/lib/postgresql").glob(f"*/bin/{name}"))), None) or shutil.which(name)
    need(found, f"{name} is missing: install PostgreSQL 15, as in `apt-get install postgresql-15`")
    return str(found)


def as_nobody():
    """The arguments of subprocess.Popen by which root runs a program as another user."""
    nobody = pwd.getpwnam("nobody")
    return {"user": nobody.pw_uid, "group": nobody.pw_gid, "extra_groups": []} if os.geteuid() == 0 else {}


def free_port():
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        return probe.getsockname()[1]


class Server:
    def __init__(self, folder, options, postgres):
        self._folder, self._options, self.port, self._made = folder, options, free_port(), 0
        self._postgres, self.log = postgres, folder / "log"

    def start(self):
        where = ["-D", self._folder / "data", "-h", "127.0.0.1", "-p", str(self.port), "-k", self._folder]
        with self.log.open("a") as log:
            self._process = subprocess.Popen([self._postgres, *where], stderr=log, **self._options)
        wait_until(lambda: pq.PGconn.ping(self.url("admin", "postgres").encode()) == pq.Ping.OK, "the server")

    def stop(self, how=signal.SIGQUIT):
        self._process.send_signal(how)
        self._process.wait(60)

    def url(self, role, database, password=PASSWORD):
        return f"postgresql://{role}:{quote(password, safe='')}@127.0.0.1:{self.port}/{database}"

    def socket_url(self):
        """The superuser's, which needs no password."""
        return f"postgresql://admin@/postgres?host={self._folder}&port={self.port}"

    def administer(self, *statements, database="postgres"):
        where = {"host": str(self._folder), "port": self.port, "user": "admin", "dbname": database}
        with psycopg.connect(**where, autocommit=True) as db:
            for statement in statements:
                db.execute(statement)

    def new_owner(self, attributes="", database_options=""):
        """Make a plain role that owns a database of the same name, and return that name."""
        self._made += 1
        name = f"owner_{self._made}"
        self.administer(
            f"create role {name} login {attributes} password '{PASSWORD}'",
            f"create database {name} owner {name} {database_options}",
        )
        return name


@contextmanager
def pgbouncer(server, role, mode, size=5):
    """Gives the address of the role's database through a pool."""
    need(found := shutil.which("pgbouncer", path=f"/usr/sbin:{os.environ['PATH']}"), "install pgbouncer")
    with tempfile.TemporaryDirectory(prefix="intakt-test-", dir="/tmp") as name:
        folder, port = Path(name), free_port()
        folder.chmod(0o755)
        (folder / "users").write_text(f'"{role}" "{PASSWORD}"\n')
        (folder / "pool.ini").write_text(
            f"[databases]\n* = host=127.0.0.1 port={server.port}\n[pgbouncer]\nlisten_addr = 127.0.0.1\n"
            f"listen_port = {port}\nunix_socket_dir =\nauth_type = scram-sha-256\nauth_file = {folder}/users\n"
            f"pool_mode = {mode}\ndefault_pool_size = {size}\n"
        )
        url = server.url(role, role).replace(f":{server.port}/", f":{port}/")
        with subprocess.Popen([found, folder / "pool.ini"], stderr=subprocess.DEVNULL, **as_nobody()) as process:
            try:
                wait_until(lambda: pq.PGconn.ping(url.encode()) == pq.Ping.OK, "the pooler")
                yield url
            finally:
                process.kill()


@contextmanager
def external_server(*, tls=False, settings=None, programs=None, is_durable=False):
    """With `tls`, it takes no other connections over TCP, and `ca` is its authority's certificate."""
    initdb, postgres = (Path(programs, name) if programs else program(name) for name in ("initdb", "postgres"))
    # Not under pytest's own folder, which only its user may enter.
    with tempfile.TemporaryDirectory(prefix="intakt-test-", dir="/tmp") as name:
        folder, options = Path(name), {"cwd": "/", "stdout": subprocess.DEVNULL, **as_nobody()}
        os.chown(folder, options.get("user", -1), -1)
        access = ["-U", "admin", "--auth-local=trust", "--auth-host=scram-sha-256"]
        subprocess.run([initdb, folder / "data", *access, "-E", "UTF8", "--locale=C", "-N"], check=True, **options)
        server = Server(folder, options, postgres)
        with (folder / "data" / "postgresql.conf").open("a") as file:
            file.writelines(
                f"{name} = '{value}'\n" for name, value in ({"fsync": is_durable} | (settings or {})).items()
            )
        if tls:
            server.ca = _require_tls(folder, options.get("user", -1))
        try:
            server.start()
            yield server
        finally:
            server.stop()


def _require_tls(folder, user):
    certificates = Certificates(folder / "tls")
    os.chown(certificates.server_key, user, -1)
    certificates.server_key.chmod(0o600)
    with (folder / "data" / "postgresql.conf").open("a") as settings:
        settings.write(
            f"ssl = on\nssl_cert_file = '{certificates.server_cert}'\nssl_key_file = '{certificates.server_key}'\n"
        )
    (folder / "data" / "pg_hba.conf").write_text(
        "local all all trust\nhostssl all admin 127.0.0.1/32 trust\nhostssl all all 127.0.0.1/32 scram-sha-256\n"
    )
    return certificates.ca
