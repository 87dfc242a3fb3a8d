"""The guide's own configuration and query, against an API that answers as the guide says."""

import re

import pytest
from support.guides import Guide
from support.web import reply, serving


@pytest.mark.long
def test_the_guide_ends_in_tables_that_stay_in_step(place, monkeypatch):
    def answer(asked):
        if asked.headers["Authorization"] != "Bearer t0ken":
            return reply(status=401)
        records, page = api[asked.path], int(asked.query.get("page", 1))
        records = [each for each in records if each.get("updated_at", "") >= asked.query.get("updated_since", "")]
        return {"data": records[page * 2 - 2 : page * 2], "has_more": page * 2 < len(records)}

    api = {"/v1/customers": [{"id": id_, "address": {"city": "Bonn"}} for id_ in (1, 2, 3)]}
    api["/v1/orders"] = [{"id": id_, "updated_at": f"2025-04-0{id_}T10:30:00Z"} for id_ in (1, 2, 3)]
    api |= {f"/v1/orders/{id_}/items": [{"sku": "a"}] * id_ for id_ in (1, 2, 3)}
    guide = Guide("pull-an-api", place, monkeypatch)
    guide.fill_in("YOUR_TOKEN", "t0ken")
    with serving(answer) as web:
        guide.fill_in("https://api.example.org", web.url)
        guide.follow()
        del api["/v1/customers"][0], api["/v1/orders/1/items"]
        api["/v1/orders"][1]["updated_at"], api["/v1/orders/2/items"] = "2025-05-01T00:00:00Z", [{"sku": "b"}]
        guide.follow("3.")
    assert place.rows(re.search(r'intakt sql "(.*)"', guide.text)[1]) == [(1, "a"), (2, "b"), *[(3, "a")] * 3]
    assert place.rows("select id, address_city from customers") == [(2, "Bonn"), (3, "Bonn")]
