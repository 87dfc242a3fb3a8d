"""One run, from its sources to its targets."""

import re
from decimal import Decimal

import pytest
from support.needs import ROOT
from support.piping import SITES, counts

from intakt import SchemaError

SECOND = {"second": {"needs": ["clean"], "sql": "second.sql", "into": "tally"}}


def test_the_manuals_example(place):
    page = (ROOT / "docs/reference/pipelines.md").read_text(encoding="utf-8")
    for name, text in re.findall(r"```\w+\n(?:#|--) (intakt\.yaml|sites\.sql)\n(.*?)```", page, re.DOTALL):
        place.file(name, text)
    place.file("sites.csv", b"\xef\xbb\xbfSite;Name\r\n1;alma st\r\n2;\r\n")
    rehearsed = place.api.run_pipeline("SITES", dry_run=True)
    assert (rehearsed.state, counts(rehearsed, "new", "skipped", "records")) == ("written", (1, 1, 1))
    assert place.api.log() == place.api.pipeline_runs() == [] and not list(place.store.keys("raw"))
    ran = place.cli("pipeline", "run", "SITES")
    assert "write 1" in ran.stdout and "skipped 1 row: no_name" in ran.stderr
    (why,) = place.api.why("sites", 1)
    assert (why.values["name"], why.original, why.origin["pipeline"]) == ("Alma St", "1;alma st", "SITES")
    assert [skip.reason for skip in place.api.skips("sites")] == ["no_name"]
    (listed,) = place.json("pipeline", "list")
    assert [(step["name"], step["needs"]) for step in listed["steps"]] == [("raw", []), ("clean", ["raw"])]
    assert [(step["state"], step["rows"]) for step in listed["last_run"]["steps"]] == [("done", 2), ("done", 1)]


def test_a_rerun_writes_only_what_its_files_or_scripts_change(pipe, monkeypatch):
    monkeypatch.setattr("intakt.transform.pipelines.targets.ROWS_AT_ONCE", 3)
    pipe.declare()
    assert counts(pipe.run(SITES), "new", "records") == (4, 4)
    again = pipe.run()
    assert (again.state, again.write, again.job, counts(again, "records")) == ("unchanged", None, None, (4,))
    assert counts(pipe.run("site,name\n1,Alma\n2,Bel\n3,Cato\n5,Eve\n")) == (1, 1, 2, 1)
    assert pipe.place.rows("select count(*) from sites") == [(4,)]
    assert counts(pipe.run(SITES)) == (1, 1, 2, 1)
    pipe.declare("select site, upper(name) as name, 1 as lanes from raw")
    assert counts(pipe.run()) == (0, 4, 0, 0) and pipe.names()[1] == "ALMA" and pipe.names(at=1)[1] == "Alma"
    assert pipe.place.api.why("sites", 1)[0].file == "P.pipeline.json"
    with pytest.raises(SchemaError, match="written by a pipeline"):
        pipe.place.load(SITES, "sites")


@pytest.mark.parametrize(
    ("script", "words"),
    [
        ("select 1;\nselect\n  nmae from clean", 'step second: second.sql, line 3: column "nmae" does not exist'),
        ("select 1 / (site - 2) as n from clean", "division by zero"),
        ("select * from absent", "run or load what makes it first"),
        ("delete from sites; select 1 as n", "only reads datasets"),
        ("insert into notes values (1); select 1 as n", "a step changed notes, and that was undone"),
        ("create temp table other as select 1", "does not end in a query"),
        ("select 1.5 as n", "tally.n is bigint, which cannot hold this numeric"),
        ("select '007'::text as n", "cannot hold this text"),
        ("select 'A3' as n", "tally.n is bigint, which cannot hold this text as it is: 1 case n = 'A3'"),
        ("select 1 + 1", "cannot name a target's column"),
    ],
)
def test_a_failure_leaves_every_target_as_it_was(pipe, script, words):
    pipe.declare(steps=SECOND)
    pipe.place.execute("create table notes (n int)")
    pipe.place.file("second.sql", "select count(*) as n from clean")
    assert [target.dataset for target in pipe.run(SITES).targets] == ["sites", "tally"]
    assert {entry.write for entry in pipe.place.api.log()} == {1}
    pipe.place.file("second.sql", script)
    run = pipe.refused(SITES + "5,Eve\n")
    assert words in run.error and run.state == "failed"
    assert len(pipe.names()) == 4 and pipe.place.execute("table notes") == []


def test_assertions_and_rules(pipe):
    broken = {
        "min_rows": 5,
        "max_rows": 3,
        "unique": ["lanes"],
        "not_null": ["name"],
        "each": ["site < :'most'::int"],
        "none": ["select site from clean where name = 'Bell'"],
    }
    script = "select site, nullif(name, 'Dean') as name, site % 3 as lanes from raw"
    for name, setting in broken.items():
        pipe.declare(script, assertions={name: setting}, parameters={"most": "4"})
        run = pipe.refused(SITES)
        assert f"step clean: the assertion `{name}" in run.error and run.step == "clean"
    for rule in ({"required": True}, {"allowed": ["Alma"]}):
        pipe.declare(script, datasets={"sites": {"columns": {"name": rule}}})
        assert f"breaks its rule `{next(iter(rule))}`" in pipe.refused().error
    pipe.declare(script, datasets={"sites": {"columns": {"lanes": {"type": "integer", "min": 1}}}})
    assert "1 case lanes = '0'" in pipe.refused().error
    pipe.declare(script, assertions={"min_rows": 4, "max_rows": 4, "unique": ["site", "lanes"], "each": "name > ''"})
    assert pipe.run().write == 1


@pytest.mark.parametrize(
    ("content", "words"),
    [
        ("site,name\n", "would remove 4 of the 4"),
        (SITES.replace("4,Dean", ",Dean"), "have no key"),
        (SITES.replace("4,Dean", "4,Dean,x,y"), "cannot be read"),
    ],
)
def test_a_doubtful_snapshot_is_held_until_forced(pipe, content, words):
    pipe.declare()
    pipe.run(SITES)
    run = pipe.refused(content)
    assert run.state == "held" and words in run.error and not pipe.place.api.status().healthy
    assert pipe.run(force=True).write == 2 and 4 not in pipe.names() and pipe.place.api.status().healthy
    pipe.check_sound()


def test_values_arrive_exactly(pipe):
    values = r"""'a' || chr(9) || chr(10) || '"\N,' as awkward, '' as empty, null::text as absent, 0.1::float8 as f,
        'NaN'::float8 as nan, '-Infinity'::real as low, 1.10 as n, 12345678901234567890.123456789 as wide, true as b,
        '\x00ff'::bytea as bytes, '{"a": [1.50]}'::jsonb as j, '2025-04-06 02:30:00.000001+11'::timestamptz as at,
        '1 mon 2 days'::interval as span, '100%s; --' as text, '23:59'::time as clock"""
    declared = {"sites": {"columns": {"whole": "integer", "price": "numeric(4,1)"}}}
    pipe.declare(f"select {values}, 3.0 as whole, '2.50' as price, array[1, 2] as list", datasets=declared)
    pipe.run(SITES)
    (stored,), (given,) = (pipe.place.api.sql(query) for query in ("table sites", f"select {values}"))
    assert {name: repr(stored[name]) for name in given} == {name: repr(value) for name, value in given.items()}
    assert (stored["whole"], stored["price"], stored["list"]) == (3, Decimal("2.5"), [1, 2])
    pipe.check_sound()
    pipe.declare("select 2.55 as price", datasets=declared)
    assert "cannot hold" in pipe.refused().error


def test_text_stays_text_and_an_empty_column_keeps_its_type(pipe):
    pipe.declare("select site, name, lanes + 1 as lanes from raw", ids={"from": "site"})
    pipe.run("site,name,lanes\n1.10,13/04/2025,2\n1.1,14/04/2025,2\nA1,Alma,2\n")
    ids = pipe.place.rows("select site, id from sites")
    assert counts(pipe.run("site,name,lanes\n1.10,03/04/2025,\n1.1,04/04/2025,\n")) == (0, 2, 0, 1)
    assert pipe.place.rows("select site, id from sites") == ids
    assert pipe.place.rows("select name from sites where site = '1.10'") == [("03/04/2025",)]
    pipe.check_sound()


def test_a_target_takes_its_types_from_its_first_values(pipe, new_database):
    pipe.declare()
    assert "step raw: its source is empty" in pipe.refused("").error
    pipe.run("site,lanes\n")
    pipe.run("site,lanes\n1,\n")
    pipe.run("site,lanes\n1,2\n")
    assert pipe.place.types("sites") == {"site": "numeric", "lanes": "numeric"}
    pipe.check_sound()
    pipe.rebuilt(new_database())


def test_a_script_as_people_save_it(pipe):
    script = r"""-- it's 100%; of :'nothing'
        set datestyle = 'SQL, DMY'; set timezone = 'Australia/Melbourne'; set extra_float_digits = -10;;
        create function pg_temp.shout(t text) returns text language plpgsql as $f$ begin return t || $$;%s$$; end $f$;
        create function pg_temp.size(n numeric) returns text
        begin atomic select case when n > 1 then 'big' else 'small' end; end;
        /* /* ; */ it's; */ SELECT site, pg_temp.shout(name) || E'\'' as name, pg_temp.size(site), pi() as pi,
            '03/04/2025'::date as day, '03/04/2025 11:00'::timestamptz as at FROM raw WHERE name LIKE 'A%'; -- done"""
    pipe.declare(b"\xef\xbb\xbf" + script.replace("\n", "\r\n").encode())
    pipe.run(SITES)
    assert pipe.place.texts("name", "size", "pi", "day", "at", dataset="sites") == [
        ("Alma;%s'", "small", "3.141592653589793", "2025-04-03", "2025-04-03 00:00:00+00")
    ]
    pipe.check_sound()


def test_skips_of_sources_rows_and_values_are_counted_and_listed(pipe):
    script = """
        select site, nullif(name, '?') as name, _delivery, _position,
               case when name = '?' then 'unknown' when site = 9 then 'closed' end as _skip,
               case when name = '?' then 'name' end as _field, case when name = '?' then name end as _text
        from raw"""
    pipe.declare(script, raw={"columns": {"site": {"type": "integer", "required": True}}})
    run = pipe.run("site,name\n1,Old\n1,Alma\n2,?\n3,?\nx,Bad\n9,Gone\n")
    assert counts(run, "read", "new", "superseded", "skipped", "skipped_values") == (6, 3, 1, 2, 2)
    assert pipe.names() == {1: "Alma", 2: None, 3: None}
    listed = sorted((skip.text, skip.scope, skip.column) for skip in pipe.place.api.skips("sites"))
    assert listed == [("?", "value", "name")] * 2 + [("x", "row", "site"), ('{"name": "Gone", "site": 9}', "row", None)]


def test_a_script_reads_its_tenants_datasets_and_follows_them(pipe, new_database):
    place = pipe.place
    place.load("site,zone\n1,north\n", "geo.zones", key="site", tenant="hill")
    place.load("site,zone\n1,theirs\n", "geo.zones", key="site", tenant="moor")
    place.load("site\n7\n", "raw")  # a step's name wins over a dataset's
    script = "create temp table z as select * from geo.zones;\nselect site, zone as name from raw join z using (site);"
    pipe.declare(script, pipeline={"tenant": "hill"}, ids={"from": "site"})
    pipe.run(SITES)
    assert pipe.names() == {1: "north"} and pipe.run().state == "unchanged"
    place.load("site,zone\n1,south\n", "geo.zones", tenant="hill")
    pipe.check_sound()
    assert pipe.run().state == "written" and pipe.names() == {1: "south"}
    pipe.rebuilt(new_database())
    place.api.erase("hill")
    assert place.execute("select count(*) from intakt_ledger.pipeline_runs") == [(0,)]
    assert place.rows("table sites") == place.rows("table sites_ids") == []


def test_a_pipeline_needs_no_source(pipe, new_database):
    pipe.place.load(SITES, "given")
    pipe.place.file("sites.sql", "table given")
    pipe.configure({"P": {"steps": {"clean": {"sql": "sites.sql", "into": "sites"}}}})
    assert (pipe.run().write, pipe.run().write) == (2, None)
    pipe.place.api.withdraw("data.csv")
    pipe.check_sound()
    assert pipe.refused().state == "held"
    pipe.rebuilt(new_database())


def test_a_plug_in_step(pipe, pack, monkeypatch):
    steps = {"clean": {"needs": ["raw"], "plugin": "road.lengths", "into": "sites"}}
    pipe.declare(steps=steps)
    assert counts(pipe.run(f"{SITES}5,{'x' * 41}\n"), "new", "skipped") == (4, 1)
    assert pipe.place.rows("select distinct letters from sites") == [(4,)]
    pipe.check_sound()
    monkeypatch.setattr("road_steps.Lengths.version", "2")
    assert "version 1 of road.lengths is not installed" in pipe.place.api.verify(deep=True).notices[0]
    assert pipe.run().job
    pipe.check_sound()


def test_a_ready_pipeline_takes_a_source_and_a_mapping(pipe, pack):
    raw = {"source": {"type": "file", "path": "[in]/*.csv"}}
    settings = {"use": "road.places", "parameters": {"suffix": "'; --"}, "steps": {"raw": raw}}
    pipe.place.file("[in]/1.csv", "Id,Street,Noise\n1,Alma,x\n")
    pipe.place.file("[in]/2.csv", "Street,Id\nBell,2\n")
    pipe.configure({"P": settings})
    assert "no field fills the required column site. The source has 'Id', 'Street'" in pipe.refused().error
    raw["columns"] = {"site": {"source": "Id"}, "name": {"source": "Street"}}
    pipe.configure({"P": settings}, {"places": {"columns": {"name": {"required": True}}}})
    assert counts(pipe.run(), "new", "skipped_values") == (2, 0)
    assert pipe.place.rows("select site, name from places") == [(1, "Alma'; --"), (2, "Bell'; --")]
    assert pipe.place.types("places") == {"site": "integer", "name": "text"}


def test_a_renamed_pipeline_keeps_its_target_and_a_dropped_target_returns(pipe):
    pipe.declare(ids={"from": "site"})
    pipe.run(SITES)
    pipe.run(SITES + "0,Zero\n")
    ids = pipe.ids()
    pipe.place.file("intakt.yaml", (pipe.place.folder / "intakt.yaml").read_text().replace('"P"', '"Q"'))
    assert pipe.run(name="Q").state == "unchanged"
    pipe.place.api.drop_dataset("sites")
    assert pipe.run(name="Q").state == "written" and pipe.ids() == ids
    pipe.check_sound()
