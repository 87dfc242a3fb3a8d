"""One campaign, from an empty folder to its findings."""

import time

import psycopg

from campaign import oracle, streams
from campaign.injection import Injection
from campaign.replica import ReplicaRig
from campaign.rig import Rig
from campaign.site import wait_for
from campaign.source_rig import SourceRig

TENANTS, MODES = ("north", "south"), ("append", "upsert", "snapshot")
SETTLE_SECONDS = 120


def run_loads(folder, *, seed, gate_off, pubsub, **injecting):
    feeds = [oracle.Feed(tenant, mode, seed) for tenant in TENANTS for mode in MODES]
    with Rig(folder, feeds, gate_off).running(pubsub=pubsub) as rig:
        return _findings(rig, lambda db: oracle.judge(db, feeds), seed=seed, **injecting) | {"pubsub": pubsub}


def run_sources(folder, sources, *, seed, gate_off, **injecting):
    with SourceRig(folder, gate_off).running(sources, seed) as rig:
        return _findings(rig, lambda db: streams.judge(db, rig.streams.values()), seed=seed, **injecting)


def run_replica(folder, *, seed, gate_off, **injecting):
    with ReplicaRig(folder, gate_off).running(seed) as rig:
        return _findings(rig, rig.judge, seed=seed, **injecting)


def _findings(rig, judge, *, faults, shares, seed, on_fault):
    started = time.monotonic()
    if not wait_for(lambda: rig.check_threads() or rig.is_flowing(), SETTLE_SECONDS):
        raise RuntimeError(f"the first values were not taken. See {rig.log}")
    injection = Injection(rig, faults, shares, seed, on_fault)
    injection.run()
    settled = rig.settle(SETTLE_SECONDS)
    with psycopg.connect(rig.url, autocommit=True) as db:
        verdict = judge(db)
        events = dict(db.execute("select event, count(*) from intakt_ledger.job_events group by 1").fetchall())
        unhealing = db.execute("select from intakt_ledger.job_events where detail like '%cannot mend%'").rowcount
    verified = rig.start("verify", "--deep").wait() == 0
    problems = {
        "values were lost": verdict.lost,
        "values were duplicated": verdict.duplicated,
        "a read at some write is wrong": verdict.wrong_states,
        "verify --deep is not clean": not verified,
        "the work did not come to a clean end": not settled,
        "a fault was taken for an error that cannot heal": unhealing,
        **rig.problems(),
        "too few faults hit live work": injection.hits.total() < faults,
    }
    return {
        "seed": seed,
        "faults": {kind.__name__: {"fired": injection.fired[kind], "hit": injection.hits[kind]} for kind in shares},
        **vars(verdict),
        "job_events": events,
        "verified": verified,
        "seconds": round(time.monotonic() - started),
        "problems": [problem for problem, found in problems.items() if found],
    }
