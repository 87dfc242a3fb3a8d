"""The database of Lely's T4C and Horizon: the herd's records whole, and its measurements a week at a time."""

from collections.abc import Iterator
from datetime import date, datetime, time
from typing import Any, NamedTuple

from intakt_sync.plugin import Cursor, File, Finding, Run, SourceError, Strategy, UnknownVersionError
from intakt_sync.strategies import odbc
from intakt_sync.strategies.odbc import FIRST, LAST

VERSION = "t4c"
QUERIES = odbc.queries("lely_database.sql")
COLUMNS = {
    "HemAnimal": ("AniId",),
    "RemInsemination": ("InsId", "InsLacId", "InsDate"),
    "RemLactation": ("LacId", "LacAniId", "LacNumber", "LacCalvingDate"),
    "HemDiagnoses": ("DiaDate", "DiaAniId", "DiaDisId"),
    "LimDisease": ("DisId", "DisName"),
    "PrmMilkVisit": ("MviId", "MviDviId"),
    "PrmDeviceVisit": ("DviId", "DviAniId", "DviStartTime"),
    "PrmMilkDayProduction": ("MdpProductionDate", "MdpAniId"),
    "PrmActivityScr": ("AscCellTime", "AscAniId"),
}
"""What each table must have, if the farm has the table. Its rows are sorted by these."""
WHOLE = {
    "animals": ("HemAnimal",),
    "breeding": ("RemInsemination", "RemLactation"),
    "health": ("HemDiagnoses", "LimDisease"),
}
"""A table is read before the one that it refers to, so that each row has its partner even while Lely adds rows."""


class Series(NamedTuple):
    tables: tuple[str, ...]
    rows: str
    time: str
    id: str = "0"
    ends_yesterday: bool = False
    """Today's total is still growing."""

    def query(self, name: str, table: str = "", when: str = "between") -> str:
        parts = {"rows": self.rows, "time": self.time, "id": self.id, "table": table, "order": table and _order(table)}
        return QUERIES[name].format(when=QUERIES[when].format(time=self.time), **parts)


SERIES = {
    "milkings": Series(
        ("PrmMilkVisit", "PrmDeviceVisit"),
        '"PrmMilkVisit" join "PrmDeviceVisit" on "DviId" = "MviDviId"',
        "DviStartTime",
        '"MviId"',
    ),
    "days": Series(("PrmMilkDayProduction",), '"PrmMilkDayProduction"', "MdpProductionDate", ends_yesterday=True),
    "collars": Series(("PrmActivityScr",), '"PrmActivityScr"', "AscCellTime"),
}


class LelyDatabase(Strategy):
    kind = "database"
    fields = (*odbc.fields(r".\T4C3", "Lely", "Lely, on the one computer that is known."), odbc.LOOK_BACK)

    def probe(self) -> Finding:
        odbc.look_back(self.answers)
        with odbc.connected(self.answers) as db:
            counts = {table: db.row(QUERIES["count"].format(table=table))[0] for table in _tables(db)}
        return Finding(
            VERSION, f"Found Lely. Animals: {counts['HemAnimal']:,}. Milkings: {counts.get('PrmMilkVisit', 0):,}."
        )

    def sample(self) -> Run | None:
        """The animals, and the newest rows of the first series that has any."""
        with odbc.connected(self.answers) as db:
            present = _tables(db)
            for name, series in SERIES.items():
                newest = present.issuperset(series.tables) and db.row(series.query("newest"), FIRST, datetime.now())[0]
                queries = {table: series.query("rows", table) for table in series.tables}
                if newest and (rows := db.packed(queries, *odbc.up_to(_moment(newest)))):
                    animals = db.packed({table: _whole(table) for table in WHOLE["animals"]})
                    files = [File("animals.zip", [animals])] if animals else []
                    return Run([*files, File(f"{name}.zip", [rows])], VERSION, {})
        return None

    def extract(self, cursor: Cursor) -> Iterator[Run]:
        marks = dict(cursor)
        with odbc.connected(self.answers) as db:
            present = _tables(db)
            for name, tables in WHOLE.items():
                queries = {table: _whole(table) for table in tables}
                if packed := db.packed(queries, lists_empty=present.issuperset(tables)):
                    yield Run([File(f"{name}-whole.zip", [packed])], VERSION, dict(marks))
            for name, series in SERIES.items():
                if present.issuperset(series.tables):
                    yield from self._weeks(db, name, series, marks)

    def _weeks(self, db: odbc.Database, name: str, series: Series, marks: dict[str, Any]) -> Iterator[Run]:
        mark, (last_id,) = marks.get(name, {}), db.row(series.query("last_id"))
        if undated := db.packed(
            {table: series.query("rows", table, "undated") for table in series.tables}, FIRST, LAST
        ):
            yield Run([File(f"{name}-undated.zip", [undated])], VERSION, dict(marks))
        since = datetime.fromisoformat(mark["through"]) - odbc.look_back(self.answers) if mark else FIRST
        sent = set(mark.get("weeks", ()))
        for start, end in odbc.weeks_since(sent, since):
            if not db.row(series.query("newest"), start, end)[0]:
                sent.remove(week_name := odbc.week_name(start))
                marks[name] = {**mark, "weeks": sorted(sent)}
                yield Run([db.emptied(series.tables, f"{name}-{week_name}.zip")], VERSION, dict(marks))
        end, limit = FIRST, _moment(date.today()) if series.ends_yesterday else LAST
        while found := db.row(series.query("next_due"), end, limit, since, mark.get("last_id", 0))[0]:
            start, end = odbc.week_of(_moment(found).date())
            newest = db.row(series.query("newest"), start, min(end, limit))[0] or found
            sent.add(odbc.week_name(start))
            # A wrong date in the future must not end the look-back.
            marks[name] = {
                "through": min(_moment(newest), datetime.now()).isoformat(timespec="seconds"),
                "last_id": last_id,
                "weeks": sorted(sent),
            }
            if week := db.packed(
                {table: series.query("rows", table) for table in series.tables}, start, min(end, limit)
            ):
                yield Run([File(f"{name}-{odbc.week_name(start)}.zip", [week])], VERSION, dict(marks))


def _tables(db: odbc.Database) -> set[str]:
    found = {table: columns for table in COLUMNS if (columns := db.columns(table))}
    if "HemAnimal" not in found:
        raise SourceError("the database shows no table HemAnimal. Check its name, and the user's rights.")
    for table, columns in found.items():
        if lacking := [name for name in COLUMNS[table] if name not in columns]:
            cause = f"the table {table} has no column {lacking[0]}."
            raise UnknownVersionError(
                f"{cause} Ask the server's operator for a client that reads this version.", f"no-{lacking[0]}"
            )
    return set(found)


def _whole(table: str) -> str:
    return QUERIES["whole"].format(table=table, order=_order(table))


def _order(table: str) -> str:
    return ", ".join(f'"{name}"' for name in COLUMNS[table])


def _moment(value: date) -> datetime:
    return value if isinstance(value, datetime) else datetime.combine(value, time())
