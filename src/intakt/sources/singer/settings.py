"""The settings of the source `singer`."""

from pathlib import Path
from typing import Annotated, Any, Literal

from msgspec import Meta, field

from intakt.secret_values import Secret
from intakt.sources.base import Source

Seconds = Annotated[float, Meta(gt=0, le=10**8)]


class SingerSettings(Source, frozen=True, kw_only=True):
    gives_streams = True

    command: Annotated[tuple[str, ...], Meta(min_length=1)]
    config: dict[str, Any] = field(default_factory=dict)
    """At any depth, `{env: NAME}` and `{file: PATH}` stand for secrets."""
    env: dict[str, str | Secret] = field(default_factory=dict)
    working_folder: Path = Path()
    streams: tuple[str, ...] = ("*",)
    """Globs."""
    replication_keys: dict[str, str] = field(default_factory=dict)
    """For taps of databases: the field by which a stream is read incrementally."""
    full_table: tuple[str, ...] = ()
    """Globs of streams that each run gives whole, although the tap does not say so."""
    incremental: tuple[str, ...] = ()
    """Globs of streams that are read with the state, and remove nothing, although the tap calls them full tables."""
    repeats: Literal["drop", "keep"] | None = None
    """For a record that equals an earlier one, in a stream with neither a key nor a bookmark's field."""
    catalog_flag: Literal["--catalog", "--properties"] = "--catalog"
    poll_seconds: Seconds = 3600
    checkpoint_seconds: Annotated[float, Meta(ge=0, le=10**8)] = 5
    timeout_seconds: Seconds = 3600
    """How long the tap may be silent."""
