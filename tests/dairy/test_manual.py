"""The examples of the pack's pages."""

import re

from support.exports import load, texts
from support.needs import ROOT

from intakt.packs.dairy.catalogue import catalogue

PAGES = {name: (ROOT / f"docs/reference/{name}.md").read_text("utf-8") for name in ("dairy", "dairy-animals")}
HEADER = "Animal Number,Begin Time,Yield\n"


def blocks(page, language):
    return re.findall(f"```{language}\n(.*?)```", PAGES[page], re.S)


def test_the_queries_and_the_entries(place, monkeypatch):
    milkings = HEADER + "1,2025-05-20 06:00,9\n2,2025-05-20 06:00,\n3,2025-05-20 06:00,900\n"
    load(place, "delpro_report", ("a.csv", milkings), milk_unit="kg")
    load(place, "delpro_report", ("b.csv", HEADER + "1,2025-05-20 06:00,9.1\n"), milk_unit="kg", source="herd")
    (outcomes,), (linked, once) = blocks("dairy", "sql"), blocks("dairy-animals", "sql")
    assert texts(place, "subject, number, reason", f"({outcomes}) q") == [
        "number:1|9.1|",
        "number:1|9|",
        "number:2||",
        "number:3||impossible",
    ]
    assert texts(place, "animal, number", f"({linked}) q") == ["number:1|9", "number:1|9.1"]
    assert texts(place, "number", f"({once}) q") == ["9"]

    monkeypatch.chdir(place.folder)
    place.file("weighings.csv", "id,animal,time,type,value,unit\nu,1,2025-05-21,body_weight,641,kg\n")
    exec(blocks("dairy-animals", "python")[0], {"intakt": place.api})
    weights = "dairy.observations where type = 'body_weight'"
    edits = sorted({write.write for write in place.api.log(limit=200) if write.kind == "app_edit"})
    assert [texts(place, "number", weights, at=write) for write in edits[:4]] == [["640"], ["604"], [], ["641"]]
    assert texts(place, "number", weights) == []


def test_the_page_lists_every_type_with_its_unit():
    table = PAGES["dairy"].partition("| Types | Unit |\n|---|---|\n")[2].partition("\n\n")[0]
    rows = [row.strip("| ").split(" | ") for row in table.splitlines()]
    listed = {name: unit for names, unit in rows for name in re.findall(r"\w+", names)}
    shapes = {"boolean": "a flag", "category": "a category"}
    assert listed == {name: entry.unit or shapes[entry.shape] for name, entry in catalogue().types.items()}
