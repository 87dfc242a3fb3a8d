"""Every route, as each caller who must be turned away and as one who must not."""

from types import SimpleNamespace

import pytest
from support.fuzzing import fuzz
from support.place import Place
from support.server import answer, serving
from support.syncing import COLLARS, Farm, collars, sha256

from intakt.access.caller import CAPABILITIES

PUBLIC, PERSON, OWN_LIST, CLIENT_ITSELF = "public", "any person", "a list of one's own", "any client"
OWNER, SET_UP, STAFF, CLIENT = "owner", "owner, just signed in", "staff", "the feed's client"
# For nobody, another organisation, its client, a member who lacks the capability, a stale sign-in, a revoked token.
EXPECTED = {
    PERSON: (401, 200, 403, 200, 200, 401),
    OWN_LIST: (401, 200, 403, 200, 200, 401),
    OWNER: (401, 404, 403, 403, 200, 401),
    SET_UP: (401, 404, 403, 403, 401, 401),
    STAFF: (401, 403, 403, 403, 403, 401),
    CLIENT: (401, 403, 404, 403, 403, 401),
    CLIENT_ITSELF: (401, 403, 200, 403, 403, 401),
}
MARK = "hill"  # in every reply that tells of the owner's things
ENTRY = {"id": "a", "animal": "5", "time": "2025-05-08 18:00", "type": "body_weight", "unit": "kg", "value": 600}
CLOUD = {"timezone": "Europe/Rome", "location": "1"}
NOBODY = {"tenant": "hill", "subjects": [{"id": 404}]}
FILE = collars((5, 100))
READ, OPERATE, MANAGE, EDIT, FORGET = CAPABILITIES
ROUTES = {
    "GET /v1/sign-in": (PUBLIC,),
    "POST /v1/sessions": (PUBLIC,),
    "PUT /v1/uploads/{upload_id}/{part}": (PUBLIC,),  # by its signature, which tests/sync tries
    "GET /v1/me": (OWN_LIST,),
    "POST /graphql": (PERSON, None, {"json": {"query": "{ pipelines { name } }"}}),  # and see test_graphql.py
    "DELETE /v1/sessions/current": (PERSON,),
    "POST /v1/sessions/current/confirmation": (PUBLIC,),  # by its code, which test_sign_in.py tries
    "POST /v1/clients": (SET_UP, MANAGE, {"json": {"tenant": "hill", "name": "PC"}}),
    "GET /v1/clients": (OWN_LIST,),
    "DELETE /v1/clients/{client_id}": (OWNER, MANAGE),
    "GET /v1/client/configuration": (CLIENT_ITSELF,),
    "POST /v1/client/sightings": (CLIENT_ITSELF, None, {"json": {"software": "collars", "version": "9"}}),
    "POST /v1/client/previews": (CLIENT_ITSELF, None, {"json": {"vendor": "body", "options": CLOUD}}),
    "POST /v1/feeds": (
        SET_UP,
        MANAGE,
        {"json": {"tenant": "hill", "vendor": "body", "name": "again", "options": CLOUD}},
    ),
    "GET /v1/feeds": (OWN_LIST,),
    "GET /v1/feeds/{feed_id}": (OWNER,),
    "PATCH /v1/feeds/{feed_id}": (OWNER, MANAGE, {"json": {"paused": False}}),
    "POST /v1/feeds/{feed_id}/correction": (OWNER, MANAGE, {"json": {"dry_run": True}}),
    "PUT /v1/feeds/{cloud_id}/credential": (SET_UP, MANAGE, {"json": {"credential": {"token": "t"}}}),
    "DELETE /v1/feeds/{cloud_id}/credential": (OWNER, MANAGE),
    "POST /v1/feeds/{feed_id}/offers": (
        CLIENT,
        None,
        {"json": {"files": [{"sha256": sha256(FILE), "size": len(FILE), "packed_size": 9}]}},
    ),
    "POST /v1/feeds/{feed_id}/runs": (CLIENT, None, {"json": {"key": "k"}}),
    "GET /v1/gaps": (OWN_LIST,),
    "GET /v1/catalogue": (OWNER, None, {"params": {"tenant": "hill"}}),
    "PUT /v1/organisations/{organisation}/mappings/{software}": (SET_UP, MANAGE, {"json": {"mapping": COLLARS}}),
    "DELETE /v1/organisations/{organisation}/mappings/{software}": (SET_UP, MANAGE),
    "GET /v1/runs": (OWN_LIST,),
    "GET /v1/runs/{run_id}": (OWNER,),
    "GET /v1/jobs": (OWN_LIST,),
    "GET /v1/jobs/{job_id}": (OWNER,),
    "POST /v1/jobs/{job_id}/{remedy}": (OWNER, OPERATE),
    "POST /v1/reparses": (OWNER, OPERATE, {"json": {"tenant": "hill", "feed": "hill_cows", "dry_run": True}}),
    "POST /v1/withdrawals": (OWNER, OPERATE, {"json": {"tenant": "hill", "feed": "hill_cows", "dry_run": True}}),
    "GET /v1/datasets": (OWN_LIST, READ),
    "GET /v1/datasets/{dataset}": (OWNER, READ),
    "GET /v1/datasets/{dataset}/records": (OWNER, READ),
    "POST /v1/datasets/{dataset}/forgettings": (OWNER, FORGET, {"json": NOBODY}),
    "POST /v1/datasets/{dataset}/forgettings/liftings": (OWNER, FORGET, {"json": NOBODY}),
    "GET /v1/forgettings": (OWN_LIST, FORGET),
    "GET /v1/skips": (OWN_LIST, READ),
    "GET /v1/skips/totals": (OWN_LIST, READ),
    "POST /v1/tenants/{tenant}/entries": (OWNER, EDIT, {"json": {"entries": [ENTRY], "options": {"timezone": "UTC"}}}),
    "POST /v1/tenants/{tenant}/entries/cancellations": (OWNER, EDIT, {"json": {"entries": [{"id": "a"}]}}),
    "POST /v1/tenants/{tenant}/uploads": (OWNER, EDIT, {"params": {"name": "none.csv"}, "content": "id\n"}),
    "GET /v1/tenants/{tenant}/uploads": (OWNER, EDIT),
    "DELETE /v1/tenants/{tenant}/uploads/{delivery_id}": (OWNER, EDIT),
    "POST /v1/dms/schema/update": (STAFF, None, {"json": {"dataset": "declared", "schema": {"key": ["id"]}}}),
}


@pytest.fixture(scope="module")
def world(new_database, provider, tmp_path_factory):
    place = Place(tmp_path_factory.mktemp("world"), new_database())
    place.file("intakt.yaml", "vendors: {body: {type: dairy.icar_ade, url: 'http://127.0.0.1:9', location_scheme: it}}")
    api = place.api
    for tenant, organisation, person in (("hill", "north", "owner"), ("moor", "south", "rival")):
        api.set_owner(tenant, organisation)
        api.grant(f"{person}@farm.test", CAPABILITIES, organisation=organisation)
    api.grant("operator@farm.test", "staff")
    for lacking in CAPABILITIES:
        api.grant(f"no-{lacking}@farm.test", sorted(set(CAPABILITIES) - {lacking}), organisation="north")
    place.load("id,kg\n1,5\n", "hill_cows", tenant="hill", key="id")
    place.load("id,kg\n2,hill\n", "hill_cows", tenant="hill")
    failed = api.job(place.load("kg\n1\n", "hill_cows", tenant="hill").job)
    with serving(place, provider, {"INTAKT_REQUESTS_A_MINUTE": "1000000"}) as served:
        people = {name: served.signed_in(name) for name in ("owner", "rival", "operator")}
        people |= {lacking: served.signed_in(f"no-{lacking}") for lacking in CAPABILITIES}
        owner = people["owner"]
        for organisation, person in (("north", owner), ("south", people["rival"])):
            for software in ("collars", "spare"):
                answer(person.put(f"/v1/organisations/{organisation}/mappings/{software}", json={"mapping": COLLARS}))
        farm, revoked, spare = (Farm(served, owner) for _ in range(3))
        answer(owner.delete(f"/v1/clients/{revoked.client}"), 204)
        answer(farm.http.post("/v1/client/sightings", json={"software": "collars", "version": "1"}), 204)
        cloud = answer(owner.post("/v1/feeds", json={"tenant": "hill", "vendor": "body", "options": CLOUD}), 201)
        answer(owner.post("/v1/tenants/hill/uploads?name=first.csv", content="id,value\n"))
        names = {
            "tenant": "hill",
            "organisation": "north",
            "software": "spare",
            "dataset": "hill_cows",
            "client_id": spare.client,
            "feed_id": farm.feed,
            "cloud_id": cloud["feed"],
            "job_id": failed.job,
            "run_id": failed.deliveries[0].run,
            "remedy": "give-up",
            "delivery_id": answer(owner.get("/v1/tenants/hill/uploads"))["items"][0]["delivery"],
        }
        stale, rivals_client = served.signed_in("owner", ago=400), Farm(served, people["rival"], "moor").http
        clients = {"farm": farm, "revoked": revoked, "rivals_client": rivals_client}
        yield SimpleNamespace(api=api, served=served, people=people, stale=stale, names=names, **clients)
    place.close()


def test_the_table_has_every_route(world):
    paths = answer(world.served.caller().get("/openapi.json"))["paths"]
    described = {f"{method.upper()} {path}" for path, methods in paths.items() for method in methods}
    assert described == {route.replace("cloud_id", "feed_id") for route in ROUTES}


@pytest.mark.parametrize("route", [route for route, (who, *_) in ROUTES.items() if who != PUBLIC])
def test_a_route_admits_only_whom_it_should(world, route):
    who, capability, request = (*ROUTES[route], None, None)[:3]
    method, path = route.format(**world.names).split()
    people = world.people | {"stale": world.stale}
    if who == PERSON:  # it ends the session
        people = {name: world.served.signed_in("owner") for name in people}

    def ask(caller):
        reply = caller.request(method, path, **request or {})
        assert reply.is_success or answer(reply, reply.status_code)
        return (200 if reply.is_success else reply.status_code), reply.text

    nobody, rival, rivals_client, member, stale, revoked = EXPECTED[who]
    refused = [
        (world.served.caller(), nobody),
        (world.served.caller("made-up"), nobody),
        (people["rival"], rival),
        (world.rivals_client, rivals_client),
        (world.revoked.http, revoked),
    ]
    if capability or who in (STAFF, CLIENT, CLIENT_ITSELF):
        unknown_dataset = who == OWNER and capability == READ
        refused.append((people[capability or READ], 404 if unknown_dataset else member))
    for caller, expected in refused:
        status, text = ask(caller)
        assert status == expected, text
        assert status != 200 or MARK not in text
    if who not in (CLIENT, CLIENT_ITSELF):
        assert ask(world.farm.http)[0] == 403

    status, text = ask(people["stale"])
    assert status == stale, text
    assert (who == SET_UP) == ("urn:intakt:stale-sign-in" in text)
    if status != 200:
        rightful = people["operator"] if who == STAFF else people["owner"] if who == SET_UP else world.farm.http
        status, text = ask(rightful)
        assert status == 200, text
    assert who != OWN_LIST or MARK in text


def test_a_failed_sync_is_among_the_runs(world):
    answer(world.farm.http.post(f"{world.farm.path}/runs", json={"key": "failing", "error": "no database"}))
    query = {"state": "failed", "feed": world.farm.registration["name"]}
    (run,) = answer(world.people["owner"].get("/v1/runs", params=query))["items"]
    assert (run["kind"], run["error"], run["feeds"]) == ("sync", "no database", [query["feed"]])


@pytest.mark.long
def test_schemathesis_finds_no_server_error(world):
    """FUZZ_EXAMPLES=100 tries more. It calls as one who may do everything, and as a client, on things that exist."""
    world.api.grant("all@farm.test", CAPABILITIES, organisation="north")
    world.api.grant("all@farm.test", "staff")
    names = {name: value for name, value in world.names.items() if name != "client_id"}
    fuzz(world.served.url, world.served.signed_in("all"), world.farm.http, names)
