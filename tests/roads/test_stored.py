"""Road tables that 0.1.0 made are replayed by its rules, and the next run brings them to today's."""

import pytest
from releases.stored import reads
from releases.test_releases import restore
from roads.make_stored import HOME, configure, fill

from intakt import Intakt

WAYS = "select way_id, sign from roads.lums_ways where not _retired"


@pytest.mark.long
def test_the_first_releases_roads_open_whole_and_run_on(embedded, new_database):
    place, expected = embedded, restore(HOME, embedded)
    configure()
    api = place.api

    def check(api):
        assert reads(api, expected["columns"], expected["last_write"]) == expected["reads"]
        report = api.verify(deep=True)
        assert report.sound and not any("not recomputed" in notice for notice in report.notices), report

    check(api)
    assert place.rows(WAYS) == [(1, "A1"), (2, "A2"), (3, "A1"), (4, "B")]
    ids = place.rows("select id, source_id from roads.features union all select id, source_id from roads.devices")

    api.run_pipeline("lums_mapping")  # before its inputs have their parts
    fill(api)
    assert place.rows(WAYS) == [(1, "A1"), (2, "A1"), (3, "B"), (4, "B"), (5, "B")]
    hours = "select part ->> 'starts' as starts, part ->> 'ends' from roads.clearways, jsonb_array_elements(parts) part"
    assert place.rows(hours) == [("07:00:00", "09:00:00"), ("16:00:00", "19:00:00")]
    assert place.rows("select round(latitude::numeric, 4)::text from roads.cctv_cameras") == [("-37.7985",)]
    assert set(ids) <= set(
        place.rows("select id, source_id from roads.features union select id, source_id from roads.devices")
    )
    check(api)

    rebuilt = Intakt(place.home, database_url=new_database())
    report = rebuilt.rebuild()
    assert not (report.stopped or report.differing or report.left_out), report
    check(rebuilt)
