"""Random typed tables, written as people and programs in many lands write them, with what each must read back as."""

import csv
import io
from datetime import date, datetime, timedelta
from decimal import Decimal
from typing import NamedTuple

WORDS = [
    "oak",
    "Mill Lane",
    "Zoë",
    "north, upper",
    'the "old" one',
    "a;b",
    "x|y",
    "Ash Farm",
    "calm",
    "3 in 1",
    "Total",
]


class Habits(NamedTuple):
    decimal: str
    grouping: str
    negative: str
    day: str


HABITS = [
    Habits(".", "", "-{}", "%Y-%m-%d"),
    Habits(".", "", "-{}", "%m/%d/%Y"),
    Habits(".", ",", "({})", "%m/%d/%Y"),
    Habits(".", ",", "-{}", "%d/%m/%Y"),
    Habits(".", "'", "-{}", "%d.%m.%Y"),
    Habits(".", "", "-{}", "%d-%b-%Y"),
    Habits(",", "", "-{}", "%d-%m-%Y"),
    Habits(",", ".", "{}-", "%d.%m.%Y"),
    Habits(",", "\u00a0", "-{}", "%d/%m/%Y"),
]


def amount(random, habits):
    value = Decimal(random.randint(-30_000, 900_000)) / 100
    text = f"{abs(value):,.2f}".translate({ord(","): habits.grouping, ord("."): habits.decimal})
    return habits.negative.format(text) if value < 0 else text, f"{value:.2f}"


def day(random, habits):
    value = date(1950, 1, 1) + timedelta(days=random.randrange(27_000))
    return value.strftime(habits.day), str(value)


def moment(random, habits):
    value = datetime(2020, 1, 1) + timedelta(seconds=random.randrange(10**8))
    return value.strftime(f"{habits.day} %H:%M:%S"), str(value)


def as_written(make):
    return lambda random, _: (text := make(random), text)


def numbers(random, count, low, high):
    return [str(random.randint(low, high)) for _ in range(count)]


# By the names that such a column may have: its type, and a function that gives a text with its value.
KINDS = {
    ("count", "qty", "n"): ("numeric", as_written(lambda r: str(r.randint(0, 999)))),
    ("amount", "Betrag", "reading"): ("numeric", amount),
    ("day", "Order date", "seen"): ("date", day),
    ("at", "stamp"): ("timestamp", moment),
    ("active", "ok"): ("boolean", as_written(lambda r: r.choice(["true", "false"]))),
    ("name", "remark", "farm"): ("text", as_written(lambda r: r.choice(WORDS))),
    ("zip", "tag"): ("text", as_written(lambda r: f"{r.randint(0, 20_000):05}")),
    ("commit", "h"): (
        "text",
        as_written(lambda r: r.choice([f"{r.randint(1000, 9999)}e{r.randint(10, 99)}", "4821093"])),
    ),
    ("choices", "q7"): ("text", as_written(lambda r: ",".join(sorted(set(numbers(r, r.randint(1, 3), 1, 9)))))),
    ("members", "rooms"): ("text", as_written(lambda r: ",".join(numbers(r, r.randint(1, 4), 101, 999)))),
    ("version", "build"): ("text", as_written(lambda r: ".".join(numbers(r, 3, 0, 14)))),
    ("ip", "host"): ("text", as_written(lambda r: r.choice(["0", ".".join(numbers(r, 4, 100, 255))]))),
    ("sort_code", "branch"): ("text", as_written(lambda r: "-".join(numbers(r, 3, 10, 45)))),
    ("phone", "line"): ("text", as_written(lambda r: " ".join(numbers(r, 3, 100, 999)))),
}
TITLES = [[], [], [], ["Herd report"], ["Herd report", ""], ["Farm:|North", "Printed:|2025-01-02", ""], ["# export 7"]]
NOTES = [[], [], [], ["", "Source: herd book"], ["", "Checked by the vet on Monday"]]


class Sample(NamedTuple):
    content: bytes
    columns: dict
    """By name, the type and the values."""


def random_table(random):
    habits, count = random.choice(HABITS), random.choice([3, 8, 20, 20, 60, 150])
    kinds = {random.choice(names): KINDS[names] for names in random.sample(list(KINDS), random.randint(2, 6))}
    cells = {name: [make(random, habits) for _ in range(count)] for name, (_, make) in kinds.items()}
    label = random.choice(["id", "item"])
    cells = {
        label: [(text, text) for n in range(count) for text in [str(n + 1) if label == "id" else f"part {n}"]]
    } | cells
    for name in list(cells)[2:]:
        for at in random.sample(range(1, count), count // 8):
            cells[name][at] = "", None
    rows = [list(cells), *zip(*([text for text, _ in column] for column in cells.values()), strict=True)]
    summed = [name for name, (type_, _) in kinds.items() if type_ == "numeric"]
    if summed and random.random() < 0.4:
        sums = {name: str(sum(Decimal(value or 0) for _, value in cells[name])) for name in summed}
        rows.append(
            [
                random.choice(["Total", "TOTAL:", "Summe"]),
                *(sums.get(n, "").replace(".", habits.decimal) for n in kinds),
            ]
        )
    around = [[line.split("|") for line in random.choice(lines)] for lines in (TITLES, NOTES)]
    columns = {
        name: (kinds.get(name, ["numeric" if label == "id" else "text"])[0], [v for _, v in cells[name]])
        for name in cells
    }
    return Sample(written(random, habits, rows, *around), columns)


def written(random, habits, rows, above, below):
    delimiter = random.choice(";;\t|,a" if habits.decimal == "," else ",,,;\t|a")
    if delimiter == "a":
        widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
        pads = [random.choice([str.ljust, str.rjust]) for _ in widths]
        table = ["  ".join(pad(*each) for pad, *each in zip(pads, row, widths, strict=True)) for row in rows]
        text = "\n".join([*map(" ".join, above), *table, *map(" ".join, below), ""])
    else:
        if random.random() < 0.5:  # as a spreadsheet pads them
            above, below = ([row + [""] * (len(rows[0]) - len(row)) for row in part] for part in (above, below))
        dialect = random.choice([{}, {}, {"quoting": csv.QUOTE_ALL}, {"doublequote": False, "escapechar": "\\"}])
        file = io.StringIO()
        writer = csv.writer(file, delimiter=delimiter, lineterminator=random.choice(["\n", "\r\n"]), **dialect)
        writer.writerows([] if row == [""] else row for row in (*above, *rows, *below))
        text = file.getvalue()
    return text.encode(random.choice(["utf-8", "utf-8", "utf-8-sig", "utf-16"]))
