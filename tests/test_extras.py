"""Each extra alone is enough for its feature: every other installed package is hidden from the import."""

import subprocess
import sys
import tomllib
from importlib import metadata

import pytest
from packaging.requirements import Requirement
from packaging.utils import canonicalize_name
from support.needs import ROOT

PROJECT = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]
USES = {
    "": "import intakt.cli.main, intakt.api.client, intakt.runtime.engine, intakt.formats.segment.debezium",
    "buckets": "import intakt.archive.bucket, intakt.sources.files.s3",
    "databases": "import intakt.sources.database.reader, intakt.sources.database.dialects.mysql",
    "kafka": "import intakt.sources.kafka.reader, intakt.sources.kafka.registry",
    "lifecycle": "import intakt.archive.lifecycle, boto3, google.cloud.storage",
    "mqtt": "import intakt.sources.mqtt.reader",
    "pubsub": "import intakt.runtime.workers.pubsub, google.cloud.pubsub_v1",
    "rabbitmq": "import intakt.sources.rabbitmq.reader",
    "roads": "import intakt.packs.roads.lums.mapping, intakt.packs.roads.geometry.placing",
    "secret-manager": "import intakt.sync.secret_manager, google.auth.transport.requests\n"
    "import cryptography.hazmat.primitives.ciphers.aead",
    "server": "import intakt.server.app, intakt.server.serving",
    "sftp": "import intakt.sources.files.sftp_folder",
}
HIDING = """
import sys
from importlib.machinery import PathFinder

hidden = set(sys.stdin.read().splitlines())

class Hiding:
    def find_spec(name, path=None, target=None):
        if (found := PathFinder.find_spec(name, path)) and found.origin in hidden:
            raise ModuleNotFoundError(f"No module named {name!r}", name=name)

sys.meta_path.insert(0, Hiding)
"""


def brought_by(requirements):
    found, waiting = set(), [(Requirement(each), "") for each in requirements]
    for requirement, wanted_extra in waiting:
        if not requirement.marker or requirement.marker.evaluate({"extra": wanted_extra}):
            for extra in {"", *requirement.extras}:
                if (place := (canonicalize_name(requirement.name), extra)) not in found:
                    found.add(place)
                    waiting += [(Requirement(each), extra) for each in metadata.requires(requirement.name) or ()]
    return {name for name, _ in found}


def run_with(extra, code):
    present = {"intakt", *brought_by([*PROJECT["dependencies"], *PROJECT["optional-dependencies"].get(extra, ())])}
    others = [each for each in metadata.distributions() if canonicalize_name(each.name) not in present]
    hidden = "\n".join(
        str(file.locate()) for each in others for file in each.files or () if file.parent.name != "backports"
    )
    return subprocess.run(
        [sys.executable, "-c", HIDING + code], input=hidden, text=True, capture_output=True, check=False
    )


@pytest.mark.long
@pytest.mark.parametrize("extra", ["", *sorted(PROJECT["optional-dependencies"].keys() - {"dev"})])
def test_an_extra_brings_all_that_its_feature_imports(extra):
    ended = run_with(extra, USES[extra])
    assert ended.returncode == 0, ended.stderr


@pytest.mark.long
def test_the_other_packages_are_really_hidden():
    assert "No module named 'paramiko'" in run_with("kafka", USES["sftp"]).stderr
