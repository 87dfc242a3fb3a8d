"""When a batch closes: once every lane has gone on to a later one or has fallen silent, and nothing is on its way."""

from collections import defaultdict
from collections.abc import Iterator, Mapping
from datetime import UTC, datetime, timedelta
from functools import cached_property
from typing import Literal, NamedTuple

from intakt.batches.backlog import WHOLE_FEED, Backlog, backlogs
from intakt.batches.state import BatchState, Lane
from intakt.batches.store import BatchStore
from intakt.schema.batching import SECOND

SHORTEST_DYNAMIC_WAIT = 1.0
FAR_AHEAD = timedelta(days=1)  # more than any time zone
_EPOCH = datetime(1970, 1, 1, tzinfo=UTC)


class Hold(NamedTuple):
    """What keeps a batch open."""

    cause: Literal["queue", "backlog", "unreached", "lane", "window", "no_successor"]
    feed: str = ""
    partition: str = WHOLE_FEED


class Rules:
    def __init__(self, store: BatchStore, besides_job: int | None = None) -> None:
        self._store, self._spec = store, store.spec
        self.backlogs = backlogs(store.db, store.tenant, store.table.name, besides_job)
        self._window = timedelta(seconds=self._spec.batch_reorder_window_sec)

    @cached_property
    def wait(self) -> timedelta | None:
        """How long silence lasts before it closes a batch."""
        mode, slowest = self._spec.batch_close_timeout_mode, self._store.slowest
        if mode == "dynamic" and slowest:
            return timedelta(seconds=max(slowest, SHORTEST_DYNAMIC_WAIT))
        return None if mode == "off" else timedelta(seconds=self._spec.batch_close_timeout_sec)

    def due(self) -> list[BatchState]:
        return [state for state in self._store.open.values() if self.hold(state) is None]

    def close_due(self, write_id: int) -> None:
        for state in self.due():
            self._store.close(
                state, write_id, "successor" if self._is_followed(state) else "timeout", self._span(state)
            )

    def hold(self, state: BatchState) -> Hold | None:
        holds = self._holds_of_lanes(state) if self._spec.batch_id_field else self._holds_of_queue(state)
        hold = next(holds, None)
        if hold or self._is_followed(state):
            return hold
        is_over = self.wait is not None and self._store.now >= state.last_record_at + self.wait
        return None if is_over and not self._may_yet_fill(state) else Hold("no_successor")

    def is_alone(self, feed: str, partition: str) -> bool:
        """Whether no other lane can have a say."""
        lanes = {(lane.feed, lane.partition) for lane in self._store.lanes.values()}
        lanes |= {(each.feed, name) for each in self.backlogs.values() for name in each.waiting}
        return lanes <= {(feed, partition)} and self.backlogs.keys() <= {feed}

    def is_current(self, state: BatchState, grace: timedelta = timedelta()) -> bool:
        """Whether Intakt's clock stands within the batch's window."""
        if state.start is None or microseconds(self._store.now) < state.start:
            return False
        return microseconds(self._store.now - grace) < state.start + self._spec.batch_interval

    def is_far_ahead(self, state: BatchState) -> bool:
        return state.start is not None and state.start > microseconds(self._store.now + FAR_AHEAD)

    def _may_yet_fill(self, state: BatchState) -> bool:
        # A backlog is read quickly, and teaches the dynamic timeout nothing about a window that is live.
        by_clock = self._spec.batch_id_field is None
        return (by_clock or self._spec.batch_close_timeout_mode == "dynamic") and self.is_current(state)

    def _is_followed(self, state: BatchState) -> bool:
        return state.passed_at is not None

    def _span(self, state: BatchState) -> float:
        """How long it stayed open. A wait that it sat out is not added to that, or each would outlast the last."""
        filling = max(state.last_record_at, state.passed_at or state.last_record_at) - state.opened_at
        if self._is_followed(state):
            return (filling + self._window).total_seconds()
        return max(filling, self.wait or filling).total_seconds()

    def _holds_of_queue(self, state: BatchState) -> Iterator[Hold]:
        """By the clock, what is still at the source belongs to a later batch."""
        end = (state.start or 0) + self._spec.batch_interval
        for each in self.backlogs.values():
            if each.received_at and microseconds(each.received_at) < end:
                yield Hold("queue", each.feed)

    def _holds_of_lanes(self, state: BatchState) -> Iterator[Hold]:
        for each in self.backlogs.values():
            heard = self._heard[each.feed]
            yield from (_waiting(each, partition) for partition in sorted(each.waiting - heard))
            if each.is_source and not heard and (each.seen_at is None or each.seen_at < state.opened_at):
                yield Hold("unreached", each.feed)
        for lane in self._store.lanes.values():
            if state.passed_at and lane.name in state.passed_by:
                if self._window and not self._has_left_window(lane, state, state.passed_at + self._window):
                    yield self._hold_of(lane, "window")
            elif not self._has_given_up(lane, state):
                yield self._hold_of(lane, "lane" if self._is_followed(state) else "no_successor")

    def _hold_of(self, lane: Lane, otherwise: Literal["lane", "window", "no_successor"]) -> Hold:
        each = self.backlogs.get(lane.feed)
        if each and each.has_more(lane.partition):
            return _waiting(each, lane.partition)
        is_unreached = each and (each.seen_at is None or self._store.now - each.seen_at > timedelta(minutes=1))
        return Hold("unreached" if is_unreached else otherwise, lane.feed, lane.partition)

    def _has_left_window(self, lane: Lane, state: BatchState, ends: datetime) -> bool:
        """A lane that never catches up shows it by the time of its records."""
        beyond = (state.start or 0) + self._spec.batch_interval + self._window.total_seconds() * SECOND
        return self._is_clear(lane, ends) or (lane.heard_at >= ends and lane.time is not None and lane.time >= beyond)

    def _has_given_up(self, lane: Lane, state: BatchState) -> bool:
        if self.wait is None:
            return False
        if self._is_clear(lane, lane.heard_at + self.wait):
            return True
        return self._is_clear(lane, state.last_record_at + self.wait) and not self._is_on_its_way(lane, state)

    def _is_clear(self, lane: Lane, moment: datetime) -> bool:
        """Whether all that the lane had by that moment is written."""
        each = self.backlogs.get(lane.feed)
        if each is None:
            return self._store.now >= moment
        return not each.has_more(lane.partition) and each.seen_at is not None and each.seen_at >= moment

    def _is_on_its_way(self, lane: Lane, state: BatchState) -> bool:
        if self._spec.round_batch_id_field:
            return not self.is_far_ahead(state)
        return state.batch in self._ahead[lane.name]

    @cached_property
    def _heard(self) -> dict[str, set[str]]:
        heard = defaultdict(set)
        for lane in self._store.lanes.values():
            heard[lane.feed].add(lane.partition)
        return heard

    @cached_property
    def _ahead(self) -> dict[str, set[str]]:
        """For each lane, the batch that it is filling and those that others have shown to follow."""
        successors = defaultdict(list)
        for state in self._store.open.values():
            for earlier in state.after:
                successors[earlier].append(state.batch)
        return {name: reachable(lane.batch, successors) for name, lane in self._store.lanes.items()}


def reachable(start: str | None, neighbours: Mapping[str, list[str]]) -> set[str]:
    found, pending = set(), [] if start is None else [start]
    while pending:
        if (id_ := pending.pop()) not in found:
            found.add(id_)
            pending += neighbours.get(id_, [])
    return found


def microseconds(moment: datetime) -> int:
    return (moment - _EPOCH) // timedelta(microseconds=1)


def _waiting(backlog: Backlog, partition: str) -> Hold:
    return Hold("queue" if backlog.job else "backlog", backlog.feed, partition)
