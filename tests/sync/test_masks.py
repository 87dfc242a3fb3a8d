"""An upload and a pull whose adapter declares masks. Every masked value has the word `zebra`."""

import pytest
from support.entry_points import declare_entry_points
from support.remains import holding
from support.server import answer
from support.syncing import Farm, sha256
from support.web import reply, serving

from intakt.archive.archive import Archive

pytestmark = pytest.mark.long
PACK = """
from intakt.plugin import Adapter, Catalogue, Column, DatasetSpec, FormField, Page, Puller, Records, Software


class Shifts(Adapter):
    version = "1"

    def datasets(self, into, options):
        return {"shifts": DatasetSpec(key=("n",), columns={"who": Column(mask="hash"), "pin": Column(mask="drop")})}

    def adapt(self, batches, reading):
        return (Records("shifts", batch) for batch in batches)


class Rotas(Catalogue):
    def software(self):
        return [Software(name="rota", title="Rota", adapter="rota.shifts")]


class Cloud(Puller, frozen=True, kw_only=True):
    adapter = "rota.shifts"

    def credential_fields(self):
        return [FormField("token", "the token", secret=True)]

    def pull(self, pull):
        yield Page("shifts.csv", pull.request(self.url).content)
"""
CONTENT = b"n,who,pin\n1,zebra@a.org,zebra1\n2,zebra@a.org,zebra2\n3,zebra@b.org,zebra3\n"
COUNTS = "select count(*), count(distinct who), count(pin) from shifts"
POINTS = "[intakt.adapters]\nrota.shifts = rota:Shifts\n[intakt.catalogues]\nrota = rota:Rotas\n"
POINTS += "[intakt.pullers]\nrota.cloud = rota:Cloud\n"


@pytest.fixture
def env(tmp_path):
    (tmp_path / "rota.py").write_text(PACK)
    declare_entry_points(tmp_path, "rota", POINTS)
    return {"PYTHONPATH": str(tmp_path)}


def test_it_waits_outside_the_archive_and_is_masked_at_its_commit(site, env):
    with site(env) as served:
        place, farm = served.place, Farm(served, served.owner, software="rota", options={})
        farm.upload(CONTENT)
        assert list(place.store.keys("staging")) and not Archive(place.store, "hill").has(sha256(CONTENT))
        farm.commit({"a.csv": CONTENT})
        assert not list(place.store.keys("staging")) and holding(place, "zebra") == []
        place.cli("worker", "--drain", env=env)
        assert place.execute(COUNTS) == [(3, 2, 0)]
        place.cli("verify", "--deep", env=env)
        assert farm.sync({"a.csv": CONTENT})["files"][0]["duplicate"] and holding(place, "zebra") == []
    assert "zebra" not in (place.folder / "server.log").read_text()


def test_a_pulled_page_is_masked_before_it_is_archived(site, env):
    with (
        serving(lambda _: reply(CONTENT)) as web,
        site(env, f"vendors: {{rota: {{type: rota.cloud, url: '{web.url}'}}}}") as served,
    ):
        place, feed = (
            served.place,
            answer(served.owner.post("/v1/feeds", json={"tenant": "hill", "vendor": "rota"}), 201),
        )
        answer(
            served.owner.put(f"/v1/feeds/{feed['feed']}/credential", json={"credential": {"token": "s3cret-token"}}),
            204,
        )
        said = place.cli("run", "--once", env=env).stderr
        assert place.execute(COUNTS) == [(3, 2, 0)] and holding(place, "zebra") == [] and "zebra" not in said
        place.cli("verify", "--deep", env=env)
