"""A file that grew is stored as what it adds."""

import hashlib
import random
from datetime import timedelta

import pytest
from support.place import Place

from intakt import Intakt
from intakt.archive import archive
from intakt.archive.archive import Archive, Base


def lines(part, count=200):
    chance = random.Random(part)
    return "".join(f"{part * count + line},{chance.random():.9f}\n" for line in range(count))


def log(parts):
    return "line,reading\n" + "".join(map(lines, range(parts)))


def raw_files(place, pattern="*"):
    return list(place.home.glob(f"archive/raw/*/*/{pattern}"))


@pytest.mark.long
def test_a_log_that_grew_twenty_times_is_stored_about_once(place, new_database):
    for parts in range(1, 21):
        assert place.load(log(parts), name="app.csv").new == 200
    whole = Place(place.folder, new_database(), "whole")
    whole.load(log(20), name="app.csv")
    assert sum(each.stat().st_size for each in raw_files(place)) < 1.3 * raw_files(whole)[0].stat().st_size
    assert place.load(log(20), name="app.csv").status == "duplicate" and len(raw_files(place)) == 20

    place.api.withdraw(delivery=1)
    assert place.api.sweep(grace=timedelta()).keys == []
    assert place.api.verify(deep=True).problems == []
    rebuilt = Place(place.folder, new_database())
    assert Intakt(place.home, database_url=rebuilt.url).rebuild().beyond == []
    assert rebuilt.texts("reading") == place.texts("reading") == whole.texts("reading")


@pytest.mark.parametrize("harm", [lambda file: file.unlink(), lambda file: file.write_bytes(b"damaged")])
def test_a_file_never_rests_on_one_that_is_lost(place, harm):
    place.load(log(1), name="app.csv")
    harm(*raw_files(place))
    assert place.load(log(2), name="app.csv").new == 200
    assert not raw_files(place, "*.tail")


def test_loading_the_original_again_mends_a_file_whose_beginning_was_lost(place):
    place.load(log(1), name="app.csv")
    place.load(log(2), name="app.csv")
    raw_files(place, "*.zst")[0].unlink()
    assert not place.api.verify().sound
    place.load(log(2), name="app.csv")
    with Archive(place.store, "default").open(hashlib.sha256(log(2).encode()).hexdigest()) as file:
        assert file.read().decode() == log(2)


def test_many_pieces_are_joined_so_that_few_are_opened(place, monkeypatch):
    monkeypatch.setattr(archive, "MOST_PIECES", 24)
    stored, base, content = Archive(place.store, "default"), None, b""
    for part in range(300):
        content += lines(part, 20).encode()
        sha256 = hashlib.sha256(content).hexdigest()
        stored.keep_grown(sha256, [content], len(content), base) if base else stored.keep(sha256, [content])
        base = Base(sha256, len(content))
        assert len(stored._bases(sha256)) < 24
    with stored.open(sha256) as file:
        assert file.read() == content
    assert sum(each.stat().st_size for each in raw_files(place)) < 3 * len(content)
