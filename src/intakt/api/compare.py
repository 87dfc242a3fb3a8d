"""Comparing a feed's datasets with its source."""

from __future__ import annotations

from functools import partial
from typing import TYPE_CHECKING

from intakt.api.feeds import FeedsApi
from intakt.api.jobs import check_range
from intakt.api.replay import ReplayApi

if TYPE_CHECKING:
    from intakt.runtime.compare import Comparison

NAMED_RECORDS, WAIT_SECONDS = 100, 300


class CompareApi(FeedsApi, ReplayApi):
    def compare(
        self, feed: str, *, mend: bool = False, limit: int = NAMED_RECORDS, wait: float = WAIT_SECONDS
    ) -> Comparison:
        """Compare the datasets of a `replica` or `database` feed with its source, and name up to `limit` records.

        A running feed has `wait` seconds to catch up each time that it is asked to. With `mend` the feed delivers what
        differs, in this process if no other runs it, and the result is that of a second comparison.
        """
        from intakt.runtime.compare import Comparer

        check_range("limit", limit, 0, 10**7)
        (configured,) = self._configured_feeds([feed])
        with self._site.session() as db:
            comparer = Comparer(self._site.database, db, configured, wait)
            found = comparer.compare(limit)
            if mend and not found.agrees:
                return comparer.mend(
                    found, limit, partial(self.run, feed, once=True), lambda name: self.reparse(dataset=name)
                )
            return found
