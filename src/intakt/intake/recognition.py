"""Decides what a file is to the deliveries before it: new, a repeat, a value that returned, or the same file grown.

The evidence is its bytes, its name, and whether its source saw it renamed. The feed's name and the dataset's
declaration have no part in it, except where a key or a column keeps files apart.
"""

from dataclasses import dataclass
from functools import partial
from typing import Any, NamedTuple

from intakt.archive.archive import Archive
from intakt.db.statements import Connection, Statements
from intakt.errors import InputError
from intakt.intake import file_names
from intakt.intake.feeds import Feed
from intakt.intake.incoming import Offer
from intakt.intake.instructions import Instructions
from intakt.intake.prefixes import Seam, seam
from intakt.intake.zipped import members_of
from intakt.schema.fills import filled_values
from intakt.schema.partition_folders import in_other_partitions

SQL = Statements(__file__)
MOST_COMPARED = 6
TELLING_BYTES = 256  # two unrelated files may well start with the same fewer


class Earlier(NamedTuple):
    id: int
    feed_id: int
    name: str
    sha256: str
    size: int
    state: str
    original: int
    """Its own id, unless it is a duplicate."""
    series: int
    is_replaced: bool
    is_last_of_name: bool

    @property
    def stands(self) -> bool:
        return self.state in ("written", "pending")


@dataclass(frozen=True)
class Verdict:
    """With nothing set, the file is new."""

    repeats: Earlier | None = None
    doubt: str | None = None
    """Why it may not be a repeat after all. Its job then asks, if it would change any record."""
    continues: Earlier | None = None
    grew_by_lines: bool | None = None


NEW = Verdict()


class Recognition:
    def __init__(
        self, db: Connection, archive: Archive, feed: Feed, instructions: Instructions, offer: Offer, scope: list[int]
    ) -> None:
        """`scope` are the ids of the feeds whose deliveries count."""
        self._db, self._archive, self._feed, self._offer = db, archive, feed, offer
        self._instructions, self._mode = instructions, instructions.mode
        self._recognition = partial(Recognition, db, archive, feed, instructions, scope=scope)
        self._scope = {"feeds": scope, "selection": instructions.selection}
        known_as = {"name": offer.name, "former_name": offer.renamed_from or file_names.live_name(offer.name)}
        self._earlier = [
            Earlier(*row) for row in SQL.run(db, "related", sha256=offer.sha256, **known_as, **self._scope)
        ]
        """The newest first."""
        self._by_id = {each.id: each for each in self._earlier}
        if instructions.options.partition_folders != "ignore":
            names = {each.id: (each.name, self._by_id[each.original].name) for each in self._earlier}
            self._earlier = [
                each
                for each in self._earlier
                if not any(in_other_partitions(offer.name, name) for name in names[each.id])
            ]

    def verdict(self) -> Verdict:
        # A duplicate that was only the beginning of its original has made no bytes known.
        same = [
            each for each in self._earlier if each.sha256 == self._by_id[each.original].sha256 == self._offer.sha256
        ]
        same = list(filter(self._fills_alike, same))
        originals = [self._by_id[each.original] for each in same]
        if standing := [each for each in originals if each.stands]:
            names = [each for each in same if self._by_id[each.original].stands]
            return self._of_known_bytes(max(standing), names)
        # Renaming or compressing a file that was withdrawn does not bring it back. Loading it by hand does.
        withdrawn = [each for each in same if self._by_id[each.original].state == "withdrawn"]
        if self._offer.origin == "listed" and (found := next(filter(self._was_only_moved, withdrawn), None)):
            return Verdict(self._by_id[found.original])
        return self._of_zipped() or self._of_new_bytes()

    def _of_zipped(self) -> Verdict | None:
        """A zip archive of known files is what they would be, unpacked."""
        if not self._offer.name.lower().endswith(".zip") or self._offer.origin == "member":
            return None

        def may_be_known(member: Offer) -> bool:
            return any(each.size == member.size for each in self._recognition(member)._earlier)

        verdicts = [self._recognition(each).verdict() for each in members_of(self._archive, self._offer, may_be_known)]
        if not verdicts or not all(verdict.repeats for verdict in verdicts):
            return None
        return next((verdict for verdict in verdicts if verdict.doubt), verdicts[-1])

    def _of_known_bytes(self, original: Earlier, known: list[Earlier]) -> Verdict:
        """`known` are the deliveries that had these bytes, under every name."""
        offer, by_hand = self._offer, self._offer.origin == "by_hand"
        targets, job_size, later = SQL.run(self._db, "job_of", delivery=original.id, **self._scope).fetchall()[0]
        was_snapshot = any(target["mode"] == "snapshot" for target in targets.values())
        if self._mode == "snapshot" and (job_size > 1 or (by_hand and not was_snapshot)):
            return NEW  # as a snapshot of their own, these bytes say more than they did
        if by_hand and (constant := _changed_constant(targets, self._instructions)):
            mend = f"`intakt reparse --delivery {original.id}` gives those records the new value"
            return Verdict(original, f"its bytes were loaded before with {constant}; {mend}")
        if offer.renamed_from and not self._fills_as(offer.renamed_from):
            return Verdict(original, f"it is {offer.renamed_from} under a name that fills a column with another value")
        if not later and (self._mode != "append" or original.name == offer.name):
            return Verdict(original)
        same_bytes = f"it has the same bytes as {original.name} (delivery {original.id})"
        if (displaced := self._displaced()) is not None:
            if self._mode == "append" and original.is_replaced:
                # Unless it has only grown, its rows are no longer in the table as they were.
                return Verdict(original) if self._has_only_grown(displaced) else self._of_new_bytes()
            if self._mode == "append":
                has_stalled = offer.origin != "member" and seam(self._archive, displaced, offer)
                return Verdict(original, None if by_hand or has_stalled else same_bytes)
            is_cut_short = self._mode == "upsert" and displaced.series == original.series
            return Verdict(original, f"it is only the beginning of {displaced.name}") if is_cut_short else NEW
        if namesake := next((each for each in known if self._has_path_of(each)), None):
            if not (by_hand and offer.is_alone and self._mode == "snapshot" and namesake.stands):
                return self._of_same_file(original, known, later)
            # A person who loads an earlier snapshot by itself wants it back, unless a loop is going through a series.
            newer = next((other for _, other in later if file_names.comes_after(other, offer.name)), None)
            return Verdict(original, f"it was loaded before, and {newer} has come since") if newer else NEW
        if any(each.name == offer.renamed_from or file_names.is_numbered_copy(offer.name, each.name) for each in known):
            return Verdict(original)
        if self._is_next_of_series(original):
            return Verdict(original, same_bytes) if self._mode == "append" else NEW
        # Where each run has a folder of its own, the same name in the next folder is no sign of a copy.
        has_run_folders = any(file_names.is_in_sibling_folder(offer.name, other) for _, other in later)
        has_run_folders &= not any(file_names.is_in_same_folder(offer.name, each.name) for each in known)
        is_copy = not has_run_folders and any(file_names.is_copy(offer.name, each.name) for each in known)
        return Verdict(original, None if is_copy or self._mode == "append" else same_bytes)

    def _of_same_file(self, original: Earlier, known: list[Earlier], later: list[tuple[int, str]]) -> Verdict:
        """It is a duplicate, unless it was loaded out of turn, and files that belong before it have come since.

        `later` has the feed and the name of the deliveries since.
        """
        name, own = self._offer.name, self._feed.id
        if self._mode == "append":
            return Verdict(original)
        older = [other for _, other in later if file_names.comes_after(name, other)]
        if older and all(file_names.is_in_series(name, other) for _, other in later):
            return NEW
        if self._offer.origin == "listed" and all(each.feed_id != own for each in known):
            older += [other for feed, other in later if feed == own]
            older += [other for (other,) in SQL.run(self._db, "passed_over", feed=own, name=name, original=original.id)]
        return Verdict(original, f"it was loaded before {older[0]}, and now comes after it" if older else None)

    def _displaced(self) -> Earlier | None:
        """What a file held until now, if it went back to known bytes. One that only ever held copies has not."""
        name, own = self._offer.name, [each for each in self._earlier if self._has_path_of(each)]
        is_rotated = file_names.live_name(name) or self._is_rotated()
        if is_rotated or not any(each.stands for each in own):
            return None
        held = next(filter(lambda each: each.stands, (self._by_id[each.original] for each in own)))
        return held if held.sha256 != self._offer.sha256 else None

    def _has_only_grown(self, displaced: Earlier) -> bool:
        """What the file held until now may be an earlier self too, and a shorter one, so the latest also counts."""
        series = (each for each in self._earlier if each.series == displaced.series and each.stands)
        selves = dict.fromkeys([displaced, next(series, displaced)])
        return self._offer.origin != "member" and any(seam(self._archive, self._offer, each) for each in selves)

    def _is_rotated(self) -> bool:
        return any(file_names.is_rotated_from(self._offer.name, each.name) for each in self._earlier)

    def _is_next_of_series(self, original: Earlier) -> bool:
        name = self._offer.name
        series = [each for each in self._earlier if file_names.is_in_series(name, each.name)]
        if not series or not all(file_names.comes_after(name, each.name) for each in series):
            return False
        # Where the original's own name has gone on to other bytes, this is more likely its rotated self.
        goes_on = original.is_last_of_name and any(each.stands and each.id > original.id for each in series)
        return original in series or goes_on

    def _of_new_bytes(self) -> Verdict:
        if self._offer.origin == "member":  # it is not in the archive by itself
            return NEW
        for held in self._earlier_selves():
            earlier = self._by_id[held.original]
            is_telling = earlier.size >= TELLING_BYTES or held.name == self._offer.renamed_from or self._is_near(held)
            if is_telling and self._mode != "snapshot" and (found := seam(self._archive, earlier, self._offer)):
                return Verdict(continues=earlier, grew_by_lines=found.is_between_lines)
            if (found := seam(self._archive, self._offer, earlier)) and (is_telling or not found.is_between_lines):
                return self._of_part(held, earlier, found)
        return NEW

    def _of_part(self, held: Earlier, whole: Earlier, cut: Seam) -> Verdict:
        """The file is the beginning of a known one: a copy that has stalled, or an export that lost its last rows."""
        name = self._offer.name
        is_copy = file_names.is_plain_copy(name, held.name) or file_names.is_rotated_from(name, held.name)
        if (is_copy and not self._has_path_of(held)) or not (cut.is_between_lines or cut.is_in_last_line):
            return Verdict(whole)
        if self._mode == "append" or (self._mode == "snapshot" and cut.is_between_lines):
            return NEW
        return Verdict(whole, f"it is only the beginning of {whole.name}")

    def _earlier_selves(self) -> list[Earlier]:
        """The deliveries that this file may be a longer or a shorter self of, the likeliest first."""
        offer = self._offer
        usable = [each for each in self._earlier if self._by_id[each.original].stands and self._fills_alike(each)]
        own = [each for each in usable if self._has_path_of(each)]
        # A new file of a series may have been given the inode of one that was deleted.
        renamed = [each for each in usable if each.name == offer.renamed_from]
        live = [each for each in usable if file_names.is_rotated_from(offer.name, each.name)]
        renamed = [each for each in renamed if live or not file_names.comes_after(offer.name, each.name)]
        copies = [each for each in usable if file_names.is_copy(offer.name, each.name)]
        found: dict[int, Earlier] = {}
        for each in (*own[:1], *[each for each in own if each.stands][:1], *renamed, *live[:1], *copies):
            original = self._by_id[each.original]
            if not original.is_replaced:
                found.setdefault(original.id, each)
        return list(found.values())[:MOST_COMPARED]

    def _is_near(self, earlier: Earlier) -> bool:
        """Whether it lay in the same folder. Two feeds' folders may hold unrelated files of one name."""
        name = self._offer.name
        has_one_root = earlier.feed_id == self._feed.id or name.startswith("/") or earlier.name.startswith("/")
        return has_one_root and file_names.is_in_same_folder(name, earlier.name)

    def _was_only_moved(self, earlier: Earlier) -> bool:
        is_other_feeds = earlier.feed_id != self._feed.id and self._has_path_of(earlier)
        is_compressed = self._offer.name.startswith(earlier.name) and self._offer.name != earlier.name
        is_moved = earlier.name.rpartition("/")[2] == self._offer.name.rpartition("/")[2]
        is_moved = is_moved and file_names.is_copy(self._offer.name, earlier.name)
        return is_other_feeds or is_compressed or is_moved or file_names.is_rotated_from(self._offer.name, earlier.name)

    def _has_path_of(self, earlier: Earlier) -> bool:
        name = self._offer.name
        return earlier.name == name or (
            earlier.feed_id != self._feed.id and file_names.is_same_path(name, earlier.name)
        )

    def _fills_alike(self, earlier: Earlier) -> bool:
        return earlier.name == self._offer.renamed_from or self._fills_as(earlier.name)

    def _fills_as(self, other: str) -> bool:
        """Whether no column, as it is declared today, takes another value from this name than from the other."""
        name = self._offer.name
        if file_names.is_copy(name, other) or (other == self._offer.renamed_from and self._is_rotated()):
            return True
        try:
            specs = [target.spec for target in self._instructions.targets.values()]
            return all(filled_values(spec, name) == filled_values(spec, other) for spec in specs)
        except InputError:  # a name that the pattern does not match tells no two files apart
            return True


def _changed_constant(first: dict[str, Any], now: Instructions) -> str | None:
    """`first` are the targets of the job that read the bytes before."""
    for written, target in now.targets.items():
        columns = first.get(written, {}).get("spec", {}).get("columns", {})
        for name, column in target.spec.columns.items():
            before = columns.get(name, {}).get("constant")
            if None not in (before, column.constant) and before != column.constant:
                return f"{name} = {before!r}"
    return None
