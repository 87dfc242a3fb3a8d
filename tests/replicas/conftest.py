import os
from contextlib import closing

import pytest
from support.replicas import Origin, logical_server


@pytest.fixture(scope="package")
def source_server():
    """TEST_SOURCE_POSTGRES names the folder of another version's programs."""
    with logical_server(programs=os.environ.get("TEST_SOURCE_POSTGRES")) as server:
        yield server


@pytest.fixture
def origin(source_server, place):
    with closing(Origin(source_server, place)) as origin:
        yield origin
