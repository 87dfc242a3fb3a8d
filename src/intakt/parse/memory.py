"""What a feed remembers is a fold over its standing deliveries, so it follows re-parses and withdrawals."""

from collections.abc import Iterable, Iterator

import msgspec

from intakt.db.statements import Connection, Statements
from intakt.intake import feeds
from intakt.intake.feeds import Feed
from intakt.ledger.catalog import Tenant
from intakt.parse.contribution import Contribution
from intakt.parse.standing import read_standing
from intakt.schema.memory import Memory, given_in

SQL = Statements(__file__)


def recall(db: Connection, feed: Feed) -> Memory:
    if (stored := SQL.value(db, "stored", feed=feed.id)) is not None:
        return msgspec.convert(stored, Memory)
    standing = read_standing(db, feed.tenant, feeds.datasets_of(db, feed.id)).contributions
    *_, (_, memory) = _walk([each for each in standing if each.feed == feed.first_name])
    return memory


def learn(db: Connection, feed: Feed, contribution: Contribution) -> None:
    """Call it in the contribution's write, before that is sealed."""
    SQL.run(db, "store", feed=feed.id, memory=msgspec.to_builtins(_after(recall(db, feed), contribution)))


def forget(db: Connection, tenant: Tenant, datasets: Iterable[str]) -> None:
    """The standing deliveries of these datasets have changed, so their feeds' memories are worked out anew."""
    SQL.run(db, "forget", tenant=tenant.id, datasets=list(datasets))


def before_each(contributions: list[Contribution]) -> dict[int, Memory]:
    """By job, what its feed would remember when it came if these had been all of the deliveries."""
    by_feed = ([each for each in contributions if each.feed == feed] for feed in {each.feed for each in contributions})
    return {each.job: memory for own in by_feed for each, memory in _walk(own) if each}


def _walk(contributions: list[Contribution]) -> Iterator[tuple[Contribution | None, Memory]]:
    """Each contribution of one feed with the memory before it, and then the memory after the last.

    An option that a re-parse gave counts in its delivery's place, and again as the latest word when it was given.
    """
    events = [(each.write_id, "", each) for each in contributions]
    events += [(write_id, option, each) for each in contributions for option, write_id in each.regiven.items()]
    memory = Memory()
    for _, option, each in sorted(events, key=lambda event: event[:2]):
        if option:
            memory = memory.told({option: getattr(each.instructions.options, option)})
        else:
            yield each, memory
            memory = _after(memory, each)
    yield None, memory


def _after(memory: Memory, contribution: Contribution) -> Memory:
    memory = memory.told(given_in(contribution.instructions.options))
    for plan in contribution.plans.values():
        memory = memory.having_seen(plan.proofs).at_least(plan.conventions)
    return memory
