"""Gates 2 and 3: one active job a delivery, and only its latest holder commits."""

from datetime import timedelta

import psycopg
import pytest
from support.ledger import StandingFeed
from support.place import wait_until

from intakt.errors import LeaseLostError
from intakt.queue import jobs
from intakt.runtime.runner import run_job

ROWS = "id,v\n1,a\n2,b\n"


def lapsed_claim(place, feed):
    """A takeover ends the claiming session. The job is run on another, so that only the lease can stop it."""
    return jobs.claim(place.session(), feed.feed, timedelta(seconds=-1))


def test_the_database_refuses_a_second_active_job_for_a_delivery(place):
    feed = StandingFeed(place)
    (delivery,) = feed.offer(ROWS).deliveries
    second = f"""with job as (insert into intakt_ledger.jobs (feed_id, instructions_id, attended)
                              values ({feed.feed.id}, 0, false) returning id)
                 insert into intakt_ledger.job_deliveries select id, {delivery} from job returning active"""
    with pytest.raises(psycopg.errors.UniqueViolation, match="one_active_job_a_delivery"):
        place.execute(second)
    assert feed.offer(ROWS).job is None, "bytes that wait for their job are known already"
    feed.work()
    assert place.execute(second) == [(True,)]


def test_a_live_lease_keeps_the_job_and_those_behind_it(place):
    feed = StandingFeed(place)
    feed.offer(ROWS)
    feed.offer("id,v\n3,c\n", "later.csv")
    assert jobs.claim(feed.db, feed.feed, timedelta(hours=1))
    assert jobs.claim(place.session(), feed.feed) is None


@pytest.mark.parametrize("stale_goes_first", [True, False])
def test_a_replaced_lease_cannot_commit(place, stale_goes_first):
    feed, other = StandingFeed(place), place.session()
    feed.offer(ROWS)
    stale = lapsed_claim(place, feed)
    fresh = jobs.claim(other, feed.feed)
    assert (fresh.id, fresh.attempt) == (stale.id, stale.attempt + 1)
    if not stale_goes_first:
        assert run_job(other, place.store, fresh).write == 1
    with pytest.raises(LeaseLostError):
        run_job(feed.db, place.store, stale)
    if stale_goes_first:
        assert place.api.log() == []
        assert run_job(other, place.store, fresh).write == 1
    assert place.texts("id") == ["1", "2"]
    assert place.execute("select state from intakt_ledger.jobs") == [("done",)]


def test_a_lease_that_is_lost_during_the_write_leaves_nothing(place):
    feed, other, taken = StandingFeed(place), place.session(), []
    feed.deliver("id,v\n0,z\n", "first.csv")
    feed.offer(ROWS)

    def take_over(stage, *_):
        if stage == "writing":
            taken.append(jobs.claim(other, feed.feed))

    with pytest.raises(LeaseLostError):
        run_job(feed.db, place.store, lapsed_claim(place, feed), take_over)
    assert place.texts("id") == ["0"]
    assert run_job(other, place.store, taken[0]).write == 2
    assert place.texts("id") == ["0", "1", "2"]


def test_a_job_is_free_as_soon_as_its_holder_is_gone(place):
    feed, holder = StandingFeed(place), place.session()
    feed.offer(ROWS)
    assert jobs.claim(holder, feed.feed, timedelta(hours=1))
    holder.close()
    assert wait_until(feed.work, "the job to be free").status == "written"
