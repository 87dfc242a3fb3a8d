"""Configured feeds: running them, checking them and asking for their status."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from functools import partial
from threading import Event
from typing import TYPE_CHECKING

from msgspec import structs

from intakt.api.jobs import HOST, check_range, worker_settings
from intakt.api.load import Load, Request
from intakt.api.site import AtSite
from intakt.config.feeds import FeedSpec
from intakt.db.statements import Connection
from intakt.errors import UsageError
from intakt.intake.instructions import Instructions
from intakt.ledger import pairing
from intakt.ledger.catalog import DEFAULT_TENANT
from intakt.queue.progress import silent
from intakt.schema.masks import refuse_masked_cursor
from intakt.schema.names import dataset_of_stream
from intakt.schema.options import parse_options
from intakt.schema.spec import DatasetSpec
from intakt.sources.base import Stream

if TYPE_CHECKING:
    from intakt.runtime.check import FeedCheck
    from intakt.runtime.feeds.state import ConfiguredFeed
    from intakt.runtime.health.status import Status
    from intakt.runtime.service import Service

WORKERS = 2
NO_FEEDS = "there are no feeds. List them under `feeds:` in intakt.yaml; see docs/reference/sources.md."
Names = str | Sequence[str]


class FeedsApi(AtSite):
    def run(
        self,
        feeds: Names = (),
        *,
        once: bool = False,
        stop: Event | None = None,
        workers: int = WORKERS,
        host: str = HOST,
        port: int | None = None,
        silent_after: Mapping[str, float] | None = None,
    ) -> Status:
        """Keep these feeds, or all, flowing until `stop` is set or, with `once`, until they are drained and written.

        Health is served on `port`: by default on 8081, and with `once` not at all. Return how things stand at the end.
        """
        from intakt.api import pipeline_runs
        from intakt.runtime.engine import Engine

        check_range("workers", workers, 0, 64)
        if not feeds:
            pipeline_runs.checked(self._site)
        configured_feeds, services = self._configured_feeds(feeds), [] if feeds else self._services()
        engine = Engine(
            self._site.database,
            self._site.store,
            configured_feeds,
            services,
            worker_settings(silent_after=silent_after),
            once=once,
        )
        return engine.run(stop or Event(), workers, host, port)

    def check(self, feeds: Names = ()) -> list[FeedCheck]:
        """Try each feed's settings and connection and, unless some are named, each pipeline's sources.

        Raise if the database or the archive cannot be used.
        """
        from intakt.api import pipeline_runs
        from intakt.runtime.check import check, check_pipeline

        configured_feeds, pipelines = (
            self._configured_feeds(feeds),
            {} if feeds else pipeline_runs.checked(self._site),
        )
        with self._site.session() as db:
            pairing.require(db)
        with ThreadPoolExecutor(8) as threads:
            of_feeds = threads.map(partial(check, self._site.database), configured_feeds)
            return [*of_feeds, *threads.map(check_pipeline, pipelines.values())]

    def status(self, feeds: Names = ()) -> Status:
        """How the feeds and batches fare, whichever processes run them."""
        from intakt.runtime.feeds.retained_log import retained_bytes
        from intakt.runtime.health.status import status

        configured_feeds, services = self._configured_feeds(feeds), [] if feeds else self._services()
        with self._site.session() as db:
            found = status(db, configured_feeds, services)
        # A source keeps its log also while no process runs the feed.
        asked = [
            replace(feed, retained_bytes=retained_bytes(self._site.database, each))
            for feed, each in zip(found.feeds, configured_feeds, strict=True)
        ]
        return replace(found, feeds=asked)

    def release(self, feed: str) -> list[str]:
        """Remove a replica's slot and publications from its source, and name what there was.

        Its datasets stay as they are. If the feed runs again, it copies every table and writes the difference.
        """
        from intakt.runtime.feeds.retained_log import release

        return release(self._site.database, *self._configured_feeds([feed]))

    def _services(self) -> list[Service]:
        """What runs beside the feeds, unless some are named."""
        from intakt.api import pipeline_runs, syncs
        from intakt.runtime.health.queue_gauges import QueueGauges

        services: list[Service] = [QueueGauges()]
        services += syncs.services(self._site)
        services += pipeline_runs.services(self._site)
        return services

    def _configured_feeds(self, names: Names) -> list[ConfiguredFeed]:
        specs = self._site.config.feeds
        if names and not specs:
            raise UsageError(NO_FEEDS)
        chosen = dict.fromkeys([names] if isinstance(names, str) else names) or specs
        for name in chosen:
            if name not in specs:
                raise UsageError(f"there is no feed {name!r}. Choose from: {', '.join(specs)}.")
        return list(self._with_fingerprints(list(chosen)))

    def _with_fingerprints(self, chosen: list[str]) -> Iterator[ConfiguredFeed]:
        """A feed that is not chosen has its fingerprint too, so that no other is taken for it under a new name."""
        from intakt.runtime.feeds.state import ConfiguredFeed
        from intakt.sources.fingerprint import fingerprint

        specs, loads, by_tenant = self._site.config.feeds, {}, defaultdict[str, dict[str, str]](dict)
        for name, spec in specs.items():
            try:
                loads[name] = self._load_of(name, spec)
            except UsageError as error:
                if name in chosen:
                    raise UsageError(f"feed {name}: {error}") from None
            else:
                by_tenant[spec.tenant or DEFAULT_TENANT][name] = fingerprint(spec.source, loads[name].selection)
        for name in chosen:
            spec, tenant = specs[name], specs[name].tenant or DEFAULT_TENANT
            yield ConfiguredFeed(
                name,
                tenant,
                spec.source,
                loads[name].instructions,
                partial(self._stream_instructions, name, spec),
                spec.stalled_after_seconds,
                spec.expected_every_seconds,
                by_tenant[tenant],
                self._site.config.datasets,
            )

    def _stream_instructions(self, name: str, spec: FeedSpec, db: Connection, stream: Stream) -> Instructions:
        stated = DatasetSpec(key=stream.key, mode="snapshot" if stream.is_whole else None)
        into = dataset_of_stream(spec.into or "", stream.name)
        instructions = self._load_of(name, structs.replace(spec, into=into), stated).instructions(db)
        if stream.cursor_field:
            refuse_masked_cursor(instructions.specs[0], stream.cursor_field)
        return instructions

    def _load_of(self, name: str, spec: FeedSpec, stated: DatasetSpec | None = None) -> Load:
        for dataset, declared in self._site.config.datasets.items():
            is_replica = spec.source.gives_tables and dataset.lower().startswith(f"{spec.into}.".lower())
            if is_replica and not declared.has_only_privacy:
                raise UsageError(
                    f"{dataset} is declared under `datasets`, but a replica takes the columns and keys of its schema "
                    "from its source. Declare only masks and references for it, or give it another schema."
                )
            if dataset.lower() == (spec.into or "").lower() and (field := spec.source.cursor_field):
                refuse_masked_cursor(declared, field)
        options = parse_options(spec.source.options() | spec.options)
        request = Request(
            into=spec.into,
            adapter=spec.adapter,
            tenant=spec.tenant,
            feed=name,
            options=options,
            queue=True,
            source_spec=stated,
        )
        return Load(self._site, request, silent)
