"""A queue of RabbitMQ."""

from contextlib import closing
from typing import TYPE_CHECKING, Annotated

from msgspec import Meta

from intakt.errors import missing_extra
from intakt.sources.base import FeedContext, Reader
from intakt.sources.broker import Broker, Port, check_host

if TYPE_CHECKING:
    from intakt.sources.rabbitmq.connection import Link


class RabbitMq(Broker, frozen=True, kw_only=True):
    redelivers = True

    host: str
    port: Port | None = None
    virtual_host: str = "/"
    queue: str
    prefetch: Annotated[int, Meta(ge=1, le=65535)] = 10_000

    def __post_init__(self) -> None:
        super().__post_init__()
        check_host(self.host)
        if self.user and not self.password:
            raise ValueError("`user` needs `password`")
        if not 0 < len(self.queue.encode()) < 256:
            raise ValueError("`queue` is a name of 1 to 255 bytes")

    def connect(self, feed: FeedContext) -> Reader:
        link = self._link()
        from intakt.sources.rabbitmq.reader import RabbitReader

        try:
            return RabbitReader(link, self.queue, self.prefetch)
        except BaseException:
            link.close()
            raise

    def check(self, feed: FeedContext) -> list[str]:
        with closing(self._link()) as link:
            found = link.ask(link.channel.queue_declare, self.queue, passive=True)
        return [f"messages waiting: {found.message_count:,}, consumers: {found.consumer_count}", *self.remarks()]

    def _link(self) -> "Link":
        try:
            from intakt.sources.rabbitmq.connection import Link
        except ModuleNotFoundError:
            raise missing_extra("RabbitMQ", "rabbitmq") from None
        return Link(self)
