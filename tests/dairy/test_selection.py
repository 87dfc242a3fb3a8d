import pytest
from support import ade
from support.ade import deletion, kg, lines, load, visit

CHOICES = "select source, is_used, chosen_source, proof, preferred_by from dairy.selections where type = 'milk_yield'"
LEFT_FRONT = [{"icarQuarterId": "LF", "quarterMilkingWeight": kg(2.5)}]


@pytest.mark.long
def test_one_milking_from_the_robot_and_from_the_herd_software(place):
    robot = visit("1", "2025-05-04T20:59:40Z", 11.26, animal=51, quarterMilkings=LEFT_FRONT)
    load(place, robot)
    load(place, visit("9", "2025-05-04T21:00:00Z", 11.3, source="herd", milkingType=None))  # past the farm's midnight
    assert lines(place, CHOICES) == []

    load(place, ade.animal("FI1", managementTag="51"))
    assert lines(place, CHOICES) == [
        "icar:herd False icar:robot same_time origin",
        "icar:robot True icar:robot same_time origin",
    ]
    place.cli("verify", "--deep")
    load(place, deletion("1"))
    assert lines(place, CHOICES) == []
    place.cli("verify", "--deep")


def test_equal_values_prove_nothing(place):
    load(place, visit("1", "2025-05-04T05:00:00Z", 11), visit("2", "2025-05-04T05:00:20Z", 11, animal="FI2"))
    load(place, visit("1", "2025-05-04T05:30:00Z", 11, source="herd"))
    assert lines(place, CHOICES) == []


def test_a_copy_that_fits_two_milkings_is_proved_to_be_neither(place):
    load(place, visit("1", "2025-05-04T05:00:00Z", 1, seconds=20), visit("2", "2025-05-04T05:00:40Z", 11))
    load(place, visit("1", "2025-05-04T05:00:00Z", 12, source="herd"))
    assert lines(place, CHOICES) == []


def test_the_makers_id_proves_a_copy_whose_clock_differs(place):
    load(place, visit("1", "2025-05-04T05:00:00Z", 11), source="passed_on")
    load(place, visit("1", "2025-05-04T07:00:00Z", 11, quarterMilkings=LEFT_FRONT), source="robot")
    assert lines(place, CHOICES) == [
        "passed_on False robot original_id fuller_record",
        "robot True robot original_id fuller_record",
    ]
