"""Stable ids, and the rows that others refer to."""

import random
from concurrent.futures import ThreadPoolExecutor
from threading import Event

import psycopg
from support.lockouts import no_rows_under_lock
from support.piping import SITES, Piping, counts
from support.place import Place, wait_until
from support.postgres import external_server


def sites(numbers, name="x"):
    return "site,name\n" + "".join(f"{number},{name}{number}\n" for number in numbers)


def test_ids_last_while_events_arrive_and_sites_come_and_go(pipe):
    pipe.declare(ids={"from": "site"}, datasets={})
    pipe.run(sites(range(40)))
    pipe.place.execute("create table events (site int, site_id bigint not null references sites (id))")
    known, stop, chance = pipe.ids(), Event(), random.Random(1)

    def write_events():
        written = 0
        with psycopg.connect(pipe.place.url, options="-c lock_timeout=1") as db:  # it may never have to wait
            while not stop.is_set():
                for site, id_ in db.execute("select site, id from sites order by random() limit 5").fetchall():
                    written += db.execute("insert into events values (%s, %s)", [site, id_]).rowcount
                stop.wait(0.005)
                db.commit()
        return written

    def events():
        return pipe.place.execute("select count(*) from events")[0][0]

    with ThreadPoolExecutor(1) as thread:
        writer = thread.submit(write_events)
        try:
            for round_ in range(6):
                present, before = chance.sample(range(50), 38), events()
                pipe.run(sites(present, name=f"r{round_}"))
                assert pipe.names().keys() == set(present) and known.items() <= pipe.ids().items()
                known = pipe.ids()
                wait_until(lambda before=before: writer.done() or events() > before, "more events")
        finally:
            stop.set()
        assert writer.result() == events()
    assert len(set(known.values())) == len(known)
    assert set(pipe.place.execute("select distinct site, site_id from events")) <= known.items()
    pipe.check_sound()


def test_a_row_is_deleted_unless_something_refers_to_it(pipe, new_database):
    pipe.declare()
    pipe.run(sites(range(1, 9)))
    pipe.place.execute("create table events (site numeric references sites on delete cascade)")
    pipe.place.execute("insert into events values (1)")
    with psycopg.connect(pipe.place.url) as uncommitted:
        uncommitted.execute("insert into events values (2)")
        assert counts(pipe.run(sites(range(4, 9))), "removed", "records") == (3, 5)
    assert pipe.place.execute("select site from sites where _retired order by 1") == [(1,), (2,)]
    assert pipe.place.execute("select count(*) from events") == [(2,)]
    assert counts(pipe.run(sites(range(2, 9))), "new", "records") == (2, 7)
    pipe.check_sound()
    pipe.rebuilt(new_database())


def test_pipelines_that_share_a_registry_draw_no_id_twice(pipe, new_database):
    def pipeline(kind, script):
        pipe.place.file(f"{kind}.sql", script)
        ids = {"from": ["site", "name"], "registry": "devices", "kind": kind}
        raw, clean = {"source": {"type": "file", "path": "sites.csv"}}, {"needs": ["raw"], "sql": "copy.sql"}
        last = {"needs": ["clean"], "sql": f"{kind}.sql", "into": kind}
        return {"steps": {"raw": raw, "clean": clean | {"ids": ids}, "last": last}}

    pipe.place.file("copy.sql", "table raw")
    pipe.place.file("sites.csv", SITES)
    waiting = "select pg_advisory_xact_lock_shared(7); select site, id from clean"
    pipe.configure({"A": pipeline("signs", waiting), "B": pipeline("cameras", "select site, id from clean")})
    gate = pipe.place.session()
    gate.execute("select pg_advisory_lock(7)")
    with ThreadPoolExecutor(1) as thread:
        first = thread.submit(pipe.run, name="A")
        try:  # A has drawn 1 to 4, and B takes them first
            wait_until(lambda: any(run.blockers for run in pipe.place.api.pipeline_runs("A")), "A to wait")
            pipe.run(name="B")
        finally:
            gate.close()
        first.result()
    assert (pipe.ids("cameras"), pipe.ids("signs")) == ({1: 1, 2: 2, 3: 3, 4: 4}, {1: 5, 2: 6, 3: 7, 4: 8})
    pipe.check_sound()
    pipe.rebuilt(new_database())


def test_geometry_becomes_a_column_once_there_is_postgis(place):
    with external_server() as server:
        owner = server.new_owner()
        pipe = Piping(Place(place.folder, server.url(owner, owner)))
        pipe.declare("select *, format('POINT(%s -37.8)', site) as wkt from raw", geometry={"from": "wkt"})
        pipe.run(SITES)
        assert "geom" not in pipe.place.types("sites")
        server.administer("create extension postgis", database=owner)
        assert pipe.run().state == "unchanged"
        with no_rows_under_lock(pipe.place.url):
            pipe.run(SITES.replace("4,", "5,"))
        found = pipe.place.execute("select st_x(geom), st_srid(geom) from sites order by 1")
        assert found == [(1, 4326), (2, 4326), (3, 4326), (5, 4326)]
        pipe.check_sound()
