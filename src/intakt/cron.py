"""Cron schedules in a time zone."""

from dataclasses import dataclass
from datetime import UTC, datetime
from functools import cache
from zoneinfo import ZoneInfo, available_timezones

from cronsim import CronSim, CronSimError

from intakt.errors import UsageError

_zones = cache(available_timezones)  # it opens each zone's file


@dataclass(frozen=True)
class Schedule:
    """A fixed time of day that the clocks skip is due when they have jumped, and one that they repeat is due once."""

    cron: str
    timezone: str = "UTC"

    def check(self) -> None:
        if self.timezone not in _zones():
            raise UsageError(f"there is no time zone {self.timezone!r}. Write one like Europe/Rome.")
        try:
            if len(self.cron.split()) != 5:
                raise CronSimError("it needs five fields")
            self.next_after(datetime(2000, 1, 1, tzinfo=UTC))
        except (CronSimError, StopIteration, ValueError) as error:
            cause = str(error).lower() or "it is never due"
            raise UsageError(f"{self.cron!r} is no schedule: {cause}. Write one like '0 3 * * *'.") from None

    def next_after(self, moment: datetime) -> datetime:
        # Within a repeated hour, the library may first give a time of the hour's first pass.
        times = (due.astimezone(UTC) for due in CronSim(self.cron, moment.astimezone(ZoneInfo(self.timezone))))
        return next(due for due in times if due > moment)
