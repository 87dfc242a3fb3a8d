"""A cow's page in the console: her series and gaps, her events and periods, and what each day's figures rest on."""

import re
from collections.abc import Iterator, Mapping
from datetime import UTC, date, datetime, time, timedelta
from itertools import pairwise
from typing import Any

from intakt.packs.dairy import catalogue, model
from intakt.packs.dairy.steps import queries_beside
from intakt.plugin import Animal, FarmRecords, Gap, Herd, Life, Listing, Series, Traced

SQL = queries_beside(__file__)
ANIMALS, LINKS, EVENTS, PERIODS = "dairy.animals", "dairy.animal_links", "dairy.events", "dairy.periods"
COW_DAYS, DERIVATIONS, WITHHELD = "dairy.cow_days", "dairy.derivations", "dairy.derivations_skips"
DAY = timedelta(days=1)
Row = Mapping[str, Any]
FIGURES = {
    "milk_yield": "Daily yield",
    "milkings": "Milkings",
    "milk_fat": "Fat",
    "milk_protein": "Protein",
    "milk_lactose": "Lactose",
    "milk_cell_count": "Cell count",
    "rumination_time": "Rumination",
    "body_weight": "Body weight",
}
DERIVED = {
    "daily_yield": "Daily yield",
    "daily_yield_mean": "Rolling mean of her daily yield",
    "daily_yield_deviation": "Difference from that mean",
}
CALCULATIONS = {
    "sum_of_milkings": "The sum of these milkings.",
    "stated_total": "A total that the source states.",
    "rolling_mean": "The mean of {inputs_used} of the last {inputs_expected} days, which rest on these records.",
    "difference_from_rolling_mean": "The day's yield less the mean above.",
}
REASONS = {
    "missing_yield": "A milking is missing, or its yield is blank, was skipped, or is known only as a bound.",
    "unidentified_milking": "A milking of that day names no cow or could not be read, and may be hers.",
    "partial_day": "The source's milkings cover only a part of the day.",
    "possible_copies": "Two sources have milkings that may be the same ones.",
    "several_totals": "A source has more than one total for her day.",
    "ambiguous_animal": "Her number may be another cow's.",
}
DRY, NOT_RECORDED = "She was dry.", "No source has a milking or a total for her."
_FIGURE_OF_TYPE = {"rumination_duration": "rumination_time", "milking_count": "milkings"}
_FACTS = ("farm_number", "official_id", "name", "birth_date", "breed", "sex", "dam", "sire")


def units(dataset: str, record: Row) -> dict[str, str]:
    """By column. They are those of `dairy.observation_types`."""
    if dataset == COW_DAYS:
        return {figure: unit for figure in FIGURES if (unit := _unit(figure))}
    if dataset == model.OBSERVATIONS and (unit := _unit(record.get("type", ""))):
        return {"number": unit, "bound": unit}
    return {}


class Cows(Herd):
    def find(self, farm: FarmRecords, text: str, limit: int) -> list[Animal]:
        text = text.strip()
        number, official = re.sub(r"^0*([0-9]+?)(?:\.0+)?$", r"\1", text), "".join(text.split()).upper()
        names = {"text": text, "number": number, "official": official}
        holders = [row["animal"] for row in farm.rows(LINKS, SQL["holders"], **names)] if text else []
        return [_animal(row) for row in farm.rows(ANIMALS, SQL["find"], holders=holders, most=limit, **names)]

    def animal(self, farm: FarmRecords, id_: str) -> Animal | None:
        return next(map(_animal, farm.rows(ANIMALS, SQL["hers"], animal=id_)), None)

    def day_behind(self, dataset: str, record: Row) -> tuple[str, date] | None:
        return (record["animal"], date.fromisoformat(record["day"])) if dataset in (COW_DAYS, DERIVATIONS) else None

    def life(self, farm: FarmRecords, id_: str) -> Life:
        days = sorted(farm.rows(COW_DAYS, SQL["hers"], animal=id_), key=lambda row: row["day"])
        periods = farm.rows(PERIODS, SQL["hers"], animal=id_)
        series = [
            Series(name, title, _unit(name), {row["day"]: row[name] for row in days if row[name] is not None})
            for name, title in FIGURES.items()
        ]
        gaps = list(_gaps(set(series[0].values), _withheld(farm, id_), periods))
        return Life(series, gaps, [_events(farm, id_), _periods(periods)])

    def day(self, farm: FarmRecords, id_: str, day: date) -> list[Listing]:
        subjects = [row["subject"] for row in farm.rows(LINKS, SQL["subjects"], animal=id_, day=day)]
        hers: dict[str, Any] = {"subjects": subjects, "day": day, **_instants(day, day)}
        listings = list(_derivations(farm, id_, day))
        if reason := _withheld(farm, id_).get(day):
            listings.append(Listing("No daily yield", (), (), reason, "milk_yield"))
        if skipped := farm.rows(model.SKIPS, SQL["skipped"], **hers):
            rows = [(_when(row), _measure(row), _traced(row, model.SKIPS, "reason"), row["source"]) for row in skipped]
            listings.append(Listing("Readings that were skipped", ("When", "What", "Reason", "Source"), rows))
        readings = farm.rows(model.OBSERVATIONS, SQL["readings"], **hers)
        for figures in farm.rows(COW_DAYS, SQL["hers_on_a_day"], animal=id_, day=day):
            listings += _measured(figures, readings)
        if milkings := farm.rows(model.SESSIONS, SQL["milkings"], **hers):
            starts = [Traced(_when(row, "started_at"), model.SESSIONS, row, "started_at") for row in milkings]
            times = [(start, row["device"], row["source"]) for start, row in zip(starts, milkings, strict=True)]
            listings.append(Listing("Her milkings", ("Began", "Device", "Source"), times, figure="milkings"))
        return listings + [_observations("All her readings of the day", readings)] * bool(readings)


def _animal(row: Row) -> Animal:
    facts = {name.replace("_", " "): row[name] for name in _FACTS if row[name] is not None}
    for name, values in (row["conflicts"] or {}).items():
        facts[name.replace("_", " ")] = f"{' or '.join(values)} (sources disagree)"
    return Animal(row["animal"], f"Cow {row['farm_number'] or row['official_id'] or row['animal']}", facts)


def _withheld(farm: FarmRecords, animal: str) -> dict[date, str]:
    """The reason for each day, among them those on which a number that may be hers was milked."""
    links = farm.rows(LINKS, SQL["possibly_hers"], animal=animal)
    spans = [(animal, date.min, date.max), *((row["animal"], row["first_day"], row["last_day"]) for row in links)]
    return {
        row["day"]: REASONS.get(row["reason"], row["reason"])
        for row in farm.rows(WITHHELD, SQL["withheld"], animals=[id_ for id_, _, _ in spans])
        if any(row["text"] == id_ and first <= row["day"] <= last for id_, first, last in spans)
    }


def _gaps(with_yield: set[date], withheld: Mapping[date, str], periods: list[dict[str, Any]]) -> Iterator[Gap]:
    """Between the first and the last day on which she was milked. Days in a row with one reason are one gap."""
    milked = with_yield | withheld.keys()
    if not milked:
        return
    dry = [(row["start_day"], row["end_day"] or date.max) for row in periods if row["type"] == "dry"]
    edges = {*milked, *(day + DAY for day in milked), *(day for span in dry for day in span)}
    first, end, gap = min(milked), max(milked) + DAY, None
    for start, following in pairwise(sorted(day for day in edges if first <= day <= end)):
        if start in with_yield:
            continue
        reason = withheld.get(start) or (DRY if any(since <= start < until for since, until in dry) else NOT_RECORDED)
        if gap and (gap.last + DAY, gap.reason) != (start, reason):
            yield gap
            gap = None
        gap = Gap(gap.first if gap else start, following - DAY, reason)
    if gap:
        yield gap


def _events(farm: FarmRecords, animal: str) -> Listing:
    events = sorted(farm.rows(EVENTS, SQL["hers"], animal=animal), key=lambda row: row["day"], reverse=True)
    records = {"sources": [row["source"] for row in events], "keys": [row["source_record_key"] for row in events]}
    stated, states = (farm.rows(name, SQL["stated"], **records) for name in (model.STATED_EVENTS, model.STATES))
    rows = []
    for event in events:
        claims = [(model.STATED_EVENTS, row) for row in stated if row["type"] == event["type"]]
        claims += [(model.STATES, row) for row in states]
        own = (each for each in claims if all(each[1][name] == event[name] for name in model.RECORD))
        day = next((Traced(event["day"], dataset, row, "day") for dataset, row in own), event["day"])
        details = ", ".join(
            filter(None, (event[name] for name in ("outcome", "reason", "group_name", "sire", "remark")))
        )
        rows.append((day, event["type"].replace("_", " "), details, _certainty(event), event["source"]))
    return Listing("Events", ("Day", "Event", "Details", "Its day is", "Source"), rows)


def _certainty(event: Row) -> str:
    first, last = event["earliest_day"], event["latest_day"]
    bounds = f", between {first} and {last}" if first and last and first != last else ""
    return ("inferred" if event["is_inferred"] else "stated") + bounds


def _periods(periods: list[dict[str, Any]]) -> Listing:
    rows = [
        (
            f"{row['type']} {row['group_name'] if row['type'] == 'group' else row['lactation_number'] or ''}".strip(),
            row["start_day"] if row["earliest_start"] else f"{row['start_day']} or before",
            row["end_day"] or "lasts",
            (row["ended_by"] or "").replace("_", " "),
            "inferred" if row["is_inferred"] else "stated",
        )
        for row in sorted(periods, key=lambda row: (row["start_day"], row["type"]), reverse=True)
    ]
    return Listing("Periods", ("Period", "From", "To", "Ended by", "Its days are"), rows)


def _derivations(farm: FarmRecords, animal: str, day: date) -> Iterator[Listing]:
    """Each with the very revisions that it was computed from."""
    derived = {row["type"]: row for row in farm.rows(DERIVATIONS, SQL["hers_on_a_day"], animal=animal, day=day)}
    if not derived:
        return
    sources, keys, _, _, writes = zip(*(each for row in derived.values() for each in row["inputs"]), strict=True)
    reach = max(row["parameters"].get("days", 1) for row in derived.values()) * DAY
    named = {"sources": list(set(sources)), "keys": list(set(keys)), "writes": list(set(writes))}
    found = farm.rows(model.OBSERVATIONS, SQL["inputs"], **named, **_instants(day - reach, day))
    for type_, row in ((type_, derived[type_]) for type_ in DERIVED if type_ in derived):
        wanted = [] if type_ == "daily_yield_deviation" else row["inputs"]
        inputs = [each for each in found if [each[name] for name in (*model.PART, "context", "_write_id")] in wanted]
        note = CALCULATIONS[row["calculation"]].format_map({"inputs_used": "some", "inputs_expected": "few", **row})
        if len(inputs) != len(wanted):
            note += f" Of its {len(wanted)} inputs, {len(inputs)} are still stored."
        title = f"{DERIVED[type_]}: {row['number']:f} {row['unit']}"
        yield _observations(title, inputs, note, "milk_yield" if type_ == "daily_yield" else None)


def _measured(figures: Row, readings: list[dict[str, Any]]) -> Iterator[Listing]:
    for name, title in FIGURES.items():
        own = [row for row in readings if _FIGURE_OF_TYPE.get(row["type"], row["type"]) == name]
        own = [row for row in own if row["body_site"] == catalogue.WHOLE]
        if own and name != "milk_yield" and figures[name] is not None:
            several = len({(row["source"], row["context"]) for row in own}) > 1
            note = "From those of these readings whose source has the best origin." if several else ""
            yield _observations(f"{title}: {figures[name]} {_unit(name) or ''}".strip(), own, note, name)


def _observations(title: str, found: list[dict[str, Any]], note: str = "", figure: str | None = None) -> Listing:
    rows = [(_when(row), _measure(row), _result(row), row["origin"], row["source"]) for row in found]
    return Listing(title, ("When", "What", "Result", "Origin", "Source"), rows, note, figure)


def _result(row: Row) -> Traced:
    column = next((name for name in ("bound", "category", "flag") if row[name] is not None), "number")
    if column in ("category", "flag"):
        return Traced(row[column], model.OBSERVATIONS, row, column)
    text = f"{row['comparator'] or ''}{row[column]:f} {_unit(row['type']) or ''}".strip()
    return Traced(text, model.OBSERVATIONS, row, column)


def _traced(row: Row, dataset: str, column: str) -> Traced:
    return Traced(row[column].replace("_", " "), dataset, row, column)


def _measure(row: Row) -> str:
    return ", ".join(row[name] for name in model.MEASURE if row[name] not in (None, "", catalogue.WHOLE)).replace(
        "_", " "
    )


def _when(row: Row, instant: str = "observed_at") -> object:
    return row[instant] if row["time_known"] else row["day"]


def _instants(first: date, last: date) -> dict[str, datetime]:
    """Bounds that hold these days in every zone."""
    return {"since": datetime.combine(first, time(), UTC) - DAY, "until": datetime.combine(last, time(), UTC) + 2 * DAY}


def _unit(type_: str) -> str | None:
    known = catalogue.catalogue().types.get(type_)
    return known.unit if known else None
