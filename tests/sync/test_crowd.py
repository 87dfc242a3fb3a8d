"""Many farms sync at once, through a bucket, while replies are lost, parts are damaged and the server is killed.

The full form: SYNC_CLIENTS=300 pytest tests/sync/test_crowd.py -s
"""

import os
import random
import subprocess
import time
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, suppress
from itertools import count
from threading import Barrier, Event

import httpx
import pytest
from support.minio import minio  # noqa: F401
from support.server import answer
from support.syncing import Farm, collars, packed, sha256

from intakt import Intakt

CLIENTS, RUNS, COWS = int(os.environ.get("SYNC_CLIENTS", 6)), 2, 50
PATIENCE = 120 + 10 * CLIENTS


class Simulated:
    def __init__(self, farm, number, halfway):
        self._farm, self._number, self._halfway = farm, number, halfway
        self._chance, self.faults, self.steps = random.Random(number), Counter(), {}

    def run(self, start):
        start.wait()
        for run in range(RUNS):
            # Each run corrects half of the last one's cows, so that the order matters.
            rows = [(run * COWS // 2 + cow, self._chance.randrange(1, 900)) for cow in range(1, COWS + 1)]
            content = collars(*rows)
            self._upload(content, damage=(self._number + run) % 3 == 0)
            commit = {"key": f"run {run}", "files": [{"name": "collars.csv", "sha256": sha256(content)}]}
            reply = self._post("runs", commit)
            self.steps |= dict(rows)
            self._halfway()
            if (self._number + run) % 2:
                self.faults["commits repeated"] += 1
                assert self._post("runs", commit) == reply

    def _upload(self, content, damage):
        data = packed(content)
        offer = {"files": [{"sha256": sha256(content), "size": len(content), "packed_size": len(data)}]}
        while (found := self._post("offers", offer)["files"][0])["state"] != "known":
            for part in found["parts"]:
                self.faults["parts damaged"] += damage
                with suppress(httpx.TransportError):
                    self._farm.line.put(part["url"], content=data[::-1] if damage else data)
                damage = False

    def _post(self, route, body):
        deadline = time.monotonic() + PATIENCE
        while time.monotonic() < deadline:
            with suppress(httpx.TransportError):
                if (reply := self._farm.http.post(f"{self._farm.path}/{route}", json=body)).status_code != 503:
                    return answer(reply)
            self.faults["requests unanswered"] += 1
            time.sleep(0.2 + CLIENTS / 100)
        raise TimeoutError


@pytest.mark.long
def test_clients_syncing_at_once_lose_and_repeat_nothing(site, minio):  # noqa: F811
    env = {"INTAKT_ARCHIVE_URL": minio.new_bucket()}
    with site(env) as served, ExitStack() as stack:
        place, commits, is_halfway = served.place, count(1), Event()
        api = Intakt(place.home, database_url=place.url, archive_url=env["INTAKT_ARCHIVE_URL"])

        def start(*command):
            log = stack.enter_context(served.log.open("a"))
            process = place.start(*command, env=env | served.provider.env, stdout=log, stderr=subprocess.STDOUT)
            stack.callback(process.wait)
            stack.callback(process.kill)

        clients = {}
        for number in range(CLIENTS):
            owner = served.signed_in("owner") if number % 50 == 0 else owner  # noqa: F821
            api.set_owner(tenant := f"farm{number}", "north")
            farm = Farm(served, owner, tenant)
            clients[tenant] = Simulated(farm, number, lambda: next(commits) == CLIENTS // 2 and is_halfway.set())
        start("worker")
        began, gate = time.monotonic(), Barrier(CLIENTS)
        with ThreadPoolExecutor(CLIENTS) as threads:
            syncing = [threads.submit(client.run, gate) for client in clients.values()]
            assert is_halfway.wait(PATIENCE)
            served.process.kill()
            served.process.wait()
            start("serve", "--port", httpx.URL(served.url).port)
            for one in syncing:
                one.result()
        took = time.monotonic() - began
        assert api.work(drain=True) == []

        stored = place.execute("select _tenant, subject, number::int from dairy.observations")
        stated = [(tenant, cow, steps) for tenant, client in clients.items() for cow, steps in client.steps.items()]
        assert sorted((tenant, int(subject.rpartition(":")[2]), steps) for tenant, subject, steps in stored) == sorted(
            stated
        )
        counts = "select count(distinct run_id), count(*), count(*) filter (where state = 'written')"
        assert place.execute(f"{counts} from intakt_ledger.deliveries") == [(CLIENTS * RUNS,) * 3]
        assert api.verify().problems == []
        faults = sum((client.faults for client in clients.values()), Counter())
        assert len(faults) == 3
        print(f"{CLIENTS} clients, {len(stated):,} values, synced in {took:.0f} s through {dict(faults)}")
