import re
import shlex
import shutil
import tomllib

import pytest
import yaml
from deploy.files import DEPLOY, parsed, shown_commands, tool
from support.needs import ROOT
from support.server import serving

GUIDES = ("deploy", "deploy-on-google-cloud", "back-up-and-restore", "troubleshoot", "upgrade")
PAGES = (*(f"how-to/{name}.md" for name in GUIDES), "how-it-works/capacity.md")
PIPELINE = "pipelines: {SITES: {schedule: 0 3 * * *, steps: {raw: {source: {type: file, path: s.csv}, into: sites}}}}"


@pytest.fixture(scope="module")
def manifests():
    return tool("kustomize", "build", DEPLOY / "kubernetes")


def pods(manifests):
    for each in yaml.safe_load_all(manifests):
        if each["kind"] in ("Deployment", "CronJob"):
            yield each["metadata"]["name"], each["spec"].get("jobTemplate", each)["spec"]["template"]["spec"]


def test_the_dockerfiles_pass_the_linter():
    tool("hadolint", ROOT / "Dockerfile", DEPLOY / "compose/minio.Dockerfile")


def test_the_image_gets_every_extra_and_the_files_that_it_copies():
    text, project = (ROOT / "Dockerfile").read_text(), tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]
    assert set(re.search(r"EXTRAS=(\S+)", text)[1].split(",")) == project["optional-dependencies"].keys() - {"dev"}
    copied = {name for line in re.findall(r"^COPY ([^-].*)", text, re.MULTILINE) for name in line.split()[:-1]}
    assert copied == set(re.findall(r"^!(.*)", (ROOT / ".dockerignore").read_text(), re.MULTILINE))
    assert copied >= {name.partition("/")[0] for name in (project["readme"], *project["license-files"])}
    assert all((ROOT / name).exists() for name in copied)


def test_the_manifests_and_a_pipelines_cronjob_meet_the_kubernetes_schema(manifests, place):
    place.file("intakt.yaml", PIPELINE)
    both = place.file("all.yaml", f"{manifests}---\n{place.api.cron_jobs('intakt')}")
    assert tool("kubernetes-validate", "--strict", both).count("passed") == len(
        list(yaml.safe_load_all(both.read_text()))
    )


def test_each_pod_runs_a_real_command_and_is_probed_where_it_listens(manifests):
    commands = []
    for name, pod in pods(manifests):
        [container] = pod["containers"]
        arguments = parsed(container["args"])
        commands.append(container["args"][0])
        assert container["envFrom"] and container["volumeMounts"] and container["image"].startswith("intakt:"), name
        if container["args"][0] in ("run", "serve"):
            [port] = container["ports"]
            assert (arguments.host, arguments.port) == ("0.0.0.0", port["containerPort"])
            assert {container[probe]["httpGet"]["port"] for probe in ("livenessProbe", "readinessProbe")} == {
                port["name"]
            }
    assert sorted(commands) == ["archive", "relay", "run", "serve", "verify", "worker"]


def test_the_server_takes_the_sample_project_and_answers_its_probes(manifests, place):
    shutil.copy(DEPLOY / "kubernetes/intakt.yaml", place.folder)
    [container] = dict(pods(manifests))["intakt-server"]["containers"]
    with serving(place) as served:
        for probe in ("startupProbe", "readinessProbe", "livenessProbe"):
            reply = served.caller().get(container[probe]["httpGet"]["path"], headers={"Host": "10.0.0.7:8080"})
            assert reply.status_code == 200


def test_each_variable_that_is_named_is_one_that_intakt_reads():
    def named(paths):
        return {name for path in paths if path.is_file() for name in re.findall(r"INTAKT_[A-Z_]+", path.read_text())}

    sources = "".join(path.read_text() for path in (ROOT / "src").rglob("*.py"))
    used = named([ROOT / "Dockerfile", *DEPLOY.rglob("*.yaml"), *(ROOT / "docs" / page for page in PAGES)])
    assert len(used) > 8 and [name for name in used if f'"{name}"' not in sources] == []


@pytest.mark.parametrize("page", PAGES[:4])
def test_the_commands_on_a_page_parse(page):
    forms = r"^(?:\w+=\S+ )*intakt (.*)|compose run --rm worker (.*)|kubectl .* -- intakt (.*)|--args=(\S+)"
    found = [match for line in shown_commands(page) if (match := re.search(forms, line))]
    assert found
    for match in found:
        parsed(match[4].split(",") if match[4] else shlex.split(match[match.lastindex], comments=True))
