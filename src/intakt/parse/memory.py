"""What a feed remembers is a fold over its standing deliveries, so it follows re-parses and withdrawals."""

from bisect import bisect_left
from collections import Counter, defaultdict
from collections.abc import Collection, Iterable
from copy import copy

import msgspec

from intakt.db.statements import Connection, Statements
from intakt.intake.feeds import Feed
from intakt.ledger.catalog import Tenant
from intakt.parse.contribution import Contribution
from intakt.parse.contributions import LAST, Evidence
from intakt.schema.memory import Memory

SQL = Statements(__file__)


def recall(db: Connection, feed: Feed) -> Memory:
    if (stored := SQL.value(db, "stored", feed=feed.id)) is not None:
        return msgspec.convert(stored, Memory)
    return History(db, feed.tenant, feed.first_name).before([LAST])[LAST]


def learn(db: Connection, feed: Feed, contribution: Contribution) -> None:
    """Call it in the contribution's write, before that is stored."""
    memory = recall(db, feed)
    for plan in contribution.plans.values():
        memory = _after(memory, Evidence.of(contribution, plan), 1)
    SQL.run(db, "store", feed=feed.id, memory=msgspec.to_builtins(memory))


def forget(db: Connection, tenant: Tenant, datasets: Iterable[str]) -> None:
    """The standing deliveries of these datasets have changed, so their feeds' memories are worked out anew."""
    SQL.run(db, "forget", tenant=tenant.id, datasets=list(datasets))


class History:
    """The evidence of one feed's contributions, in their order. Few of them differ."""

    def __init__(self, db: Connection, tenant: Tenant, feed: str) -> None:
        self.write_ids: list[int]
        self.write_ids, self._ids, distinct = SQL.run(db, "evidence", tenant=tenant.id, feed=feed).fetchall()[0]
        self._evidence: dict[object, Evidence] = {id_: msgspec.convert(body, Evidence) for id_, body in distinct}

    def amend(self, write_id: int, evidence: list[Evidence]) -> None:
        """Put other evidence in a contribution's place, or none."""
        start, end = bisect_left(self.write_ids, write_id), bisect_left(self.write_ids, write_id + 1)
        ids = [(write_id, number) for number in range(len(evidence))]
        self._evidence |= dict(zip(ids, evidence, strict=True))
        self.write_ids[start:end], self._ids[start:end] = [write_id] * len(ids), ids

    def copy(self) -> "History":
        twin = copy(self)
        twin.write_ids, twin._ids, twin._evidence = list(self.write_ids), list(self._ids), dict(self._evidence)
        return twin

    def possible_followers(self, after: int) -> list[int]:
        """The later write ids that were not told an option which has had two values, before or after an amendment."""
        choices = defaultdict(set)
        for each in self._evidence.values():
            for option, choice in (*each.given.items(), *each.conventions.items()):
                choices[option].add(choice)
            for option, counts in each.proofs.items():
                choices[option].update(counts)
        disputed = {option for option, found in choices.items() if len(found) > 1}
        untold = {id_ for id_, each in self._evidence.items() if disputed - each.given.keys()}
        start = bisect_left(self.write_ids, after) if untold else len(self._ids)
        return [write for write, id_ in zip(self.write_ids[start:], self._ids[start:], strict=True) if id_ in untold]

    def before(self, write_ids: Collection[int]) -> dict[int, Memory]:
        """What the feed would remember at each of these writes.

        An option that a re-parse gave counts in its delivery's place, and again as the latest word when it was given.
        """
        regiven = defaultdict[int, dict[str, object]](dict)
        for each in map(self._evidence.__getitem__, set(self._ids)):
            for option, write_id in each.regiven.items():
                regiven[write_id][option] = each.given[option]
        memory, start, found = Memory(), 0, {}
        for stop in sorted({*write_ids, *regiven}):
            end = bisect_left(self.write_ids, stop)
            counts = Counter(reversed(self._ids[start:end]))
            for id_ in reversed(counts):  # in the order in which each was last met
                memory = _after(memory, self._evidence[id_], counts[id_])
            found[stop], start = memory, end
            memory = memory.told(regiven.get(stop, {}))
        return found


def _after(memory: Memory, evidence: Evidence, times: int) -> Memory:
    proofs = {
        option: {each: count * times for each, count in counts.items()} for option, counts in evidence.proofs.items()
    }
    return memory.told(evidence.given).having_seen(proofs).at_least(evidence.conventions)
