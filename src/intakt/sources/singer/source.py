"""Any Singer tap."""

from intakt.sources.base import FeedContext, Reader
from intakt.sources.singer.settings import SingerSettings


class Singer(SingerSettings, frozen=True, kw_only=True):
    def connect(self, feed: FeedContext) -> Reader:
        from intakt.sources.singer.reader import SingerReader

        return SingerReader(self, feed)

    def check(self, feed: FeedContext) -> list[str]:
        from intakt.sources.singer.catalog import discovered
        from intakt.sources.singer.secrets import Secrets

        steps = discovered(self, Secrets(self))
        try:
            while True:
                next(steps)
        except StopIteration as done:
            catalog = done.value
        if not catalog:
            return ["the tap has no catalog, so a stream is a snapshot only by its versions, or by `full_table`"]
        words = {True: "full table", False: "incremental", None: "a full table only if the tap keeps no state"}
        return [f"{name}: {words[catalog.is_full_table(name)]}" for name in catalog.chosen]
