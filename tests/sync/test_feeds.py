"""Set-up, mappings, schedules, pausing and gaps."""

from datetime import UTC, datetime, timedelta

import pytest
from support.server import answer
from support.syncing import COLLARS, Farm, collars, packed, sha256

from intakt import Intakt
from intakt.access import tokens
from intakt.access.caller import Client, Person
from intakt.api.syncs import sync_context
from intakt.ledger import catalog
from intakt.sync import commit, mappings, setup, staging, uploads
from intakt.sync.commit import Listed, Run
from intakt.sync.setup import nightly

NORTH = "/v1/organisations/north/mappings"


def mappings_of(farm):
    return {each["software"]: each for each in answer(farm.http.get("/v1/client/configuration"))["mappings"]}


def gaps_of(served, farm):
    return [gap for gap in answer(served.owner.get("/v1/gaps"))["items"] if gap["client"] == farm.client]


def make_overdue(served, farm):
    served.place.execute(
        f"update intakt_ledger.sync_feeds set due_at = now() - '3h'::interval where feed_id = {farm.feed}"
    )


def test_a_new_client_is_told_the_global_mappings_and_its_own_organisations(served):
    def configuration(person, tenant):
        token = answer(person.post("/v1/clients", json={"tenant": tenant, "name": "PC"}), 201)["token"]
        found = answer(served.caller(token).get("/v1/client/configuration"))
        assert (found["tenant"], found["feeds"]) == (tenant, [])
        return {each["software"]: each["scope"] for each in found["mappings"]}

    ours, theirs = configuration(served.owner, "vale"), configuration(served.rival, "moor")
    assert ours == {**theirs, "collars": "organisation"} and "collars" not in theirs
    assert {"delpro_database", "delpro_report", "dairycomp_events", "icar_ade"} <= theirs.keys()
    assert set(theirs.values()) == {"global"}


def test_an_own_mapping_takes_the_place_of_a_shipped_one_until_it_is_deleted(served, farm):
    shipped = mappings_of(farm)["scr_heatime"]
    assert answer(served.owner.put(f"{NORTH}/scr_heatime", json={"mapping": COLLARS}))["versions"] == ["2"]
    assert mappings_of(farm)["scr_heatime"]["scope"] == "organisation"
    answer(served.rival.delete(f"{NORTH}/scr_heatime"), 404)
    answer(served.owner.delete(f"{NORTH}/scr_heatime"), 204)
    assert mappings_of(farm)["scr_heatime"] == shipped


def test_a_mapping_needs_a_fresh_sign_in_and_all_of_the_organisations_farms(served):
    served.place.api.grant("hand@farm.test", "sources.manage", tenant="hill")
    for person, status in ((served.signed_in("hand"), 403), (served.signed_in("owner", ago=400), 401)):
        answer(person.put(f"{NORTH}/more", json={"mapping": COLLARS}), status)


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        (COLLARS.replace("type: steps", "type: strides"), "strides"),
        ("source: [", "the mapping is wrong"),
        ("a: \0", "the mapping is wrong"),
        ("- " * 90_000, "nested deeper"),
        ("a0: &a0 [x]\n" + "".join(f"a{n + 1}: &a{n + 1} [*a{n}, *a{n}, *a{n}]\n" for n in range(40)), "parts"),
        ("layouts: &a [*a]", "parts"),
    ],
    ids=["unknown type", "cut", "NUL", "deep", "aliases", "loop"],
)
def test_a_wrong_mapping_is_refused_with_its_cause(served, text, cause):
    assert cause in answer(served.owner.put(f"{NORTH}/wrong", json={"mapping": text}), 422)["detail"]


@pytest.mark.parametrize(
    "change",
    [
        {"options": {"timezone": "UTC", "mapping_file": "intakt.yaml"}},
        {"options": {"timezone": "UTC", "format": "xml"}},
        {"options": {"timezone": "../../intakt.yaml"}},
        {"options": {"timezone": "UTC", "encoding": "zlib"}},
        {"options": {"timezone": "UTC", "step_unit": "miles"}},
        {"options": {}},
        {"software": "delpro_report", "options": {"timezone": "UTC", "milk_unit": "kg"}},
        {"software": "fields"},
        {"software": "dairy.entries"},
        {"adapter": "fields"},
        {"vendor": "aia"},
        {"name": "a\0b"},
        {"schedule": {"cron": "0 0 31 2 *", "timezone": "UTC"}},
    ],
    ids=str,
)
def test_a_caller_only_answers_the_form(served, farm, change):
    answer(served.owner.post("/v1/feeds", json=farm.registration | change), 422)


def test_an_option_of_an_own_mapping_never_reads_a_file(served):
    served.place.file("private.txt", "private words")
    options = "options:\n  notes_file: {about: x}\n  protobuf_descriptor_file: {about: x}\n"
    answer(served.owner.put(f"{NORTH}/sly", json={"mapping": COLLARS.replace("options:\n", options)}))
    named = dict.fromkeys(["notes_file", "protobuf_descriptor_file"], "private.txt")
    farm = Farm(served, served.owner, software="sly", options={"timezone": "UTC", **named})
    (job,) = farm.sync({"a.csv": collars((1, 2))})["jobs"]
    query = f"select intakt_ledger.document(instructions_id) -> 'options' from intakt_ledger.jobs where id = {job}"
    ((stored,),) = served.place.execute(query)
    assert stored.keys() == {"timezone", "extra"} and stored["extra"].keys() == {"mapping", *named}


def test_a_client_reaches_only_its_own_feeds_and_a_new_computer_takes_one_over(served, farm):
    other = Farm(served, served.owner)
    answer(other.http.post(f"{farm.path}/offers", json={"files": []}), 404)
    answer(other.http.post(f"{farm.path}/runs", json={"key": "k"}), 404)
    assert [feed["feed"] for feed in answer(other.http.get("/v1/client/configuration"))["feeds"]] == [other.feed]
    answer(served.owner.post("/v1/feeds", json=farm.registration | {"tenant": "vale"}), 404)
    moved = answer(served.owner.post("/v1/feeds", json=farm.registration | {"client": other.client}), 201)
    assert moved["feed"] == farm.feed
    farm.commit({}, 404)
    answer(other.http.post(f"{farm.path}/runs", json={"key": "k"}))


def test_a_feed_that_is_fed_otherwise_is_listed_and_cannot_be_taken(served, farm):
    served.place.load("a\n1\n", tenant="hill", feed="by hand")
    for name in ("by hand", "entries:north", "intakt.steps", "pipeline:later"):
        answer(served.owner.post("/v1/feeds", json=farm.registration | {"name": name}), 409)
    answer(served.owner.post("/v1/feeds", json=farm.registration | {"software": "icar_ade"}), 409)
    (found,) = [feed for feed in answer(served.owner.get("/v1/feeds?tenant=hill"))["items"] if feed["kind"] == "other"]
    assert (found["name"], found["state"]) == ("by hand", "ok")
    answer(served.owner.patch(f"/v1/feeds/{found['feed']}", json={"paused": True}), 409)
    assert answer(served.rival.get("/v1/feeds"))["items"] == []


@pytest.mark.parametrize("path", ["/v1/feeds", "/v1/gaps"])
def test_lists_come_in_pages(served, path):
    for _ in range(2):
        make_overdue(served, Farm(served, served.owner))
    whole, first = answer(served.owner.get(path)), answer(served.owner.get(path, params={"limit": 1}))
    rest = answer(served.owner.get(path, params={"after": first["next"]}))
    assert (first["items"], rest) == (whole["items"][:1], {"items": whole["items"][1:], "next": None})


def test_default_schedules_spread_farms_over_the_night():
    times = sorted(tuple(map(int, nightly(id_, "UTC").cron.split()[1::-1])) for id_ in range(1, 301))
    assert (len(set(times)), times[0], times[-1]) == (300, (0, 30), (5, 29))
    assert len({nightly(id_, "UTC").cron.split()[1] for id_ in range(1, 11)}) >= 5


def test_the_client_follows_the_schedule_that_the_server_holds(served, farm):
    assert answer(served.owner.get(farm.path))["schedule"]["timezone"] == "Europe/Rome"
    farm.commit({})
    answer(served.owner.patch(farm.path, json={"schedule": {"cron": "0 9 1 1 *", "timezone": "Asia/Tokyo"}}))
    (feed,) = answer(farm.http.get("/v1/client/configuration"))["feeds"]
    year = datetime.now(UTC).year
    assert feed["next_runs"][:2] == [f"{year + n}-01-01T00:00:00Z" for n in (1, 2)]
    assert feed["due_at"] == feed["next_runs"][0]
    assert datetime.fromisoformat(answer(served.owner.patch(farm.path, json={"due_now": True}))["due_at"]).year == year


def test_a_paused_feed_takes_nothing_new_and_is_no_gap(served, farm):
    first = farm.commit({}, key="before")
    assert answer(served.owner.patch(farm.path, json={"paused": True}))["state"] == "paused"
    make_overdue(served, farm)
    assert farm.offer(b"x", 409)["type"] == farm.commit({}, 409)["type"] == "urn:intakt:paused"
    assert farm.commit({}, key="before") == first and gaps_of(served, farm) == []
    assert answer(served.owner.patch(farm.path, json={"paused": False}))["state"] == "ok"


def test_a_silent_feed_is_a_gap_until_a_run_succeeds(served, farm):
    assert (answer(served.owner.get(farm.path))["state"], gaps_of(served, farm)) == ("new", [])
    make_overdue(served, farm)
    assert answer(served.owner.get(farm.path))["state"] == "silent"
    farm.commit({}, error="no database\0")
    feed, (gap,) = answer(served.owner.get(farm.path)), gaps_of(served, farm)
    assert (feed["state"], feed["last_success_at"], gap["kind"]) == ("failing", None, "silent")
    assert "no database" in feed["detail"] and "no database" in gap["detail"]
    assert answer(served.rival.get("/v1/gaps"))["items"] == []
    farm.commit({})
    assert (answer(served.owner.get(farm.path))["state"], gaps_of(served, farm)) == ("ok", [])


def test_a_version_that_nothing_reads_is_a_gap_and_waits_for_its_mapping(served):
    answer(served.owner.put(f"{NORTH}/tags", json={"mapping": COLLARS}))
    farm, files = Farm(served, served.owner, software="tags"), {"a.csv": collars((4, 44))}
    assert farm.sync(files, key="k", version="3", status=409)["type"] == "urn:intakt:unread-version"
    answer(farm.http.post("/v1/client/sightings", json={"software": "lely", "version": None}), 204)
    seen = [(gap["kind"], gap["software"], gap["version"], gap["feed"]) for gap in gaps_of(served, farm)]
    assert seen == [("unread_version", "tags", "3", farm.feed), ("unread_version", "lely", None, None)]
    answer(served.owner.put(f"{NORTH}/tags", json={"mapping": COLLARS.replace("[2]", "[2, 3]")}))
    assert farm.commit(files, key="k", version="3")["jobs"]
    assert [gap["software"] for gap in gaps_of(served, farm)] == ["lely"]


def test_a_file_that_cannot_be_parsed_shows_its_feed_as_blocked(served, farm):
    (job,) = farm.sync({"a.csv": b"Horse,Hay\n1,2\n"})["jobs"]
    served.place.api.work(drain=True)
    feed = answer(served.owner.get(farm.path))
    assert (
        feed["state"] == "blocked"
        and f"job {job} " in feed["detail"]
        and served.place.api.job(job).error in feed["detail"]
    )


def test_a_mapping_that_comes_as_a_reading_option_has_the_same_limits(served, farm):
    served.place.api.grant("owner@farm.test", "jobs.operate", tenant="hill")
    run = farm.sync({"a.csv": collars((9, 9))})["run"]
    served.place.api.work(drain=True)
    asked = {"tenant": "hill", "run": run, "options": {"mapping": "- " * 90_000}, "dry_run": True}
    assert "nested deeper" in served.owner.post("/v1/reparses", json=asked).text


def test_the_tables_of_one_run_are_one_job_with_the_known_ones_again(served):
    farm = Farm(served, served.owner, software="delpro_database", options={"timezone": "UTC", "milk_unit": "kg"})
    assert len(farm.sync({"a.csv": b"1", "b.csv": b"2"})["jobs"]) == 1
    assert [file["duplicate"] for file in farm.sync({"a.csv": b"1", "b.csv": b"3"})["files"]] == [False, False]


def test_after_a_rebuild_a_feed_is_registered_again_and_goes_on(place, new_database):
    def sync(api):
        api.set_owner("hill", "north")
        syncs = sync_context(api._site)
        with syncs.session() as db:
            hill = catalog.tenant_named(db, "hill")
            owner = Person(name="owner", held={hill: frozenset(["sources.manage"])}, since_sign_in=timedelta())
            client = Client(tokens.add_client(db, hill, "PC", owner)[0], "PC", hill)
        mappings.put_own(syncs, owner, "north", "collars", COLLARS, None)
        feed = setup.register_feed(syncs, owner, "hill", client=client.id, software="collars", options=zone).feed
        offered = [uploads.Offered(sha256(content), len(content), len(packed(content)))]
        if uploads.offer(syncs, client, feed, offered, "")[0].parts:
            with syncs.session() as db:
                upload = staging.find(db, db.execute("select id from intakt_ledger.uploads").fetchone()[0])
            uploads.put_part(syncs, upload, 0, packed(content))
            uploads.offer(syncs, client, feed, offered, "")
        return commit.commit_sync(syncs, client, feed, Run(key="k", files=[Listed("a.csv", sha256(content))]))

    content, zone = collars((1, 77)), {"timezone": "UTC"}
    assert sync(place.api).jobs and place.api.work(drain=True) == []
    rebuilt = Intakt(place.home, database_url=new_database())
    rebuilt.rebuild()
    assert rebuilt.sql("select number::int from dairy.observations") == [{"number": 77}]
    assert sync(rebuilt).files[0].duplicate


@pytest.mark.parametrize(("reparse", "hour"), [(True, 5), (False, 4)])
@pytest.mark.long
def test_a_corrected_zone_waits_for_a_person_to_reparse_or_keep(served, reparse, hour):
    farm = Farm(served, served.owner)
    cow = 7000 + hour
    farm.sync({"a.csv": collars((cow, 412))})
    served.place.api.work(drain=True)
    corrected = farm.registration | {"options": {"timezone": "Europe/London"}}
    assert answer(served.owner.post("/v1/feeds", json=corrected), 201)["state"] == "needs_reparse"
    (preview,) = answer(served.owner.post(f"{farm.path}/correction", json={"dry_run": True}))
    assert preview["datasets"]["dairy.observations"]["changed"] == 1
    assert "Keep it as it is" in served.owner.get(f"/feeds/{farm.feed}/correction").text
    answer(served.owner.post(f"{farm.path}/correction", json={"reparse": reparse}))
    served.place.api.work(drain=True)
    query = f"select extract(hour from observed_at at time zone 'UTC') from dairy.observations where subject ~ '{cow}'"
    assert (served.place.rows(query), answer(served.owner.get(farm.path))["state"]) == ([(hour,)], "ok")


@pytest.mark.long
def test_a_correction_reaches_the_deliveries_that_are_not_yet_written(served):
    farm = Farm(served, served.owner)
    farm.sync({"a.csv": collars((7101, 412))})
    corrected = farm.registration | {"options": {"timezone": "Europe/London"}}
    assert answer(served.owner.post("/v1/feeds", json=corrected), 201)["state"] == "needs_reparse"
    served.place.api.work(drain=True)  # written with the old zone, after the correction
    farm.sync({"b.csv": collars((7102, 412))})
    answer(served.owner.post("/v1/feeds", json=farm.registration | {"options": {"timezone": "Europe/Helsinki"}}), 201)
    written, waiting = answer(served.owner.post(f"{farm.path}/correction", json={"dry_run": True}))
    assert (len(written["deliveries"]), len(waiting["deliveries"]), waiting["status"]) == (1, 1, "queued")
    assert "not yet written" in served.owner.get(f"/feeds/{farm.feed}/correction").text
    answer(served.owner.post(f"{farm.path}/correction", json={}))
    served.place.api.work(drain=True)
    query = "select extract(hour from observed_at at time zone 'UTC') from dairy.observations where subject ~ '710[12]'"
    assert (served.place.rows(query), answer(served.owner.get(farm.path))["state"]) == ([(3,), (3,)], "ok")
