"""Runs the commands of docs/how-to/back-up-and-restore.md as they stand there."""

import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
from support.needs import ROOT
from support.place import Place
from support.postgres import PASSWORD, external_server, program
from support.server import answer, serving

from intakt import Intakt, IntaktError


def follow(heading, place, **variables):
    section = (ROOT / "docs/how-to/back-up-and-restore.md").read_text().split(f"# {heading}\n")[1].split("\n#")[0]
    script = "\n".join(re.findall(r"^    (\S.*)", section, re.MULTILINE))
    path = os.pathsep.join([str(Path(sys.executable).parent), str(Path(program("pg_dump")).parent), os.environ["PATH"]])
    env = place.env | {"PATH": path} | variables
    done = subprocess.run(["bash", "-ec", script], cwd=place.folder, env=env, capture_output=True, text=True)
    assert script and done.returncode == 0, done.stderr


def fill(place):
    for text in ("cow,day,kg\n1,2025-04-03,30\n2,2025-04-03,28\n", "cow,day,kg\n1,2025-04-03,31\n1,2025-05-01,x\n"):
        place.load(text, "milk", key=["cow", "day"], tenant="hill")
    place.api.set_owner("hill", "north")


def milk(api):
    return [api.sql("select * from milk order by cow, day", at=write) for write in (1, 2)]


def test_a_home_is_backed_up_and_restored(embedded):
    embedded.home = embedded.folder / ".intakt"
    fill(embedded)
    before = milk(embedded.api)
    follow("Back up a home", embedded)
    shutil.rmtree(embedded.home)
    follow("Restore a home", embedded)
    assert milk(embedded.api) == before and embedded.api.owners()["hill"] == "north"


@pytest.mark.long
def test_a_server_is_restored_on_another_and_an_old_dump_is_noticed(tmp_path, new_database):
    with external_server() as lost, external_server() as fresh:
        lost.administer(
            f"create role intakt login createrole password '{PASSWORD}'", "create database intakt owner intakt"
        )
        place = Place(tmp_path, lost.url("intakt", "intakt"))
        fill(place)
        with serving(place) as served:
            records = answer(served.administrator().get("/v1/datasets/milk/records"))["items"]
        before = milk(place.api)
        follow("Back up a server", place)
        shutil.copytree(place.home, tmp_path / "copy")
        place.load("cow,day,kg\n3,2025-04-03,25\n", "milk", tenant="hill")

        restored = Place(tmp_path, fresh.url("intakt", "intakt"))
        restored.home = tmp_path / "copy"
        follow("Restore a server", restored, ADMIN_URL=fresh.socket_url(), PASSWORD=PASSWORD)
        assert milk(restored.api) == before and restored.api.owners()["hill"] == "north"
        with serving(restored) as served:
            assert answer(served.administrator().get("/v1/datasets/milk/records"))["items"] == records

        behind = Intakt(place.home, database_url=restored.url)
        with pytest.raises(IntaktError, match="older backup"):
            behind.sweep(dry_run=True)
        assert behind.rebuild().write == 3 and behind.owners()["hill"] == "north"

    rebuilt = Intakt(place.home, database_url=new_database())
    assert rebuilt.rebuild().write == 3 and milk(rebuilt) == before
