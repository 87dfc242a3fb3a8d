"""A real Prometheus loads the rules, scrapes a real `intakt run`, and answers the dashboard's queries."""

import json
import re
import subprocess
from contextlib import contextmanager, suppress

import httpx
import pytest
import yaml
from deploy.files import DEPLOY, program
from support.place import wait_until
from support.postgres import free_port
from support.running import Run
from support.sync_client import export

pytestmark = pytest.mark.long

FOLDER = DEPLOY / "monitoring"
CONFIG = """
datasets:
  readings: {batch_id_field: day, columns: {kg: numeric}}
feeds:
  drops: {source: {type: directory, path: incoming}, into: readings}
pipelines:
  SITES: {steps: {raw: {source: {type: file, path: sites.csv}, into: sites}}}
"""


@contextmanager
def prometheus(folder, target):
    config = yaml.safe_load((FOLDER / "prometheus.yaml").read_text())
    config["global"] = {"scrape_interval": "200ms", "evaluation_interval": "200ms"}
    config["rule_files"] = [str(FOLDER / name) for name in config["rule_files"]]
    config["scrape_configs"][0] |= {"static_configs": [{"targets": [target]}]}
    (folder / "prometheus.yml").write_text(json.dumps(config))
    address = f"127.0.0.1:{free_port()}"
    process = subprocess.Popen([program("prometheus"), "--web.listen-address", address], cwd=folder, env={})

    def get(route, **parameters):
        assert process.poll() is None
        with suppress(httpx.TransportError):
            reply = http.get(f"http://{address}/api/v1/{route}", params=parameters)
            assert reply.status_code in (200, 503), reply.text
            return reply.json()["data"] if reply.is_success else None

    try:
        with httpx.Client(trust_env=False, verify=False) as http:
            wait_until(lambda: get("query", query="1"), "Prometheus")
            yield get
    finally:
        process.kill()
        process.wait()


def test_the_dashboard_and_the_alerts_work_on_real_metrics(place):
    panels = json.loads((FOLDER / "dashboard.json").read_text())["panels"]
    queries = [target["expr"].replace("$__rate_interval", "1m") for panel in panels for target in panel["targets"]]
    [group] = yaml.safe_load((FOLDER / "alerts.yaml").read_text())["groups"]
    place.file("intakt.yaml", CONFIG)
    place.file("sites.csv", "site\n1\n")
    export(place.folder / "incoming", "one.csv", "day,kg\n1,30\n2,heavy\n")
    place.api.run_pipeline("SITES")
    place.api.load(b"not Parquet", "broken", name="broken.parquet", queue=True)

    with Run(place) as run:
        wait_until(lambda: run.metric("intakt_skips_total") and run.metric("intakt_jobs", state="dead"), "the jobs")
        names = re.findall(r"\b(?:intakt|process)_\w+", " ".join([*queries, *(r["expr"] for r in group["rules"])]))
        for name in set(names):
            wait_until(lambda name=name: run.metric(name) is not None, name, seconds=20)

        port = next(entry["port"] for entry in run.log() if "port" in entry)
        with prometheus(place.folder, f"127.0.0.1:{port}") as get:

            def raised():
                return {alert["labels"]["alertname"] for alert in get("alerts")["alerts"]}

            for query in queries:
                wait_until(lambda query=query: get("query", query=query)["result"], query)
            wait_until(lambda: raised() == {"IntaktJobNeedsAPerson"}, "the dead job's alert alone")
            assert [rule["health"] for rule in get("rules")["groups"][0]["rules"]] == ["ok"] * len(group["rules"])
            run.kill()
            wait_until(lambda: raised() == {"IntaktDown"}, "the alert that it is down")
