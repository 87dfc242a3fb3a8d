"""A download or a paged API."""

from urllib.parse import urlsplit

from intakt.errors import UsageError
from intakt.sources.base import FeedContext, Reader
from intakt.sources.http.settings import HttpSettings


class Http(HttpSettings, frozen=True, kw_only=True):
    def connect(self, feed: FeedContext) -> Reader:
        from intakt.sources.http.reader import HttpReader

        _check_mode(feed)
        return HttpReader(self, feed.cursors())

    def check(self, feed: FeedContext) -> list[str]:
        from intakt.sources.http.reader import first_impression

        _check_mode(feed)
        remarks = first_impression(self)
        if self.paging == "offset" and not self.total:
            remarks.append("without `total`, a record that is deleted during a pull can hide another from it")
        addresses = [self.url, self.oauth.token_url] if self.oauth else [self.url]
        if (self.token or self.user or self.oauth) and any(urlsplit(each).scheme == "http" for each in addresses):
            remarks.append("the credential is not encrypted; an https address would protect it")
        return remarks


def _check_mode(feed: FeedContext) -> None:
    if feed.mode == "append":
        raise UsageError(
            "each pull would append all its records again. Declare the dataset with `mode: snapshot`, or with a key."
        )
