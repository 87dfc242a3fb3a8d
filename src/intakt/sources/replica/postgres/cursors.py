"""What the follower remembers. It commits with each delivery, so it always describes what has been handed in."""

from collections.abc import Mapping

import msgspec

from intakt.formats.replica.file import POSITION
from intakt.sources.base import Move
from intakt.sources.replica.known import ORIGIN, TABLE
from intakt.sources.replica.postgres import session
from intakt.sources.replica.postgres.audit import Settled
from intakt.sources.replica.postgres.catalog import SourceTable
from intakt.sources.replica.postgres.pgoutput import Commit

SLOT, LAST_COMMIT = "slot", "last commit"
CHECKSUM, TEMPORARY = "checksum ", "temporary names "
"""Each is followed by a table's name."""


class Cursors(dict[str, str]):
    @property
    def position(self) -> int:
        return session.lsn(self[POSITION])

    @property
    def last_commit(self) -> Commit:
        end, time = map(int, self[LAST_COMMIT].split())
        return end, time

    def tables(self) -> dict[str, SourceTable]:
        return {name: msgspec.json.decode(text, type=SourceTable) for name, text in self._named(TABLE).items()}

    def checksums(self) -> dict[str, int]:
        return {name: int(text.split()[0]) for name, text in self._named(CHECKSUM).items()}

    def settled(self) -> dict[str, Settled]:
        return {name: Settled(*map(int, text.split()[1:])) for name, text in self._named(CHECKSUM).items()}

    def temporary_stamps(self) -> dict[str, str]:
        return self._named(TEMPORARY)

    def moves(
        self,
        origin: str,
        position: int,
        last_commit: Commit,
        tables: Mapping[str, SourceTable | None],
        checksums: Mapping[str, int],
        settled: Mapping[str, Settled],
        stamps: Mapping[str, str],
    ) -> dict[str, Move]:
        """`tables` are those that have changed or gone. The position is always among them, since it is the fence."""
        sums = dict.fromkeys(self._named(CHECKSUM)) | {
            name: " ".join(map(str, (each, *settled[name]))) for name, each in checksums.items()
        }
        after: dict[str, str | None] = {ORIGIN: origin, LAST_COMMIT: " ".join(map(str, last_commit))}
        after |= {TEMPORARY + name: stamps.get(name) for name in {*self.temporary_stamps(), *stamps}}
        after |= {CHECKSUM + name: text for name, text in sums.items()}
        after |= {
            TABLE + name: msgspec.json.encode(table).decode() if table else None for name, table in tables.items()
        }
        moves = {name: Move(self.get(name), text) for name, text in after.items() if text != self.get(name)}
        return moves | {POSITION: Move(self.get(POSITION), session.lsn_text(position))}

    def take_over(self, moves: Mapping[str, Move]) -> None:
        for name, (_, after) in moves.items():
            self.pop(name, None)
            self.update({} if after is None else {name: after})

    def _named(self, prefix: str) -> dict[str, str]:
        return {name.removeprefix(prefix): text for name, text in self.items() if name.startswith(prefix)}
