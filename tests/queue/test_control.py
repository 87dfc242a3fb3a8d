import json

import pytest
from support.commands import objects, refusal, run
from support.working import archive_away, delivery_states, enqueue, events, states, worker_thread, writes_barred

from intakt import Intakt, IntaktError

FULL, SHORT = "k\n" + "".join(f"{k}\n" for k in (1, 2, 3, 4, *range(10, 16))), "k\n2\n"


def archived_job_entries(place):
    lines = [line for path in place.home.glob("archive/**/*.jsonl") for line in path.read_text().splitlines()]
    entries = sorted((entry for entry in map(json.loads, lines) if entry.get("kind") == "job"), key=lambda e: e["id"])
    bodies = [entry["body"] for entry in entries if entry["body"]["state"] not in ("held", "failed")]
    return [(body["job"], body["state"], body.get("delivery_state"), body.get("force", False)) for body in bodies]


def test_a_held_load_is_explained_and_forced_without_its_file(place):
    place.load(FULL, key="k", mode="snapshot")
    place.load(SHORT)
    (place.folder / "data.csv").unlink()
    assert [(job["job"], job["state"]) for job in objects(place, "jobs")] == [(2, "held"), (1, "done")]
    assert "would remove 9 of the 10" in run(place, "jobs").stdout
    explained = run(place, "jobs", "explain", 2).stdout
    assert "data.csv" in explained and "`intakt jobs force 2`" in explained
    assert "is held" in run(place, "jobs", "retry", 2, status=1).stdout
    assert "is done, as write 2" in run(place, "jobs", "force", 2).stdout
    assert place.texts("k") == ["2"]
    assert events(place, 2) == ["held", "retried", "held", "forced"]
    assert archived_job_entries(place) == [(2, "queued", "pending", False), (2, "queued", "pending", True)]
    assert "nothing to retry" in refusal(place, "jobs", "retry", 2)
    assert "intakt withdraw" in refusal(place, "jobs", "give-up", 2)


def test_an_old_delivery_is_never_written_after_a_newer_one(place):
    place.load(FULL, key="k", mode="snapshot")
    held, failed = place.load(SHORT).job, place.load("k\n1\n2\nx\n", strict=True).job
    newer = enqueue(place, FULL + "5\n")
    for state in ("queued", "done"):
        for job in (held, failed):
            with pytest.raises(IntaktError, match=f"older than job {newer} of the feed t, which is {state}"):
                place.api.retry_job(job, force=True)
        place.api.work(drain=True)
    assert len(place.texts("k")) == 11


def test_held_rows_that_came_again_are_written_once(place):
    place.declare("{columns: {a: numeric}, max_skips: 0}")
    held = enqueue(place, "a\n1\nx\n")
    assert [job.job for job in place.api.work(drain=True)] == [held]
    later = enqueue(place, "a\n1\nx\n")
    assert f"have come again in job {later}" in refusal(place, "jobs", "force", held)
    run(place, "jobs", "give-up", held)
    run(place, "jobs", "force", later)
    assert place.api.work(drain=True) == []
    assert place.texts("a").count("1") == 1
    assert delivery_states(place) == ["withdrawn", "written"]


def test_a_file_that_died_of_an_outage_keeps_its_own_write_when_it_grows(place):
    dead = enqueue(place, "a\n1\n")
    with archive_away(place), pytest.raises(IntaktError):
        place.api.work(drain=True, max_attempts=2, backoff=0)
    enqueue(place, "a\n1\n2\n")
    assert states(place) == ["dead", "queued"]
    run(place, "jobs", "retry", dead)
    assert place.api.work(drain=True) == [] and [len(place.rows("table t", at=at)) for at in (1, 2)] == [1, 2]


def test_a_dead_job_keeps_its_place_until_it_is_retried(place):
    dead, behind = enqueue(place, "k,v\n1,old\n", key="k", name="1.csv"), enqueue(place, "k,v\n1,new\n", name="2.csv")
    with archive_away(place), pytest.raises(IntaktError, match="journal is not yet copied"):
        place.api.work(drain=True, max_attempts=3, backoff=0)
    assert states(place) == ["dead", "queued"]
    assert events(place, dead) == ["failed", "failed", "failed", "dead"]
    assert (place.api.job(dead).holds_up, place.api.job(behind).waits_for) == (1, dead)
    assert place.load("k,v\n1,old\n", name="1.csv", queue=True).status == "duplicate"
    assert f"waits behind its dead job {dead}" in place.load("k,v\n2,x\n", name="3.csv").error
    assert objects(place, "jobs", "retry", dead)[0]["state"] == "queued"
    place.api.work(drain=True)
    assert place.rows("select k, v from t") == [(1, "new")]
    assert archived_job_entries(place) == [(dead, "dead", "pending", False), (dead, "queued", "pending", False)]


def test_giving_up_a_running_job_stops_it(place):
    stuck, _ = enqueue(place, "a\n1\n", name="1.csv"), enqueue(place, "a\n2\n", name="2.csv")
    with writes_barred(place) as reached, worker_thread(place, lease=3600, grace=0):
        reached()
        assert place.api.give_up_job(stuck).state == "cancelled"
    place.api.work(drain=True)
    assert place.texts("a") == ["2"]
    assert archived_job_entries(place) == [(stuck, "cancelled", "withdrawn", False)]


def test_runs_are_listed_explained_and_settled(place):
    files = [place.file(f"{name}.csv", text) for name, text in {"a": FULL, "b": FULL, "c": SHORT, "d": "k\n"}.items()]
    run(place, "load", *files, "--into", "t", "--key", "k", "--mode", "snapshot", "--queue")
    place.api.work(drain=True)
    (listed,) = objects(place, "runs", "--state", "held", "--feed", "t")
    assert (listed["run"], listed["jobs"], len(listed["deliveries"])) == (1, [1, 2, 3], 4)
    assert objects(place, "runs", "--tenant", "other") == []
    assert "and 3 more" in run(place, "runs").stdout
    explained = run(place, "runs", "explain", 1).stdout
    assert "b.csv (duplicate" in explained and "job 2 (parse, default/t) is held" in explained
    run(place, "runs", "force", 1)
    place.api.work(drain=True)
    assert [job["state"] for job in objects(place, "runs", "give-up", 1)] == ["cancelled"]
    assert place.texts("k") == ["2"]
    assert "has no job that is" in refusal(place, "runs", "retry", 1)


def test_wrong_usage_is_named(place):
    assert "there is no job 7" in refusal(place, "jobs", "explain", 7)
    assert "there is no run 7" in refusal(place, "runs", "give-up", 7)
    assert "takes numbers" in refusal(place, "jobs", "retry", status=2)


def test_a_rebuild_restores_what_people_decided(place, new_database):
    place.load(FULL, key="k", mode="snapshot")
    place.api.retry_job(place.load(SHORT).job, force=True)
    given_up, dead = (enqueue(place, f"other\n{n}\n", "u", key="k", name=f"{n}.csv") for n in (1, 2))
    enqueue(place, "k\n1\n", "u", name="3.csv")
    place.api.give_up_job(given_up)
    assert [job.job for job in place.api.work(drain=True)] == [dead]
    rebuilt = Intakt(place.home, database_url=new_database())
    rebuilt.rebuild()

    def facts(api):
        return [(job.job, job.state, job.forced, job.error, job.deliveries) for job in api.jobs()]

    assert facts(rebuilt) == facts(place.api)
    rebuilt.give_up_job(dead)
    assert rebuilt.work(drain=True) == [] and rebuilt.sql("select k from u") == [{"k": 1}]


def test_a_dead_job_is_retried_with_another_reading_option(place, new_database):
    job = place.load("id,name\n1,Zoë\n".encode("cp1252"), queue=True).job
    assert [each.state for each in place.api.work(drain=True)] == ["dead"]
    place.cli("jobs", "retry", job, "--option", "encoding=cp1252")
    rebuilt = Intakt(place.home, database_url=new_database())
    rebuilt.rebuild()
    assert rebuilt.work(drain=True) == []
    assert rebuilt.sql("select name from t") == [{"name": "Zoë"}]
