"""Two instances on a clock that the test sets, and runs that stall, are cancelled or die."""

from concurrent.futures import ThreadPoolExecutor
from datetime import datetime, timedelta
from zoneinfo import ZoneInfo

import pytest
from support.piping import SITES
from support.place import wait_until
from support.running import Run

from intakt import IntaktError, PipelineError
from intakt.api.pipeline_runs import configured
from intakt.runtime.pipelines.schedule import Timetable

WAITING = "select pg_advisory_xact_lock_shared(7);\ntable raw"
MELBOURNE = ZoneInfo("Australia/Melbourne")


class Instances:
    def __init__(self, pipe, schedule, start, script="table raw"):
        pipe.declare(script, pipeline={"schedule": schedule, "timezone": MELBOURNE.key})
        pipe.place.file("sites.csv", SITES)
        site, self.now = pipe.place.api._site, datetime.fromisoformat(start)
        pipelines = list(configured(site).values())
        self._both = [Timetable(site.database, site.store, pipelines, lambda _: self.now) for _ in range(2)]
        self._sessions = [pipe.place.session() for _ in self._both]
        assert self.tick() == []

    def tick(self, wait=True, **later):
        """Both look at the same moment. Return the local times for which runs were started."""
        self.now += timedelta(**later)
        with ThreadPoolExecutor(2) as threads:
            started = [run for runs in threads.map(Timetable.tick, self._both, self._sessions) for run in runs]
        self.wait(60 * wait)
        return [f"{run.due_at.astimezone(MELBOURNE):%d %H:%M %Z}" for run in started]

    def wait(self, seconds=60):
        for scheduler in self._both:
            scheduler.wait(seconds)


@pytest.fixture
def gate(place):
    """A script of WAITING goes on once this is closed."""
    session = place.session()
    session.execute("select pg_advisory_lock(7)")
    return session


def blocked_run(place):
    return wait_until(lambda: next((run for run in place.api.pipeline_runs() if run.blockers), None), "a blocked run")


@pytest.mark.parametrize(
    ("schedule", "start", "hours", "expected"),
    [
        ("30 2 * * *", "2025-10-04T00:00+10:00", 52, ["04 02:30 AEST", "05 03:00 AEDT", "06 02:30 AEDT"]),
        ("30 2 * * *", "2025-04-05T00:00+11:00", 52, ["05 02:30 AEDT", "06 02:30 AEDT", "07 02:30 AEST"]),
        ("0 * * * *", "2025-04-06T01:15+11:00", 3, ["06 02:00 AEDT", "06 02:00 AEST", "06 03:00 AEST"]),
    ],
)
def test_each_time_is_served_once_across_a_change_of_the_clocks(pipe, schedule, start, hours, expected):
    instances = Instances(pipe, schedule, start)
    assert [due for _ in range(hours * 2) for due in instances.tick(minutes=30)] == expected
    assert [run.state for run in pipe.place.api.pipeline_runs()] == ["unchanged", "unchanged", "written"]


def test_downtime_and_a_long_run_each_cost_one_catch_up(pipe, gate):
    instances = Instances(pipe, "0 3 * * *", "2025-07-01T00:00+10:00", WAITING)
    assert instances.tick(days=10, wait=False) == ["01 03:00 AEST"]
    blocked_run(pipe.place)
    assert instances.tick(days=1, wait=False) == instances.tick(days=1, wait=False) == []
    with pytest.raises(IntaktError, match="running already"):
        pipe.run()
    gate.close()
    instances.wait()
    assert (instances.tick(), instances.tick(), instances.tick(days=-3)) == (["11 03:00 AEST"], [], [])
    assert pipe.place.api.pipelines()[0].next_run_at == datetime(2025, 7, 13, 3, tzinfo=MELBOURNE)


def test_a_run_that_is_cut_off_is_repeated_once(pipe, gate):
    instances = Instances(pipe, "0 3 * * *", "2025-07-01T00:00+10:00", WAITING)
    for _ in range(2):
        assert instances.tick(hours=4, wait=False) == ["01 03:00 AEST"]
        blocked_run(pipe.place)
        gate.execute("select pg_terminate_backend(pid, 60000) from pg_locks where objid = 7 and not granted")
        instances.wait()
    assert instances.tick() == []
    runs = pipe.place.api.pipeline_runs()
    assert [(run.trigger, run.state) for run in runs] == [("retry", "interrupted"), ("schedule", "interrupted")]
    gate.close()
    assert instances.tick(days=1) == ["02 03:00 AEST"] and len(pipe.names()) == 4
    pipe.check_sound()


def test_a_stalled_run_shows_what_blocks_it_until_a_person_cancels(pipe, gate):
    place = pipe.place
    pipe.declare(pipeline={"schedule": "0 0 1 1 *"})
    pipe.run(SITES)
    pipe.declare(WAITING, pipeline={"schedule": "0 0 1 1 *", "expected_minutes": 0.001})
    place.execute("insert into intakt_ledger.pipeline_schedules values (1, 'P', '2020-01-01')")
    with Run(place) as running:
        blocked_run(place)
        running.await_health(503)
        wait_until(lambda: running.metric("intakt_pipeline_stalled", pipeline="P"), "the gauge")
        assert running.metric("intakt_pipeline_target_records", dataset="sites") == 4
        assert running.metric("intakt_pipeline_target_bytes", dataset="sites") > 8000
        said = place.cli("status", status=1).stdout
        for words in ("stalled", "step clean", "xact_lock_shared(7)", f"session {gate.info.backend_pid}"):
            assert words in said
        assert place.api.cancel_pipeline("P").state == "cancelled"
        running.await_health(200)
        wait_until(lambda: running.said("pipeline P: cancelled"), "its word")
    with pytest.raises(IntaktError, match="not running"):
        place.api.cancel_pipeline("P")
    gate.close()
    place.file("sites.csv", SITES + "5,Eve\n")
    place.execute("update intakt_ledger.pipeline_schedules set served_through = '2020-01-01'")
    assert place.api.run(once=True).healthy and len(pipe.names()) == 5
    pipe.check_sound()


def test_whoever_waits_for_a_cancelled_run_hears_of_it(pipe, gate):
    pipe.declare(WAITING)
    with ThreadPoolExecutor(1) as thread:
        running = thread.submit(pipe.run, SITES)
        assert blocked_run(pipe.place).state == "running"
        pipe.place.api.cancel_pipeline("P")
        with pytest.raises(PipelineError, match="cancelled it"):
            running.result()
    assert pipe.place.api.log() == []
