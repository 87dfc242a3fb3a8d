import io
import random
from collections import Counter

import pytest

from intakt.errors import FastPathAborted
from intakt.formats import text
from intakt.formats.base import Content
from intakt.formats.delimited import changes as delimited_changes
from intakt.formats.delimited import line_pairing
from intakt.formats.delimited.changes import Changes, Earlier
from intakt.formats.delimited.reader import Delimited
from intakt.schema.options import Options
from intakt.schema.reading import Reading

ODD_LINES = ["", ",,", '7,"open', 'shut",1,2', '8,"a, b",3', " 9 , padded ,4", "id,word,n", "1,2,3,4", "Total,,9"]


def content_of(lines, end="\n"):
    return Content(lambda: io.BytesIO(end.join(["id,word,n", *lines]).encode()))


def rows_of(batches):
    return {position: row for b in batches for position, row in zip(b.positions, b.texts().rows(), strict=True)}


def edited(lines, chance):
    lines = list(lines)
    for _ in range(chance.randint(0, 4)):
        at, other = (chance.choice([0, len(lines), *chance.choices(range(len(lines)), k=4)]) for _ in range(2))
        run = slice(at, at + chance.choice([1, 1, 12]))
        new = [f"{chance.randrange(10**6)},new,1" for _ in range(chance.choice([1, 12]))]
        moved, lines[run] = lines[run], chance.choice([[], new, lines[run] * 2, [chance.choice(ODD_LINES)]])
        lines[other:other] = moved * chance.choice([0, 0, 1])
    return lines


@pytest.mark.parametrize("seed", range(3))
def test_the_changes_and_the_repeated_rows_are_the_whole_file(monkeypatch, seed):
    monkeypatch.setattr(text, "BLOCK_CHARACTERS", 900)
    monkeypatch.setattr(line_pairing, "WINDOW_BYTES", 400)
    monkeypatch.setattr(delimited_changes, "SAMPLE_ROWS", 5)
    chance, repeated = random.Random(seed), 0
    before, first = [f"{i},word {i},{i % 7}" for i in range(200)], Reading("", Options())
    old_rows = Counter(rows_of(Delimited().read(content_of(before), first)).values())
    earlier = Earlier(content_of(before), first.options, size=30_000, rows=200, last_position=201)
    for _ in range(10):
        content, changes = content_of(edited(before, chance), chance.choice(["\n", "\r\n", "\r"])), Changes(earlier)
        try:
            differing = rows_of(changes.read(content, Reading("", Options())))
        except FastPathAborted:
            continue
        reading = Reading("", Options())
        whole = rows_of(Delimited().read(content, reading))
        assert not reading.skipped_rows and differing.items() <= whole.items() and max(whole) in differing
        unread = Counter(row for position, row in whole.items() if position not in differing)
        assert unread.total() == changes.repeated
        assert unread + Counter(rows_of(changes.omitted()).values()) == old_rows
        repeated += changes.repeated
    assert repeated > 500
