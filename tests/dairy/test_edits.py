"""What an organisation may change here, and what must be corrected at its source."""

import pytest
from support.exports import ZONE, load, texts

from intakt import IntaktError, LoadError

REPORT = ("robot.csv", "Animal Number,Begin Time,Yield\n51,2025-05-20 06:00,10.5\n")
ROBOTS = {"source": "delpro_report", "id": "2025-05-20 06:00/51"}
WEIGHING = {"id": "w1", "animal": "51", "time": "2025-05-20", "type": "body_weight", "value": "640", "unit": "kg"}
UPLOAD = "id,animal,time,type,value,unit\nu1,51,2025-05-21,body_weight,641,kg\nu2,52,2025-05-21,body_weight,590,kg\n"


def by(organisation):
    return {"by": organisation, "adapter": "dairy.entries", "tenant": "hill", "options": ZONE}


def numbers(place, at=None):
    return texts(place, "number", "dairy.observations", at=at)


def test_a_robots_value_can_be_neither_edited_nor_cancelled(place):
    load(place, "delpro_report", REPORT, milk_unit="kg")
    milking = WEIGHING | ROBOTS | {"type": "milk_yield", "context": "milking_total", "value": "12"}
    for change, record in (place.api.enter, milking), (place.api.enter, WEIGHING | ROBOTS), (place.api.cancel, ROBOTS):
        with pytest.raises(LoadError, match=r"feed dairy\.delpro_report \(.*robot.csv\).*Correct it at that source"):
            change(record, **by("farmer"))
    with pytest.raises(IntaktError):
        place.api.withdraw("robot.csv", by="farmer", tenant="hill")
    assert numbers(place) == ["10.5"]


@pytest.mark.long
def test_an_organisation_changes_only_what_it_typed_or_uploaded(place):
    first = place.api.enter(WEIGHING, **by("farmer"))
    edit = place.api.enter(WEIGHING | {"value": "604"}, **by("farmer"))
    assert (numbers(place, first.write), numbers(place)) == (["640"], ["604"])
    assert {write.kind for write in place.api.log() if write.write in (first.write, edit.write)} == {"app_edit"}

    place.api.enter(place.file("scale.csv", UPLOAD), **by("vet"))
    with pytest.raises(LoadError, match="entered by farmer"):
        place.api.cancel({"id": "w1"}, **by("vet"))
    assert numbers(place) == ["590", "604", "641"]
    place.api.withdraw("scale.csv", by="vet", tenant="hill")
    assert numbers(place) == ["604"]
    assert texts(place, "animal", "dairy.animals") == ["number:51"]
    assert place.api.verify(deep=True).problems == []


def test_a_typed_event_gives_its_ketone_reading_and_takes_it_away(place):
    event = {"id": "k", "animal": "51", "time": "2025-05-20", "event": "health", "remark": "off feed, BHB 1.6 mmol/L"}
    place.api.enter(event, **by("vet"))
    assert texts(place, "type, number, origin", "dairy.observations") == ["bhb|1.6|operator"]
    place.api.enter(event | {"remark": "off feed"}, **by("vet"))
    assert (numbers(place), texts(place, "remark", "dairy.events")) == ([], ["off feed"])
    for wrong in event | {"event": "party"}, WEIGHING | {"value": "6400"}, WEIGHING | {"outcome": "pregnant"}:
        with pytest.raises(LoadError):
            place.api.enter(wrong, **by("vet"))
