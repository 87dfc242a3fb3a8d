"""How each dataset's batches are doing, and why one does not close."""

from dataclasses import dataclass
from datetime import timedelta

from intakt.batches.rules import Hold, Rules
from intakt.batches.state import BatchState
from intakt.batches.store import BatchStore, all_store
from intakt.db.statements import Connection
from intakt.schema.batching import SECOND

GRACE = timedelta(seconds=5)  # for feeds to report, and for `intakt run` to look
USUAL_LIFETIMES = 10
FIRST_LIFETIME = timedelta(days=2)


@dataclass(frozen=True, kw_only=True)
class BatchHealth:
    dataset: str
    tenant: str
    closed: int
    open: int
    oldest_open: str | None
    oldest_open_seconds: float | None
    stalled: str | None
    """What is wrong, its likely cause and the next step."""


def batch_health(db: Connection) -> list[BatchHealth]:
    return [_health(store) for store in all_store(db, only_open=False)]


def _health(store: BatchStore) -> BatchHealth:
    states = sorted(store.open.values(), key=lambda state: state.opened_at)
    rules = Rules(store)
    stalled = next((state for state in states if _is_stalled(store, rules, state)), None)
    return BatchHealth(
        dataset=store.table.name,
        tenant=store.tenant.name,
        closed=store.run("count_closed").fetchall()[0][0],
        open=len(states),
        oldest_open=states[0].batch if states else None,
        oldest_open_seconds=(store.now - states[0].opened_at).total_seconds() if states else None,
        stalled=None if stalled is None else _complaint(store, rules, stalled),
    )


def _is_stalled(store: BatchStore, rules: Rules, state: BatchState) -> bool:
    """It has had no record for twice the wait, or goes on filling far longer than any batch before it."""
    spec = store.spec
    if rules.is_current(state, GRACE):
        return False
    usual = max(store.slowest or 0, spec.batch_close_timeout_sec)
    patience = 2 * (rules.wait or timedelta(seconds=usual)) + timedelta(seconds=spec.batch_reorder_window_sec) + GRACE
    if store.now - state.last_record_at > patience:
        return True
    lifetime = USUAL_LIFETIMES * timedelta(seconds=max(usual, spec.batch_interval / SECOND))
    return store.now - state.opened_at > (lifetime if store.slowest or spec.batch_interval else FIRST_LIFETIME)


def _complaint(store: BatchStore, rules: Rules, state: BatchState) -> str:
    age = timedelta(seconds=round((store.now - state.opened_at).total_seconds()))
    name = store.table.name + f" (tenant {store.tenant.name})" * store.table.shared
    return f"batch {state.batch!r} of {name} has been open for {age}: {cause(store, rules, state)}"


def cause(store: BatchStore, rules: Rules, state: BatchState) -> str:
    """What keeps the batch open, and the next step."""
    hold = rules.hold(state)
    by_hand = f"close it with `intakt batches {store.table.name} --close`"
    if hold is None:
        return "it is due, and no `intakt run` has closed it. Start one, or run `intakt run --once`."
    if hold.cause == "queue":
        job, job_state = rules.backlogs[hold.feed].job, rules.backlogs[hold.feed].job_state
        return f"job {job} of the feed {hold.feed} is {job_state}. See `intakt jobs explain {job}`."
    if hold.cause == "unreached":
        return f"the feed {hold.feed} is not reading its source. See `intakt check`; if it is gone, {by_hand}."
    if hold.cause == "backlog":
        return f"{_lane(hold)} has more at its source. Let it catch up."
    if hold.cause == "window":
        return "a later batch has begun, and the reorder window has not ended."
    if hold.cause == "lane":
        return (
            f"a later batch has begun, but {_lane(hold)} has not gone on to it. Check what writes there, or {by_hand}."
        )
    if rules.is_far_ahead(state):
        return f"its time lies far in the future. Check the sender's clock, and {by_hand}."
    if store.spec.batch_close_timeout_mode == "off":
        return f"no later batch has begun, and `batch_close_timeout_mode` is off. Check the sender, or {by_hand}."
    return (
        f"no later batch has begun, and the timeout has not passed. If none ever does, check the sender, or {by_hand}."
    )


def _lane(hold: Hold) -> str:
    return f"partition {hold.partition} of " * bool(hold.partition) + f"the feed {hold.feed}"
