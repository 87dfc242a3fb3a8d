from contextlib import contextmanager

import pytest
from support.place import Place
from support.provider import running_provider
from support.server import answer, serving
from support.syncing import COLLARS, Farm


@pytest.fixture(scope="session")
def site(new_database, tmp_path_factory):
    """Starts a server. `owner` manages hill and vale, which have the mapping `collars`, and `rival` manages moor."""

    @contextmanager
    def start(env=None, config=""):
        place = Place(tmp_path_factory.mktemp("site"), new_database())
        place.file("intakt.yaml", config)
        for tenant, organisation in {"hill": "north", "vale": "north", "moor": "south"}.items():
            place.api.set_owner(tenant, organisation)
        place.api.grant("owner@farm.test", "sources.manage", organisation="north")
        place.api.grant("rival@farm.test", "sources.manage", organisation="south")
        with serving(place, provider, {"INTAKT_REQUESTS_A_MINUTE": "1000000", **(env or {})}) as served:
            served.owner, served.rival = served.signed_in("owner"), served.signed_in("rival")
            answer(served.owner.put("/v1/organisations/north/mappings/collars", json={"mapping": COLLARS}))
            yield served
        place.close()

    with running_provider(tmp_path_factory.mktemp("provider")) as provider:
        yield start


@pytest.fixture(scope="module")
def served(site):
    with site() as running:
        yield running


@pytest.fixture
def farm(served):
    return Farm(served, served.owner)
