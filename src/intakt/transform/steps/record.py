"""Hands a step's result to the ledger, as one write."""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from typing import Any

import msgspec
from msgspec import Struct

from intakt.db.statements import Connection
from intakt.errors import UsageError
from intakt.ledger.catalog import Tenant
from intakt.ledger.change import Change
from intakt.ledger.scope import Scope
from intakt.ledger.write import Recorded, Shape, Write, writing
from intakt.transform.steps.compute import Result
from intakt.transform.steps.state import Computed, note_computed


class Account(Struct, kw_only=True, frozen=True):
    """What the journal keeps of a step's write: enough to make it again."""

    step: str
    outputs: list[str]
    """The main one first, and without the skips."""
    computed: Computed
    since: int | None
    """The input write of the run before; None for a run in full."""


@contextmanager
def recording(
    db: Connection,
    tenant: Tenant,
    account: Account,
    shapes: Mapping[str, Shape],
    result: Result,
    recorded: Recorded | None = None,
    origin: dict[str, Any] | None = None,
) -> Iterator[Write]:
    """Gives the write, with its changes applied, for a last word before it is sealed."""
    with writing(db, tenant, shapes, recorded, step=account.step) as write:
        skips = sum(records.rows for name, records in result.records.items() if name not in account.outputs)
        for name in shapes:
            change = write.change(name, scope_of(result), result.records[name].rows)
            change.skipped(skips if name == account.outputs[0] else 0, 0)
            fill(change, result)
        note_computed(db, tenant, account.outputs, account.computed)
        yield write
        computed = account.computed
        origin = origin or {"step": account.step, "version": computed.version, "input_write": computed.input_write}
        write.seal("step", origin, {"step": msgspec.to_builtins(account)})


def scope_of(result: Result) -> Scope:
    return Scope(snapshot=result.parts is None)


def fill(change: Change, result: Result) -> None:
    if result.parts is not None:
        change.replace(result.parts)
    for records in result.records[change.table.name].drain():
        change.add(records)
    change.apply()
    if change.counts.superseded:
        raise UsageError(f"it gave {change.table.name} two records with one key. Mend the step.")
