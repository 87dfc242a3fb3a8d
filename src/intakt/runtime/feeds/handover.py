"""Makes a parcel durable: its bytes in the archive, then its deliveries, jobs and cursors in one transaction."""

import hashlib
import secrets
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager, nullcontext, suppress
from dataclasses import replace
from datetime import UTC, datetime

from msgspec.structs import replace as replace_fields

from intakt import registry
from intakt.archive.archive import RAW, Archive
from intakt.archive.store import UNFINISHED, Store
from intakt.batches import backlog
from intakt.db.failures import translate_errors
from intakt.db.statements import Connection
from intakt.errors import InputError, IntaktError
from intakt.formats.segment import file as segment_file
from intakt.formats.segment.columns import FACTS
from intakt.formats.segment.file import Envelope
from intakt.formats.segment.framing import Framing
from intakt.intake import cursors, deliveries, feeds, replicas
from intakt.intake.incoming import Offer, Origin
from intakt.intake.instructions import Instructions
from intakt.intake.submit import Submission
from intakt.privacy.submission import submitting
from intakt.runtime.feeds import message_ids
from intakt.runtime.feeds.session import FeedSession
from intakt.runtime.feeds.state import ConfiguredFeed
from intakt.schema.names import storable
from intakt.schema.options import Options
from intakt.schema.spec import Column
from intakt.sources.base import File, Message, Move, Parcel, Source

NO_PARTITION = ""
LONE_SCHEMA = "lone schema "
PROBE_BYTES = 1 << 14


class RefusedFileError(InputError):
    def __init__(self, file: File, cause: InputError) -> None:
        super().__init__(f"{file.name}: {cause}")
        self.file, self.cause = file, cause


class Handover:
    """`commit` may be called again after any failure, even one that hid a success."""

    def __init__(self, session: FeedSession, store: Store, configured: ConfiguredFeed, parcel: Parcel) -> None:
        self._session, self._configured, self._parcel = session, configured, parcel
        self._store = store
        self._place, self._received = secrets.token_urlsafe(12), datetime.now(UTC)

    def commit(self) -> None:
        session, parcel = self._session, self._parcel
        with session.open() as db, session.unhurried(db) if parcel.files else nullcontext(), ExitStack() as stack:
            feed, instructions = session.feed, self._configured.instructions(db)
            if instructions.is_replica and parcel.files:
                (file,) = parcel.files
                with file.open() as stream:
                    instructions = replicas.with_targets(db, instructions, stream, self._configured.declared)
            own = [self._configured.stream_instructions(db, file.stream) for file in parcel.files if file.stream]
            specs = [spec for each in (instructions, *own) for spec in each.specs]
            submission = stack.enter_context(submitting(db, self._store, feed, specs))
            messages, digests = self._new_messages(db)
            groups = self._file_groups(submission, instructions)
            envelope, bindings = self._envelope(db, instructions.options, messages)
            if messages:
                groups.append([self._segment(submission, envelope, messages)])
            with submission.transaction():
                if deliveries.is_taken(db, feed, self._place):
                    session.note_latest_delivery(db)
                    return
                if messages:
                    session.check_latest_delivery(db)
                cursors.move(db, feed, {**parcel.cursors, **bindings})
                message_ids.remember(db, feed, digests)
                if parcel.files:
                    run = feeds.start_run(db, feed.tenant, "feed")
                elif messages:
                    run = feeds.run_for_segment(db, feed)
                for number, offers in enumerate(groups):
                    with self._blaming_file(offers):
                        submission.deliver(run, offers, own[number] if own else instructions, attended=False)
                self._note_backlog(db, instructions, messages)
            if messages:
                session.note_latest_delivery(db)

    @contextmanager
    def _blaming_file(self, offers: Sequence[Offer]) -> Iterator[None]:
        """A file that cannot be masked is refused like one that cannot be unpacked."""
        try:
            yield
        except InputError as error:
            if files := [
                file for file in self._parcel.files if len(offers) == 1 and storable(file.name) == offers[0].name
            ]:
                raise RefusedFileError(files[0], error) from None
            raise

    def _new_messages(self, db: Connection) -> tuple[Sequence[Message], list[bytes]]:
        messages = self._parcel.messages
        return (
            message_ids.unseen(db, self._session.feed, messages, marks_repeats=self._configured.source.marks_repeats)
            if self._configured.source.redelivers
            else (messages, [])
        )

    def _envelope(
        self, db: Connection, options: Options, messages: Sequence[Message]
    ) -> tuple[Envelope, dict[str, Move]]:
        """With the cursor that binds a lone schema file to an id, when that is first met."""
        schemas = self._parcel.schemas
        envelope = Envelope(int(self._received.timestamp() * 1000), None if schemas is None else dict(schemas))
        if not messages or options.message_framing != "confluent" or not Framing(options, envelope).has_lone_schema:
            return envelope, {}
        stored = cursors.read(db, self._session.feed).items()
        bound = {name.removeprefix(LONE_SCHEMA): int(id_) for name, id_ in stored if name.startswith(LONE_SCHEMA)}
        new = Framing(options, replace_fields(envelope, lone_ids=bound)).bind(message.value for message in messages)
        moves = {LONE_SCHEMA + hash_: Move(None, str(id_)) for hash_, id_ in new.items()}
        return replace_fields(envelope, lone_ids=bound | new), moves

    def _segment(self, submission: Submission, envelope: Envelope, messages: Sequence[Message]) -> Offer:
        content = segment_file.encode(envelope, messages)
        sha256 = hashlib.sha256(content).hexdigest()
        submission.keep(sha256, [content])
        name = f"{self._configured.name}-{self._received:%Y%m%dT%H%M%S.%f}Z{segment_file.SUFFIX}"
        return Offer(name, sha256, len(content), self._place)

    def _file_groups(self, submission: Submission, instructions: Instructions) -> list[list[Offer]]:
        offers = [self._offer(submission, file, instructions) for file in self._parcel.files]
        if offers and (self._parcel.together or registry.create("adapter", instructions.adapter).together):
            return [offers]
        return [[offer] for offer in offers]

    def _offer(self, submission: Submission, file: File, instructions: Instructions) -> Offer:
        try:
            with file.open() as stream:
                offer = submission.store(
                    stream, file.name, instructions.options.max_unpacked_bytes, former_name=file.renamed_from
                )
        except InputError as error:
            raise RefusedFileError(file, error) from None
        origin: Origin = "listed" if self._configured.source.lists_files else "sent"
        return replace(offer, place=file.place, origin=origin, modified=file.modified, charset=file.encoding)

    def _note_backlog(self, db: Connection, instructions: Instructions, messages: Sequence[Message]) -> None:
        parcel = self._parcel
        places = {(message.topic, message.partition) for message in messages}
        delivered = {
            NO_PARTITION if part is None else segment_file.partition_name(topic, part) for topic, part in places
        }
        behind = list(parcel.behind)
        if not behind and _is_behind(parcel):
            behind = [NO_PARTITION]
        if parcel.files:
            delivered.add(NO_PARTITION)
        backlog.note(db, self._session.feed, instructions.datasets, behind=behind, delivered=list(delivered))


def _is_behind(parcel: Parcel) -> bool:
    return bool(parcel.backlog) if parcel.backlog is not None else bool(parcel.messages) and not parcel.drained


def probe_archive(archive: Archive) -> None:
    """Raise what storing a segment would, before any message is taken from a broker that counts their returns."""
    key = archive.key(RAW, f"probe{UNFINISHED}")
    with translate_errors():
        archive.store.put(key, [secrets.token_bytes(PROBE_BYTES)])
    with suppress(IntaktError, OSError):  # a feed needs no right to delete
        archive.store.delete([key])


def check_for_messages(instructions: Instructions, source: Source) -> None:
    """Refuse settings under which messages would be taken, and then misread."""
    if instructions.mode == "snapshot":
        raise InputError("a stream is never whole, so its dataset cannot be a snapshot. Use upsert or append mode.")
    if instructions.options.format not in (None, "segment"):
        raise InputError("`format` is for files. Say what the messages hold with the option message_format.")
    Framing(instructions.options, Envelope(0, {} if source.has_registry else None))
    spec = next(iter(instructions.targets.values())).spec
    if instructions.options.change_events and not spec.key:
        raise InputError("change events update and delete rows, so the dataset needs a key. Declare their table's.")
    version = spec.columns.get(spec.version or "", Column())
    if instructions.options.change_events and spec.version and set(FACTS).isdisjoint(version.sources):
        raise InputError("a deleted row has no version, and change events come in order. Take `version` away.")
