import random
import subprocess
import sys
from collections import defaultdict
from datetime import date, timedelta
from decimal import Decimal

import pytest
from support.place import Place

from intakt import SchemaError
from intakt.intake import feeds
from intakt.ledger import catalog, journal
from intakt.queue import jobs
from intakt.runtime.runner import run_job
from intakt.transform.steps import compute

HEAD = "id,cow,day,kg\n"
FIRST = HEAD + "1,7,2025-04-01,10.5\n2,7,2025-04-02,11\n3,7,2025-04-02,0.25\n4,8,2025-04-02,20\n5,8,2025-04-09,\n"
DAILY = "select cow::int, day::text, kg::text, three_days::text from herd.daily"
BEST = "select cow::int, kg::text from herd.best"


def load(place, content, name="a.csv", **arguments):
    report = place.load(content, "herd.milkings", name=name, key="id", **arguments)
    assert report.error is None
    return report


def step_writes(place, dataset):
    return [entry for entry in place.api.log(dataset) if entry.kind == "step"]


def test_one_load_leaves_everything_derived_and_explained(herd):
    herd.cli("load", herd.file("a.csv", FIRST), "--into", "herd.milkings", "--key", "id")
    assert herd.rows(DAILY) == [
        (7, "2025-04-01", "10.5", "10.5"),
        (7, "2025-04-02", "11.25", "21.75"),
        (8, "2025-04-02", "20", "20"),
    ]
    assert herd.rows(BEST) == [(7, "11.25"), (8, "20")]
    assert "step herd.daily version 1, from write" in herd.cli("why", "herd.daily", "7", "2025-04-02").stdout
    (best,) = herd.api.history("herd.best", 7)
    assert (best.kind, best.origin["step"]) == ("step", "herd.best")
    assert herd.rows(DAILY, at=best.origin["input_write"]) == herd.rows(DAILY)
    assert "no_yield" in herd.cli("skips", "herd.daily").stdout
    load(herd, HEAD + "5,8,2025-04-09,3\n", "b.csv")
    assert list(herd.api.skips("herd.daily")) == []


def test_a_moved_record_recomputes_the_parts_that_it_left_and_no_others(herd):
    load(herd, FIRST)
    load(herd, HEAD + "1,7,2025-03-01,10.5\n", "b.csv")
    latest = step_writes(herd, "herd.daily")[0]
    assert (latest.read, latest.new, latest.changed, latest.removed) == (2, 1, 1, 1)
    assert (7, "2025-04-02", "11.25", "11.25") in herd.rows(DAILY)
    assert len(step_writes(herd, "herd.best")) == 1


@pytest.mark.long
def test_random_histories_follow_a_model_verify_and_rebuild(herd, new_database, monkeypatch):
    monkeypatch.setattr(compute, "PARTS_AT_ONCE", 7)
    chance, files = random.Random(3), {"north": {}, "o'south%": {}}
    for turn in range(10):
        tenant = chance.choice(list(files))
        if len(files[tenant]) > 1 and chance.random() < 0.4:
            files[tenant].pop(name := chance.choice(list(files[tenant])))
            herd.api.withdraw(name, tenant=tenant)
        else:
            rows = files[tenant][f"{turn}.csv"] = {
                chance.randrange(12): (
                    chance.randrange(2),
                    date(2025, 4, chance.randint(1, 8)),
                    chance.choice(["1.50", "1.5", "2", ""]),
                )
                for _ in range(5)
            }
            lines = "".join(f"{id_},{cow},{day},{kg}\n" for id_, (cow, day, kg) in rows.items())
            load(herd, HEAD + lines, f"{turn}.csv", tenant=tenant)
        totals = defaultdict(Decimal)
        for owner, stated in files.items():
            for cow, day, kg in {id_: row for rows in stated.values() for id_, row in rows.items()}.values():
                if kg:
                    totals[owner, cow, day] += Decimal(kg)
        expected = {
            (owner, cow, day, kg, sum(totals.get((owner, cow, day - timedelta(back)), 0) for back in range(3)))
            for (owner, cow, day), kg in totals.items()
        }
        assert set(herd.rows("select _tenant, cow, day, kg, three_days from herd.daily")) == expected
    checked = herd.api.verify(deep=True)
    assert (checked.problems, checked.notices) == ([], [])

    rebuilt = Place(herd.folder, new_database())
    report = rebuilt.api.rebuild()
    assert (report.stopped, report.differing, report.left_out) == (None, [], [])
    assert rebuilt.api.log() == herd.api.log()
    for write in range(report.write + 1):
        query = " union all ".join(f"select r::text from herd.{name} r" for name in ("daily", "daily_skips", "best"))
        assert rebuilt.rows(query, at=write) == herd.rows(query, at=write)
    assert rebuilt.api.verify(deep=True).sound


def test_verify_finds_an_altered_output_even_while_the_step_is_behind(herd):
    load(herd, FIRST)
    load(herd, HEAD + "4,8,2025-04-02,30\n", "b.csv", queue=True)
    db = herd.session()
    run_job(db, herd.store, jobs.claim(db, feeds.feed_named(db, catalog.tenant_named(db, "default"), "herd.milkings")))
    assert herd.rows("select kg from herd.milkings where id = 4") == [(30,)]
    journal.copy_to_archive(db)
    assert herd.api.verify(deep=True).sound
    herd.tamper("update herd.best set kg = 1 where cow = 8")
    (problem,) = herd.api.verify(deep=True).problems
    assert (problem.dataset, problem.key, problem.detail) == ("herd.best", {"cow": 8}, "kg is 1, and its step gives 20")


@pytest.mark.parametrize("finisher", ["the same load", "a worker"])
def test_a_kill_before_the_steps_end_loses_nothing(herd, finisher):
    command = ["load", herd.file("a.csv", FIRST), "--into", "herd.milkings", "--key", "id"]
    herd.cli(*command, env={"BEST_HABIT": "dies"}, status=-9)
    assert "herd.best" not in [schema.dataset for schema in herd.api.schemas()]
    if finisher == "a worker":
        herd.cli("worker", "--drain", "--backoff", "0.01")
    else:
        assert "duplicate" in herd.cli(*command).stdout
    assert herd.rows(BEST) == [(7, "11.25"), (8, "20")]
    assert len(step_writes(herd, "herd.daily")) == 1


@pytest.mark.parametrize(
    ("habit", "cause"),
    [
        ("raises", "KeyError"),
        ("floats", "a float"),
        ("strays", "cow=99"),
        ("doubles", "one key"),
        ("writes", "read-only"),
    ],
)
def test_a_failing_step_is_a_dead_job_that_holds_up_no_other(herd, monkeypatch, habit, cause):
    monkeypatch.setenv("BEST_HABIT", habit)
    assert cause in load(herd, FIRST).notices[-1]
    load(herd, HEAD + "6,7,2025-04-03,50\n", "b.csv")
    assert herd.rows("select milkings from herd.count") == [(6,)]
    (job,) = herd.api.jobs(state="dead")
    assert job.kind == "step" and "the step herd.best failed" in job.error
    monkeypatch.delenv("BEST_HABIT")
    assert herd.api.retry_job(job.job).state == "done"
    assert herd.rows(BEST) == [(7, "50"), (8, "20")]


def test_a_new_version_and_a_dropped_output_are_computed_anew(herd):
    load(herd, FIRST)
    assert "brings it up to date" in herd.cli("verify", "--deep", env={"BEST_VERSION": "2"}).stderr
    herd.cli("worker", "--drain", env={"BEST_VERSION": "2"})
    assert herd.rows(BEST) == [(7, "22.50"), (8, "40")]
    assert [revision.origin["version"] for revision in herd.api.history("herd.best", 7)] == ["1", "2"]
    herd.api.drop_dataset("herd.daily")
    assert load(herd, FIRST).status == "duplicate"
    assert herd.rows(BEST) == [(7, "11.25"), (8, "20")]
    assert herd.api.verify(deep=True).sound


def test_a_rebuild_goes_past_a_step_that_no_longer_runs(herd, new_database, monkeypatch):
    load(herd, FIRST)
    load(herd, HEAD + "6,7,2025-04-03,50\n", "b.csv")
    monkeypatch.setenv("BEST_HABIT", "raises")
    rebuilt = Place(herd.folder, new_database())
    report = rebuilt.api.rebuild()
    assert (report.write, report.stopped, len(report.left_out)) == (herd.api.log()[0].write, None, 2)
    assert rebuilt.rows(DAILY) == herd.rows(DAILY) and rebuilt.rows(BEST) == []
    monkeypatch.delenv("BEST_HABIT")
    load(rebuilt, HEAD + "6,7,2025-04-03,50\n", "b.csv")
    assert rebuilt.rows(BEST) == herd.rows(BEST)


def test_only_its_step_changes_an_output(herd):
    for _ in ("before it exists", "and after"):
        with pytest.raises(SchemaError, match=r"computed by the step herd\.daily"):
            herd.load("cow,day\n1,2025-01-01\n", "herd.daily")
        load(herd, FIRST)
    with pytest.raises(SchemaError, match="computed by the step"):
        herd.api.retype_column("herd.daily", "kg", "text")


def test_another_load_imports_no_step_and_queues_no_job(herd):
    program = "import sys, intakt; intakt.Intakt().load(b'a\\n1\\n', 't', name='a.csv'); print(*sys.modules)"
    run = subprocess.run([sys.executable, "-c", program], env=herd.env, capture_output=True, text=True, check=True)
    assert "herd_" not in run.stdout and "intakt.packs" not in run.stdout
    assert [job.kind for job in herd.api.jobs()] == ["parse"]
