"""Verification, re-parse, withdrawal and rebuilding, from recorded scripts and inputs."""

import pytest
from support.piping import SITES, Piping
from support.place import Place

LATER = "site,name\n1,Alma\n2,Bel\n3,Cato\n5,Eve\n"
SKIPPING = "select *, case when site = 3 then 'closed' end as _skip from raw"


def test_verify_finds_an_altered_record_or_id_with_no_configuration(pipe):
    pipe.declare(SKIPPING, ids={"from": "site"})
    pipe.run(SITES)
    for name in ("intakt.yaml", "sites.sql", "sites.csv"):
        (pipe.place.folder / name).unlink()
    pipe.check_sound()
    assert pipe.place.api.verify(deep=True).replayed
    pipe.place.tamper("update sites set name = 'x' where site = 1; update sites_skips set _hash = ''")
    assert {each.dataset for each in pipe.place.api.verify(deep=True).problems} == {"sites", "sites_skips"}
    pipe.place.tamper("update sites_ids set id = 9 where id = 2")
    assert "sites_ids" in {each.dataset for each in pipe.place.api.verify(deep=True).problems}


@pytest.mark.parametrize(("mode", "columns"), [("snapshot", "site, name"), ("upsert", "*")])
def test_a_history_of_runs_mendings_and_withdrawals(pipe, new_database, mode, columns):
    api, kept = pipe.place.api, {4: "Dean"} if mode == "upsert" else {}
    settings = {"datasets": {"sites": {"key": ["site"], "mode": mode}}, "ids": {"from": "site"}}
    pipe.declare(f"select {columns} from raw", **settings)
    pipe.run(SITES)
    pipe.run(LATER)
    assert pipe.run().job is None
    ids, expected = pipe.ids(), {1: "Alma", 2: "Bel", 3: "Cato", 5: "Eve"} | kept
    assert pipe.names() == expected and api.reparse(dataset="sites")[0].status == "unchanged"

    pipe.place.file("sites.csv", "not fetched again")
    pipe.declare("select site, replace(name, 'Eve', 'Eva') as name from raw", **settings)
    (mended,) = pipe.place.api.reparse(dataset="sites")
    assert mended.datasets["sites"].changed == 1 and pipe.names() == expected | {5: "Eva"}
    pipe.check_sound()

    pipe.place.load("n\n1\n")  # a run of another kind
    api.withdraw(run=pipe.run(LATER.replace("Cato", "Oops")).id)
    assert pipe.names() == expected | {5: "Eva"}
    api.withdraw(run=1)  # unchanged records named it as their origin
    assert pipe.names() == {1: "Alma", 2: "Bel", 3: "Cato", 5: "Eva"}
    pipe.check_sound()

    restored = pipe.rebuilt(new_database())
    restored.run(SITES + "6,Finn\n")
    assert restored.ids() == ids | {6: 6}
    restored.check_sound()


def test_a_step_that_cannot_be_repeated_costs_a_rebuild_no_id(pipe, new_database):
    pipe.place.execute("create table extra as select 1 as site")
    pipe.declare("select * from raw where site not in (table extra)", ids={"from": "site"})
    assert "extra is no dataset" in pipe.run(SITES).notices[0]
    restored = Piping(Place(pipe.place.folder, new_database()))
    report = restored.place.api.rebuild()
    assert report.stopped is None and "write 1 is empty" in report.left_out[0]
    restored.place.execute("create table extra (site int)")
    restored.run()
    assert restored.ids() == pipe.ids() | {1: 4}
