from contextlib import closing

import pytest
from support.replicas import Origin, logical_server


@pytest.fixture(scope="package")
def source_server():
    with logical_server() as server:
        yield server


@pytest.fixture
def origin(source_server, place):
    with closing(Origin(source_server, place)) as origin:
        yield origin
