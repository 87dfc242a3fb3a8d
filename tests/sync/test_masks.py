"""An upload whose adapter declares masks. Every masked value has the word `zebra`."""

import pytest
from support.remains import holding
from support.syncing import Farm, sha256

from intakt.archive.archive import Archive

pytestmark = pytest.mark.long
PACK = """
from intakt.plugin import Adapter, Catalogue, Column, DatasetSpec, Records, Software


class Shifts(Adapter):
    version = "1"

    def datasets(self, into, options):
        return {"shifts": DatasetSpec(key=("n",), columns={"who": Column(mask="hash"), "pin": Column(mask="drop")})}

    def adapt(self, batches, reading):
        return (Records("shifts", batch) for batch in batches)


class Rotas(Catalogue):
    def software(self):
        return [Software(name="rota", title="Rota", adapter="rota.shifts")]
"""
POINTS = "[intakt.adapters]\nrota.shifts = rota:Shifts\n[intakt.catalogues]\nrota = rota:Rotas\n"


@pytest.fixture
def env(tmp_path):
    (tmp_path / "rota.py").write_text(PACK)
    (info := tmp_path / "rota-1.dist-info").mkdir()
    (info / "METADATA").write_text("Metadata-Version: 2.1\nName: rota\nVersion: 1\n")
    (info / "entry_points.txt").write_text(POINTS)
    return {"PYTHONPATH": str(tmp_path)}


def test_it_waits_outside_the_archive_and_is_masked_at_its_commit(site, env):
    content = b"n,who,pin\n1,zebra@a.org,zebra1\n2,zebra@a.org,zebra2\n3,zebra@b.org,zebra3\n"
    with site(env) as served:
        place, farm = served.place, Farm(served, served.owner, software="rota", options={})
        farm.upload(content)
        assert list(place.store.keys("staging")) and not Archive(place.store, "hill").has(sha256(content))
        farm.commit({"a.csv": content})
        assert not list(place.store.keys("staging")) and holding(place, "zebra") == []
        place.cli("worker", "--drain", env=env)
        assert place.execute("select count(*), count(distinct who), count(pin) from shifts") == [(3, 2, 0)]
        place.cli("verify", "--deep", env=env)
        assert farm.sync({"a.csv": content})["files"][0]["duplicate"] and holding(place, "zebra") == []
    assert "zebra" not in (place.folder / "server.log").read_text()
