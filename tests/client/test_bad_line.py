import base64
import random
from datetime import datetime

import pytest
from intakt_sync.home import Home
from intakt_sync.state import SpooledFile
from support.place import wait_until
from support.server import answer
from support.sync_client import events, export
from support.syncing import COLLARS

pytestmark = pytest.mark.long

PART = 1 << 20
REMARKS = ("split_part(subject, '@', 1), remark", "stated_events")


@pytest.fixture
def farm(computer):
    export(computer.exports, "events.csv", events((7, "first")))
    computer.add("dairycomp_events", {"folder": computer.exports})
    return computer


def large_export(farm, parts, seed):
    """Its bulk is in a column that the mapping leaves out, and does not compress."""
    noise, rows = random.Random(seed), events(*((cow, "x") for cow in range(100))).splitlines()
    bulk = (base64.b64encode(noise.randbytes(int(parts * PART / 100))).decode() for _ in rows[1:])
    lines = (f"{row[:-1]}T{text}," for row, text in zip(rows[1:], bulk, strict=True))
    export(farm.exports, "events.csv", "\n".join([rows[0], *lines]))


def runs(farm):
    """Oldest first."""
    return [run for run in farm.served.place.api.runs(tenant=farm.farm)[::-1] if run.kind == "sync"]


def test_cuts_and_a_power_failure_cost_at_most_a_part_each(farm, line):
    large_export(farm, 5.5, seed=1)
    line.bytes_a_second, line.cut_at = 12 * PART, [int(2.9 * PART)]
    line.on_cut = lambda: farm.processes[-1].kill()
    assert farm.start("sync").wait() == -9
    (spooled,) = farm.spooled()
    packed = (farm.home / "spool" / spooled).stat().st_size

    line.on_cut = lambda: None
    line.cut_at, line.lose_reply_to = (
        [int(n * PART) for n in (3.2, 4.9, 5.8)],
        ["PUT", "POST .*/offers", "POST .*/runs"],
    )
    farm.run("run", "--once")
    assert (line.cuts, line.cut_at, line.lose_reply_to) == (7, [], [])
    assert 5 * PART < packed < line.uploaded <= packed + 4 * PART  # a lost reply costs no part
    assert line.upload_hosts == {farm.served.bucket_host} and len(line.to_api) < 20_000
    assert len(farm.rows(*REMARKS)) == 100 and len(runs(farm)) == 1 and farm.spooled() == []

    before = line.uploaded
    assert farm.sync()["files"] == 0
    large_export(farm, 5.5, seed=1)  # exported again, with the same content
    assert farm.sync()["files"] == 1 and line.uploaded == before


def test_a_corrupted_upload_is_sent_again(farm, line):
    large_export(farm, 1.5, seed=2)
    line.corrupt_at = [PART // 2]
    done = farm.run("sync")
    assert "arrived damaged" in done.stderr and 3 * PART < line.uploaded < 3.2 * PART
    assert len(farm.rows(*REMARKS)) == 100


def test_offline_it_spools_and_then_catches_up_in_order(farm, line):
    line.is_down = True
    assert "cannot reach" in farm.sync(status=1)["error"]
    export(farm.exports, "events.csv", events((7, "second"), (8, "only here")))
    farm.sync(status=1)
    farm.exports.rename(away := farm.exports.with_name("away"))
    assert "Check the folder" in farm.sync(status=1)["error"]
    away.rename(farm.exports)
    export(farm.exports, "events.csv", events((7, "third")))
    assert farm.sync(status=1)["waiting_runs"] == 4 and len(farm.spooled()) == 3
    assert "has not confirmed" in farm.run("remove", "dairycomp_events", status=1).stderr

    line.is_down = False
    farm.run("run", "--once")
    assert farm.rows(*REMARKS) == ["number:7 third", "number:8 only here"]
    assert ["Check the folder" in (run.error or "") for run in runs(farm)] == [False, False, True, False]
    assert farm.spooled() == []
    assert "files confirmed: 3" in (farm.home / "sync.log").read_text()


def test_a_damaged_spool_is_reported_and_read_again(farm, line):
    line.cut_at, line.on_cut = [1], lambda: farm.processes[-1].kill()
    farm.start("sync").wait()
    (farm.home / "spool" / farm.spooled()[0]).write_bytes(b"")
    assert "was damaged" in farm.run("run", "--once", status=1).stderr
    # One that is lost, and so large that the server refuses even its offer.
    Home(farm.home).state.add_run("dairycomp_events", [SpooledFile("large.csv", "0" * 64, 1 << 30, False)])
    assert "large.csv was damaged" in farm.run("run", "--once", status=1).stderr
    farm.run("run", "--once")
    assert farm.rows(*REMARKS) == ["number:7 first"] and "was damaged" in runs(farm)[1].error


def test_it_wakes_when_the_server_says_whatever_its_own_clock(farm, tmp_path):
    owner, place = farm.served.signed_in("owner"), farm.served.place
    (feed,) = Home(farm.home).listed_feeds()
    answer(owner.patch(f"/v1/feeds/{feed}", json={"paused": True}))
    farm.run("run", "--once")
    assert runs(farm) == [] and "paused" in farm.sync(status=1)["error"]

    (tmp_path / "sitecustomize.py").write_text("import time\ntime.time = lambda true=time.time: true() + 3600")
    farm.env["PYTHONPATH"] = str(tmp_path)
    rarely = {"cron": "0 0 29 2 *", "timezone": "UTC"}
    answer(owner.patch(f"/v1/feeds/{feed}", json={"paused": False, "schedule": rarely}))
    farm.run("run", "--once")
    export(farm.exports, "events.csv", events((7, "second")))
    farm.run("run", "--once")
    assert len(runs(farm)) == 1

    # A schedule's own times are a minute apart at the least.
    soon = f"update intakt_ledger.sync_feeds set due_at = now() + '2s' where feed_id = {feed} returning due_at"
    ((due_at,),) = place.execute(soon)
    service = farm.start("run")
    wait_until(lambda: len(runs(farm)) == 2, "the scheduled run")
    assert "files confirmed: 1" in service.stderr.readline() and service.poll() is None
    assert datetime.fromisoformat(answer(owner.get(f"/v1/feeds/{feed}"))["last_run_at"]) > due_at
    assert farm.rows(*REMARKS) == ["number:7 second"]


def test_a_version_that_nothing_reads_waits_in_order_for_its_mapping(farm):
    owner, path = farm.served.signed_in("owner"), "/v1/organisations/north/mappings/dairycomp_events"
    answer(owner.put(path, json={"mapping": COLLARS}))
    try:
        assert "no mapping reads version events" in farm.sync(status=1)["error"]
        export(farm.exports, "events.csv", events((7, "second")))
        assert farm.sync(status=1)["waiting_runs"] == 2
        (gap,) = answer(owner.get("/v1/gaps", params={"tenant": farm.farm}))["items"]
        assert (gap["kind"], gap["version"]) == ("unread_version", "events")
    finally:
        answer(owner.delete(path), 204)
    farm.run("run", "--once")
    assert farm.rows(*REMARKS) == ["number:7 second"] and farm.spooled() == []
    assert [bool(run.error) for run in runs(farm)] == [True, False, False]
