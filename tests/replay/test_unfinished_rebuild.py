import pytest
from support.ledger import StandingFeed
from support.place import Place

from intakt import UnavailableError
from intakt.intake import feeds
from intakt.ledger import catalog
from intakt.queue import jobs


def test_nothing_changes_until_a_rebuild_is_finished(place, new_database):
    place.load("id\n1\n", key="id")
    StandingFeed(place, key=("id",)).offer("id\n2\n")
    place.load("id\n3\n", name="later.csv")
    rebuilt = Place(place.folder, new_database())

    def interrupt(stage, done, total):
        if done == total - 1:
            raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        rebuilt.api.rebuild(on_progress=interrupt)
    db = rebuilt.session()
    changes = [
        lambda: rebuilt.load("id\n4\n"),
        lambda: rebuilt.api.withdraw("data.csv", delivery=1),
        lambda: rebuilt.api.drop_dataset("t"),
        lambda: jobs.claim(db, feeds.feed_named(db, catalog.tenant_named(db, "default"), "feed")),
    ]
    for change in changes:
        with pytest.raises(UnavailableError, match="rebuild is unfinished"):
            change()
    assert rebuilt.api.rebuild().stopped is None
    rebuilt.api.work(drain=True)
    assert rebuilt.rows("select id from t") == [(1,), (2,), (3,)]
    rebuilt.close()
