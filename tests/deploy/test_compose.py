"""Runs what Compose makes of the file as plain processes: its commands and variables, on real servers."""

import json
import os
import re
import shutil
import subprocess
from contextlib import ExitStack, suppress

import httpx
import pytest
from deploy.files import DEPLOY, tool
from support.needs import ROOT, need
from support.place import COMMAND, wait_until
from support.postgres import external_server, free_port, program
from support.server import Served, answer
from support.sync_client import events
from support.syncing import Farm


def reachable(url):
    with suppress(httpx.TransportError):
        return httpx.get(url, trust_env=False).is_success


@pytest.mark.long
def test_the_stack_signs_a_person_in_and_takes_a_drop_and_a_sync(tmp_path):
    folder = shutil.copytree(DEPLOY / "compose", tmp_path / "deploy/compose", ignore=shutil.ignore_patterns(".env"))
    subprocess.run([folder / "make-env.sh"], check=True)
    secrets = (folder / ".env").read_text()
    assert subprocess.run([folder / "make-env.sh"], capture_output=True).returncode
    assert (folder / ".env").read_text() == secrets and (folder / ".env").stat().st_mode & 0o077 == 0
    path = {"PATH": f"{ROOT / '.tools/bin'}{os.pathsep}{os.environ['PATH']}", "HOME": str(tmp_path)}
    need(shutil.which("minio", path=path["PATH"]), "MinIO is missing. See .ci/run")

    with external_server() as database, ExitStack() as stack:
        ports = {"DATABASE": database.port, "MINIO": free_port(), "SERVER": free_port(), "METRICS": free_port()}
        (folder / ".env").write_text(secrets + "".join(f"{name}_PORT={port}\n" for name, port in ports.items()))
        services = json.loads(tool("docker-compose", "config", "--format", "json", cwd=folder, env=path))["services"]
        log = stack.enter_context((tmp_path / "log").open("w"))

        def start(name, command, cwd):
            env = path | services[name]["environment"] | {"INTAKT_HOME": str(tmp_path / "unused")}
            process = subprocess.Popen(command, cwd=cwd, env=env, stdout=log, stderr=log)
            stack.callback(process.wait)
            stack.callback(process.kill)

        def intakt(*arguments):
            env = path | services["worker"]["environment"]
            done = subprocess.run(
                [*COMMAND, *arguments], cwd=folder / "project", env=env, capture_output=True, text=True
            )
            assert done.returncode == 0, done.stdout + done.stderr

        psql = [program("psql"), "-Xq", "-v", "ON_ERROR_STOP=1", "-f", folder / "role.sql", database.socket_url()]
        subprocess.run(psql, env=path | services["postgres"]["environment"], check=True)
        (tmp_path / "drive").mkdir()
        published = f"127.0.0.1:{services['minio']['ports'][0]['published']}"
        minio = [word.replace("$$", "$").replace(":9000", published) for word in services["minio"]["command"]]
        start("minio", minio, tmp_path / "drive")
        wait_until(lambda: reachable(f"http://{published}/minio/health/cluster"), "MinIO")
        for name in ("server", "sources", "worker"):
            assert services[name]["network_mode"] == "host"
            start(name, [*COMMAND, *services[name]["command"]], folder / "project")
        (folder / "project/incoming/first.csv").write_text("id,kg\n1,30.5\n")

        intakt("access", "own", "north", "hill")
        link = wait_until(
            lambda: re.search(r"(http://\S+)/sign-in/link\?code=(\S+)\n", (tmp_path / "log").read_text()), "a link"
        )
        served = Served(None, None, link[1], None, stack)
        person = served.caller(answer(served.caller().post("/v1/sessions", json={"link_code": link[2]}), 201)["token"])
        farm, content = Farm(served, person, software="dairycomp_events"), events((51, "dry")).encode()
        assert farm.offer(content)["parts"][0]["url"].startswith(f"http://{published}/intakt/staging/")
        farm.sync({"events.csv": content})

        for dataset in ("drops", "dairy.events"):
            wait_until(lambda d=dataset: person.get(f"/v1/datasets/{d}/records").json().get("items"), dataset)
        assert reachable(f"http://127.0.0.1:{ports['METRICS']}/metrics")
        intakt("verify", "--deep")
    assert not (tmp_path / "unused").exists()  # the containers' own disks are read-only
