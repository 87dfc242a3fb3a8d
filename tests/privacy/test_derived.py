"""What steps and pipelines made of a subject goes with them, at every write."""

import pytest
from support.piping import Piping
from support.remains import assert_alike, assert_sound, holding, reads, restored

from intakt import IntaktError, RemnantsError, SchemaError, UsageError

pytestmark = pytest.mark.long
HEAD = "id,cow,day,kg\n"
SITES = "site,name\n1,Alma\n7,Zebra Crossing\n3,Cato\n4,Dean\n"


def test_steps_are_as_if_the_subject_had_never_been(herd, new_database, databases):
    files = [
        "1,1,2025-01-01,10\n2,47114711,2025-01-01,33\n3,47114711,2025-01-02,\n",
        "4,1,2025-01-02,12\n",
        "2,47114711,2025-01-01,34\n",
    ]
    for number, rows in enumerate(files):
        herd.load(HEAD + rows, "herd.milkings", name=f"{number}.csv", key="id")
    backup, query = restored(herd, databases), "select * from herd.daily"
    before = reads(herd, query)
    with pytest.raises(SchemaError, match="in its inputs"):
        herd.api.forget("herd.daily", {"cow": 47114711})

    report = herd.api.forget("herd.milkings", {"cow": 47114711})

    assert {"herd.daily", "herd.daily_skips", "herd.best", "herd.count"} == set(report.derived)
    assert reads(herd, query) == {write: [row for row in rows if 47114711 not in row] for write, rows in before.items()}
    assert {tuple(rows) for rows in reads(herd, "select milkings from herd.count").values()} == {(), ((1,),), ((2,),)}
    assert holding(herd, "47114711") == []
    assert_sound(herd, new_database())
    assert backup.api.rebuild().differing == [] and holding(backup, "47114711") == []
    assert_alike(herd, backup)


def test_a_pipelines_target_its_files_and_its_registry_lose_them_and_no_id_is_drawn_twice(place, new_database):
    piping = Piping(place)
    script = "select code as site, upper(who) as name from raw"
    piping.declare(script, ids={"from": ["site"]})
    rows = "code,who\nalma01,Alma\ncato01,Cato\ndean01,Dean\nzebra7,Zebra\n"
    piping.run(rows)
    piping.run(rows.replace("Cato", "Cleo"))
    before = reads(place, "select site, name, id from sites")

    place.api.forget("sites", {"site": "zebra7"})

    assert reads(place, "select site, name, id from sites") == {write: rows[:3] for write, rows in before.items()}
    piping.run(rows + "eden01,Eden\n")
    assert place.rows("select site, id from sites where id > 3") == [("eden01", 5)]
    assert holding(place, "zebra", "Zebra", "ZEBRA") == []
    assert_sound(place, new_database())


def test_a_pipeline_that_reads_the_dataset_follows_and_keeps_its_own_rows_with_that_number(place, new_database):
    place.load("id,name\n1,Ann\n7,Zebra\n", "people", key="id")
    piping = Piping(place)
    piping.declare("select site, raw.name, (select string_agg(name, ' ' order by id) from people) as staff from raw")
    piping.run(SITES.replace("Zebra Crossing", "Gate"))
    place.api.forget("people", {"id": 7})
    assert place.rows("select site, staff from sites where site = 7") == [(7, "Ann")] and holding(place, "Zebra") == []
    assert_sound(place, new_database())


def test_a_pipelines_source_does_not_bring_an_address_that_was_forgotten_elsewhere(place, new_database):
    place.load("id,mail\n1,zebra@example.org\n", "people", key="id")
    (piping := Piping(place)).declare()
    piping.run(rows := "site,name\n1,ann@example.org\n")
    place.api.forget("people", {"mail": "zebra@example.org"})
    with pytest.raises(IntaktError, match="forget it in sites too"):
        piping.run(rows := rows + "2,zebra@example.org\n3,cy@example.org\n")
    place.api.forget("sites", {"name": "zebra@example.org"})
    piping.run(rows)
    assert place.rows("select site from sites") == [(1,), (3,)] and holding(place, "zebra") == []
    assert_sound(place, new_database())


def test_nor_one_that_was_forgotten_in_its_target_before_any_file_had_it(place):
    (piping := Piping(place)).declare()
    piping.run(rows := "site,name\n1,ann@example.org\n")
    place.api.forget("sites", {"name": "zebra@example.org"})
    piping.run(rows + "2,zebra@example.org\n3,cy@example.org\n")
    assert place.rows("select site from sites") == [(1,), (3,)] and holding(place, "zebra") == []


def test_a_pipelines_source_takes_masks_and_its_target_none(place, new_database):
    piping = Piping(place)
    piping.declare(raw={"columns": {"name": {"mask": "hash"}}})
    piping.run(SITES)
    piping.run(SITES, force=True)
    assert len(set(piping.names().values())) == 4 and holding(place, "Zebra") == []
    assert_sound(place, new_database())
    piping.run("site,name\n7,\n8,\n", force=True)
    piping.declare(datasets={"sites": {"key": ["site"], "columns": {"name": {"mask": "drop"}}}})
    with pytest.raises(UsageError, match="under its source's `columns`"):
        piping.run(SITES)


@pytest.mark.parametrize("mask", ["hash", pytest.param("drop", marks=pytest.mark.long)])
def test_a_later_mask_on_a_pipelines_source_reaches_its_files_and_every_write(place, new_database, mask):
    piping = Piping(place)
    piping.declare()
    piping.run(SITES)
    piping.run(SITES.replace("Zebra Crossing", "Zebra Gate"))
    before = reads(place, "select site from sites")
    with pytest.raises(UsageError, match="no source of the pipeline"):
        place.api.apply_masks("sites")
    piping.declare(raw={"columns": {"site": {"mask": "hash"}}})
    with pytest.raises(SchemaError, match="earlier runs read site as numeric"):
        place.api.apply_masks("sites")
    piping.declare(raw={"columns": {"name": {"mask": mask}}})
    assert place.api.apply_masks("sites").files == 2
    assert holding(place, "Zebra") == [] and reads(place, "select site from sites") == before
    assert_sound(place, new_database())
    masked = piping.names()
    piping.run(force=True)
    assert piping.names() == masked and len(set(masked.values())) == (4 if mask == "hash" else 1)


def declare_by_mail(place, script, source=("mail",), **people):
    step = {"sql": "top.sql", "into": "top", "ids": {"column": "number", "from": source}}
    place.file("top.sql", script)
    (piping := Piping(place)).configure({"P": {"steps": {"out": step}}}, {"people": {"key": ["id"], **people}})
    return piping


PEOPLE = "id,mail,city\n1,zebra@example.org,X\n2,ben@example.org,X\n3,cy@example.org,Y\n"


@pytest.mark.parametrize("source", [("mail",), ("city", "mail")])
def test_source_ids_follow_a_forgetting_and_a_mask_upstream_and_ids_stay(place, new_database, databases, source):
    piping = declare_by_mail(place, script := "select mail, city from people", source)
    place.load(PEOPLE, "people")
    piping.run()
    backup, others = restored(place, databases), place.rows("select city, number from top where mail !~ 'zebra'")
    place.api.forget("people", {"id": 1})
    assert holding(place, "zebra") == [] and place.rows("select city, number from top") == others
    assert_sound(place, new_database())
    declare_by_mail(place, script, source, columns={"mail": {"mask": "hash"}})
    place.api.apply_masks("people")
    piping.run()
    assert backup.api.rebuild().stopped is None
    for each in (place, backup):
        assert holding(each, "@example.org") == [] and each.rows("select city, number from top") == others
        assert each.api.verify(deep=True).problems == []


def test_a_later_mask_that_a_script_cannot_take_is_refused(place):
    piping = declare_by_mail(place, script := "select mail, city, age + 1 as next from people")
    place.load("id,mail,city,age\n1,ann@example.org,X,30\n", "people")
    piping.run()
    declare_by_mail(place, script, columns={"age": {"mask": "hash"}})
    with pytest.raises(SchemaError, match="nothing was masked, since top could not be computed"):
        place.api.apply_masks("people")
    assert place.texts("age", dataset="people") == ["30"] and place.api.verify(deep=True).problems == []


def test_a_record_that_would_now_need_an_id_is_a_doubt_until_the_pipeline_has_run(place):
    piping = declare_by_mail(place, "select distinct on (city) mail, city from people order by city, id")
    place.load(PEOPLE, "people")
    piping.run()
    with pytest.raises(RemnantsError, match="no id in top_ids"):
        place.api.forget("people", {"id": 1})
    piping.run()
    assert holding(place, "zebra") == [] and place.texts("city", dataset="top") and place.api.verify(deep=True).sound
    assert place.api.forget("people", {"id": 1}).doubts == [] and len(place.rows("table top")) == 2
