from datetime import timedelta

import psycopg
import pytest
from support.place import wait_until
from support.working import delivery_states, enqueue, events, process, states, worker_thread, writes_barred

from intakt.errors import LeaseLostError
from intakt.intake import feeds
from intakt.queue import jobs
from intakt.queue.outcome import Outcome
from intakt.queue.retries import Retries
from intakt.runtime import job_control
from intakt.runtime.runner import run_job

MINUTE = timedelta(minutes=1)


def test_a_feed_gives_out_one_job_at_a_time_in_order(place):
    first, second = enqueue(place, "a\n1\n"), enqueue(place, "a\n2\n")
    one, other = place.session(), place.session()
    feed = feeds.feed_by_id(one, 1)
    job = jobs.claim(one, feed, MINUTE)
    assert job.id == first and jobs.claim(other, feed, MINUTE) is None
    run_job(one, place.store, job)
    assert jobs.claim(other, feed, MINUTE).id == second


def test_a_replaced_holder_cannot_commit_even_if_its_session_survives(place, monkeypatch):
    monkeypatch.setattr(jobs, "evict", lambda *_: None)  # as for a role that may not end the other's session
    enqueue(place, "a\n1\n")
    old, new = place.session(), place.session()
    feed = feeds.feed_by_id(old, 1)
    stale = jobs.claim(old, feed, timedelta(0))
    fresh = jobs.claim(new, feed)
    with pytest.raises(LeaseLostError):
        run_job(old, place.store, stale)
    assert place.api.log() == []
    assert run_job(new, place.store, fresh).write == 1
    assert place.texts("a") == ["1"]


def test_a_job_that_keeps_losing_its_worker_dies(place):
    job = enqueue(place, "a\n1\n")
    db = place.session()
    for state in ("queued", "dead"):
        with place.session() as doomed:
            assert jobs.claim(doomed, feeds.feed_by_id(db, 1), MINUTE)
        wait_until(lambda: jobs.recover(db, Retries(2, 0)) or states(place) != ["running"], "the job's recovery")
        assert states(place) == [state]
    assert events(place, job) == ["lost", "lost", "dead"]


def test_back_off_doubles_up_to_five_minutes():
    waits = [Retries(max_attempts=5000).wait_after(failures).total_seconds() for failures in (1, 2, 3, 9, 4999)]
    assert all(0.75 * most <= wait <= most for wait, most in zip(waits, (2, 4, 8, 300, 300), strict=True))
    assert Retries(max_attempts=3).wait_after(3) is None


def test_a_load_runs_the_jobs_ahead_of_it_and_knows_their_key(place):
    enqueue(place, "k,v\n1,a\n2,a\n", key="k", name="1.csv")
    enqueue(place, "k,v\n1,b\n", name="2.csv")
    again = place.load("k,v\n1,b\n", name="2.csv")
    assert again.status == "duplicate" and "job 2 has them, and is queued" in again.notices[0]
    assert place.load("k,v\n2,c\n", name="3.csv", dry_run=True).changed == 1
    assert states(place) == ["queued", "queued"]
    assert place.load("k,v\n2,c\n", name="3.csv").write == 3
    assert place.rows("select k, v from t") == [(1, "b"), (2, "c")]


def test_a_killed_load_neither_blocks_workers_nor_is_run_by_them(place):
    enqueue(place, "a\n0\n")
    place.api.work(drain=True)
    with writes_barred(place) as reached, process(place, "load", place.file("x.csv", "a\n1\n"), "--into", "t"):
        reached()
    # One killed before its claim, and a job behind both, as a source that takes no turn would queue it.
    place.execute("""insert into intakt_ledger.jobs (feed_id, instructions_id, attended)
                     select feed_id, instructions_id, attended from intakt_ledger.jobs where id = 2""")
    with worker_thread(place):
        wait_until(lambda: states(place) == ["done", "failed", "failed"], "the loads to be failed")
        enqueue(place, "a\n2\n", name="y.csv")
        wait_until(lambda: states(place)[-1] == "done", "the next job")
    assert place.texts("a") == ["0", "2"]
    assert "interrupted" in place.api.job(2).error


def test_a_waiting_command_keeps_its_job_from_workers(place):
    enqueue(place, "a\n1\n")
    person, worker = place.session(), place.session()
    person.execute("update intakt_ledger.jobs set attended = true, state = 'queued'")
    feed = feeds.feed_by_id(person, 1)
    jobs.recover(worker)
    assert jobs.claim(worker, feed, MINUTE) is None
    assert jobs.claim(person, feed)


@pytest.mark.parametrize("ending", ["failed", "held", "dead", "cancelled"])
def test_other_kinds_of_job_leave_their_deliveries_alone(place, ending):
    place.load("a\n1\n")
    db = place.session()
    db.execute(
        """insert into intakt_ledger.jobs (feed_id, kind, instructions_id, attended)
           select feed_id, 'reparse', instructions_id, %s from intakt_ledger.jobs""",
        [ending != "dead"],
    )
    db.execute("insert into intakt_ledger.job_deliveries values (2, 1)")
    job = jobs.claim(db, feeds.feed_by_id(db, 1))
    if ending == "cancelled":
        job_control.give_up(db, job.id)
    elif ending == "held":
        jobs.end(db, job, Outcome(status="held", error="no"))
    else:
        jobs.fail(db, job.feed, job.id, job.attempt, Outcome(status="failed", error="no"), None)
    assert (states(place), delivery_states(place)) == (["done", ending], ["written"])


def test_word_of_a_job_commits_with_it_and_goes_with_it(place):
    outbox = "select job_id, topic from intakt_ledger.outbox order by id"
    place.load("a\n0\n")
    with psycopg.connect(place.url, autocommit=True) as listener:
        listener.execute("listen intakt_jobs")
        place.load("a\n1\n", queue=True, dry_run=True)
        assert place.execute(outbox) == []
        job = enqueue(place, "a\n1\n")
        assert place.execute(outbox) == [(job, "parse.requested")]
        assert list(listener.notifies(timeout=30, stop_after=1))
    place.api.work(drain=True)
    assert place.execute(outbox) == []
