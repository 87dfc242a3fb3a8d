"""Google Pub/Sub. A message only wakes a worker: what it then does is decided in the database."""

import re
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from threading import Event
from typing import Any, Self

from intakt import environment
from intakt.backoff import TICK_SECONDS
from intakt.db.outages import log
from intakt.errors import IntaktError, UnavailableError, UsageError, missing_extra

REQUESTED, DEAD = "parse.requested", "parse.dead"
SUBSCRIPTION = "intakt-workers"
TIMEOUT_SECONDS = 20


def checked_project(project: str) -> str:
    if not re.fullmatch(r"[a-z0-9][a-z0-9.:-]*", project):
        raise UsageError(f"{project!r} is not the id of a Google Cloud project, such as my-project.")
    return project


def _library() -> tuple[Any, dict[str, Any]]:
    """The client library, and the arguments of its clients."""
    try:
        from google.auth.credentials import AnonymousCredentials
        from google.cloud import pubsub_v1
    except ImportError:
        raise missing_extra("Pub/Sub", "pubsub") from None
    emulated = environment.get("PUBSUB_EMULATOR_HOST")
    return pubsub_v1, {"credentials": AnonymousCredentials()} if emulated else {}


@contextmanager
def _translate_errors() -> Iterator[None]:
    from google.api_core import exceptions
    from google.auth.exceptions import DefaultCredentialsError, GoogleAuthError

    try:
        yield
    except (DefaultCredentialsError, exceptions.PermissionDenied, exceptions.Unauthenticated) as error:
        raise IntaktError(
            f"Pub/Sub refused these credentials ({type(error).__name__}). Check GOOGLE_APPLICATION_CREDENTIALS, "
            "and the account's roles in the project."
        ) from None
    except (exceptions.GoogleAPIError, GoogleAuthError, TimeoutError) as error:
        raise UnavailableError(
            f"Pub/Sub cannot be used at present ({type(error).__name__}). Check the project and the network."
        ) from None


def _prepare(project: str) -> None:
    """Make what is missing. An account that may only publish or subscribe finds it made by an administrator."""
    library, arguments = _library()
    from google.api_core.exceptions import AlreadyExists, PermissionDenied

    limits = {"timeout": TIMEOUT_SECONDS, "retry": None}
    with (
        _translate_errors(),
        library.PublisherClient(**arguments) as topics,
        library.SubscriberClient(**arguments) as client,
    ):
        for topic in (REQUESTED, DEAD):
            with suppress(AlreadyExists, PermissionDenied):
                topics.create_topic(name=topics.topic_path(project, topic), **limits)
        request = {"name": client.subscription_path(project, SUBSCRIPTION), "enable_message_ordering": True}
        with suppress(AlreadyExists, PermissionDenied):
            client.create_subscription(request | {"topic": topics.topic_path(project, REQUESTED)}, **limits)


class Publisher:
    def __init__(self, project: str) -> None:
        _prepare(project)
        library, arguments = _library()
        options = library.types.PublisherOptions(enable_message_ordering=True)
        self._project, self._client = project, library.PublisherClient(publisher_options=options, **arguments)

    def publish(self, messages: list[tuple[str, str, bytes]]) -> None:
        """Send each (topic, ordering key, data), and wait until Pub/Sub has them all."""
        client = self._client
        with _translate_errors():
            sent = [
                client.publish(client.topic_path(self._project, topic), data, ordering_key=key)
                for topic, key, data in messages
            ]
            for future in sent:
                future.result(TIMEOUT_SECONDS)

    def close(self) -> None:
        self._client.stop()
        self._client.transport.close()


class Subscription:
    """Rings the bell for each message. A busy worker leaves all but one to the others."""

    def __init__(self, project: str, bell: Event, idle: Event) -> None:
        self._project, self._bell, self._idle = project, bell, idle
        self._closed = Event()

    def __enter__(self) -> Self:
        _prepare(self._project)
        library, arguments = _library()
        self._client = library.SubscriberClient(**arguments)
        path = self._client.subscription_path(self._project, SUBSCRIPTION)
        self._stream = self._client.subscribe(path, self._receive, library.types.FlowControl(max_messages=1))
        self._stream.add_done_callback(self._report_end)
        return self

    def __exit__(self, *_: object) -> None:
        self._closed.set()
        self._stream.cancel()
        with suppress(Exception):  # _report_end has told of it
            self._stream.result(TIMEOUT_SECONDS)
        self._client.close()

    def _receive(self, message: Any) -> None:
        while not self._idle.wait(TICK_SECONDS):
            if self._closed.is_set():
                message.nack()
                return
        self._bell.set()
        message.ack()

    def _report_end(self, _: object) -> None:
        if not self._closed.is_set():
            log.warning("Pub/Sub ended the subscription %s. Until it restarts, this worker only polls.", SUBSCRIPTION)
