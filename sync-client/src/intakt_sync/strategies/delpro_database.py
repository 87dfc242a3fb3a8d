"""DeLaval DelPro's database: every animal, and the milkings a week at a time."""

import hashlib
from collections.abc import Iterator, Mapping
from datetime import datetime

from intakt_sync.plugin import Cursor, File, Finding, Run, SourceError, Strategy, UnknownVersionError
from intakt_sync.strategies import odbc
from intakt_sync.strategies.odbc import FIRST, LAST

ANIMALS, MILKINGS, QUARTERS = "BasicAnimal", "SessionMilkYield", "VoluntarySessionMilkYield"
HISTORY = "AnimalHistoricalData"
_MODERN = {MILKINGS: {"OID", "TotalYield", "BasicAnimal", "BeginTime"}, ANIMALS: {"OID", "Number"}}
VERSIONS: Mapping[str, Mapping[str, set[str]]] = {
    "5.3": {**_MODERN, QUARTERS: {"TeatsFailedCleaning"}},
    "5.2": {**_MODERN, QUARTERS: {"AlternativeAttach"}},
    "5.1": {**_MODERN, QUARTERS: {"EnabledTeats"}},
    "4.5": _MODERN,
    "3.7": {**_MODERN, MILKINGS: {"OID", "TotalYield"}, HISTORY: {"OID", "BasicAnimal", "DateAndTime", "EndTime"}},
}
"""Newest first, with the columns that show each. As listed by github.com/iadriaens/Milk_backup_data."""
QUERIES = odbc.queries("delpro_database.sql")


class DelproDatabase(Strategy):
    kind = "database"
    fields = (
        *odbc.fields(r".\DELPRO", "DDM", "DDM or DDMVMS, by DelPro's version."),
        odbc.LOOK_BACK,
    )

    def probe(self) -> Finding:
        odbc.look_back(self.answers)
        with odbc.connected(self.answers) as db:
            version = _version(db)
            (animals,), (milkings, _) = db.row(QUERIES["count_animals"]), db.row(_query("extent", version))
        return Finding(version, f"Found DelPro {version}. Animals: {animals:,}. Milkings: {milkings:,}.")

    def sample(self) -> Run | None:
        """The animals, and the newest milkings."""
        with odbc.connected(self.answers) as db:
            version = _version(db)
            newest = db.row(_query("newest", version), FIRST, datetime.now())[0]
            if not newest or not (milkings := _packed(db, version, "between", *odbc.up_to(newest))):
                return None
            animals = list(db.as_csv(ANIMALS, QUERIES["animals"]))
        files = [File(f"{ANIMALS}.csv", animals)] if animals else []
        return Run([*files, File("milkings.zip", [milkings])], version, {})

    def extract(self, cursor: Cursor) -> Iterator[Run]:
        """The cursor lists the weeks that were sent, so that one which has lost all of its milkings is noticed."""
        with odbc.connected(self.answers) as db:
            version = _version(db)
            _, last_id = db.row(_query("extent", version))
            if animals := list(db.as_csv(ANIMALS, QUERIES["animals"])):
                yield Run([File(f"{ANIMALS}.csv", animals)], version, cursor)
            if undated := _packed(db, version, "undated", FIRST, LAST):
                yield Run([File("milkings-undated.zip", [undated])], version, cursor)
            since = datetime.fromisoformat(cursor["through"]) - odbc.look_back(self.answers) if cursor else FIRST
            sent = set(cursor.get("weeks", ()))
            for start, end in odbc.weeks_since(sent, since):
                if not db.row(_query("newest", version), start, end)[0]:
                    sent.remove(week_name := odbc.week_name(start))
                    tables = [MILKINGS, HISTORY] if version == "3.7" else [MILKINGS]
                    file = db.emptied(tables, f"milkings-{week_name}.zip")
                    yield Run([file], version, {**cursor, "weeks": sorted(sent)})
            end = FIRST
            while found := db.row(_query("next_due", version), end, LAST, since, cursor.get("last_id", 0))[0]:
                start, end = odbc.week_of(found.date())
                newest = db.row(_query("newest", version), start, end)[0] or found
                # A wrong date in the future must not end the look-back.
                through = min(newest, datetime.now()).isoformat(timespec="seconds")
                if week := _packed(db, version, "between", start, end):
                    sent.add(odbc.week_name(start))
                    yield Run(
                        [File(f"milkings-{odbc.week_name(start)}.zip", [week])],
                        version,
                        {"through": through, "last_id": last_id, "weeks": sorted(sent)},
                    )


def _version(db: odbc.Database) -> str:
    found = {table: set(db.columns(table)) for table in (ANIMALS, MILKINGS, QUARTERS, HISTORY)}
    for version, signs in VERSIONS.items():
        if all(columns <= found[table] for table, columns in signs.items()):
            return version
    if not any(found.values()):
        raise SourceError(
            f"the database shows no table {ANIMALS} or {MILKINGS}. Check its name, and the user's rights."
        )
    layout = hashlib.sha256(repr([sorted(columns) for columns in found.values()]).encode()).hexdigest()[:8]
    raise UnknownVersionError(
        f"the tables are not those of DelPro {', '.join(reversed(list(VERSIONS)))}. Ask the server's operator for a "
        "client that reads this version.",
        f"unknown-{layout}",
    )


def _query(name: str, version: str, table: str = "", when: str = "") -> str:
    timed = QUERIES["timed_in_3_7" if version == "3.7" else "timed"]
    return QUERIES[name].format(timed=timed, table=table, when=when)


def _packed(db: odbc.Database, version: str, when: str, start: datetime, end: datetime) -> bytes | None:
    """The tables in one file, since the quarters' rows name no animal. The same rows give the same bytes."""
    # Quarters are read first, so that each has its milking even while DelPro adds rows.
    tables = [QUARTERS, MILKINGS, HISTORY] if version == "3.7" else [QUARTERS, MILKINGS]
    return db.packed({table: _query("rows", version, table, QUERIES[when]) for table in tables}, start, end)
