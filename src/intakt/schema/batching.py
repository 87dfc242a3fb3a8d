"""The settings by which a dataset's records fall into batches."""

from typing import Any, Literal, TypeVar

from msgspec import Struct
from msgspec.structs import replace

from intakt.errors import UsageError

BATCH = "_batch"
SECOND = 1_000_000  # times are counted in microseconds
LONGEST_SECONDS = 366 * 86_400
UNITS = {
    "milliseconds": 1000,
    "seconds": SECOND,
    "minutes": 60 * SECOND,
    "hours": 3600 * SECOND,
    "days": 86_400 * SECOND,
}
_SHORT_UNITS = {"ms": "milliseconds", "s": "seconds", "sec": "seconds", "min": "minutes", "h": "hours", "d": "days"}


class BatchSettings(Struct, kw_only=True, frozen=True, omit_defaults=True, forbid_unknown_fields=True):
    """A part of a dataset's declaration. docs/reference/batches.md explains each."""

    batch_id_field: str | None = None
    round_batch_id_field: bool = False
    time_index_interval: int | None = None
    time_index_unit: str | None = None
    batch_interval_seconds: int | None = None
    batch_reorder_window_sec: float = 0
    batch_close_timeout_mode: Literal["dynamic", "manual", "off"] = "dynamic"
    batch_close_timeout_sec: float = 300
    late_records: Literal["skip", "follow_up"] = "skip"

    @property
    def batched(self) -> bool:
        return self.batch_id_field is not None or self.batch_interval_seconds is not None

    @property
    def batch_interval(self) -> int:
        """In microseconds; 0 where the id is a value as it is."""
        if self.time_index_interval and self.time_index_unit:
            return self.time_index_interval * UNITS[self.time_index_unit]
        return (self.batch_interval_seconds or 0) * SECOND


Settings = TypeVar("Settings", bound=BatchSettings)


def with_inherited_batches(spec: Settings, known: BatchSettings) -> Settings:
    """Closing is final, so a declaration that says nothing of batches does not end them."""
    return spec if spec.batched else replace(spec, **_settings(known))


def checked_batches(spec: Settings) -> Settings:
    defaults = _settings(BatchSettings())
    if not spec.batched and (given := [name for name, value in _settings(spec).items() if value != defaults[name]]):
        raise UsageError(f"`{given[0]}` needs batches. Add `batch_id_field` or `batch_interval_seconds`.")
    if spec.batch_id_field is not None and spec.batch_interval_seconds is not None:
        raise UsageError("a batch's id comes from `batch_id_field` or from `batch_interval_seconds`. Keep one.")
    rounding = (spec.time_index_interval, spec.time_index_unit)
    if spec.round_batch_id_field and (None in rounding or spec.batch_id_field is None):
        raise UsageError("`round_batch_id_field` needs `batch_id_field`, `time_index_interval` and `time_index_unit`.")
    if not spec.round_batch_id_field and (rounding != (None, None) or spec.batch_reorder_window_sec):
        raise UsageError(
            "`time_index_interval`, `time_index_unit` and `batch_reorder_window_sec` are for a rounded time. "
            "Add `round_batch_id_field: true`, or leave them out."
        )
    if spec.time_index_unit is not None:
        spec = replace(spec, time_index_unit=_unit(spec.time_index_unit))
    _check_durations(spec)
    return spec


def _unit(written: str) -> str:
    unit = _SHORT_UNITS.get(written.lower(), written.lower().removesuffix("s") + "s")
    if unit not in UNITS:
        raise UsageError(f"`time_index_unit` cannot be {written!r}. Choose from: {', '.join(UNITS)}.")
    return unit


def _check_durations(spec: BatchSettings) -> None:
    durations = {"batch_close_timeout_sec": spec.batch_close_timeout_sec}
    if spec.batch_reorder_window_sec:
        durations["batch_reorder_window_sec"] = spec.batch_reorder_window_sec
    if spec.round_batch_id_field:
        durations["time_index_interval"] = spec.batch_interval // 1000 / 1000
    elif spec.batch_interval_seconds is not None:
        durations["batch_interval_seconds"] = spec.batch_interval_seconds
    for name, seconds in durations.items():
        if not 0 < seconds <= LONGEST_SECONDS:
            raise UsageError(f"`{name}` must be above 0, and come to at most 366 days.")


def _settings(spec: BatchSettings) -> dict[str, Any]:
    return {name: getattr(spec, name) for name in BatchSettings.__struct_fields__}
