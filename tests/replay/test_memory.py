"""What a feed remembers follows its standing deliveries, and a stray value overturns nothing."""

import pytest
from support.place import Place

KG = "id,kg\n" + "".join(f"{n},43.437\n" for n in range(500))


def day(place, id_, text, name, **options):
    return place.load(f"id,d\n{id_},{text}\n", name=name, key="id", options=options)


def test_a_mended_option_reaches_the_files_that_inherited_the_wrong_one(place, new_database):
    day(place, 1, "03/04/2025 10:00", "a.csv", date_order="mdy", timezone="Europe/Rome")
    day(place, 2, "05/04/2025 10:00", "b.csv")
    day(place, 3, "05/04/2025 10:00", "c.csv", date_order="mdy", timezone="Europe/Rome")
    [report] = place.api.reparse("a.csv", options={"date_order": "dmy", "timezone": "UTC"})
    assert "deliveries 2" in report.notices[0]
    rebuilt = Place(place.folder, new_database())
    rebuilt.api.rebuild()
    day(rebuilt, 4, "06/04/2025 10:00", "d.csv")
    rebuilt.api.reparse(dataset="t")
    wanted = ["2025-04-03 10:00:00+00", "2025-04-05 10:00:00+00", "2025-05-04 08:00:00+00", "2025-04-06 10:00:00+00"]
    assert rebuilt.texts("d") == wanted and rebuilt.api.verify(deep=True).sound


def test_a_withdrawn_files_option_is_forgotten_also_by_those_that_followed_it(place):
    day(place, 1, "25/03/2025", "a.csv")
    day(place, 9, "01/02/2025", "wrong.csv", date_order="mdy")
    day(place, 2, "03/04/2025", "b.csv")
    place.api.withdraw("wrong.csv")
    day(place, 3, "05/04/2025", "c.csv")
    assert place.texts("d") == ["2025-03-25", "2025-04-03", "2025-04-05"]


def test_files_that_disagree_are_no_guide(place):
    day(place, 1, "25/03/2025", "uk.csv")
    day(place, 2, "12/25/2025", "us.csv")
    assert "--date-order" in day(place, 3, "03/04/2025", "next.csv").error


def test_a_stray_date_does_not_turn_a_feeds_order(place):
    day(place, 1, "25/03/2025", "a.csv")
    text = "id,d\n" + "".join(f"{n},0{n}/01/2025\n" for n in range(2, 9)) + "9,12/25/2025\n"
    assert "--date-order" in place.load(text, name="b.csv").error


@pytest.mark.parametrize("earlier", ["", KG, "id,kg\n1,43.437\n", 'id,kg\n1,40\n2,"1,5"\n'])
@pytest.mark.parametrize("stray", ['500,"1,5"\n', ""])
def test_a_stray_comma_multiplies_nothing_now_or_later(place, earlier, stray):
    place.declare("{key: id, columns: {kg: numeric}}")
    if earlier:
        place.load(earlier, name="earlier.csv")
    for text, name in ((KG + stray + "501,2\n", "now.csv"), (KG.replace("437", "438"), "later.csv")):
        report = place.load(text, name=name)
        assert "--decimal" in report.error if "1,5" in earlier else report.error is None
    assert place.rows("select count(*) from t where kg > 1000") == [(0,)]


def test_a_stray_comma_is_a_skip_also_from_another_column_and_strict_refuses_it(place):
    text = "id,kg,other\n" + "".join(f"{n},43.437,1\n" for n in range(500)) + '500,43.437,"1,5"\n'
    place.load(text)
    assert place.rows("select distinct kg::text from t") == [("43.437",)]
    assert "--strict" in place.load(KG + '500,"1,5"\n', "u", strict=True).error
