"""A download or a paged API."""

from urllib.parse import urlsplit

from intakt.errors import UsageError
from intakt.sources.base import FeedContext, Reader
from intakt.sources.http.settings import HttpSettings


class Http(HttpSettings, frozen=True, kw_only=True):
    @property
    def cursor_field(self) -> str | None:
        return self.incremental.field if self.incremental else None

    def connect(self, feed: FeedContext) -> Reader:
        from intakt.sources.http.reader import HttpReader

        _check_mode(self, feed)
        return HttpReader(self, feed)

    def check(self, feed: FeedContext) -> list[str]:
        from intakt.sources.http.reader import first_impression

        _check_mode(self, feed)
        remarks = first_impression(self, feed.home)
        if self.paging in ("offset", "page") and not self.recheck:
            remarks.append("with `recheck: false`, a record that is deleted during a pull can hide another from it")
        addresses = [self.url, self.oauth.token_url] if self.oauth else [self.url]
        if (self.token or self.user or self.oauth) and any(urlsplit(each).scheme == "http" for each in addresses):
            remarks.append("the credential is not encrypted; an https address would protect it")
        return remarks


def _check_mode(source: HttpSettings, feed: FeedContext) -> None:
    if source.incremental and feed.mode != "upsert":
        raise UsageError(
            "an incremental pull has only some records, and some twice. Give its dataset a key, and `mode: upsert`."
        )
    if feed.mode == "append":
        raise UsageError(
            "each pull would append all its records again. Declare the dataset with `mode: snapshot`, or with a key."
        )
