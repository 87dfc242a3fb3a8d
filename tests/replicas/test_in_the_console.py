"""A replica's deliveries, as the console shows them."""

import pytest
from support.server import serving


@pytest.mark.long
def test_a_value_leads_to_its_cell_and_no_mending_is_offered(place, origin):
    origin.execute("create table a (id int primary key); create table b (id int primary key, n int)")
    origin.execute("insert into a values (1), (2); insert into b values (5, 4)")
    origin.follow()
    origin.execute("insert into a values (3); update b set n = 5")
    origin.follow()
    with serving(place) as served:
        person = served.administrator()
        assert "<td>id</td><td><mark>2</mark>" in person.get("/datasets/shop.a/origin?key=2&column=id").text
        changed = person.get("/datasets/shop.b/origin?key=5&column=n").text
        assert "<td>id</td><td>5</td>" in changed and "<td>n</td><td><mark>5</mark>" in changed
        for page in map(person.get, ("/runs/1", "/deliveries/1", "/deliveries/1/rows/2")):
            assert page.status_code == 200 and "/mend/" not in page.text
