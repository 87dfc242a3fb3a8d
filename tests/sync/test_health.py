"""The API and `intakt status` tell one state."""

import pytest
from support.server import answer
from support.syncing import collars


@pytest.mark.long
def test_status_and_the_api_agree_and_an_empty_sync_brings_no_data(served, farm):
    api = served.place.api

    def told():
        feed = answer(served.owner.get(farm.path))
        return feed, [(task.state, task.cause) for task in api.status().tasks if not task.healthy]

    farm.sync({"a.csv": collars((1, 100))})
    api.work(drain=True)
    first, troubles = told()
    assert (first["state"], troubles) == ("ok", [])

    farm.commit({})
    feed, _ = told()
    assert feed["last_data_at"] == first["last_data_at"] and feed["last_success_at"] > first["last_success_at"]

    farm.sync({"b.csv": b"Cow,Day,Hour,Steps\n\xff,2025-05-20,06:00,1\n"})
    api.work(drain=True)
    feed, troubles = told()
    assert troubles == [("blocked", feed["detail"])] and feed["state"] == "blocked"

    api.give_up_job(api.jobs(state="dead")[0].job)
    feed, troubles = told()
    assert (feed["state"], troubles) == ("given_up", [])
