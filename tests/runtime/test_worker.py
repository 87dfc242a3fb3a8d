import signal
from contextlib import ExitStack

import pytest
from support.place import wait_until
from support.working import archive_away, enqueue, events, process, states, worker_thread, writes_barred

from intakt import Intakt, UnavailableError, UsageError

NEVER = 3600


def all_done(place):
    wait_until(lambda: set(states(place)) == {"done"}, "every job to be done")


def test_an_error_that_cannot_heal_stops_only_its_own_feed(place):
    bad = enqueue(place, "other\n1\n", key="k", name="1.csv")
    enqueue(place, "k\n2\n", key="k", name="2.csv")
    enqueue(place, "a\n1\n", "u")
    ended = place.cli("worker", "--drain", status=1)
    assert f"job {bad} of default/t is dead" in ended.stderr
    assert states(place) == ["dead", "queued", "done"]
    assert events(place, bad) == ["failed", "dead"]
    assert place.execute("select count(*) from intakt_ledger.journal where not copied") == [(0,)]
    place.api.give_up_job(bad)
    assert place.api.work(drain=True) == []
    assert place.texts("k") == ["2"]


def test_a_busy_tenant_takes_turns_with_the_rest(place):
    for number in range(6):
        enqueue(place, f"a\n{number}\n", tenant="busy", feed=f"feed{number % 3}", name=f"{number}.csv")
    for number in range(2):
        enqueue(place, f"a\n{number}\n", tenant="quiet", name=f"{number}.csv")
    place.api.work(drain=True)
    order = [job.job for job in sorted(place.api.jobs(), key=lambda job: job.outcome.write)]
    assert order == [1, 7, 2, 8, 3, 4, 5, 6]


def test_a_job_backs_off_while_others_run_and_a_retry_wakes_the_worker(place):
    job = enqueue(place, "a\n1\n")
    with archive_away(place), worker_thread(place, backoff=NEVER):
        wait_until(lambda: events(place, job) == ["failed"], "the first attempt")
    with worker_thread(place, poll=NEVER):
        enqueue(place, "a\n1\n", "u")
        wait_until(lambda: states(place) == ["queued", "done"], "the other feed's job")
        assert place.api.job(job).attempts == 1 and place.api.job(job).next_attempt_at
        place.api.retry_job(job)
        all_done(place)


def test_a_slow_job_keeps_its_lease(place):
    job = enqueue(place, "a\n1\n")
    lease = "select lease_until from intakt_ledger.jobs"
    with ExitStack() as worker:
        with writes_barred(place) as reached:
            worker.enter_context(worker_thread(place, lease=2))
            reached()
            ((first_end,),) = place.execute(lease)
            wait_until(lambda: place.execute("select now()")[0][0] > first_end, "the first lease to pass")
            assert place.execute(lease)[0][0] > first_end
        all_done(place)
    assert place.api.job(job).attempts == 1


def test_a_worker_paused_inside_its_write_is_replaced_and_then_carries_on(place):
    place.load("a\n0\n", name="0.csv")
    job = enqueue(place, "a\n1\n", name="1.csv")
    with ExitStack() as stack:
        with writes_barred(place) as reached:
            paused = stack.enter_context(process(place, "worker", "--lease", "1"))
            reached()
            paused.send_signal(signal.SIGSTOP)
        # It now holds the dataset's lock and the counter, for which the new worker's first job waits.
        enqueue(place, "a\n1\n", "u")
        place.api.work(drain=True, backoff=0)
        assert "stopped renewing" in place.api.job(job).events[0].detail
        paused.send_signal(signal.SIGCONT)
        enqueue(place, "a\n2\n", name="2.csv")
        all_done(place)
    assert place.texts("a") == ["0", "1", "2"]


def test_sigterm_finishes_the_job_in_hand_and_takes_no_other(place):
    enqueue(place, "a\n1\n", name="1.csv")
    enqueue(place, "a\n2\n", name="2.csv")
    with ExitStack() as stack:
        with writes_barred(place) as reached:
            worker = stack.enter_context(process(place, "worker"))
            reached()
            worker.terminate()
        assert worker.wait(60) == 0
    assert states(place) == ["done", "queued"]


def test_a_job_that_outlasts_the_grace_is_put_back_at_no_cost(place):
    job = enqueue(place, "a\n1\n")
    with writes_barred(place) as reached, worker_thread(place, grace=0):
        reached()
    assert (states(place), events(place, job)) == (["queued"], ["released"])
    assert place.api.work(drain=True, max_attempts=1) == []
    assert place.texts("a") == ["1"]


def test_a_worker_outlives_its_sessions(place):
    enqueue(place, "a\n1\n", name="1.csv")
    with ExitStack() as worker:
        with writes_barred(place) as reached:
            worker.enter_context(worker_thread(place, backoff=0, poll=NEVER))
            reached()
            place.execute("""select pg_terminate_backend(pid) from pg_stat_activity
                             where datname = current_database() and application_name = 'intakt'""")
        enqueue(place, "a\n2\n", name="2.csv")
        all_done(place)
    assert place.texts("a") == ["1", "2"]


def test_a_worker_that_cannot_work_says_so_at_once(place):
    for settings in ({"lease": 0}, {"max_attempts": 0}, {"silent_after": {"*": 1}}, {"pubsub_project": "a/b"}):
        with pytest.raises(UsageError):
            place.api.work(**settings)
    with pytest.raises(UnavailableError):
        Intakt(place.home, database_url=place.url.replace("/test_", "/absent_")).work()
