"""Pipelines over GraphQL, by real requests."""

import pytest
from support.piping import SITES, Piping
from support.place import wait_until
from support.server import answer, serving

from intakt.api.remote.pipelines import takes_manual_triggers

EXECUTE = 'mutation { executeBatchIngestion(sourceName: "%s") { message } }'


def ask(caller, query, **variables):
    return answer(caller.post("/graphql", json={"query": query, "variables": variables}))


def status(reply):
    assert not reply["data"]
    return reply["errors"][0]["extensions"]["status"]


@pytest.fixture(scope="module")
def people(served):
    scripts = {"SCATS_SITES": "table raw", "BROKEN": "select name::int from raw"}
    scripts["SLOW"] = "select 1 as n from pg_advisory_xact_lock_shared(7)"
    pipelines = {}
    for name, script in scripts.items():
        served.place.file(f"{name}.sql", script)
        raw = {"source": {"type": "file", "path": "sites.csv"}}
        steps = {"raw": raw, "clean": {"needs": ["raw"], "sql": f"{name}.sql", "into": name.lower()}}
        pipelines[name] = {"tenant": "hill", "schedule": "0 3 * * *", "steps": steps}
    served.place.file("sites.csv", SITES)
    Piping(served.place).configure(pipelines)
    served.place.api.grant("hand@farm.test", "jobs.operate", tenant="hill")
    served.place.api.grant("vet@farm.test", "records.read", tenant="hill")
    return {name: served.signed_in(name) for name in ("owner", "rival", "operator", "hand", "vet")}


def test_the_mutation_runs_a_pipeline_for_those_who_may(served, people):
    answer(served.caller().post("/graphql", json={"query": EXECUTE % "SCATS_SITES"}), 401)
    refused = [ask(people[who], EXECUTE % name) for who, name in [("rival", "SCATS_SITES"), ("owner", "NONE")]]
    assert [*map(status, refused), status(ask(people["vet"], EXECUTE % "SCATS_SITES"))] == [404, 404, 403]
    message = ask(people["owner"], EXECUTE % "SCATS_SITES")["data"]["executeBatchIngestion"]["message"]
    assert "SCATS_SITES is written as write " in message and len(served.place.rows("table scats_sites")) == 4
    query = "{ pipelines { name nextRunAt steps { name needs } lastRun { id requestedBy targets { records bytes } } } }"
    first = ask(people["vet"], query)["data"]["pipelines"][0]
    run = first["lastRun"]
    assert (run["requestedBy"], run["targets"][0]["records"]) == ("owner@farm.test", 4)
    assert first["steps"][1] == {"name": "clean", "needs": ["raw"]} and "T03:00:00" in first["nextRunAt"]
    everything = "query ($id: ID!) { pipelines { name } runs { id } run(id: $id) { state } }"
    assert ask(people["rival"], everything, id=run["id"]) == {"data": {"pipelines": [], "runs": [], "run": None}}
    assert ask(people["operator"], everything, id=run["id"])["data"]["run"] == {"state": "written"}


def test_a_cause_that_quotes_records_is_for_their_readers(people):
    assert "Alma" not in str(told := ask(people["hand"], EXECUTE % "BROKEN")) and "failed" in str(told)
    assert "Alma" in ask(people["vet"], '{ runs(pipeline: "BROKEN") { error } }')["data"]["runs"][0]["error"]


def test_a_long_run_goes_on_after_the_reply(served, people):
    served.place.session().execute("select pg_advisory_lock(7)")
    started = ask(people["hand"], 'mutation { executeBatchIngestion(sourceName: "SLOW", waitSeconds: 0) { message } }')
    assert "still running" in str(started) and status(ask(people["hand"], EXECUTE % "SLOW")) == 409

    def blockers(who):
        return ask(people[who], '{ runs(pipeline: "SLOW") { blockers { query } } }')["data"]["runs"][0]["blockers"]

    assert wait_until(lambda: blockers("operator"), "a blocker") == [{"query": "select pg_advisory_lock(7)"}]
    assert blockers("owner") == [{"query": None}]
    cancel = 'mutation { cancelBatchIngestion(sourceName: "SLOW") { run { state } } }'
    assert status(ask(people["vet"], cancel)) == 403
    assert ask(people["hand"], cancel)["data"]["cancelBatchIngestion"]["run"] == {"state": "cancelled"}


@pytest.mark.parametrize(
    "query",
    ["", "{", "{ nothing }", "{ runs(limit: 0) { id } }", "subscription { a }", "{" + "a{" * 900 + "}" * 901],
    ids=lambda query: query[:20],
)
def test_a_bad_query_is_an_error(people, query):
    assert ask(people["owner"], query)["errors"][0]["message"]


def test_a_production_server_takes_no_trigger_unless_told(place, monkeypatch):
    Piping(place).declare()
    with serving(place, env={"INTAKT_PROFILE": "production"}) as served:
        reply = ask(served.administrator(), EXECUTE % "P")
    assert status(reply) == 403 and "INTAKT_MANUAL_TRIGGERS" in str(reply) and place.api.pipeline_runs() == []
    monkeypatch.setenv("INTAKT_PROFILE", "prod")
    assert not takes_manual_triggers()
    monkeypatch.setenv("INTAKT_MANUAL_TRIGGERS", "true")
    assert takes_manual_triggers()
