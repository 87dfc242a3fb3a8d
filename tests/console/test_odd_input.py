"""Datasets and addresses that the demo does not have."""

import html
import json
import re

import pytest
from support.place import Place
from support.server import serving

from intakt.api.remote.paging import mark

KEYS = {
    "boolean": [True, False],
    "double precision": [1e300, -0.1],
    "real": [0.1, 3],
    "timestamptz": ["2025-04-03T10:00:00.5+02:00", "2025-04-04T00:00:00Z"],
    "bytea": ["\\x00ff", "a"],
    "jsonb": [{"a": [1.50, "&"]}, "word", "7", 7],
    "text": ["", " a&b=%s/#? "],
}
GEOMETRIES = [{"coordinates": [[1, 2], [3]]}, {"coordinates": [True, 10**400]}, {"geometries": [7]}, "POINT (", None]


@pytest.fixture(scope="module")
def administrator(new_database, tmp_path_factory):
    place = Place(tmp_path_factory.mktemp("odd"), new_database())

    def load(into, records, **arguments):
        report = place.load("".join(f"{json.dumps(each)}\n" for each in records), into, name="a.jsonl", **arguments)
        assert (report.status, report.new + report.changed) == ("written", len(records)), report

    declared = {type_.split()[0]: {"key": ["id"], "columns": {"id": type_}} for type_ in KEYS}
    place.file("intakt.yaml", json.dumps({"datasets": {f"by_{name}": each for name, each in declared.items()}}))
    with pytest.MonkeyPatch.context() as patch:
        patch.chdir(place.folder)
        for type_, keys in KEYS.items():
            load(f"by_{type_.split()[0]}", [{"id": key, "kg": 1} for key in keys])
    for kg in (1, 2):
        load("methods", [{"id": 1, **dict.fromkeys(("items", "values", "get", "keys"), kg)}], key="id")
    load("appended", [{"kg": 1}, {"kg": 1}])
    load("keyless", [{"kg": 1}, {"kg": 1}], mode="snapshot")
    load("shapes", [{"id": n, "geometry": each} for n, each in enumerate(GEOMETRIES)], key="id")
    place.load("id,longitude,latitude\n", "no_rows", key="id")
    with serving(place, env={"INTAKT_REQUESTS_A_MINUTE": "1000000"}) as served:
        yield served.administrator()
    place.close()


def test_every_link_among_odd_datasets_opens(administrator):
    waiting, replies = ["/datasets"], {}
    while waiting:
        address = waiting.pop()
        replies[address] = reply = administrator.get(address)
        found = {html.unescape(each) for each in re.findall(r'href="(/datasets/[^"]*)"', reply.text)}
        waiting += {each for each in found if "at=" not in each} - {*replies, *waiting}
    assert {address: reply.text for address, reply in replies.items() if reply.status_code != 200} == {}
    for type_, keys in KEYS.items():
        assert sum(each.startswith(f"/datasets/by_{type_.split()[0]}/record?") for each in replies) == len(keys)


@pytest.mark.parametrize(
    "address",
    [
        "/datasets/a%00",
        "/datasets/methods/records?column=id&value=%00",
        "/datasets/methods/records?at=%00",
        "/datasets/methods/records?at=" + "9" * 30,
        "/datasets/methods/records?at=0001-01-01T00:00%2B23:00",
        "/datasets/methods/records?after=" + mark([10**30, ["1"]]),
        "/datasets/methods/records?after=" + mark([-1, ["\0"]]),
        "/datasets/methods/records?after=é",
        "/datasets/methods?after=" + mark(10**30),
        "/datasets/methods?after=" + mark(-(2**63)),
        "/datasets/methods/changes?start=9223372036854775807",
        "/datasets/methods/changes?after=" + mark(["\0"]),
        "/datasets/methods/record?key=%00",
        "/datasets/methods/origin?key=1&column=_hash",
        "/datasets/methods/origin?key=1&column=",
        "/datasets/methods/origin?key=1&column=id&at=0",
        "/datasets/shapes/map?colour=geometry&column=geometry&value={",
        "/deliveries/1/rows/0",
        "/deliveries/1/rows/9223372036854775807?field=(&text=\\",
        "/deliveries?feed=%00",
        "/deliveries?after=" + mark(10**30),
        "/jobs?feed=%00",
        "/runs?after=" + mark(10**30),
        "/skips?reason=%00",
        "/skips/each?after=" + mark([10**30, 10**30, 1]),
        "/overview?after=" + mark(-5),
        "/farm?tenant=%00",
        "/pipelines/%00",
        "/jobs/1/retry?options=encoding=%00",
        "/jobs/1/retry?options=timezone=%00",
        "/mend/withdraw?tenant=default&feed=%00",
        "/mend/reparse?tenant=default&delivery=1&preview=1&options=header_line=" + "9" * 30,
        "/static/%00",
    ],
)
def test_an_odd_address_is_no_bug(administrator, address):
    assert administrator.get(address, headers={"Accept": "text/html"}).status_code < 500
